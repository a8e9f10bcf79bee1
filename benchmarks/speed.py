"""Speed beside the peers, as ratios in one run: python benchmarks/speed.py [--only PART]

Needs benchmarks/requirements.txt, an idle machine, and 13 GB of disk for the large files. A time
is the best wall clock of several turns, and covers the release, the fit and the intervals.
"""

import argparse
import json
import sys
import tempfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import statsmodels.api as sm
from diffprivlib import models
from timing.clocks import NOISEFIT, least_times, process, seconds_of
from timing.workloads import OUTCOMES, REACH, covariates, numbers, plan_for, regression, written

import noisefit as nf

SPREAD = 25  # a file of whole numbers has about 200 values a column, as ages and scores do
MOST_MEGABYTES = 500
# Each of these runs in a process of its own, for its peak memory, and prints its seconds.
RELEASE = """
import json, sys, time
import numpy as np
import noisefit as nf
plan = json.loads(sys.argv[2])
warm = {name: np.arange(1000) % 2 for name in plan["columns"]}
nf.release(warm, plan).fit("model").bounds()  # imports are timed under `startup`
start = time.perf_counter()
nf.release(sys.argv[1], plan).fit("model").bounds()
print(time.perf_counter() - start)
"""
SECOND = """
import os, sys, time
os.environ["NUMBA_CACHE_DIR"] = sys.argv[1]
sys.path.append(sys.argv[2])
import noisefit as nf
from timing.workloads import numbers, plan_for, regression
table, plan = numbers(10**6), plan_for({"model": regression("binomial")})
nf.release(table, plan).fit("model").bounds()
start = time.perf_counter()
nf.release(table, plan).fit("model").bounds()
print(time.perf_counter() - start)
"""
SCAN = """
import sys, time
import duckdb
connection = duckdb.connect()
connection.execute("SET enable_progress_bar = false")
start = time.perf_counter()
connection.execute(f"SELECT sum(COLUMNS(*)) FROM '{sys.argv[1]}'").fetchall()
print(time.perf_counter() - start)
"""


def show(work, ours, theirs="", figure="", target="", met=None):
    verdict = {None: "", True: "met", False: "MISSED"}[met]
    print(f"| {work} | {ours} | {theirs} | {figure} | {target} | {verdict} |", flush=True)


def spelt(seconds):
    return f"{seconds:.1f} s" if seconds >= 1 else f"{1000 * seconds:.0f} ms"


def show_faster(work, ours, peer, theirs, least=None):
    target, met = ("", None) if least is None else (f"{least}×", bool(theirs / ours >= least))
    show(work, spelt(ours), f"{peer} {spelt(theirs)}", f"{theirs / ours:.1f}× as fast", target, met)


def fitted(table, plan):
    release = nf.release(table, plan)
    return [release.fit(name).conf_int() for name in plan["analyses"]]


def uncompiled(call):
    """As a process's first release runs."""
    with patch("noisefit.kernels.kernel.PAYS_BACK", np.inf):
        call()


def frames(_):
    """Peers are given their design matrix ready made, and statsmodels its fastest estimator."""
    table = pd.DataFrame(numbers(10**6))
    terms = table[covariates()]
    design, reach = sm.add_constant(terms), float(np.linalg.norm(terms, axis=1).max())
    logistic = partial(models.LogisticRegression, epsilon=1, data_norm=reach)
    linear = partial(
        models.LinearRegression, epsilon=1, bounds_X=(-REACH, REACH), bounds_y=OUTCOMES["gaussian"]
    )
    gamma = sm.families.Gamma(sm.families.links.Log())
    peers = {
        ("binomial", "Logistic"): [
            ("diffprivlib", 2, lambda y: logistic().fit(terms, y)),
            ("statsmodels", 5, lambda y: sm.Logit(y, design).fit(disp=0).conf_int()),
        ],
        ("gaussian", "Linear"): [
            ("diffprivlib", 2, lambda y: linear().fit(terms, y)),
            ("statsmodels", None, lambda y: sm.OLS(y, design).fit().conf_int()),
        ],
        ("poisson", "Poisson"): [
            ("statsmodels", 5, lambda y: sm.Poisson(y, design).fit(disp=0).conf_int())
        ],
        ("gamma", "Gamma"): [
            ("statsmodels", 5, lambda y: sm.GLM(y, design, gamma).fit().conf_int())
        ],
    }
    for (family, title), rivals in peers.items():
        call = partial(fitted, table, plan_for({"model": regression(family)}))
        calls = [call, partial(uncompiled, call), *(partial(c, table[family]) for *_, c in rivals)]
        compiled, plain, *others = least_times(calls, 7)
        for form, ours in (("compiled", compiled), ("in NumPy", plain)):
            for (peer, least, _), theirs in zip(rivals, others, strict=True):
                show_faster(f"{title}, 10⁶ × 10, {form}", ours, peer, theirs, least)


def loading(arguments):
    """A process's second large release loads the compiled loops. The best turn leaves that out."""
    with tempfile.TemporaryDirectory(dir=arguments.folder) as cache:
        for when in ("compiling", "loading"):
            run = process(sys.executable, "-c", SECOND, cache, Path(__file__).parent)
            show(f"Logistic, 10⁶ × 10, {when} the loops", spelt(float(run.output)))


def files(suffix, rows, arguments):
    rows = int(rows * arguments.scale)
    for cells, spread in (("floats", None), ("integers", SPREAD)):
        plan = plan_for({"model": regression("binomial")}, spread=spread)
        path = arguments.folder / f"{cells}-{rows}.{suffix}"
        written(path, rows, list(plan["columns"]), spread)
        scan = min(float(process(sys.executable, "-c", SCAN, path).output) for _ in range(2))
        run = process(sys.executable, "-c", RELEASE, path, json.dumps(plan))
        ours, work = float(run.output), f"Logistic, {rows:,} × 10 {cells}, {suffix}"
        ratio = f"{ours / scan:.1f}× the time"
        show(work, spelt(ours), f"DuckDB scan {spelt(scan)}", ratio, "4×", ours <= 4 * scan)
        peak, fits = f"{run.megabytes:.0f} MB", run.megabytes < MOST_MEGABYTES
        show("Its peak memory", peak, target=f"{MOST_MEGABYTES} MB", met=fits)


def small(_):
    table = pd.DataFrame(numbers(10_000))
    for family in OUTCOMES:
        call = partial(fitted, table, plan_for({"model": regression(family)}))
        usual = float(np.median([seconds_of(call) for _ in range(21)]))
        show(f"{family}, 10,000 × 10 (median)", spelt(usual), target="50 ms", met=usual < 0.05)


def startup(arguments):
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        path = Path(folder) / "release.json"
        nf.release(numbers(10_000), plan_for({"model": regression("binomial")})).save(path)
        commands = [
            [sys.executable, "-c", "import statsmodels.api"],
            [NOISEFIT, "--help"],
            [NOISEFIT, "fit", path],
        ]
        rounds = [[process(*command).seconds for command in commands] for _ in range(7)]
    theirs, *ours = np.min(rounds, axis=0)
    for command, seconds in zip(commands[1:], ours, strict=True):
        show_faster(f"`noisefit {command[1]}`", seconds, "`import statsmodels.api`", theirs, 2)


def ten(arguments):
    """On a file too large to be held, so that a pass over every row is a pass over the file."""
    rows = int(10**7 * arguments.scale)
    path = written(arguments.folder / f"all-{rows}.parquet", rows, [*covariates(), *OUTCOMES])
    families = [*OUTCOMES] * 3
    analyses = {f"model{at}": regression(families[at], at + 1) for at in range(10)}

    def cost(chosen, width):
        passes = {}
        plan = plan_for(chosen, width)
        seconds = seconds_of(lambda: nf.release(path, plan, progress=passes.__setitem__))
        return seconds, sum(read == rows for read in passes.values())

    together = cost(analyses, 10)
    apart = np.sum([cost({n: a}, at + 1) for at, (n, a) in enumerate(analyses.items())], axis=0)
    ours, theirs = (
        f"{spelt(seconds)}, {passes:.0f} passes" for seconds, passes in (together, apart)
    )
    ratio, shared = f"{apart[0] / together[0]:.1f}× as fast", together[1] <= 3
    show(f"Ten analyses, {rows:,} rows", ours, f"ten plans {theirs}", ratio, "3 passes", shared)


PARTS = {
    "frames": frames,
    "loading": loading,
    "small": small,
    "startup": startup,
    "ten": ten,
    "csv": partial(files, "csv", 10**7),
    "parquet": partial(files, "parquet", 10**8),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the files' rows")
    parser.add_argument("--folder", type=Path, help="keeps the large files for the next run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        arguments.folder = arguments.folder or Path(scratch)
        arguments.folder.mkdir(exist_ok=True)
        print("| Work | noisefit | Beside | Ratio | Target | |\n|---|---|---|---|---|---|")
        for part in arguments.only or PARTS:
            PARTS[part](arguments)
