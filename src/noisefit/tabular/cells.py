"""The value of one cell in a declared column: its level, its number, or that it is missing."""

import math
import unicodedata
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache

from noisefit.errors import NoisefitError, quoted, suggestion
from noisefit.plan.columns import Categorical, Column, Numeric
from noisefit.tabular.spelling import (
    Ambiguous,
    Decimals,
    Misfit,
    day_in,
    exact_number_in,
    folded,
    is_blank,
    numeral_in,
)

MISSING = -1
LEAK_WARNING = (
    "The plan is public, so copying a level or a bound into it from the data would leak it."
)


class Vocabulary:
    """A column's levels and missing markers, under each spelling that a cell may give them.

    The closest spelling wins, so "a" and "A", or "1" and "01", can be different levels.
    """

    def __init__(self, labels: Sequence[str], markers: Sequence[str]) -> None:
        self._positions: dict[Hashable, set[int]] = {}
        for position, word in (*enumerate(labels), *((MISSING, marker) for marker in markers)):
            for spelling in (*_spellings(word), *_numbers(word, [Decimals.USUALLY_POINT])):
                self._positions.setdefault(spelling, set()).add(position)

    def find(self, text: str, decimals: Decimals) -> int | None:
        """The position of the level that a cell spells, MISSING for a marker, or else None."""
        if not self._positions:
            return None
        for spelling in _spellings(text):
            if spelling in self._positions:
                return self._position(spelling)
        try:
            number = exact_number_in(text, decimals)
        except Ambiguous:  # which matters only if one of its readings is listed
            if self._positions.keys().isdisjoint(_numbers(text, [Decimals.POINT, Decimals.COMMA])):
                return None
            raise
        return self._position(number) if number in self._positions else None

    def _position(self, spelling: Hashable) -> int:
        position, *others = self._positions[spelling]
        if others:
            raise Ambiguous("is close to several levels, and is none of them exactly.")
        return position


def _spellings(text: str) -> Iterator[Hashable]:
    yield "exact", text
    yield "trimmed", unicodedata.normalize("NFC", text.strip())
    yield "folded", folded(text)


def _numbers(text: str, conventions: Sequence[Decimals]) -> Iterator[Decimal]:
    for decimals in conventions:
        with suppress(Ambiguous):
            if (number := exact_number_in(text, decimals)) is not None:
                yield number


_vocabulary = lru_cache(maxsize=256)(Vocabulary)


def vocabulary_of(column: Column) -> Vocabulary:
    labels = column.labels if isinstance(column, Categorical) else ()
    return _vocabulary(labels, tuple(map(str, column.missing)))


def number_in(text: str, column: Numeric, words: Vocabulary, decimals: Decimals) -> float:
    """A cell of a numeric column, before clamping."""
    if words.find(text, decimals) == MISSING or is_blank(text):
        return math.nan
    return _number(text, column, decimals)


def level_in(text: str, words: Vocabulary, decimals: Decimals, label: str | None = None) -> int:
    """A cell of a categorical column. Where it has a value label, the plan may list either."""
    found = {words.find(word, decimals) for word in (text, label) if word is not None}
    positions = [position for position in found if position is not None]
    if MISSING in positions or (not positions and is_blank(text)):
        return MISSING
    if len(positions) > 1:
        raise Ambiguous(
            f"is one level, and its label {quoted(label)} is another. Say which the plan lists, "
            'under [file]: values = "labels" or "codes".'
        )
    if not positions:
        raise Misfit(f"{'' if label is None else f'({quoted(label)}) '}is not among the levels.")
    return positions[0]


def marked_numbers(column: Numeric) -> list[float]:
    """The values that mean missing, however a cell spells or stores them."""
    numbers = []
    for marker in map(str, column.missing):
        with suppress(Misfit, Ambiguous):
            numbers.append(_number(marker, column, Decimals.USUALLY_POINT))
    return numbers


def _number(text: str, column: Numeric, decimals: Decimals) -> float:
    return day_in(text, column.format) if column.is_date else float(numeral_in(text, decimals))


def complaint(text: str, error: NoisefitError, column: Column) -> str:
    """What is wrong with a cell."""
    if isinstance(column, Categorical) and isinstance(error, Misfit):
        return f"{quoted(text)} {error} {suggestion(text, column.labels)}"
    return f"{quoted(text)} {error}"


def remedy(column: Column) -> str:
    """What the steward can do about cells that don't fit."""
    choices = '"missing" (or a level)' if isinstance(column, Categorical) else '"missing"'
    return (
        f"Correct the data, or give the column otherwise = {choices} in the plan, or list the "
        f'codebook\'s markers for no answer, as in missing = ["NA"]. {LEAK_WARNING}'
    )
