"""One analysis of a release, as its estimator is given it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Generic, TypeVar

from numpy.linalg import LinAlgError

from noisefit.errors import NoisefitError, quoted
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

    @contextmanager
    def computing(self) -> Iterator[None]:
        """Around an estimator. A stranger's file may hold numbers that no mechanism would give."""
        try:
            yield
        except (ArithmeticError, LinAlgError) as error:
            raise NoisefitError(
                f"The numbers released for {quoted(self.name)} can't be computed with, so the "
                "release is damaged. Get a fresh copy from its publisher."
            ) from error
