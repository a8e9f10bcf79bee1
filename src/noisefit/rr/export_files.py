"""The part of reading a survey's export that needs Arrow, which is slow to import."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisefit.arrays import Mask
from noisefit.plan.columns import FileOptions
from noisefit.rr import cells
from noisefit.tabular.arrow import as_arrow, as_text, plain, texts
from noisefit.tabular.chunks import Chunk, whole
from noisefit.tabular.files import file_chunks
from noisefit.tabular.layout import Layout
from noisefit.tabular.spelling import Decimals

QUALTRICS_MARK = '{"ImportId"'  # begins each cell of the last of its three header rows
SURVEYMONKEY_MARKS = ("Response", "Open-Ended Response")  # in its second header row


def read_rows(
    path: Path, names: Sequence[str], options: FileOptions, *, everything: bool
) -> tuple[pa.Table, Decimals]:
    """The named columns, or all of them, below any extra header rows."""
    layout = Layout({}, options=options, text=tuple(names), everything=True)
    # The mark of an extra header row may be in any column, so the first chunk is read whole.
    with closing(file_chunks(path, layout)) as reads:  # type: ignore[type-var]
        chunks = [read() for read in islice(reads, None if everything else 1)]
        is_all = next(reads, None) is None
    if not chunks:
        return pa.table({name: texts([]) for name in names}), Decimals.USUALLY_POINT
    first = chunks[0]
    if not is_all:
        chunks = [read() for read in file_chunks(path, replace(layout, everything=False))]
    for chunk in chunks:
        chunk.check_shape()
    columns = {
        name: _joined([plain(chunk.cells[name]) for chunk in chunks])
        for name in (first.cells if everything else names)
    }
    return pa.table(columns).slice(_extra_header_rows(first)), first.decimals


def _joined(parts: Sequence[pa.Array]) -> pa.ChunkedArray:
    """Stored numbers stay as they are where a trip through text would give them back."""
    kind, *others = {part.type for part in parts}
    is_numeric = not others and (pa.types.is_integer(kind) or kind == pa.float64())
    return pa.chunked_array(parts if is_numeric else list(map(as_text, parts)))


def _extra_header_rows(first: Chunk) -> int:
    tops = (column[:2] for column in first.cells.values() if not pa.types.is_nested(column.type))
    rows = list(zip(*(spelt(plain(top)).to_pylist() for top in tops), strict=True))
    for count, row in enumerate(rows, 1):
        if any(cell.lstrip().startswith(QUALTRICS_MARK) for cell in row):
            return count
    top = [cell.strip() for cell in rows[0]] if rows else []
    return int("" in top and any(cell in SURVEYMONKEY_MARKS for cell in top))


def spelt(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Each cell as text, which is "" for an empty one."""
    return as_text(whole(column)).fill_null(texts([""])[0])


def emptied(column: pa.ChunkedArray, skips: Sequence[Any]) -> pa.Array:
    """The column, with a null wherever it spells one of these codes."""
    column, words = whole(column), cells.spellings(skips)
    # A column of measurements has too many values to spell each, and few could be a code.
    values, codes = (cells.plainly(given, Decimals.POINT)[0] for given in (column, texts(words)))
    suspects = np.flatnonzero(np.isnan(values) | np.isin(values, codes))
    places, names = cells.labelled(column.take(as_arrow(suspects)), "cells")
    skipped = np.zeros(len(column), dtype=bool)
    skipped[suspects] = np.array([*(word in words for word in cells.spellings(names)), 0])[places]
    return pc.if_else(as_mask(skipped), pa.nulls(len(column), column.type), column)


def as_mask(chosen: Mask) -> pa.Array:
    return as_arrow(chosen.view(np.uint8)).cast(pa.bool_())
