"""Confidence limits for shares that are seen only through a design."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np
from scipy.special import betainccinv, betaincinv, ndtr, stdtrit

from noisefit.arrays import Indices, Matrix, Vector
from noisefit.inference.intervals import least_alphas

# From each term's own one-sided error rate to the lower and upper limits, in two rows.
Limits = Callable[[Vector], Matrix]

SIZE_STEPS = 4  # the matching size varies slowly with the share, and settles at once
LARGEST_SIZE = 1e12  # stands in for infinity where the variance is zero


@dataclass(frozen=True)
class Shares:
    """Unbiased estimates, each a linear map of a weighted share of yeses.

    The expected share of yeses is `floor + slope * θ`, with answers turned so that the slope is
    positive. The estimate's variance is a quadratic in θ, whose three parts are kept.
    """

    estimate: Vector
    floor: Vector
    slope: Vector
    noise_if_not: Vector
    noise_if_trait: Vector
    sampling: Vector
    step: Vector  # how far one answer moves the share of yeses
    inflation: Vector  # of the variance, by clustering
    df: Vector

    @classmethod
    def counted(cls, yeses: Vector, size: Vector, floor: Vector, slope: Vector) -> Shares:
        """From independent answers of equal weight under one design."""
        top, scale, ones = floor + slope, size * slope**2, np.ones_like(yeses, dtype=float)
        noise = (floor * (1 - floor) / scale, top * (1 - top) / scale)
        estimate = (yeses / size - floor) / slope
        return cls(estimate, floor, slope, *noise, 1 / size, 1 / size, ones, np.inf * ones)

    def take(self, places: Indices) -> Shares:
        return replace(self, **{f.name: getattr(self, f.name)[places] for f in fields(self)})

    def plausible(self, share: Vector) -> Vector:
        """The nearest share in [0, 1] under which neither answer is impossible."""
        ends = (np.array([self.step / 2, 1 - self.step / 2]) - self.floor) / self.slope
        return np.asarray(np.clip(np.clip(share, *ends), 0, 1))

    def variance(self, share: Vector) -> Vector:
        """For independent answers. It is taken at a plausible share, so that it never vanishes."""
        share = self.plausible(share)
        noise = share * self.noise_if_trait + (1 - share) * self.noise_if_not
        return noise + share * (1 - share) * self.sampling

    def limits(self, tail: Vector) -> Matrix:
        """Clopper–Pearson limits on the share of yeses, mapped back through the design.

        They are exact for a binomial count. Otherwise the count is that of the binomial with the
        same variance at the limit itself, and few clusters widen them as a t quantile would.
        """
        tail = np.where(np.isinf(self.df), tail, ndtr(stdtrit(self.df, tail)))
        observed = self.floor + self.slope * self.estimate
        ends = np.array([self.estimate, self.estimate])
        previous = np.zeros_like(ends)
        for _ in range(SIZE_STEPS):
            rate = self.floor + self.slope * self.plausible(ends)
            spread = self.variance(ends) * self.inflation * self.slope**2
            size = rate * (1 - rate) / np.maximum(spread, rate * (1 - rate) / LARGEST_SIZE)
            if np.allclose(size, previous, rtol=1e-9):
                break
            # A larger binomial has finer steps than the real count, and so too little allowance.
            allowance = np.maximum(self.step - 1 / size, 0) / 2 * [[-1], [1]]
            yeses = np.clip(observed + allowance, 0, 1) * size
            noes = size - yeses
            lower = np.where(yeses[0] > 1e-6, betaincinv(yeses[0], noes[0] + 1, tail), 0)
            upper = np.where(noes[1] > 1e-6, betainccinv(yeses[1] + 1, noes[1], tail), 1)
            rates = np.array([np.fmax(lower, 0), np.fmin(upper, 1)])
            ends, previous = (rates - self.floor) / self.slope, size
        return ends


def difference(estimates: Matrix, first: Matrix, second: Matrix, correlation: Vector) -> Matrix:
    """Limits for first − second from each one's own, by Newcombe's square-and-add rule."""
    one, other = np.abs(first - estimates[0]), np.abs(second - estimates[1])[::-1]
    reach = np.sqrt(np.maximum(one**2 + other**2 - 2 * correlation * one * other, 0))
    return np.asarray(estimates[0] - estimates[1] + reach * [[-1], [1]])


@dataclass(frozen=True)
class Confined:
    """Limits kept within [least, 1], and never squeezed to nothing against an end.

    Too few yeses, by bad luck, would rule out all but the tiniest prevalence, or even that. So no
    value within half of the usual reach from an end is ruled out from that side. This only ever
    widens an interval.
    """

    limits: Limits
    error: Vector
    df: Vector
    least: Vector

    def bounds(self, alpha: float) -> Matrix:
        return self._ends(np.full(len(self.error), alpha / 2)).T

    def pvalues(self, null: Vector) -> Vector:
        return least_alphas(lambda alphas: self._ends(alphas / 2).T, null)

    def _ends(self, tail: Vector) -> Matrix:
        known = np.isfinite(self.error)
        low, high = np.where(known, self.limits(tail), [[-np.inf], [np.inf]])
        guard = -stdtrit(self.df, tail) * np.where(known, self.error, 0) / 2
        ends = [np.minimum(low, 1 - guard), np.maximum(high, self.least + guard)]
        return np.asarray(np.clip(ends, self.least, 1))


def confined_rules(
    name: str, limits: Limits, estimate: Vector, error: Vector, df: Vector, least: Vector
) -> dict[str, Confined]:
    """The default rule under its name, and then Wald's."""
    wald = partial(_wald_limits, estimate, np.where(np.isfinite(error), error, 0), df)
    return {name: Confined(limits, error, df, least), "wald": Confined(wald, error, df, least)}


def _wald_limits(estimate: Vector, error: Vector, df: Vector, tail: Vector) -> Matrix:
    return np.asarray(estimate + stdtrit(df, tail) * error * [[1], [-1]])
