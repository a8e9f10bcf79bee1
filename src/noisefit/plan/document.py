"""A whole plan, from a TOML file or a dictionary."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import Any

from noisefit.errors import NoisefitError, continuing, located, quoted
from noisefit.plan import limits
from noisefit.plan.analysis import Analysis, Privacy
from noisefit.plan.columns import Categorical, Column, FileOptions, Numeric
from noisefit.plan.distribution import Distribution
from noisefit.plan.one_shot import OneShot, has_public_covariates
from noisefit.plan.quantiles import Quantiles
from noisefit.plan.regression import Regression
from noisefit.plan.sections import as_table, check_keys, plain, read_section
from noisefit.plan.tables import Tables
from noisefit.plan.toml import read_toml

TABLES = ("privacy", "columns", "analyses", "file")
KINDS: dict[str, type[Analysis]] = {  # by the key that marks each
    "formula": Regression,
    "distribution": Distribution,
    "quantiles": Quantiles,
    "tables": Tables,
}


@dataclass(frozen=True, init=False, repr=False)
class Plan:
    """What will be released, and under what guarantee. A plan is public.

    >>> plan = Plan(
    ...     privacy={"epsilon": 1.0, "delta": 1e-6},
    ...     columns={"age": {"min": 0, "max": 99}},
    ...     analyses={"mean_age": {"formula": "age ~ 1"}},
    ... )
    >>> plan.analyses["mean_age"].family
    'gaussian'
    """

    privacy: Privacy
    columns: Mapping[str, Column]
    analyses: Mapping[str, Analysis]
    file: FileOptions
    path: Path | None  # the file that it was read from, beside which its ledger lives

    def __init__(self, document: Mapping[str, Any] | None = None, /, **tables: Any) -> None:
        given = plain({**as_table({} if document is None else document, "A plan"), **tables})
        check_keys(given, TABLES, "The plan")
        for name in TABLES[:3]:
            if not as_table(given.get(name, {}), name):
                raise NoisefitError(f"The plan needs a [{name}] table with at least one entry.")
        limits.check_limit(len(given["columns"]), limits.COLUMNS, "columns")
        limits.check_limit(len(given["analyses"]), limits.ANALYSES, "analyses")
        _check_formula_lengths(given["analyses"])
        columns = {name: column_of(name, table) for name, table in given["columns"].items()}
        analyses = {name: _analysis(name, one, columns) for name, one in given["analyses"].items()}
        vars(self).update(
            privacy=read_section(Privacy, given["privacy"], "privacy"),
            columns=MappingProxyType(columns),
            analyses=MappingProxyType(analyses),
            file=read_section(FileOptions, as_table(given.get("file", {}), "file"), "file"),
            path=None,
        )
        self._check()

    @classmethod
    def from_toml(cls, path: str | PathLike[str]) -> "Plan":
        path = Path(path)
        with located(str(path)):
            plan = cls(_read(path))
        vars(plan)["path"] = path.resolve()
        return plan

    @classmethod
    def of(cls, plan: "PlanLike") -> "Plan":
        """A plan from whichever form the user has it in."""
        if isinstance(plan, Plan):
            return plan
        return cls.from_toml(plan) if isinstance(plan, str | PathLike) else cls(plan)

    def to_dict(self) -> dict[str, Any]:
        """The plan in the shape of its TOML file."""
        return {name: table for name in TABLES if (table := plain(getattr(self, name)))}

    def shares(self) -> dict[str, Fraction]:
        """Each analysis's part of the budget. They add to exactly one."""
        weights = {name: Fraction(str(one.share)) for name, one in self.analyses.items()}
        total = sum(weights.values())
        return {name: weight / total for name, weight in weights.items()}

    def used_columns(self) -> dict[str, Column]:
        """The declared columns that some analysis reads."""
        used = {name for one in self.analyses.values() for name in one.scope(self.columns).columns}
        return {name: column for name, column in self.columns.items() if name in used}

    def __repr__(self) -> str:
        return f"Plan({self.to_dict()!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Plan, (self.to_dict(),), {"path": self.path}

    def _check(self) -> None:
        if self.privacy.person in self.columns:
            raise NoisefitError(
                f"{quoted(self.privacy.person)} identifies people, so leave it out of [columns]."
            )
        public = [name for name, column in self.columns.items() if column.public]
        if public and self.privacy.neighbors != "private-columns":
            raise NoisefitError(
                f"columns.{public[0]} is public, which weakens the guarantee. "
                'Say so with neighbors = "private-columns" under [privacy].'
            )
        for name, analysis in self.analyses.items():
            with continuing(f"analyses.{name}"):
                analysis.check(self.columns, self.privacy)


PlanLike = Plan | Mapping[str, Any] | str | PathLike[str]


def _read(path: Path) -> dict[str, Any]:
    try:
        return read_toml(limits.read_within(path, limits.PLAN_BYTES, "plan"))
    except NoisefitError as error:
        if path.suffix.lower() == ".toml" or not path.is_file():
            raise
        raise NoisefitError(f"{error} If this file is the data, swap it with the plan.") from None


def _check_formula_lengths(analyses: Mapping[str, Any]) -> None:
    tables = [table for table in analyses.values() if isinstance(table, Mapping)]
    length = sum(len(str(table.get(key, ""))) for table in tables for key in ("formula", "where"))
    limits.check_limit(length, limits.PLAN_FORMULAS, "characters in the plan's formulas")


def column_of(name: str, given: object) -> Column:
    """One entry of `[columns]`."""
    table = as_table(given, place := f"columns.{name if name.isprintable() else quoted(name)}")
    check_keys(table, Numeric.__struct_fields__ + Categorical.__struct_fields__, place)
    if ("levels" in table) == ("min" in table or "max" in table):
        raise NoisefitError(f"{place} needs either min and max, or levels, taken from a codebook.")
    if "levels" in table:
        return read_section(Categorical, table, place)
    return read_section(Numeric, table, place)


def _analysis(name: str, given: object, columns: Mapping[str, Column]) -> Analysis:
    if not name.isprintable():
        raise NoisefitError(f"The analysis {quoted(name)} needs a name of printable characters.")
    table = as_table(given, place := f"analyses.{name}")
    marks = [key for key in KINDS if key in table]
    if len(marks) != 1:
        check_keys(table, tuple(key for k in KINDS.values() for key in k.__struct_fields__), place)
        raise NoisefitError(f"{place} needs exactly one of {', '.join(KINDS)}.")
    kind = OneShot if has_public_covariates(table, columns) else KINDS[marks[0]]
    return read_section(kind, table, place)
