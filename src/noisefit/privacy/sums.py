"""Exact integer sums, to which no unit contributes more than a fixed norm.

Floats would leak through their rounding and depend on the order of the rows. So each unit is put
on a grid, and the bound is enforced on its integers. These are held as float64, in which a chunk
of 2^16 units adds up exactly: no product passes 2^36, so no partial sum passes 2^52.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from math import floor, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from noisefit.arrays import Indices, Matrix, Vector
from noisefit.privacy.measurement import entries, triangle
from noisefit.privacy.query import Block, Part, Query
from noisefit.privacy.units import Units, squared_norms

GRID_NORM = 2**18
MOST_LOAD = 1 - 2.0**-32  # loads are added in floats, with an error far under this margin
CHUNK_UNITS = 2**16
INT64_UNITS = 2**26  # no more than these add up within 2^62, faster than Python's integers do
CHUNK_VALUES = 2**19  # more would spill from the cache; with fewer, threads queue for Python's lock
WIDE_COUNTS = 2**8  # from this gain up, flooring it wastes under 0.4% of the norm
MOST_ROW_COUNT = 2**28  # far beyond the bound, yet 2^25 rows of one person add up exactly

Totals = dict[str, NDArray[Any]]  # Python integers, which can't overflow


def gains(query: Query) -> dict[str, float]:
    """For each block, the grid steps in one unit of its values."""
    rounded = sum(1 if block.kind == "cells" else 4 * block.size for block in query.blocks.values())
    room = GRID_NORM - sqrt(rounded) / 2 - 1  # leaves room for rounding every entry outward
    found = {name: room / float(block.radius) for name, block in query.blocks.items()}
    return {  # a whole gain makes counts exact
        name: floor(gain) if query.blocks[name].kind == "cells" and gain > WIDE_COUNTS else gain
        for name, gain in found.items()
    }


def zero_totals(query: Query, dtype: type = object) -> Totals:
    return {name: np.zeros(entries(b.kind, b.size), dtype) for name, b in query.blocks.items()}


def add_totals(query: Query, parts: Iterable[Totals], dtype: type = object) -> Totals:
    totals = zero_totals(query, dtype)
    for part in parts:
        for name in totals:
            totals[name] += part[name]
    return totals


def exact_totals(query: Query, batch: Units) -> Totals:
    """The query's sums over a batch. Every engine calls this, and adds up what it returns."""
    width = max(1 if block.kind == "cells" else block.size for block in query.blocks.values())
    length = min(CHUNK_UNITS, max(CHUNK_VALUES // width, 2048))
    with np.errstate(all="ignore"):  # a warning would tell of a row
        chunks = _selected(query, batch.only(query.columns)).chunks(length) if batch.rows else ()
        parts = (_chunk_totals(query, units) for units in chunks)
        totals = add_totals(query, parts, np.int64 if batch.count <= INT64_UNITS else object)
    return {name: sums.astype(object) for name, sums in totals.items()}


def _selected(query: Query, units: Units) -> Units:
    kept = query.select(units)
    if query.cost and (kept.count > units.count or (kept.sizes is None) != (units.sizes is None)):
        raise AssertionError("a query's selection split a person into rows")
    return kept


@dataclass(repr=False)
class _Gridded:
    """One block's integers. `owners` gives each column's unit, unless each unit has just one.

    Where every unit adds the same amount to its cell, that amount is held once.
    """

    block: Block
    integers: Matrix
    owners: Indices | None
    cells: Indices | None = None

    def loads(self, count: int, *, in_fixed_order: bool = False) -> Vector:
        # Within the bound these are exact in any order. Beyond it, they are certainly beyond it.
        values = self.integers
        squares = squared_norms(values) if in_fixed_order else np.einsum("ij,ij->j", values, values)
        if self.owners is not None:
            order = np.argsort(squares) if in_fixed_order else slice(None)
            squares = np.bincount(self.owners[order], squares[order], count)
        squares = squares * GRID_NORM**-2
        # The trace of a sum of outer products is at least its Frobenius norm.
        return np.square(squares, out=squares) if self.block.kind == "gram" else squares

    def shrink(self, factors: Vector) -> None:
        """Scale each unit's contribution. Truncation can only lower its norm further."""
        factors = np.sqrt(factors) if self.block.kind == "gram" else factors
        factors = factors if self.owners is None else factors[self.owners]
        if self.integers.shape[1] < len(factors):
            self.integers = np.repeat(self.integers, len(factors), axis=1)
        over = np.flatnonzero(factors < 1)
        shrunk = np.trunc(self.integers[:, over] * factors[over])
        self.integers[:, over] = np.where(factors[over] > 0, shrunk, 0.0)

    def total(self) -> NDArray[Any]:
        sums: NDArray[Any]
        if self.cells is not None and self.integers.size == 1:
            sums = np.bincount(self.cells, minlength=self.block.size) * self.integers[0]
        elif self.cells is not None:
            sums = np.bincount(self.cells, self.integers[0], self.block.size)
        elif self.block.kind == "gram":
            sums = (self.integers @ self.integers.T)[triangle(self.block.size)]
        else:
            sums = self.integers @ np.ones(self.integers.shape[1])
        return sums.astype(np.int64)


def _chunk_totals(query: Query, units: Units) -> Totals:
    parts, gain = query.contributions(units), gains(query)
    grids = {n: _on_grid(block, parts[n], gain[n], units) for n, block in query.blocks.items()}
    if not np.max(sum(grid.loads(units.count) for grid in grids.values())) <= MOST_LOAD:
        loads = sum(grid.loads(units.count, in_fixed_order=True) for grid in grids.values())
        loads = np.broadcast_to(loads, units.count)
        factors = np.where(loads <= MOST_LOAD, 1.0, MOST_LOAD / np.sqrt(loads))
        factors[np.isnan(factors)] = 0  # a unit with NaN or infinity contributes nothing
        for grid in grids.values():
            grid.shrink(factors)
    return {name: grid.total() for name, grid in grids.items()}


def _on_grid(block: Block, part: Part, gain: float, units: Units) -> _Gridded:
    by_row = block.by_row and units.sizes is not None
    length = units.rows if by_row else units.count
    shape = (length,) if block.kind == "cells" else (block.size, length)
    if part.values.shape != shape or (by_row and block.kind == "sum"):
        raise AssertionError("a query's function returned the wrong shape")
    owners = units.to_rows(np.arange(units.count)) if by_row else None
    scale = np.atleast_1d(np.multiply(part.scale, gain, dtype=float))
    if scale.shape not in ((1,), (length,)):
        raise AssertionError("a query's function returned the wrong shape")
    if block.kind == "cells":
        return _in_cells(block, part.values.astype(np.intp, copy=False), scale, owners)
    values = part.values
    if block.sparse:
        kept = np.flatnonzero(np.broadcast_to(scale != 0, length))
        values, scale = values.take(kept, axis=1), np.broadcast_to(scale, length)[kept]
        owners = kept if owners is None else owners[kept]
    scaled = values * scale
    if block.kind == "sum" and not block.signed:
        np.maximum(scaled, 0, out=scaled)
    return _Gridded(block, np.rint(scaled, out=scaled), owners)


def _in_cells(block: Block, cells: Indices, scale: Vector, owners: Indices | None) -> _Gridded:
    amounts = np.rint(np.maximum(scale, 0))
    if cells.min() < 0 or cells.max() >= block.size:
        inside = (cells >= 0) & (cells < block.size)
        cells, amounts = np.where(inside, cells, 0), np.where(inside, amounts, 0)
    if owners is not None:  # a person's rows in one cell add up before the norm is taken
        amounts = np.broadcast_to(np.minimum(amounts, MOST_ROW_COUNT), len(cells))
        pairs, positions = np.unique(owners * block.size + cells, return_inverse=True)
        owners, cells = np.divmod(pairs, block.size)
        amounts = np.bincount(positions, amounts)
    return _Gridded(block, amounts[None], owners, cells)
