"""Average marginal effects: how much each covariate moves the prevalence itself."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from noisefit.arrays import Matrix, Vector
from noisefit.plan.columns import Categorical
from noisefit.plan.expression import COMPARISONS, Expression, Operation, column_names
from noisefit.plan.formula import parse_formula
from noisefit.rr.covariates import Covariates

NUDGE = 1e-5  # relative; near the cube root of float precision, as suits a central difference


def average_effects(
    data: Covariates, coefficients: Vector, shares: Vector
) -> Iterator[tuple[str, float, Vector, Vector]]:
    """Each effect's name, value and gradient, and how much it involves each term.

    `shares` are the rows' weights, adding up to 1.
    """
    for name, column, after, before, distance in _comparisons(data):
        with np.errstate(invalid="ignore", divide="ignore"):
            high, low = data.matrix(**{column: after}), data.matrix(**{column: before})
        weight = shares / distance
        top, bottom = expit(coefficients @ high), expit(coefficients @ low)
        gradient = _pull(high, top, weight) - _pull(low, bottom, weight)
        yield name, float(weight @ (top - bottom)), gradient, np.abs(high - low).max(axis=1)


def _pull(matrix: Matrix, chance: Vector, weight: Vector) -> Vector:
    return matrix @ (weight * chance * (1 - chance))


def _comparisons(
    data: Covariates,
) -> Iterator[tuple[str, str, NDArray[Any], NDArray[Any], Vector | float]]:
    factors = [factor for term in parse_formula(data.formula).terms for factor in term]
    stepped = {name for factor in factors for name in _compared(factor)}
    for name in data.design.covariates:
        column, values = data.declared[name], data.columns[name]
        zeros = np.zeros_like(values)
        if isinstance(column, Categorical):
            for place, label in enumerate(column.labels[1:], 1):
                yield f"{name}[T.{label}]", name, zeros + place, zeros, 1.0
        elif np.isin(values, (0, 1)).all():
            yield name, name, zeros + 1, zeros, 1.0
        elif name in stepped:  # a threshold has no slope, so take one whole unit
            yield name, name, values + 1, values, 1.0
        else:
            size = np.where(values == 0, np.inf, np.abs(values))
            nudge = NUDGE * np.minimum(size, values.std() or 1.0)
            yield name, name, values + nudge, values - nudge, (values + nudge) - (values - nudge)


def _compared(expression: Expression) -> tuple[str, ...]:
    """The columns that appear inside a comparison."""
    if not isinstance(expression, Operation):
        return ()
    if expression.operator in (*COMPARISONS, "in"):
        return column_names(expression)
    return tuple(name for part in expression.operands for name in _compared(part))
