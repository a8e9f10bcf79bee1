"""A family whose values are clamped to a box before their statistic is taken."""

import numpy as np

from noisefit.arrays import Matrix, Vector
from noisefit.families.exponential import Box, ExponentialFamily, matching

POINTS_AT_ONCE = 2**10  # divided by the squared size of the statistic, which bounds the memory


class Censored(ExponentialFamily):
    """Solves E[statistic(clipped x)] = mean under the model, which corrects for clipping.

    The terms are those of the values clamped to `declared`, as clamping is never corrected for.
    """

    def __init__(self, base: ExponentialFamily, clipped: Box, declared: Box) -> None:
        self.base, self._clipped, self._declared = base, clipped, declared
        self.title, self.terms, self.limits = base.title, base.terms, base.limits
        self.natural_terms, self.is_whole = base.natural_terms, base.is_whole

    def statistic(self, data: Matrix) -> Matrix:
        return self.base.statistic(clamped(data, self._clipped))

    def natural(self, means: Matrix) -> Matrix:
        least, greatest = self.base.span(self._clipped).T
        possible = ((least < means) & (means < greatest)).all(axis=1, keepdims=True)
        return matching(self._moments, means, self.base.natural(np.where(possible, means, np.nan)))

    def covariance(self, natural: Matrix) -> Matrix:
        return self._moments(natural)[2]

    def usual(self, means: Matrix) -> Matrix:
        return self.base.usual(self.unclipped(means))

    def reported_natural(self, means: Matrix) -> Matrix:
        return self.base.reported_natural(self.unclipped(means))

    def unclipped(self, means: Matrix) -> Matrix:
        """The mean that the statistic would have had with no clipping."""
        natural = self.natural(means)
        found = Censored(self.base, self._declared, self._declared)._moments(natural)[0]
        # Noise can take a mean outside the base's own range, where no correction is defined.
        return np.where(self.base.contains(means)[:, None], found, means)

    def inner(self, mean: Vector, margin: Vector) -> Vector:
        evenly = self.base.statistic(self.base.probes(self._clipped)).mean(axis=1)
        return np.asarray(self._moments(self.base.natural(evenly[None]))[0][0])

    def nodes(self, natural: Matrix) -> tuple[Matrix, Matrix]:
        return self.base.nodes(natural)

    def sample(self, natural: Vector, count: int, rng: np.random.Generator) -> Matrix:
        return clamped(self.base.sample(natural, count, rng), self._clipped)

    def _moments(self, natural: Matrix) -> tuple[Matrix, Matrix, Matrix]:
        runs = np.array_split(natural, 1 + len(natural) * self.size**2 // POINTS_AT_ONCE)
        parts = [self._integrated(run) for run in runs if len(run)]
        mean, jacobian, covariance = map(np.concatenate, zip(*parts, strict=True))
        return mean, jacobian, covariance

    def _integrated(self, natural: Matrix) -> tuple[Matrix, Matrix, Matrix]:
        values, weights = self.base.nodes(natural)
        clipped = self.statistic(values).swapaxes(0, 1)
        mean = clipped @ weights[:, :, None]
        weighted = (clipped - mean) * weights[:, None, :]
        jacobian = weighted @ self.base.statistic(values).transpose(1, 2, 0)
        return mean[..., 0], jacobian, weighted @ (clipped - mean).mT


def clamped(data: Matrix, box: Box) -> Matrix:
    return np.asarray(np.clip(data.T, *box.T)).T
