"""The plan of a `quantiles` analysis."""

from typing import ClassVar

from noisefit.errors import NoisefitError, quoted
from noisefit.plan import limits
from noisefit.plan.analysis import Analysis, Privacy
from noisefit.plan.columns import Numeric
from noisefit.plan.quantity import Declared

MOST_QUANTILES = 200


class Quantiles(Analysis, frozen=True, kw_only=True):
    kind: ClassVar[str] = "quantiles"
    quantiles: tuple[float, ...]
    of: str | tuple[str]

    def __post_init__(self) -> None:
        super().__post_init__()
        limits.check_limit(len(self.quantiles), MOST_QUANTILES, "quantiles")
        if not self.quantiles or not all(0 < level < 1 for level in self.quantiles):
            raise NoisefitError("quantiles lists numbers above 0 and below 1, such as [0.5, 0.9].")
        if len(set(self.quantiles)) < len(self.quantiles):
            raise NoisefitError("quantiles lists a number twice.")

    @property
    def name(self) -> str:
        return self.of if isinstance(self.of, str) else self.of[0]

    def variables(self, declared: Declared) -> tuple[str, ...]:
        return (self.name,)

    def check(self, declared: Declared, privacy: Privacy) -> None:
        super().check(declared, privacy)
        self.column(declared)

    def column(self, declared: Declared) -> Numeric:
        column = declared[self.name]
        if not isinstance(column, Numeric):
            raise NoisefitError(
                f"asks for quantiles of {quoted(self.name)}, which has levels. "
                "Declare it with min and max, or release it in a table."
            )
        return column
