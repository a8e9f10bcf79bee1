"""Designs for a yes-or-no question."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from os import PathLike
from typing import Any

import numpy as np

from noisefit.errors import NoisefitError, check_choice
from noisefit.rr import cells
from noisefit.rr.channel import Channel
from noisefit.rr.coding import yes_no
from noisefit.rr.exact import (
    Factor,
    Number,
    epsilon_of,
    factor_of,
    fraction,
    probability,
    spelt,
    whole,
)
from noisefit.rr.randomness import draw
from noisefit.rr.store import remembered
from noisefit.rr.wording import phrasebook, printed_answers

POPULATIONS = ("sampled", "fixed")
MOST_RESPONDENTS = 10**10

# How the question is put. It shapes the respondent's sheet, and never the estimate.
KINDS = {
    "custom": "Two probabilities",
    "coin": "Coin",
    "forced": "Forced response",
    "warner": "Warner",
    "crosswise": "Crosswise",
    "triangular": "Triangular",
    "unrelated": "Unrelated question",
    "direct": "Direct questioning",
}


@dataclass(frozen=True, init=False, repr=False)
class Design:
    """The chance of a yes from someone with the trait, and from someone without it.

    >>> design = Design(yes_if_trait="3/4", yes_if_not=0.25)
    >>> design.odds_factor, design.unbiased("689/2000")
    (Fraction(3, 1), Fraction(189, 1000))
    """

    yes_if_trait: Fraction
    yes_if_not: Fraction
    kind: str = field(compare=False)

    def __init__(self, yes_if_trait: Number, yes_if_not: Number) -> None:
        object.__setattr__(self, "yes_if_trait", probability(yes_if_trait, "yes_if_trait"))
        object.__setattr__(self, "yes_if_not", probability(yes_if_not, "yes_if_not"))
        object.__setattr__(self, "kind", "custom")

    @property
    def channel(self) -> Channel:
        """The law of the answer (1 is yes) under each hidden value (1 is the trait)."""
        chances = {0: self.yes_if_not, 1: self.yes_if_trait}
        return Channel({hidden: {1: yes, 0: 1 - yes} for hidden, yes in chances.items()})

    @property
    def odds_factor(self) -> Factor:
        """The most that one answer multiplies the odds of the trait, or of its absence."""
        return self.channel.odds_factor

    @property
    def epsilon(self) -> float:
        return epsilon_of(self.odds_factor)

    @property
    def slope(self) -> Fraction:
        """How far the trait moves the chance of a yes. Refused if it is zero."""
        if self.yes_if_trait == self.yes_if_not:
            raise uninformative(spelt(self.yes_if_trait))
        return self.yes_if_trait - self.yes_if_not

    @property
    def answer_names(self) -> tuple[str, ...]:
        """What the answers coded 0 and 1 are called on the respondent's sheet."""
        return tuple(phrasebook()["en"][key].lower() for key in printed_answers(self.kind)[::-1])

    def yes_rate(self, prevalence: Number) -> Fraction:
        """The chance of a yes from a person drawn at random."""
        share = probability(prevalence, "prevalence")
        return share * self.yes_if_trait + (1 - share) * self.yes_if_not

    def unbiased(self, yes_share: Number) -> Fraction:
        """The estimate of prevalence from the share of yeses. It may fall outside [0, 1]."""
        return (probability(yes_share, "yes_share") - self.yes_if_not) / self.slope

    def variance(self, prevalence: Number, n: int = 1, population: str = "sampled") -> Fraction:
        """The unbiased estimate's variance.

        A "fixed" group is itself the target, so only the randomisation adds variance.
        """
        check_choice("population", population, POPULATIONS)
        share, rate = probability(prevalence, "prevalence"), self.yes_rate(prevalence)
        each = rate * (1 - rate) / self.slope**2
        if population == "fixed":
            each -= share * (1 - share)
        return each / whole(n, "n", MOST_RESPONDENTS)

    def rounded(self, denominator: int = 36) -> Design:
        """A nearby design that dice can carry out, and that reveals no more than this one."""
        steps = whole(denominator, "denominator", MOST_RESPONDENTS)
        low, high = sorted([self.yes_if_trait, self.yes_if_not])
        inward = [
            Fraction(math.floor(high * steps), steps),
            Fraction(math.ceil(low * steps), steps),
        ]
        if inward[0] <= inward[1]:
            raise NoisefitError(f"In steps of 1/{steps}, this design would carry no information.")
        return _named(self.kind, *(inward if self.slope > 0 else inward[::-1]))

    def randomize(
        self,
        truths: Any,
        *,
        ids: Iterable[Any] | None = None,
        store: str | PathLike[str] | None = None,
        question: str = "answer",
    ) -> Any:
        """Answers (1 is yes) drawn with the operating system's randomness; there is no seed.

        Asking a person afresh multiplies what is revealed. Given `ids` and a `store` file, anyone
        already asked this `question` gets their stored answer. A missing truth stays missing.
        """
        cells.check_same_rows(truths, ids=ids)
        hidden = yes_no(cells.at_least_one(truths), "truths", confidential=True)
        low, high = sorted([self.yes_if_trait, self.yes_if_not])
        # The draws don't depend on the truths, so neither does the time that they take.
        drawn = draw([1 - high, low, high - low], len(hidden))
        follow = hidden if self.yes_if_trait == high else 1 - hidden
        fresh = np.where(hidden < 0, -1, np.where(drawn == 2, follow, drawn))
        chances = (self.yes_if_trait, self.yes_if_not)
        answers = remembered(fresh, ids, store, question, ("no", "yes"), chances)
        return cells.shaped_like(truths, cells.with_gaps(answers))

    def __str__(self) -> str:
        yes = self.answer_names[1]
        return (
            f"{KINDS[self.kind]}; P({yes}) is {spelt(self.yes_if_trait)} with the trait, "
            f"{spelt(self.yes_if_not)} without"
        )

    def __repr__(self) -> str:
        trait, other = spelt(self.yes_if_trait), spelt(self.yes_if_not)
        return f"Design(yes_if_trait={trait!r}, yes_if_not={other!r})"


def uninformative(chance: str) -> NoisefitError:
    return NoisefitError(
        f"This design carries no information: the chance of a yes is {chance} with or without "
        "the trait, so every prevalence gives the same answers, however many people are asked."
    )


def checked(design: object) -> Design:
    if not isinstance(design, Design):
        raise NoisefitError("design must be a yes-or-no Design, such as rr.coin().")
    return design


def _named(kind: str, yes_if_trait: Number, yes_if_not: Number) -> Design:
    design = Design(yes_if_trait, yes_if_not)
    object.__setattr__(design, "kind", kind)
    return design


def coin() -> Design:
    """Heads: tell the truth. Tails: a second toss says yes or no.

    >>> coin()
    Design(yes_if_trait='3/4', yes_if_not='1/4')
    """
    return _named("coin", "3/4", "1/4")


def direct() -> Design:
    """The question asked outright, which protects nobody.

    >>> direct().odds_factor
    inf
    """
    return _named("direct", 1, 0)


def forced(yes: Number, no: Number) -> Design:
    """Say yes regardless with chance `yes`, no regardless with chance `no`, and else the truth.

    >>> forced(yes="1/6", no="1/6").odds_factor
    Fraction(5, 1)
    """
    forced_yes, forced_no = probability(yes, "yes"), probability(no, "no")
    if forced_yes + forced_no > 1:
        raise NoisefitError("The chances of a forced yes and a forced no add up to more than 1.")
    return _named("forced", 1 - forced_no, forced_yes)


def warner(p: Number) -> Design:
    """Answer the question with chance `p`, and otherwise its opposite.

    >>> warner(0.7).yes_if_not
    Fraction(3, 10)
    """
    chance = probability(p, "p")
    return _named("warner", chance, 1 - chance)


def crosswise(p: Number) -> Design:
    """Say whether the true answer is the same as that to a harmless question, yes with chance `p`.

    "Same" (both yes or both no) is coded 1.

    >>> crosswise("1/4")
    Design(yes_if_trait='1/4', yes_if_not='3/4')
    """
    chance = probability(p, "p")
    return _named("crosswise", chance, 1 - chance)


def triangular(p: Number) -> Design:
    """Say whether the true answer, or that to a harmless question (yes with chance `p`), is yes.

    "At least one yes" is coded 1. The other answer proves that the trait is absent.

    >>> triangular("1/4").channel.ratio(1)
    Fraction(4, 1)
    """
    return _named("triangular", 1, probability(p, "p"))


def unrelated(p: Number, prevalence: Number) -> Design:
    """Answer the question with chance `p`, and otherwise a harmless one of known `prevalence`.

    >>> unrelated("2/3", prevalence="1/2")
    Design(yes_if_trait='5/6', yes_if_not='1/6')
    """
    chance = probability(p, "p")
    harmless_yes = (1 - chance) * probability(prevalence, "prevalence")
    return _named("unrelated", chance + harmless_yes, harmless_yes)


def most_precise(odds_factor: Number, no_factor: Number | None = None) -> Design:
    """The design of least variance, at every prevalence, whose odds factor is within a limit.

    Where a no needs less protection than a yes, `no_factor` is its own limit, and may be
    `math.inf`. Any other design within the limits is this one with its answers randomised again.

    >>> most_precise(3)
    Design(yes_if_trait='3/4', yes_if_not='1/4')
    """
    yes_limit = limit(odds_factor, "odds_factor")
    if no_factor in (math.inf, "inf"):
        return forced(1 / yes_limit, 0)
    no_limit = yes_limit if no_factor is None else limit(no_factor, "no_factor")
    yes_if_not = (no_limit - 1) / (yes_limit * no_limit - 1)
    return _named("forced", yes_limit * yes_if_not, yes_if_not)


def from_epsilon(epsilon: Number) -> Design:
    """The most precise design that is ε-locally differentially private.

    >>> round(from_epsilon(1).epsilon, 9)
    1.0
    """
    return most_precise(factor_of(epsilon))


def limit(odds_factor: Number, what: str) -> Fraction:
    factor = fraction(odds_factor, what)
    if factor <= 1:
        raise NoisefitError(
            f"{what} must be above 1, or the answers carry no information; it is {spelt(factor)}."
        )
    return factor
