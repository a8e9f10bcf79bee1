"""Reading one table of a plan into its record, with messages that name the key."""

import re
from collections.abc import Iterator, Mapping
from datetime import date
from functools import cache
from itertools import count
from os import PathLike, fspath
from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec import inspect as shapes

from noisefit.errors import NoisefitError, check_choice, located, quoted, suggestion
from noisefit.plan import limits
from noisefit.plan.columns import Section
from noisefit.plan.toml import DEEPEST, too_deep

S = TypeVar("S", bound=Section)
PLAIN_WORDS = {"str": "text", "float": "a number", "int": "a whole number", "array": "a list"}
PLAIN_WORDS |= {"object": "a table", "bool": "true or false", "null": "nothing", "date": "a date"}
_shape = cache(shapes.type_info)


def as_table(value: object, place: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        # Anything else may be the confidential table, given in the plan's place.
        is_plain = isinstance(value, str | int | float)
        found = quoted(value) if is_plain else f"of the type {type(value).__name__}"
        raise NoisefitError(f"{place} must be a table of keys, but is {found}.")
    return value


def check_keys(table: Mapping[str, Any], known: tuple[str, ...], place: str) -> None:
    for key in table:
        if key not in known:
            raise NoisefitError(
                f"{place} has the unknown key {quoted(key)}. {suggestion(key, known)}"
            )


def read_section(record: type[S], table: Mapping[str, Any], place: str) -> S:
    _check_words(table, _shape(record), place)
    try:
        return msgspec.convert(table, record)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$")
        if not isinstance(error.__cause__, NoisefitError):
            problem = re.sub(r"`([^`]*)`", _plain_words, problem).replace("Object m", "M") + "."
        raise NoisefitError(f"{place}{path.rstrip('`')}: {problem}") from None


def _check_words(value: object, shape: shapes.Type, place: str) -> None:
    """Refuse a misspelt key or choice with the nearest right one, which msgspec doesn't offer."""
    options = shape.types if isinstance(shape, shapes.UnionType) else (shape,)
    for option in options:
        if isinstance(option, shapes.StructType) and isinstance(value, Mapping):
            fields = {field.name: field.type for field in option.fields}
            check_keys(value, tuple(fields), place)
            for key, item in value.items():
                _check_words(item, fields[key], f"{place}.{key}")
        elif isinstance(option, shapes.LiteralType) and isinstance(value, str):
            with located(place):
                check_choice("choice", value, map(str, option.values))


def _plain_words(match: re.Match[str]) -> str:
    return " or ".join(PLAIN_WORDS.get(word, quoted(word)) for word in match[1].split(" | "))


def plain(value: object) -> Any:
    """Tables, lists and scalars as TOML has them, from whatever Python objects stand for them."""
    return _plain(value, 0, count(1))


def _plain(value: object, depth: int, seen: Iterator[int]) -> Any:
    limits.check_limit(next(seen), limits.PLAN_VALUES, "values in the plan, or more")
    if depth > DEEPEST:
        raise too_deep("plan")
    if isinstance(value, Section):
        value = msgspec.to_builtins(value)
    if isinstance(value, Mapping):
        return {_text(str(key)): _plain(item, depth + 1, seen) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return [_plain(item, depth + 1, seen) for item in value]
    if isinstance(value, date):
        return value.isoformat()
    return _text(fspath(value)) if isinstance(value, str | PathLike) else value


def _text(text: str) -> str:
    try:
        return text.encode().decode()
    except UnicodeEncodeError:
        raise NoisefitError(f"{quoted(text)} is not valid Unicode text.") from None
