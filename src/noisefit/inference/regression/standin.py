"""A stand-in population: public, made-up rows that resemble the confidential ones.

It starts from the noisy margins, with independent columns, and is then bent to match each noisy
Hessian. It costs no privacy, and gives the whitening, the spread of leverage and the curvature.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from noisefit.arrays import Columns, Mask, Matrix, Vector
from noisefit.families.glm import Glm
from noisefit.inference.regression.margins import Margin
from noisefit.inference.regression.model import OUTCOME, ROWS, Basis, Model

LEAST_ROWS, ROWS_A_TERM = 1024, 16
ROWS_A_LEVEL = 8  # a rare level gets this many rows, each of less weight
SHIFT_ROWS = 64  # enough to show what a level does to the terms
COLLINEAR = 1e-8  # standardised terms with less variance than this in some direction have none
NEWTON_STEPS = 25
STRAIGHT = 0.1  # this much of the score is taken as linear, so that some move always fits
LONGEST_STEP = 2.0  # in the linear predictor, for one Newton step on the stand-in


@dataclass(frozen=True)
class Level:
    """A level: the stand-in's rows at it, and how being at it changes a row's terms."""

    members: Mask
    share: float
    shift: Matrix  # terms by a few rows
    indicator: Vector | None  # the combination of terms that equals membership, if one does


@dataclass(frozen=True)
class StandIn:
    glm: Glm
    basis: Basis
    terms: Matrix  # standardised, terms by rows
    units: Vector  # how many units each row stands for
    weight: Vector  # of one such unit: its survey weight times its number of rows
    outcome: float  # the mean
    levels: tuple[Level, ...]
    discrete: Mask

    @classmethod
    def of(
        cls, model: Model, margins: dict[str, Margin], count: float, basis: Basis | None = None
    ) -> "StandIn":
        length = max(LEAST_ROWS, ROWS_A_TERM * model.width)
        columns, units = _drawn(model, margins, length)
        terms = model.standin_design.matrix(columns, length)
        basis = basis or Basis.of(model, terms)
        terms = basis.standardised(terms)
        weight = np.ones(length) if model.weight is None else columns[model.weight]
        if model.by_person:
            weight = weight * margins[ROWS].quantiles(ranks(length, len(margins)))
        low, high = model.design.outcome.low, model.design.outcome.high
        slack = (high - low) * 1e-9 + 1e-50  # keeps the link finite
        outcome = float(
            np.clip(margins[OUTCOME].hedged().mean, low + slack, max(high - slack, low + slack))
        )
        levels = _levels(model, margins, columns, basis, terms)
        units *= count / units.sum()
        return cls(model.glm, basis, terms, units, weight, outcome, levels, model.discrete)

    @property
    def count(self) -> float:
        return float(self.units.sum())

    def start(self) -> Vector:
        """The coefficients that come nearest to predicting the mean for everyone."""
        level = float(self.glm.link(np.array(min(self.outcome, self.glm.support[1] - 1e-9))))
        return _regress(self.terms, np.full((1, len(self.units)), level)).ravel()

    def curvature(self, predictor: Vector) -> Vector:
        """Of one unit at each row."""
        mean = self.glm.mean(predictor)
        return self.weight * self.glm.curvature(np.full_like(mean, self.outcome), mean)

    def hessian(self, coefficients: Vector) -> Matrix:
        mass = self.units * self.curvature(coefficients @ self.terms)
        return np.asarray((self.terms * mass) @ self.terms.T)

    def score_drop(self, coefficients: Vector, shifts: Matrix) -> Matrix:
        """What each row's residuals lose in all, when its linear predictor is shifted."""
        predictor, outcome = coefficients @ self.terms, np.asarray(self.outcome)
        before = self.glm.residual(outcome, self.glm.mean(predictor))
        after = self.glm.residual(outcome, self.glm.mean(predictor + shifts))
        return np.asarray((before - after) * (self.units * self.weight))

    def matched(self, coefficients: Vector, hessian: Matrix) -> "StandIn":
        """Bent to have about this Hessian: levels by weight, the rest by a linear map."""
        own, units = self.hessian(coefficients), self.units.copy()
        overall = own[0, 0] / hessian[0, 0]
        for level in self.levels:
            if (marks := level.indicator) is not None:
                ratio = float(marks @ hessian @ marks) / max(float(marks @ own @ marks), 1e-300)
                units[level.members] *= np.clip(ratio * overall, 0.01, 100)
        raked = replace(self, units=units * (self.count / units.sum()))
        # Gram-Schmidt order keeps the intercept constant, once its scale has gone into the weight.
        bend = root(hessian) @ np.linalg.inv(root(raked.hessian(coefficients)))
        scale = bend[0, 0]
        return replace(raked, terms=bend / scale @ self.terms, weight=self.weight * scale**2)

    def move(self, coefficients: Vector, step: Vector, directions: Matrix) -> Vector:
        """The move within `directions` that lowers the score as much as the linear `step` does."""
        if self.glm.is_linear:
            return step
        terms, predictor = directions.T @ self.terms, coefficients @ self.terms
        straight = self.units * self.curvature(predictor)
        target = terms @ (straight * (step @ self.terms))
        move, gap = np.zeros(len(terms)), target
        for _ in range(NEWTON_STEPS):
            curved = self.units * self.curvature(predictor + move @ terms)
            mass = STRAIGHT * straight + (1 - STRAIGHT) * curved
            newton = np.linalg.solve(floored((terms * mass) @ terms.T), gap)
            longest = float(np.abs(newton @ terms).max())
            move = move + newton * min(1, LONGEST_STEP / max(longest, 1e-300))
            if longest < 1e-2:
                return np.asarray(directions @ move)
            shifts = move @ terms
            drop = STRAIGHT * straight * shifts + (1 - STRAIGHT) * self.score_drop(
                coefficients, shifts
            )
            gap = target - terms @ drop
        return step  # a few wild rows held the search back, and where it stopped means nothing


def floored(matrix: Matrix, floor: float = 1e-12) -> Matrix:
    """A positive semi-definite matrix made definite."""
    return matrix + np.eye(len(matrix)) * float(floor * np.trace(matrix) / len(matrix) + 1e-300)


def root(matrix: Matrix) -> Matrix:
    """The lower triangular root, with any eigenvalue that rounding has sunk raised again."""
    least = np.linalg.eigvalsh(matrix)[0]
    raised = floored(matrix, 1e-14) - 2 * min(least, 0) * np.eye(len(matrix))
    return np.asarray(np.linalg.cholesky(raised), dtype=float)


@lru_cache(maxsize=256)
def ranks(length: int, stream: int) -> Vector:
    """Evenly spaced ranks in an order fixed by a hash, the same on any machine and version."""
    keys = (np.arange(length, dtype=np.uint64) + np.uint64(stream << 32)) + np.uint64(1)
    for multiplier in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        keys = keys * np.uint64(multiplier)
        keys ^= keys >> np.uint64(31)
    return (np.argsort(keys) + 0.5) / length


def _drawn(model: Model, margins: dict[str, Margin], length: int) -> tuple[Columns, Vector]:
    columns, units = {}, np.ones(length)
    for stream, (key, name) in enumerate(model.columns.items()):
        margin = margins[key]
        if not margin.has_levels:
            columns[name] = margin.hedged().quantiles(ranks(length, stream))
            continue
        drawn = np.maximum(margin.shares, min(ROWS_A_LEVEL / length, 1 / len(margin.shares)))
        levels = margin.quantiles(ranks(length, stream), drawn / drawn.sum())
        columns[name] = codes = np.minimum(levels, len(drawn) - 1).astype(int)
        units *= margin.shares[codes] / np.bincount(codes)[codes] * length
    return columns, units


def _levels(
    model: Model, margins: dict[str, Margin], columns: Columns, basis: Basis, terms: Matrix
) -> tuple[Level, ...]:
    found: list[tuple[Mask, float, Matrix]] = []
    for key, name in model.columns.items():
        margin, codes = margins[key], columns[name]
        if not margin.has_levels:
            continue
        usual = {**columns, name: np.full_like(codes, margin.shares.argmax())}
        shifts = terms - basis.standardised(model.standin_design.matrix(usual, len(codes)))
        for code in range(len(margin.shares)):
            if (members := codes == code).any():
                shift = shifts[:, members][:, :SHIFT_ROWS]
                found.append((members, float(margin.shares[code]), shift))
    if not found:
        return ()
    memberships = np.array([members for members, _, _ in found], dtype=float)
    combinations = _regress(terms, memberships)
    exact = np.abs(combinations @ terms - memberships).max(axis=1) < 1e-3
    return tuple(
        Level(*level, combination if fits else None)
        for level, combination, fits in zip(found, combinations, exact, strict=True)
    )


def _regress(terms: Matrix, targets: Matrix) -> Matrix:
    return np.asarray(np.linalg.solve(floored(terms @ terms.T), terms @ targets.T).T, dtype=float)
