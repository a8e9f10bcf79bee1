"""The variance of the final score, from all its sources, and how well that is known."""

from dataclasses import dataclass

import numpy as np

from noisefit.arrays import Matrix, Vector
from noisefit.inference.calibration import rounding_variance
from noisefit.inference.regression.course import Round
from noisefit.privacy.measurement import Measurement, damaged

TRACE_DOUBT = 0.25  # relative error of the score's total variance as read from a histogram
UNEVENNESS = 0.3  # by which directions' variances may differ, however much that looks like noise


@dataclass(frozen=True)
class ScoreVariance:
    """On the Hessian's kept axes, whose eigenvalues are `sizes`."""

    sizes: Vector
    sampling: Matrix
    total: Matrix
    doubt: float  # the variance of the error in one diagonal entry of `sampling`
    hessian_noise: float

    @classmethod
    def of(cls, final: Measurement, axes: Matrix, sizes: Vector, count: float) -> "ScoreVariance":
        width, identity = len(axes), np.eye(len(sizes))
        measured = Round.read(final, width)
        score, noise = axes.T @ measured.score.array(), measured.hessian.noise_sd
        sampling, doubt = _sampling(final, axes, sizes, score, count)
        rounding = rounding_variance(measured.score, count)
        total = sampling + (measured.score.noise_sd**2 + rounding) * identity
        total += axes.T @ _allowance(final, width) @ axes
        # The Hessian's noise acts on the true step, whose length includes the estimate's own error.
        length = (score**2 + np.diag(total)) @ sizes**-2.0
        total += noise**2 / 2 * length / (1 - noise**2 / 2 * np.sum(sizes**-2.0)) * identity
        return cls(sizes, sampling, total, doubt, noise)

    def of_terms(self, gains: Matrix) -> Vector:
        """`gains` holds each term's response to the score."""
        return np.asarray(np.maximum(np.sum(gains @ self.total * gains, axis=1), 1e-300))

    def sampling_share(self, gains: Matrix) -> Vector:
        return np.asarray(np.sum(gains @ self.sampling * gains, axis=1) / self.of_terms(gains))

    def degrees_of_freedom(self, gains: Matrix, units: Vector) -> Vector:
        """Satterthwaite's, for a noisy covariance and Hessian, and so many units' residuals."""
        gains = gains / np.sqrt(self.of_terms(gains))[:, None]
        lengths, pulls = np.sum(gains**2, axis=1), gains @ self.total / self.sizes
        through_hessian = lengths * np.sum(pulls**2, axis=1) + np.sum(gains * pulls, axis=1) ** 2
        from_noise = self.doubt * lengths**2 / 2 + self.hessian_noise**2 * through_hessian
        from_units = 2 * self.sampling_share(gains) ** 2 / np.maximum(units - 1, 1)
        return np.asarray(1 / np.clip(np.minimum(from_noise, 1 / 4) + from_units, 1e-9, 1))


def _allowance(final: Measurement, width: int) -> Matrix:
    """Anything but a covariance would narrow the intervals, or leave them without ends."""
    matrix = final.setting("allowance", width, width)
    rounding = 1e-9 * np.abs(matrix).max()
    if np.abs(matrix - matrix.T).max() > rounding or np.linalg.eigvalsh(matrix)[0] < -rounding:
        raise damaged("final.allowance")
    return matrix


def _sampling(
    final: Measurement, axes: Matrix, sizes: Vector, score: Vector, count: float
) -> tuple[Matrix, float]:
    """The measured covariance, shrunk toward a multiple of the Hessian as far as it is noise."""
    spread = final.sum("spread", "gram", len(axes))
    values, noise, width = axes.T @ spread.array() @ axes, spread.noise_sd**2, len(sizes)
    shape = sizes / sizes.sum()
    total, unsure = shape @ np.diag(values) / (shape @ shape), noise / (shape @ shape)
    if (guess := float(final.setting("score variance"))) > 0:
        doubted = (TRACE_DOUBT * guess) ** 2 + max((total - guess) ** 2 - 4 * unsure, 0)
        trust = doubted / (doubted + unsure)
        total, unsure = guess + trust * (total - guess), trust * unsure
    free = width * (width + 1) / 2 - 1
    gap = values - np.diag(shape) * np.trace(values)
    signal = max(np.sum(gap**2) / max(free, 1) - noise, (UNEVENNESS * total / width) ** 2)
    trust = signal / (signal + noise) if free else 0.0
    centring = np.outer(score, score) / count if width == 1 else 0  # a mean may start far off
    spreads, turns = np.linalg.eigh(max(total, 0) * np.diag(shape) + trust * gap - centring)
    return (turns * np.maximum(spreads, 0)) @ turns.T, trust * noise + unsure / width**2
