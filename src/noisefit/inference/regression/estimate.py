"""From the final round to an estimate, its covariance and its degrees of freedom."""

from dataclasses import dataclass

import numpy as np

from noisefit.arrays import Mask, Matrix, Vector
from noisefit.inference.regression.course import Course, Round
from noisefit.inference.regression.curvature import Local
from noisefit.inference.regression.directions import Directions, units_behind
from noisefit.inference.regression.model import Model
from noisefit.inference.regression.separation import flattens_out, heads_for_infinity
from noisefit.inference.regression.variance import ScoreVariance
from noisefit.privacy.measurement import Measurement

FEWEST_UNITS = 3.5  # behind a term: the residuals of fewer say nothing of its variance
LOST_EFFECT = 0.7  # a plausible effect of a lost level, in residual deviations


@dataclass(frozen=True)
class Estimate:
    """In the terms' own coordinates. The covariance means nothing for an unbounded term."""

    values: Vector
    covariance: Matrix
    noise_share: Vector
    df: Vector
    lost: Mask  # too little information in the Hessian
    runaway: Mask  # too close to separation

    @classmethod
    def unbounded(cls, values: Vector) -> "Estimate":
        width = len(values)
        unknown, lost = np.full(width, np.nan), np.ones(width, dtype=bool)
        return cls(values, np.zeros((width, width)), unknown, unknown, lost, ~lost)


def estimate(model: Model, course: Course, final: Measurement) -> Estimate:
    """One Newton step from the final round's coefficients, with a sandwich covariance."""
    standin, measured = course.standin, Round.read(final, model.width)
    to_terms = standin.basis.to_terms(model)
    start, contrasts = to_terms @ measured.coefficients, to_terms @ measured.whitening.T
    directions = Directions.of(measured, course)
    if not directions.kept.all():
        ridge = course.metric(float(final.setting("unit noise")))[1]
        if not directions.spare_some(measured.whitening, ridge, model.discrete):
            return Estimate.unbounded(start)
    left_out, lost = directions.left_out(contrasts)

    # From here on, coordinates are the Hessian's own kept axes, in which it is diagonal.
    sizes, axes = directions.sizes[directions.kept], directions.axes[:, directions.kept]
    contrasts = contrasts @ axes
    step, gains = axes.T @ measured.score.array() / sizes, contrasts / sizes
    variance = ScoreVariance.of(final, axes, sizes, standin.count)
    units = units_behind(standin, measured, gains @ axes.T)
    lost |= units < FEWEST_UNITS
    covariance, runaway = variance.total / np.outer(sizes, sizes), np.zeros_like(lost)
    if not model.glm.is_linear:
        errors = np.sqrt(variance.of_terms(gains))
        runaway = model.plain_levels & heads_for_infinity(start, contrasts @ step, errors)
        local = Local.of(standin, measured, directions, step)
        runaway |= flattens_out(local, covariance, contrasts)
        step, covariance = local.move, local.carried(covariance)

    # A slight loading on a lost direction, beyond what noise gives, lets in some of its effect.
    left_out -= 2 * variance.hessian_noise**2 * np.sum(gains**2, axis=1) * np.sum(~directions.kept)
    effect = LOST_EFFECT**2 * np.trace(variance.sampling) / sizes.sum() / model.width
    return Estimate(
        start + contrasts @ step,
        contrasts @ covariance @ contrasts.T + np.diag(np.maximum(left_out, 0) * effect),
        1 - variance.sampling_share(gains),
        variance.degrees_of_freedom(gains, units),
        lost,
        runaway & ~lost,
    )
