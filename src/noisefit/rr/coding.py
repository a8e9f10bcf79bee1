"""Which cells mean yes, no and a skipped question. An unclear coding is asked for, not guessed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from noisefit.arrays import Indices
from noisefit.errors import NoisefitError, quoted
from noisefit.rr import cells
from noisefit.rr.cells import MISSING, SKIPS, STRAY, spellings
from noisefit.rr.wording import answer_words
from noisefit.tabular.spelling import folded

# Besides the words on the sheets, these are what survey tools and spreadsheets write.
YES = ("1", "true", "y", "vrai", "sí", "si", "verdadeiro", "ja")
NO = ("0", "false", "n", "faux", "nao", "falso", "nein")


@dataclass(frozen=True)
class Coding:
    """How a column spells yes, no and a skipped question, where it is not plain.

    >>> Coding(yes=1, no=2, missing=[-99]).read([1, 2, -99, None]).tolist()
    [1.0, 0.0, nan, nan]
    """

    yes: Any = None
    no: Any = None
    missing: Any = ()

    def read(self, answers: Any) -> NDArray[Any]:
        """1 for yes, 0 for no and NaN for a skip, which every estimator takes."""
        return cells.with_gaps(yes_no(answers, "answers", self))


def yes_no(
    values: Any, what: str, coding: Coding | None = None, *, confidential: bool = False
) -> Indices:
    """1 for yes, 0 for no and -1 for a skip."""
    coding = coding or Coding()
    yes, no, skips = spellings(coding.yes), spellings(coding.no), spellings(coding.missing)
    if not (yes or no or skips or hasattr(values, "dictionary_encode")):
        values = cells.as_array(values, what)
        if values.dtype.kind in "biuf":
            ones, gaps = values == 1, values != values
            if (ones | gaps | (values == 0)).all():
                return np.asarray(np.subtract(ones, gaps, dtype=np.int8))
    if len({*yes, *no, *skips}) < len({*yes}) + len({*no}) + len({*skips}):
        raise NoisefitError("One value can't stand for two of yes, no and missing.")
    codes, names = cells.labelled(values, what)
    words = spellings(names)
    meanings = dict.fromkeys([*SKIPS, *skips], MISSING)
    if not yes and not no:
        printed = {folded(word): code for word, code in answer_words().items()}
        meanings = dict.fromkeys(YES, 1) | dict.fromkeys(NO, 0) | printed | meanings
    meanings |= dict.fromkeys(yes, 1) | dict.fromkeys(no, 0)
    others = set(words) - set(meanings)
    if bool(yes) != bool(no) and len(others) == 1 and {*yes, *no} & set(words):
        meanings[others.pop()] = int(not yes)
    found = np.array([*(meanings.get(word, STRAY) for word in words), MISSING], np.int8)
    if STRAY in found:
        raise _unknown_coding(what, codes, names, found, confidential)
    return found[codes]


def _unknown_coding(
    what: str, codes: Indices, names: Sequence[str], found: Indices, confidential: bool
) -> NoisefitError:
    how = "--yes and --no (in Python, rr.Coding(yes=..., no=...).read(column))"
    if set(spellings(names)) - set(SKIPS) in ({"1", "2"}, {"2"}):
        return NoisefitError(
            f"{what}: the answers are coded 1 and 2, and either could mean yes. Look in the "
            f"codebook, and say which is which with {how}."
        )
    row = int(np.argmax(found[codes] == STRAY))
    shown = "a value" if confidential else quoted(names[codes[row]])
    return NoisefitError(
        f"{what}: row {row + 1:,} holds {shown}, which is neither yes nor no. Name the codes with "
        f"{how}, and any that mean a skipped question with --missing (missing=[...])."
    )
