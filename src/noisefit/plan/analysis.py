"""What every kind of analysis has: a share of the budget, and the rows that it is about."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from noisefit.arrays import Columns, Mask
from noisefit.errors import NoisefitError, located, quoted
from noisefit.plan.columns import Numeric, Section, present
from noisefit.plan.expression import parse_expression
from noisefit.plan.quantity import Declared, Quantity, bind, declared_column

Neighbors = Literal["add-remove", "replace", "private-columns"]
LEAST_EPSILON, MOST_EPSILON = 1e-4, 1e7
LEAST_SHARE, MOST_SHARE = 1e-6, 1e6


class Budget(Section, frozen=True, kw_only=True):
    epsilon: float
    delta: float

    def __post_init__(self) -> None:
        if not LEAST_EPSILON <= self.epsilon <= MOST_EPSILON:
            raise NoisefitError(
                f"epsilon must be positive, from {LEAST_EPSILON:g} to {MOST_EPSILON:g}; "
                f"it is {self.epsilon:g}."
            )
        if not 0 < self.delta < 1:
            raise NoisefitError(
                f"delta must be above 0 and below 1, such as 1e-6; it is {self.delta:g}."
            )


class Privacy(Budget, frozen=True, kw_only=True):
    """The `[privacy]` table."""

    neighbors: Neighbors = "add-remove"
    person: str | None = None
    total: Budget | None = None
    ledger: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.person is not None and not self.person.strip():
            raise NoisefitError("person must name the column of ids. Remove it to protect rows.")
        if self.ledger is not None and (not self.ledger.strip() or "\0" in self.ledger):
            raise NoisefitError('ledger must name a file, such as "census.ledger".')


@dataclass(frozen=True)
class Scope:
    """The rows that count: complete in every column used, and passing `where`."""

    columns: tuple[str, ...]
    where: Quantity | None = None

    def includes(self, columns: Columns, length: int, gapless: Collection[str] = ()) -> Mask:
        kept = np.ones(length, dtype=bool)
        for name in set(self.columns).difference(gapless):
            kept &= present(columns[name])
        if self.where is not None:
            kept &= self.where.compute(columns).astype(bool)
        return kept


class Analysis(Section, frozen=True, kw_only=True):
    """One `[analyses.NAME]` table. Each kind has a mechanism and an estimator named `kind`."""

    kind: ClassVar[str]
    share: float = 1.0
    where: str | None = None
    weight: str | None = None

    def __post_init__(self) -> None:
        if not LEAST_SHARE <= self.share <= MOST_SHARE:
            raise NoisefitError(f"share must be positive, from {LEAST_SHARE:g} to {MOST_SHARE:g}.")

    def variables(self, declared: Declared) -> tuple[str, ...]:
        """The columns that this kind's own keys name."""
        raise NotImplementedError

    def check(self, declared: Declared, privacy: Privacy) -> None:
        """Refuse what can't work. A message continues the sentence "analyses.NAME ..."."""
        for name in self.scope(declared).columns:
            declared_column(name, declared)
        if self.weight is not None:
            column = declared[self.weight]
            if not isinstance(column, Numeric) or column.low < 0:
                raise NoisefitError(
                    f"has the weight {quoted(self.weight)}, which needs a min of 0 or more."
                )

    def scope(self, declared: Declared) -> Scope:
        names = [*self.variables(declared), *([self.weight] if self.weight is not None else [])]
        if self.where is None:
            return Scope(tuple(dict.fromkeys(names)))
        with located("has a where that can't be read"):
            expression = parse_expression(self.where)
        where = bind(expression, declared)
        if not where.is_condition or not where.columns:
            raise NoisefitError(
                f'has where = {quoted(self.where)}, which is no condition such as "age >= 18".'
            )
        return Scope(tuple(dict.fromkeys([*names, *where.columns])), where)


def check_clip(clip: float | None) -> None:
    if clip is not None and not 1e-9 <= clip <= 1:
        raise NoisefitError("clip is a fraction of what the bounds allow: above 0, and at most 1.")


def check_robust(robust: bool, weight: str | None, privacy: Privacy) -> None:
    if not robust and (weight is not None or privacy.person is not None):
        raise NoisefitError(
            "has robust = false, but a model's own variance is wrong for weighted rows, or for "
            "several rows a person. Remove it."
        )
