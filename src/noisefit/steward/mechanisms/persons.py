"""A radius for one unit's mass: a person's number of rows, or their total weight.

Nobody chooses a cap. A noisy histogram of the masses shows the tail as far as the noise lets it,
and the radius is set where the tail, carried on at its visible rate, leaves too few units to
matter. A unit beyond the radius spends its norm on an alarm in place of the statistic, so that a
heavy group which the histogram missed voids the intervals and does not bias them.
"""

from dataclasses import dataclass

import numpy as np

from noisefit.arrays import Vector
from noisefit.plan import public_rows
from noisefit.privacy.query import Block, Part
from noisefit.privacy.units import Units
from noisefit.steward.mechanisms.inquiry import Asking, Inquiry

MASS_SHARE = 0.12  # of the budget; it widens the noise in what follows by 7%
HEAVIEST_OCTAVE = 22  # a person may have four million rows
LIGHTEST_OCTAVE = -20  # a weight's declared max may be a million times too loose
# A bin counts as occupied at this many standard deviations of its noise. The bar rises with the
# distance from the last occupied bin, as a false find costs more there and has more chances.
ADJACENT, NEARBY, ANYWHERE = 2.0, 3.2, 4.0
NEARBY_BINS = 4
# Per half octave, the unseen tail falls at least as fast as a power law of index 1.5, and steepens
# as a lognormal's does. Without steepening, a geometric tail's radius came out eight times too big.
SLOWEST_DECAY, STEEPENING = 0.6, 0.85
TOLERATED = 0.5  # mass lost to clipping, in standard deviations of the noise in a count
CHEAP = 0.008  # of the root of the summed squared masses: a radius this small costs little width
ROOMIEST = 16  # times the tail's radius; beyond it, squared masses would be lost in the grid


@dataclass(frozen=True)
class Mass:
    """How much each row and each unit counts, and the most that a unit may."""

    weight: str | None
    heaviest: float  # the weight's declared max, or one
    radius: float = 1.0
    is_bound: bool = True  # no unit can pass the radius
    is_seen: bool = True  # False if noise hid the masses, so that the radius is a guess
    typical: float = 1.0  # roughly, the mass of the unit that a typical row belongs to

    @property
    def settings(self) -> dict[str, float]:
        """What `inference.clipping.Clipping` needs, to be kept with the query that clips."""
        return {"radius": self.radius, "is_bound": self.is_bound, "is_seen": self.is_seen}

    def weights(self, units: Units) -> Vector:
        return np.ones(units.rows) if self.weight is None else units.columns[self.weight]

    def totals(self, units: Units) -> Vector:
        return units.total(self.weights(units), min(self.heaviest, self.radius))

    def clipped(self, units: Units) -> tuple[Vector, Vector]:
        """Each row's weight after clipping, and each unit's alarm.

        (A unit's clipped total / radius)² + alarm² is at most one. So a query may hold
        `Block("cells", 1)` named "alarm", with the alarm as its scale, at no cost to the rest.
        """
        within = self.radius / np.maximum(self.totals(units), self.radius)
        alarm = 1 - within
        return self.weights(units) * units.to_rows(within * np.sqrt(1 - alarm * alarm)), alarm


def learn_mass(inquiry: Inquiry, weight: str | None) -> Asking[Mass]:
    """Spend `MASS_SHARE` on the radius; nothing where every unit is one row of weight one."""
    if weight is None and not inquiry.by_person:
        return Mass(None, 1.0)
    heaviest = public_rows.heaviest(weight, inquiry.plan.columns)
    first, last = LIGHTEST_OCTAVE * (weight is not None), HEAVIEST_OCTAVE * inquiry.by_person
    edges = heaviest * 2.0 ** (np.arange(2 * first, 2 * last + 1) / 2)
    unclipped = Mass(weight, heaviest, heaviest)

    def contributions(units: Units) -> dict[str, Part]:
        return {"units": Part(np.searchsorted(edges[:-1], unclipped.totals(units)))}

    blocks = {"units": Block("cells", len(edges))}
    answer = yield inquiry.query(
        "masses", MASS_SHARE, blocks, contributions, {"upper_edges": edges}
    )
    counts, noise_sd = answer.sums["units"].array(), answer.sums["units"].noise_sd
    if not _occupied(counts.max(), ANYWHERE * noise_sd):
        is_bound = not inquiry.by_person
        return Mass(weight, heaviest, heaviest, is_bound, is_seen=is_bound, typical=heaviest)
    later_sd = inquiry.noise_sd(inquiry.left, signed=False)
    top = _last_occupied(counts, noise_sd)
    seen = np.where(counts > ADJACENT * noise_sd, counts, 0)[: top + 1] * edges[: top + 1]
    squares = float(seen @ edges[: top + 1])
    tail = float(edges[top]) * _margin(counts, top, noise_sd, later_sd)
    # Sampling error falls as n grows and clipping bias doesn't, so the radius must grow with n.
    cheap = CHEAP * squares**0.5 / max(later_sd / 4, 1.0)
    radius = min(max(tail, cheap), ROOMIEST * tail, float(edges[-1]))
    radius = radius if weight is not None else (radius + 1e-6) // 1  # rows come whole
    is_bound = radius == heaviest and not inquiry.by_person
    return Mass(weight, heaviest, radius, is_bound, typical=squares / float(seen.sum()))


def _occupied(count: float, bar: float) -> bool:
    return count > max(bar, 0.5)


def _last_occupied(counts: Vector, noise_sd: float) -> int:
    top = int(counts.argmax())
    for at in range(top + 1, len(counts)):
        bar = ADJACENT if at == top + 1 else NEARBY if at <= top + NEARBY_BINS else ANYWHERE
        # Whole numbers fill half-octave bins unevenly, so a thin tail may show only in several.
        run = counts[at : at + NEARBY_BINS].sum() if at == top + 1 else 0
        if _occupied(counts[at], bar * noise_sd) or _occupied(
            run, bar * noise_sd * NEARBY_BINS**0.5
        ):
            top = at
    return top


def _margin(counts: Vector, top: int, noise_sd: float, later_sd: float) -> float:
    """How far past the last occupied bin the unseen units may reach."""
    last = max(counts[top], ADJACENT * noise_sd)
    following = max(counts[top + 1 : top + 2].sum(), 0) + ADJACENT * noise_sd  # at the most
    steps = np.arange(24)
    decay = min(following / last, SLOWEST_DECAY)
    unseen = last * np.cumprod(decay * STEEPENING**steps)
    excess = 2 ** (steps / 2 + 0.25) - 1  # of a unit in each further bin, in radii
    lost = np.array([unseen[at:] @ excess[: len(steps) - at] for at in steps])
    return float(2 ** (np.sum(lost > max(TOLERATED * later_sd, 0.5)) / 2))
