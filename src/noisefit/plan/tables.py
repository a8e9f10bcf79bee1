"""The plan of a `tables` analysis."""

from typing import ClassVar

from noisefit.plan.analysis import Analysis


class Tables(Analysis, frozen=True, kw_only=True):
    kind: ClassVar[str] = "tables"
    tables: tuple[tuple[str, ...], ...]
