"""Running a plan's real mechanisms and estimators on resamples, with seeded noise.

The noisy answers never leave this module: only intervals' tallies do. So nothing that a rehearsal
returns can be saved, or passed off, as a release.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from noisefit.arrays import Matrix, Vector
from noisefit.inference.published import fit_options, fit_released
from noisefit.plan.document import Plan
from noisefit.privacy.units import Units
from noisefit.record.released import Released
from noisefit.rehearsal.population import engine_on, resampled
from noisefit.rehearsal.targets import Target
from noisefit.steward.engines.threads import serial_blas
from noisefit.steward.schedule import measure

Progress = Callable[[str, int, int], None]  # what is running, the trials done, and how many in all
ROUNDING = 1e-12  # the truth is itself computed in floats


@dataclass(frozen=True)
class Outcome:
    """How one analysis fared at one ε and n. Each vector has an entry a term."""

    analysis: str
    epsilon: float
    n: int
    terms: tuple[str, ...]
    truth: Vector
    coverage: Vector
    width: Vector  # the median, in which an unbounded interval counts as infinite
    nonprivate_width: Vector
    unbounded: Vector

    @property
    def ratio(self) -> Vector:
        """NaN where the non-private interval has no width, as in an empty cell."""
        return self.width / np.where(self.nonprivate_width > 0, self.nonprivate_width, np.nan)


@dataclass(frozen=True, repr=False)
class Stage:
    plan: Plan
    population: Units
    targets: Mapping[str, Target]
    seed: int
    alpha: float
    options: Mapping[str, str]  # each goes to the analyses whose fit takes it

    def outcomes(
        self, epsilon: float, n: int, trials: int, tick: Callable[[], object]
    ) -> list[Outcome]:
        plan = at_epsilon(self.plan, epsilon)
        found: dict[str, list[Matrix]] = {name: [] for name in self.targets}
        with serial_blas():
            for trial in range(trials):
                for name, bounds in self._trial(plan, n, trial):
                    found[name].append(bounds)
                tick()
        return [self._tally(name, epsilon, n, np.array(found[name])) for name in found]

    def _trial(self, plan: Plan, n: int, trial: int) -> Iterator[tuple[str, Matrix]]:
        # Every ε sees the same resamples, so that the differences between them are not luck.
        rng = np.random.default_rng([self.seed, n, trial])

        def noise(scale: float, count: int) -> list[int]:
            return list(map(round, rng.normal(0, scale, count).tolist()))

        rows = resampled(self.population, n, rng)
        for name, answers in measure(plan, engine_on(rows, rng), noise).items():
            released = Released(name, plan.analyses[name], plan, answers)
            offered, taken = {**self.options, "covariates": rows}, fit_options(released)
            fit = fit_released(released, **{k: v for k, v in offered.items() if k in taken})
            bounds = fit.bounds(self.alpha)
            is_bounded = np.isfinite(fit.bse.to_numpy())  # a share's whole range is unbounded too
            yield (
                name,
                np.column_stack([bounds, np.where(is_bounded, np.diff(bounds).T[0], np.inf)]),
            )

    def _tally(self, name: str, epsilon: float, n: int, trials: Matrix) -> Outcome:
        target, (low, high, width) = self.targets[name], trials.transpose(2, 0, 1)
        truth, slack = target.values, ROUNDING * np.abs(target.values)
        holds = (low <= truth + slack) & (truth - slack <= high)
        return Outcome(
            analysis=name,
            epsilon=epsilon,
            n=n,
            terms=target.terms,
            truth=truth,
            coverage=np.where(np.isnan(truth), np.nan, holds.mean(axis=0)),
            width=np.median(width, axis=0),
            nonprivate_width=np.diff(target.bounds(n, self.alpha)).ravel(),
            unbounded=np.isinf(width).mean(axis=0),
        )


def at_epsilon(plan: Plan, epsilon: float) -> Plan:
    document = plan.to_dict()
    document["privacy"]["epsilon"] = epsilon
    document["privacy"].pop("total", None)
    return Plan(document)
