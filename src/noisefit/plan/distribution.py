"""The plan of a `distribution` analysis."""

from typing import ClassVar

from noisefit.plan.analysis import Analysis


class Distribution(Analysis, frozen=True, kw_only=True):
    kind: ClassVar[str] = "distribution"
    distribution: str
