"""A regression's estimating equations, written as sums over the cells of released tables.

The score is Σ x·y − Σ x·mean. Its first part needs each term's columns beside the outcome's. The
second needs all the covariates together, or, if the model is linear, only each pair of terms.
"""

from dataclasses import dataclass
from itertools import product
from math import log

import numpy as np

from noisefit.arrays import Indices, Mask, Matrix, Vector
from noisefit.families.glm import Glm
from noisefit.inference.tables.schema import Functions, Schema
from noisefit.plan import limits
from noisefit.plan.design import Design

MOST_VALUES = 2**25  # terms times cells: 256 MB
HEADROOM = 3.0  # a log mean stops this far above the largest outcome, or negative counts run away


@dataclass(frozen=True)
class Piece:
    """What one table adds. `terms` are those that its columns define, and the rest follow them."""

    table: int
    terms: Indices
    design: Matrix  # terms by cells
    observed: Matrix  # x·y, for the terms that take it from this table
    pairs: Mask  # the entries of the Hessian that come from this table


@dataclass(frozen=True)
class Equations:
    schema: Schema
    glm: Glm
    size: int
    pieces: list[Piece]
    ceiling: float  # of the linear predictor

    @classmethod
    def of(cls, design: Design, glm: Glm, schema: Schema) -> "Equations":
        """Refuses a model that needs a margin which no table holds."""
        needs = [tuple(n for f in term.factors for n in f.columns) for term in design.features]
        whole, homes = schema.holder(design.columns), dict[tuple[str, ...], int]()

        def home(columns: tuple[str, ...]) -> int:
            if columns not in homes:
                homes[columns] = schema.home(columns, "This model") if whole is None else whole
            return homes[columns]

        size = len(needs)
        of_outcome = np.zeros(size, dtype=int)
        for at in reversed(range(size)):  # the largest missing margin is the one to name
            of_outcome[at] = home(design.outcome.columns + needs[at])
        if glm.is_linear:
            of_pair = np.reshape([home(a + b) for a, b in product(needs, repeat=2)], (size, size))
        else:
            of_pair = np.full((size, size), home(design.covariates))
        tables = sorted(set(homes.values()))
        cells = sum(schema.cells(schema.tables[table]) for table in tables)
        limits.check_limit(size * cells, MOST_VALUES, "terms times cells in this model")
        pieces = []
        for table in tables:
            codes, length = schema.codes(schema.tables[table]), schema.cells(schema.tables[table])
            terms = np.flatnonzero((of_outcome == table) | (of_pair == table).any(axis=1))
            features = tuple(design.features[term] for term in terms)
            matrix = Design(design.outcome, features).matrix(codes, length)
            taken = of_outcome[terms] == table
            observed = (
                matrix * taken[:, None] * (design.outcome.values(codes) if taken.any() else 0)
            )
            pieces.append(
                Piece(table, terms, matrix, observed, of_pair[np.ix_(terms, terms)] == table)
            )
        is_log = glm.support == (0, np.inf)
        ceiling = log(max(design.outcome.high, 1e-9)) + HEADROOM if is_log else np.inf
        return cls(schema, glm, size, pieces, ceiling)

    def scores(self, coefficients: Vector) -> Functions:
        """One row's score."""
        found = {}
        for piece in self.pieces:
            values = np.zeros((self.size, piece.design.shape[1]))
            values[piece.terms] = piece.observed - piece.design * self._means(piece, coefficients)
            found[piece.table] = values
        return found

    def score(self, coefficients: Vector, cells: Vector) -> Vector:
        parts = self.scores(coefficients).items()
        return np.asarray(sum(values @ cells[self.schema.spans[table]] for table, values in parts))

    def hessian(self, coefficients: Vector | None, cells: Vector) -> Matrix:
        """Without coefficients, the plain Gram matrix of the terms."""
        total = np.zeros((self.size, self.size))
        for piece in self.pieces:
            weights = cells[self.schema.spans[piece.table]] * self.curvature(piece, coefficients)
            gram = piece.design * weights @ piece.design.T
            total[np.ix_(piece.terms, piece.terms)] += piece.pairs * gram
        return total

    def information(self, coefficients: Vector, directions: Matrix) -> Functions:
        """For each direction u, what one row adds to uᵀ·Hessian·u."""
        found = {}
        for piece in self.pieces:
            local, design = directions[:, piece.terms], piece.design
            if piece.pairs.all():
                squares = (local @ design) ** 2
            else:
                squares = np.array([u @ (piece.pairs * u @ design * design) for u in local])
            found[piece.table] = squares * self.curvature(piece, coefficients)
        return found

    def curvature(self, piece: Piece, coefficients: Vector | None) -> Vector | float:
        if coefficients is None or self.glm.is_linear or not piece.pairs.any():
            return 1.0
        predictor = coefficients @ piece.design
        mean = self.glm.mean(np.minimum(predictor, self.ceiling))
        return np.asarray(self.glm.curvature(mean, mean) * (predictor < self.ceiling))

    def _means(self, piece: Piece, coefficients: Vector) -> Matrix | float:
        if self.glm.is_linear:
            return np.asarray(piece.pairs * coefficients[piece.terms] @ piece.design)
        if not piece.pairs.any():
            return 0.0
        return self.glm.mean(np.minimum(coefficients @ piece.design, self.ceiling))
