"""Where the population's mean statistic may lie, and what that leaves for each parameter.

The noisy mean is nearly normal even where a parameter is not. So an interval is the range of its
parameter over an ellipsoid of means, which makes it one-sided or unbounded just when the
ellipsoid leaves the family's range.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from noisefit.arrays import Mask, Matrix, Vector
from noisefit.families.exponential import ExponentialFamily
from noisefit.inference.distribution.evidence import Evidence
from noisefit.inference.roots import positive_root

STEP = 1e-3  # of a standard error, for derivatives
INSET = 0.05  # standard deviations of noise by which a mean outside the range is moved within it
FAN = np.exp(1j * np.pi * np.arange(-11, 12) / 24)  # the worst gap loses 0.2% of a radius
SIDES = np.array([-1.0, 1.0])


@dataclass(frozen=True)
class Region:
    family: ExponentialFamily
    evidence: Evidence

    @cached_property
    def is_outside(self) -> bool:
        return not self.family.contains(self.evidence.mean[None])[0]

    @cached_property
    def anchor(self) -> Vector:
        """The noisy mean, or a point just within the range if that is outside it."""
        mean = self.evidence.mean
        if not self.is_outside:
            return mean
        margin = np.maximum(np.linalg.norm(self.evidence.noise[1:], axis=1), 1e-12)
        way = self.family.inner(mean, margin) - mean
        parts = np.append(0, np.geomspace(1e-18, 1, 31))
        for _ in range(3):
            inside = np.append(self.family.contains(mean + parts[1:-1, None] * way), True)
            first = int(inside.argmax()) + 1
            parts = np.linspace(parts[first - 1], parts[first], 17)
        return np.asarray(mean + min(parts[-1] + INSET / np.abs(way / margin).max(), 1) * way)

    @cached_property
    def natural(self) -> Vector:
        return np.asarray(self.family.natural(self.anchor[None])[0])

    @cached_property
    def model_covariance(self) -> Matrix:
        """Of the mean, from sampling alone, if the family is right."""
        return np.asarray(self.family.covariance(self.natural[None])[0] / self.evidence.units)

    @cached_property
    def root(self) -> Matrix:
        """Maps the unit ball to the ellipsoid of one standard error."""
        noise = self.evidence.noise[1:] @ self.evidence.noise[1:].T
        sampling = self.model_covariance
        scale = np.sqrt(np.diag(noise + sampling))
        if self.evidence.spread is not None:
            measured = positive_root(self.evidence.spread.covariance, scale)
            sampling = measured @ measured.T + sampling / self.evidence.units
        return positive_root(noise + sampling + np.diag(1e-14 * scale**2), scale)

    def most_likely(self) -> Vector:
        """The mean that maximises the saddlepoint likelihood of the noisy statistic.

        Within the range that is the noisy mean, moved by the slope of the likelihood's
        determinant; the move vanishes with the noise. Outside, it is the nearest possible mean.
        """
        mean, whiten = self.evidence.mean, np.linalg.inv(self.root).astype(float)
        if self.is_outside:
            return self._nearest(whiten)
        family, noise = self.family, whiten @ self.evidence.noise[1:]
        slope = np.zeros(len(mean))
        for row in whiten:
            variances = family.variance(np.vstack([mean, mean + STEP * self.root.T]), row)
            slope += np.nan_to_num(variances[1:] - variances[0]) / (STEP * self.evidence.units)
        move = -0.5 * noise @ noise.T @ slope
        move /= max(float(np.linalg.norm(move)), 1)  # an expansion is good for one standard error
        moved = mean + self.root @ move
        return np.asarray(moved if family.contains(moved[None])[0] else mean)

    def _nearest(self, whiten: Matrix) -> Vector:
        """A search in shrinking clouds, which needs no description of the range's edge."""
        best, mean = self.anchor, self.evidence.mean
        cloud = np.random.default_rng(0).standard_normal((64, len(mean))) @ self.root.T
        for size in np.linalg.norm(whiten @ (best - mean)) * np.geomspace(0.5, 1e-3, 16):
            tried = np.vstack([best, best + size * cloud / np.sqrt(len(mean))])
            distances = np.linalg.norm((tried - mean) @ whiten.T, axis=1)
            best = tried[np.where(self.family.contains(tried), distances, np.inf).argmin()]
        return best


@dataclass(frozen=True)
class Terms:
    """Some functions of the mean, over a region."""

    region: Region
    of: Callable[[Matrix], Matrix]
    limits: Matrix

    @cached_property
    def at_anchor(self) -> Vector:
        return np.asarray(self.of(self.region.anchor[None])[0])

    @cached_property
    def at_mean(self) -> Vector:
        if not self.region.is_outside:
            return self.at_anchor
        return np.asarray(self.of(self.region.evidence.mean[None])[0])

    @cached_property
    def at_limit(self) -> Mask:
        return ~((self.limits[:, 0] < self.at_mean) & (self.at_mean < self.limits[:, 1]))

    @cached_property
    def slopes(self) -> Matrix:
        """Terms by the region's axes, for a move of one standard error."""
        moves = STEP * self.region.root.T
        sides = np.stack([self.of(self.region.anchor + side * moves) for side in SIDES])
        changes = (sides - self.at_anchor) * SIDES[:, None, None]
        usable = np.isfinite(changes)
        return np.asarray(np.where(usable, changes, 0).sum(0) / usable.sum(0).clip(1) / STEP).T

    @cached_property
    def axes(self) -> Matrix:
        """For each term, the unit vector along which it rises fastest."""
        scaled = self.slopes / np.abs(self.slopes).max(axis=1, keepdims=True)
        scaled[~np.isfinite(scaled)] = 1.0
        return np.asarray(scaled / np.linalg.norm(scaled, axis=1, keepdims=True))

    @cached_property
    def contrasts(self) -> Matrix:
        """Each term's linear approximation, scaled to have a variance near one."""
        return np.asarray(self.axes @ np.linalg.inv(self.region.root))

    @cached_property
    def model_moves(self) -> Matrix:
        """The moves of the mean by which sampling would likeliest raise each contrast by one."""
        moves = self.contrasts @ self.region.model_covariance
        return np.asarray(moves / np.sum(moves * self.contrasts, axis=1, keepdims=True))

    @cached_property
    def rays(self) -> Matrix:
        """For each term, the moves along which its extremes are sought: a fan in a plane, and
        otherwise the steepest by the measured variance and by the model's."""
        if self.axes.shape[1] != 2:
            return np.stack([self.axes @ self.region.root.T, self.model_moves], axis=1)
        turned = (self.axes[:, :1] + 1j * self.axes[:, 1:]) * FAN
        return np.asarray(np.stack([turned.real, turned.imag], axis=-1) @ self.region.root.T)

    def ends(self, radii: Matrix) -> Matrix:
        """Terms by (lower, upper), over ellipsoids of these radii."""
        found = self._extremes(self.region.evidence.mean, radii)
        if self.at_limit.any():  # the ellipsoid may miss the range, and leave an empty interval
            found = np.where(
                self.at_limit[:, None],
                np.maximum(found, self._extremes(self.region.anchor, radii)),
                found,
            )
        known = np.isfinite(radii) & self.slopes.any(axis=1, keepdims=True)
        return np.asarray(
            np.clip(np.where(known, found, np.inf).T * SIDES[:, None], *self.limits.T).T
        )

    def _extremes(self, centre: Vector, radii: Matrix) -> Matrix:
        """Minus the least value, and the greatest."""
        terms, size = self.axes.shape
        lengths = np.where(np.isfinite(radii), radii, 0) * SIDES
        points = centre + lengths[:, :, None, None] * self.rays[:, None]
        values = self.of(points.reshape(-1, size)).reshape(terms, 2, -1, terms)
        values = values[range(terms), :, :, range(terms)] * SIDES[:, None]
        # Where a term is undefined, it has run off on the side of the anchor that the point is on.
        beyond = (
            np.einsum("tsrd,td->tsr", points - self.region.anchor, self.contrasts) * SIDES[:, None]
        )
        escaped = np.where((beyond > 0) | np.isfinite(self.at_mean)[:, None, None], np.inf, -np.inf)
        return np.asarray(np.where(np.isnan(values), escaped, values).max(axis=2))
