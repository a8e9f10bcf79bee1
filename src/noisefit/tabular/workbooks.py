"""Excel and OpenDocument workbooks. Every cell is read as text, so no column's type is guessed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from noisefit.errors import NoisefitError, check_choice, quoted
from noisefit.tabular.arrow import as_arrow, as_text, rows_where
from noisefit.tabular.chunks import Chunk, Chunks, filled_rows
from noisefit.tabular.extras import extra
from noisefit.tabular.headers import HEADER_LINES, Line, find_header, header_names, refuse_totals
from noisefit.tabular.layout import Layout
from noisefit.tabular.spelling import Decimals
from noisefit.tabular.waiting import awaited


def workbook_chunks(path: Path, layout: Layout) -> Chunks:
    decimals = Decimals.of(layout.options.decimal)
    with _opened(path) as book:
        sheet, texts, header = _table(book, layout)
        positions = layout.positions(header.fields)
        load = cache(partial(_load, book, sheet))
        columns = {
            name: _in_full(texts[at], at, load, decimals.mark) for name, at in positions.items()
        }
    filled = rows_where(filled_rows(texts))
    rows = filled[filled >= header.end]

    def place(first: int, index: int) -> str:
        return f"{path}, sheet {quoted(sheet)}, row {rows[first + index] + 1}"

    if len(rows):
        last = _fields(texts.slice(rows[-1], 1))[0]
        refuse_totals(last, positions, layout, f"sheet {quoted(sheet)}, row {rows[-1] + 1}")

    def chunk(first: int) -> Chunk:
        chosen = as_arrow(rows[first : first + layout.piece_rows])
        cells = {name: column.take(chosen) for name, column in columns.items()}
        return Chunk(cells, len(chosen), partial(place, first), decimals)

    return (partial(chunk, first) for first in range(0, max(len(rows), 1), layout.piece_rows))


def workbook_names(path: Path, layout: Layout) -> list[str]:
    with _opened(path) as book:
        return header_names(_table(book, layout)[2], layout)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    fastexcel = extra("fastexcel")
    try:
        yield awaited(partial(fastexcel.read_excel, path.read_bytes()))
    except fastexcel.FastExcelError as error:
        reason = str(error).splitlines()[0]
        raise NoisefitError(
            f"The workbook can't be read ({reason}). It may be damaged, protected by a password, "
            "or in another format than its name says."
        ) from None


def _load(book: Any, sheet: str, kind: str) -> pa.RecordBatch:
    """Every cell from the first row down, as one type. A cell that is not of it is null."""
    return awaited(
        partial(book.load_sheet, sheet, header_row=None, skip_rows=0, dtypes=kind, eager=True)
    )


def _table(book: Any, layout: Layout) -> tuple[str, pa.RecordBatch, Line]:
    """The sheet that holds the plan's columns, with its cells and header; else the nearest miss."""
    sheets = book.sheet_names
    if layout.options.sheet is not None:
        check_choice("sheet", layout.options.sheet, sheets)
        sheets = [layout.options.sheet]
    loaded = {sheet: _load(book, sheet, "string") for sheet in sheets}
    lines = {sheet: _first_lines(cells) for sheet, cells in loaded.items()}
    used = [sheet for sheet in sheets if any(line.filled for (line,) in lines[sheet])] or sheets[:1]
    headers = {sheet: find_header(lines[sheet], layout) for sheet in used}
    held = {sheet: layout.names_in(header.fields) for sheet, header in headers.items()}
    complete = [sheet for sheet in used if held[sheet] == len(layout.names)]
    if len(complete) > 1:
        raise NoisefitError(
            f"The table could be on any of the sheets {', '.join(map(quoted, complete))}. "
            f"Name one in the plan, under [file]: sheet = {quoted(complete[0])}."
        )
    best = max(used, key=held.__getitem__)
    return best, loaded[best], headers[best]


def _first_lines(texts: pa.RecordBatch) -> list[list[Line]]:
    rows = _fields(texts.slice(0, HEADER_LINES))
    return [[Line(fields, end)] for end, fields in enumerate(rows, start=1)]


def _fields(texts: pa.RecordBatch) -> list[Sequence[str]]:
    columns = [[cell or "" for cell in column.to_pylist()] for column in texts.columns]
    return list(zip(*columns, strict=True))


def _in_full(
    texts: pa.Array, at: int, load: Callable[[str], pa.RecordBatch], mark: str
) -> pa.Array:
    """A column as text, with all the digits of each true number: fastexcel gives nine decimals.

    It also makes a float of the text 1.50, but makes a boolean only of a true number. Each load
    parses the whole sheet, so the booleans are loaded only if they could change a cell.
    """
    numbers = load("float")[at]
    exact = pc.replace_substring(as_text(numbers), ".", mark)
    differs = pc.and_(pc.not_equal(pc.trunc(numbers), numbers), pc.not_equal(exact, texts))
    if not differs.true_count:
        return texts
    return pc.coalesce(
        pc.if_else(pc.and_(load("boolean")[at].is_valid(), differs), exact, texts), texts
    )
