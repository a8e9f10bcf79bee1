"""What is believed after each pilot round. The steward and the analyst work it out alike."""

from dataclasses import dataclass

import numpy as np

from noisefit.arrays import Matrix, Vector
from noisefit.inference.regression.standin import COLLINEAR, StandIn, floored, root
from noisefit.privacy.measurement import Measurement, NoisySum

# Whitening a level fully would give its rows a leverage of 1/share, and every term would pay for
# the radius that they need. So a level is whitened as if it had at least this share, times 1/terms,
LEVEL_SHARE, FEW_TERMS = 0.6, 8
LEVEL_NOISES = 600  # or as many rows as this many noise deviations, if that is less.
LEVERAGE = 1.3  # the most that any row should have, as a multiple of such a level's
HESSIAN_FLOOR = 1.5  # in noise deviations: an eigenvalue that can't be told from zero
THIN, MEASURABLE = 0.35, 2.2  # an eigenvalue: over what was expected, and over its noise
RARE, RARE_STEP = 0.03, 0.5  # a level under this share takes steps of about this size, unless sure
LARGEST_MOVE = 8.0  # of any stand-in row's linear predictor in one round


@dataclass(frozen=True)
class Round:
    """A measured score and Hessian, in the whitened coordinates z = `whitening` @ terms."""

    coefficients: Vector
    whitening: Matrix
    score: NoisySum
    hessian: NoisySum
    rate: float

    @classmethod
    def read(cls, answer: Measurement, width: int) -> "Round":
        return cls(
            answer.setting("coefficients", width),
            answer.setting("whitening", width, width),
            answer.sum("score", "sum", width),
            answer.sum("hessian", "gram", width),
            answer.rate,
        )

    def unwhitened(self, hessian: Matrix) -> Matrix:
        inverse = np.linalg.inv(self.whitening)
        return np.asarray(inverse @ hessian @ inverse.T / self.rate)


@dataclass(frozen=True)
class Course:
    standin: StandIn
    coefficients: Vector
    rounds: int = 0
    step_is_noise: bool = False
    step_length: float = np.inf  # root mean square, in the linear predictor
    was_thin: bool = False  # whether the last Hessian was measurably thin in some direction

    def metric(self, noise_sd: float) -> tuple[Matrix, Matrix]:
        """A unit's mean Hessian, and the ridge that is added to it before whitening.

        `noise_sd` is that of a count of all the units, on the whole budget.
        """
        standin = self.standin
        width, count, terms = len(self.coefficients), standin.count, standin.terms
        curvature = standin.curvature(self.coefficients @ terms)
        mass = standin.units * curvature / count
        hessian = (terms * mass) @ terms.T
        least = min(LEVEL_SHARE / max(width, FEW_TERMS), LEVEL_NOISES * noise_sd / count)
        ridge = COLLINEAR * mass.sum() * np.eye(width)
        for level in standin.levels:
            lacking = mass.sum() * (np.hypot(least, level.share) - level.share)
            ridge += lacking * level.shift @ level.shift.T / level.shift.shape[1]
        # Rows that stand out even so, those of a rare cell, are given more weight in turn.
        block, cells = np.ix_(standin.discrete, standin.discrete), terms[standin.discrete]
        for _ in range(2 if len(cells) > 2 else 0):
            leverage = np.sum((np.linalg.inv(root((hessian + ridge)[block])) @ cells) ** 2, axis=0)
            excess = leverage * np.minimum(curvature, mass.sum()) * least / LEVERAGE - 1
            ridge[block] += (cells * (mass * np.maximum(excess, 0))) @ cells.T
        return hessian, ridge

    def whitening(self, noise_sd: float) -> Matrix:
        return np.asarray(np.linalg.inv(root(np.add(*self.metric(noise_sd)))), dtype=float)

    def after(self, pilot: Round) -> "Course":
        """Match the stand-in to the pilot's Hessian, and take a Newton step on it."""
        start, whitening = pilot.coefficients, pilot.whitening
        expected = whitening @ self.standin.hessian(start) @ whitening.T * pilot.rate
        hessian = believed_hessian(pilot.hessian, expected)
        # A thin direction that stays as thin once whitened is a few rows being clipped. Whitening
        # it further would only clip them more.
        sizes, axes = np.linalg.eigh(hessian)
        foreseen = np.sum(axes * (expected @ axes), axis=0) * np.trace(hessian) / np.trace(expected)
        thin = (sizes < THIN * foreseen) & (sizes > MEASURABLE * pilot.hessian.noise_sd)
        if self.was_thin:
            hessian = (axes * np.where(thin, foreseen, sizes)) @ axes.T
        standin = self.standin.matched(start, pilot.unwhitened(hessian))

        # The step is shrunk by its signal-to-noise ratio, or the pilot would just follow the noise.
        score, noise = pilot.score.array(), pilot.score.noise_sd**2
        signal = max(np.mean(score**2) - noise, noise * 3 / (self.rounds + 1) ** 2)
        damping = noise / signal * np.mean(np.diag(hessian)) ** 2 * np.eye(len(score))
        if not standin.glm.is_linear:
            damping += noise * whitening @ _rare_level_prior(standin) @ whitening.T
        step = whitening.T @ np.linalg.solve(floored(hessian @ hessian + damping), hessian @ score)
        move = _safe_move(standin, start, step, whitening.T)
        mass = standin.units * standin.curvature(start @ standin.terms)
        length = float(np.sqrt(mass @ (move @ standin.terms) ** 2 / mass.sum()))
        is_noise = score @ score < noise * (len(score) + 3 * np.sqrt(2 * len(score)))
        return Course(
            standin, start + move, self.rounds + 1, bool(is_noise), length, bool(thin.any())
        )


def believed_hessian(measured: NoisySum, expected: Matrix) -> Matrix:
    """The expected Hessian, changed by as much of the measured one as stands out from the noise."""
    values, noise, width = measured.array(), measured.noise_sd, len(expected)
    total, unsure = np.trace(expected), noise**2 * width
    surprise = np.trace(values) - total
    trust = max(surprise**2 - unsure, 0) / max(surprise**2, 1e-300)
    expected = expected * max(
        1 + trust * surprise / total, np.sqrt(unsure) / (total + np.sqrt(unsure))
    )
    # The eigenvalues of pure noise end at `edge`. Beyond it, this undoes the noise's push outward.
    gaps, axes = np.linalg.eigh(values - expected)
    edge = noise * np.sqrt(2 * width)
    gaps = np.sign(gaps) * np.sqrt(np.maximum(gaps**2 - edge**2, 0))
    sizes, axes = np.linalg.eigh(expected + (axes * gaps) @ axes.T)
    floor = np.minimum(HESSIAN_FLOOR * noise, np.sum(axes * (expected @ axes), axis=0))
    return np.asarray((axes * np.maximum(sizes, floor)) @ axes.T)


def _rare_level_prior(standin: StandIn) -> Matrix:
    """A precision for the step. Noise would send a rare level where its rows are clipped."""
    shifts = [level.shift for level in standin.levels if level.share < RARE]
    precision = np.zeros((len(standin.terms),) * 2)
    return sum((shift @ shift.T / shift.shape[1] for shift in shifts), precision) / RARE_STEP**2


def _safe_move(standin: StandIn, start: Vector, step: Vector, directions: Matrix) -> Vector:
    """The stand-in's move for the step, or for the largest part of it that has a modest one."""
    for part in (1, 0.8, 0.5, 0.25):
        move = standin.move(start, part * step, directions)
        if standin.glm.is_linear or np.abs(move @ standin.terms).max() < LARGEST_MOVE:
            return move
    return step / max(1, float(np.abs(step @ standin.terms).max()))
