"""A noisy distribution function, from a histogram measured at two scales.

Each edge has a cell of its own, for values exactly on it, and the gap to the next edge has
another. So heaped and whole-number data is resolved exactly. Cut c stands before cell c. Runs of
cells are also counted together, which keeps the noise from piling up along the cumulative sum.
"""

from dataclasses import dataclass
from math import isqrt

import numpy as np

from noisefit.arrays import Indices, Vector
from noisefit.inference.clipping import SIGNIFICANT, plausible
from noisefit.privacy.measurement import Measurement, damaged


def runs_of(edges: Vector) -> Indices:
    """The run that each cell belongs to."""
    cells = 2 * len(edges) - 1
    return np.arange(cells) // isqrt(cells)


@dataclass(frozen=True)
class Ranks:
    edges: Vector
    below: Vector  # the count before each cut: unbiased, so not always increasing
    cell_sd: float
    run_variance: Vector

    @classmethod
    def of(cls, answer: Measurement) -> "Ranks":
        edges = answer.setting("edges", -1)
        if len(edges) < 2 or not (edges[1:] > edges[:-1]).all():
            raise damaged(f"{answer.label}.edges")
        runs = runs_of(edges)
        lengths = np.bincount(runs)
        fine = plausible(answer, "cells", "cells", len(runs))
        coarse = plausible(answer, "runs", "cells", len(lengths))
        summed = lengths * fine.noise_sd**2
        trust = summed / (summed + coarse.noise_sd**2)
        correction = trust * (coarse.array() - np.bincount(runs, fine.value)) / lengths
        below = np.append(0, np.cumsum(fine.array() + correction[runs]))
        return cls(edges, below, fine.noise_sd, trust * coarse.noise_sd**2)

    @property
    def total(self) -> float:
        return float(self.below[-1])

    @property
    def total_sd(self) -> float:
        return float(np.sqrt(self.run_variance.sum()))

    @property
    def is_seen(self) -> bool:
        return self.total > SIGNIFICANT * self.total_sd

    @property
    def rising(self) -> Vector:
        """`below`, made monotone: halfway between its envelopes from above and from below."""
        upper, lower = np.maximum.accumulate(self.below), np.minimum.accumulate(self.below[::-1])
        return np.asarray(np.clip((upper + lower[::-1]) / 2, 0, max(self.total, 0)))

    def noise_variance(self, level: float) -> Vector:
        """Of below − level·total, at each cut."""
        runs = runs_of(self.edges)
        lengths = np.bincount(runs)
        length, variance = lengths[runs], self.run_variance[runs]
        passed = np.arange(len(runs)) - (np.cumsum(lengths) - lengths)[runs] + 1
        earlier = np.cumsum(self.run_variance)[runs] - variance
        later = self.total_sd**2 - earlier - variance
        between = (1 - level) ** 2 * earlier + level**2 * later
        within = self.cell_sd**2 * passed * (length - passed) / length
        found = between + (passed / length - level) ** 2 * variance + within
        return np.append((level * self.total_sd) ** 2, found)

    def cell_at(self, counts: Vector) -> Indices:
        """The cell in which the distribution function reaches each of these counts."""
        return np.searchsorted(self.rising[1:-1], counts)

    def locate(self, levels: Vector) -> tuple[Indices, Vector]:
        """Each quantile's cell, and the part of that cell which lies below it."""
        rising, cells = self.rising, self.cell_at(levels * self.total)
        mass = np.maximum(rising[cells + 1] - rising[cells], 1e-300)
        return cells, np.clip(levels * self.total - rising[cells], 0, mass) / mass

    def ends(self, cells: Indices) -> tuple[Vector, Vector]:
        return self.edges[cells // 2], self.edges[(cells + 1) // 2]
