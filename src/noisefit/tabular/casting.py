"""From cells as they were found to typed, clamped rows."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from noisefit.errors import NoisefitError, located, quoted
from noisefit.plan.columns import Column, Numeric
from noisefit.tabular.arrow import plain
from noisefit.tabular.cells import complaint, remedy
from noisefit.tabular.chunks import Chunk, counted_from
from noisefit.tabular.frames import arrow_chunk
from noisefit.tabular.layout import Layout
from noisefit.tabular.people import MISSING_ID, canonical_ids
from noisefit.tabular.readings import Reading, read_column
from noisefit.tabular.rows import Rows
from noisefit.tabular.spelling import Misfit


def cast(batch: pa.RecordBatch, layout: Layout) -> Rows:
    """Type a batch by the plan, or refuse its first bad cell.

    >>> ages = Layout({"age": Numeric(min=0, max=99)})
    >>> cast(pa.record_batch({"Age": ["34", "120", ""]}), ages).columns["age"]
    array([34., 99., nan])
    """
    positions = layout.positions(batch.schema.names)
    return typed(arrow_chunk(batch, positions, layout, counted_from(1, "a batch")), layout)


def typed(chunk: Chunk, layout: Layout) -> Rows:
    chunk.check_shape()
    columns, gapless = {}, set()
    for name, column in layout.columns.items():
        found = reading(chunk, name, layout)
        for fault in found.faults:
            advice = f" {remedy(column)}" if isinstance(fault.error, Misfit) else ""
            raise refusal(
                chunk, fault.row, name, complaint(fault.text, fault.error, column) + advice
            )
        if _is_full_and_within(found.values, column):
            gapless.add(name)
        columns[name] = found.values if name in gapless else clamped(found.values, column)
    if layout.person is None:
        return Rows(columns, chunk.length, gapless=frozenset(gapless))
    with located(f"column {quoted(layout.person)}"):
        ids, absent = canonical_ids(chunk.cells[layout.person])
    if len(absent):
        raise refusal(chunk, int(absent[0]), layout.person, MISSING_ID)
    return Rows(columns, chunk.length, ids, frozenset(gapless))


def reading(chunk: Chunk, name: str, layout: Layout) -> Reading:
    try:
        cells = plain(chunk.cells[name])
        return read_column(cells, layout.columns[name], chunk.decimals, chunk.labels.get(name, {}))
    except NoisefitError as error:
        raise refusal(chunk, 0, name, str(error)) from None


def refusal(chunk: Chunk, row: int, name: str, problem: str) -> NoisefitError:
    return NoisefitError(f"{chunk.place(row)}, column {quoted(name)}: {problem}")


def _is_full_and_within(values: NDArray[Any], column: Column) -> bool:
    if not isinstance(column, Numeric):
        return bool(values.min(initial=0) >= 0)
    low, high = column.low, column.high
    return bool(values.min(initial=low) >= low and values.max(initial=high) <= high)  # NaN fails


def clamped(values: NDArray[Any], column: Column) -> NDArray[Any]:
    """Looking is cheaper than copying, and most columns are within their bounds."""
    if not isinstance(column, Numeric):
        return values
    low, high = column.low, column.high
    if np.fmin.reduce(values, initial=low) < low or np.fmax.reduce(values, initial=high) > high:
        return values.clip(low, high)
    return values
