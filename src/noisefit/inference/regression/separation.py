"""Telling which terms might have no finite value, because some rows may have only one outcome."""

import numpy as np

from noisefit.arrays import Mask, Matrix, Vector
from noisefit.inference.regression.curvature import FAR, Local

STEP_DOUBT = 0.25  # the stand-in's view of the step may be off by this share of it
# Moving a term REACH standard errors either way must shift the score by NEEDED of its own,
# or by more where its rows are already predicted an extreme outcome.
REACH, NEEDED, NEEDED_IF_EXTREME = 10.0, 1.7, 3.0
EXTREME = 3.0  # a linear predictor this far from the mean one
SELDOM = 0.005  # or an outcome with less variance than this
CERTAIN = 4.0  # a median deviation of the linear predictor at which most outcomes are foregone
LARGE, LEAST_STRIDE, STRIDE_ERRORS = 2.0, 0.4, 2.5


def flattens_out(local: Local, covariance: Matrix, contrasts: Matrix) -> Mask:
    """The terms along which the stand-in's score stops changing before it has ruled much out."""
    standin, predictor = local.standin, local.predictor
    doubted = covariance + STEP_DOUBT**2 * np.outer(local.step, local.step)
    gains = contrasts @ local.after_inverse
    variances = np.sum(gains @ local.before @ doubted @ local.before * gains, axis=1)
    errors = np.sqrt(np.maximum(variances, 1e-300))[:, None]
    # Along each term's least favourable direction, scaled to move the term by one standard error.
    paths = gains * errors / np.maximum(np.sum(gains * contrasts, axis=1, keepdims=True), 1e-300)
    shifts, weights = REACH * paths @ local.terms, gains @ local.terms / errors
    down, up = (
        sign * np.sum(weights * local.score_drop(sign * shifts), axis=1) for sign in (-1, 1)
    )

    influence = weights**2 * (standin.units * standin.curvature(standin.terms[0]))
    influence /= np.maximum(influence.sum(axis=1, keepdims=True), 1e-300)
    usual = standin.units @ predictor / standin.count
    seldom = influence @ (standin.curvature(predictor) / np.maximum(standin.weight, 1e-300))
    extreme = (seldom < SELDOM) | (influence @ (predictor - usual) ** 2 > EXTREME**2)
    held = np.minimum(down, up) > np.where(extreme, NEEDED_IF_EXTREME, NEEDED)
    held &= influence @ (local.move @ local.terms) ** 2 < FAR**2
    # When most rows are predicted with certainty, all the coefficients run away together.
    spread = np.median(np.abs(standin.terms[0] - np.median(standin.terms[0])))
    return np.asarray(~held | (not held.all() and spread > CERTAIN))


def heads_for_infinity(start: Vector, step: Vector, error: Vector) -> Mask:
    """Where a level has one outcome only, each Newton step adds one to its large coefficient."""
    stride = step * np.sign(start)
    may_be_one = (1 + STEP_DOUBT) * stride + STRIDE_ERRORS * error > 1
    return np.asarray((np.abs(start) > LARGE) & (stride > LEAST_STRIDE) & may_be_one)
