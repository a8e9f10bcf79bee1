"""Everything that would stop a release, found in one run that spends nothing."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from noisefit.errors import NoisefitError, quoted
from noisefit.plan import limits
from noisefit.plan.analysis import Privacy
from noisefit.plan.columns import FileOptions
from noisefit.plan.document import TABLES, Plan, column_of
from noisefit.plan.sections import as_table, check_keys, plain, read_section
from noisefit.plan.toml import read_toml
from noisefit.steward.accounts import ledger_of, request_of
from noisefit.steward.engines.choice import layout_of
from noisefit.tabular.census import Census
from noisefit.tabular.files import column_names, file_chunks, paths_in
from noisefit.tabular.layout import Layout

ANY_PRIVACY = {"epsilon": 1.0, "delta": 1e-6}  # lets analyses be checked when [privacy] is wrong


@dataclass(repr=False)
class Findings:
    """For the steward's eyes only: nothing here has noise."""

    problems: list[str] = field(default_factory=list)
    plan: Plan | None = None
    layout: Layout | None = None  # as much of the plan as is sound
    census: Census | None = None
    complete_rows: Counter[str] = field(default_factory=Counter)  # by analysis

    def add(self, problem: str) -> None:
        if problem not in self.problems:
            self.problems.append(problem)

    @contextmanager
    def noting(self, prefix: str = "") -> Iterator[None]:
        """Write down a mistake, and carry on."""
        try:
            yield
        except NoisefitError as error:
            self.add(f"{prefix}{error}")


def check(
    plan_file: Path, data: Path | None = None, progress: Callable[[int], None] = lambda rows: None
) -> Findings:
    """Check a plan, its ledger and, if given, every cell of the data: a file, folder or glob."""
    findings = Findings()
    with findings.noting():
        findings.plan = Plan.from_toml(plan_file)
    if findings.plan is None:
        # A plan stops at its first mistake, so look at each of its parts alone.
        with suppress(NoisefitError):
            document = plain(read_toml(limits.read_within(plan_file, limits.PLAN_BYTES, "plan")))
            findings.layout = _check_parts(document, f"{plan_file}: ", findings)
    else:
        findings.layout = layout_of(findings.plan)
        with findings.noting():
            if ledger := ledger_of(findings.plan):
                ledger.check(request_of(findings.plan))
    if data is not None and findings.layout is not None and findings.layout.names:
        with findings.noting():
            _check_data(data, findings.layout, findings, progress)
    return findings


def _check_parts(document: Mapping[str, Any], prefix: str, findings: Findings) -> Layout | None:
    """The layout of the sound columns, unless [file] itself is wrong."""
    tables = {name: as_table(document.get(name, {}), name) for name in TABLES}
    limits.check_limit(len(tables["columns"]), limits.COLUMNS, "columns")
    limits.check_limit(len(tables["analyses"]), limits.ANALYSES, "analyses")
    privacy, options, columns = Privacy(**ANY_PRIVACY), None, {}  # type: ignore[arg-type]
    for name in document:
        with findings.noting(prefix):
            check_keys({name: None}, TABLES, "The plan")
    with findings.noting(prefix):
        privacy = read_section(Privacy, tables["privacy"] or ANY_PRIVACY, "privacy")
    with findings.noting(prefix):
        options = read_section(FileOptions, tables["file"], "file")
    for name, table in tables["columns"].items():
        with findings.noting(prefix):
            columns[name] = column_of(name, table)
    broken = [f"uses {quoted(name)}" for name in tables["columns"] if name not in columns]
    for name, table in tables["analyses"].items() if columns else ():
        try:
            Plan(privacy=privacy, columns=columns, analyses={name: table})
        except NoisefitError as error:
            if not any(mention in str(error) for mention in broken):
                findings.add(f"{prefix}{error}")
    person = None if privacy.person in columns else privacy.person
    return None if options is None else Layout(columns, person, options)


def _check_data(
    data: Path, layout: Layout, findings: Findings, progress: Callable[[int], None]
) -> None:
    paths = paths_in(data) or []
    census = findings.census = Census()
    analyses = findings.plan.analyses if findings.plan else {}
    scopes = {name: analysis.scope(layout.columns) for name, analysis in analyses.items()}
    for path in paths:
        with findings.noting():
            found = _found_in(path, layout, findings)
            for read in file_chunks(path, found) if found.names else ():
                with findings.noting():
                    chunk = read()
                    columns = census.add(chunk, found)
                    for name, scope in scopes.items():
                        if columns.keys() >= set(scope.columns):
                            kept = scope.includes(columns, chunk.length)
                            findings.complete_rows[name] += int(kept.sum())
                progress(census.rows)
    findings.problems += census.ragged
    for name, tally in census.tallies.items():
        if refused := tally.counts["refused"]:
            count = "1 cell doesn't" if refused == 1 else f"{refused:,} cells don't"
            lines = [f"Column {quoted(name)}: {count} fit.", *tally.examples.values(), tally.remedy]
            findings.add("\n".join(filter(None, lines)))


def _found_in(path: Path, layout: Layout, findings: Findings) -> Layout:
    """The layout without the columns that the file lacks, so that the others can be checked."""
    lacking = layout.problems(column_names(path, layout))
    for problem in lacking.values():
        findings.add(f"{path}: {problem}")
    return replace(
        layout,
        columns={name: column for name, column in layout.columns.items() if name not in lacking},
        person=None if layout.person in lacking else layout.person,
    )
