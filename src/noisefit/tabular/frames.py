"""Tables in memory: pandas, Polars, Arrow, or a dict of columns."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from numbers import Number
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa

from noisefit.errors import NoisefitError, quoted
from noisefit.tabular.arrow import as_arrow
from noisefit.tabular.chunks import Chunk, Chunks, counted_from, whole
from noisefit.tabular.layout import Layout
from noisefit.tabular.spelling import Decimals


def frame_chunks(data: object, layout: Layout) -> Chunks:
    try:
        yield from _chunks(data, layout)
    except (pa.ArrowException, OSError) as error:
        raise NoisefitError(f"The table can't be read: {error}") from None


def _chunks(data: Any, layout: Layout) -> Chunks:
    if _is(data, "pandas", "DataFrame"):
        return column_chunks(_pandas_columns(data, layout), len(data), layout)
    if _is(data, "polars", "DataFrame") or _is(data, "polars", "LazyFrame"):
        return _polars_chunks(data, layout)
    if isinstance(data, pa.Table | pa.RecordBatch):
        return batch_chunks([data], layout.positions(data.schema.names), layout)
    if _is(data, "pyarrow.dataset", "Dataset"):
        stored, positions = selection(data.schema.names, layout)
        # Arrow's default read-ahead holds several files in memory.
        batches = data.to_batches(columns=stored, batch_readahead=1, fragment_readahead=1)
        return batch_chunks(batches, positions, layout)
    if isinstance(data, Mapping):
        return _dict_chunks(data, layout)
    raise NoisefitError(
        f"Can't read a table from a value of type {type(data).__name__}. Give a file's path, "
        "a pandas, Polars or Arrow table, or a dict of columns."
    )


def _is(data: object, module: str, name: str) -> bool:
    """Like isinstance, without importing a library that the user has not imported."""
    return isinstance(data, getattr(sys.modules.get(module), name, ()))


def selection(header: Sequence[str], layout: Layout) -> tuple[list[str], dict[str, int]]:
    """The stored names of the columns to read, and where each then stands."""
    positions = layout.positions(header)
    return [header[at] for at in positions.values()], {n: at for at, n in enumerate(positions)}


def batch_chunks(
    batches: Iterable[Any], positions: Mapping[str, int], layout: Layout, source: object = None
) -> Chunks:
    """Arrow tables or batches of any size, in pieces."""
    done = 0
    for batch in batches:
        for start in range(0, batch.num_rows, layout.piece_rows):
            piece = batch.slice(start, layout.piece_rows)
            place = counted_from(done + start + 1, source)
            yield partial(arrow_chunk, piece, positions, layout, place)
        done += batch.num_rows


def arrow_chunk(
    batch: Any, positions: Mapping[str, int], layout: Layout, place: Callable[[int], str]
) -> Chunk:
    cells = {name: whole(batch.column(position)) for name, position in positions.items()}
    return Chunk(cells, batch.num_rows, place, Decimals.of(layout.options.decimal))


def _polars_chunks(frame: Any, layout: Layout) -> Chunks:
    polars = sys.modules["polars"]
    try:
        header = frame.collect_schema().names()
        positions = layout.positions(header)
        chosen = frame.select(polars.nth(at).alias(name) for name, at in positions.items())
        lazy = isinstance(chosen, polars.LazyFrame)
        rows = layout.piece_rows
        parts = chosen.collect_batches(chunk_size=rows) if lazy else chosen.iter_slices(rows)
        order = {name: at for at, name in enumerate(positions)}
        yield from batch_chunks((part.to_arrow() for part in parts), order, layout)
    except (polars.exceptions.PolarsError, OSError) as error:
        raise NoisefitError(f"Polars can't compute the table: {error}") from None


def _pandas_columns(frame: Any, layout: Layout) -> dict[str, Any]:
    titles, levels = list(frame.columns), frame.index.names
    # An id is often the index.
    indexed = [at for at, name in enumerate(levels) if name is not None and name not in titles]
    header = [str(title) for title in (*titles, *(levels[at] for at in indexed))]
    return {
        name: sliceable(
            frame[titles[at]]
            if at < len(titles)
            else frame.index.get_level_values(indexed[at - len(titles)])
        )
        for name, at in layout.positions(header).items()
    }


def _dict_chunks(data: Mapping[Any, Any], layout: Layout) -> Chunks:
    given = list(data.values())
    positions = layout.positions([str(name) for name in data])
    columns = {name: sliceable(given[at]) for name, at in positions.items()}
    for name, cells in columns.items():
        if getattr(cells, "ndim", 1) != 1:
            raise NoisefitError(f"Column {quoted(name)} must be a list or a flat array of cells.")
    lengths = {name: len(cells) for name, cells in columns.items()}
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{quoted(name)} has {length}" for name, length in lengths.items())
        raise NoisefitError(f"The columns must have equally many cells, but {listed}.")
    return column_chunks(columns, max(lengths.values(), default=0), layout)


def sliceable(cells: Any) -> Any:
    """A NumPy or Arrow array."""
    if isinstance(cells, pa.Array | pa.ChunkedArray):
        return cells
    if isinstance(cells, np.ndarray):
        return _unboxed(cells)
    if _is(cells, "polars", "Series"):
        return cells.to_arrow()
    if not hasattr(cells, "dtype"):
        return _unboxed(np.array(cells, dtype=object))
    if isinstance(cells.dtype, np.dtype) or _is(cells.dtype, "pandas", "SparseDtype"):
        return _unboxed(np.asarray(cells))
    cells = getattr(cells, "array", cells)
    if _is(cells, "pandas", "Categorical"):
        entries = whole(_arrow(sliceable(cells.categories), "."))
        return pa.DictionaryArray.from_arrays(cells.codes, entries, mask=cells.codes < 0)
    if _is(cells.dtype, "pandas", "PeriodDtype") or _is(cells.dtype, "pandas", "IntervalDtype"):
        return np.asarray(cells, dtype=object)
    return pa.array(cells)


def _unboxed(cells: Any) -> Any:
    """Python objects of one kind, as numbers. Arrow's guess for mixed ones would link the rows."""
    if cells.dtype != object or cells.ndim != 1 or not len(cells) or isinstance(cells[0], str):
        return cells
    if set(map(type, cells)) - {NoneType} in ({int}, {float}, {bool}):
        with suppress(OverflowError):
            return pa.array(cells)
    return cells


def column_chunks(
    columns: Mapping[str, Any],
    length: int,
    layout: Layout,
    source: object = None,
    first_row: int = 1,
) -> Chunks:
    decimals = Decimals.of(layout.options.decimal)
    step = 2 * layout.piece_rows  # these rows are in memory already, and each piece has a cost

    def chunk(start: int) -> Chunk:
        stop = min(start + step, length)
        cells = {
            name: _arrow(column[start:stop], decimals.mark) for name, column in columns.items()
        }
        return Chunk(cells, stop - start, counted_from(first_row + start, source), decimals)

    return (partial(chunk, start) for start in range(0, length, step))


def _arrow(cells: Any, mark: str) -> pa.Array:
    if not isinstance(cells, np.ndarray):
        return whole(cells)
    if cells.dtype.kind in "iuf" and cells.dtype.itemsize <= 8 and type(cells) is np.ndarray:
        return as_arrow(cells.astype(cells.dtype.newbyteorder("="), copy=False))
    try:
        if cells.dtype == object:
            return whole(pa.array(cells, pa.string(), from_pandas=True))
        return whole(pa.array(cells))
    except (pa.ArrowException, UnicodeError):
        return whole(pa.array(_spelt(cells, mark), pa.string()))


def _spelt(cells: Any, mark: str) -> Iterator[bytes | None]:
    """Cells of mixed types, as a file with this decimal mark would spell them."""
    from pandas import isna

    for cell, absent in zip(cells, isna(cells), strict=True):
        text = cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
        text = text.replace(".", mark) if isinstance(cell, Number) else text
        yield None if absent else text.encode(errors="replace")
