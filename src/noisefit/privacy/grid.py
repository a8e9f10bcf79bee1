"""One block of a chunk as integers: their sum, and the norm of each unit's part in it."""

from dataclasses import dataclass

import numpy as np

from noisefit.arrays import Indices, Matrix, Vector
from noisefit.kernels.kernel import kernel, tile_for
from noisefit.kernels.language import add_columns, add_outer_products, lanes
from noisefit.privacy.measurement import GRID_NORM, triangle
from noisefit.privacy.query import Block, Part
from noisefit.privacy.units import Units

MOST_ROW_COUNT = 2**28  # far beyond the bound, yet 2^25 rows of one person add up exactly


@dataclass(frozen=True, repr=False)
class Gridded:
    """The integers are the columns of `values`, each times its `scale` and the `gain`, rounded.

    `owners` gives each column's unit, unless each unit has just one. Where every unit adds the
    same amount to its cell, that amount is held once.
    """

    block: Block
    values: Matrix
    scale: Vector
    gain: float
    owners: Indices | None
    cells: Indices | None
    squares: Vector  # the squared norm of each column of integers
    total: Vector  # exact if every unit is within the bound

    def add_loads(self, loads: Vector, *, in_fixed_order: bool) -> None:
        # Within the bound these are exact in any order. Beyond it, they are certainly beyond it.
        squares = self.squares
        if self.owners is not None:
            order = np.argsort(squares) if in_fixed_order else slice(None)
            squares = np.asarray(np.bincount(self.owners[order], squares[order], len(loads)), float)
        squares = squares if len(squares) == len(loads) else np.repeat(squares, len(loads))
        _add_loads(squares, self.block.kind == "gram", loads)

    def shrunk(self, factors: Vector) -> "Gridded":
        """With each unit's contribution scaled. Truncation can only lower its norm further."""
        factors = np.sqrt(factors) if self.block.kind == "gram" else factors
        factors = factors if self.owners is None else factors[self.owners]
        values = np.broadcast_to(self.values, (len(self.values), len(factors)))
        integers = np.rint(values * (self.scale * self.gain))
        over = np.flatnonzero(factors < 1)
        shrunk = np.trunc(integers[:, over] * factors[over])
        integers[:, over] = np.where(factors[over] > 0, shrunk, 0.0)
        if self.cells is not None:
            return _counted(self.block, self.cells, integers[0], self.owners)
        return _added(self.block, integers, np.ones(1), 1.0, self.owners)


def on_grid(block: Block, part: Part, gain: float, units: Units) -> Gridded:
    by_row = block.by_row and units.sizes is not None
    length = units.rows if by_row else units.count
    owners = units.to_rows(np.arange(units.count)) if by_row else None
    if (among := part.among) is not None:
        if len(among) and (among[0] < 0 or among[-1] >= length or (among[1:] <= among[:-1]).any()):
            raise AssertionError("a query's function returned positions that don't rise")
        owners, length = among if owners is None else owners[among], len(among)
    shape = (length,) if block.kind == "cells" else (block.size, length)
    scale = np.ascontiguousarray(part.scale, float)
    is_shaped = part.values.shape == shape and scale.shape in ((1,), (length,))
    if not is_shaped or (by_row and block.kind == "sum"):
        raise AssertionError("a query's function returned the wrong shape")
    if block.kind == "cells":
        cells = part.values.astype(np.intp, copy=False)
        return _in_cells(block, cells, scale * gain, owners, by_row)
    if block.kind == "sum" and not block.signed:
        return _added(block, np.maximum(part.values * (scale * gain), 0), np.ones(1), 1.0, owners)
    return _added(block, part.values, scale, gain, owners)


def _added(
    block: Block, values: Matrix, scale: Vector, gain: float, owners: Indices | None
) -> Gridded:
    size, length = values.shape
    values, is_gram = np.ascontiguousarray(values, float), block.kind == "gram"
    scale = scale if len(scale) == length else np.repeat(scale, length)
    squares, sums = np.empty(length), np.zeros((size if is_gram else 1, size))
    _round_and_add(values, scale, gain, is_gram, tile_for(size + 2, length), squares, sums)
    total = sums[triangle(size)] if is_gram else sums[0]
    return Gridded(block, values, scale, gain, owners, None, squares, total)


@kernel
def _round_and_add(
    values: Matrix,
    scale: Vector,
    gain: float,
    is_gram: bool,
    tile: Matrix,
    squares: Vector,
    sums: Matrix,
) -> None:
    scales, norms, integers = tile[0], tile[1], tile[2:]
    for start in range(0, len(scale), len(scales)):
        count = min(len(scales), len(scale) - start)
        given = scale[start : start + count]
        for at in lanes(count):
            scales[at], norms[at] = given[at] * gain, 0
        for entry in range(len(values)):
            given = values[entry, start : start + count]
            for at in lanes(count):
                integer = np.rint(given[at] * scales[at])
                integers[entry, at] = integer
                norms[at] += integer * integer
        found = squares[start : start + count]
        for at in lanes(count):
            found[at] = norms[at]
        if is_gram:
            add_outer_products(integers, count, sums)
        else:
            add_columns(integers, count, sums[0])


@kernel
def _add_loads(squares: Vector, is_gram: bool, loads: Vector) -> None:
    for at in lanes(len(loads)):
        share = squares[at] * (1 / GRID_NORM**2)
        # The trace of a sum of outer products is at least its Frobenius norm.
        loads[at] += share * share if is_gram else share


def _in_cells(
    block: Block, cells: Indices, scale: Vector, owners: Indices | None, by_row: bool
) -> Gridded:
    amounts = np.rint(scale if scale.min(initial=0) == 0 else np.maximum(scale, 0))
    if cells.view(np.uintp).max(initial=0) >= block.size:  # negative cells wrap around
        inside = (cells >= 0) & (cells < block.size)
        cells, amounts = np.where(inside, cells, 0), np.where(inside, amounts, 0)
    if owners is not None:
        amounts = np.broadcast_to(np.minimum(amounts, MOST_ROW_COUNT), len(cells))
    if owners is not None and by_row:  # a person's rows in one cell add up before the norm is taken
        pairs, positions = np.unique(owners * block.size + cells, return_inverse=True)
        owners, cells = np.divmod(pairs, block.size)
        amounts = np.bincount(positions, amounts)
    return _counted(block, cells, amounts, owners)


def _counted(block: Block, cells: Indices, amounts: Vector, owners: Indices | None) -> Gridded:
    if len(amounts) != 1:
        total = np.asarray(np.bincount(cells, amounts, block.size), float)
    else:
        counts = np.bincount(cells, minlength=block.size) if block.size > 1 else len(cells)
        total = counts * amounts
    return Gridded(block, amounts[None], np.ones(1), 1.0, owners, cells, np.square(amounts), total)
