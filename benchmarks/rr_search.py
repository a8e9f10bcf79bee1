"""How often the logit misses the highest peak: python benchmarks/rr_search.py

The yardstick is SciPy's BFGS from many random starts, on a likelihood written out separately.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from noisefit import rr

TABLES, STARTS, MISS = 25, 60, 0.01


def yardstick(x, said, rng):
    sign = 2 * said - 1
    matrix = np.column_stack([np.ones(len(x)), (x - np.median(x, 0)) / x.std(0)])

    def loss(beta):
        trait = expit(sign * (matrix @ beta))
        chance = 0.25 + trait / 2
        return -np.log(chance).sum(), -(sign * trait * (1 - trait) / 2 / chance) @ matrix

    starts = rng.normal(size=(STARTS, matrix.shape[1])) * np.geomspace(0.5, 50, STARTS)[:, None]
    return -min(minimize(loss, start, jac=True).fun for start in starts)


def gaps(n, width, outliers):
    rng = np.random.default_rng(n + width)
    for seed in range(TABLES if n < 5000 else 4):
        x = rng.normal(size=(n, width))
        said = rr.simulate(rr.coin(), n, expit(x[:, 0] - 1), seed)
        x[: int(outliers * n), 0] = 99  # a missing-value code left in the data
        table = {"y": said} | {f"x{at}": column for at, column in enumerate(x.T)}
        fit = rr.logit("y ~ " + " + ".join(list(table)[1:]), table, rr.coin())
        yield yardstick(x, said, rng) - fit.llf


if __name__ == "__main__":
    for case in [
        (100, 1, 0),
        (100, 3, 0),
        (300, 3, 0),
        (1000, 3, 0),
        (1000, 3, 0.02),
        (10000, 2, 0.02),
    ]:
        gap = np.array(list(gaps(*case)))
        print(
            "n = {}, {} covariates, {:.0%} outliers:".format(*case),
            f"lower in {np.sum(gap > MISS)}, higher in {np.sum(gap < -MISS)} of {len(gap)};",
            f"worst shortfall {max(gap.max(), 0):.2f}",
            flush=True,
        )
