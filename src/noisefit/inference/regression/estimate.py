"""From the final round to an estimate, its covariance and its degrees of freedom."""

from dataclasses import dataclass

import numpy as np

from noisefit.arrays import Mask, Matrix, Vector
from noisefit.inference.regression.course import Course, Round
from noisefit.inference.regression.curvature import bent, local_standin
from noisefit.inference.regression.model import Model
from noisefit.inference.regression.standin import COLLINEAR, StandIn
from noisefit.privacy.measurement import Measurement

LOST_BELOW = 3.0  # noise deviations, for an eigenvalue of the Hessian
MOST_DISTORTION = 0.5  # the variance that the Hessian's noise adds, as a share of the total
MOST_LOADING = 0.05  # the share of a term's length that may lie in lost directions
EXPLAINED = 0.5  # the share of a lost direction that a rare level or collinearity must account for
FEWEST_UNITS = 3.5
LOST_EFFECT = 0.7  # a plausible effect of a lost level, in residual deviations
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

    @classmethod
    def unbounded(cls, values: Vector) -> "Estimate":
        width = len(values)
        unknown, lost = np.full(width, np.nan), np.ones(width, dtype=bool)
        return cls(values, np.zeros((width, width)), unknown, unknown, lost, ~lost)


def estimate(model: Model, course: Course, final: Measurement) -> Estimate:
    width, standin = model.width, course.standin
    measured, to_terms = Round.read(final, width), standin.basis.to_terms(model)
    start, noise = to_terms @ measured.coefficients, measured.hessian.noise_sd
    all_sizes, all_axes = np.linalg.eigh(measured.hessian.array())
    curvature = standin.units @ standin.curvature(measured.coefficients @ standin.terms)
    floors = COLLINEAR * curvature * np.sum((measured.whitening.T @ all_axes) ** 2, axis=0)
    kept = _resolved(all_sizes, noise) & (all_sizes > floors)
    if not kept.any() or not _spares_others(model, course, final, all_axes[:, ~kept]):
        return Estimate.unbounded(start)

    # From here on, coordinates are the Hessian's own kept axes, in which it is diagonal.
    sizes, axes = all_sizes[kept], all_axes[:, kept]
    on_all_axes = to_terms @ measured.whitening.T @ all_axes
    contrasts, left_out = on_all_axes[:, kept], np.sum(on_all_axes[:, ~kept] ** 2, axis=1)
    lost = left_out > MOST_LOADING * np.sum(on_all_axes**2, axis=1)
    score = axes.T @ measured.score.array()
    step = score / sizes
    sampling, doubt = _score_covariance(final, axes, sizes, score, standin.count)
    total = sampling + axes.T @ final.setting("allowance", width, width) @ axes
    rounding = (standin.count * GRID_STEP * measured.score.radius) ** 2 / 12
    total += (measured.score.noise_sd**2 + rounding) * np.eye(len(sizes))
    # The Hessian's noise acts on the true step, whose length includes the estimate's own error.
    length = step @ step + np.diag(total) @ sizes**-2.0
    total += noise**2 / 2 * length / (1 - noise**2 / 2 * np.sum(sizes**-2.0)) * np.eye(len(sizes))

    gains = contrasts / sizes  # each term's response to the score
    variance = np.sum(gains @ total * gains, axis=1)
    share = 1 - np.sum(gains @ sampling * gains, axis=1) / np.maximum(variance, 1e-300)
    units = _units_behind(standin, measured, gains @ axes.T)
    lost |= units < FEWEST_UNITS
    # A variance made from k units' residuals has about (k - 1) / 2 degrees of freedom.
    df = _degrees_of_freedom(gains, sizes, total, doubt, noise)
    df = np.maximum(1 / (1 / df + 2 * (1 - share) ** 2 / np.maximum(units - 1, 1)), 1)
    covariance, runaway = total / np.outer(sizes, sizes), np.zeros(width, dtype=bool)
    if not model.glm.is_linear:
        hessian = measured.unwhitened((all_axes * np.maximum(all_sizes, noise)) @ all_axes.T)
        local = local_standin(standin, measured, hessian, axes, sizes)
        errors = np.sqrt(variance)
        separated = model.plain_levels & _heads_for_infinity(start, contrasts @ step, errors)
        step, covariance, runaway = bent(local, step, covariance, contrasts)
        runaway |= separated
    # A slight loading on a lost direction, beyond what noise gives, lets in some of its effect.
    left_out -= 2 * noise**2 * np.sum(gains**2, axis=1) * np.sum(~kept)
    omitted = np.maximum(left_out, 0) * LOST_EFFECT**2 * np.trace(sampling) / sizes.sum() / width
    covariance = contrasts @ covariance @ contrasts.T + np.diag(omitted)
    return Estimate(start + contrasts @ step, covariance, share, df, lost, runaway & ~lost)


def _resolved(sizes: Vector, noise: float) -> Mask:
    """Which eigenvalues, in rising order, are far enough above the noise to be inverted."""
    clear = sizes > LOST_BELOW * noise
    distortions = noise**2 / 2 * np.cumsum(np.where(clear, sizes, np.inf)[::-1] ** -2.0)[::-1]
    return np.asarray(clear & (distortions < MOST_DISTORTION))


def _spares_others(model: Model, course: Course, final: Measurement, lost_axes: Matrix) -> bool:
    """Whether the terms that don't load on the lost directions can do without them.

    They can if each is a matter of a few rows, or of exact collinearity. Any other direction
    might confound every term, however little the term seems to load on it.
    """
    if not lost_axes.size:
        return True
    whitening = final.setting("whitening", model.width, model.width)
    ridge = whitening @ course.metric(float(final.setting("unit noise")))[1] @ whitening.T
    among_levels = np.linalg.qr(np.linalg.inv(whitening).T[:, model.discrete])[0]
    explained = lost_axes.T @ (ridge + among_levels @ among_levels.T) @ lost_axes
    return bool(np.linalg.eigvalsh(explained)[0] >= EXPLAINED)


def _heads_for_infinity(start: Vector, step: Vector, error: Vector) -> Mask:
    """Where a level has one outcome only, each Newton step adds one to its large coefficient."""
    outward = step * np.sign(start)
    return np.asarray((np.abs(start) > 2) & (1.3 * outward + 2.5 * error > 1) & (outward > 0.4))


def _units_behind(standin: StandIn, measured: Round, gains: Matrix) -> Vector:
    """How many units each term's sampling variance rests on, in effect."""
    curvature = standin.curvature(measured.coefficients @ standin.terms)
    influence = (gains @ measured.whitening @ standin.terms) ** 2 * curvature
    influence /= np.maximum(influence.max(axis=1, keepdims=True), 1e-300)
    return np.asarray(
        (influence @ standin.units) ** 2 / np.maximum(influence**2 @ standin.units, 1e-300)
    )


def _score_covariance(
    final: Measurement, axes: Matrix, sizes: Vector, score: Vector, count: float
) -> tuple[Matrix, float]:
    """The score's sampling covariance, and the variance of the error in one diagonal entry.

    The measured matrix is shrunk toward a multiple of the Hessian by its signal-to-noise ratio.
    """
    spread = final.sum("spread", "gram", len(axes))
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
