"""What `noisefit check` prints."""

from collections import Counter
from collections.abc import Mapping
from textwrap import indent

from noisefit.display.text import aligned, printable
from noisefit.errors import quoted
from noisefit.plan.columns import Column, Numeric
from noisefit.plan.document import Plan
from noisefit.privacy.accounting import cost_of, epsilon_of
from noisefit.steward.checking import Findings
from noisefit.tabular.census import Census

FATES = {
    "missing": "missing",
    "below": "clamped to min",
    "above": "clamped to max",
    "replaced": "left to otherwise",
    "refused": "don't fit",
}
CONFIDENTIAL = """\
For the steward's eyes only: these figures have no noise. The plan is public, so copying a bound
or a level into it from the data would leak it. Take them from the codebook, and use otherwise."""


def overview(findings: Findings) -> str:
    """How the budget is split, and what becomes of the cells."""
    parts = []
    if findings.plan is not None:
        parts.append(_budget(findings.plan, findings.complete_rows))
    if findings.layout is not None and findings.census is not None and findings.census.tallies:
        parts += [_cells(findings.census, findings.layout.columns), CONFIDENTIAL]
    return "\n\n".join(parts)


def problem_list(problems: list[str]) -> str:
    heading = "1 problem" if len(problems) == 1 else f"{len(problems)} problems"
    items = [
        f"{number:>2}." + indent("\n".join(map(printable, problem.split("\n"))), "    ")[3:]
        for number, problem in enumerate(problems, start=1)
    ]
    return "\n".join([f"{heading} would stop a release. Nothing was spent.", *items])


def _budget(plan: Plan, complete_rows: Mapping[str, int]) -> str:
    privacy = plan.privacy
    cost = cost_of(privacy.epsilon, privacy.delta)
    rows = [["analysis", "kind", "share", "ε alone", "rows used"]]
    for name, share in plan.shares().items():
        alone = epsilon_of(cost * share, privacy.delta)
        used = f"{complete_rows[name]:,}" if name in complete_rows else "–"
        rows.append([name, plan.analyses[name].kind, f"{float(share):.1%}", f"{alone:.3g}", used])
    unit = "row" if privacy.person is None else f"person ({quoted(privacy.person)})"
    lines = [
        f"Budget: ε = {privacy.epsilon:g}, δ = {privacy.delta:g} for each {unit}, "
        f"under {privacy.neighbors} neighbours.",
        *aligned(rows if complete_rows else [row[:-1] for row in rows]),
    ]
    if len(plan.analyses) > 1:
        lines.append(
            "Shares divide μ², so together the analyses cost less than the sum of their ε."
        )
    used_columns = plan.used_columns()
    if unused := [quoted(name) for name in plan.columns if name not in used_columns]:
        lines.append(f"No analysis uses {', '.join(unused)}.")
    return "\n".join(lines)


def _cells(census: Census, columns: Mapping[str, Column]) -> str:
    rows = [["column", *FATES.values()]]
    for name, column in columns.items():
        if name in census.tallies:
            counts = census.tallies[name].counts
            rows.append([name, *(_share(counts, fate, column) for fate in FATES)])
    people = f", from {census.people:,} people" if census.ids else ""
    return "\n".join([f"Data: {census.rows:,} rows{people}.", *aligned(rows)])


def _share(counts: Counter[str], fate: str, column: Column) -> str:
    if fate in ("below", "above") and not isinstance(column, Numeric):
        return "–"
    if not counts[fate]:
        return "0"
    share = counts[fate] / counts["cells"]
    return f"{counts[fate]:,} ({f'{share:.1%}' if share >= 0.001 else '<0.1%'})"
