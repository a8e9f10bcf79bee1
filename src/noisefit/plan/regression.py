"""The plan of a regression."""

from typing import ClassVar

from noisefit.errors import NoisefitError, check_choice, located, quoted
from noisefit.families.glm import GLMS
from noisefit.plan.analysis import Analysis, Privacy, check_clip
from noisefit.plan.design import Design
from noisefit.plan.formula import parse_formula
from noisefit.plan.quantity import Declared


class Regression(Analysis, frozen=True, kw_only=True):
    kind: ClassVar[str] = "regression"
    formula: str
    family: str = "gaussian"
    clip: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("family", self.family, GLMS)
        check_clip(self.clip)
        with located("The formula can't be read"):
            parse_formula(self.formula)

    def variables(self, declared: Declared) -> tuple[str, ...]:
        return parse_formula(self.formula).columns

    def is_adaptive(self, declared: Declared) -> bool:
        """Whether the scale of its scores is learnt privately, whatever the data holds."""
        return True

    def check(self, declared: Declared, privacy: Privacy) -> None:
        super().check(declared, privacy)
        if self.clip is not None and privacy.person is not None and self.is_adaptive(declared):
            raise NoisefitError(
                "has a clip, but with `person` no score is the largest, as a person may have any "
                "number of rows. Remove it, and the radius is learnt."
            )
        outcome = Design.of(self.formula, declared).outcome
        low, high = GLMS[self.family].support
        if outcome.low < low or outcome.high > high:
            needs = (
                "two levels, or a condition such as I(y > 0)" if high == 1 else "a min of 0 or more"
            )
            raise NoisefitError(
                f"has the outcome {quoted(outcome.name)}, which runs from {outcome.low:g} to "
                f"{outcome.high:g}. The {self.family} family needs {needs}."
            )
