"""The ids that say which rows belong to one person."""

import pyarrow as pa
import pyarrow.compute as pc

from noisefit.arrays import Indices
from noisefit.tabular.arrow import as_text, plain, rows_where, text_bytes, texts

MISSING_ID = (
    "The id is missing, so the row can't be protected together with that person's others. "
    "Fill it in, or remove the row."
)
BLANK_IDS = ("", "nan", "NaN", "NAN", "NA", "N/A", "#N/A", "NULL", "null")


def canonical_ids(cells: pa.Array) -> tuple[pa.Array, Indices]:
    """Ids that are equal wherever they name one person, and the rows that have none.

    The form depends on the column's type alone, so that it is the same in every piece.
    """
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_decimal(cells.type):  # which may have more digits than a float holds
        cells = pc.replace_substring_regex(as_text(cells), r"\.0+$", "")
    cells = plain(cells)
    if pa.types.is_integer(cells.type):
        # An unsigned id may wrap around, which keeps different ids different.
        ids = cells.cast(pa.int64(), safe=False)
        absent = ids.is_null()
    else:
        ids = _float_ids(cells) if pa.types.is_floating(cells.type) else _text_ids(as_text(cells))
        absent = pc.or_(ids.is_null(), pc.is_in(ids, texts(BLANK_IDS)))
    return ids, rows_where(absent)


def _float_ids(cells: pa.Array) -> pa.Array:
    """Whole numbers are spelt as integers, where Arrow would write 1e+15."""
    integers = cells.cast(pa.int64(), safe=False)
    whole = pc.equal(integers.cast(cells.type, safe=False), cells)
    return pc.if_else(whole, as_text(integers), as_text(cells))


def _text_ids(cells: pa.Array) -> pa.Array:
    ids = pc.utf8_trim_whitespace(cells)
    raw = text_bytes(ids)
    if not raw.isascii():
        ids = pc.utf8_normalize(ids, "NFC")
    if b".0" in raw or b",0" in raw:
        ids = pc.replace_substring_regex(ids, r"^(-?\d+)[.,]0{1,2}$", r"\1")
    return ids
