"""The adaptive regression: learn the scale of the data privately, then measure once with care."""

from math import sqrt

import numpy as np

from noisefit.inference.regression.course import Course
from noisefit.inference.regression.model import OUTCOME, Model
from noisefit.inference.regression.standin import StandIn
from noisefit.plan.regression import Regression
from noisefit.steward.mechanisms.inquiry import Asking, Inquiry
from noisefit.steward.mechanisms.regression.final import Clipping, final_round, spare_radius
from noisefit.steward.mechanisms.regression.frame import Frame
from noisefit.steward.mechanisms.regression.histograms import learn_margins
from noisefit.steward.mechanisms.regression.pilot import run_pilots
from noisefit.steward.mechanisms.regression.tail import choose_clipping

COUNT_SHARE = 0.005
ADAPTABLE = 60  # the least count, in noise deviations on the whole budget, from which to learn
BLIND_LOAD = 0.6  # with fewer, the Hessian is as short of signal as the score, and gets more norm
# Samples for the margins and the pilots: at least so many units, and so many noise deviations.
MARGIN_SAMPLE, MARGIN_NOISES = 20_000, 4_000
PILOT_SAMPLE, PILOT_NOISES_A_TERM = 40_000, 600
WORTH_SAMPLING = 150_000


def measure(analysis: Regression, inquiry: Inquiry) -> Asking[None]:
    model = Model.of(analysis, inquiry.plan)
    count = (yield from inquiry.count(COUNT_SHARE)).value[0]
    unit_noise = inquiry.noise_sd(1)
    if count < ADAPTABLE * unit_noise or count < 0.5:
        yield from _within_the_bounds(model, inquiry, count)
        return

    rate = _rate(count, max(MARGIN_SAMPLE, MARGIN_NOISES * unit_noise))
    share = float(np.clip(1.6 * _base_share(model, count * rate / unit_noise), 0.005, 0.1))
    margins = yield from learn_margins(model, inquiry, share, count, rate)
    standin = StandIn.of(model, margins, count)
    course = Course(standin, standin.start())

    rate = _rate(count, _pilot_sample(model, standin, unit_noise))
    share = float(np.clip(2 * _base_share(model, count * rate / unit_noise), 0.005, 0.09))
    outcome = margins[OUTCOME]
    course, score_scale = yield from run_pilots(model, inquiry, course, outcome, share, rate)

    frame = Frame.at(model, course, unit_noise, score_scale)
    standin = course.standin
    clipping = yield from choose_clipping(frame, inquiry, standin, outcome, analysis)
    if np.isfinite(clipping.score_radius):
        yield final_round(frame, inquiry, standin, clipping)


def _within_the_bounds(model: Model, inquiry: Inquiry, count: float) -> Asking[None]:
    """With too few units to learn from, one round at the largest score serves a simple model."""
    is_simple = model.glm.is_linear or not model.design.covariates
    if model.by_person or not is_simple:
        return
    standin = StandIn.of(model, model.flat_margins(), max(count, 1.0))
    frame = Frame.at(model, Course(standin, standin.start()), inquiry.noise_sd(1), 1.0)
    score_cap, hessian_cap = frame.caps()
    if score_cap > 0:
        clipping = Clipping(score_cap, spare_radius(hessian_cap, BLIND_LOAD), score_load=BLIND_LOAD)
        yield final_round(frame, inquiry, standin, clipping)


def _base_share(model: Model, count_in_noises: float) -> float:
    """Preparation gets less of the budget as the data grow, and more as the model does."""
    return sqrt(model.width / 6 / count_in_noises)


def _rate(count: float, wanted: float) -> float:
    """A power of two, so that analyses of about the same size share their sample."""
    if count < WORTH_SAMPLING or wanted > count / 3:
        return 1.0
    return float(2 ** np.round(np.log2(wanted / count)))


def _pilot_sample(model: Model, standin: StandIn, unit_noise: float) -> float:
    """The square of the pilots' error must fall well under the final round's own error."""
    wanted = max(PILOT_SAMPLE, PILOT_NOISES_A_TERM * model.width * unit_noise)
    if model.glm.is_linear:
        return wanted
    mean = np.asarray(standin.outcome)
    information = min(float(model.glm.curvature(mean, mean)), 1.0)
    return max(wanted, 8 * sqrt(model.width * standin.count / max(information, 1e-9)))
