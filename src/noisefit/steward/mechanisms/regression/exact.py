"""A public matrix times each row's terms, on grids so coarse that no step of it rounds.

So the product may be taken in any order, and still has the same bits wherever the row lies.
"""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from noisefit.arrays import Columns, Matrix, Vector
from noisefit.inference.regression.model import Basis, Model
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
class _Terms:
    """Some of a design's terms, and their columns of the matrix."""

    design: Design
    centre: Matrix
    steps: Matrix
    far: list[int]  # those that the bounds allow beyond FARTHEST
    maps: Matrix

    def mapped(self, columns: Columns, length: int) -> Matrix:
        terms = self.design.matrix(columns, length)
        terms -= self.centre
        terms *= self.steps
        np.rint(terms, out=terms)
        for term in self.far:
            np.clip(terms[term], -FARTHEST * STEPS, FARTHEST * STEPS, out=terms[term])
        return self.maps @ terms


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
                basis.centre[chosen, None],
                STEPS / basis.scale[chosen, None],
                np.flatnonzero(is_far[chosen]).tolist(),
                maps[:, chosen] / STEPS,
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
