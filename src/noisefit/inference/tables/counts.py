"""Released tables, made consistent, with what is known of their noise and their sampling error."""

from functools import cached_property
from math import sqrt

import numpy as np

from noisefit.arrays import Matrix, Vector
from noisefit.inference.clipping import SIGNIFICANT, TOO_FEW, Clipping, design_notes, plausible
from noisefit.inference.roots import positive_root
from noisefit.inference.tables.entropy import Joint, Tree
from noisefit.inference.tables.pooling import Pooling
from noisefit.inference.tables.schema import Functions, Schema
from noisefit.plan.junction import Margin
from noisefit.plan.tables import PAIRED_CELLS, Tables
from noisefit.privacy.measurement import Measurement
from noisefit.record.released import Released

FITTED = 0.01  # a maximum-entropy fit may miss a table by this part of its sampling error
PRIOR_UNITS = 3  # a cell's design effect leans on the average one with the weight of so many units


class Counts:
    """A cell's count is its rows' total weight. `cells` is unbiased, and `shares` is positive."""

    def __init__(self, released: Released[Tables]) -> None:
        analysis, answer = released.analysis, released.last("tables")
        self.name, self._notes = released.name, design_notes(released)
        self.schema = Schema(analysis.categories(released.plan.columns), analysis.tables)
        self.pooling, self.cells = _pooled(self.schema, answer, "table")
        self.total = float(self.cells[self.schema.spans[0]].sum())
        self.total_sd = sqrt(self.pooling.total_variance)
        self.safe_total = max(self.total, self.total_sd)
        self.is_weighted = analysis.weight is not None
        self.by_person = released.plan.privacy.person is not None
        self.is_plain = not (self.is_weighted or self.by_person)
        clipping = Clipping.of(answer)
        is_seen = self.total > max(SIGNIFICANT * self.total_sd, 1e-4 * clipping.radius)
        self.doubt = clipping.doubt if is_seen else TOO_FEW
        self.rows = (
            plausible(answer, "units", "cells", 1).value[0] if self.is_weighted else self.total
        )

        # Second moments: over units, the sum of products of their mass in every pair of cells, or
        # else of their mass in a cell and in all. That is exact for weights; for people it is an
        # upper bound (by Cauchy and Schwarz), met if a person's rows all fall in one cell.
        self._pairs: Matrix | None = None
        self._squares, self._square_pooling, moment_sd = self.cells, self.pooling, 0.0
        if self.by_person and len(self.cells) <= PAIRED_CELLS:
            self._pairs, moment_sd = _paired(answer, self.pooling)
            self._squares = self._pairs[:, self.schema.spans[0]].sum(axis=1)
        elif not self.is_plain:
            self._square_pooling, self._squares = _pooled(self.schema, answer, "squares")
            moment_sd = float(self._square_pooling.cell_sd.mean())
        self._radius = clipping.radius
        squared = max(self._squares[self.schema.spans[0]].sum(), 0) + moment_sd
        # The mass of the unit that a typical row belongs to.
        self.unit = 1.0 if self.is_plain else min(squared / self.safe_total, clipping.radius)
        # Each cell's variance gains a quarter of a standard deviation of the moments' own noise.
        self.inflation = clipping.inflation + moment_sd / 4 / float(
            np.mean(self.pooling.cell_sd**2)
        )

    @cached_property
    def shares(self) -> Vector:
        return self.pooling.positive(self.cells, self.safe_total)

    @cached_property
    def tree(self) -> Tree:
        return Tree(self.schema)

    @property
    def tolerance(self) -> float:
        return FITTED * min(sqrt(self.unit / self.safe_total), 0.1)

    @property
    def facts(self) -> tuple[tuple[str, str], ...]:
        label = "Total weight" if self.is_weighted else "Rows"
        return ((label, f"{self.total:,.0f} ± {self.total_sd:,.0f} (noisy)"),)

    @property
    def design_notes(self) -> tuple[str, ...]:
        bounded = (
            f"With over {PAIRED_CELLS} cells the errors are upper bounds, which are exact only "
            "for columns that are constant within a person."
        )
        return (*self._notes, bounded) if self.by_person and self._pairs is None else self._notes

    def margin(self, cells: Vector, table: int, margin: Margin) -> Vector:
        """Part of a table, from a vector of all the tables."""
        places = self.schema.collapse(self.schema.tables[table], margin)
        return np.bincount(places, cells[self.schema.spans[table]]).astype(float)

    def noise_covariance(self, functions: Functions) -> Matrix:
        return self.inflation * self.pooling.covariance(functions)

    def sampling_covariance(self, functions: Functions) -> Matrix:
        """Of the totals of functions with mean zero.

        Functions of several tables need the joint distribution of those tables, which only
        `pairs` tells. Without it, the maximum-entropy distribution stands in.
        """
        spans = self.schema.spans
        if self._pairs is not None:
            places = np.concatenate([np.arange(len(self.cells))[spans[at]] for at in functions])
            values = np.hstack(list(functions.values()))
            root = positive_root(values @ self._pairs[np.ix_(places, places)] @ values.T)
            return root @ root.T
        scale = self.unit * self.safe_total
        if len(functions) > 1:
            return scale * self._square_joint.moments(functions)
        ((table, values),) = functions.items()
        return np.asarray(scale * (values * self._square_shares[spans[table]]) @ values.T)

    def design_effects(self, table: int, margin: Margin) -> Vector:
        """For each cell, its count's sampling variance over that of independent unit rows."""
        if self.is_plain:
            return np.ones(self.schema.cells(margin))
        share = self.margin(self.shares, table, margin)
        with_all = own = self.margin(self._squares, table, margin)
        if self._pairs is not None:
            places = self.schema.collapse(self.schema.tables[table], margin)
            span = self.schema.spans[table]
            within = self._pairs[span, span] * (places == places[:, None])
            own = np.bincount(places, within.sum(axis=1)).astype(float)
        variance = np.maximum(own - 2 * share * with_all + share**2 * with_all.sum(), 0)
        binomial, prior = self.safe_total * share * (1 - share), PRIOR_UNITS * self.unit
        return np.asarray(
            np.minimum((variance + prior * self.unit) / (binomial + prior), self._radius)
        )

    def redrawn(self, rng: np.random.Generator) -> Vector:
        """Tables' shares, drawn afresh from their uncertainty: sampling and noise together."""
        if self._pairs is not None:
            sampling = self._pair_root @ rng.standard_normal(len(self.cells))
        else:
            sampling = sqrt(self.unit * self.safe_total) * self._square_joint.fluctuation(rng)
        cells = self.cells + sampling + sqrt(self.inflation) * self.pooling.noise(rng)
        if self.doubt is not None:  # nothing is known, so any shares are as likely as any other
            cells = np.abs(self.pooling.noise(rng)) * rng.exponential(size=len(cells)) ** 2
        return self.pooling.positive(cells, max(cells[self.schema.spans[0]].sum(), self.total_sd))

    @cached_property
    def _square_shares(self) -> Vector:
        if self.is_plain:
            return self.shares
        return self._square_pooling.positive(self._squares, self.unit * self.safe_total)

    @cached_property
    def _square_joint(self) -> Joint:
        return self.tree.fit(self._square_shares, self.tolerance)

    @cached_property
    def _pair_root(self) -> Matrix:
        return positive_root(np.asarray(self._pairs))


def _pooled(schema: Schema, answer: Measurement, label: str) -> tuple[Pooling, Vector]:
    sizes = {f"{label}{at}": schema.cells(table) for at, table in enumerate(schema.tables)}
    cells = np.concatenate(
        [plausible(answer, name, "cells", size).value for name, size in sizes.items()]
    )
    pooling = Pooling(schema, [answer.sums[name].noise_sd for name in sizes])
    return pooling, pooling.consistent(cells)


def _paired(answer: Measurement, pooling: Pooling) -> tuple[Matrix, float]:
    """Each person's tables are consistent, so the rows and columns of their products are too."""
    found = plausible(answer, "pairs", "gram", len(pooling.cell_sd))
    projection = np.array([pooling.consistent(cell) for cell in np.eye(len(pooling.cell_sd))])
    return projection.T @ found.array() @ projection, found.noise_sd
