"""Reading one table of a plan into its record, with messages that name the key."""

import re
from collections.abc import Mapping
from datetime import date
from os import PathLike, fspath
from typing import Any, TypeVar

import msgspec
import numpy as np

from noisefit.errors import NoisefitError, quoted, suggestion
from noisefit.plan.columns import Section

S = TypeVar("S", bound=Section)
DEEPEST = 8  # a plan's own tables and lists nest five deep
PLAIN_WORDS = {"str": "text", "float": "a number", "int": "a whole number", "array": "a list"}
PLAIN_WORDS |= {"object": "a table", "bool": "true or false", "null": "nothing", "date": "a date"}


def as_table(value: object, place: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise NoisefitError(f"{place} must be a table of keys, but is {quoted(value)}.")
    return value


def check_keys(table: Mapping[str, Any], known: tuple[str, ...], place: str) -> None:
    for key in table:
        if key not in known:
            raise NoisefitError(
                f"{place} has the unknown key {quoted(key)}. {suggestion(key, known)}"
            )


def read_section(record: type[S], table: Mapping[str, Any], place: str) -> S:
    check_keys(table, record.__struct_fields__, place)
    try:
        return msgspec.convert(table, record)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$")
        if not isinstance(error.__cause__, NoisefitError):
            problem = re.sub(r"`([^`]*)`", _plain_words, problem).replace("Object m", "M") + "."
        raise NoisefitError(f"{place}{path.rstrip('`')}: {problem}") from None


def _plain_words(match: re.Match[str]) -> str:
    return " or ".join(PLAIN_WORDS.get(word, quoted(word)) for word in match[1].split(" | "))


def plain(value: object, depth: int = 0) -> Any:
    """Tables, lists and scalars as TOML has them, from whatever Python objects stand for them."""
    if depth > DEEPEST:
        raise NoisefitError(f"A plan's tables and lists may nest at most {DEEPEST} deep.")
    if isinstance(value, Section):
        value = msgspec.to_builtins(value)
    if isinstance(value, Mapping):
        return {str(key): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return [plain(item, depth + 1) for item in value]
    if isinstance(value, date):
        return value.isoformat()
    return fspath(value) if isinstance(value, PathLike) else value
