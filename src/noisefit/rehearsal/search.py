"""The least ε at which intervals are as narrow as wanted."""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from math import inf
from numbers import Real

import numpy as np

from noisefit.arrays import Mask
from noisefit.errors import NoisefitError, check_choice
from noisefit.rehearsal.stage import Outcome, Progress, Stage

# Round values about a tenth apart, which is as finely as a simulation can tell them.
STEPS = "1 1.1 1.2 1.3 1.4 1.5 1.6 1.8 2 2.2 2.5 2.8 3 3.3 3.6 4 4.5 5 5.5 6 6.5 7 8 9"
EPSILONS = (*(float(f"{step}e{power}") for power in range(-3, 4) for step in STEPS.split()), 1e4)
SEARCH_TRIALS = 50  # a median width settles much sooner than a coverage does


@dataclass(frozen=True)
class Goal:
    """The most that the chosen terms' median width may be, or its ratio to the non-private one."""

    width: float
    ratio: float
    chosen: Mapping[str, Mask]  # by analysis

    @classmethod
    def of(
        cls,
        stage: Stage,
        width: float | None,
        ratio: float | None,
        term: str | None,
        analysis: str | None,
    ) -> "Goal":
        given = [most for most in (width, ratio) if most is not None]
        if not given or not all(isinstance(most, Real) and 0 < most < inf for most in given):
            raise NoisefitError("Give the width wanted, or its ratio to non-private, above 0.")
        if analysis is not None:
            check_choice("analysis", analysis, stage.targets)
        targets = {k: target for k, target in stage.targets.items() if analysis in (None, k)}
        if term is not None:
            check_choice("term", term, (one for t in targets.values() for one in t.terms))
        chosen = {
            name: np.array([term in (None, one) for one in target.terms])
            for name, target in targets.items()
        }
        return cls(width or inf, ratio or inf, chosen)

    def is_met(self, outcome: Outcome) -> bool:
        misses = np.isinf(outcome.width) | (outcome.width > self.width)
        misses |= outcome.ratio > self.ratio
        return not (misses & self.chosen.get(outcome.analysis, False)).any()


def least_epsilon(
    stage: Stage, goal: Goal, n: int, trials: int, progress: Progress | None = None
) -> float:
    """By bisection, as widths fall with ε. Infinite if none is enough."""
    trials, done = min(trials, SEARCH_TRIALS), count(1)
    total = trials * len(EPSILONS).bit_length()

    def is_enough(epsilon: float) -> bool:
        def tick() -> None:
            if progress is not None:
                progress(f"Trying ε = {epsilon:g}", next(done), total)

        return all(map(goal.is_met, stage.outcomes(epsilon, n, trials, tick)))

    return (*EPSILONS, inf)[bisect_left(EPSILONS, True, key=is_enough)]
