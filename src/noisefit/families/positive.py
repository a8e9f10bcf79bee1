"""The exponential, gamma and beta families."""

import numpy as np
from scipy.special import digamma, expit, log_expit, softmax, zeta

from noisefit.arrays import Matrix, Vector
from noisefit.families.exponential import (
    SCORE_WIDTHS,
    SCORES,
    Box,
    ExponentialFamily,
    matching,
    within,
)

LARGEST_LOG, LARGEST_LOGIT = 300.0, 35.0  # beyond them a value rounds to an end of its range
LARGEST_SHAPE = 1e10  # past it, rounding swamps the gap between log(shape) and digamma(shape)


def _trigamma(values: Matrix) -> Matrix:
    # SciPy sums the series term by term below zero, however long that takes.
    return np.asarray(zeta(2, within(values > 0, values)))


def _gamma_nodes(shape: Matrix, rate: Matrix) -> tuple[Matrix, Matrix]:
    logs = np.minimum(digamma(shape) + np.sqrt(_trigamma(shape)) * SCORES, LARGEST_LOG)
    weights = softmax(shape * logs - np.exp(logs) + np.log(SCORE_WIDTHS), axis=-1)
    return (np.exp(np.maximum(logs, -LARGEST_LOG)) / rate)[None], weights


class Exponential(ExponentialFamily):
    title = "Exponential distribution"
    terms, natural_terms = ("rate",), ("-rate",)
    limits = np.array([[0, np.inf]])
    degree = 1

    def statistic(self, data: Matrix) -> Matrix:
        return data

    def natural(self, means: Matrix) -> Matrix:
        return -self.usual(means)

    def covariance(self, natural: Matrix) -> Matrix:
        return (natural**-2)[..., None]

    def usual(self, means: Matrix) -> Matrix:
        return np.where(means > 0, 1 / means, np.inf)

    def inner(self, mean: Vector, margin: Vector) -> Vector:
        return margin

    def nodes(self, natural: Matrix) -> tuple[Matrix, Matrix]:
        return _gamma_nodes(np.ones_like(natural), -within(natural < 0, natural))

    def sample(self, natural: Vector, count: int, rng: np.random.Generator) -> Matrix:
        return rng.exponential(-1 / natural[0], (1, count))


class Gamma(ExponentialFamily):
    """The statistic is (log x, x)."""

    title = "Gamma distribution"
    terms, natural_terms = ("shape", "rate"), ("shape - 1", "-rate")
    limits = np.array([[0, np.inf], [0, np.inf]])

    def statistic(self, data: Matrix) -> Matrix:
        return np.stack([np.log(data[0]), data[0]])

    def natural(self, means: Matrix) -> Matrix:
        return self.usual(means) * [1, -1] - [1, 0]

    def covariance(self, natural: Matrix) -> Matrix:
        shape, scale = natural[..., 0] + 1, -1 / natural[..., 1]
        entries = [_trigamma(shape), scale, scale, shape * scale**2]
        return np.stack(entries, axis=-1).reshape(*shape.shape, 2, 2)

    def usual(self, means: Matrix) -> Matrix:
        gap = np.log(means[..., 1]) - means[..., 0]
        gap = within(gap > 0.5 / LARGEST_SHAPE, gap)
        shape = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)  # within 1.5%
        for _ in range(4):  # Minka's generalised Newton step, which then converges at once
            excess = np.log(shape) - digamma(shape) - gap
            shape = 1 / (1 / shape + excess / (shape * (1 - shape * _trigamma(shape))))
        found = np.stack([shape, shape / means[..., 1]], axis=-1)
        return np.where(np.isnan(gap)[..., None], np.inf, found)

    def inner(self, mean: Vector, margin: Vector) -> Vector:
        largest = max(mean[1], np.exp(min(mean[0], LARGEST_LOG))) + margin[1]
        return np.array([min(mean[0], np.log(largest)) - max(margin[0], 1e-6), largest])

    def nodes(self, natural: Matrix) -> tuple[Matrix, Matrix]:
        rate = -natural[:, 1:]
        return _gamma_nodes(natural[:, :1] + 1, within(rate > 0, rate))

    def sample(self, natural: Vector, count: int, rng: np.random.Generator) -> Matrix:
        drawn = rng.gamma(natural[0] + 1, 1.0, (1, count))
        return np.asarray(np.maximum(drawn, np.exp(-LARGEST_LOG)) / -natural[1])


class Beta(ExponentialFamily):
    """The statistic is (log x, log(1 − x))."""

    title = "Beta distribution"
    terms, natural_terms = ("alpha", "beta"), ("alpha - 1", "beta - 1")
    limits = np.array([[0, np.inf], [0, np.inf]])

    def statistic(self, data: Matrix) -> Matrix:
        return np.stack([np.log(data[0]), np.log1p(-data[0])])

    def natural(self, means: Matrix) -> Matrix:
        return self.usual(means) - 1

    def covariance(self, natural: Matrix) -> Matrix:
        shapes = natural[..., None] + 1
        return _trigamma(shapes) * np.eye(2) - _trigamma(shapes.sum(axis=-2, keepdims=True))

    def usual(self, means: Matrix) -> Matrix:
        geometric = np.exp(means)
        gap = 1 - geometric.sum(axis=-1, keepdims=True)
        start = 0.5 * geometric / within(gap > 1 / LARGEST_SHAPE, gap) - 0.5
        found = matching(self._moments, means, start) + 1
        return np.where(np.isnan(start), np.inf, found)

    def inner(self, mean: Vector, margin: Vector) -> Vector:
        return np.asarray(mean - max(np.logaddexp(*mean), 0) - max(margin.min(), 1e-6))

    def narrowed(self, box: Box, clip: float) -> Box:
        """Each log's bound shrinks toward its value at the middle of the box."""
        logits = np.log(box / (1 - box))
        return np.asarray(expit(logits.mean() + clip * (logits - logits.mean())))

    def nodes(self, natural: Matrix) -> tuple[Matrix, Matrix]:
        alpha, beta = natural[:, :1] + 1, natural[:, 1:] + 1
        spread = np.sqrt(_trigamma(alpha) + _trigamma(beta))
        logits = digamma(alpha) - digamma(beta) + spread * SCORES
        densities = alpha * log_expit(logits) + beta * log_expit(-logits)
        values = expit(np.clip(logits, -LARGEST_LOGIT, LARGEST_LOGIT))
        return values[None], softmax(densities + np.log(SCORE_WIDTHS), axis=-1)

    def sample(self, natural: Vector, count: int, rng: np.random.Generator) -> Matrix:
        drawn = rng.beta(natural[0] + 1, natural[1] + 1, (1, count))
        return np.asarray(np.clip(drawn, expit(-LARGEST_LOG), expit(LARGEST_LOGIT)))

    def _moments(self, natural: Matrix) -> tuple[Matrix, Matrix, Matrix]:
        shapes, covariance = natural + 1, self.covariance(natural)
        return digamma(shapes) - digamma(shapes.sum(axis=1, keepdims=True)), covariance, covariance
