"""A public matrix times each row's terms, on grids so coarse that no step of it rounds.

So the product may be taken in any order, and still has the same bits wherever the row lies.
"""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from noisefit.arrays import Columns, Mask, Matrix, Vector
from noisefit.inference.regression.model import Basis, Model
from noisefit.kernels.kernel import kernel, tile_for
from noisefit.kernels.language import lanes, larger, multiply, smaller
from noisefit.plan.columns import Categorical
from noisefit.plan.design import Design
from noisefit.privacy.units import Units

STEPS = 2.0**16  # in one standard deviation of a term
FARTHEST = 2.0**22  # standard deviations; a row beyond is clipped to nothing like its score anyway
MOST_STEPS = FARTHEST * STEPS
LOOKED_UP = 12  # from this many terms, a factor's part is quicker to look up than to multiply


def coarsened(maps: Matrix, model: Model, basis: Basis) -> Matrix:
    """The matrix, rounded until every partial sum of its product with a row fits in a float."""
    reach = np.abs(maps) @ np.minimum(_reach(model, basis), FARTHEST) + 1e-300
    step = 2 ** np.ceil(np.log2(reach * STEPS) - 51)[:, None]
    return np.asarray(np.rint(maps / step) * step)


@dataclass(frozen=True)
class _Terms:
    """Some of a design's terms, and their columns of the matrix."""

    design: Design
    centre: Vector
    steps: Vector
    is_far: Mask  # those that the bounds allow beyond FARTHEST
    maps: Matrix

    def mapped(self, columns: Columns, length: int) -> Matrix:
        size, rows = len(self.centre), len(self.maps)
        room = np.empty((max(size, rows), length))  # the terms give way to their image, in cache
        terms, mapped = self.design.matrix(columns, length, room[:size]), room[:rows]
        _round_and_map(
            terms, self.centre, self.steps, self.is_far, self.maps, tile_for(terms), mapped
        )
        return mapped


@kernel
def _round_and_map(
    terms: Matrix,
    centre: Vector,
    steps: Vector,
    is_far: Mask,
    maps: Matrix,
    tile: Matrix,
    mapped: Matrix,
) -> None:
    for start in range(0, terms.shape[1], tile.shape[1]):
        count = min(tile.shape[1], terms.shape[1] - start)
        for term in range(len(terms)):
            given, middle, fineness = terms[term, start : start + count], centre[term], steps[term]
            for at in lanes(count):
                tile[term, at] = np.rint((given[at] - middle) * fineness)
            if is_far[term]:
                for at in lanes(count):
                    tile[term, at] = smaller(larger(tile[term, at], -MOST_STEPS), MOST_STEPS)
        multiply(maps, tile, count, mapped, start)


@dataclass(frozen=True)
class ExactMap:
    multiplied: _Terms
    by_level: dict[str, Matrix]  # the whole part of a factor with many levels

    @classmethod
    def of(cls, model: Model, basis: Basis, maps: Matrix) -> "ExactMap":
        """`maps` must have been `coarsened`."""
        features, is_far = model.design.features, _reach(model, basis) > FARTHEST

        def terms(chosen: list[int]) -> _Terms:
            return _Terms(
                replace(model.design, features=tuple(features[at] for at in chosen)),
                basis.centre[chosen],
                STEPS / basis.scale[chosen],
                is_far[chosen],
                np.ascontiguousarray(maps[:, chosen]) / STEPS,
            )

        readers = defaultdict(list)
        for at, feature in enumerate(features):
            readers[frozenset(n for factor in feature.factors for n in factor.columns)].append(at)
        left, by_level = set(range(len(features))), {}
        for name, column in model.declared.items():
            alone = readers[frozenset([name])]
            if isinstance(column, Categorical) and len(alone) >= LOOKED_UP:
                levels = np.arange(len(column.levels))
                by_level[name] = terms(alone).mapped({name: levels}, len(levels))
                left -= set(alone)
        return cls(terms(sorted(left)), by_level)

    def __call__(self, units: Units) -> Matrix:
        mapped = self.multiplied.mapped(units.columns, units.rows)
        for name, parts in self.by_level.items():
            mapped += parts.take(units.columns[name], axis=1)
        return mapped


def _reach(model: Model, basis: Basis) -> Vector:
    return np.asarray(np.abs(basis.standardised(model.spans)).max(axis=1) + 1 / STEPS)
