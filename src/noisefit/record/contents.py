"""What a release holds: the plan, the guarantee, and every noisy answer."""

from math import sqrt
from typing import Any, Literal

from noisefit.errors import NoisefitError
from noisefit.plan.analysis import Budget, Neighbors
from noisefit.privacy.accounting import cost_of
from noisefit.privacy.measurement import Measurement, NotNegative, Record

FORMAT = "noisefit-release"
VERSION = 1


class Guarantee(Record, frozen=True, kw_only=True):
    """The release is μ-GDP, and so (ε, δ)-DP, between tables that differ in one unit."""

    epsilon: float
    delta: float
    mu: NotNegative
    neighbors: Neighbors
    unit: Literal["row", "person"]
    tracked: bool  # whether a ledger was charged


class Contents(Record, frozen=True, kw_only=True):
    """A noisefit release."""

    format: str
    version: int
    software: str
    guarantee: Guarantee
    plan: dict[str, Any]
    analyses: dict[str, list[Measurement]]  # in the order in which they were asked

    def __post_init__(self) -> None:
        promise, stated = self.guarantee, self.plan.get("privacy")
        stated = stated if isinstance(stated, dict) else {}
        unit = "row" if stated.get("person") is None else "person"
        planned = stated.get("epsilon"), stated.get("delta"), stated.get("neighbors", "add-remove")
        if (promise.epsilon, promise.delta, promise.neighbors, promise.unit) != (*planned, unit):
            raise NoisefitError("its guarantee is not the one in its plan")
        Budget(epsilon=promise.epsilon, delta=promise.delta)
        spent = sum(answer.cost for answers in self.analyses.values() for answer in answers)
        allowed = sqrt(cost_of(promise.epsilon, promise.delta))
        if max(sqrt(spent), promise.mu) > allowed * (1 + 1e-9):  # costs are listed as floats
            raise NoisefitError("its answers cost more than its guarantee allows")
