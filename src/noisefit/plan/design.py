"""From a formula and typed columns to an outcome and a design matrix."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, product
from math import prod

import numpy as np

from noisefit.arrays import Columns, Matrix
from noisefit.errors import NoisefitError, quoted
from noisefit.plan import limits
from noisefit.plan.columns import Categorical
from noisefit.plan.expression import Expression, Name
from noisefit.plan.formula import Term, parse_formula
from noisefit.plan.quantity import Declared, Quantity, bind, check_size, indicator

Coding = dict[Expression, int]  # for each categorical factor used, its first level: 1 or 0


@dataclass(frozen=True)
class Feature:
    """One column of the design matrix: a product of quantities."""

    name: str
    factors: tuple[Quantity, ...]

    @property
    def span(self) -> tuple[float, float]:
        low = high = 1.0
        for factor in self.factors:
            ends = [a * b for a in (low, high) for b in (factor.low, factor.high)]
            low, high = min(ends), max(ends)
        return low, high


@dataclass(frozen=True)
class Design:
    """A formula bound to declared columns. Terms are named and ordered as formulaic does it.

    >>> from noisefit.plan.columns import Numeric
    >>> columns = {"pay": Numeric(min=0, max=9), "sex": Categorical(levels=("m", "f"))}
    >>> Design.of("pay ~ sex", columns).terms
    ('Intercept', 'sex[T.f]')
    """

    outcome: Quantity
    features: tuple[Feature, ...]

    @classmethod
    def of(cls, text: str, declared: Declared) -> "Design":
        formula = parse_formula(text)
        features: list[Feature] = []
        spanned: set[frozenset[Expression]] = set()
        for term in formula.terms:
            for coding in _codings(term, declared, spanned):
                features += _features(term, coding, declared, limits.TERMS - len(features))
        for feature in features:
            check_size(feature.name, max(map(abs, feature.span)))
        if len({feature.name for feature in features}) < len(features):
            raise NoisefitError("has two terms of the same name. Rename a column or a level.")
        return cls(_outcome(formula.outcome, declared), tuple(features))

    @property
    def terms(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.features)

    @property
    def covariates(self) -> tuple[str, ...]:
        """The columns that the right-hand side reads."""
        factors = (factor for feature in self.features for factor in feature.factors)
        return tuple(dict.fromkeys(name for factor in factors for name in factor.columns))

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.outcome.columns, *self.covariates]))

    @property
    def has_intercept(self) -> bool:
        return not self.features[0].factors

    def matrix(self, columns: Columns, length: int) -> Matrix:
        """Terms by rows, for complete rows. Each term's values lie together in memory."""
        matrix = np.empty((len(self.features), length))
        for row, feature in zip(matrix, self.features, strict=True):
            row[:] = feature.factors[0].compute(columns) if feature.factors else 1.0
            for factor in feature.factors[1:]:
                row *= factor.compute(columns)
        return matrix


def _categorical(factor: Expression, declared: Declared) -> Categorical | None:
    column = declared.get(factor.column) if isinstance(factor, Name) else None
    return column if isinstance(column, Categorical) else None


def _outcome(expression: Expression, declared: Declared) -> Quantity:
    column = _categorical(expression, declared)
    if column is None or not isinstance(expression, Name):
        return bind(expression, declared)
    if len(column.levels) > 2:
        raise NoisefitError(
            f"has the outcome {quoted(expression.column)}, which has more than two levels. "
            f"Pick one, as in I({expression.column} == {column.levels[-1]!r})."
        )
    return indicator(expression.column, column, 1)


def _codings(term: Term, declared: Declared, spanned: set[frozenset[Expression]]) -> list[Coding]:
    """Blocks of columns that add to the model just what earlier terms left out of this one.

    A term spans one block for each subset of its categorical factors, with the reference levels
    dropped. A block and the same block crossed with one more factor merge, by keeping that
    factor's reference level.
    """
    categorical = [factor for factor in term if _categorical(factor, declared)]
    numeric = frozenset(term) - frozenset(categorical)
    codings: list[Coding] = []
    for size in range(len(categorical) + 1):
        for subset in combinations(categorical, size):
            if (key := numeric | frozenset(subset)) not in spanned:
                spanned.add(key)
                codings = _merged(codings, dict.fromkeys(subset, 1))
    return codings


def _merged(codings: list[Coding], new: Coding) -> list[Coding]:
    for old in codings:
        extra = new.items() - old.items()
        if len(new) == len(old) + 1 and len(extra) == 1 and (only := extra.pop())[1] == 1:
            rest = [*(coding for coding in codings if coding is not old), new | {only[0]: 0}]
            merged: list[Coding] = []
            for coding in sorted(rest, key=len):
                merged = _merged(merged, coding)
            return merged
    return [*codings, new]


def _features(term: Term, coding: Coding, declared: Declared, room: int) -> Iterator[Feature]:
    choices: list[list[tuple[str, Quantity]]] = []
    for factor in term:
        column = _categorical(factor, declared)
        if column is None or not isinstance(factor, Name):
            quantity = bind(factor, declared)
            choices.append([(quantity.name, quantity)])
        elif factor in coding:
            name, first = factor.column, coding[factor]
            levels = list(enumerate(column.labels))[first:]
            mark = "T." * first
            choices.append(
                [(f"{name}[{mark}{label}]", indicator(name, column, at)) for at, label in levels]
            )
    limits.check_limit(limits.TERMS - room + prod(map(len, choices)), limits.TERMS, "terms")
    for parts in product(*reversed(choices)):  # the first factor varies fastest
        names, factors = [name for name, _ in parts[::-1]], [factor for _, factor in parts[::-1]]
        yield Feature(":".join(names) or "Intercept", tuple(factors))
