"""The plan of a `quantiles` analysis."""

from typing import ClassVar

from noisefit.plan.analysis import Analysis


class Quantiles(Analysis, frozen=True, kw_only=True):
    kind: ClassVar[str] = "quantiles"
    quantiles: tuple[float, ...]
