"""Choosing the final round's radii from a careful look at the largest scores."""

from math import log2, sqrt

import numpy as np

from noisefit.inference.regression.margins import Margin, denoised
from noisefit.inference.regression.standin import StandIn
from noisefit.privacy.measurement import Measurement
from noisefit.privacy.query import Block, Part, Query
from noisefit.privacy.units import Units
from noisefit.steward.mechanisms.inquiry import Asking, Inquiry
from noisefit.steward.mechanisms.regression import radii
from noisefit.steward.mechanisms.regression.extrapolation import PER_OCTAVE, Tail, extrapolate
from noisefit.steward.mechanisms.regression.final import SCORE_LOAD, Clipping
from noisefit.steward.mechanisms.regression.frame import Frame

SHARE, BOUNDED_SHARE = 0.24, 0.12  # a yes or no has a tail only through its leverage
BELOW, MOST_BINS = 3, 44  # octaves under a typical score at which the histogram starts; its length
HESSIAN_BINS = 8  # octaves
# A group too small to see has about `noise` units. If it holds at most a set share of the variance,
# it lies within a multiple of sqrt(count / noise) deviations, and the radius keeps pace with that.
INSURANCE = 0.3
BIAS_WEIGHT = 1.0  # times terms^(-1/2): the share of the clipped mass that may fall on one term
HESSIAN_NOISE = 0.1  # in spectral norm, that raising the Hessian's radius works toward
MOSTLY = 0.7  # an outcome with this share at one value has all its spread in the others


def choose_clipping(
    frame: Frame, inquiry: Inquiry, standin: StandIn, outcome: Margin, clip: float | None
) -> Asking[Clipping]:
    model, count = frame.model, standin.count
    cap, hessian_cap = frame.caps()
    share = BOUNDED_SHARE if model.has_bounded_residual else SHARE
    noise = inquiry.noise_sd(share, signed=False)
    final_noise = inquiry.noise_sd(inquiry.left - share)
    hessian = min(_hessian_radius(frame, standin, final_noise), hessian_cap * 1.5)
    least = _least_radius(frame, standin)
    insured = INSURANCE * frame.score_scale * sqrt(count / model.width / noise)
    if clip == 1 or (clip is None and cap * sqrt(1 - share) < max(least, insured)):
        return Clipping(cap, hessian)

    lowest = frame.score_scale * 2.0**-BELOW
    bins = int(np.clip(PER_OCTAVE * log2(max(min(cap / lowest, 1e30), 1)) + 1, 4, MOST_BINS))
    answer = yield _tail_query(frame, inquiry, share, lowest, bins, hessian, _usual(outcome))
    hessian = max(hessian, _visible_hessians(answer, hessian, count))
    tail = extrapolate(answer.sums["scores"].array(), noise, lowest, cap)
    if tail is None:
        return Clipping(cap, hessian)
    if clip is None:
        radius, allowance = best_radius(tail, count, model.width, noise, final_noise, least, cap)
    else:
        radius = clip * cap
        allowance = float(tail.excess(np.array([radius]))[0])
    variance = tail.squares(radius) if _usual(outcome) is None else 0.0
    return Clipping(radius, hessian, allowance, variance, 2 * noise if radius < cap else 0.0)


def best_radius(
    tail: Tail, count: float, width: int, noise: float, final_noise: float, least: float, cap: float
) -> tuple[float, float]:
    """The radius with the least noise and bias together, and the allowance for that bias."""
    variance = tail.squares(cap) / width
    candidates = np.minimum(
        tail.norms[0] * 2 ** np.arange(0, log2(tail.norms[-1] / tail.norms[0]) + 0.2, 1 / 8), cap
    )
    allowances = BIAS_WEIGHT / sqrt(width) * tail.excess(candidates)
    best = candidates[np.argmin((candidates * final_noise) ** 2 / SCORE_LOAD + allowances**2)]
    variance = tail.squares(best) / width
    radius = min(max(best, least, INSURANCE * sqrt(variance / noise)), cap)
    return float(radius), float(np.interp(radius, candidates, allowances))


def _least_radius(frame: Frame, standin: StandIn) -> float:
    """A rare yes, or a rare count of one, is no outlier, though too few to see."""
    model = frame.model
    if model.has_bounded_residual:
        return radii.potential_radius(frame, standin)
    return 0.0


def _usual(outcome: Margin) -> tuple[float, float] | None:
    """The narrow bin that holds most outcomes, such as the zeros of a rare expense."""
    top = int(outcome.shares.argmax())
    low, high = outcome.edges[top : top + 2]
    is_narrow = not outcome.has_levels and high - low < 1e-3 * np.ptp(outcome.edges)
    return (low, high) if is_narrow and outcome.shares[top] > MOSTLY else None


def _hessian_radius(frame: Frame, standin: StandIn, noise: float) -> float:
    """Enough for the stand-in, and more as the count grows, so that clipping fades faster than noise."""
    width = frame.model.width
    needed = radii.hessian_radius(frame, standin, 0.02)
    slack = HESSIAN_NOISE * standin.count / (needed * noise * sqrt(2 * width))
    if slack > 1:
        needed = min(radii.hessian_radius(frame, standin, 0.02 / slack**2), needed * slack)
        slack = HESSIAN_NOISE * standin.count / (needed * noise * sqrt(2 * width))
    return float(1.15 * needed * max(slack, 1) ** 0.4)


def _visible_hessians(answer: Measurement, start: float, count: float) -> float:
    """A radius that holds any visible group of high leverage that the stand-in didn't foresee."""
    counts = denoised(answer.sums["hessians"])
    norms = start * 2 ** (np.arange(HESSIAN_BINS) + 0.5)
    candidates = start * 2 ** np.arange(0, HESSIAN_BINS + 0.1, 0.25)
    lost = counts @ np.maximum(norms[:, None] - candidates, 0)
    return float(candidates[np.argmax(lost <= 0.05 * count)])


def _tail_query(
    frame: Frame,
    inquiry: Inquiry,
    share: float,
    lowest: float,
    bins: int,
    hessian: float,
    usual: tuple[float, float] | None,
) -> Query:
    def contributions(units: Units) -> dict[str, Part]:
        batch = frame.evaluate(units)
        scores = radii.log_bins(batch.score_norm, lowest, PER_OCTAVE, bins)
        if usual is not None:
            unusual = (batch.outcome < usual[0]) | (batch.outcome > usual[1])
            scores[units.total(unusual.astype(float)) == 0] = -1
        # A unit of high leverage and ordinary score counts among the Hessians instead.
        swapped = (batch.hessian_norm > hessian) & (batch.score_norm < 2 * frame.score_scale)
        hessians = radii.log_bins(batch.hessian_norm, hessian, 1, HESSIAN_BINS)
        return {"scores": Part(scores, ~swapped * 1.0), "hessians": Part(hessians, swapped * 1.0)}

    blocks = {"scores": Block("cells", bins), "hessians": Block("cells", HESSIAN_BINS)}
    settings = frame.settings | {"lowest": lowest, "lowest hessian": hessian}
    return inquiry.query("tail", share, blocks, contributions, settings)
