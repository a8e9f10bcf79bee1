"""A regression as its plan describes it, and the coordinates in which it is measured."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from math import prod
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from noisefit.arrays import Columns, Mask, Matrix, Vector
from noisefit.families.glm import GLMS, Glm
from noisefit.inference.regression.margins import Margin
from noisefit.plan.columns import Categorical, Numeric
from noisefit.plan.design import Design
from noisefit.plan.document import Plan
from noisefit.plan.quantity import Declared, Quantity
from noisefit.plan.regression import Regression
from noisefit.privacy.measurement import Measurement, damaged

OUTCOME, ROWS = "outcome", "rows a person"
MOST_ROWS = 2.0**20  # only a scale for the histogram; no person's rows are capped


@dataclass(frozen=True)
class Model:
    design: Design
    glm: Glm
    declared: Declared
    weight: str | None
    by_person: bool

    @classmethod
    def of(cls, analysis: Regression, plan: Plan) -> "Model":
        design = Design.of(analysis.formula, plan.columns)
        by_person = plan.privacy.person is not None
        return cls(design, GLMS[analysis.family], plan.columns, analysis.weight, by_person)

    @property
    def width(self) -> int:
        return len(self.design.features)

    @cached_property
    def conditions(self) -> dict[str, Quantity]:
        """Factors such as I(x > 5). Each may be rare, so it has a margin of its own."""
        factors = (factor for feature in self.design.features for factor in feature.factors)
        return {f.name: f for f in factors if f.is_condition and f.name not in self.declared}

    @cached_property
    def standin_design(self) -> Design:
        """The design, reading each condition from a column of that name."""
        read = {
            name: replace(factor, columns=(name,), compute=itemgetter(name))
            for name, factor in self.conditions.items()
        }
        features = [
            replace(feature, factors=tuple(read.get(f.name, f) for f in feature.factors))
            for feature in self.design.features
        ]
        return replace(self.design, features=tuple(features))

    @cached_property
    def columns(self) -> dict[str, str]:
        """The columns and conditions that have a margin, by the margin's name."""
        names = [*self.standin_design.covariates, *([] if self.weight is None else [self.weight])]
        return {f"column {name}": name for name in names}

    def values(self, margin: str, columns: Columns) -> NDArray[Any]:
        """What a margin counts, for each row."""
        if margin == OUTCOME:
            return self.design.outcome.values(columns)
        name = self.columns[margin]
        return self.conditions[name].values(columns) if name in self.conditions else columns[name]

    @property
    def has_bounded_residual(self) -> bool:
        """Whether the outcome is a yes or no, whose rare value must never pass for an outlier."""
        return self.design.outcome.is_condition or self.glm.support == (0, 1)

    @cached_property
    def discrete(self) -> Mask:
        """The terms that are 0 or 1 in every row."""
        return np.array([all(q.is_condition for q in f.factors) for f in self.design.features])

    @cached_property
    def plain_levels(self) -> Mask:
        """The discrete terms whose size doesn't depend on where some numeric term has its zero."""
        columns = [{n for q in f.factors for n in q.columns} for f in self.design.features]
        numeric = [names for names, flag in zip(columns, self.discrete, strict=True) if not flag]
        apart = np.array([not any(names & other for other in numeric) for names in columns])
        return np.asarray(self.discrete & apart & ((self.constant == 0) | (not numeric)))

    @cached_property
    def spans(self) -> Matrix:
        """Terms by (least, greatest) value within the bounds."""
        return np.array([feature.span for feature in self.design.features])

    @cached_property
    def constant(self) -> Vector:
        """Marks terms that add to one in every row: the intercept, or all of a factor's levels."""
        marks, start = np.zeros(self.width), 0
        for names, run in groupby(self.design.features, lambda f: [q.name for q in f.factors]):
            size, columns = len(list(run)), [self.declared.get(name) for name in names]
            levels = [len(c.levels) if isinstance(c, Categorical) else 0 for c in columns]
            if prod(levels) == size:
                marks[start : start + size] = 1
                break
            start += size
        return marks

    def flat_margins(self) -> dict[str, Margin]:
        """The bins of every histogram, with no more than the bounds known."""
        outcome = self.design.outcome
        if outcome.is_condition:
            margins = {OUTCOME: Margin.of_levels(2)}
        else:
            margins = {OUTCOME: Margin.of_numbers(outcome.low, outcome.high)}
        for key, name in self.columns.items():
            column = self.declared.get(name)
            if isinstance(column, Numeric):
                margins[key] = Margin.of_numbers(column.low, column.high)
            else:
                margins[key] = Margin.of_levels(2 if column is None else len(column.levels))
        if self.by_person:
            edges = 2 ** np.arange(-0.25, np.log2(MOST_ROWS), 0.5)
            margins[ROWS] = Margin(edges, np.eye(len(edges) - 1)[0])
        return margins


@dataclass(frozen=True)
class Basis:
    """Terms centred and scaled, so that their arithmetic is well conditioned."""

    centre: Vector
    scale: Vector  # powers of two

    @classmethod
    def of(cls, model: Model, terms: Matrix) -> "Basis":
        centred = model.constant.any() & (model.constant == 0)
        centre = np.where(centred, terms.mean(axis=1), 0.0)
        spread = np.sqrt(np.mean((terms - centre[:, None]) ** 2, axis=1))
        size = np.abs(model.spans).max(axis=1)
        spread = np.where(spread > 1e-13 * np.abs(centre), spread, np.where(size > 0, size, 1))
        return cls(centre, 2 ** np.rint(np.log2(spread)))

    @classmethod
    def read(cls, answer: Measurement, width: int) -> "Basis":
        scale = answer.setting("scale", width)
        if not (scale > 0).all():
            raise damaged(f"{answer.label}.scale")
        return cls(answer.setting("centre", width), scale)

    def standardised(self, terms: Matrix) -> Matrix:
        return (terms - self.centre[:, None]) / self.scale[:, None]

    def to_terms(self, model: Model) -> Matrix:
        """The matrix that turns coefficients in this basis into the terms' own."""
        return (np.eye(model.width) - np.outer(model.constant, self.centre)) / self.scale
