"""Whole columns of cells, given the values that cells.py defines, as fast as their type allows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec import structs
from numpy.typing import NDArray

from noisefit.arrays import Indices
from noisefit.errors import NoisefitError
from noisefit.plan.columns import Categorical, Column, Numeric
from noisefit.tabular.arrow import as_arrow, as_numpy, as_text, is_number, is_text
from noisefit.tabular.cells import MISSING, level_in, marked_numbers, number_in, vocabulary_of
from noisefit.tabular.shortcuts import plain_numbers, small_codes
from noisefit.tabular.spelling import Ambiguous, Decimals, Misfit

MOST_FAULTS = 8  # distinct bad cells kept for each column, which is enough to see a pattern


@dataclass(frozen=True, repr=False)
class Fault:
    """A text that does not fit its column, and the first row that holds it."""

    row: int
    text: str
    error: NoisefitError


@dataclass(frozen=True, repr=False)
class Reading:
    """A column's values before clamping, and what became of the cells that did not fit."""

    values: NDArray[Any]
    replaced: int = 0  # cells for which `otherwise` stood in
    refused: int = 0
    faults: Sequence[Fault] = ()  # the first few among the refused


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
    marked = [code for code, label in labels.items() if words.find(label, decimals) == MISSING]
    if marked:
        column = structs.replace(column, missing=(*column.missing, *marked))
    found = _numbers(cells, column, decimals)
    for marker in marked_numbers(column):
        with np.errstate(over="ignore"):  # a marker such as 99.9 is rounded in a narrow float
            hits = found.values == (np.float32(marker) if cells.type == pa.float32() else marker)
        if hits.any():
            found = replace(found, values=np.where(hits, np.nan, found.values))
    return found


def _numbers(cells: pa.Array, column: Numeric, decimals: Decimals) -> Reading:
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    values, others = plain_numbers(cells, column, decimals)
    if not len(others):
        return Reading(values)
    words = vocabulary_of(column)
    rest = _each_distinct(
        cells.take(as_arrow(others)), column, lambda text: number_in(text, column, words, decimals)
    )
    values = values.copy()
    values[others] = rest.values
    faults = [replace(fault, row=int(others[fault.row])) for fault in rest.faults]
    return replace(rest, values=values, faults=faults)


def _each_distinct(cells: pa.Array, column: Column, read: Callable[[str], float]) -> Reading:
    """Read each distinct cell once, by the definition, and spread the values over the rows."""
    distinct, codes = _encoded(cells)
    missing, stand_in, dtype = _stand_ins(column)
    table = np.full(len(distinct) + 1, missing, dtype)  # the last entry is for nulls
    errors: dict[int, NoisefitError] = {}
    replaced = []
    for code, text in enumerate(distinct):
        try:
            table[code] = missing if text is None else read(text)
        except (Misfit, Ambiguous) as error:
            if isinstance(error, Misfit) and column.otherwise is not None:
                table[code] = stand_in
                replaced.append(code)
            else:
                errors[code] = error.with_traceback(None)
    values = table.take(codes)
    if not errors and not replaced:
        return Reading(values)
    # A dictionary may hold entries that no row uses, and those are not mistakes.
    refused = _rows_with(codes, list(errors), len(table))
    firsts = np.sort(refused[np.unique(codes[refused], return_index=True)[1]])[:MOST_FAULTS]
    faults = [Fault(int(row), distinct[codes[row]], errors[codes[row]]) for row in firsts]
    return Reading(values, len(_rows_with(codes, replaced, len(table))), len(refused), faults)


def _rows_with(codes: Indices, wanted: list[int], size: int) -> Indices:
    if not wanted:
        return np.empty(0, np.intp)
    chosen = np.zeros(size, np.bool_)
    chosen[wanted] = True
    return np.flatnonzero(chosen.take(codes))


def _encoded(cells: pa.Array) -> tuple[list[str], Indices]:
    """Texts, and each cell's position among them, or MISSING for a null."""
    if is_number(cells.type) and (small := small_codes(cells)) is not None:
        return small
    if pa.types.is_dictionary(cells.type) and len(cells.dictionary) > len(cells):
        cells = cells.dictionary_decode()
    if not pa.types.is_dictionary(cells.type):
        hashable = is_number(cells.type) or is_text(cells.type) or cells.type == pa.bool_()
        cells = (cells if hashable else as_text(cells)).dictionary_encode()
    return as_text(cells.dictionary).to_pylist(), as_numpy(cells.indices, null=MISSING)


def _stand_ins(column: Column) -> tuple[float, float, type[np.generic]]:
    """The value of a missing cell, that of a cell left to `otherwise`, and the type of both."""
    if isinstance(column, Numeric):
        return np.nan, np.nan, np.float64
    dtype = np.int8 if len(column.levels) <= np.iinfo(np.int8).max else np.int16
    # "missing" means a level only where the plan has one of that name.
    dropped = column.otherwise == "missing" and "missing" not in column.labels
    if column.otherwise is None or dropped:
        return MISSING, MISSING, dtype
    return MISSING, column.position(column.otherwise), dtype
