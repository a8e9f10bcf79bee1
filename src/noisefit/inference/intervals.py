"""Rules that give intervals, and p-values that agree with them."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Protocol

import numpy as np
from scipy.special import stdtr, stdtrit

from noisefit.arrays import Mask, Matrix, Vector
from noisefit.errors import NoisefitError


class IntervalRule(Protocol):
    """Two-sided intervals for every term, and the test that they invert."""

    def bounds(self, alpha: float) -> Matrix:
        """Terms by (lower, upper)."""

    def pvalues(self, null: Vector) -> Vector:
        """For each term, the p-value of its equalling its entry of `null`."""


@dataclass(frozen=True)
class Wald:
    """Estimate ± t quantile × standard error. An infinite error gives an unbounded interval."""

    estimate: Vector
    error: Vector
    df: Vector

    def bounds(self, alpha: float) -> Matrix:
        reach = -stdtrit(self.df, alpha / 2) * self.error
        centre = np.where(self._bounded, self.estimate, 0.0)
        return np.column_stack([centre - reach, centre + reach])

    def statistic(self, null: Vector) -> Vector:
        gap = np.where(self._bounded, self.estimate - null, 0.0)
        with np.errstate(divide="ignore"):
            return np.divide(gap, self.error, out=np.zeros_like(gap), where=gap != 0)

    def pvalues(self, null: Vector) -> Vector:
        return np.asarray(2 * stdtr(self.df, -np.abs(self.statistic(null))))

    @property
    def _bounded(self) -> Mask:
        return np.isfinite(self.error)


@dataclass(frozen=True)
class Inverted:
    """Intervals from any nested family. A p-value is the least alpha that excludes the null."""

    bounds_at: Callable[[float], Matrix]

    def bounds(self, alpha: float) -> Matrix:
        return self.bounds_at(alpha)

    def pvalues(self, null: Vector) -> Vector:
        return np.array([self._pvalue(term, value) for term, value in enumerate(null)])

    def _pvalue(self, term: int, value: float) -> float:
        holds, excludes = np.log(1e-16), 0.0
        for _ in range(32):
            middle = (holds + excludes) / 2
            low, high = self.bounds_at(float(np.exp(middle)))[term]
            holds, excludes = (middle, excludes) if low <= value <= high else (holds, middle)
        return float(np.exp(excludes))


def check_alpha(alpha: float) -> None:
    if not (isinstance(alpha, Real) and 0 < float(alpha) < 1):
        raise NoisefitError(f"alpha must lie between 0 and 1, such as 0.05; it is {alpha!r}.")
