"""Vectorised readings of the cells that are plainly written.

Each must give exactly what spelling.py does, since whether a cell takes a short cut may depend on
its neighbours. A property test holds the two together.
"""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisefit.arrays import Indices, Vector
from noisefit.plan.columns import Numeric
from noisefit.tabular.arrow import as_numpy, is_number, is_text, rows_where, text_bytes, texts
from noisefit.tabular.spelling import Decimals

NO_ROWS: Indices = np.empty(0, np.intp)
WIDEST_CODES = 32  # each code in the range is looked up, whether or not a row holds it
PLAIN_DATE = r"^[1-9]\d{3}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?$"
PLAIN_DIGITS = {
    Decimals.POINT: r"\d+(\.\d*)?",
    Decimals.USUALLY_POINT: r"\d+(\.\d*)?",
    Decimals.COMMA: r"\d+(,\d*)?",
    Decimals.USUALLY_COMMA: r"\d+(,\d*)?|(0|\d{4,})\.\d+|\d+\.(\d\d?|\d{4,})",
}


def plain_numbers(cells: pa.Array, column: Numeric, decimals: Decimals) -> tuple[Vector, Indices]:
    """The values of the plain cells, and the rows of the others, which are left as NaN."""
    others = NO_ROWS
    if is_text(cells.type) and column.format is None:
        cells, others = _parsed(_unmarked(cells, column), column, decimals)
    if column.is_date and (pa.types.is_date(cells.type) or pa.types.is_timestamp(cells.type)):
        cells = cells.cast(pa.date32(), safe=False).view(pa.int32())
    elif not column.is_date and cells.type == pa.bool_():
        cells = cells.cast(pa.int8())
    elif column.is_date or not is_number(cells.type):
        return np.full(len(cells), np.nan), rows_where(cells.is_valid())
    return as_numpy(cells, null=np.nan).astype(np.float64, copy=False), others


def _unmarked(cells: pa.Array, column: Numeric) -> pa.Array:
    """Trimmed text, with nulls in place of the missing markers."""
    if b" " in text_bytes(cells):
        cells = pc.ascii_trim(cells, " ")
    elif not column.missing:
        return cells
    return _only(cells, pc.invert(pc.is_in(cells, texts(["", *map(str, column.missing)]))))


def _only(cells: pa.Array, kept: pa.Array) -> pa.Array:
    """Nulls wherever `kept` is not true, without copying the text if the array is not a slice."""
    if cells.offset:
        return pc.if_else(kept, cells, pa.nulls(len(cells), cells.type))
    valid = pc.and_kleene(kept, cells.is_valid()).buffers()[1]
    return pa.Array.from_buffers(cells.type, len(cells), [valid, *cells.buffers()[1:]])


def _parsed(cells: pa.Array, column: Numeric, decimals: Decimals) -> tuple[pa.Array, Indices]:
    raw = text_bytes(cells)
    # Arrow would take nan(anything) for a number, and knows nothing of thousands points.
    if not column.is_date and b"(" not in raw and (decimals.mark == "." or b"." not in raw):
        with suppress(pa.ArrowInvalid):
            return _with_points(cells, decimals).cast(pa.float64()), NO_ROWS
    number = rf"^-?({PLAIN_DIGITS[decimals]})([eE][+-]?\d{{1,3}})?$"
    plain = pc.match_substring_regex(cells, PLAIN_DATE if column.is_date else number)
    others, chosen = rows_where(pc.invert(plain)), _only(cells, plain)
    if not column.is_date:
        return _with_points(chosen, decimals).cast(pa.float64()), others
    try:
        return pc.utf8_slice_codeunits(chosen, 0, len("1970-01-01")).cast(pa.date32()), others
    except pa.ArrowInvalid:  # such as 30 February
        return cells, NO_ROWS


def _with_points(cells: pa.Array, decimals: Decimals) -> pa.Array:
    if decimals.mark == ".":
        return cells
    if cells.offset or (text := cells.buffers()[2]) is None or text.size > len(text_bytes(cells)):
        return pc.replace_substring(cells, ",", ".")
    swapped = pa.py_buffer(text.to_pybytes().replace(b",", b"."))  # ten times as fast
    return pa.Array.from_buffers(cells.type, len(cells), [*cells.buffers()[:2], swapped])


def small_codes(cells: pa.Array) -> tuple[list[str], Indices] | None:
    """Whole numbers in a short range need no hashing to be told apart."""
    if cells.null_count or not len(cells):
        return None
    numbers = as_numpy(cells, null=0)
    low, high = numbers.min().item(), numbers.max().item()
    if not (high - low < WIDEST_CODES and abs(low) < 2**20):  # false for NaN too
        return None
    codes = numbers.astype(np.intp, copy=False)
    if numbers.dtype.kind == "f" and not np.array_equal(codes, numbers):
        return None
    first = int(low)
    return [str(code) for code in range(first, int(high) + 1)], codes - first if first else codes
