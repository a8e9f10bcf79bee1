"""Rules that give intervals, and p-values that agree with them."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Protocol

import numpy as np
from scipy.special import stdtr, stdtrit

from noisefit.arrays import Mask, Matrix, Vector
from noisefit.errors import NoisefitError

LEAST_PVALUE = 1e-16  # where a search stops, as one minus a smaller alpha rounds to one
LEAST_NESTED_PVALUE = 1e-100  # such ends are computed from the tail itself
BISECTIONS = 30  # of log alpha, which gives a p-value to six figures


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
        return least_alphas(self._each_at_its_own, null)

    def _each_at_its_own(self, alphas: Vector) -> Matrix:
        found = {alpha: self.bounds_at(alpha) for alpha in set(alphas.tolist())}
        return np.array([found[alpha][term] for term, alpha in enumerate(alphas.tolist())])


@dataclass(frozen=True)
class Nested:
    """An interval rule from ends that take each term's own alpha, so that all p-values are found
    in one search. Each interval is stretched to hold its estimate."""

    ends: Callable[[Vector], Matrix]
    estimate: Vector

    def bounds(self, alpha: float) -> Matrix:
        return self._bounds(np.full(len(self.estimate), alpha))

    def pvalues(self, null: Vector) -> Vector:
        return least_alphas(self._bounds, null, LEAST_NESTED_PVALUE)

    def _bounds(self, alphas: Vector) -> Matrix:
        with np.errstate(all="ignore"):
            low, high = self.ends(alphas).T
        return np.column_stack([np.minimum(low, self.estimate), np.maximum(high, self.estimate)])


def least_alphas(
    bounds_at: Callable[[Vector], Matrix], null: Vector, floor: float = LEAST_PVALUE
) -> Vector:
    """For each term, the least alpha whose interval excludes its null, by one joint bisection.

    `bounds_at` takes each term's own alpha, and gives terms by (lower, upper).
    """
    holds, excludes = np.full(len(null), np.log(floor)), np.zeros(len(null))
    for turn in range(BISECTIONS):
        middle = (holds + excludes) / 2 if turn else holds
        low, high = bounds_at(np.exp(middle)).T
        inside = (low <= null) & (null <= high)
        holds, excludes = np.where(inside, middle, holds), np.where(inside, excludes, middle)
        if (holds == excludes).all():
            break
    return np.exp(excludes)


def check_alpha(alpha: float) -> None:
    if not (isinstance(alpha, Real) and 0 < float(alpha) < 1):
        raise NoisefitError(f"alpha must lie between 0 and 1, such as 0.05; it is {alpha!r}.")
