"""How much lies beyond the visible end of a noisy histogram of norms.

A histogram can't see a group smaller than about twice its noise. So many plausible tails are
weighed by how well they fit it, and averaged.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from noisefit.arrays import Indices, Matrix, Vector

PER_OCTAVE = 2
BINS = 20  # modelled, from the anchor up
CLEAR = 4.5  # noise deviations, for a count that noise alone all but never gives
LEAD = 2  # bins modelled below the last clear one, which show the slope
# The prior. A tail's index (the slope of log survival on log norm) wanders from bin to bin.
INDEX, INDEX_SPREAD, DRIFT, DRIFT_SPREAD, WANDER = 2.5, 0.7, 0.12, 0.15, 0.35
# It may also hold a separate group, less likely the farther out it is.
GROUP_CHANCE, GROUP_DECAY = 0.15, 0.8
BLUR = 0.3  # in noise deviations: added to counts before their logarithm is interpolated
CURVES, KEPT = 2048, 64


@dataclass(frozen=True)
class Tail:
    """The expected number of units at each norm, in equal steps of its logarithm."""

    norms: Vector
    counts: Vector
    noise: float

    def reach(self, units: float) -> float:
        """The radius that has this many units beyond it."""
        beyond = np.append(np.cumsum(self.counts[::-1])[::-1], 0) + BLUR * self.noise
        step = np.log(self.norms[1] / self.norms[0])
        edges = np.log(self.norms[0]) + step * (np.arange(len(beyond)) - 0.5)
        return float(np.exp(np.interp(-np.log(units + BLUR * self.noise), -np.log(beyond), edges)))

    def excess(self, radius: float, cap: float) -> float:
        """How far the units lie beyond the radius, in all."""
        return float(self.counts @ np.maximum(np.minimum(self.norms, cap) - radius, 0))

    def squares(self, radius: float) -> float:
        """The sum of the squared norms, once clipped."""
        return float(self.counts @ np.minimum(self.norms, radius) ** 2)


def last_clear(counts: Vector, noise: float) -> int | None:
    """The highest bin that stands clear of the noise, alone or with the one below."""
    pairs = (counts + np.append(0, counts[:-1])) / np.sqrt(2)
    clear = np.flatnonzero((np.maximum(counts, pairs) > CLEAR * noise) & (counts > 2 * noise))
    return int(clear[-1]) if len(clear) else None


def extrapolate(counts: Vector, noise: float, lowest: float) -> Tail | None:
    """The tail behind these half-octave counts, or None if nothing in them is clear."""
    if (last := last_clear(counts, noise)) is None:
        return None
    anchor = max(last - LEAD, min(1, last))  # the first bin also holds everything below it
    while counts[anchor] < counts[last] / 2:  # a group apart from the rest has a tail of its own
        anchor += 1
    seen = counts[anchor : anchor + BINS]
    shapes, groups, group_prior = _prior()
    precision = 1 / (noise**2 + np.maximum(seen, 0) + (0.1 * seen) ** 2)  # real tails are bumpy

    fitted = shapes[:, : len(seen)]
    sizes = np.maximum(fitted @ (seen * precision) / (fitted**2 @ precision), 0)
    smooth_fit = -0.5 * (sizes[:, None] * fitted - seen) ** 2 @ precision
    chosen = _resampled(smooth_fit, KEPT)
    smooth = sizes[chosen, None] * shapes[chosen]

    groups = groups * noise
    gaps, extra = (seen - smooth[:, : len(seen)]) * precision, groups[:, : len(seen)]
    group_fit = gaps @ extra.T - 0.5 * extra**2 @ precision + group_prior
    weights = np.exp(group_fit - group_fit.max())
    expected = (weights.sum(axis=1) @ smooth + weights.sum(axis=0) @ groups) / weights.sum()
    expected = np.append(np.maximum(counts[:anchor], 0), expected)
    # Each bin's units are put at two points in it, the lower with more of them.
    norms = lowest * 2 ** ((np.arange(2 * len(expected)) + 0.5) / (2 * PER_OCTAVE))
    return Tail(norms, np.kron(expected, [0.6, 0.4]), noise)


def _resampled(log_weights: Vector, count: int) -> Indices:
    cumulative = np.cumsum(np.exp(log_weights - log_weights.max()))
    ranks: Vector = (np.arange(count) + 0.5) / count * cumulative[-1]
    return np.searchsorted(cumulative, ranks)


@cache
def _prior() -> tuple[Matrix, Matrix, Vector]:
    """Shapes of smooth tails; separate groups, in noise deviations; and each group's log chance."""
    rng = np.random.default_rng(0)  # fixes a public prior; no privacy rests on it
    steps = rng.normal(DRIFT, DRIFT_SPREAD, (CURVES, 1)) + rng.normal(0, WANDER, (CURVES, BINS))
    steps[:, 0] = rng.normal(np.log(INDEX), INDEX_SPREAD, CURVES)
    indices = np.exp(np.cumsum(steps, axis=1))
    indices[:, LEAD + 2 :] = np.maximum(indices[:, LEAD + 2 :], 1.1)  # the mean exists
    survival = 2 ** (-np.cumsum(indices, axis=1) / PER_OCTAVE)
    shapes = -np.diff(survival, axis=1, prepend=1)

    place, width, size = np.meshgrid(np.arange(2, BINS), [0.3, 1, 2], [1, 2, 4, 8], indexing="ij")
    groups = np.exp(-0.5 * ((np.arange(BINS) - place.reshape(-1, 1)) / width.reshape(-1, 1)) ** 2)
    groups *= size.reshape(-1, 1) / groups.sum(axis=1, keepdims=True)
    chances = (GROUP_DECAY**place / size).ravel()
    chances = np.append(1 - GROUP_CHANCE, GROUP_CHANCE * chances / chances.sum())
    return shapes, np.vstack([np.zeros(BINS), groups]), np.log(chances)
