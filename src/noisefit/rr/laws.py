"""The law of a message given a hidden value: as a table, or as a rule where no table would fit."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from numbers import Integral
from typing import Any, Protocol

from noisefit.errors import NoisefitError
from noisefit.rr.exact import Factor, quotient

Message = Any  # anything hashable
Chances = tuple[Fraction, ...]  # of one message, under each hidden value in turn
Rows = Mapping[Message, Chances]

MOST_CELLS = 2**20  # messages times hidden values; such a table takes some seconds
MOST_BITS = 2**22  # of one exact number; a power of this size takes a fraction of a second


class Law(Protocol):
    def chances(self, message: Message) -> Chances | None:
        """The message's probabilities, or None if it is never sent."""

    @property
    def rows(self) -> Rows:
        """Every message that can be sent. Refused where they are too many to list."""

    @property
    def worst(self) -> tuple[Factor, Message]:
        """The odds factor, and a message that reaches it (None if none does)."""


def spread(chances: Chances) -> Factor:
    """The most that one message can multiply the odds between two hidden values."""
    return quotient(max(chances), min(chances))


def check_cells(cells: int) -> None:
    if cells > MOST_CELLS:
        raise NoisefitError(
            f"This protocol has too many messages to list; the limit is {MOST_CELLS:,} "
            'probabilities. For many fresh answers, use repeat(times, report="counts").'
        )


def bits(chances: Chances) -> int:
    return max(chance.denominator.bit_length() for chance in chances)


def check_bits(size: int) -> None:
    if size > MOST_BITS:
        raise NoisefitError(
            f"The exact answer would need more than {MOST_BITS:,} bits. Use fewer repeats or tries."
        )


def times(left: Chances, right: Chances) -> Chances:
    return tuple(a * b for a, b in zip(left, right, strict=True))


def raised(chances: Chances, exponent: int) -> Chances:
    check_bits(bits(chances) * exponent)
    return tuple(chance**exponent for chance in chances)


@dataclass(frozen=True)
class Table:
    rows: Rows

    def chances(self, message: Message) -> Chances | None:
        return self.rows.get(message)

    @cached_property
    def worst(self) -> tuple[Factor, Message]:
        return max(((spread(row), m) for m, row in self.rows.items()), key=lambda pair: pair[0])


@dataclass(frozen=True)
class Repeated:
    """Fresh, independent messages about the same hidden value, handed over as a tuple."""

    once: Law
    count: int

    def chances(self, message: Message) -> Chances | None:
        if not isinstance(message, tuple) or len(message) != self.count:
            return None
        product = None
        for part, repeats in Counter(message).items():
            row = self.once.chances(part)
            if row is None:
                return None
            power = raised(row, repeats)
            product = power if product is None else times(product, power)
        return product if product and any(product) else None

    @cached_property
    def rows(self) -> Rows:
        once = self.once.rows
        hidden = len(next(iter(once.values())))
        check_cells(hidden * max(len(once) ** min(self.count, 64), self.count))
        if len(once) == 1:
            return {tuple(once) * self.count: (Fraction(1),) * hidden}
        rows: dict[Hashable, Chances] = {(message,): row for message, row in once.items()}
        for _ in range(self.count - 1):
            rows = {
                (*earlier, message): times(so_far, row)  # type: ignore[misc]
                for earlier, so_far in rows.items()
                for message, row in once.items()
            }
        return {message: row for message, row in rows.items() if any(row)}

    @cached_property
    def worst(self) -> tuple[Factor, Message]:
        # Ratios multiply, so the most telling record is the most telling message every time.
        factor, message = self.once.worst
        if isinstance(factor, Fraction):
            check_bits(factor.numerator.bit_length() * self.count)
        return factor**self.count, None if message is None else (message,) * self.count


@dataclass(frozen=True)
class Retried:
    """Fresh messages until `target` comes, with no cap. Messages are (tries, target)."""

    target: Message
    success: Chances

    def chances(self, message: Message) -> Chances | None:
        match message:
            case (Integral() as tries, last) if int(tries) >= 1 and last == self.target:
                misses = raised(tuple(1 - chance for chance in self.success), int(tries) - 1)
                row = times(misses, self.success)
                return row if any(row) else None
        return None

    @property
    def rows(self) -> Rows:
        raise NoisefitError(
            "With no cap on the tries there is no end to the messages, so they can't be listed. "
            'Give a cap: "three tries or more" is the same event under any cap of 3 or more.'
        )

    @property
    def worst(self) -> tuple[Factor, Message]:
        # Each failure multiplies the odds again, unless failure is equally likely for everyone.
        if len(set(self.success)) == 1:
            return Fraction(1), (1, self.target)
        return math.inf, (2, self.target) if 1 in self.success else None
