"""A regression's public covariates, as the steward and the analyst must both compute them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from noisefit.arrays import Columns, Indices, Matrix, Vector
from noisefit.kernels.kernel import kernel
from noisefit.kernels.language import lanes
from noisefit.plan.columns import Numeric
from noisefit.plan.design import Design
from noisefit.plan.quantity import Declared
from noisefit.privacy.units import squared_norms

BUCKETS, HASHES = 64, 4  # one changed row goes unnoticed once in 64⁴, or 17 million, times
MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, with the bits of the golden ratio


@dataclass(frozen=True)
class Whitened:
    """Covariates turned to be uncorrelated, so that noise falls evenly on them."""

    design: Design
    whitening: Matrix  # the directions that the covariates span, by terms
    weight: str | None = None
    heaviest: float = 1.0
    cap: float = np.inf  # on a row's weighted norm

    def rows(self, columns: Columns, length: int) -> tuple[Matrix, Vector]:
        """The covariates, and the weights with any clipping in them."""
        covariates = product(self.whitening, self.design.matrix(columns, length))
        return covariates, self.weights(columns, covariates)

    def weights(self, columns: Columns, covariates: Matrix) -> Vector:
        length = covariates.shape[1]
        weights = np.ones(length) if self.weight is None else columns[self.weight] / self.heaviest
        if np.isfinite(self.cap):
            weights = np.minimum(weights, self.cap / np.sqrt(squared_norms(covariates)))
        return weights


def heaviest(weight: str | None, declared: Declared) -> float:
    column = None if weight is None else declared[weight]
    return column.high if isinstance(column, Numeric) else 1.0


def product(matrix: Matrix, vectors: Matrix) -> Matrix:
    """`matrix @ vectors` in a fixed order, so that no column's bits depend on its neighbours."""
    total = np.zeros((len(matrix), vectors.shape[1]))
    _add_product(np.ascontiguousarray(matrix), np.ascontiguousarray(vectors), total)
    return total


@kernel
def _add_product(matrix: Matrix, vectors: Matrix, total: Matrix) -> None:
    for row in range(len(matrix)):
        for term in range(len(vectors)):
            factor = matrix[row, term]
            if factor != 0:
                for at in lanes(total.shape[1]):
                    total[row, at] += factor * vectors[term, at]


def buckets(columns: Columns, names: Iterable[str]) -> list[Indices]:
    """Hashes of each row, whose counts are a fingerprint of the table in any order.

    Values are taken in single precision, so that a trip through a CSV file doesn't change them.
    """
    state: Any = np.uint64(0)
    for name in names:
        bits = (columns[name].astype(np.float32) + 0.0).view(np.uint32).astype(np.uint64)
        bits += np.uint64(1)
        for _ in range(2):
            state += bits
            state *= MIXER
            state ^= state >> np.uint64(29)
    return [(state.view(np.int64) >> 8 * at) & (BUCKETS - 1) for at in range(HASHES)]
