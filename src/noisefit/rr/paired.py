"""Designs with one unknown probability, which two groups with different chances pin down."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from noisefit.arrays import Indices, Matrix, Vector
from noisefit.errors import NoisefitError, quoted
from noisefit.rr import cells, results
from noisefit.rr.coding import yes_no
from noisefit.rr.exact import Number, probability, spelt
from noisefit.rr.limits import Shares, confined_rules
from noisefit.rr.results import ShareFit

GroupChances = Mapping[Any, Number] | Sequence[Number]
GRID = 401  # points tried in each of three ever finer searches for a ratio's limit

NAMES = {
    "unrelated": ("Unrelated question of unknown prevalence", "the sensitive question"),
    "cheaters": ("Cheater detection", "a forced yes"),
    "lies": ("Stochastic lie detector", "a yes without the trait"),
}
NOTES = {
    "unrelated": "unrelated_prevalence is the share who would say yes to the harmless question.",
    "cheaters": "Cheaters say no whatever they are told, and their trait is unknown: the true "
    "prevalence lies between prevalence (honest carriers) and prevalence_at_most.",
    "lies": "honesty is the chance that someone with the trait says yes.",
}


@dataclass(frozen=True, repr=False)
class TwoGroups:
    """What `unrelated_unknown`, `cheater_detection` and `lie_detector` return."""

    kind: str
    groups: tuple[str, ...]
    chances: tuple[Fraction, ...]

    def positions(self, groups: Any, said: Indices) -> Indices:
        """Each row's group, as 0 or 1, and -1 where it has no answer."""
        codes, names = cells.labelled(groups, "groups")
        cells.check_length(codes, len(said), "groups")
        known = [self.groups.index(name) if name in self.groups else -1 for name in names]
        found = np.array([*known, -1])[codes]
        for row in np.flatnonzero((found < 0) & (said >= 0))[:1]:
            raise NoisefitError(
                f"groups: row {row + 1:,} is in group {quoted([*names, ''][codes[row]])}, but the "
                f"design's groups are {' and '.join(map(quoted, self.groups))}. Leave out the rows "
                "that were not asked under it."
            )
        found = np.where(said >= 0, found, -1)
        for place, name in enumerate(self.groups):
            if place not in found:
                raise NoisefitError(f"Group {quoted(name)} has no answers, and both are needed.")
        return found

    def __repr__(self) -> str:
        name, event = NAMES[self.kind]
        pairs = zip(self.groups, self.chances, strict=True)
        chances = " and ".join(f"{spelt(chance)} in group {group}" for group, chance in pairs)
        return f"{name}; the chance of {event} is {chances}"


def _two_groups(kind: str, chances: GroupChances) -> TwoGroups:
    given = (
        chances if isinstance(chances, Mapping) else dict(enumerate(cells.at_least_one(chances), 1))
    )
    groups = tuple(map(cells.label, given))
    if len(groups) != 2 or groups[0] == groups[1]:
        raise NoisefitError('Give a chance for each of two groups, as in {1: "5/6", 2: "1/6"}.')
    values = tuple(probability(chance, "Each group's chance") for chance in given.values())
    if float(values[0]) == float(values[1]):
        raise NoisefitError(
            "This design carries no information: with the same chance in both groups, the "
            "prevalence can't be told apart from the unknown probability."
        )
    return TwoGroups(kind, groups, values)


def unrelated_unknown(p: GroupChances) -> TwoGroups:
    """Each group answers the question with its chance `p`, and otherwise the same harmless one.

    >>> unrelated_unknown({"a": 0.8, "b": 0.2}).groups
    ('a', 'b')
    """
    return _two_groups("unrelated", p)


def cheater_detection(forced_yes: GroupChances) -> TwoGroups:
    """Each group is told to say yes with its chance, and some people say no regardless.

    >>> cheater_detection(["3/4", "1/4"]).groups
    ('1', '2')
    """
    return _two_groups("cheaters", forced_yes)


def lie_detector(yes_if_not: GroupChances) -> TwoGroups:
    """Carriers are asked to say yes, and some don't; others say yes with their group's chance.

    >>> lie_detector({1: "10/12", 2: "2/12"}).chances
    (Fraction(5, 6), Fraction(1, 6))
    """
    return _two_groups("lies", yes_if_not)


def _forms(design: TwoGroups) -> dict[str, tuple[Vector, Vector]]:
    """Each parameter as a ratio of two linear forms in (1, one yes rate, the other)."""
    p, ones, one = np.array(design.chances, float), np.ones(2), np.array([1.0, 0, 0])
    offset, columns = {
        "unrelated": (0 * p, [p, 1 - p]),
        "cheaters": (0 * p, [ones, p]),
        "lies": (p, [-p, ones]),
    }[design.kind]
    first, second = np.linalg.solve(np.column_stack(columns), np.column_stack([-offset, np.eye(2)]))
    if design.kind == "unrelated":
        return {"prevalence": (first, one), "unrelated_prevalence": (second, one)}
    if design.kind == "lies":
        return {"prevalence": (first, one), "honesty": (second, first)}
    return {
        "prevalence": (first, one),
        "cheaters": (one - first - second, one),
        "prevalence_at_most": (one - second, one),
    }


def two_groups(answers: Any, groups: Any, design: TwoGroups) -> ShareFit:
    """The prevalence and the design's unknown probability, from each group's share of yeses.

    >>> answers = [1] * 30 + [0] * 70 + [1] * 45 + [0] * 55
    >>> fit = two_groups(answers, [1] * 100 + [2] * 100, unrelated_unknown([0.8, 0.2]))
    >>> fit.estimate.round(3).tolist()
    [0.25, 0.5]
    """
    if not isinstance(design, TwoGroups):
        raise NoisefitError("two_groups needs a two-group design, such as rr.lie_detector(...).")
    cells.check_same_rows(answers, groups=groups)
    said = yes_no(answers, "answers")
    skipped, places = results.count_skipped(said), design.positions(groups, said)
    sizes, yeses = (np.bincount(places + 1, weight, 3)[1:].astype(float) for weight in (None, said))
    rates = Shares.counted(yeses, sizes, np.zeros(2), np.ones(2))
    forms, point = _forms(design), np.array([1, *rates.estimate])
    above, below = (np.array(side) for side in zip(*forms.values(), strict=True))
    defined = below @ point > 1e-12
    scale = np.where(defined, below @ point, np.nan)
    estimate = above @ point / scale
    gradient = np.nan_to_num((above - estimate[:, None] * below)[:, 1:] / scale[:, None])
    covariance = gradient * rates.variance(rates.estimate) @ gradient.T
    np.fill_diagonal(covariance, np.where(defined, np.diag(covariance), np.inf))
    terms, error = tuple(forms), np.sqrt(np.diag(covariance))
    limits = _Ratios(rates, above, below, estimate).limits
    notes = [NOTES[design.kind], *results.range_notes(terms, estimate, limits)]
    if not defined.all():
        notes.append("With no sign of anyone having the trait, honesty can't be estimated.")
    counts = [
        f"{n:,.0f} in group {g} ({k:,.0f} yes)"
        for g, n, k in zip(design.groups, sizes, yeses, strict=True)
    ]
    bounded, zeros = np.clip(estimate, 0, 1), np.zeros(len(terms))
    return ShareFit(
        analysis="prevalence",
        title="Prevalence from a two-group design",
        terms=terms,
        estimate=estimate,
        covariance=covariance,
        rules=confined_rules("clopper-pearson", limits, estimate, error, zeros + np.inf, zeros),
        facts=(
            ("Design", str(design)),
            ("Answers", f"{', '.join(counts)}; {skipped:,} skipped"),
            results.bounded_fact(terms, bounded),
        ),
        notes=tuple(notes),
        nobs=len(said) - skipped,
        bounded_estimate=bounded,
        skipped=skipped,
    )


@dataclass(frozen=True)
class _Ratios:
    """Limits for ratios of linear forms, from the two yes rates' Clopper–Pearson limits."""

    rates: Shares
    above: Matrix
    below: Matrix
    estimate: Vector

    def limits(self, tail: Vector) -> Matrix:
        return np.column_stack([self._term(term, level) for term, level in enumerate(tail)])

    def _term(self, term: int, tail: float) -> Vector:
        reach = np.abs(self.rates.limits(np.full(2, tail)) - self.rates.estimate)
        above, below = self.above[term], self.below[term]
        if not below[1:].any():
            return self._square_and_add(above[None], reach)[:, 0]
        # As Fieller did: a ratio is ruled out when above − ratio × below can't be zero.
        ends = np.full(2, np.clip(np.nan_to_num(self.estimate[term]), 0, 1))
        grid, step = np.append(np.linspace(0, 1, GRID), ends), 1 / (GRID - 1)
        for _ in range(3):
            low, high = self._square_and_add(above - grid[:, None] * below, reach)
            kept = grid[(low <= 0) & (high >= 0)]
            if not len(kept):
                return np.full(2, self.estimate[term])
            ends = np.array([kept.min(), kept.max()])
            grid = np.clip(np.linspace(ends, ends + np.array([-step, step]), GRID).ravel(), 0, 1)
            step /= GRID - 1
        return ends

    def _square_and_add(self, forms: Matrix, reach: Matrix) -> Matrix:
        slopes, centre = forms[:, 1:], forms @ [1, *self.rates.estimate]
        down = np.linalg.norm(slopes * np.where(slopes > 0, reach[0], reach[1]), axis=1)
        up = np.linalg.norm(slopes * np.where(slopes > 0, reach[1], reach[0]), axis=1)
        return np.array([centre - down, centre + up])
