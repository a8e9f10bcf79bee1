"""Survey weights, strata and clusters, and the variance of a total under them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from noisefit.arrays import Indices, Mask, Matrix, Vector
from noisefit.errors import NoisefitError
from noisefit.rr import cells


@dataclass(frozen=True, eq=False)
class Sampling:
    """Clusters drawn with replacement within strata. Without clusters, each row is its own."""

    weights: Vector  # zero for a row that is not analysed, which still counts as drawn
    units: Indices  # each row's cluster
    strata: Indices  # each cluster's stratum
    description: str

    def covariance(self, contributions: Any) -> Matrix:
        """Of the column totals of a dense or sparse matrix with a row for each person.

        A stratum with one cluster is centred on zero, which errs on the wide side.
        """
        totals = _indicator(self.units, len(self.strata)) @ contributions
        sizes = np.bincount(self.strata)
        scale = sizes / np.maximum(sizes - 1, 1)
        totals = _indicator(np.arange(len(self.strata)), weights=scale[self.strata] ** 0.5) @ totals
        centring = np.where(sizes > 1, sizes**-0.5, 0)[self.strata]
        means = _indicator(self.strata, weights=centring) @ totals
        spread = totals.T @ totals - means.T @ means
        return np.asarray(spread.toarray() if hasattr(spread, "toarray") else spread)

    def spread_over(self, columns: Indices, values: Vector, width: int) -> Matrix:
        """`covariance` where each row contributes one value to one column."""
        return self.covariance(_indicator(np.maximum(columns, 0), width, values).T)

    def df(self, rows: Indices | Mask) -> int:
        """Clusters less strata, among those that hold any of these rows."""
        units = np.unique(self.units[rows])
        return len(units) - len(np.unique(self.strata[units]))


def _indicator(places: Indices, count: int = 0, weights: Vector | None = None) -> Any:
    """The sparse matrix that sums entries into their places."""
    from scipy.sparse import csc_array

    values = np.ones(len(places)) if weights is None else weights
    shape = (count or int(places.max()) + 1, len(places))
    return csc_array((values, places, np.arange(len(places) + 1)), shape=shape)


def sampled(used: Mask, weights: Any, strata: Any, clusters: Any) -> Sampling | None:
    """The sampling design of the rows, or None for a simple random sample."""
    if weights is None and strata is None and clusters is None:
        return None
    values = np.ones(len(used)) if weights is None else cells.numbers(weights, "weights")
    cells.check_length(values, len(used), "weights")
    _refuse(used & ~(values >= 0), "weights", "a weight that is missing or negative")
    values = np.where(used, values, 0)
    if not values.any():
        raise NoisefitError("weights: every answer has a weight of zero.")
    layers = _codes(strata, "strata", used, np.zeros(len(used), np.int64))
    within = _codes(clusters, "clusters", used, np.arange(len(used)))
    # A cluster's name counts within its stratum, since surveys often number them afresh in each.
    placed = (layers >= 0) & (within >= 0)
    keys = layers * len(used) + within
    distinct, units = np.unique(np.where(placed, keys, keys[used][0]), return_inverse=True)
    names, unit_strata = np.unique(distinct // len(used), return_inverse=True)
    parts = [
        "weighted" if weights is not None else "",
        f"{len(names):,} strata" if strata is not None else "",
        f"{len(distinct):,} clusters" if clusters is not None else "",
    ]
    return Sampling(values / values.max(), units, unit_strata, ", ".join(filter(None, parts)))


def _codes(column: Any, what: str, used: Mask, default: Indices) -> Indices:
    if column is None:
        return default
    codes, _ = cells.labelled(column, what)
    cells.check_length(codes, len(used), what)
    _refuse(used & (codes < 0), what, f"no entry under {what}")
    return codes.astype(np.int64)


def _refuse(faulty: Mask, what: str, fault: str) -> None:
    if faulty.any():
        raise NoisefitError(f"{what}: row {np.argmax(faulty) + 1:,} has an answer but {fault}.")
