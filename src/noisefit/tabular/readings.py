"""Whole columns of cells, given the values that cells.py defines, as fast as their type allows."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from noisefit.arrays import Indices, Vector
from noisefit.errors import NoisefitError
from noisefit.plan.columns import Categorical, Column, Numeric
from noisefit.tabular.arrow import as_numpy, as_text, is_number, is_text, text_bytes, texts
from noisefit.tabular.cells import MISSING, complaint, level_in, number_in, vocabulary_of
from noisefit.tabular.spelling import Ambiguous, Decimals, Misfit, exact_number_in

NO_ROWS: Indices = np.empty(0, np.intp)
MAYBE_THOUSANDS = r"^[+-]?[1-9]\d{0,2}(\.\d{2,3})*\.\d{3}([eE]|$)"


@dataclass(frozen=True, repr=False)
class Reading:
    """A column's values before clamping, and the rows whose cells did not fit."""

    values: NDArray[Any]
    refused: Indices = field(default_factory=lambda: NO_ROWS)
    complaint: str = ""  # about the first refused cell
    replaced: int = 0  # cells for which `otherwise` stood in


def read_column(
    cells: pa.Array, column: Column, decimals: Decimals, labels: Mapping[str, str]
) -> Reading:
    """Read the cells, whose codes may have value labels, as the plan declares their column."""
    kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    if not is_text(kind):
        decimals = Decimals.POINT  # typed cells are spelt by Arrow, not by the file's author
    words = vocabulary_of(column)
    if isinstance(column, Categorical):
        return _each_distinct(
            cells, column, lambda text: level_in(text, words, decimals, labels.get(text))
        )
    if not labels and (values := _plain_values(cells, column, decimals)) is not None:
        return Reading(values)

    def number(text: str) -> float:
        marked = text in labels and words.find(labels[text], decimals) == MISSING
        return np.nan if marked else number_in(text, column, words, decimals)

    return _each_distinct(cells, column, number)


def _each_distinct(cells: pa.Array, column: Column, read: Callable[[str], float]) -> Reading:
    """Read each distinct cell once, by the definition, and spread the values over the rows."""
    coded = cells if pa.types.is_dictionary(cells.type) else _encoded(cells)
    distinct = as_text(coded.dictionary).to_pylist()
    missing, stand_in, dtype = _stand_ins(column)
    table = np.full(len(distinct) + 1, missing, dtype)  # the last entry is for nulls
    refusals: dict[int, NoisefitError] = {}
    replaced = []
    for index, text in enumerate(distinct):
        try:
            table[index] = missing if text is None else read(text)
        except (Misfit, Ambiguous) as error:
            if isinstance(error, Misfit) and column.otherwise is not None:
                table[index] = stand_in
                replaced.append(index)
            else:
                refusals[index] = error.with_traceback(None)
    codes = as_numpy(coded.indices, null=MISSING)
    # A dictionary may hold entries that no row uses, and those are not mistakes.
    refused = np.flatnonzero(np.isin(codes, list(refusals))) if refusals else NO_ROWS
    first = int(codes[refused[0]]) if len(refused) else None
    return Reading(
        table.take(codes),
        refused,
        "" if first is None else complaint(distinct[first], refusals[first], column),
        int(np.isin(codes, replaced).sum()) if replaced else 0,
    )


def _encoded(cells: pa.Array) -> pa.DictionaryArray:
    hashable = is_number(cells.type) or is_text(cells.type)
    return (cells if hashable else as_text(cells)).dictionary_encode()


def _stand_ins(column: Column) -> tuple[float, float, type[np.generic]]:
    """The value of a missing cell, that of a cell left to `otherwise`, and the type of both."""
    if isinstance(column, Numeric):
        return np.nan, np.nan, np.float64
    dtype = np.int8 if len(column.levels) <= np.iinfo(np.int8).max else np.int16
    if column.otherwise is None or column.otherwise == "missing" not in column.labels:
        return MISSING, MISSING, dtype
    return MISSING, column.position(column.otherwise), dtype


def _plain_values(cells: pa.Array, column: Numeric, decimals: Decimals) -> Vector | None:
    """The values, if every cell is one that Arrow converts as the definition would."""
    if is_text(cells.type):
        cells = _parsed(cells, column, decimals)
    if cells is None:
        return None
    if column.is_date:
        if column.missing and not is_text(cells.type):
            return None
        return _days(cells)
    if not is_number(cells.type):
        return None
    stored = as_numpy(cells, null=np.nan)
    values: Vector = stored.astype(np.float64, copy=False)
    for marker in _numeric_markers(column):
        # A marker such as 99.9 is rounded when it is stored in a narrow float.
        with np.errstate(over="ignore"):
            marked = stored == marker
        values = np.where(marked, np.nan, values) if marked.any() else values
    return values


def _numeric_markers(column: Numeric) -> list[float]:
    numbers = []
    for marker in column.missing:
        with suppress(Ambiguous):
            numbers.append(exact_number_in(str(marker), Decimals.USUALLY_POINT))
    return [float(number) for number in numbers if number is not None]


def _parsed(cells: pa.Array, column: Numeric, decimals: Decimals) -> pa.Array | None:
    if column.format is not None:
        return None
    cells = pc.ascii_trim_whitespace(cells)
    marked = pc.is_in(cells, texts(["", *map(str, column.missing)]))
    if marked.true_count:
        cells = pc.if_else(marked, pa.nulls(len(cells), cells.type), cells)
    raw = text_bytes(cells)
    if b"(" in raw:  # Arrow takes nan(anything) for a number
        return None
    if decimals.mark == "," and not column.is_date:
        if b"." not in raw:
            cells = pc.replace_substring(cells, ",", ".")
        elif decimals.declared or pc.match_substring_regex(cells, MAYBE_THOUSANDS).true_count:
            return None
    try:
        return cells.cast(pa.date32() if column.is_date else pa.float64())
    except pa.ArrowInvalid:
        return None


def _days(cells: pa.Array) -> Vector | None:
    if not (pa.types.is_date(cells.type) or pa.types.is_timestamp(cells.type)):
        return None
    days = cells.cast(pa.date32(), safe=False).view(pa.int32())
    return as_numpy(days, null=np.nan).astype(np.float64, copy=False)
