"""One analysis of a release, as its estimator is given it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from noisefit.plan.analysis import Analysis
from noisefit.plan.document import Plan
from noisefit.privacy.measurement import Measurement, last_labelled

A_co = TypeVar("A_co", bound=Analysis, covariant=True)


@dataclass(frozen=True)
class Released(Generic[A_co]):
    name: str
    analysis: A_co
    plan: Plan
    measurements: Sequence[Measurement]

    def has(self, label: str) -> bool:
        return any(measurement.label == label for measurement in self.measurements)

    def last(self, label: str) -> Measurement:
        return last_labelled(self.measurements, label)
