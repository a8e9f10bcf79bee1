"""From a formula and typed columns to an outcome and a design matrix."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import combinations, product
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from noisefit.arrays import Columns, Matrix
from noisefit.errors import NoisefitError, quoted
from noisefit.plan import limits
from noisefit.plan.columns import Categorical
from noisefit.plan.expression import Expression, Name
from noisefit.plan.formula import Term, parse_formula
from noisefit.plan.quantity import Declared, Quantity, bind, check_size, indicator

Coding = dict[Expression, int]  # for each categorical factor used, its first level: 1 or 0
_Block = tuple[int, int]  # as bits: the factors used, and those that keep their reference level


@dataclass(frozen=True)
class Feature:
    """One column of the design matrix: a product of quantities."""

    name: str
    factors: tuple[Quantity, ...]

    def values(self, columns: Columns) -> NDArray[Any]:
        """For each complete row, or one number for all."""
        parts = [factor.compute(columns) for factor in self.factors]
        return np.asarray(reduce(np.multiply, parts) if parts else 1.0)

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
        factors = dict.fromkeys(factor for term in formula.terms for factor in term)
        bound = {f: _categorical(f, declared) or bind(f, declared) for f in factors}
        for term in formula.terms:
            for coding in _codings(term, declared, spanned):
                features += _features(term, coding, bound, limits.TERMS - len(features))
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

    def matrix(self, columns: Columns, length: int) -> Matrix:
        """Terms by rows, for complete rows. Each term's values lie together in memory."""
        matrix = np.empty((len(self.features), length))
        for row, feature in zip(matrix, self.features, strict=True):
            row[:] = feature.values(columns)
        return matrix

    def vectors(self, columns: Columns, length: int) -> list[NDArray[Any]]:
        """The rows of that matrix, of any type, with no copy where a term is a column."""
        found = (feature.values(columns) for feature in self.features)
        return [values if values.ndim else np.full(length, values) for values in found]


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
    blocks: list[_Block] = []
    for size in range(len(categorical) + 1):
        for subset in combinations(range(len(categorical)), size):
            if (key := numeric | {categorical[at] for at in subset}) not in spanned:
                spanned.add(key)
                blocks = _merged(blocks, (sum(1 << at for at in subset), 0))
    return [
        {factor: 1 - (whole >> at & 1) for at, factor in enumerate(categorical) if used >> at & 1}
        for used, whole in blocks
    ]


def _merged(blocks: list[_Block], new: _Block) -> list[_Block]:
    used, whole = new
    for old in blocks:
        if old[1] == whole and old[0] < used and (extra := used ^ old[0]).bit_count() == 1:
            rest = [*(block for block in blocks if block != old), (used, whole | extra)]
            return reduce(_merged, sorted(rest, key=lambda block: block[0].bit_count()), [])
    return [*blocks, new]


def _features(
    term: Term, coding: Coding, bound: Mapping[Expression, Categorical | Quantity], room: int
) -> Iterator[Feature]:
    choices: list[list[tuple[str, Quantity]]] = []
    for factor in term:
        column = bound[factor]
        if isinstance(column, Quantity):
            choices.append([(column.name, column)])
        elif factor in coding and isinstance(factor, Name):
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
