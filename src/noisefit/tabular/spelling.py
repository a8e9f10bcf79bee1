"""What the text of one cell means.

These functions are the definition: each sees one cell and the plan, and so no row can change how
another is read. The vectorised paths elsewhere are short cuts to the same values.
"""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from enum import Enum

from noisefit.errors import NoisefitError
from noisefit.plan.columns import EPOCH


class Misfit(NoisefitError):
    """A cell that does not fit its column. The plan's `otherwise` may stand in for it."""


class Ambiguous(NoisefitError):
    """A cell with two readings. It stops the run even under `otherwise`, which would hide it."""


class Decimals(Enum):
    """Which mark is the decimal one, in a cell such as 1.234 or 1,234 that could have either."""

    POINT = "."
    COMMA = ","
    USUALLY_POINT = "1.234 is a decimal, and 1,234 is ambiguous"
    USUALLY_COMMA = "1,234 is a decimal, and 1.234 is ambiguous"

    @classmethod
    def of(cls, declared: str | None, separator: str = ",") -> "Decimals":
        if declared:
            return cls(declared)
        return cls.USUALLY_COMMA if separator == ";" else cls.USUALLY_POINT

    @property
    def mark(self) -> str:
        return "," if self in (Decimals.COMMA, Decimals.USUALLY_COMMA) else "."

    @property
    def declared(self) -> bool:
        return self in (Decimals.POINT, Decimals.COMMA)


def _numeral(mark: str, grouping: str) -> re.Pattern[str]:
    """Digits may be grouped in threes, or in twos before the last three, as in India."""
    grouped = rf"[1-9]\d{{0,2}}(?P<by>[{grouping} '’])(?:\d{{2,3}}(?P=by))*\d{{3}}"
    whole, fraction = rf"(?P<whole>{grouped}|\d*)", rf"(?:[{mark}](?P<fraction>\d*))?"
    return re.compile(rf"(?=[{mark}]?\d){whole}{fraction}(?P<power>e[+-]?\d+)?", re.ASCII)


NUMERALS = {".": _numeral(".", ","), ",": _numeral(",", ".")}
WORDS = {"true": "1", "false": "0", "inf": "inf", "infinity": "inf", "nan": "nan"}
CLOCK = re.compile(r"[ t]\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m|z|utc|[+-]\d\d:?\d*)?$")
DATE_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d%b%Y", "%b %d, %Y", "%B %d, %Y"),
)
DATE_LIKE = re.compile(r"\d{5,}(?:\.\d+)?|\d{1,2}[-/. ]\w+[-/. ]\d\d")


def folded(text: str) -> str:
    """The text without its letter case, its spacing and the way that its accents are stored."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def is_blank(text: str) -> bool:
    return folded(text) in ("", "nan")


def numeral_in(text: str, decimals: Decimals) -> str:
    """The number that a cell holds, spelt as Python spells it.

    >>> numeral_in("1.234,5", Decimals.USUALLY_POINT)
    '1234.5'
    """
    # Folding would turn 10² into 102, and a footnote's mark into a digit.
    if not text.isascii() and any(unicodedata.category(letter) == "No" for letter in text):
        raise Misfit("is not a number.")
    sign, digits = _signed(folded(text).replace("−", "-"))
    if digits in WORDS:
        return sign + WORDS[digits]
    readings = {
        mark: re.sub(r"\D", "", match["whole"]) + f".{match['fraction'] or 0}{match['power'] or ''}"
        for mark, numeral in NUMERALS.items()
        if (match := numeral.fullmatch(digits))
    }
    if not readings:
        raise Misfit("is not a number.")
    if decimals.declared and decimals.mark not in readings:
        raise Ambiguous(f'does not have the decimal mark "{decimals.mark}" that [file] declares.')
    if decimals.declared or decimals.mark in digits:
        return sign + (readings.get(decimals.mark) or readings.popitem()[1])
    if len(set(readings.values())) > 1:
        raise Ambiguous(
            "could hold a decimal mark or a thousands mark. "
            'Say which is the decimal one in the plan, under [file]: decimal = "." or ",".'
        )
    return sign + readings.popitem()[1]


def _signed(text: str) -> tuple[str, str]:
    if text.startswith(("+", "-")):
        return text[0], text[1:]
    if text.startswith("(") and text.endswith(")"):  # as accountants write a negative number
        return "-", text[1:-1]
    return ("-", text[:-1]) if text.endswith("-") and "." in text else ("", text)


def exact_number_in(text: str, decimals: Decimals) -> Decimal | None:
    """The number in a code, if any, with every digit: long codes can be equal as floats."""
    with suppress(Misfit, ArithmeticError):
        number = Decimal(numeral_in(text, decimals))
        return None if number.is_nan() else number
    return None


def day_in(text: str, form: str | None) -> int:
    """The date that a cell holds, in days since 1970. A time of day is dropped.

    >>> day_in("31 Jan 1970", None), day_in("03/01/1970", "%d/%m/%Y")
    (30, 2)
    """
    day = CLOCK.sub("", folded(text))
    if form is not None:
        # A workbook's true dates arrive as ISO dates, whatever the format of its typed ones.
        days = _days(text.strip(), [form]) or _days(day, [form]) or _days(day, ["%Y-%m-%d"])
    else:
        days = _days(day, DATE_FORMATS[:1]) or _days(day, DATE_FORMATS[1:])
    if len(days) == 1:
        return days.pop()
    if form is not None:
        raise Misfit(f"is not a date in the column's format, {form}.")
    if days or DATE_LIKE.fullmatch(day):
        raise Ambiguous(
            "could be more than one date. Save dates as 2020-04-03, or give the column a format "
            'in the plan, such as format = "%d/%m/%Y" or "%m/%d/%Y".'
        )
    raise Misfit('is not a date. If it is meant as one, give the column a format = "...".')


def _days(text: str, forms: Iterable[str]) -> set[int]:
    days = set()
    for form in forms:
        with suppress(ValueError, re.error):
            days.add((datetime.strptime(text, form).date() - EPOCH).days)
    return days
