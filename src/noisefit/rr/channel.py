"""What a protocol reveals about a hidden value, in exact fractions."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from fractions import Fraction
from functools import reduce
from itertools import combinations_with_replacement
from typing import Any

from noisefit.errors import NoisefitError, check_choice, quoted
from noisefit.rr import laws
from noisefit.rr.exact import Factor, Number, epsilon_of, probability, quotient, spelt, whole
from noisefit.rr.laws import Chances, Law, Message

MOST_REPEATS = 1_000_000
MOST_LISTED_REPEATS = 2_000  # each further one lengthens both the table and every number in it


class Channel:
    """For each hidden value, the law of the message that is handed over.

    >>> channel = Channel({0: {0: "3/4", 1: "1/4"}, 1: {0: "1/4", 1: "3/4"}})
    >>> channel.odds_factor, channel.posterior(1, prior="1/10")
    (Fraction(3, 1), Fraction(1, 4))
    >>> channel.repeat(2).ratio((1, 1))
    Fraction(9, 1)
    """

    __slots__ = ("_hidden", "_law")

    def __init__(self, table: Mapping[Any, Mapping[Any, Number]]) -> None:
        if not isinstance(table, Mapping) or len(table) < 2:
            raise NoisefitError("A channel maps each of two or more hidden values to a law.")
        given = [_law_of(law, f"the messages under {quoted(h)}") for h, law in table.items()]
        messages = dict.fromkeys(message for law in given for message in law)
        laws.check_cells(len(messages) * len(given))
        self._hidden = tuple(table)
        self._law: Law = _summed(
            (message, tuple(law.get(message, Fraction(0)) for law in given)) for message in messages
        )

    @property
    def hidden(self) -> tuple[Any, ...]:
        return self._hidden

    @property
    def messages(self) -> tuple[Message, ...]:
        return tuple(self._law.rows)

    @property
    def odds_factor(self) -> Factor:
        """The most that any message multiplies the odds between two hidden values."""
        return self._law.worst[0]

    @property
    def epsilon(self) -> float:
        """The protocol is ε-locally differentially private for this ε, and no smaller one."""
        return epsilon_of(self.odds_factor)

    @property
    def most_revealing(self) -> Message:
        """A message that reaches the odds factor; None if each is outdone by a longer one."""
        return self._law.worst[1]

    def probability(self, message: Message, hidden: Any) -> Fraction:
        """The chance of the message, given the hidden value."""
        row = self._law.chances(_hashable(message))
        place = self._place(hidden)
        return Fraction(0) if row is None else row[place]

    def factor(self, message: Message) -> Factor:
        """The most that this message multiplies the odds, in either direction."""
        return laws.spread(self._chances(message))

    def ratio(self, message: Message, hidden: Any = 1, against: Any = 0) -> Factor:
        """The likelihood ratio: what the message multiplies the odds of `hidden` by."""
        row = self._chances(message)
        above, below = row[self._place(hidden)], row[self._place(against)]
        if not above and not below:
            raise NoisefitError(f"Neither hidden value ever sends {quoted(message)}.")
        return quotient(above, below)

    def posterior(self, message: Message, prior: Number | Mapping[Any, Number]) -> Any:
        """The chance of hidden value 1 after the message, from its chance before.

        A prior that maps every hidden value to a chance gives such a mapping back.
        """
        if not isinstance(prior, Mapping):
            if set(self.hidden) != {0, 1}:
                raise NoisefitError("Give the prior as a dict from hidden values to chances.")
            chance = probability(prior, "prior")
            return self.posterior(message, {0: 1 - chance, 1: chance})[1]
        row = self._chances(message)
        joint = dict.fromkeys(self.hidden, Fraction(0))
        for value, before in _law_of(prior, "the prior").items():
            joint[value] = before * row[self._place(value)]
        total = sum(joint.values())
        if not total:
            raise NoisefitError(f"Under this prior, {quoted(message)} is never sent.")
        return {value: weight / total for value, weight in joint.items()}

    def map(self, function: Callable[[Any], Any]) -> Channel:
        """Hand over only something computed from the message. It never reveals more."""
        rows = self._law.rows.items()
        return self._with(_summed((_hashable(function(message)), row) for message, row in rows))

    def repeat(self, times: int, report: str = "answers") -> Channel:
        """Fresh messages about the same hidden value, as a tuple.

        With `report="counts"`, only how often each of `self.messages` came, which reveals
        exactly as much and can be listed for many more repeats.
        """
        check_choice("report", report, ("answers", "counts"))
        if report == "answers":
            return self._with(laws.Repeated(self._law, whole(times, "times", MOST_REPEATS)))
        times, once = whole(times, "times", MOST_LISTED_REPEATS), list(self._law.rows.values())
        laws.check_cells(math.comb(times + len(once) - 1, times) * len(self.hidden) * len(once))
        laws.check_bits(max(map(laws.bits, once)) * times**2 // 16)
        picks = combinations_with_replacement(range(len(once)), times)
        return self._with(_summed(_tallied(once, Counter(pick)) for pick in picks))

    def then(self, second: Channel, keep: bool = False) -> Channel:
        """Pass the message through a second channel. With `keep`, hand over (first, second)."""
        rows, onward = self._law.rows, _checked(second)._law.rows
        laws.check_cells(len(rows) * len(onward) * len(self.hidden))
        places = {value: place for place, value in enumerate(second.hidden)}
        for first in rows:
            if first not in places:
                raise NoisefitError(f"The second channel has no law for {quoted(first)}.")
        return self._with(
            _summed(
                ((first, last) if keep else last, tuple(c * step[places[first]] for c in row))
                for first, row in rows.items()
                for last, step in onward.items()
            )
        )

    def alongside(self, other: Channel) -> Channel:
        """This message and an independent one about the same hidden value, as a pair."""
        if set(_checked(other).hidden) != set(self.hidden):
            raise NoisefitError("Both channels must have the same hidden values.")
        rows, others = self._law.rows, other._law.rows
        laws.check_cells(len(rows) * len(others) * len(self.hidden))
        order = [other._place(value) for value in self.hidden]
        return self._with(
            _summed(
                ((mine, theirs), laws.times(row, tuple(other_row[place] for place in order)))
                for mine, row in rows.items()
                for theirs, other_row in others.items()
            )
        )

    def until(self, target: Message, cap: int | None = None, report: str = "both") -> Channel:
        """Ask afresh until `target` comes, or `cap` times. Messages are (tries, last answer).

        With `report="answer"` the count of tries is withheld.
        """
        check_choice("report", report, ("both", "answer"))
        success, target = self._chances(target), _hashable(target)
        if cap is None:
            if not all(success):
                raise NoisefitError(
                    f"One hidden value never sends {quoted(target)}, so the tries would never "
                    "end. Give a cap."
                )
            if report == "answer":
                return self._with(laws.Table({target: (Fraction(1),) * len(success)}))
            return self._with(laws.Retried(target, success))
        cap = whole(cap, "cap", MOST_LISTED_REPEATS)
        laws.check_bits(laws.bits(success) * cap**2 // 16)
        failure = tuple(1 - chance for chance in success)
        early = [(tries, target, success) for tries in range(1, cap)]
        last = [(cap, message, row) for message, row in self._law.rows.items()]
        return self._with(
            _summed(
                (
                    message if report == "answer" else (tries, message),
                    laws.times(laws.raised(failure, tries - 1), row),
                )
                for tries, message, row in early + last
            )
        )

    def __repr__(self) -> str:
        return f"<Channel: {len(self.hidden)} hidden values, odds factor {spelt(self.odds_factor)}>"

    def _with(self, law: Law) -> Channel:
        channel = object.__new__(Channel)
        channel._hidden, channel._law = self._hidden, law
        return channel

    def _place(self, hidden: Any) -> int:
        if hidden not in self.hidden:
            known = ", ".join(map(quoted, self.hidden[:12]))
            raise NoisefitError(f"{quoted(hidden)} is not one of the hidden values, {known}.")
        return self.hidden.index(hidden)

    def _chances(self, message: Message) -> Chances:
        row = self._law.chances(_hashable(message))
        if row is None:
            raise NoisefitError(f"This protocol never sends {quoted(repr(message))}.")
        return row


def _checked(channel: object) -> Channel:
    if not isinstance(channel, Channel):
        raise NoisefitError("This needs a Channel, such as design.channel.")
    return channel


def _hashable(message: object) -> Hashable:
    message = tuple(message) if isinstance(message, list) else message
    try:
        hash(message)
    except TypeError:
        raise NoisefitError("A message must be hashable: a number, text or a tuple.") from None
    return message


def _law_of(given: object, what: str) -> dict[Any, Fraction]:
    if not isinstance(given, Mapping):
        raise NoisefitError(f"Give {what} as a dict of chances.")
    law = {key: probability(chance, f"A chance in {what}") for key, chance in given.items()}
    total = sum(law.values(), Fraction(0))
    if total != 1:
        raise NoisefitError(
            f"The chances of {what} add up to {spelt(total)}, not exactly 1. "
            'Write them as fractions, such as "1/3".'
        )
    return law


def _summed(paths: Iterable[tuple[Message, Chances]]) -> laws.Table:
    """Paths that end in the same message can't be told apart, so their chances add."""
    rows: dict[Message, Chances] = {}
    for message, row in paths:
        if message in rows:
            rows[message] = tuple(a + b for a, b in zip(rows[message], row, strict=True))
        elif any(row):
            rows[message] = row
    return laws.Table(rows)


def _tallied(once: list[Chances], tally: Counter[int]) -> tuple[Message, Chances]:
    orders = math.factorial(tally.total()) // math.prod(map(math.factorial, tally.values()))
    row = reduce(laws.times, (laws.raised(once[place], n) for place, n in tally.items()))
    return tuple(tally[place] for place in range(len(once))), tuple(orders * c for c in row)
