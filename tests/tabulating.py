"""Seeded releases and made-up populations for the tests of tables, quantiles and synthesis."""

import numpy as np
import pandas as pd
from auditing import seeded_noise

from noisefit.inference.published import Release
from noisefit.plan.document import Plan
from noisefit.steward.engines.choice import engine_for
from noisefit.steward.run import contents_of
from noisefit.steward.schedule import measure

EXACT = 1e6  # an ε at which the noise is far under one row
COLUMNS = {
    "ill": {"levels": ["no", "yes"]},
    "sex": {"levels": ["male", "female"]},
    "job": {"levels": ["shop", "farm", "mill"]},
    "visits": {"levels": [0, 1, 2, 3]},
    "age": {"min": 0, "max": 99},
    "w": {"min": 0, "max": 1000},
}


def people(rows, seed=0):
    """`sex` is constant within each `id`, and `job` is independent of `sex`."""
    rng = np.random.default_rng(seed)
    ids = rng.integers(max(rows // 3, 1), size=rows)
    female, frail = (rng.random(rows + 1)[ids] < 0.5 for _ in range(2))
    job = rng.choice(3, rows, p=[0.5, 0.3, 0.2])
    ill = rng.random(rows) < 0.1 + 0.1 * female + 0.1 * job + 0.4 * frail
    codes = {"ill": ill, "sex": female, "job": job, "visits": rng.binomial(3, 0.2 + 0.3 * ill)}
    levelled = {
        name: pd.Categorical.from_codes(cells.astype(int), COLUMNS[name]["levels"])
        for name, cells in codes.items()
    }
    others = {"id": ids, "age": rng.integers(90, size=rows), "w": rng.uniform(1, 3 + 6 * ill)}
    return pd.DataFrame(levelled | others)


def plan_of(analysis, epsilon=1.0, columns=None, **privacy):
    return Plan(
        privacy={"epsilon": epsilon, "delta": 1e-6, **privacy},
        columns=columns or COLUMNS,
        analyses={"it": analysis},
    )


def released(data, analysis, epsilon=1.0, seed=0, columns=None, **privacy):
    columns = columns or {name: COLUMNS[name] for name in COLUMNS if name in data}
    plan = plan_of(analysis, epsilon, columns, **privacy)
    return Release(contents_of(plan, measure(plan, engine_for(data, plan), seeded_noise(seed))))


def holds(fit, truth):
    low, high = fit.bounds().T
    return (low <= truth) & (truth <= high)
