"""The normal family, of one column or several."""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np
from scipy.special import ndtri, softmax

from noisefit.arrays import Mask, Matrix, Vector
from noisefit.families.exponential import (
    NORMAL_LOG_WEIGHTS,
    SCORES,
    Box,
    ExponentialFamily,
    lattice,
    within,
)


class Normal(ExponentialFamily):
    """The statistic lists the columns, then the upper triangle of their products, row by row.

    Columns are first scaled so that the box runs from −1 to 1. That keeps squares of dates from
    cancelling, and halves the range of a product.
    """

    title = "Normal distribution"

    def __init__(self, names: Sequence[str], box: Box | None = None) -> None:
        self._columns = len(names)
        box = np.tile([-1.0, 1.0], (len(names), 1)) if box is None else box
        self._centre, self._scale = box.mean(axis=1), np.ptp(box, axis=1) / 2
        self._left, self._right = np.triu_indices(len(names))
        pairs = list(combinations_with_replacement(names, 2))
        self.terms = (*(f"mean[{a}]" for a in names), *(f"cov[{a},{b}]" for a, b in pairs))
        self.natural_terms = (
            *(f"linear[{a}]" for a in names),
            *(f"quadratic[{a},{b}]" for a, b in pairs),
        )
        if len(names) == 1:
            self.terms, self.degree = ("mean", "variance"), 2
            self.natural_terms = ("mean/variance", "-1/(2*variance)")
        self._is_square = self._left == self._right
        least = [-np.inf] * len(names) + [0.0 if square else -np.inf for square in self._is_square]
        self.limits = np.column_stack([least, np.full(len(least), np.inf)])

    def statistic(self, data: Matrix) -> Matrix:
        scaled = ((data.T - self._centre) / self._scale).T
        return np.concatenate([scaled, scaled[self._left] * scaled[self._right]])

    def natural(self, means: Matrix) -> Matrix:
        return self._natural(*self._moments(means))

    def reported_natural(self, means: Matrix) -> Matrix:
        centre, spread = self._moments(means)
        natural = self._natural(centre + self._centre / self._scale, spread)
        return np.asarray(natural / self._listed(self._scale, np.outer(self._scale, self._scale)))

    def covariance(self, natural: Matrix) -> Matrix:
        """By Isserlis's theorem, with a constant column that makes every entry a product."""
        centre, spread = self._parameters(natural)
        centre = np.insert(centre, 0, 1.0, axis=1)
        raw = np.pad(spread, ((0, 0), (1, 0), (1, 0))) + centre[:, :, None] * centre[:, None, :]
        spread = np.pad(spread, ((0, 0), (1, 0), (1, 0)))
        left, right = (side[1:] for side in np.triu_indices(self._columns + 1))
        a, b, c, d = left[:, None], right[:, None], left[None], right[None]
        return np.asarray(
            spread[:, a, c] * raw[:, b, d]
            + spread[:, a, d] * raw[:, b, c]
            + spread[:, b, d] * centre[:, a] * centre[:, c]
            + spread[:, b, c] * centre[:, a] * centre[:, d]
        )

    def variance(self, means: Matrix, contrast: Vector) -> Vector:
        """Of a linear and a quadratic form, which is far cheaper than the whole covariance."""
        centre, spread = self._moments(means)
        form = self._square(contrast[self._columns :] / np.where(self._is_square, 1, 2))
        slope, product = contrast[: self._columns] + 2 * centre @ form, form @ spread
        linear = np.einsum("mi,mij,mj->m", slope, spread, slope)
        return np.asarray(linear + 2 * np.einsum("mij,mji->m", product, product))

    def usual(self, means: Matrix) -> Matrix:
        centre, spread = self._moments(means)
        scales = np.outer(self._scale, self._scale)
        return self._listed(self._centre + self._scale * centre, scales * spread)

    def inner(self, mean: Vector, margin: Vector) -> Vector:
        centre, spread = self._moments(mean)
        sizes, axes = np.linalg.eigh(spread)
        least = max(margin[self._columns :].min(), 1e-12 * (centre @ centre))
        return self._listed(
            centre, axes * np.maximum(sizes, least) @ axes.T + np.outer(*[centre] * 2)
        )

    def span(self, box: Box) -> Matrix:
        ends = (box - self._centre[:, None]) / self._scale[:, None]
        corners = (ends[self._left, :, None] * ends[self._right, None, :]).reshape(-1, 4)
        least, greatest = corners.min(axis=1), corners.max(axis=1)
        least[self._is_square] = np.clip(0, *ends.T) ** 2
        return np.concatenate([ends, np.column_stack([least, greatest])])

    def narrowed(self, box: Box, clip: float) -> Box:
        return super().narrowed(box, clip if self.degree else clip**0.5)

    def nodes(self, natural: Matrix) -> tuple[Matrix, Matrix]:
        scores, weights = SCORES[None], softmax(NORMAL_LOG_WEIGHTS)
        if self._columns > 1:  # mirrored and whitened, so that two moments are exact
            scores = ndtri(lattice(self._columns))
            scores = np.concatenate([scores, -scores], axis=1)
            weights = np.full(scores.shape[1], 1 / scores.shape[1])
            scores = np.linalg.solve(np.linalg.cholesky(scores * weights @ scores.T), scores)
        return self._placed(natural, scores), np.tile(weights, (len(natural), 1))

    def sample(self, natural: Vector, count: int, rng: np.random.Generator) -> Matrix:
        return self._placed(natural[None], rng.standard_normal((self._columns, count)))[:, 0]

    def _placed(self, natural: Matrix, scores: Matrix) -> Matrix:
        centre, spread = self._parameters(natural)
        valid, spread = self._definite(spread)
        scaled = within(
            valid[:, None, None], centre[:, :, None] + np.linalg.cholesky(spread) @ scores
        )
        return np.asarray(self._centre[:, None] + self._scale[:, None] * scaled).swapaxes(0, 1)

    def _moments(self, means: Matrix) -> tuple[Matrix, Matrix]:
        centre, products = means[..., : self._columns], means[..., self._columns :]
        return centre, self._square(products) - centre[..., :, None] * centre[..., None, :]

    def _natural(self, centre: Matrix, spread: Matrix) -> Matrix:
        precision = self._inverse(spread)
        halved = precision * (np.eye(self._columns) / 2 - 1)
        return self._listed((precision @ centre[..., None])[..., 0], halved)

    def _parameters(self, natural: Matrix) -> tuple[Matrix, Matrix]:
        doubled = natural[:, self._columns :] * np.where(self._is_square, -2, -1)
        spread = self._inverse(self._square(doubled))
        return (spread @ natural[:, : self._columns, None])[..., 0], spread

    def _inverse(self, matrices: Matrix) -> Matrix:
        valid, matrices = self._definite(matrices)
        return within(valid[:, None, None], np.linalg.inv(matrices).astype(float))

    def _definite(self, matrices: Matrix) -> tuple[Mask, Matrix]:
        """Which are positive definite, and the same with the identity in place of the others."""
        scale = np.sqrt(np.diagonal(matrices, axis1=1, axis2=2))
        scaled = matrices / scale[:, :, None] / scale[:, None, :]
        valid = np.asarray(np.isfinite(scaled).all(axis=(1, 2)))
        valid[valid] = np.linalg.eigvalsh(scaled[valid])[:, 0] > 1e-12
        return valid, np.where(valid[:, None, None], matrices, np.eye(self._columns))

    def _square(self, triangle: Matrix) -> Matrix:
        full = np.empty((*triangle.shape[:-1], self._columns, self._columns))
        full[..., self._left, self._right] = full[..., self._right, self._left] = triangle
        return full

    def _listed(self, vector: Matrix, square: Matrix) -> Matrix:
        return np.concatenate([vector, square[..., self._left, self._right]], axis=-1)
