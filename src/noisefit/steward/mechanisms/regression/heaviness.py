"""From the visible tail of the scores to a radius, and an allowance for what it clips unseen.

The constants were fitted to coverage and width on about 180 regressions on public tables.
docs/method.md has the reasoning and what it costs.
"""

from dataclasses import dataclass
from math import exp, log, sqrt

import numpy as np

from noisefit.arrays import Matrix
from noisefit.privacy.measurement import NoisySum
from noisefit.steward.mechanisms.regression.extrapolation import Tail

# Four places in the tail, by the units beyond each, in noise deviations.
EDGE, SLOPE, SHOULDER, BODY = 1.5, 6, 15, 100
USUAL, HEAVIEST, LENIENCE = 0.4, 0.62, 0.16  # as reciprocals of a tail's index
BEYOND_SLOPE = 4.6  # the radius over the slope, for one term
CANCELLING = 0.64  # the power by which it falls with the terms, as clipped scores then cancel
POINTING = 3.0  # times the heaviness: the power of the tail's largest part that multiplies it
NEAR_EDGE = 0.7, 1.55  # the least and the most that this radius may be, over the edge
# A group too small to see has about `noise` units. If it holds at most a set share of the
# variance, it lies within a multiple of sqrt(count / noise) deviations. The radius keeps pace.
INSURANCE, INSURANCE_BY_HEAVINESS = 0.33, 3.3
# The allowance, in deviations of the final noise, where the count is USUAL_COUNT of the tail's.
ALLOWANCE, ALLOWANCE_BY_HEAVINESS, MOST_ALLOWANCE, USUAL_COUNT = 0.4, 9.0, 3.5, 1100
BY_TERMS = BY_COUNT = 0.3  # powers by which insurance falls with terms, and allowance rises
ALONE = 1.3  # a single term takes the whole bias: this times the insurance, and the allowance
AFFORDING = 0.23  # the power of the count by which insurance rises, as it gets cheaper
CONCENTRATION = 6.2  # the power of a direction's part in the tail, by which its variance grows
PARTS = 0.65, 1.7  # the least and the most that such a part counts for
SEEN_SINGLY = 3.0  # with less noise than this, little can hide


@dataclass(frozen=True)
class Caution:
    """What a kind of outcome hides beyond its visible tail, relative to a plain number."""

    radius: float = 1.0
    allowance: float = 1.0


CAUTION = {
    "gaussian": Caution(),
    "gamma": Caution(
        radius=1.68, allowance=1.7
    ),  # a residual is divided by its mean, which may be small
    "poisson": Caution(radius=0.75, allowance=0.22),
    "binomial": Caution(radius=0.7, allowance=0.9),
    "weighted binomial": Caution(radius=0.82, allowance=1.2),  # the tail is that of the weights
}


@dataclass(frozen=True)
class Outlook:
    """What the tail round saw, and what the final round will face."""

    tail: Tail
    directions: NoisySum | None
    count: float
    width: int
    caution: Caution
    cap: float
    final_noise: float  # for each unit of radius

    def spread_radius(self) -> float:
        """For the scores' squares, whose noise grows fast with it. Little can lie beyond."""
        return self._reach(EDGE) * (1.15 + 0.85 * self._hidden)

    def radius(self) -> float:
        edge, noise = self._reach(EDGE), self.tail.noise
        least, most = (edge * near for near in NEAR_EDGE)
        learnt = BEYOND_SLOPE * self._reach(SLOPE) / self.width**CANCELLING
        learnt = max(min(learnt, most) * self.caution.radius, least, edge * (1 - self._hidden))
        # A heavy tail that points one way doesn't cancel at all.
        learnt *= np.linalg.eigvalsh(self._concentration(POINTING * max(self._heaviness, 0)))[-1]
        crowded = 100 * noise / self.count  # so few units that the edge is hardly in the tail
        insured = insured_radius(self.tail.squares(1.4 * edge), self.count, self.width, noise)
        # A lone outlier leaves no trace in the visible tail, so a light one earns no discount.
        insured *= exp(INSURANCE_BY_HEAVINESS * max(self._heaviness, 0))
        insured *= max(self.caution.radius, 1)
        insured *= ALONE if self.width == 1 else 1
        return float(min(max(learnt * (1 + (crowded + crowded**2) / 2), insured), self.cap))

    def allowance(self, radius: float) -> Matrix:
        """A covariance for the score's bias, largest in the directions that the tail favours."""
        noise, own = self.tail.noise, self.radius()
        unseen = ALLOWANCE * self.caution.allowance * exp(ALLOWANCE_BY_HEAVINESS * self._heaviness)
        unseen *= np.clip(self.count / noise / USUAL_COUNT, 0.25, 2.5) ** BY_COUNT
        unseen *= ALONE if self.width == 1 else 1
        unseen = min(unseen, MOST_ALLOWANCE) * self._hidden * own * self.final_noise
        unseen *= min(2 * log(self.cap / max(radius, own)), 1)
        seen = max(self.tail.excess(radius, own), 0)  # what a plan's smaller radius clips besides
        return (unseen**2 + seen**2) * self._concentration(CONCENTRATION)

    def _reach(self, noises: float) -> float:
        return self.tail.reach(min(max(noises * self.tail.noise, 0.5), self.count / 4))

    @property
    def _hidden(self) -> float:
        return min(self.tail.noise / SEEN_SINGLY, 1)

    @property
    def _heaviness(self) -> float:
        """Above that of a usual tail, and fading where single units can be seen."""
        # The long stretch is the steadier, but a gap in the body would pass for a heavy tail in it.
        slope = min(self._slope(BODY), self._slope(SHOULDER) + LENIENCE, HEAVIEST)
        return (slope - USUAL) * self._hidden

    def _slope(self, noises: float) -> float:
        """The reciprocal of the tail's index, from this place out to the edge."""
        few = max(EDGE * self.tail.noise, 0.5)
        many = max(min(noises * max(self.tail.noise, SEEN_SINGLY), self.count / 8), 2 * few)
        return log(self.tail.reach(few) / self.tail.reach(many)) / log(many / few)

    def _concentration(self, power: float) -> Matrix:
        """A power of the tail's directions, relative to an even spread."""
        width = self.width
        if self.directions is None:
            return np.eye(width)
        values, noise = self.directions.array(), self.directions.noise_sd
        level = np.trace(values) / width
        gap = values - level * np.eye(width)
        trust = max(1 - (width * (width + 1) / 2 - 1) * noise**2 / np.sum(gap**2), 0)
        parts, axes = np.linalg.eigh(np.eye(width) + trust * gap / max(level, noise))
        return np.asarray((axes * np.clip(parts, *PARTS) ** power) @ axes.T)


def insured_radius(squares: float, count: float, width: int, noise: float) -> float:
    """For a usual tail, from the sum of the scores' squared norms."""
    affordable = np.clip(count / noise / USUAL_COUNT, 1, 8) ** AFFORDING
    needed = min(noise / SEEN_SINGLY, 1)
    return float(needed * affordable * INSURANCE / width**BY_TERMS * sqrt(squares / width / noise))
