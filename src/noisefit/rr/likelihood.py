"""The likelihood of a logistic model for a trait that is seen only through answers."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from noisefit.arrays import Indices, Mask, Matrix, Vector

LARGEST_LOG_ODDS = 500.0  # keeps exp finite
BLOCK_ROWS = 4096  # products over this many rows stay in the cache, and run twice as fast


def blocks(length: int) -> list[slice]:
    return [slice(start, start + BLOCK_ROWS) for start in range(0, length, BLOCK_ROWS)]


def triangle(matrix: Matrix) -> Matrix:
    """The R of a QR factorisation of a terms-by-rows matrix's transpose. It is always square."""
    parts = [np.linalg.qr(matrix[:, rows].T, mode="r") for rows in blocks(matrix.shape[1])]
    return np.asarray(np.linalg.qr(np.vstack([*parts, np.zeros((len(matrix),) * 2)]), mode="r"))


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Each row's chance of the answer it gave, without the trait (row 0) and with it (row 1).

    Where the design has an unknown probability, those chances are `known + unknown * t`, and the
    log odds of t is one more parameter, the last.
    """

    features: Matrix  # terms by rows
    known: Matrix
    unknown: Matrix | None
    weights: Vector | None

    @property
    def width(self) -> int:
        return len(self.features) + (self.unknown is not None)

    @property
    def length(self) -> int:
        return int(self.features.shape[1])

    def of_rows(self, rows: Indices | Mask) -> Likelihood:
        return Likelihood(
            np.ascontiguousarray(self.features[:, rows]),
            np.ascontiguousarray(self.known[:, rows]),
            None if self.unknown is None else np.ascontiguousarray(self.unknown[:, rows]),
            None if self.weights is None else self.weights[rows],
        )

    def log_odds(self, parameters: Vector) -> Vector:
        return parameters[: len(self.features)] @ self.features

    def weighted(self, values: Vector) -> Vector:
        return values if self.weights is None else values * self.weights


class Point:
    """The log-likelihood at one value of the parameters, and its derivatives when asked for."""

    def __init__(self, model: Likelihood, parameters: Vector) -> None:
        self.model, self.parameters = model, parameters
        chances = model.known
        if model.unknown is not None:
            self._unknown = float(expit(np.clip(parameters[-1], -30, 30)))
            chances = chances + model.unknown * self._unknown
        against = model.log_odds(-parameters)
        against = np.exp(
            against.clip(-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS, out=against), out=against
        )
        self._prior = 1 / (1 + against)
        self._scaled = chances[1] + chances[0] * against  # the answer's chance, over the prior
        self.chances = chances
        self.value = float(model.weighted(np.log(self._scaled * self._prior)).sum())

    @cached_property
    def _posterior(self) -> Vector:
        return np.asarray(self.chances[1] / self._scaled)

    @cached_property
    def _residual(self) -> Vector:
        return np.asarray(self._posterior - self._prior)

    @cached_property
    def _unknown_score(self) -> Vector:
        assert self.model.unknown is not None
        without, trait = self.model.unknown
        change = (trait + without * (1 / self._prior - 1)) / self._scaled
        return np.asarray(change * self._unknown * (1 - self._unknown))

    @property
    def scores(self) -> Matrix:
        """Each row's part of the gradient, as parameters by rows."""
        scores = self.model.features * self.model.weighted(self._residual)
        if self.model.unknown is None:
            return scores
        return np.vstack([scores, self.model.weighted(self._unknown_score)])

    @cached_property
    def gradient(self) -> Vector:
        gradient = self.model.features @ self.model.weighted(self._residual)
        if self.model.unknown is None:
            return gradient
        return np.append(gradient, self.model.weighted(self._unknown_score).sum())

    @cached_property
    def information(self) -> Matrix:
        """Observed: what the trait itself would tell, less what the answer leaves in doubt."""
        model, features = self.model, self.model.features
        curvature = self._residual * (self._posterior + self._prior - 1)
        curvature, information = model.weighted(curvature), np.zeros((len(features),) * 2)
        for rows in blocks(model.length):
            information += features[:, rows] * curvature[rows] @ features[:, rows].T
        if model.unknown is None:
            return information
        score, chance = self._unknown_score, self._unknown
        shift = (model.unknown[1] - model.unknown[0]) * (1 - self._prior) / self._scaled
        cross = features @ model.weighted(score * self._residual - shift * chance * (1 - chance))
        own = model.weighted(score * (score - 1 + 2 * chance)).sum()
        return np.block([[information, cross[:, None]], [cross, own]])
