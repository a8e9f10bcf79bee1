"""Designs for a question with several possible answers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from numbers import Integral
from os import PathLike
from typing import Any

import numpy as np

from noisefit.arrays import Indices
from noisefit.errors import NoisefitError, quoted, suggestion
from noisefit.plan.limits import check_limit
from noisefit.rr import cells
from noisefit.rr.channel import Channel
from noisefit.rr.designs import limit
from noisefit.rr.exact import Factor, Number, epsilon_of, factor_of, probability, quotient, spelt
from noisefit.rr.randomness import draw
from noisefit.rr.store import remembered

MOST_LEVELS = 1_000


@dataclass(frozen=True, repr=False)
class Categories:
    """Each level is given regardless of the truth with its `forced` chance; otherwise the truth.

    Make one with `categories`.
    """

    levels: tuple[Any, ...]
    forced: tuple[Fraction, ...]

    def __post_init__(self) -> None:
        if len(self.levels) < 2 or "" in self.labels or len({*self.labels}) < len(self.levels):
            raise NoisefitError("levels must be two or more different values, none of them blank.")
        if len(self.forced) != len(self.levels):
            raise NoisefitError(f"forced needs one chance for each of {len(self.levels)} levels.")
        if self.truthful < 0:
            raise NoisefitError("The forced chances add up to more than 1.")

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(map(cells.label, self.levels))

    @cached_property
    def truthful(self) -> Fraction:
        """The chance of being told to give the true answer."""
        return 1 - sum(self.forced, Fraction(0))

    @property
    def odds_factor(self) -> Factor:
        rarest = min(self.forced)
        return 1 + quotient(self.truthful, rarest) if self.truthful else Fraction(1)

    @property
    def epsilon(self) -> float:
        return epsilon_of(self.odds_factor)

    @property
    def channel(self) -> Channel:
        forced: dict[Any, Any] = dict(zip(self.levels, self.forced, strict=True))
        return Channel({true: forced | {true: forced[true] + self.truthful} for true in forced})

    def positions(
        self, values: Any, what: str, missing: Any = (), *, confidential: bool = False
    ) -> Indices:
        """Each value's place among the levels, and -1 for a skip."""
        codes, names = cells.labelled(values, what)
        exact = {name: place for place, name in enumerate(self.labels)}
        loose = dict.fromkeys([*cells.SKIPS, *cells.spellings(missing)], cells.MISSING)
        words = cells.spellings(self.labels)
        if len(set(words)) == len(words):  # letter case doesn't tell any two levels apart
            loose |= {word: place for place, word in enumerate(words)}
        found = [
            exact.get(name, loose.get(word, cells.STRAY))
            for name, word in zip(names, cells.spellings(names), strict=True)
        ]
        if cells.STRAY in found:
            stray = found.index(cells.STRAY)
            where = f"{what}: row {np.argmax(codes == stray) + 1:,}"
            if confidential:
                raise NoisefitError(f"{where} is not one of the design's levels.")
            raise NoisefitError(
                f"{where} holds {quoted(names[stray])}, which is not one of the design's levels. "
                + suggestion(names[stray], self.labels)
            )
        return np.array([*found, cells.MISSING], np.int16).take(codes)

    def randomize(
        self,
        truths: Any,
        *,
        ids: Iterable[Any] | None = None,
        store: str | PathLike[str] | None = None,
        question: str = "answer",
    ) -> Any:
        """Levels drawn as `Design.randomize` draws yes and no. A missing truth gives None."""
        cells.check_same_rows(truths, ids=ids)
        hidden = self.positions(cells.at_least_one(truths), "truths", confidential=True)
        drawn = draw([*self.forced, self.truthful], len(hidden))
        kept = (drawn == len(self.levels)) | (hidden < 0)
        fresh = drawn + kept * (hidden - drawn)
        answers = remembered(fresh, ids, store, question, self.labels, self.forced)
        return cells.shaped_like(truths, self.named(answers))

    def named(self, positions: Indices) -> Any:
        """The level at each position, and None for -1."""
        if all(type(level) is int for level in self.levels) and not (positions < 0).any():
            return np.array(self.levels).take(positions)
        return np.fromiter([*self.levels, None], object).take(positions)

    def __repr__(self) -> str:
        truthful = spelt(self.truthful)
        return f"{len(self.levels)} categories; the truth is asked for with chance {truthful}"


def categories(
    levels: int | Iterable[Any],
    *,
    epsilon: Number | None = None,
    odds_factor: Number | None = None,
    truthful: Number | None = None,
    forced: Sequence[Number] | None = None,
) -> Categories:
    """A design for these levels, or for 0 to k − 1. Give one of the four keywords.

    All but `forced`, which has a chance for each level, treat the levels alike.

    >>> categories(["never", "once", "often"], truthful="1/2").odds_factor
    Fraction(4, 1)
    """
    if isinstance(levels, Integral):
        check_limit(int(levels), MOST_LEVELS, "levels")
        levels = range(int(levels))
    names = tuple(cells.at_least_one(levels))
    check_limit(len(names), MOST_LEVELS, "levels")
    if sum(given is not None for given in (epsilon, odds_factor, truthful, forced)) != 1:
        raise NoisefitError("Give exactly one of epsilon, odds_factor, truthful and forced.")
    if forced is not None:
        chances = cells.at_least_one(forced)
        return Categories(names, tuple(probability(chance, "forced") for chance in chances))
    if truthful is not None:
        each = (1 - probability(truthful, "truthful")) / max(len(names), 2)
    else:
        factor = factor_of(epsilon) if odds_factor is None else limit(odds_factor, "odds_factor")
        each = 1 / (factor + len(names) - 1)
    return Categories(names, (each,) * len(names))
