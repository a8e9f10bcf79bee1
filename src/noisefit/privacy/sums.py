"""Exact integer sums, to which no unit contributes more than a fixed norm.

Floats would leak through their rounding and depend on the order of the rows. So each unit is put
on a grid, and the bound is enforced on its integers. These are held as float64, in which a chunk
of 2^16 units adds up exactly: no product passes 2^36, so no partial sum passes 2^52.
"""

from collections.abc import Collection, Iterable
from math import floor, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from noisefit.arrays import Vector
from noisefit.kernels.kernel import count_work
from noisefit.privacy.grid import Gridded, on_grid
from noisefit.privacy.measurement import GRID_NORM, entries
from noisefit.privacy.query import Query
from noisefit.privacy.units import Units

MOST_LOAD = 1 - 2.0**-32  # loads are added in floats, with an error far under this margin
CHUNK_UNITS = 2**16
INT64_UNITS = 2**26  # no more than these add up within 2^62, faster than Python's integers do
CHUNK_VALUES = 2**19  # more would spill from the cache; with fewer, threads queue for Python's lock
WIDE_COUNTS = 2**8  # from this gain up, flooring it wastes under 0.4% of the norm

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
    count_work(batch.rows * query.values_a_row)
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


def _chunk_totals(query: Query, units: Units) -> Totals:
    """Mechanisms clip with care, so the first sums usually stand. If not, they are thrown away."""
    parts, gain = query.contributions(units), gains(query)
    grids = {n: on_grid(block, parts[n], gain[n], units) for n, block in query.blocks.items()}
    if not _loads(grids.values(), units.count).max() <= MOST_LOAD:
        loads = _loads(grids.values(), units.count, in_fixed_order=True)
        loads = np.broadcast_to(loads, units.count)
        factors = np.where(loads <= MOST_LOAD, 1.0, MOST_LOAD / np.sqrt(loads))
        factors[np.isnan(factors)] = 0  # a unit with NaN or infinity contributes nothing
        grids = {name: grid.shrunk(factors) for name, grid in grids.items()}
    return {name: grid.total.astype(np.int64) for name, grid in grids.items()}


def _loads(grids: Collection[Gridded], count: int, *, in_fixed_order: bool = False) -> Vector:
    """Each unit's squared norm over all the blocks, in units of the bound."""
    are_alike = all(grid.owners is None and len(grid.squares) == 1 for grid in grids)
    loads = np.zeros(1 if are_alike else count)
    for grid in grids:
        grid.add_loads(loads, in_fixed_order=in_fixed_order)
    return loads
