"""The Poisson, Bernoulli and categorical families."""

from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln, softmax

from noisefit.arrays import Matrix, Vector
from noisefit.families.exponential import SCORES, Box, ExponentialFamily, within


class Poisson(ExponentialFamily):
    title = "Poisson distribution"
    terms, natural_terms = ("rate",), ("log(rate)",)
    limits = np.array([[0, np.inf]])
    degree, is_whole = 1, True

    def statistic(self, data: Matrix) -> Matrix:
        return data

    def natural(self, means: Matrix) -> Matrix:
        return np.log(within(means > 0, means))

    def covariance(self, natural: Matrix) -> Matrix:
        return np.exp(natural)[..., None]

    def usual(self, means: Matrix) -> Matrix:
        return means

    def inner(self, mean: Vector, margin: Vector) -> Vector:
        return margin

    def nodes(self, natural: Matrix) -> tuple[Matrix, Matrix]:
        rate = np.exp(natural)
        reach = 8 * np.sqrt(rate) + 12
        stride = np.ceil(2 * reach / len(SCORES))
        counts = np.floor(np.maximum(rate - reach, 0)) + stride * np.arange(len(SCORES))
        return counts[None], softmax(counts * natural - gammaln(counts + 1), axis=-1)

    def sample(self, natural: Vector, count: int, rng: np.random.Generator) -> Matrix:
        rate = np.exp(natural[0])
        if rate > 1e15:  # past NumPy's sampler, and exactly normal to a float's precision
            return np.rint(rng.normal(rate, np.sqrt(rate), (1, count)))
        return rng.poisson(rate, (1, count)).astype(float)


class Categorical(ExponentialFamily):
    """The data is each level's position, and the statistic marks every level but the first."""

    title = "Categorical distribution"
    is_whole = True

    def __init__(self, labels: Sequence[str]) -> None:
        self.terms = tuple(f"p[{label}]" for label in labels)
        self.natural_terms = tuple(f"log({term}/{self.terms[0]})" for term in self.terms[1:])
        self.limits = np.tile([0.0, 1.0], (len(labels), 1))

    def statistic(self, data: Matrix) -> Matrix:
        return np.asarray(np.equal.outer(np.arange(1, self.size + 1), data[0]), dtype=float)

    def natural(self, means: Matrix) -> Matrix:
        logs = np.log(np.maximum(self._shares(means), 0))
        return logs[..., 1:] - logs[..., :1]

    def covariance(self, natural: Matrix) -> Matrix:
        shares = self._chances(natural)[..., 1:, None]
        return np.asarray(shares * (np.eye(self.size) - shares.mT))

    def variance(self, means: Matrix, contrast: Vector) -> Vector:
        return means @ contrast**2 - (means @ contrast) ** 2

    def usual(self, means: Matrix) -> Matrix:
        return self._shares(means)

    def inner(self, mean: Vector, margin: Vector) -> Vector:
        shares = np.maximum(self._shares(mean), margin.min())
        return np.asarray(shares[1:] / shares.sum())

    def held(self, values: Vector) -> Vector:
        return nearest_shares(values)

    def probes(self, box: Box) -> Matrix:
        return np.arange(self.size + 1.0)[None]

    def nodes(self, natural: Matrix) -> tuple[Matrix, Matrix]:
        chances = self._chances(natural)
        return np.broadcast_to(np.arange(self.size + 1.0), chances.shape)[None], chances

    def sample(self, natural: Vector, count: int, rng: np.random.Generator) -> Matrix:
        return rng.choice(self.size + 1, (1, count), p=self._chances(natural)).astype(float)

    def _shares(self, means: Matrix) -> Matrix:
        return np.concatenate([1 - means.sum(axis=-1, keepdims=True), means], axis=-1)

    def _chances(self, natural: Matrix) -> Matrix:
        return np.asarray(softmax(np.insert(natural, 0, 0.0, axis=-1), axis=-1))


class Bernoulli(Categorical):
    """The data may also be fractions, whose mean is then the target."""

    title = "Bernoulli distribution"
    degree = 1

    def __init__(self) -> None:
        self.terms, self.natural_terms = ("p",), ("logit(p)",)
        self.limits = np.array([[0.0, 1.0]])

    def statistic(self, data: Matrix) -> Matrix:
        return data

    def usual(self, means: Matrix) -> Matrix:
        return means

    def held(self, values: Vector) -> Vector:
        return np.clip(values, 0.0, 1.0)


def nearest_shares(values: Vector) -> Vector:
    """The nearest that add to one with none negative: take alike from all that can spare it."""
    excess = (np.cumsum(np.sort(values)[::-1]) - 1) / np.arange(1, len(values) + 1)
    return np.asarray(np.maximum(values - excess.max(), 0))
