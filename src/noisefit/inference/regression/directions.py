"""Which directions the final Hessian can be trusted in, and which terms can do without the rest."""

from dataclasses import dataclass

import numpy as np

from noisefit.arrays import Mask, Matrix, Vector
from noisefit.inference.regression.course import Course, Round
from noisefit.inference.regression.standin import COLLINEAR, StandIn

# An eigenvalue must be this many noise deviations; more if no round before has shown any rows.
LOST_BELOW, LOST_UNSEEN_BELOW = 3.0, 5.0
MOST_DISTORTION = 0.5  # the variance that the Hessian's noise adds, as a share of the total
MOST_LOADING = 0.05  # the share of a term's length that may lie in lost directions
EXPLAINED = 0.5  # the share of a lost direction that levels or collinearity must account for


@dataclass(frozen=True)
class Directions:
    """The Hessian's eigenvalues and eigenvectors, in whitened coordinates."""

    sizes: Vector
    axes: Matrix
    kept: Mask

    @classmethod
    def of(cls, measured: Round, course: Course) -> "Directions":
        sizes, axes = np.linalg.eigh(measured.hessian.array())
        noise, standin = measured.hessian.noise_sd, course.standin
        curvature = standin.units @ standin.curvature(measured.coefficients @ standin.terms)
        collinear = COLLINEAR * curvature * np.sum((measured.whitening.T @ axes) ** 2, axis=0)
        least = noise * (LOST_BELOW if course.rounds else LOST_UNSEEN_BELOW)
        clear = sizes > np.maximum(least, collinear)
        distortions = noise**2 / 2 * np.cumsum(np.where(clear, sizes, np.inf)[::-1] ** -2.0)[::-1]
        return cls(sizes, axes, clear & (distortions < MOST_DISTORTION))

    def spare_some(self, whitening: Matrix, ridge: Matrix, discrete: Mask) -> bool:
        """Whether the terms that don't load on the lost directions can do without them.

        They can if each is a matter of a few rows, or of exact collinearity. Any other direction
        might confound every term, however little the term seems to load on it.
        """
        lost = self.axes[:, ~self.kept]
        among_levels = np.linalg.qr(np.linalg.inv(whitening).T[:, discrete])[0]
        excuses = whitening @ ridge @ whitening.T + among_levels @ among_levels.T
        explained = np.linalg.eigvalsh(lost.T @ excuses @ lost)
        return bool(self.kept.any() and (explained >= EXPLAINED).all())

    def left_out(self, contrasts: Matrix) -> tuple[Vector, Mask]:
        """Each contrast's squared length in the lost directions, and whether that is too much."""
        lengths = np.sum((contrasts @ self.axes[:, ~self.kept]) ** 2, axis=1)
        return lengths, lengths > MOST_LOADING * np.sum(contrasts**2, axis=1)


def units_behind(standin: StandIn, measured: Round, gains: Matrix) -> Vector:
    """How many units each term's sampling variance rests on, in effect."""
    curvature = standin.curvature(measured.coefficients @ standin.terms)
    influence = (gains @ measured.whitening @ standin.terms) ** 2 * curvature
    influence /= np.maximum(influence.max(axis=1, keepdims=True), 1e-300)
    squares = np.maximum(influence**2 @ standin.units, 1e-300)
    return np.asarray((influence @ standin.units) ** 2 / squares)
