"""What a mechanism is: a generator that yields queries and is sent their noisy answers."""

from collections.abc import Callable, Generator, Mapping
from fractions import Fraction
from math import sqrt
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from noisefit.plan.analysis import Analysis
from noisefit.plan.document import Plan
from noisefit.privacy.measurement import Measurement, NoisySum
from noisefit.privacy.query import Block, Part, Query
from noisefit.privacy.units import Units

T = TypeVar("T")
Asking = Generator[Query, Measurement, T]


class Inquiry:
    """One analysis's part of the budget, and the means to spend it. It holds no rows."""

    def __init__(self, plan: Plan, analysis: Analysis, budget: Fraction) -> None:
        self.plan, self.budget = plan, budget
        self.scope = analysis.scope(plan.columns)
        self.left = Fraction(1)  # as a share of this analysis's budget

    @property
    def by_person(self) -> bool:
        return self.plan.privacy.person is not None

    def noise_sd(self, share: float | Fraction, *, signed: bool = True) -> float:
        """The noise that this share buys, on a block of radius one. Counts are not signed."""
        replaced = self.plan.privacy.neighbors != "add-remove"
        return sqrt(((4 if signed else 2) if replaced else 1) / (float(self.budget) * share))

    def query(
        self,
        label: str,
        share: float | Fraction,
        blocks: Mapping[str, Block],
        contributions: Callable[[Units], Mapping[str, Part]],
        settings: Mapping[str, ArrayLike] | None = None,
        rate: float = 1.0,
    ) -> Query:
        """A query on the analysis's complete rows. A share of `left` spends all that remains."""
        self.left -= Fraction(share)
        if self.left < 0:
            raise AssertionError(f"the query {label!r} overspends its analysis's share")
        scope = self.scope
        listed = {
            name: np.asarray(value, dtype=float).ravel().tolist()
            if np.ndim(value)
            else float(value)  # type: ignore[arg-type]
            for name, value in (settings or {}).items()
        }
        return Query(
            label,
            Fraction(share) * self.budget,
            scope.columns,
            blocks,
            contributions,
            lambda units: units.select(scope.includes(units.columns, units.rows, units.gapless)),
            listed,
            rate,
        )

    def count(self, share: float) -> Asking[NoisySum]:
        """The number of units with a complete row."""
        answer = yield self.query("count", share, {"units": Block("cells", 1)}, _one_each)
        return answer.sums["units"]


def _one_each(units: Units) -> dict[str, Part]:
    return {"units": Part(np.zeros(units.count, dtype=np.intp))}
