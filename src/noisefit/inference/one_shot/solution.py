"""Solving a canonical regression's estimating equation from its noisy sufficient statistic."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from noisefit.arrays import Matrix, Vector
from noisefit.families.canonical import LOG_PARTITIONS, starting_point
from noisefit.families.glm import GLMS
from noisefit.inference import blockwise

RIDGE = 1e-9  # of the starting information: enough to stop a solution that would run off
LOST = 1e-7  # a direction with less of the starting information than this has run off
MOST_ITERATIONS, SOLVED = 60, 1e-9
EVEN = 1e-10  # curvatures this close differ by rounding alone


@dataclass(frozen=True)
class Model:
    family: str
    covariates: Matrix  # whitened; directions by rows
    weights: Vector
    span: tuple[float, float]  # of the outcome

    def products(self, factors: Vector) -> Matrix:
        return blockwise.products(self.covariates, factors)

    @cached_property
    def is_weighted(self) -> bool:
        return bool((self.weights != 1).any())

    @cached_property
    def total(self) -> Vector:
        return self.covariates @ self.weights

    @cached_property
    def gram(self) -> Matrix:
        return self.products(self.weights)


@dataclass(frozen=True)
class Solution:
    model: Model
    coefficients: Vector
    unit: float = 1.0  # a typical eigenvalue of the information at the start
    converged: bool = True

    @cached_property
    def predictor(self) -> Vector:
        return self.coefficients @ self.model.covariates

    @cached_property
    def mean(self) -> Vector:
        return GLMS[self.model.family].mean(self.predictor)

    @cached_property
    def curvature(self) -> Vector:
        return GLMS[self.model.family].curvature(self.mean, self.mean)

    @cached_property
    def information(self) -> Matrix:
        curvature = self.curvature
        if np.ptp(curvature) <= EVEN * curvature[0]:  # as in a linear model, or at the start
            return np.asarray(self.model.gram * curvature[0])
        return self.model.products(self.model.weights * curvature)

    @cached_property
    def covariance(self) -> Matrix:
        """Of the statistic, if the outcomes have the family's variance."""
        model = self.model
        if not model.is_weighted:
            return self.information
        return model.products(model.weights**2 * self.curvature)

    @cached_property
    def inverse(self) -> tuple[Matrix, Matrix]:
        """The information's inverse in the directions that remain, and those that were lost."""
        sizes, axes = np.linalg.eigh(self.information)
        kept = sizes > LOST * self.unit
        return axes[:, kept] / sizes[kept] @ axes[:, kept].T, axes[:, ~kept]

    @cached_property
    def _partition(self) -> float:
        return float(LOG_PARTITIONS[self.model.family](self.predictor) @ self.model.weights)

    def objective(self, statistic: Vector, ridge: float) -> float:
        pull = ridge / 2 * self.coefficients - statistic
        return self._partition + float(self.coefficients @ pull)


def solve(model: Model, statistic: Vector, ridge: float = 0.0) -> Solution:
    """Damped Newton steps. If no coefficients give the statistic, those that give the nearest
    possible one run off in some directions, and the others are still found."""
    start, mean = starting_point(model.family, statistic, model.total, model.gram, model.span)
    glm, level = GLMS[model.family], np.array([mean])
    unit = float(np.trace(model.gram) / len(start) * glm.curvature(level, level)[0])
    here, ridge = Solution(model, start, unit), max(ridge, RIDGE * unit)
    if glm.is_linear:
        return here
    for _ in range(MOST_ITERATIONS):
        gap = statistic - model.covariates @ (model.weights * here.mean) - ridge * here.coefficients
        step = np.linalg.lstsq(here.information + ridge * np.eye(len(gap)), gap)[0]
        if gap @ step < SOLVED * unit:
            return Solution(model, here.coefficients + step, unit)
        height = here.objective(statistic, ridge)
        for length in 0.25 ** np.arange(20):
            tried = Solution(model, here.coefficients + length * step, unit)
            if tried.objective(statistic, ridge) < height:
                break
        else:
            break
        here = tried
    return Solution(model, here.coefficients, unit, converged=False)
