"""What clipping heavy units (steward/mechanisms/persons.py) means for an interval."""

from dataclasses import dataclass

import numpy as np

from noisefit.plan.analysis import Analysis
from noisefit.privacy.measurement import Kind, Measurement, NoisySum, damaged
from noisefit.record.released import Released

ALLOWANCE = 0.25  # of the noise variance: the bias that a learnt radius tolerates, squared
LOST_PER_ALARM = 2.5  # radii of clipped mass for each unit of alarm, in a power law of index 2
ALARM_BAR = 3.0  # standard deviations
SIGNIFICANT = 4.0  # a total within this many standard deviations of zero supports nothing
LARGEST = 1e140  # no plan gives a larger sum, or less noise than its reciprocal
TOO_FEW = "There are too few rows for this much noise"


@dataclass(frozen=True)
class Clipping:
    radius: float = 1.0
    inflation: float = 1.0  # multiplies the noise variance
    doubt: str | None = None  # why no interval can be trusted; the start of a sentence
    unseen: float = 0.0  # the size of group that would pass a learnt radius and sound no alarm

    @classmethod
    def of(cls, answer: Measurement) -> "Clipping":
        """From the answer to a query with `Mass.settings` and a block named "alarm"."""
        radius = float(answer.setting("radius"))
        if not 1e-100 < radius < 1e100:
            raise damaged(f"{answer.label}.radius")
        if answer.setting("is_bound"):
            return cls(radius)
        alarm, doubt = plausible(answer, "alarm", "cells", 1), None
        bar = max(ALARM_BAR * alarm.noise_sd, 0.5)
        if not answer.setting("is_seen"):
            doubt = "There are too few people for this much noise"
        elif alarm.value[0] > bar:
            doubt = "A group too small to measure has far more rows, or weight, than the rest"
        heard = min(max(alarm.value[0] / alarm.noise_sd - 1, 0), ALARM_BAR)
        return cls(radius, 1 + ALLOWANCE + (LOST_PER_ALARM * heard) ** 2, doubt, bar)


def plausible(answer: Measurement, name: str, kind: Kind, size: int) -> NoisySum:
    """A sum whose shape fits the plan, and whose values and noise can safely be squared."""
    found = answer.sum(name, kind, size)
    if not (np.abs(found.value).max() < LARGEST and 1 / LARGEST < found.noise_sd < LARGEST):
        raise damaged(f"{answer.label}.{name}")
    return found


def design_notes(released: Released[Analysis]) -> tuple[str, ...]:
    """What the errors allow for, and what a radius for people or weights assumes."""
    notes = {
        "Errors are clustered by person.": released.plan.privacy.person,
        "Weighted; strata and sampling clusters are not modelled.": released.analysis.weight,
    }
    said = [note for note, column in notes.items() if column is not None]
    return (*said, *_radius_note(released))


def _radius_note(released: Released[Analysis]) -> tuple[str, ...]:
    clipped = [answer for answer in released.measurements if "is_bound" in answer.settings]
    clipping = Clipping.of(clipped[-1]) if clipped else Clipping()
    if not clipping.unseen or clipping.doubt is not None:
        return ()
    units = "rows" if released.plan.privacy.person is None else "people"
    mass = "rows" if released.analysis.weight is None else "weight"
    return (
        "The clipping radius was learnt from the data, which assumes that no group of under about "
        f"{max(clipping.unseen, 2):,.0f} {units}, too few to see at this budget, has far more "
        f"{mass} than the rest.",
    )
