"""The final round: one query for the score, the Hessian and the score's covariance."""

from dataclasses import dataclass
from math import sqrt

import numpy as np
from numpy.typing import ArrayLike

from noisefit.arrays import Matrix, Vector
from noisefit.inference.regression.standin import StandIn
from noisefit.kernels.kernel import kernel
from noisefit.kernels.language import lanes, smaller
from noisefit.privacy.query import Block, Part, Query
from noisefit.privacy.units import Units
from noisefit.steward.mechanisms.inquiry import Inquiry
from noisefit.steward.mechanisms.regression.frame import Frame, clipping_factor, down_weight

# Most units lie far inside the score's radius, and so have norm to spare for the two matrices.
# Even one at the radius has room for its whole square: shrinking that would shrink the intervals.
SCORE_LOAD = 0.87
LEAST_LOAD, AMPLE = 0.3, 0.02  # the load falls once its noise is under this share of the variance
SPREAD_PART = 0.82  # of the norm that the score leaves

NEVER = 1e300  # a radius that nothing reaches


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

    down_from = NEVER if clipping.keeps_every_score else clipping.hessian_radius
    packing = np.array([radius, down_from, load, squared_within, spread_radius])

    def contributions(units: Units) -> dict[str, Part]:
        batch = frame.evaluate(units)
        kept, kept_in_spread, room = np.empty((3, units.count))
        _pack_scores(batch.score_norm, batch.expected_norm, packing, kept, kept_in_spread, room)
        parts = {"score": batch.scaled_score(kept), "spread": batch.scaled_score(kept_in_spread)}
        if "residuals" in blocks:
            squares = batch.weighted(batch.residual**2) / blocks["residuals"].radius ** 2
            wanted = units.total(squares, 1e-2)
            fits = clipping_factor(wanted, np.sqrt(room / 2))
            scale = np.sqrt(batch.weighted(units.to_rows(fits)))
            parts["residuals"] = Part(batch.residual[None], scale)
            room -= np.square(wanted * fits)
        _pack_hessians(batch.hessian_norm, clipping.hessian_radius, room, kept)
        return parts | {"hessian": batch.scaled_hessian(kept)}

    settings: dict[str, ArrayLike] = {
        "count": standin.count,
        "unit noise": inquiry.noise_sd(1),
        "allowance": np.broadcast_to(clipping.allowance, frame.whitening.shape),
        "score variance": clipping.score_variance,
        "unseen": clipping.unseen,
    }
    return inquiry.query("final", inquiry.left, blocks, contributions, frame.settings | settings)


@kernel
def _pack_scores(
    norms: Vector, expected: Vector, packing: Vector, kept: Vector, in_spread: Vector, room: Vector
) -> None:
    """The factors on each score and on its square, and the load that they leave unused."""
    radius, down_from, load, squared_within, spread_radius = packing
    for at in lanes(len(norms)):
        factor = smaller(clipping_factor(norms[at], radius), down_weight(expected[at], down_from))
        norm = factor * norms[at]
        squared = clipping_factor(norm, squared_within)
        spread = np.square(squared * norm * (1 / spread_radius))
        kept[at], in_spread[at] = factor, factor * squared
        room[at] = 1 - load / (radius * radius) * (norm * norm) - spread * spread


@kernel
def _pack_hessians(norms: Vector, radius: float, room: Vector, kept: Vector) -> None:
    for at in lanes(len(norms)):
        kept[at] = clipping_factor(norms[at], radius * np.sqrt(room[at]))
