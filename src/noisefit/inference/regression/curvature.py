"""Carrying one Newton step, and its covariance, through a model that is not linear."""

from dataclasses import dataclass, replace

import numpy as np

from noisefit.arrays import Mask, Matrix, Vector
from noisefit.inference.regression.course import Round
from noisefit.inference.regression.standin import STRAIGHT, StandIn, floored, root

CORRECTION_DOUBT = 0.3  # the stand-in's correction to the step may be off by this share of itself
STEP_DOUBT = 0.25  # and so may the step, as the stand-in sees it
# A term is unbounded unless moving it REACH standard errors either way shifts the score by at
# least NEEDED of its own. Under separation the score flattens out before that.
# More is needed where the rows that it rests on are already predicted an extreme outcome.
REACH, NEEDED, NEEDED_IF_EXTREME, EXTREME = 10.0, 1.7, 3.0, 3.0
SELDOM, CERTAIN = 0.005, 4.0  # a variance of the outcome; a linear predictor
FAR = 2.5  # a shift in a linear predictor beyond which the stand-in's curvature isn't trusted


@dataclass(frozen=True)
class Local:
    """The stand-in about the final round's coefficients, in the coordinates of the estimate.

    Its first term is the linear predictor there, and its Hessian in the others is the measured one.
    """

    standin: StandIn

    @property
    def terms(self) -> Matrix:
        return self.standin.terms[1:]

    def at(self, move: Vector) -> Vector:
        return np.append(1.0, move)


def local_standin(
    standin: StandIn, measured: Round, hessian: Matrix, axes: Matrix, sizes: Vector
) -> Local:
    standin = standin.matched(measured.coefficients, hessian)
    predictor = measured.coefficients @ standin.terms
    terms = axes.T @ measured.whitening @ standin.terms
    own = (terms * (standin.units * standin.curvature(predictor))) @ terms.T
    scales = np.sqrt(sizes)
    spreads, turns = np.linalg.eigh(floored(own / np.outer(scales, scales)))
    terms = scales[:, None] * ((turns / np.sqrt(spreads)) @ turns.T @ (terms / scales[:, None]))
    return Local(replace(standin, terms=np.vstack([predictor, terms])))


def bent(
    local: Local, step: Vector, covariance: Matrix, contrasts: Matrix
) -> tuple[Vector, Matrix, Mask]:
    """The move, its covariance, and which terms have no bounded interval."""
    standin, width = local.standin, len(step)
    origin, directions = local.at(np.zeros(width)), np.eye(width + 1)[:, 1:]
    before = standin.hessian(origin)[1:, 1:]
    move = standin.move(origin, np.append(0.0, step), directions)[1:]
    curved = standin.hessian(local.at(move))[1:, 1:]
    after = np.linalg.inv(floored(STRAIGHT * before + (1 - STRAIGHT) * curved))
    doubted = covariance + STEP_DOUBT**2 * np.outer(step, step)
    runaway = _runs_away(local, move, before @ doubted @ before, contrasts @ after, contrasts)

    carried = after @ before @ covariance @ before @ after
    correction = CORRECTION_DOUBT * (move - step)
    remainder = _remainder(local, move, carried, after)
    return move, carried + remainder + np.outer(correction, correction), runaway


def _runs_away(
    local: Local, move: Vector, score_covariance: Matrix, gains: Matrix, contrasts: Matrix
) -> Mask:
    standin, terms, here = local.standin, local.terms, local.at(move)
    errors = np.sqrt(np.maximum(np.sum(gains @ score_covariance * gains, axis=1), 1e-300))
    # Along each term's least favourable direction, scaled to move the term by one standard error.
    paths = gains * (errors / np.maximum(np.sum(gains * contrasts, axis=1), 1e-300))[:, None]
    shifts, weights = paths @ terms, gains @ terms / errors[:, None]
    reached = [
        sign * np.sum(weights * standin.score_drop(here, sign * REACH * shifts), axis=1)
        for sign in (-1, 1)
    ]
    influence = weights**2 * (standin.units * standin.curvature(standin.terms[0]))
    influence /= influence.sum(axis=1, keepdims=True)
    predictor = here @ standin.terms
    usual = standin.units @ predictor / standin.count
    seldom = (
        influence @ (standin.curvature(predictor) / np.maximum(standin.weight, 1e-300)) < SELDOM
    )
    needed = np.where(
        seldom | (influence @ (predictor - usual) ** 2 > EXTREME**2), NEEDED_IF_EXTREME, NEEDED
    )
    held = (np.minimum(*reached) > needed) & (influence @ (move @ terms) ** 2 < FAR**2)
    # When most rows are predicted with certainty, all the coefficients run away together.
    spread = np.median(np.abs(standin.terms[0] - np.median(standin.terms[0])))
    return np.asarray(~held | (not held.all() and spread > CERTAIN))


def _remainder(local: Local, move: Vector, covariance: Matrix, inverse_hessian: Matrix) -> Matrix:
    """Half the second moment of what a Newton step leaves, over errors of this covariance."""
    standin, terms, here = local.standin, local.terms, local.at(move)
    draws = np.random.RandomState(0).standard_normal((24, len(move)))  # a stream frozen by NumPy
    shifts = np.clip(draws @ root(covariance).T @ terms, -FAR, FAR)
    linear = shifts * (standin.units * standin.curvature(here @ standin.terms))
    left = (standin.score_drop(here, shifts) - linear) @ terms.T @ inverse_hessian
    return np.asarray(left.T @ left / (2 * len(left)))
