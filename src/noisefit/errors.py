"""The one exception that a user's mistake raises, and how its messages are worded."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from math import inf
from numbers import Integral
from typing import cast

LONGEST_QUOTE = 80


class NoisefitError(ValueError):
    """A mistake that the user can put right. The message says where, what, and what to do."""


def quoted(value: object) -> str:
    """A user's text, fit for a message: in quotes, short, and with control characters escaped."""
    text = str(value)
    short = text if len(text) <= LONGEST_QUOTE else text[:LONGEST_QUOTE] + "…"
    return json.dumps(short, ensure_ascii=not short.isprintable())


def suggestion(word: object, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or lists the first few."""
    spellings = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(str(word)[:LONGEST_QUOTE].casefold(), spellings, n=1)
    if nearest:
        return f"Did you mean {quoted(spellings[nearest[0]])}?"
    listed = [quoted(choice) for choice in list(spellings.values())[:12]]
    more = ", …" if len(spellings) > len(listed) else ""
    return f"The choices are {', '.join(listed)}{more}." if listed else "There are none."


def check_choice(what: str, word: object, choices: Iterable[str]) -> None:
    """Refuse a word that is not among the choices."""
    known = list(choices)
    if word not in known:
        raise NoisefitError(f"There is no {what} {quoted(word)}. {suggestion(word, known)}")


def check_whole(what: str, value: object, least: int, most: int | None = None) -> None:
    """Refuse anything but an integer in this range."""
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not (is_whole and least <= cast("int", value) <= (inf if most is None else most)):
        span = f"from {least:,} {'up' if most is None else f'to {most:,}'}"
        raise NoisefitError(f"{what} must be a whole number {span}; it is {quoted(value)}.")


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put the place (a file, a key) before the message of any mistake found inside."""
    try:
        yield
    except NoisefitError as error:
        raise NoisefitError(f"{place}: {error}") from None


@contextmanager
def continuing(subject: str) -> Iterator[None]:
    """As `located`, where a message in lower case continues the sentence that `subject` starts."""
    try:
        yield
    except NoisefitError as error:
        raise NoisefitError(f"{subject}{' ' if str(error)[0].islower() else ': '}{error}") from None
