"""A statistical audit: how well can the best attacker tell two neighbouring tables apart?

    python benchmarks/privacy_audit.py [RUNS]

Each mechanism runs RUNS times on each table, with the real noise. The attacker knows both tables,
and applies the likelihood-ratio test to all the noisy answers. Clopper-Pearson limits on its two
error rates give a lower bound on ε, which holds with 99% confidence and assumes nothing about
the noise. It must stay under the claimed ε, and must pass it when the noise is halved.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import beta

from noisefit.plan.document import Plan
from noisefit.privacy.measurement import triangle
from noisefit.privacy.noise import secure_noise
from noisefit.privacy.sums import gains
from noisefit.steward.engines.choice import engine_for
from noisefit.steward.schedule import measure

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from auditing import plan_of, table

# A bound can only show events that the runs can see, so δ is far larger than a release would use.
EPSILON, DELTA = 1.0, 0.05
THRESHOLDS = (0.25, 0.5, 0.75, 1.0, 1.5)  # fixed in advance, in standard deviations
DOUBT = 0.01
TOP = {"id": 0, "pay": 1e6, "age": 99, "debt": -5000, "visits": 50, "part": 0.99, "w": 100}
TOP |= {"ill": "no", "job": "judge"}
BOTTOM = TOP | {"pay": 1, "age": 0, "debt": 50, "visits": 0, "ill": "yes", "job": "farm"}
CASES = {  # the analysis, the plan's privacy keys, and the unit that each table has to itself
    "tables": ("tables", {}, [], [TOP]),
    "tables, replace": ("tables", {"neighbors": "replace"}, [BOTTOM], [TOP]),
    "tables, person": ("tables", {"person": "id"}, [], [TOP] * 200),
    "distribution": ("normal", {}, [], [TOP]),
    "quantiles": ("quantiles", {}, [], [TOP]),
    "regression": ("linear", {}, [], [TOP | {"pay": 1}]),
}


class TwoTables:
    """Answers from one table, and keeps what each of the two would have summed to."""

    def __init__(self, engines, truth):
        self.engines, self.truth, self.asked = engines, truth, []

    def totals(self, queries):
        both = [engine.totals(queries) for engine in self.engines]
        self.asked += zip(queries, *both, strict=True)
        return both[self.truth]


def evidence(plan, engines, truth, noise):
    """How far one release lies toward the second table, in the stated standard deviations."""
    tables = TwoTables(engines, truth)
    (answers,) = measure(plan, tables, noise).values()
    toward = squared = 0.0
    for (query, first, second), answer in zip(tables.asked, answers, strict=True):
        for name, gain in gains(query).items():
            block, noisy = query.blocks[name], answer.sums[name]
            steps, precision = gain, noisy.noise_sd**-2
            if block.kind == "gram":
                steps, precision = gain**2, precision * (2 - np.equal(*triangle(block.size)))
            gap = (second[name] - first[name]).astype(float) / steps
            toward += (gap * precision) @ (noisy.value - first[name].astype(float) / steps)
            squared += (gap * precision) @ gap
    return toward / np.sqrt(squared) if squared else 0.0


def epsilon_at_least(without, with_unit):
    doubt, runs, best = DOUBT / (2 * len(THRESHOLDS)), len(without), 0.0
    for threshold in THRESHOLDS:
        false, true = (without > threshold).sum(), (with_unit > threshold).sum()
        most_false = beta.isf(doubt, false + 1, runs - false)
        least_true = beta.ppf(doubt, true, runs - true + 1) if true else 0.0
        best = max(best, np.log(max(least_true - DELTA, 1e-300) / most_false))
    return best


def audit(case, runs, factor):
    analysis, privacy, *units = CASES[case]
    plan = Plan(plan_of(analysis, epsilon=EPSILON, delta=DELTA, **privacy))
    tables = [pd.concat([table(1000), pd.DataFrame(unit, columns=list(TOP))]) for unit in units]
    engines = [engine_for(rows, plan) for rows in tables]

    def noise(scale, count):
        return secure_noise(scale * factor, count)

    scores = ([evidence(plan, engines, truth, noise) for _ in range(runs)] for truth in (0, 1))
    return epsilon_at_least(*map(np.array, scores))


if __name__ == "__main__":
    runs, passed = int(sys.argv[1]) if sys.argv[1:] else 1000, True
    print(f"Claimed ε = {EPSILON:g} at δ = {DELTA:g}; {runs:,} runs on each table")
    print(f"{'':18}{'as shipped':>12}{'noise halved':>14}")
    for case in CASES:
        shipped, halved = audit(case, runs, 1.0), audit(case, runs, 0.5)
        passed &= shipped < EPSILON < halved
        print(f"{case:18}{shipped:12.2f}{halved:14.2f}", flush=True)
    sys.exit(not passed)
