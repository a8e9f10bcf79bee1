"""An expression bound to the plan's columns: its range under the bounds, and its value a row."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from itertools import product
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from noisefit.arrays import Columns, Vector
from noisefit.errors import NoisefitError, located, quoted, suggestion
from noisefit.plan import limits
from noisefit.plan.columns import Categorical, Column, Numeric, number_of
from noisefit.plan.expression import (
    COMPARISONS,
    Constant,
    Expression,
    Name,
    Operation,
    column_names,
    spelling,
)

Declared = Mapping[str, Column]
Span = tuple[float, float]

UNARY: dict[str, Callable[..., Any]] = {
    "I": np.positive,
    "+": np.positive,
    "-": np.negative,
    "log": np.log,
    "sqrt": np.sqrt,
    "not": np.logical_not,
    "~": np.logical_not,
}
BINARY: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": np.power,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "&": np.logical_and,
    "and": np.logical_and,
    "|": np.logical_or,
    "or": np.logical_or,
}
LOGIC = ("not", "~", "&", "and", "|", "or")


@dataclass(frozen=True)
class Quantity:
    """A number for each complete row, defined everywhere within the declared bounds."""

    name: str
    columns: tuple[str, ...]
    low: float
    high: float
    is_condition: bool
    # Never a closure, so that a fit that holds one can be pickled.
    compute: Callable[[Columns], NDArray[Any]] = field(compare=False, repr=False)

    def values(self, columns: Columns) -> Vector:
        return np.asarray(self.compute(columns), dtype=float)


def declared_column(name: str, declared: Declared) -> Column:
    if name not in declared:
        raise NoisefitError(
            f"uses {quoted(name)}, which [columns] does not declare. {suggestion(name, declared)}"
        )
    return declared[name]


def indicator(name: str, column: Categorical, *positions: int) -> Quantity:
    """Whether a categorical column is at one of these levels."""
    if len(positions) == 1:
        compute = partial(_is_at, name, positions[0])
    else:
        compute = partial(_by_level, name, np.isin(np.arange(len(column.levels)), positions))
    return Quantity(name, (name,), 0.0, 1.0, True, compute)


def bind(expression: Expression, declared: Declared) -> Quantity:
    """Check an expression against the plan, and refuse it if it is undefined within the bounds."""
    if isinstance(expression, Name):
        return _column(expression.column, declared_column(expression.column, declared))
    if isinstance(expression, Constant):
        if isinstance(expression.value, str):
            raise NoisefitError(
                f"has the text {quoted(expression.value)} where a number should be."
            )
        value, is_truth = float(expression.value), isinstance(expression.value, bool)
        return Quantity(spelling(expression), (), value, value, is_truth, partial(_constant, value))
    operator, name = expression.operator, spelling(expression)
    if (levels := _level_test(expression, declared)) is not None:
        return Quantity(name, levels.columns, 0.0, 1.0, True, levels.compute)
    parts = [bind(part, declared) for part in _with_dates(expression, declared)]
    if operator in LOGIC and not all(part.is_condition for part in parts):
        raise NoisefitError(f"has {quoted(name)}, but {quoted(operator)} joins only comparisons.")
    is_condition = operator in (*LOGIC, *COMPARISONS, "in") or (
        operator == "I" and parts[0].is_condition
    )
    low, high = (0.0, 1.0) if is_condition else _span(operator, parts, name)
    compute = partial(_operated, operator, parts)
    return Quantity(name, column_names(expression), low, high, is_condition, compute)


def _constant(value: float, _: Columns) -> NDArray[Any]:
    return np.asarray(value)


def _is_at(name: str, position: int, columns: Columns) -> NDArray[Any]:
    return np.asarray(columns[name] == position)


def _by_level(name: str, values: NDArray[Any], columns: Columns) -> NDArray[Any]:
    return np.asarray(values[columns[name]])


def _operated(operator: str, parts: list[Quantity], columns: Columns) -> NDArray[Any]:
    first, *rest = (part.values(columns) for part in parts)
    if operator == "in":
        return np.asarray(sum(first == choice for choice in rest)) > 0
    return np.asarray((BINARY if rest else UNARY)[operator](first, *rest))


def _column(name: str, column: Column) -> Quantity:
    if isinstance(column, Numeric):
        return Quantity(name, (name,), column.low, column.high, False, itemgetter(name))
    kinds = set(map(type, column.levels))
    if str in kinds:
        raise NoisefitError(
            f"uses {quoted(name)} as a number, but it has levels. "
            f"Compare it with one, as in {name} == {column.levels[-1]!r}."
        )
    check_size(name, max(map(abs, column.levels)))  # type: ignore[arg-type]
    values = np.array(column.levels, dtype=float)
    compute = partial(_by_level, name, values)
    return Quantity(name, (name,), values.min(), values.max(), kinds == {bool}, compute)


def _level_test(expression: Operation, declared: Declared) -> Quantity | None:
    """A categorical column compared with its levels, if that is what the expression is."""
    subject, *others = sorted(expression.operands, key=lambda part: not isinstance(part, Name))
    constants = [part.value for part in others if isinstance(part, Constant)]
    if expression.operator not in ("==", "!=", "in") or not isinstance(subject, Name):
        return None
    column = declared_column(subject.column, declared)
    if not isinstance(column, Categorical) or len(constants) < len(others):
        return None
    with located(f"compares {quoted(subject.column)} with a value that it can't have"):
        positions = {column.position(value) for value in constants}
    among = indicator(subject.column, column, *positions)
    if expression.operator == "!=":
        return replace(among, compute=partial(_operated, "not", [among]))
    return among


def _with_dates(expression: Operation, declared: Declared) -> list[Expression]:
    """The operands, with text read as a date where it stands beside a column of dates."""
    beside = [declared.get(part.column) for part in expression.operands if isinstance(part, Name)]
    operands = list(expression.operands)
    if any(isinstance(column, Numeric) and column.is_date for column in beside):
        for place, part in enumerate(operands):
            if isinstance(part, Constant) and isinstance(part.value, str):
                try:
                    operands[place] = Constant(number_of(date.fromisoformat(part.value)))
                except ValueError:
                    raise NoisefitError(
                        f"has {quoted(part.value)}; write dates as 2020-12-31."
                    ) from None
    return operands


def _span(operator: str, parts: list[Quantity], name: str) -> Span:
    """Each operator is monotone in each operand between the ends and zero, so those suffice."""
    points = [[p.low, p.high, *([0.0] if p.low < 0 < p.high else [])] for p in parts]
    same = len(parts) == 2 and parts[0] == parts[1]
    corners = np.array([(x, x) for x in points[0]] if same else list(product(*points)))
    with np.errstate(all="ignore"):
        ends = (BINARY if len(parts) == 2 else UNARY)[operator](*corners.T)
    ragged_power = operator == "**" and parts[0].low < 0 and parts[1].low < parts[1].high
    if ragged_power or not np.isfinite(ends).all():
        ranges = " and ".join(
            f"{p.name} runs from {p.low:g} to {p.high:g}" for p in parts if p.columns
        )
        raise NoisefitError(
            f"has {quoted(name)}, which is undefined somewhere within the bounds"
            f"{': ' if ranges else ''}{ranges}. Narrow the bounds, or shift it, as in log(x + 1)."
        )
    check_size(name, float(np.abs(ends).max()))
    return float(ends.min()), float(ends.max())


def check_size(name: str, largest: float) -> None:
    if not largest <= limits.LARGEST_VALUE:
        raise NoisefitError(
            f"has {quoted(name)}, which can pass {limits.LARGEST_VALUE:g}. Rescale it."
        )
