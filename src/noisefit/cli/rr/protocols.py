"""A channel built from the command line, with words for its messages."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from noisefit import rr
from noisefit.cli.rr.specs import one_question
from noisefit.errors import check_choice, located
from noisefit.plan import limits
from noisefit.plan.toml import read_toml

ENDLESS_ROWS = 8  # tries listed where there is no cap
COUNTED_ROWS = 300  # beyond about this many tallies, only the uniform records are listed


@dataclass(frozen=True)
class Protocol:
    channel: rr.Channel
    description: str
    name: Callable[[Any], str]
    examples: Sequence[Any] = ()  # the messages to list, where there are too many
    endless: bool = False

    @property
    def messages(self) -> Sequence[Any]:
        return self.examples or self.channel.messages

    def then(self, spec: str, levels: str | None, keep: bool) -> Protocol:
        second = asked(spec, levels)
        return Protocol(
            self.channel.then(second.channel, keep),
            f"{self.description}. Randomised again by: {second.description}",
            (lambda pair: f"{self.name(pair[0])} then {second.name(pair[1])}")
            if keep
            else second.name,
        )

    def until(self, word: str, cap: int | None, report: str) -> Protocol:
        known = {self.name(message): message for message in self.messages}
        check_choice("answer", word, known)
        channel = self.channel.until(known[word], cap, report)
        description = f"{self.description}. Asked until {word}" + (
            f", at most {cap} times" if cap else ""
        )
        if report == "answer":
            return Protocol(
                channel, f"{description}; only the last answer is handed over", self.name
            )
        tries = range(1, ENDLESS_ROWS + 1) if cap is None else ()
        examples = [(count, known[word]) for count in tries]
        possible = [m for m in examples if any(channel.probability(m, h) for h in channel.hidden)]
        return Protocol(
            channel,
            description,
            lambda message: f"{self.name(message[1])} at try {message[0]}",
            possible,
            endless=len(possible) > 1,
        )

    def repeat(self, times: int) -> Protocol:
        once = self.channel.messages
        description = f"{self.description}. Asked {times:,} times afresh"

        def tally(counts: Sequence[int]) -> str:
            pairs = zip(counts, once, strict=True)
            return ", ".join(f"{count:,} × {self.name(m)}" for count, m in pairs if count)

        if max(times + 1, 0) ** (len(once) - 1) <= COUNTED_ROWS:
            counted = self.channel.repeat(times, report="counts")
            return Protocol(counted, f"{description}; their order tells nothing more", tally)
        return Protocol(
            self.channel.repeat(times),
            f"{description}; only the records of one answer throughout are listed",
            lambda record: tally([*map(Counter(record).__getitem__, once)]),
            [(message,) * times for message in once],
        )


def asked(spec: str, levels: str | None) -> Protocol:
    design = one_question(spec, levels)
    name: Callable[[Any], str] = (
        design.answer_names.__getitem__ if isinstance(design, rr.Design) else str
    )
    return Protocol(design.channel, str(design), name)


def from_table(path: Path) -> Protocol:
    with located(str(path)):
        table = read_toml(limits.read_within(path, limits.PLAN_BYTES, "channel"), "channel")
        return Protocol(rr.Channel(table), path.name, str)
