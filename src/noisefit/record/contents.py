"""What a release holds: the plan, the guarantee, and every noisy answer."""

from typing import Any, Literal

from noisefit.plan.analysis import Neighbors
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
