"""From a formula and the researcher's own table to answers and a design matrix."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from noisefit.arrays import Columns, Indices, Mask, Matrix
from noisefit.errors import NoisefitError, check_choice, continuing, located, quoted
from noisefit.plan import design as formulas
from noisefit.plan.columns import Categorical, Column, Numeric, present
from noisefit.plan.expression import Name
from noisefit.plan.formula import parse_formula
from noisefit.rr import cells
from noisefit.rr.coding import Coding, yes_no
from noisefit.rr.exports import Export
from noisefit.tabular.spelling import Decimals, Misfit

FEW_LEVELS = 20  # so few are fitted even in a tiny table


@dataclass(frozen=True, eq=False, repr=False)
class Covariates:
    """A formula bound to the rows that have an answer and every covariate."""

    formula: str
    declared: Mapping[str, Column]
    columns: Columns  # of the complete rows
    said: Indices  # of all rows; -1 where the question was skipped
    complete: Mask

    @cached_property
    def design(self) -> formulas.Design:
        return formulas.Design.of(self.formula, self.declared)

    def matrix(self, **changed: NDArray[Any]) -> Matrix:
        """Terms by complete rows."""
        return self.design.matrix({**self.columns, **changed}, int(self.complete.sum()))

    def new_rows(self, table: Any) -> Matrix:
        """Rows by terms, with NaN in a row that lacks a value."""
        columns, complete = {}, np.ones(len(table), bool)
        for name in self.design.covariates:
            column, what = self.declared[name], f"column {quoted(name)}"
            if isinstance(column, Numeric):
                columns[name] = cells.numbers(column_of(table, name), what)
            else:
                codes, names = cells.labelled(column_of(table, name), what)
                with located(what):
                    columns[name] = np.array([*map(column.position, names), -1])[codes]
            complete &= present(columns[name])
        with np.errstate(all="ignore"):
            matrix = self.design.matrix(columns, len(table)).T
        return np.where((complete & np.isfinite(matrix).all(axis=1))[:, None], matrix, np.nan)


def column_of(table: Any, name: str) -> Any:
    if isinstance(table, Export):
        return table[name]
    names = table if isinstance(table, Mapping) else getattr(table, "column_names", None)
    names = getattr(table, "columns", None) if names is None else names
    if names is None:
        raise NoisefitError("table must be a DataFrame, a dict of columns or a file's path.")
    check_choice("column", name, [known for known in names if isinstance(known, str)])
    return table[name]


def bound(formula: str, table: Any, categorical: Collection[str], coding: Coding) -> Covariates:
    """Numbers are numeric, and text, booleans and pandas categories are categorical."""
    parsed = parse_formula(formula)
    for name in categorical:
        check_choice("covariate", name, parsed.columns)
    decimals = table.decimals if isinstance(table, Export) else Decimals.USUALLY_POINT
    answer = parsed.outcome.column if isinstance(parsed.outcome, Name) else None
    columns: dict[str, NDArray[Any]] = {}
    levels: dict[str, Sequence[str]] = {}
    for name in parsed.columns:
        values, what = column_of(table, name), f"column {quoted(name)}"
        if name == answer:
            columns[name] = cells.with_gaps(yes_no(values, what, coding)) * 1.0
        elif name in categorical or (numbers := _numeric(values, what, decimals)) is None:
            columns[name], levels[name] = cells.grouped(values, what)
        else:
            columns[name] = numbers
        cells.check_length(columns[name], len(columns[parsed.columns[0]]), what)
    complete = np.logical_and.reduce([present(column) for column in columns.values()])
    if not complete.any():
        raise NoisefitError("No row has both an answer and every covariate.")
    answered = present(columns[parsed.columns[0]])
    declared: dict[str, Column] = {}
    for name, values in columns.items():
        kept = values if complete.all() else values[complete]
        with located(f"column {quoted(name)}"):
            columns[name], declared[name] = _declared(kept, levels.get(name))
    with continuing("The formula"):
        design = formulas.Design.of(formula, declared)
    if set(design.outcome.columns) & set(design.covariates):
        raise NoisefitError("The answer can't also be a covariate.")
    said = answered - np.int8(1)  # an incomplete row's answer is never used, only counted
    said[complete] = yes_no(design.outcome.values(columns), "The formula's left side")
    return Covariates(formula, declared, columns, said, complete)


def _numeric(values: Any, what: str, decimals: Decimals) -> NDArray[Any] | None:
    """The column as numbers, or None if it is made of labels."""
    if str(getattr(values, "dtype", "")).lower().startswith(("category", "bool", "enum")):
        return None
    try:
        return cells.numbers(values, what, decimals)
    except Misfit as error:
        fault = error
    for name in cells.labelled(values, what)[1]:
        with suppress(NoisefitError):
            if np.isfinite(cells.numbers(np.array([name], object), what, decimals)[0]):
                break
    else:
        return None
    raise NoisefitError(
        f"{fault} Other rows hold numbers. Make it missing (--missing COLUMN=CODE), or list the "
        "column as categorical (--categorical, or categorical=[...])."
    )


def _declared(values: NDArray[Any], levels: Sequence[str] | None) -> tuple[NDArray[Any], Column]:
    if levels is None:
        low, high = float(values.min()), float(values.max())
        return values, Numeric(min=low, max=high if high > low else low + abs(low) + 1)
    seen = np.flatnonzero(np.bincount(values))
    if len(seen) < 2:
        raise NoisefitError("Every complete row has the same value. Leave it out of the formula.")
    if len(seen) > max(len(values) / 2, FEW_LEVELS):
        raise NoisefitError(
            f"It has {len(seen):,} levels in {len(values):,} rows, as an id or a date would. "
            "Turn it into a number or a few groups."
        )
    return np.searchsorted(seen, values), Categorical(
        levels=tuple(levels[at] for at in seen.tolist())
    )
