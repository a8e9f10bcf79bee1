"""From the final round to an estimate, its covariance and its degrees of freedom."""

from dataclasses import dataclass

import numpy as np

from noisefit.arrays import Mask, Matrix, Vector
from noisefit.inference.regression.course import Course, Round
from noisefit.inference.regression.curvature import bent, local_standin
from noisefit.privacy.measurement import Measurement, NoisySum

LOST_BELOW = 2.5  # noise deviations, for an eigenvalue of the Hessian
MOST_DISTORTION = 0.5  # the variance that the Hessian's noise adds, as a share of the total
MOST_LOADING = 0.05  # the share of a term's length that may lie in lost directions
EXPLAINED = 0.5  # the share of a lost direction that a rare level or collinearity must account for
TRACE_DOUBT = 0.25  # relative error of the score's total variance as read from a histogram
GRID_STEP = 2.0**-18  # of a sum, relative to its radius


@dataclass(frozen=True)
class Estimate:
    """In the terms' own coordinates. The covariance means nothing for an unbounded term."""

    values: Vector
    covariance: Matrix
    noise_share: Vector
    df: Vector
    lost: Mask  # too little information in the Hessian
    runaway: Mask  # too close to separation


def estimate(course: Course, final: Measurement, to_terms: Matrix) -> Estimate:
    width = len(to_terms)
    measured = Round.read(final, width)
    contrasts = to_terms @ measured.whitening.T  # terms by whitened coordinates
    start = to_terms @ measured.coefficients
    sizes, axes = np.linalg.eigh(measured.hessian.array())
    noise = measured.hessian.noise_sd
    kept = _resolved(sizes, noise)
    lost = _lost_terms(
        contrasts, axes[:, ~kept], measured, course, float(final.setting("unit noise"))
    )
    if lost.all():
        unknown = np.full(width, np.nan)
        return Estimate(start, np.zeros((width, width)), unknown, unknown, lost, ~lost)

    # From here on, coordinates are the Hessian's own kept axes, in which it is diagonal.
    sizes, axes, whole = sizes[kept], axes[:, kept], np.maximum(sizes, noise)
    score = axes.T @ measured.score.array()
    step = score / sizes
    spread = final.sum("spread", "gram", width)
    sampling, doubt = _score_covariance(spread, axes, sizes, score, course.standin.count, final)
    rounding = (course.standin.count * GRID_STEP * measured.score.radius) ** 2 / 12
    added = measured.score.noise_sd**2 + rounding
    allowance = axes.T @ final.setting("allowance", width, width) @ axes
    variances = (np.diag(sampling + allowance) + added) / sizes**2
    distortion = noise**2 / 2 * np.sum(sizes**-2.0)
    added += noise**2 / 2 * (step @ step + variances.sum()) / (1 - distortion)
    total = sampling + allowance + added * np.eye(len(sizes))

    contrasts = contrasts @ axes
    gains = contrasts / sizes  # each term's response to the score
    variance = np.sum(gains @ total * gains, axis=1)
    share = 1 - np.sum(gains @ sampling * gains, axis=1) / np.maximum(variance, 1e-300)
    df = _degrees_of_freedom(gains, sizes, total, doubt, noise)
    covariance, runaway = total / np.outer(sizes, sizes), np.zeros(width, dtype=bool)
    if not course.standin.glm.is_linear:
        all_axes = np.linalg.eigh(measured.hessian.array())[1]
        hessian = measured.unwhitened((all_axes * whole) @ all_axes.T)
        local = local_standin(course.standin, measured, hessian, axes, sizes)
        step, covariance, runaway = bent(local, step, covariance, contrasts)
    return Estimate(
        start + contrasts @ step,
        contrasts @ covariance @ contrasts.T,
        share,
        df,
        lost,
        runaway & ~lost,
    )


def _resolved(sizes: Vector, noise: float) -> Mask:
    """Which eigenvalues, in rising order, are far enough above the noise to be inverted."""
    clear = sizes > LOST_BELOW * noise
    distortions = noise**2 / 2 * np.cumsum(np.where(clear, sizes, np.inf)[::-1] ** -2.0)[::-1]
    return np.asarray(clear & (distortions < MOST_DISTORTION))


def _lost_terms(
    contrasts: Matrix, lost_axes: Matrix, measured: Round, course: Course, unit_noise: float
) -> Mask:
    """The terms that depend on a lost direction.

    Leaving out a rare level or an exact collinearity spares the other terms. Any other direction
    might confound every one of them, however little they seem to load on it.
    """
    directions = measured.whitening.T @ lost_axes
    explained = np.linalg.eigvalsh(directions.T @ course.ridge(unit_noise) @ directions)
    if explained.min(initial=1.0) < EXPLAINED:
        return np.ones(len(contrasts), dtype=bool)
    loading = np.sum((contrasts @ lost_axes) ** 2, axis=1) / np.sum(contrasts**2, axis=1)
    return np.asarray(loading > MOST_LOADING)


def _score_covariance(
    spread: NoisySum, axes: Matrix, sizes: Vector, score: Vector, count: float, final: Measurement
) -> tuple[Matrix, float]:
    """The score's sampling covariance, and the variance of the error in one diagonal entry.

    The measured matrix is shrunk toward a multiple of the Hessian by its signal-to-noise ratio.
    """
    values, noise, width = axes.T @ spread.array() @ axes, spread.noise_sd**2, len(sizes)
    shape = sizes / sizes.sum()
    total, unsure = shape @ np.diag(values) / (shape @ shape), noise / (shape @ shape)
    if (guess := float(final.setting("score variance"))) > 0:
        doubted = (TRACE_DOUBT * guess) ** 2 + max((total - guess) ** 2 - 4 * unsure, 0)
        trust = doubted / (doubted + unsure)
        total, unsure = guess + trust * (total - guess), trust * unsure
    target = max(total, 0) * np.diag(shape)
    free = width * (width + 1) / 2 - 1
    gap = values - np.diag(shape) * np.trace(values)
    # However much the gap looks like noise, the terms' variances may differ by about half.
    signal = max(np.sum(gap**2) / max(free, 1) - noise, (0.3 * total / width) ** 2)
    trust = signal / (signal + noise) if free else 0.0
    centring = np.outer(score, score) / count if width == 1 else 0
    spreads, turns = np.linalg.eigh(target + trust * gap - centring)
    return (turns * np.maximum(spreads, 0)) @ turns.T, trust * noise + unsure / width**2


def _degrees_of_freedom(
    gains: Matrix, sizes: Vector, total: Matrix, doubt: float, hessian_noise: float
) -> Vector:
    """Satterthwaite's, for a variance made from a noisy covariance and a noisy Hessian."""
    lengths, pulls = np.sum(gains**2, axis=1), gains @ total / sizes
    variance = np.sum(gains @ total * gains, axis=1)
    through_hessian = lengths * np.sum(pulls**2, axis=1) + np.sum(gains * pulls, axis=1) ** 2
    wobble = doubt * lengths**2 + 2 * hessian_noise**2 * through_hessian
    with np.errstate(all="ignore"):
        return np.asarray(np.clip(np.nan_to_num(2 * variance**2 / wobble, nan=1e9), 4, 1e9))
