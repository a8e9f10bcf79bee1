"""Clipping radii that can be read off the stand-in or a coarse histogram."""

from math import log2

import numpy as np

from noisefit.arrays import Indices, Vector
from noisefit.inference.regression.standin import StandIn
from noisefit.kernels.kernel import kernel
from noisefit.kernels.language import lanes
from noisefit.steward.mechanisms.regression.final import spare_radius
from noisefit.steward.mechanisms.regression.frame import Frame, largest_residual

LOST_MASS = 0.04  # what a pilot may clip away: it only has to land near the answer
HESSIAN_NOISE = 0.1  # in spectral norm, that the final Hessian can bear
OBSERVED_SPREAD = 2.0  # a gamma's Hessian varies with the outcome, which the stand-in leaves out


def radius_losing(norms: Vector, masses: Vector, share: float = LOST_MASS) -> float:
    """The radius at which scaling each mass by min(1, radius / norm) loses this share of them."""
    order = np.argsort(norms)[::-1]
    order = order[masses[order] > 0]
    norms, masses = norms[order], masses[order]
    above, slopes = np.cumsum(masses), np.cumsum(masses / norms)
    return float(np.max((above - share * above[-1]) / slopes))


def hessian_norms(frame: Frame, standin: StandIn) -> Vector:
    leverage = np.sum((frame.whitening @ standin.terms) ** 2, axis=0)
    return np.asarray(standin.curvature(frame.coefficients @ standin.terms) * leverage)


def hessian_radius(frame: Frame, standin: StandIn, lost: float = LOST_MASS) -> float:
    norms = hessian_norms(frame, standin)
    return radius_losing(norms, norms * standin.units, lost) * (
        OBSERVED_SPREAD if standin.glm.is_curved_by_outcome else 1
    )


def final_hessian_radius(frame: Frame, standin: StandIn, noise: float, cap: float) -> float:
    """It grows with the count, so that clipping and noise both fade. The cap leaves it room."""
    harmless = HESSIAN_NOISE * standin.count / (noise * np.sqrt(2 * frame.model.width))
    needed = hessian_radius(frame, standin, LOST_MASS / 2)
    if (slack := harmless / needed) > 1:
        needed = min(hessian_radius(frame, standin, LOST_MASS / 2 / slack**2), harmless)
    slack = harmless / needed
    return float(min(1.15 * needed * max(slack**0.4, min(slack, 1.25), 1), spare_radius(cap)))


def event_radius(frame: Frame, standin: StandIn) -> float:
    """A radius that holds a rare yes, or a rare count of one: no outlier, though too few to see."""
    model, mean = frame.model, standin.glm.mean(frame.coefficients @ standin.terms)
    if model.has_bounded_residual:
        residuals = largest_residual(model, mean)
    elif not model.glm.has_dispersion and standin.units @ mean < standin.count:
        residuals = np.minimum(largest_residual(model, mean), 1)
    else:
        return 0.0
    norms = standin.weight * residuals * np.linalg.norm(frame.whitening @ standin.terms, axis=0)
    return radius_losing(norms, hessian_norms(frame, standin) * standin.units)


def log_bins(norms: Vector, lowest: float, per_octave: int, count: int) -> Indices:
    """Bin k starts at `lowest` · 2^(k / per_octave). The ends take all that lies beyond them."""
    bins = np.empty(len(norms), np.intp)
    _to_bins(np.log2(norms), log2(lowest), float(per_octave), count - 1.0, bins)
    return bins


@kernel
def _to_bins(octaves: Vector, start: float, per_octave: float, last: float, bins: Indices) -> None:
    for at in lanes(len(bins)):
        bins[at] = np.fmin(np.fmax((octaves[at] - start) * per_octave, 0.0), last)
