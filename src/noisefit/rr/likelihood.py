"""The likelihood of a logistic model for a trait that is seen only through answers."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit

from noisefit.arrays import Indices, Mask, Matrix, Vector
from noisefit.inference.blockwise import blocks, products

LARGEST_LOG_ODDS = 500.0  # keeps exp finite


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
        return parameters[..., : len(self.features)] @ self.features

    def weighted(self, values: Vector) -> Vector:
        return values if self.weights is None else values * self.weights


class Point:
    """The log-likelihood at a value of the parameters, and its derivatives when asked for.

    Given a stack of values, one in each row, it gives a stack of each.
    """

    def __init__(self, model: Likelihood, parameters: Vector) -> None:
        self.model, self.parameters = model, parameters

    @cached_property
    def value(self) -> Any:
        return self.model.weighted(np.log(self._scaled * self._prior)).sum(axis=-1)

    @cached_property
    def chances(self) -> tuple[Vector, Vector]:
        known, unknown = self.model.known, self.model.unknown
        if unknown is None:
            return known[0], known[1]
        return known[0] + unknown[0] * self._unknown, known[1] + unknown[1] * self._unknown

    @cached_property
    def _unknown(self) -> Vector:
        return np.asarray(expit(np.clip(self.parameters[..., -1:], -30, 30)))

    @cached_property
    def _against(self) -> Vector:
        """The odds against the trait."""
        odds = self.model.log_odds(-self.parameters)
        return np.exp(odds.clip(-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS, out=odds), out=odds)

    @cached_property
    def _prior(self) -> Vector:
        return 1 / (1 + self._against)

    @cached_property
    def _scaled(self) -> Vector:
        """The answer's chance, over the prior."""
        return self.chances[1] + self.chances[0] * self._against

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
        change = (trait + without * self._against) / self._scaled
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
        gradient = self.model.weighted(self._residual) @ self.model.features.T
        if self.model.unknown is None:
            return np.asarray(gradient)
        last = self.model.weighted(self._unknown_score).sum(axis=-1, keepdims=True)
        return np.asarray(np.append(gradient, last, axis=-1))

    @cached_property
    def information(self) -> Matrix:
        """Observed: what the trait itself would tell, less what the answer leaves in doubt."""
        model, features = self.model, self.model.features
        curvature = self._residual * (self._posterior + self._prior - 1)
        information = products(features, model.weighted(curvature))
        if model.unknown is None:
            return information
        score, chance = self._unknown_score, self._unknown
        shift = (model.unknown[1] - model.unknown[0]) * (1 - self._prior) / self._scaled
        cross = model.weighted(score * self._residual - shift * chance * (1 - chance)) @ features.T
        own = model.weighted(score * (score - 1 + 2 * chance)).sum(axis=-1)[..., None, None]
        return np.block([[information, cross[..., None]], [cross[..., None, :], own]])
