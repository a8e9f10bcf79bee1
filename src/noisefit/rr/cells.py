"""Columns of answers, labels and weights, however they are held and spelt."""

import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sized
from typing import Any

import numpy as np
from numpy.typing import NDArray

from noisefit.arrays import Indices, Vector
from noisefit.errors import NoisefitError, quoted
from noisefit.plan.columns import Numeric
from noisefit.tabular.spelling import Ambiguous, Decimals, Misfit, folded, numeral_in

MISSING = -1
STRAY = -2
BLANKS = ("", "nan")
SKIPS = ("na", "n/a", "#n/a", "null", ".", "no answer")  # not "none", which may mean no


def label(value: object) -> str:
    """One spelling for 1, 1.0 and "1". A missing value is the empty text."""
    if isinstance(value, str):
        text = value.strip()
        # Exactly three zeros are kept, since 2.000 may be two thousand.
        return re.sub(r"^(-?\d+)\.(?!000$)0+$", r"\1", text) if ".0" in text else text
    if value is None or type(value).__name__ in ("NAType", "NaTType") or value != value:
        return ""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return label(str(value))


def is_single(values: object) -> bool:
    return isinstance(values, str) or not isinstance(values, Iterable)


def at_least_one(values: Any) -> Any:
    return [values] if is_single(values) else values


def as_array(values: Any, what: str) -> NDArray[Any]:
    if is_single(values) or isinstance(values, Mapping | set | frozenset):
        raise NoisefitError(
            f"{what} must be a list, an array or a Series, with one entry a person."
        )
    if isinstance(values, np.ma.MaskedArray):
        values = values.tolist()
    try:
        listed = values if isinstance(values, Sized) else list(values)
        array = np.asarray(listed)
    except ValueError:
        array = np.empty((0, 0))
    if array.ndim != 1:
        raise NoisefitError(f"{what} must be a single column, with one entry a person.")
    return array


def labelled(values: Any, what: str) -> tuple[Indices, list[str]]:
    """Each cell's position among the distinct labels (-1 if it is missing), and those labels."""
    if hasattr(values, "dictionary_encode"):
        return _from_arrow(values)
    array = as_array(values, what)
    if array.dtype.kind in "iu" and len(array) and array.min() >= 0 and array.max() < 2**16:
        present = np.flatnonzero(np.bincount(array.astype(np.intp, copy=False)))
        places = np.zeros(present[-1] + 1, np.intp)
        places[present] = np.arange(len(present))
        return places.take(array), list(map(str, present))
    import pandas as pd

    try:
        codes, distinct = pd.factorize(array)
    except TypeError:
        raise NoisefitError(f"Each entry of {what} must be a number or text.") from None
    return _merged(codes, list(map(label, distinct)))


def _from_arrow(values: Any) -> tuple[Indices, list[str]]:
    from noisefit.tabular.arrow import as_numpy

    whole = values.combine_chunks() if hasattr(values, "combine_chunks") else values
    encoded = whole.dictionary_encode()
    names = list(map(label, encoded.dictionary.to_pylist()))
    return _merged(as_numpy(encoded.indices, MISSING), names)


def _merged(codes: Indices, names: list[str]) -> tuple[Indices, list[str]]:
    places: dict[str, int] = {}
    moved = [
        MISSING if name.lower() in BLANKS else places.setdefault(name, len(places))
        for name in names
    ]
    return np.array([*moved, MISSING])[codes], list(places)


def grouped(values: Any, what: str) -> tuple[Indices, list[str]]:
    """As `labelled`, in an order that doesn't depend on the rows: declared, numeric or lexical."""
    codes, names = labelled(values, what)
    declared = getattr(getattr(values, "dtype", None), "categories", None)
    key: Callable[[str], Any] = str
    if declared is not None and not isinstance(declared, Callable):  # type: ignore[arg-type]
        key = {label(level): place for place, level in enumerate(declared)}.__getitem__
    elif all(re.fullmatch(r"-?\d+(\.\d+)?", name) for name in names):
        key = lambda name: (float(name), name)  # noqa: E731
    ordered = sorted(names, key=key)
    places = {name: place for place, name in enumerate(ordered)}
    return np.array([*map(places.get, names), MISSING])[codes], ordered


def _spelling(value: object) -> str:
    """A code without its letter case, or the number format that a spreadsheet gave it."""
    word = folded(label(value))
    if re.fullmatch(r"-?\d{1,9}([.,]0+|[.,]\d+e[+-]?\d\d?|e[+-]\d\d?)", word):
        return label(float(word.replace(",", ".")))
    return word


def spellings(values: Any) -> list[str]:
    return [] if values is None else [_spelling(value) for value in at_least_one(values)]


def numbers(values: Any, what: str, decimals: Decimals = Decimals.USUALLY_POINT) -> Vector:
    """Finite numbers, with NaN for missing."""
    if hasattr(values, "dictionary_encode"):
        from noisefit.tabular.arrow import as_arrow
        from noisefit.tabular.chunks import whole

        values = whole(values)
        found, rows = plainly(values, decimals)
        if len(rows):
            found = found.copy()
            found[rows] = _parsed(values.take(as_arrow(rows)), rows, what, decimals)
    elif (values := as_array(values, what)).dtype.kind in "biuf":
        found = values.astype(float, copy=False)
    else:
        found = _parsed(values, np.arange(len(values)), what, decimals)
    if np.isinf(found).any():
        raise NoisefitError(f"{what}: row {np.argmax(np.isinf(found)) + 1:,} is infinite.")
    return found


def plainly(values: Any, decimals: Decimals) -> tuple[Vector, Indices]:
    """An Arrow array's plain numbers, and the rows of its other cells, which are left as NaN."""
    from noisefit.tabular.shortcuts import plain_numbers

    return plain_numbers(values, Numeric(min=0, max=1, missing=("NA",)), decimals)  # unclamped


def _parsed(values: Any, rows: Indices, what: str, decimals: Decimals) -> Vector:
    """Each distinct cell is read once, by the definition."""
    codes, names = labelled(values, what)
    parsed = np.full(len(names) + 1, np.nan)
    for place, name in enumerate(names):
        try:
            parsed[place] = np.nan if folded(name) in SKIPS else numeral_in(name, decimals)
        except (Misfit, Ambiguous) as error:
            where = f"{what}: row {rows[np.argmax(codes == place)] + 1:,} holds {quoted(name)}"
            if isinstance(error, Misfit):
                raise Misfit(f"{where}, which is not a number.") from None
            raise Ambiguous(
                f"{where}, whose decimal mark is unclear. Name the mark with --decimal."
            ) from None
    return parsed[codes]


def check_length(column: Sized, count: int, what: str) -> None:
    if len(column) != count:
        raise NoisefitError(f"{what} has {len(column):,} entries, for {count:,} answers.")


def check_same_rows(first: object, **others: object) -> None:
    """Columns are matched by position, so two indexes in different orders are a mistake."""
    index: Any = getattr(first, "index", None)
    for what, other in others.items():
        theirs: Any = getattr(other, "index", None)
        both = hasattr(index, "equals") and hasattr(theirs, "equals")
        if (
            both
            and len(index) == len(theirs)
            and not index.equals(theirs)
            and index.isin(theirs).all()
        ):
            raise NoisefitError(
                f"{what} has the same rows as the answers in another order. Reindex it to match."
            )


def with_gaps(codes: Indices) -> NDArray[Any]:
    """Whole numbers, or floats with NaN if any is missing."""
    return np.where(codes < 0, np.nan, codes) if (codes < 0).any() else codes.astype(np.int64)


def shaped_like(given: Any, answers: NDArray[Any]) -> Any:
    """One answer for one truth, a Series for a Series, and otherwise an array."""
    if is_single(given):
        return answers.tolist()[0]
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(given, pandas.Series):
        return pandas.Series(answers, given.index)
    return answers
