"""What one-shot estimators share: their options, and allowances for what is known only roughly."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
from scipy.special import stdtrit

from noisefit.arrays import Matrix, Vector
from noisefit.errors import check_choice, check_whole
from noisefit.inference.intervals import Inverted
from noisefit.privacy.measurement import GRID_NORM, NoisySum

T = TypeVar("T")
METHODS = ("plug-in", "noise-aware")
INTERVALS = {"wald": "Wald", "bootstrap": "parametric bootstrap", "lr": "likelihood ratio"}
DRAWS, FEWEST_DRAWS, MOST_DRAWS = 2_000, 100, 100_000
RESOLVED_DRAWS = 10  # a tail with fewer draws in it is carried on by the t distribution's shape
# A variance whose relative error is e needs (1 + 1.96²)·e²/8 more to keep 95% coverage.
CONVEXITY = 0.6
FEW_UNITS = 20  # under about this many, a sample's own spread is trusted less than the model's


@dataclass(frozen=True)
class Options:
    method: str = "plug-in"
    interval: str = "wald"
    draws: int = DRAWS
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("method", self.method, METHODS)
        check_choice("interval", self.interval, INTERVALS)
        check_whole("draws", self.draws, FEWEST_DRAWS, MOST_DRAWS)
        check_whole("seed", self.seed, 0)

    def facts(self, *, robust: bool) -> tuple[tuple[str, str], ...]:
        variance = "measured from the data (robust)" if robust else "taken from the model"
        return (
            ("Estimator", f"{self.method}, with {INTERVALS[self.interval]} intervals"),
            ("Sampling variance", variance),
        )

    def chosen_first(self, rules: dict[str, T]) -> dict[str, T]:
        return {self.interval: rules[self.interval], **rules}


@dataclass(frozen=True)
class Spread:
    """A statistic's sampling covariance as measured, which noise may have made indefinite."""

    covariance: Matrix
    error: Callable[[Matrix], Vector]  # the noise in the variance of each contrast


def whole_range(limits: Matrix) -> dict[str, Inverted]:
    """Every method's rule for terms of which nothing is known."""
    return dict.fromkeys(INTERVALS, Inverted(partial(_at_any_level, limits)))


def _at_any_level(limits: Matrix, _: float) -> Matrix:
    return limits.copy()


def rounding_variance(total: NoisySum, units: float) -> float:
    """Of a sum's entry, from the grid. Equal rows round alike, so it grows as the count squared."""
    return (units * total.radius / GRID_NORM) ** 2 / 12


def guarded(
    measured: Vector, error: Vector, noise: Vector, model: Vector, units: Vector | float
) -> Vector:
    """A sampling variance to build intervals on, from a noisy measurement of it."""
    trust = 1 / (1 + (units / FEW_UNITS) ** 2)
    found = np.maximum(measured, 0)
    found += trust * np.maximum(model - found, 0)
    return np.asarray(found + error * np.fmin(CONVEXITY * error / (noise + found), 1))


def degrees_of_freedom(sampling: Vector, noise: Vector, spare_units: Vector | float) -> Vector:
    """Satterthwaite's: only the sampling part of the variance is estimated."""
    return np.asarray(np.maximum(spare_units, 1) * (1 + noise / sampling) ** 2)


def t_quantiles(df: Vector, alphas: Vector) -> Matrix:
    """Terms by (lower, upper): how many standard errors each end lies from the estimate."""
    return np.tile(-stdtrit(df, alphas / 2)[:, None], 2)


def drawn_quantiles(pivots: Matrix, df: Vector, alphas: Vector) -> Matrix:
    """The same from sorted bootstrap draws of the standardised error, draws by terms."""
    draws, terms = pivots.shape
    resolved = np.maximum(alphas, 2 * RESOLVED_DRAWS / draws)
    tail = np.maximum(resolved / 2 * (draws + 1), 1).astype(int)
    found = np.column_stack([pivots[-tail, range(terms)], -pivots[tail - 1, range(terms)]])
    carried = np.where(alphas < resolved, stdtrit(df, alphas / 2) / stdtrit(df, resolved / 2), 1)
    return np.asarray(np.maximum(found, 0) * carried[:, None])


def studentized(errors: Matrix, df: Vector, rng: np.random.Generator) -> Matrix:
    """Sorted draws of standardised errors, spread by the error in the standard error itself."""
    df = np.minimum(df, 1e12)
    return np.sort(errors / np.sqrt(rng.chisquare(df, errors.shape) / df), axis=0)


def with_variances(root: Matrix, variances: Vector) -> Matrix:
    """A covariance with the correlations of root @ root.T. A term may be infinite."""
    bounded = np.isfinite(variances)
    scaled = root * (np.sqrt(variances) / np.linalg.norm(root, axis=1))[:, None]
    scaled[~bounded] = 0
    covariance = np.nan_to_num(scaled) @ np.nan_to_num(scaled).T
    np.fill_diagonal(covariance, np.where(bounded, variances, np.inf))
    return np.asarray(covariance)
