"""The final round: one query for the score, the Hessian and the score's covariance."""

from dataclasses import dataclass
from math import sqrt

import numpy as np
from numpy.typing import ArrayLike

from noisefit.arrays import Matrix
from noisefit.inference.regression.standin import StandIn
from noisefit.privacy.query import Block, Part, Query
from noisefit.privacy.units import Units
from noisefit.steward.mechanisms.inquiry import Inquiry
from noisefit.steward.mechanisms.regression.frame import Frame

# Most units lie far inside the score's radius, and so have norm to spare for the two matrices.
# Even one at the radius has room for its whole square: shrinking that would shrink the intervals.
SCORE_LOAD = 0.87
LEAST_LOAD, AMPLE = 0.3, 0.02  # the load falls once its noise is under this share of the variance
SPREAD_PART = 0.82  # of the norm that the score leaves


@dataclass(frozen=True)
class Clipping:
    score_radius: float
    hessian_radius: float
    spread_radius: float = np.inf  # where no score reaches the radius, its square needs less
    score_load: float = SCORE_LOAD
    allowance: Matrix | float = 0.0  # a covariance for the bias that clipping leaves in the score
    score_variance: float = 0.0  # the sum of the clipped scores' squared norms, if it is known
    keeps_every_score: bool = False  # even of a unit whose Hessian is clipped hard
    unseen: float = 0.0  # the size of group that a learnt radius may have missed


def spare_radius(hessian: float, score_load: float = SCORE_LOAD) -> float:
    """The radius at which a Hessian of this norm fits in beside the largest score."""
    return hessian / sqrt((1 - score_load) * (1 - SPREAD_PART))


def load_for(radius: float, noise: float, variance: float) -> float:
    """The score's load, given the noise that it would have and one entry's sampling variance."""
    return max(SCORE_LOAD * min(radius * noise / sqrt(AMPLE * variance), 1), LEAST_LOAD)


def final_round(frame: Frame, inquiry: Inquiry, standin: StandIn, clipping: Clipping) -> Query:
    model, radius = frame.model, clipping.score_radius
    load, squared_within = clipping.score_load, min(radius, clipping.spread_radius)
    spread_radius = squared_within / ((1 - load) * SPREAD_PART) ** 0.25
    blocks = {
        "score": Block("sum", model.width, radius / sqrt(load)),
        "hessian": Block("gram", model.width, sqrt(clipping.hessian_radius), by_row=True),
        "spread": Block("gram", model.width, spread_radius),
    }
    # Weights and people change the scores' spread, so synthesis needs the residuals' own.
    if model.glm.has_dispersion and (model.by_person or model.weight is not None):
        blocks["residuals"] = Block("gram", 1, spread_radius / model.width**0.25, by_row=True)

    def contributions(units: Units) -> dict[str, Part]:
        batch = frame.evaluate(units)
        kept = radius / np.maximum(batch.score_norm, radius)
        if not clipping.keeps_every_score:
            kept = np.minimum(kept, batch.down_weights(clipping.hessian_radius))
        norms = kept * batch.score_norm
        squared = squared_within / np.maximum(norms, squared_within)
        room = 1 - load / radius**2 * np.square(norms)
        room -= np.square(np.square(squared * norms * (1 / spread_radius)))
        parts = {"score": batch.scaled_score(kept), "spread": batch.scaled_score(kept * squared)}
        if "residuals" in blocks:
            squares = batch.weighted(batch.residual**2) / blocks["residuals"].radius ** 2
            wanted, most = units.total(squares, 1e-2), np.sqrt(room / 2)
            fits = most / np.maximum(wanted, most)
            scale = np.sqrt(batch.weighted(units.to_rows(fits)))
            parts["residuals"] = Part(batch.residual[None], scale)
            room -= np.square(wanted * fits)
        most = clipping.hessian_radius * np.sqrt(room)
        parts["hessian"] = batch.scaled_hessian(most / np.maximum(batch.hessian_norm, most))
        return parts

    settings: dict[str, ArrayLike] = {
        "count": standin.count,
        "unit noise": inquiry.noise_sd(1),
        "allowance": np.broadcast_to(clipping.allowance, frame.whitening.shape),
        "score variance": clipping.score_variance,
        "unseen": clipping.unseen,
    }
    return inquiry.query("final", inquiry.left, blocks, contributions, frame.settings | settings)
