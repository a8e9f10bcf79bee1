"""Least squares across overlapping tables, in closed form.

In an orthonormal basis of contrasts, a table splits into its total, its main effects and its
interactions, and the noise stays independent. Tables that overlap have some of these effects in
common, so pooling them is a weighted mean of each, whose variance is known exactly.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from math import prod

import numpy as np

from noisefit.arrays import Indices, Matrix, Vector
from noisefit.inference.tables.schema import Functions, Schema
from noisefit.plan.junction import Margin

DENSE_CELLS = 256  # up to here, one matrix product beats a reflection along each axis
# Raising negative cells must not be paid for by the margins, which would then drift by the sum of
# many small lifts. So an effect is this many times stiffer for each column that it sums over.
STIFFNESS, DEEPEST = 12.0, 2
PENALTY = 20.0  # of the alternating direction method; near the middle stiffness it is quickest
RELAXATION = 1.7  # overshooting each projection about halves the rounds
MOST_ROUNDS = 300
SETTLED = 0.002  # in standard deviations of a cell's noise


class Pooling:
    """The effects of a schema's tables, given the noise in each table's cells."""

    def __init__(self, schema: Schema, noise_sds: Sequence[float]) -> None:
        self._schema = schema
        shapes = map(schema.shape, schema.tables)
        self._rotations = list(zip(schema.spans, map(_rotation, shapes), strict=True))
        self._effect, self._lift, depth = _effects(schema)
        self.cell_sd = np.repeat(noise_sds, [span.stop - span.start for span in schema.spans])
        precision = (self.cell_sd * self._lift) ** -2.0
        self._variance = 1 / np.bincount(self._effect, precision)
        self._weight = precision * self._variance[self._effect] * self._lift
        self._stiffness = np.ones_like(self._variance)
        np.maximum.at(self._stiffness, self._effect, STIFFNESS ** np.minimum(depth, DEEPEST))

    @property
    def total_variance(self) -> float:
        return float(self._variance[0])

    def consistent(self, cells: Vector) -> Vector:
        """The best unbiased tables that agree wherever they overlap. A cell may be negative."""
        return self._expand(self._pool(cells))

    def noise(self, rng: np.random.Generator) -> Vector:
        """A fresh draw of the noise that is left in consistent tables."""
        return self._expand(rng.normal(0, np.sqrt(self._variance)))

    def positive(self, cells: Vector, total: float) -> Vector:
        """The nearest consistent tables with this total and no negative cell, as shares."""
        target = self._pool(cells)
        target[0] = total
        pull = PENALTY / (PENALTY + self._stiffness)
        pull[0] = 0
        found, debt = self._expand(target), np.zeros_like(cells)
        for _ in range(MOST_ROUNDS if found.min() < 0 else 0):
            raised = np.maximum(found + debt, 0)
            relaxed = found + RELAXATION * (raised - found)
            found = self._expand(target + pull * (self._pool(relaxed - debt) - target))
            debt += found - relaxed
            if np.max(np.abs(found - raised) / self.cell_sd) < SETTLED:
                break
        # A dash of the uniform table lifts what is left, and keeps the tables consistent.
        uniform = self._expand(np.eye(1, len(target))[0])
        dash = max(np.max(-found / uniform), 0) + 1e-10 * total
        return np.asarray((found + dash * uniform) / (total + dash))

    def cell_variance(self, table: int, margin: Margin) -> float:
        """The variance of the noise in a consistent margin, which is the same in all its cells."""
        span, columns = self._schema.spans[table], self._schema.tables[table]
        variances = self._variance[self._effect[span]] / self._lift[span] ** 2
        kept = tuple(slice(None) if name in margin else 0 for name in columns)
        summed = variances.reshape(self._schema.shape(columns))[kept].sum()
        return float(summed * len(variances) / self._schema.cells(margin) ** 2)

    def covariance(self, functions: Functions) -> Matrix:
        """Of the noise in the functions' totals over consistent tables."""
        spans = {table: self._schema.spans[table] for table in functions}
        effects = np.unique(np.concatenate([self._effect[span] for span in spans.values()]))
        loadings = np.zeros((len(next(iter(functions.values()))), len(effects)))
        for table, span in spans.items():
            rotated = self._rotations[table][1](functions[table])
            loadings[:, np.searchsorted(effects, self._effect[span])] += rotated / self._lift[span]
        return np.asarray(loadings * self._variance[effects] @ loadings.T)

    def _pool(self, cells: Vector) -> Vector:
        return np.bincount(self._effect, self._rotate(cells) * self._weight).astype(float)

    def _expand(self, effects: Vector) -> Vector:
        return self._rotate(effects[self._effect] / self._lift)

    def _rotate(self, cells: Vector) -> Vector:
        return np.concatenate([rotate(cells[span]) for span, rotate in self._rotations])


def _effects(schema: Schema) -> tuple[Indices, Vector, Indices]:
    """For each rotated cell: its effect (the total is 0), the factor that frees it of its table's
    size, and the number of columns that it sums over."""
    offsets = dict(zip(schema.sizes, np.cumsum([0, *schema.sizes.values()]), strict=False))
    keys = np.zeros((schema.spans[-1].stop, max(map(len, schema.tables))), dtype=np.int32)
    summed, depth = np.ones(len(keys)), np.zeros(len(keys), dtype=int)
    for table, span in zip(schema.tables, schema.spans, strict=True):
        for axis, (name, contrast) in enumerate(schema.codes(table).items()):
            keys[span, axis] = np.where(contrast > 0, offsets[name] + contrast, 0)
            summed[span] *= np.where(contrast > 0, 1, schema.sizes[name])
            depth[span] += contrast == 0
    keys.sort(axis=1)
    _, effect = np.unique(keys.view(f"V{keys[0].nbytes}").ravel(), return_inverse=True)
    return effect, np.sqrt(summed), depth


@lru_cache(maxsize=256)
def _rotation(shape: tuple[int, ...]) -> Callable[[Matrix], Matrix]:
    """From cells (the last axis) to contrasts, or back: the map is its own inverse."""
    if prod(shape) > DENSE_CELLS:
        return partial(_reflected, shape=shape)
    return partial(np.dot, b=_reflected(np.eye(prod(shape)), shape))


def _reflected(values: Matrix, shape: tuple[int, ...]) -> Matrix:
    """Along each axis, the Householder reflection that swaps the first level with the constant."""
    result = values
    for axis, size in enumerate(shape):
        mirror = np.full(size, size**-0.5)
        mirror[0] -= 1
        result = result.reshape(-1, size, prod(shape[axis + 1 :]))
        result = result + mirror[:, None] / mirror[0] * (mirror @ result)[:, None, :]
    return result.reshape(values.shape)
