"""Features of norm at most one, from whose noisy totals a count and a statistic can be read.

The count is private too, so it has to share the norm. Listing both t and 1 − t, for t from 0 to 1,
gives the count as their sum and costs the statistic nothing. No feature is negative.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import comb, sqrt

import numpy as np

from noisefit.arrays import Matrix, Vector
from noisefit.families.censored import clamped
from noisefit.families.exponential import Box, ExponentialFamily


@dataclass(frozen=True)
class Packing:
    """`readout @ features(data)` is a row of ones above the statistic."""

    features: Callable[[Matrix], Matrix]
    readout: Matrix
    # Where the features also span the statistic's products: values of (1, statistic), and the
    # map from the features' totals to counts at those values that have the same moments.
    atoms: tuple[Matrix, Matrix] | None = None

    @property
    def size(self) -> int:
        return int(self.readout.shape[1])


def of_levels(levels: int) -> Packing:
    """One count a level."""
    marks = np.eye(levels)
    readout = np.vstack([np.ones(levels), marks[1:]])
    return Packing(lambda data: marks[:, data[0].astype(np.intp)], readout, (readout, marks))


def of_polynomial(family: ExponentialFamily, box: Box, *, with_products: bool) -> Packing:
    """Bernstein's polynomials. The inner ones are stretched into the norm that mid-range values
    leave unused, so that the higher moments come almost free."""
    degree = family.degree * (2 if with_products else 1)
    sizes = _bernstein(np.linspace(0, 1, 1025)[1:-1], degree) ** 2
    spare = (1 - sizes[0] - sizes[-1]) / sizes[1:-1].sum(axis=0) if degree > 1 else np.ones(1)
    stretch = np.array([1.0, *[sqrt(spare.min())] * (degree - 1), 1.0])[:, None]
    low, high = box[0]

    def features(data: Matrix) -> Matrix:
        unit = np.clip((data[0] - low) / (high - low), 0, 1)
        return np.asarray(_bernstein(unit, degree) * stretch)

    points = np.linspace(low, high, degree + 1)[None]
    values = np.vstack([np.ones(degree + 1), family.statistic(points)])
    to_counts = np.linalg.inv(features(points)).astype(float)
    return Packing(features, values @ to_counts, (values, to_counts) if with_products else None)


def of_any(family: ExponentialFamily, box: Box) -> Packing:
    """Each entry of the statistic and its complement, scaled by the entry's span in the box."""
    span, root = family.span(box), sqrt(family.size)
    low, width = span[:, :1], np.diff(span, axis=1)

    def features(data: Matrix) -> Matrix:
        unit = np.clip((family.statistic(clamped(data, box)) - low) / width, 0, 1)
        return np.concatenate([unit, 1 - unit]) / root

    count = np.full(2 * family.size, 1 / root)
    halves = np.hstack([np.eye(family.size), -np.eye(family.size)]) * root / 2
    return Packing(features, np.vstack([count, (low + width / 2) * count + width * halves]))


def _bernstein(unit: Vector, degree: int) -> Matrix:
    rising, falling = np.ones((2, degree + 1, len(unit)))
    for power in range(1, degree + 1):  # products, as `**` may round differently along an array
        np.multiply(rising[power - 1], unit, out=rising[power])
        np.multiply(falling[power - 1], 1 - unit, out=falling[power])
    rising *= falling[::-1]
    rising *= np.array([[comb(degree, power)] for power in range(degree + 1)])
    return np.asarray(rising)
