"""Carrying one Newton step, and its covariance, through a model that is not linear."""

from dataclasses import dataclass, replace

import numpy as np

from noisefit.arrays import Matrix, Vector
from noisefit.inference.regression.course import Round
from noisefit.inference.regression.directions import Directions
from noisefit.inference.regression.standin import STRAIGHT, StandIn, floored, root

CORRECTION_DOUBT = 0.3  # the stand-in's correction to the step may be off by this share of itself
FAR = 2.5  # a shift in a linear predictor beyond which the stand-in's curvature isn't trusted
DRAWS = 24


@dataclass(frozen=True)
class Local:
    """The stand-in about the final round's coefficients, on the Hessian's kept axes.

    Its first term is the linear predictor there, and its Hessian in the others is the measured one.
    """

    standin: StandIn
    step: Vector  # Newton's
    move: Vector  # what has, on the stand-in, the effect that the step would have if it were linear
    before: Matrix  # the Hessian before the move
    after_inverse: Matrix

    @classmethod
    def of(cls, standin: StandIn, measured: Round, directions: Directions, step: Vector) -> "Local":
        sizes = np.maximum(directions.sizes, measured.hessian.noise_sd)
        hessian = measured.unwhitened((directions.axes * sizes) @ directions.axes.T)
        standin = standin.matched(measured.coefficients, hessian)
        predictor = measured.coefficients @ standin.terms
        scales = np.sqrt(sizes[directions.kept])[:, None]
        terms = directions.axes[:, directions.kept].T @ measured.whitening @ standin.terms / scales
        own = (terms * (standin.units * standin.curvature(predictor))) @ terms.T
        spreads, turns = np.linalg.eigh(floored(own))
        terms = scales * ((turns / np.sqrt(spreads)) @ turns.T @ terms)
        standin = replace(standin, terms=np.vstack([predictor, terms]))

        origin, *others = np.eye(len(step) + 1)
        move = standin.move(origin, np.append(0.0, step), np.transpose(others))
        before, curved = (standin.hessian(place)[1:, 1:] for place in (origin, origin + move))
        after = floored(STRAIGHT * before + (1 - STRAIGHT) * curved)
        return cls(standin, step, move[1:], before, np.asarray(np.linalg.inv(after), dtype=float))

    @property
    def terms(self) -> Matrix:
        return self.standin.terms[1:]

    @property
    def predictor(self) -> Vector:
        """Each row's, after the move."""
        return np.asarray(self.standin.terms[0] + self.move @ self.terms)

    def score_drop(self, shifts: Matrix) -> Matrix:
        """What each row's residuals lose when its predictor is shifted on from the move."""
        return self.standin.score_drop(np.append(1.0, self.move), shifts)

    def carried(self, covariance: Matrix) -> Matrix:
        """The move's covariance, from the step's."""
        slope = self.after_inverse @ self.before
        carried = slope @ covariance @ slope.T
        correction = CORRECTION_DOUBT * (self.move - self.step)
        return np.asarray(carried + self._remainder(carried) + np.outer(correction, correction))

    def _remainder(self, covariance: Matrix) -> Matrix:
        """Half the second moment of what a Newton step leaves, over errors of this covariance."""
        frozen = np.random.RandomState(0)  # NumPy never changes this stream
        draws = frozen.standard_normal((DRAWS, len(covariance))) @ root(covariance).T
        shifts = np.clip(draws @ self.terms, -FAR, FAR)
        linear = shifts * (self.standin.units * self.standin.curvature(self.predictor))
        left = (self.score_drop(shifts) - linear) @ self.terms.T @ self.after_inverse
        return np.asarray(left.T @ left / (2 * DRAWS))
