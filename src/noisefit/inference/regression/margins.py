"""What noisy histograms say about each column on its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from noisefit.arrays import Indices, Mask, Vector
from noisefit.privacy.measurement import Measurement, NoisySum

# A bin is believed on its own only far above the noise: under loose bounds, one false bin would
# set the column's scale. Beside a believed bin, much less will do.
CERTAIN, LIKELY = 4.2, 1.5
OCTAVES = 24  # toward zero, so that bounds a thousand times too loose cost nothing
ZOOM_BINS = 16
HEDGE = 0.01  # the share of rows supposed to hide, where a column shows one value
MOSTLY, NARROW = 0.7, 1e-4  # a share of rows, and of the range
BLURRED = 0.2  # the share of a column's variance that may come from the width of its bins


@dataclass(frozen=True)
class Margin:
    """Shares of bins, each uniform between its edges. Level k is the bin from k to k + 1."""

    edges: Vector
    shares: Vector
    has_levels: bool = False

    @classmethod
    def of_levels(cls, count: int) -> "Margin":
        return cls(np.arange(count + 1.0), np.full(count, 1 / count), has_levels=True)

    @classmethod
    @lru_cache(maxsize=256)
    def of_numbers(cls, low: float, high: float) -> "Margin":
        """Flat over eighths of the range, and octaves down toward zero."""
        high = max(high, low + 1e-12 * abs(low), low + 1e-60)  # an outcome may be constant
        octaves = (high - low) * 2.0 ** -np.arange(4, OCTAVES)
        near_zero = np.concatenate([-octaves, octaves])
        inside = near_zero[(low < near_zero) & (near_zero < high)]
        return cls.flat(np.union1d(np.linspace(low, high, 9), inside))

    @classmethod
    def flat(cls, edges: Vector) -> "Margin":
        return cls(edges, np.diff(edges) / np.ptp(edges))

    def measured(self, counts: NoisySum) -> "Margin":
        if self.has_levels:
            believed = np.maximum(counts.array(), counts.noise_sd)
        else:
            believed = denoised(counts)
        total = believed.sum()
        return Margin(self.edges, believed / total, self.has_levels) if total > 0 else self

    def zoomed(self, first: int, counts: NoisySum) -> "Margin":
        """With two bins, from this one, replaced by finer ones."""
        finer = Margin.flat(self.zoom_edges(first)).measured(counts)
        inside = finer.shares * self.shares[first : first + 2].sum()
        return Margin(
            np.concatenate([self.edges[:first], finer.edges, self.edges[first + 3 :]]),
            np.concatenate([self.shares[:first], inside, self.shares[first + 2 :]]),
        )

    def zoom_edges(self, first: int) -> Vector:
        return np.linspace(self.edges[first], self.edges[first + 2], ZOOM_BINS + 1)

    def blurred_at(self) -> int | None:
        """The first of two bins too coarse to show the column's spread, if there are such."""
        if not self._is_blurred:
            return None
        first = int(np.argmax(self._within[:-1] + self._within[1:]))
        finest = max(2.0**-OCTAVES * np.ptp(self.edges), 1e-12 * np.abs(self.edges).max())
        return first if np.diff(self.zoom_edges(first)).min() > finest else None

    def usual(self) -> tuple[float, float] | None:
        """The narrow bin that holds most values, such as the zeros of a rare expense."""
        top = int(self.shares.argmax())
        low, high = self.edges[top : top + 2]
        is_narrow = not self.has_levels and high - low < NARROW * np.ptp(self.edges)
        return (low, high) if is_narrow and self.shares[top] > MOSTLY else None

    def hedged(self) -> "Margin":
        """If only one value shows, the spread lies in a few others, anywhere in the bounds."""
        if not self._is_blurred:
            return self
        return Margin(
            self.edges, (1 - HEDGE) * self.shares + HEDGE * Margin.flat(self.edges).shares
        )

    @property
    def _within(self) -> Vector:
        return self.shares * np.diff(self.edges) ** 2 / 12

    @property
    def _is_blurred(self) -> bool:
        within, between = self._within.sum(), self.shares @ (self.middles - self.mean) ** 2
        return not self.has_levels and within >= BLURRED * (within + between)

    @property
    def middles(self) -> Vector:
        return (self.edges[:-1] + self.edges[1:]) / 2

    @property
    def mean(self) -> float:
        return float(self.shares @ self.middles) - (0.5 if self.has_levels else 0.0)

    def quantiles(self, ranks: Vector, shares: Vector | None = None) -> Vector:
        shares = self.shares if shares is None else shares
        below = np.cumsum(shares) - shares
        bins = np.searchsorted(below, ranks, side="right") - 1
        inside = np.minimum((ranks - below[bins]) / shares[bins], 1)
        return np.asarray(self.edges[bins] + inside * np.diff(self.edges)[bins])


def bins_of(values: Vector, edges: Vector) -> Indices:
    """Each value's bin. The last includes its upper edge; outside the edges there is none."""
    starts = np.append(edges[:-1], np.nextafter(edges[-1], np.inf))
    passed = (values >= starts[:, None]).view(np.int8)  # for so few edges, quicker than a search
    return np.asarray(passed.sum(axis=0, dtype=np.min_scalar_type(-len(edges) - 1)) - 1)


def denoised(counts: NoisySum) -> Vector:
    """The counts of a histogram of neighbouring bins, with those that may be noise set to zero."""
    values = counts.array()
    signal = values / max(counts.noise_sd, 1e-300)
    pairs = (signal[:-1] + signal[1:]) > CERTAIN * np.sqrt(2)
    likely: Mask = signal > LIKELY
    certain = (signal > CERTAIN) | np.append(pairs, False) | np.append(False, pairs)
    runs = np.cumsum(~likely)
    believed = np.bincount(runs, certain & likely) > 0
    return np.where(likely & believed[runs], values, 0.0)


def margins_from(flat: dict[str, Margin], measurements: Sequence[Measurement]) -> dict[str, Margin]:
    """Each margin after the histograms in a release."""
    margins = dict(flat)
    for answer in measurements:
        for name, margin in margins.items():
            if answer.label == "margins":
                margins[name] = margin.measured(answer.sum(name, "cells", len(margin.shares)))
            elif answer.label == "zoom" and name in answer.sums and not margin.has_levels:
                first = int(np.clip(answer.setting(name), 0, len(margin.shares) - 2))
                margins[name] = margin.zoomed(first, answer.sum(name, "cells", ZOOM_BINS))
    return margins
