"""The plan of a `tables` analysis."""

from datetime import date
from itertools import pairwise
from typing import ClassVar

from noisefit.errors import NoisefitError, quoted
from noisefit.plan import limits
from noisefit.plan.analysis import Analysis, Privacy
from noisefit.plan.columns import Categorical, Column, Numeric, number_of
from noisefit.plan.junction import cells_in, junction_tree
from noisefit.plan.quantity import Declared

MOST_TABLES = 2_000
PAIRED_CELLS = 128  # up to here, every pair of cells is measured for clustering by person


class Tables(Analysis, frozen=True, kw_only=True):
    kind: ClassVar[str] = "tables"
    tables: tuple[tuple[str, ...], ...]
    bins: dict[str, tuple[int | float | date, ...]] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        limits.check_limit(len(self.tables), MOST_TABLES, "tables")
        if not self.tables or not all(self.tables):
            raise NoisefitError('tables lists the columns of each, as in [["sex", "insured"]].')
        seen: set[frozenset[str]] = set()
        for table in self.tables:
            if len(columns := frozenset(table)) < len(table):
                raise NoisefitError(f"The table {quoted(', '.join(table))} repeats a column.")
            if columns in seen:
                raise NoisefitError(f"The table {quoted(', '.join(table))} is listed twice.")
            seen.add(columns)

    def variables(self, declared: Declared) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for table in self.tables for name in table))

    def check(self, declared: Declared, privacy: Privacy) -> None:
        super().check(declared, privacy)
        used = self.variables(declared)
        for name in self.bins or ():
            if name not in used or not isinstance(declared[name], Numeric):
                raise NoisefitError(
                    f"has bins for {quoted(name)}, which is not a numeric column of its tables."
                )
        sizes = {name: len(column.levels) for name, column in self.categories(declared).items()}
        cells = sum(min(cells_in(table, sizes), 10**18) for table in self.tables)
        limits.check_limit(cells, limits.CELLS, "cells")
        junction_tree(self.tables, sizes)

    def categories(self, declared: Declared) -> dict[str, Categorical]:
        """The tables' columns as fits and copies see them: a numeric one has its bins as levels."""
        return {name: self._levelled(name, declared[name]) for name in self.variables(declared)}

    def edges(self, name: str) -> list[float]:
        return [float(number_of(edge)) for edge in (self.bins or {})[name]]

    def _levelled(self, name: str, column: Column) -> Categorical:
        if isinstance(column, Categorical):
            return column
        given = (self.bins or {}).get(name, ())
        if len(given) < 3:
            raise NoisefitError(
                f"needs at least two bins for the numeric column {quoted(name)}. List their edges "
                f"from min to max, as in bins = {{ {name} = [{column.min}, …, {column.max}] }}."
            )
        usable = all(
            isinstance(edge, date) == column.is_date
            and abs(number_of(edge)) <= limits.LARGEST_VALUE
            for edge in given
        )
        if not usable or not all(low < high for low, high in pairwise(self.edges(name))):
            kind = "dates" if column.is_date else "finite numbers"
            raise NoisefitError(f"has bins for {quoted(name)} that are not increasing {kind}.")
        if number_of(given[0]) > column.low or number_of(given[-1]) < column.high:
            raise NoisefitError(
                f"has bins for {quoted(name)} that run from {given[0]} to {given[-1]}, but the "
                f"column runs from {column.min} to {column.max}. Every value needs a bin; "
                "to leave rows out, use where."
            )
        labels = [f"[{low}, {high})" for low, high in pairwise(given)]
        return Categorical(levels=(*labels[:-1], labels[-1][:-1] + "]"))
