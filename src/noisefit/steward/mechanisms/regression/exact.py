"""A public matrix times each row's terms, on grids so coarse that no step of it rounds.

So the product may be taken in any order, and still has the same bits wherever the row lies.
"""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from noisefit.arrays import Indices, Matrix, Vector
from noisefit.inference.regression.model import Basis, Model
from noisefit.kernels.kernel import Stack, kernel, stacked, tile_for
from noisefit.kernels.language import lanes, larger, multiply, smaller
from noisefit.plan.columns import Categorical
from noisefit.plan.design import Design
from noisefit.privacy.units import Units

STEPS = 2.0**16  # in one standard deviation of a term
FARTHEST = 2.0**22  # standard deviations; a row beyond is clipped to nothing like its score anyway
LOOKED_UP = 12  # from this many terms, a factor's part is quicker to look up than to multiply


def coarsened(maps: Matrix, model: Model, basis: Basis) -> Matrix:
    """The matrix, rounded until every partial sum of its product with a row fits in a float."""
    reach = np.abs(maps) @ np.minimum(_reach(model, basis), FARTHEST) + 1e-300
    step = 2 ** np.ceil(np.log2(reach * STEPS) - 51)[:, None]
    return np.asarray(np.rint(maps / step) * step)


@dataclass(frozen=True)
class ExactMap:
    """The map from a row to its linear predictor, and then its whitened terms."""

    design: Design  # the terms that are multiplied
    grid: Matrix  # for each: its centre, its steps in one unit, and the most steps it may reach
    maps: Matrix
    by_level: dict[str, int]  # factors with many levels, and where each starts in the table
    table: Matrix  # each level's whole part of the image

    @classmethod
    def of(cls, model: Model, basis: Basis, maps: Matrix) -> "ExactMap":
        """`maps` must have been `coarsened`."""
        features, nothing = model.design.features, np.empty((len(maps), 0))
        most = np.where(_reach(model, basis) > FARTHEST, FARTHEST * STEPS, np.inf)
        grid = np.column_stack([basis.centre, STEPS / basis.scale, most])

        def of_terms(chosen: list[int]) -> ExactMap:
            design = replace(model.design, features=tuple(features[at] for at in chosen))
            return cls(design, grid[chosen], maps.take(chosen, axis=1) / STEPS, {}, nothing)

        readers = defaultdict(list)
        for at, feature in enumerate(features):
            readers[frozenset(n for factor in feature.factors for n in factor.columns)].append(at)
        left, by_level, table = set(range(len(features))), {}, nothing
        for name, column in model.declared.items():
            alone = readers[frozenset([name])]
            if isinstance(column, Categorical) and len(alone) >= LOOKED_UP:
                levels = Units({name: np.arange(len(column.levels))}, len(column.levels))
                by_level[name] = table.shape[1]
                table = np.hstack([table, of_terms(alone)(levels)[0]])
                left -= set(alone)
        return replace(of_terms(sorted(left)), by_level=by_level, table=table)

    def __call__(self, units: Units) -> tuple[Matrix, Vector]:
        """The rows' images, and the squared norms of their whitened terms."""
        places = np.empty((len(self.by_level), units.rows), np.uintp)
        for row, (name, start) in zip(places, self.by_level.items(), strict=True):
            row[:] = np.maximum(units.columns[name], 0, dtype=np.intp) + start
        terms = stacked(self.design.vectors(units.columns, units.rows), units.rows)
        mapped, squares = np.empty((len(self.maps), units.rows)), np.empty(units.rows)
        tile = tile_for(len(self.grid), units.rows)
        _map(terms, self.grid, self.maps, places, self.table, tile, mapped, squares)
        return mapped, squares


@kernel
def _map(
    terms: Stack,
    grid: Matrix,
    maps: Matrix,
    places: Indices,
    table: Matrix,
    tile: Matrix,
    mapped: Matrix,
    squares: Vector,
) -> None:
    for start in range(0, len(squares), tile.shape[1]):
        stop = min(start + tile.shape[1], len(squares))
        for term in range(len(grid)):
            given, centre, steps, most = (
                terms[term][start:stop],
                grid[term, 0],
                grid[term, 1],
                grid[term, 2],
            )
            for at in lanes(stop - start):
                tile[term, at] = np.rint((given[at] - centre) * steps)
            if most < np.inf:
                for at in lanes(stop - start):
                    tile[term, at] = smaller(larger(tile[term, at], -most), most)
        multiply(maps, tile, stop - start, mapped, start)
        norms = squares[start:stop]
        for row in range(len(maps)):
            image = mapped[row, start:stop]
            for factor in range(len(places)):
                levels = places[factor, start:stop]
                for at in lanes(stop - start):
                    image[at] += table[row, levels[at]]
            for at in lanes(stop - start):
                norms[at] = norms[at] + image[at] * image[at] if row else 0.0


def _reach(model: Model, basis: Basis) -> Vector:
    return np.asarray(np.abs(basis.standardised(model.spans)).max(axis=1) + 1 / STEPS)
