"""Likelihood-ratio tests, and the intervals that invert them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, chdtri

from noisefit.arrays import Matrix, Vector
from noisefit.rr.climbing import climb
from noisefit.rr.likelihood import Point
from noisefit.rr.search import is_sharp

DOUBLINGS = 14  # a limit not met this far out, thousands of standard errors, is infinite


@dataclass(frozen=True, eq=False)
class Profile:
    """The likelihood's peaks, and the map from its parameters to the coefficients."""

    peaks: Sequence[Point]
    to_terms: Matrix
    error: Vector

    @cached_property
    def _simple(self) -> bool:
        return len(self.peaks) == 1 and is_sharp(self.peaks[0])

    def best_under(self, contrasts: Matrix, null: Vector, near: Sequence[Point]) -> Point:
        """The highest point at which `contrasts @ coefficients == null`."""
        rows = contrasts @ self.to_terms
        lengths = np.linalg.norm(rows, axis=1)
        rows, null = rows / lengths[:, None], null / lengths
        nearest, _, rank, _ = np.linalg.lstsq(rows, null, rcond=1e-10)
        free = np.linalg.svd(rows)[2][rank:].T
        starts = [point.parameters for point in near]
        if not self._simple:
            # A fit that runs off keeps its shape, so try it stretched as well as shifted.
            along = [(start, float(start @ nearest)) for start in starts]
            starts += [
                start * (nearest @ nearest) / reach for start, reach in along if reach > 1e-9
            ]
            starts.append(nearest)
        model = self.peaks[0].model
        tops = climb(model, [nearest + free @ (start @ free) for start in starts], free, 1e-9)
        return max(tops, key=lambda point: point.value)

    def test(self, contrasts: Matrix, null: Vector) -> tuple[float, int]:
        """The likelihood-ratio statistic and its degrees of freedom."""
        drop = self.peaks[0].value - self.best_under(contrasts, null, self.peaks).value
        return max(2 * drop, 0.0), int(np.linalg.matrix_rank(contrasts))

    def pvalues(self, null: Vector) -> Vector:
        picks = np.eye(len(null))
        drops = [self.test(picks[[term]], null[[term]])[0] for term in range(len(null))]
        return np.asarray(chdtrc(1, drops))

    def bounds(self, alpha: float) -> Matrix:
        level = self.peaks[0].value - float(chdtri(1, alpha)) / 2
        terms = range(len(self.error))
        return np.array([[self._limit(term, side, level) for side in (-1, 1)] for term in terms])

    def _limit(self, term: int, side: int, level: float) -> float:
        from scipy.optimize import brentq

        row, pick = self.to_terms[term], np.eye(len(self.error))[[term]]
        # Set out from the farthest peak that is high enough, so the interval spans them all.
        inside = max(
            (peak for peak in self.peaks if peak.value > level),
            key=lambda peak: side * float(row @ peak.parameters),
            default=self.peaks[0],
        )
        unit = float(np.linalg.norm(row))
        step = min(2 * self.error[term], unit) if self._simple else unit
        step = max(step, 0 if self._simple else abs(row @ inside.parameters) / 8)

        def best_at(value: float) -> Point:
            return self.best_under(pick, np.array([value]), [inside])

        for doubling in range(DOUBLINGS):
            start = float(row @ inside.parameters)
            end = start + side * step * 2**doubling
            if (found := best_at(end)).value < level:
                return float(
                    brentq(lambda at: best_at(at).value - level, start, end, xtol=1e-7 * step)
                )
            inside = found
        return side * np.inf
