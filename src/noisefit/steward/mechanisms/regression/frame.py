"""Each unit's score and Hessian at public coefficients, computed from that unit alone."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from noisefit.arrays import Matrix, Vector
from noisefit.inference.regression.course import Course
from noisefit.inference.regression.model import Basis, Model
from noisefit.kernels.language import formula, larger
from noisefit.privacy.query import Part
from noisefit.privacy.units import Units, squared_norms
from noisefit.steward.mechanisms.regression.exact import ExactMap, coarsened

OUT_OF_STEP = 2.0  # how much harder than its score a unit's Hessian may be clipped
MOST_CORNERS = 2**10

T = TypeVar("T")


@dataclass(frozen=True)
class Frame:
    """Coefficients and a whitening, on grids so coarse that their products with a row are exact.

    An inexact matrix product would differ in its last bits with the row's place in the batch.
    """

    model: Model
    basis: Basis
    coefficients: Vector
    whitening: Matrix
    score_scale: float  # a rough size of one unit's score

    @classmethod
    def at(cls, model: Model, course: Course, unit_noise: float, score_scale: float) -> "Frame":
        basis = course.standin.basis
        maps = np.vstack([course.coefficients, course.whitening(unit_noise)])
        maps = coarsened(maps, model, basis)
        return cls(model, basis, maps[0], maps[1:], score_scale)

    @property
    def settings(self) -> dict[str, ArrayLike]:
        return {
            "centre": self.basis.centre,
            "scale": self.basis.scale,
            "coefficients": self.coefficients,
            "whitening": self.whitening,
        }

    def evaluate(self, units: Units) -> "Evaluated":
        model, (mapped, leverage) = self.model, self._mapping(units)
        outcome, mean = model.design.outcome.values(units.columns), model.glm.mean(mapped[0])
        weight = None if model.weight is None else units.columns[model.weight]
        return Evaluated(self, units, mapped[1:], leverage, outcome, mean, weight)

    def caps(self) -> tuple[float, float]:
        """The largest norms of a score and of a Hessian that the bounds allow."""
        model = self.model
        if model.by_person:
            return np.inf, np.inf
        box = self.basis.standardised(model.spans)
        middle, half = box.mean(axis=1), np.ptp(box, axis=1) / 2
        varying = np.flatnonzero(half)
        if 2 ** len(varying) <= MOST_CORNERS:
            bits = np.arange(2 ** len(varying))[:, None] >> np.arange(len(varying)) & 1
            signs = 2.0 * bits - 1
            corners = (
                middle @ self.whitening.T + (signs * half[varying]) @ self.whitening.T[varying]
            )
            length = np.linalg.norm(corners, axis=1).max()
        else:
            spread = np.sqrt(half @ np.abs(self.whitening.T @ self.whitening) @ half)
            length = np.linalg.norm(self.whitening @ middle) + spread
        swing = np.abs(self.coefficients) @ half * np.array([-1, 0, 1])
        means = model.glm.mean(self.coefficients @ middle + swing)
        means = np.append(means, np.clip(0.5, means[0], means[-1]))  # where a logit curves most
        outcomes = np.array([[model.design.outcome.low], [model.design.outcome.high]])
        weight = 1.0 if model.weight is None else model.declared[model.weight].high  # type: ignore[union-attr]
        length *= 1.001  # a row's terms are rounded
        score = weight * length * np.abs(model.glm.residual(outcomes, means)).max()
        return float(score), float(weight * length**2 * model.glm.curvature(outcomes, means).max())

    @cached_property
    def _mapping(self) -> ExactMap:
        return ExactMap.of(self.model, self.basis, np.vstack([self.coefficients, self.whitening]))


class _once(Generic[T]):
    """A `cached_property` without Python 3.11's lock, for which all threads would queue."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, instance: object, owner: object = None) -> T:
        if instance is None:  # as when documentation is collected
            return self  # type: ignore[return-value]
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value


@dataclass(frozen=True, repr=False)
class Evaluated:
    """A batch in whitened coordinates. Norms are by unit; everything else is by row."""

    frame: Frame
    units: Units
    whitened: Matrix
    leverage: Vector  # their squared norm
    outcome: Vector
    mean: Vector
    weight: Vector | None

    def weighted(self, values: Vector) -> Vector:
        return values if self.weight is None else values * self.weight

    @_once
    def residual(self) -> Vector:
        return self.frame.model.glm.residual(self.outcome, self.mean)

    @_once
    def curvature(self) -> Vector:
        return self.weighted(self.frame.model.glm.curvature(self.outcome, self.mean))

    @_once
    def score(self) -> Part:
        residual = self.weighted(self.residual)
        if self.units.sizes is None:
            return Part(self.whitened, residual)
        return Part(self.units.total(self.whitened * residual, self.frame.score_scale))

    @_once
    def score_norm(self) -> Vector:
        if self.units.sizes is None:
            return np.asarray(np.abs(self.score.scale) * np.sqrt(self.leverage))
        return np.sqrt(squared_norms(self.score.values))

    @_once
    def hessian_norm(self) -> Vector:
        return self.units.total(self.curvature * self.leverage)

    def potential_norm(self) -> Vector:
        """The largest score that each unit could have had, with any outcome."""
        residual = largest_residual(self.frame.model, self.mean)
        return self.units.total(
            self.weighted(residual) * np.sqrt(self.leverage), self.frame.score_scale
        )

    @_once
    def expected_norm(self) -> Vector:
        """Of the Hessian, were each outcome at its mean."""
        if not self.frame.model.glm.is_curved_by_outcome:
            return self.hessian_norm
        curvature = self.weighted(self.frame.model.glm.curvature(self.mean, self.mean))
        return self.units.total(curvature * self.leverage)

    def scaled_score(self, factors: Vector) -> Part:
        return Part(self.score.values, self.score.scale * factors)

    def scaled_hessian(self, factors: Vector) -> Part:
        return Part(self.whitened, np.sqrt(self.curvature * self.units.to_rows(factors)))


@formula
def clipping_factor(norm: Vector, radius: Vector | float) -> Vector:
    factor: Vector = radius / larger(norm, radius)
    return factor


@formula
def down_weight(expected_norm: Vector, hessian_radius: float) -> Vector:
    """For the score of a unit whose Hessian is clipped hard, so that the two stay in step."""
    # A little apart, a row's bias from a smaller weight is the worse evil; far apart, it isn't.
    most = larger((OUT_OF_STEP + 0.5) * hessian_radius - expected_norm / 4, hessian_radius)
    return clipping_factor(expected_norm, most)


def largest_residual(model: Model, mean: Vector) -> Vector:
    low, high = np.asarray(model.design.outcome.low), np.asarray(model.design.outcome.high)
    return np.asarray(np.maximum(-model.glm.residual(low, mean), model.glm.residual(high, mean)))
