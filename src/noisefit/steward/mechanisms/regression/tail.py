"""The tail round: a careful look at the largest scores, which sets the final round's radii."""

from dataclasses import dataclass, replace
from math import log2, sqrt

import numpy as np

from noisefit.arrays import Vector
from noisefit.inference.regression.margins import Margin, denoised
from noisefit.inference.regression.standin import StandIn
from noisefit.plan.regression import Regression
from noisefit.privacy.measurement import NoisySum
from noisefit.privacy.query import Block, Part, Query
from noisefit.privacy.units import Units
from noisefit.steward.mechanisms.inquiry import Asking, Inquiry
from noisefit.steward.mechanisms.regression import radii
from noisefit.steward.mechanisms.regression.extrapolation import PER_OCTAVE, extrapolate
from noisefit.steward.mechanisms.regression.final import SCORE_LOAD, Clipping, load_for
from noisefit.steward.mechanisms.regression.frame import Frame
from noisefit.steward.mechanisms.regression.heaviness import CAUTION, Outlook, insured_radius

SHARE, BOUNDED_SHARE = 0.22, 0.12  # a yes or no has a tail only through its leverage
BELOW, MOST_BINS = 3, 44  # octaves under a typical score at which the histogram starts; its length
HESSIAN_BINS = 8  # octaves
HESSIAN_LOSS = 0.05  # of one direction's worth, that clipping visible groups may cost
MOST_HESSIAN_NOISE = 0.45  # in spectral norm; past this, such groups are down-weighted instead
LEVERED_SCORE = 1.5  # residual deviations that the radius must hold for such a group
NEAR_ASIDE, FAR_ASIDE = 0.7, 0.35  # of a large score's norm, spent on telling its direction
FEWEST = 7  # noise deviations: with fewer units in the histogram, its shape says nothing


@dataclass(frozen=True)
class TailRound:
    frame: Frame
    lowest: float
    aside: Vector  # for each bin of scores
    hessian_radius: float
    usual: tuple[float, float] | None  # outcomes left out of the histogram

    def query(self, inquiry: Inquiry, share: float) -> Query:
        blocks = {
            "scores": Block("cells", len(self.aside)),
            "hessians": Block("cells", HESSIAN_BINS),
        }
        if self.aside.any():
            blocks["directions"] = Block("gram", self.frame.model.width)
        settings = self.frame.settings
        settings |= {"lowest": self.lowest, "aside": self.aside, "levered": self.hessian_radius}
        return inquiry.query("tail", share, blocks, self.contributions, settings)

    @property
    def counted(self) -> Vector:
        return np.sqrt(1 - self.aside**2)

    def contributions(self, units: Units) -> dict[str, Part]:
        batch = self.frame.evaluate(units)
        norms, hessians = batch.score_norm, batch.hessian_norm
        bins = radii.log_bins(norms, self.lowest, PER_OCTAVE, len(self.aside))
        counted = self.counted.take(bins)
        # A unit of high leverage counts among the Hessians instead, if its residual is ordinary.
        high, scale = np.flatnonzero(hessians > self.hessian_radius), self.frame.score_scale
        levered = high[norms[high] ** 2 * self.frame.model.width < hessians[high] * scale**2]
        counted[levered] = 0
        if self.usual is not None:
            unusual = (batch.outcome < self.usual[0]) | (batch.outcome > self.usual[1])
            counted *= units.total(unusual.astype(float)) > 0
        leverages = radii.log_bins(hessians[levered], self.hessian_radius, 1, HESSIAN_BINS)
        parts = {"scores": Part(bins, counted), "hessians": Part(leverages, among=levered)}
        if self.aside.any():
            far = np.flatnonzero(bins >= np.argmax(self.aside > 0))
            far = far[counted[far] > 0]
            lengths = np.sqrt(self.aside[bins[far]]) / np.maximum(norms[far], self.lowest)
            scales = np.broadcast_to(batch.score.scale, units.count)[far] * lengths
            parts["directions"] = Part(batch.score.values.take(far, axis=1), scales, far)
        return parts


def choose_clipping(
    frame: Frame, inquiry: Inquiry, standin: StandIn, outcome: Margin, analysis: Regression
) -> Asking[Clipping]:
    model, count, clip = frame.model, standin.count, analysis.clip
    cap, hessian_cap = frame.caps()
    share = BOUNDED_SHARE if model.has_bounded_residual else SHARE
    noise = inquiry.noise_sd(share, signed=False)
    final_noise = inquiry.noise_sd(inquiry.left - share) / sqrt(SCORE_LOAD)
    hessian = radii.final_hessian_radius(frame, standin, final_noise, hessian_cap)
    least = radii.event_radius(frame, standin)
    insured = insured_radius(count * frame.score_scale**2, count, model.width, noise)
    variance = count * frame.score_scale**2 / model.width
    unclipped = Clipping(cap, hessian, score_load=load_for(cap, final_noise, variance))
    if clip == 1:
        return replace(unclipped, keeps_every_score=True)
    if clip is None and cap * sqrt(1 - share) < max(least, insured):
        return unclipped

    lowest = frame.score_scale * 2.0**-BELOW
    bins = int(np.clip(PER_OCTAVE * log2(np.clip(cap / lowest, 1, 1e30)) + 1, 4, MOST_BINS))
    asked = TailRound(frame, lowest, _aside(frame, bins, count / noise), hessian, outcome.usual())
    sums = (yield asked.query(inquiry, share)).sums
    bearable = MOST_HESSIAN_NOISE * count / (final_noise * sqrt(2 * model.width))
    wanted = min(_holding_visible(sums["hessians"], hessian, count), bearable)
    if wanted > 1.5 * hessian:
        least = max(least, LEVERED_SCORE * frame.score_scale * sqrt(wanted / model.width))
    hessian = max(hessian, wanted)
    tail = extrapolate(sums["scores"].array() / asked.counted, noise / asked.counted[-1], lowest)
    if tail is None or tail.counts.sum() < FEWEST * noise:
        return replace(unclipped, hessian_radius=hessian)
    is_weighted = model.weight is not None or model.by_person
    bounded = "weighted binomial" if is_weighted else "binomial"
    caution = CAUTION[bounded if model.has_bounded_residual else analysis.family]
    outlook = Outlook(tail, sums.get("directions"), count, model.width, caution, cap, final_noise)
    radius = min(max(outlook.radius(), least), cap) if clip is None else clip * cap
    spread_radius = max(outlook.spread_radius(), least)
    return Clipping(
        radius,
        hessian,
        spread_radius,
        load_for(radius, final_noise, variance),
        allowance=outlook.allowance(radius),
        score_variance=tail.squares(min(radius, spread_radius)) if asked.usual is None else 0.0,
        unseen=2 * noise if radius < cap else 0.0,
    )


def _aside(frame: Frame, bins: int, count_in_noises: float) -> Vector:
    """The few hundred largest scores tell their direction, and the very largest tell it faintly."""
    if frame.model.width == 1 or frame.model.has_bounded_residual:
        return np.zeros(bins)
    start = 2 * min(max(count_in_noises / 1000, 0.1), 30) ** 0.25  # in typical scores
    norms = 2 ** ((np.arange(bins) + 0.5) / PER_OCTAVE - BELOW) / start
    return np.where(norms < 2, NEAR_ASIDE * np.minimum(norms, 1) ** 4 * (norms > 0.5), FAR_ASIDE)


def _holding_visible(hessians: NoisySum, start: float, count: float) -> float:
    """A radius that holds any visible group of high leverage that the stand-in didn't foresee."""
    norms = start * 2 ** (np.arange(HESSIAN_BINS) + 0.5)
    candidates = start * 2 ** np.arange(0, HESSIAN_BINS + 0.1, 0.25)
    lost = denoised(hessians) @ np.maximum(norms[:, None] - candidates, 0)
    return float(candidates[np.argmax(lost <= HESSIAN_LOSS * count)])
