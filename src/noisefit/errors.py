"""The one exception that a user's mistake raises, and how its messages are worded."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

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


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put the place (a file, a key) before the message of any mistake found inside."""
    try:
        yield
    except NoisefitError as error:
        raise NoisefitError(f"{place}: {error}") from None
