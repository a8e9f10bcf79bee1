"""Inference from a noisy mean statistic that some other tool released."""

from collections.abc import Mapping, Sequence
from math import isqrt

import numpy as np
from numpy.typing import ArrayLike

from noisefit.arrays import Vector
from noisefit.errors import NoisefitError
from noisefit.families import catalogue
from noisefit.families.custom import Family
from noisefit.inference.calibration import DRAWS, Options
from noisefit.inference.distribution.estimator import Heading, estimated, usable_region
from noisefit.inference.distribution.evidence import Evidence
from noisefit.inference.fit import Fit
from noisefit.plan import limits

STATISTICS = {
    "gamma": "the means of log x and of x",
    "beta": "the means of log x and of log(1 - x)",
    "normal": "the means of x and of x² (for several columns, theirs and then their products')",
    "categorical": "the share of every level, two or more",
}


def fit_noisy(
    distribution: str | Family,
    mean: ArrayLike | Mapping[str, float],
    n: float,
    sigma: ArrayLike,
    *,
    names: Sequence[str] | None = None,
    method: str = "plug-in",
    interval: str = "wald",
    draws: int = DRAWS,
    seed: int = 0,
) -> Fit:
    """Fit a distribution to the mean of its sufficient statistic over `n` rows, plus noise.

    `sigma` is the standard deviation of the independent Gaussian noise in each entry of `mean`.
    The statistic is x for "bernoulli", "poisson" and "exponential"; (log x, x) for "gamma";
    (log x, log(1 − x)) for "beta"; (x, x²) for "normal"; and every share for "categorical".
    `names` gives the levels, or a normal's columns. The sampling variance is the model's.

    >>> fit = fit_noisy("poisson", mean=3.1, n=1000, sigma=0.05)
    >>> fit.bse.round(4).to_dict(), fit.natural.params.round(4).to_dict()
    ({'rate': 0.0748}, {'log(rate)': 1.1314})
    """
    options = Options(method, interval, draws, seed)
    if isinstance(mean, Mapping):
        names, mean = list(mean), list(mean.values())
    value, noise_sd, count = _numbers("mean", mean), _numbers("sigma", sigma), _numbers("n", n)
    if count.shape != (1,) or count[0] < 1:
        raise NoisefitError("n is the number of rows behind the mean: one number, 1 or more.")
    if noise_sd.min() < 0 or len(noise_sd) not in (1, len(value)):
        raise NoisefitError("sigma is 0 or more: one number, or one for each entry of mean.")
    name = distribution.name if isinstance(distribution, Family) else str(distribution)
    width = len(value) if name == "categorical" else max((isqrt(9 + 8 * len(value)) - 3) // 2, 1)
    limits.check_limit(len(value), catalogue.MOST_LEVELS, "entries in mean")
    labels = [str(label) for label in (range(width) if names is None else names)]
    if name in ("categorical", "normal") and not len(set(labels)) == len(labels) == width:
        raise NoisefitError(f"names must list {width} different names, to match mean.")
    family = (
        distribution if isinstance(distribution, Family) else catalogue.family_named(name, labels)
    )
    if len(value) != family.size + (name == "categorical") or not family.size:
        wanted = STATISTICS.get(name, f"{family.size} number(s)")
        raise NoisefitError(f"For the {name} distribution, mean must hold {wanted}.")

    noise = np.diag(np.broadcast_to(noise_sd, len(value)))
    if name == "categorical":  # the shares add to one, which tells something of their noise
        variances = np.diag(noise) ** 2 + np.finfo(float).tiny
        blame = variances / variances.sum()
        value = (value - blame * (value.sum() - 1))[1:]
        noise = (noise - np.outer(blame, noise.sum(axis=0)))[1:]
    evidence = Evidence(value, np.insert(noise, 0, 0.0, axis=0), float(count[0]))
    facts = (("Rows", f"{count[0]:,.0f}"), *options.facts(robust=False))
    heading = Heading(name, f"{family.title}, from a noisy mean", facts, (), float(count[0]))
    with np.errstate(all="ignore"):
        region = usable_region(family, evidence)
        if isinstance(region, str):
            raise NoisefitError(f"{region}. Check that mean holds the family's own statistic.")
        return estimated(region, options, heading)


def _numbers(name: str, given: ArrayLike) -> Vector:
    try:
        values = np.atleast_1d(np.asarray(given, dtype=float))
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.ndim != 1 or not len(values) or not (np.abs(values) <= limits.LARGEST_VALUE).all():
        raise NoisefitError(f"{name} must be a finite number, or a list of them.")
    return values
