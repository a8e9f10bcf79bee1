"""Trying a plan out before any budget is spent."""

from collections.abc import Iterable
from itertools import count, product
from numbers import Real

import numpy as np

from noisefit.errors import NoisefitError
from noisefit.inference.calibration import Options
from noisefit.inference.intervals import check_alpha
from noisefit.plan.document import Plan, PlanLike
from noisefit.plan.limits import check_limit
from noisefit.rehearsal.population import population_of
from noisefit.rehearsal.results import Rehearsal
from noisefit.rehearsal.stage import Progress, Stage, at_epsilon
from noisefit.rehearsal.targets import target_of

TRIALS = 200  # coverage is then known to about ±3 points
MOST_TRIALS = 100_000
MOST_CELLS = 2**28  # rows times columns of one resample, which is held in memory: 2 GB
MOST_INTERVALS = 2**25  # terms times trials, held until they are tallied


def rehearse(
    data: object,
    plan: PlanLike,
    *,
    seed: int = 0,
    epsilon: float | Iterable[float] | None = None,
    n: int | Iterable[int] | None = None,
    trials: int = TRIALS,
    alpha: float = 0.05,
    method: str = "plug-in",
    interval: str = "wald",
    progress: Progress | None = None,
) -> Rehearsal:
    """Simulate releases of public or made-up rows. Spends nothing, and releases nothing.

    The table stands for the population. Each trial draws `n` of its rows (people, if the plan has
    `person`) and runs the plan at `epsilon`. Either may be a list; they default to the table's
    size and the plan's ε. The results are not private, so don't rehearse on confidential rows.

    >>> plan = {
    ...     "privacy": {"epsilon": 1.0, "delta": 1e-6},
    ...     "columns": {"age": {"min": 0, "max": 99}},
    ...     "analyses": {"mean_age": {"formula": "age ~ 1"}},
    ... }
    >>> rehearsal = rehearse({"age": [20, 30, 70]}, plan, n=5000, trials=20, seed=1)
    >>> rehearsal.tidy()[["term", "truth", "unbounded"]].round(6).values.tolist()
    [['Intercept', 40.0, 0.0]]
    """
    stage = staged(data, plan, seed, alpha, method, interval)
    return run_trials(stage, epsilon, n, trials, progress)


def staged(
    data: object, plan: PlanLike, seed: int, alpha: float, method: str, interval: str
) -> Stage:
    """Read the table, and find what each analysis should come to."""
    plan = Plan.of(plan)
    check_alpha(alpha)
    Options(method, interval, seed=seed)  # refuses a bad one, even if no analysis would use it
    population = population_of(data, plan)
    targets = {name: target_of(name, plan, population) for name in plan.analyses}
    return Stage(plan, population, targets, seed, alpha, {"method": method, "interval": interval})


def run_trials(
    stage: Stage, epsilon: object, n: object, trials: int, progress: Progress | None
) -> Rehearsal:
    plan, population, trials = stage.plan, stage.population, _whole("trials", trials)
    epsilons = [_epsilon(plan, one) for one in _listed("epsilon", epsilon, plan.privacy.epsilon)]
    sizes = [_whole("n", one) for one in _listed("n", n, population.count)]
    cells = max(sizes) * population.rows // population.count * len(population.columns)
    terms = sum(len(target.terms) for target in stage.targets.values())
    check_limit(trials, MOST_TRIALS, "trials")
    check_limit(cells, MOST_CELLS, "cells in each resample")
    check_limit(terms * trials, MOST_INTERVALS, "intervals (terms times trials)")
    settings, done = list(product(sorted(set(sizes)), sorted(set(epsilons)))), count(1)
    total = trials * len(settings)

    def tick() -> None:
        if progress is not None:
            progress("Rehearsing", next(done), total)

    outcomes = [one for size, e in settings for one in stage.outcomes(e, size, trials, tick)]
    return Rehearsal(tuple(outcomes), trials, stage)


def _listed(what: str, given: object, default: float) -> list[object]:
    if given is None:
        return [default]
    if isinstance(given, np.ndarray):
        given = given.tolist()
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not values:
        raise NoisefitError(f"{what} lists no values. Give one or more, or leave it out.")
    return values


def _epsilon(plan: Plan, given: object) -> float:
    if not isinstance(given, Real):
        raise NoisefitError(f"epsilon must be a number, or a list of them; it is {given!r}.")
    return at_epsilon(plan, float(given)).privacy.epsilon


def _whole(what: str, given: object) -> int:
    if not (isinstance(given, Real) and float(given) >= 1 and float(given).is_integer()):
        raise NoisefitError(f"{what} must be a whole number, 1 or more; it is {given!r}.")
    return int(float(given))
