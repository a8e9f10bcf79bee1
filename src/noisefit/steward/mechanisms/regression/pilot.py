"""Pilot rounds: cheap Newton steps that find where, and in what metric, to measure carefully."""

from math import sqrt

import numpy as np

from noisefit.inference.regression.course import Course, Round
from noisefit.inference.regression.margins import Margin, denoised
from noisefit.inference.regression.model import Model
from noisefit.inference.regression.standin import StandIn
from noisefit.privacy.query import Block, Part, Query
from noisefit.privacy.units import Units
from noisefit.steward.mechanisms.inquiry import Asking, Inquiry
from noisefit.steward.mechanisms.regression import radii
from noisefit.steward.mechanisms.regression.frame import Frame, clipping_factor, down_weight

PROBE_PART = 0.2  # of a round's share, for the histogram that sets its radius
PROBE_OCTAVES, PROBE_BELOW = 20, 13
SCORE_LOAD = 0.7  # of a unit's squared norm, at the radius
HESSIAN_NOISE = 0.15  # the Hessian's radius is raised until its noise is this, in spectral norm
BLINDING, PLAIN_LEVERAGE = 0.2, 4.0  # the same noise, at most; but this radius a term is allowed
SETTLED_METRIC = 3.0  # the condition number between one round's metric and the next
KEPT_BACK = 0.6  # of the budget, for the tail and the final round
MOST_ROUNDS = 12


def run_pilots(
    model: Model, inquiry: Inquiry, course: Course, outcome: Margin, share: float, rate: float
) -> Asking[tuple[Course, float]]:
    """The course after the last round, and the size of a unit's score there."""
    unit_noise = inquiry.noise_sd(1) / rate
    score_scale = _score_scale(model, course.standin, outcome.hedged())
    # Where one outcome is usual, its residuals shrink to nothing and say nothing of the others'.
    least_scale = score_scale * (2.0**-30 if outcome.usual() is None else 2.0**-5)
    # What a step of this length leaves, squared again by the final round, is under the error.
    short = 0.7 * course.standin.count ** (-1 / 8)
    for _ in range(MOST_ROUNDS):
        frame = Frame.at(model, course, unit_noise, score_scale)
        cost, radius = share, radii.event_radius(frame, course.standin)
        if not model.has_bounded_residual:
            cost = share * (1 - PROBE_PART)
            probed, typical = yield from _probe(frame, inquiry, share - cost, rate)
            radius, score_scale = max(radius, probed), max(typical, least_scale)
        answer = yield _round(frame, inquiry, course, radius, score_scale, cost, rate)
        course = course.after(Round.read(answer, model.width))
        change = np.linalg.cond(course.whitening(unit_noise) @ np.linalg.inv(frame.whitening)) ** 2
        arrived = model.glm.is_linear or course.step_length < short
        if model.glm.has_dispersion:  # the step must also be small beside the residuals
            arrived &= course.step_length * sqrt(model.width) < 0.5 * _residual(course, score_scale)
        settled = change < SETTLED_METRIC and (arrived or course.step_is_noise)
        if (settled and course.rounds >= min(2, model.width)) or inquiry.left - share < KEPT_BACK:
            break
    return course, score_scale


def _residual(course: Course, score_scale: float) -> float:
    return score_scale / sqrt(course.standin.units @ course.standin.weight / course.standin.count)


def _probe(
    frame: Frame, inquiry: Inquiry, share: float, rate: float
) -> Asking[tuple[float, float]]:
    """A radius for the scores, and their root mean square."""
    lowest = frame.score_scale * 2.0**-PROBE_BELOW

    def contributions(units: Units) -> dict[str, Part]:
        norms = frame.evaluate(units).score_norm
        return {"scores": Part(radii.log_bins(norms, lowest, 1, PROBE_OCTAVES))}

    blocks = {"scores": Block("cells", PROBE_OCTAVES)}
    settings = frame.settings | {"lowest": lowest}
    answer = yield inquiry.query("probe", share, blocks, contributions, settings, rate)
    counts = np.repeat(denoised(answer.sums["scores"]), 4)
    if not counts.any():
        return 2 * frame.score_scale, frame.score_scale
    norms = lowest * 2 ** ((np.arange(len(counts)) + 0.5) / 4)
    return radii.radius_losing(norms, norms * counts), sqrt(counts @ norms**2 / counts.sum())


def _round(
    frame: Frame,
    inquiry: Inquiry,
    course: Course,
    radius: float,
    score_scale: float,
    share: float,
    rate: float,
) -> Query:
    """Both radii grow with the count, for as long as their noise stays harmless."""
    width, count, noise = frame.model.width, course.standin.count * rate, inquiry.noise_sd(share)
    score_cap, hessian_cap = frame.caps()
    harmless = 0.5 * score_scale * sqrt(count / width) / noise  # half the sampling error
    radius = min(max(radius, harmless), score_cap)
    # The stand-in's outliers may be no more than noise in a histogram. They mustn't blind a pilot.
    bearable = max(BLINDING * count / (noise * sqrt(2 * width)), PLAIN_LEVERAGE * width)
    needed = min(radii.hessian_radius(frame, course.standin), bearable)
    slack = HESSIAN_NOISE * count / (needed * noise * sqrt(2 * width))
    most = min(needed * max(slack, 1) ** 0.5, hessian_cap) / sqrt(1 - SCORE_LOAD / 2)

    def contributions(units: Units) -> dict[str, Part]:
        batch = frame.evaluate(units)
        # Clipping a yes or no by its actual score would drop the rare one, and the steps run away.
        norms = batch.potential_norm() if frame.model.has_bounded_residual else batch.score_norm
        kept = np.minimum(clipping_factor(norms, radius), down_weight(batch.expected_norm, most))
        room = most * np.sqrt(1 - SCORE_LOAD * (kept * batch.score_norm / radius) ** 2)
        return {
            "score": batch.scaled_score(kept),
            "hessian": batch.scaled_hessian(clipping_factor(batch.hessian_norm, room)),
        }

    blocks = {
        "score": Block("sum", width, radius / sqrt(SCORE_LOAD)),
        "hessian": Block("gram", width, sqrt(most), by_row=True),
    }
    return inquiry.query("pilot", share, blocks, contributions, frame.settings, rate)


def _score_scale(model: Model, standin: StandIn, outcome: Margin) -> float:
    """The size of a unit's whitened score if the covariates explain nothing."""
    mean = np.asarray(standin.outcome)
    values = outcome.edges[:-1] if outcome.has_levels else outcome.middles
    blur = 0 if outcome.has_levels else np.diff(outcome.edges) / 4
    squares = outcome.shares @ model.glm.residual(values + blur, mean) ** 2
    weight = standin.units @ standin.weight**2 / (standin.units @ standin.weight)
    return sqrt(model.width * weight * squares / float(model.glm.curvature(mean, mean))) or 1.0
