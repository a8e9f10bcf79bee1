"""What one core takes, a row, for the code that a Spark executor runs; and so what 10^10 cost.

    python benchmarks/spark_cost.py

Times the typing and the sums on Arrow batches of Spark's default size, without Spark's own scan.
"""

import json
import time
from dataclasses import replace

import numpy as np
import pyarrow as pa

from noisefit import __version__
from noisefit.kernels.kernel import PAYS_BACK, count_work
from noisefit.plan.document import Plan
from noisefit.steward.engines.choice import engine_for, layout_of
from noisefit.steward.engines.spark import _task
from noisefit.steward.engines.threads import serial_blas
from noisefit.steward.schedule import measure

ROWS, BATCH, COVARIATES, TARGET = 2_000_000, 10_000, 10, 1e10

rng = np.random.default_rng(0)
cells = {f"x{at}": rng.normal(size=ROWS) for at in range(COVARIATES)}
formula = "y ~ " + " + ".join(cells)
columns = {name: {"min": -9, "max": 9} for name in cells} | {"y": {"min": 0, "max": 1}}
cells["y"] = (rng.logistic(size=ROWS) < cells["x0"]).astype(float)
plan = Plan(
    privacy={"epsilon": 1, "delta": 1e-6},
    columns=columns,
    analyses={"logistic": {"formula": formula, "family": "binomial"}},
)
rows = pa.table(cells)


class Timed:
    def __init__(self):
        self.engine, self.seconds = engine_for(rows, plan), 0.0

    def totals(self, queries):
        whole, start = [replace(query, rate=1.0) for query in queries], time.process_time()
        (result,) = _task(rows.to_batches(BATCH), whole, layout_of(plan), __version__)
        each, text = (time.process_time() - start) / ROWS, result[0][0].as_py()
        assert isinstance(json.loads(text), list)
        rate = queries[0].rate
        self.seconds += each * TARGET * (rate == 1)
        print(
            f"{queries[0].label:10} rate {rate:<9.3g}{each * 1e9:5.0f} ns a row, {len(text)} bytes"
        )
        return self.engine.totals(queries)


count_work(PAYS_BACK)  # as an executor has after its first few million rows
with serial_blas():
    measure(plan, engine_for(rows, plan))  # loads the compiled loops
    measure(plan, timed := Timed())
print(f"The full passes over {TARGET:.0e} rows: {timed.seconds / 3600:.2f} core-hours")
