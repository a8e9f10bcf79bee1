"""What a release holds, at a glance."""

from __future__ import annotations

from typing import TYPE_CHECKING

from noisefit.display.table import Table
from noisefit.display.text import percent
from noisefit.plan.analysis import Analysis
from noisefit.plan.distribution import Distribution
from noisefit.plan.quantiles import Quantiles
from noisefit.plan.regression import Regression
from noisefit.plan.tables import Tables

if TYPE_CHECKING:
    from noisefit.inference.published import Release

LONGEST = 52  # of a description, so that the table fits a terminal


def description(analysis: Analysis) -> str:
    """What an analysis is of, in one phrase."""
    match analysis:
        case Regression():
            return f"{analysis.formula} ({analysis.family})"
        case Distribution():
            return f"{analysis.distribution} distribution of {', '.join(analysis.names)}"
        case Quantiles():
            return f"quantiles of {analysis.name}"
        case Tables():
            return f"tables of {'; '.join(' × '.join(table) for table in analysis.tables)}"
    raise NotImplementedError(analysis.kind)


def scope_facts(analysis: Analysis) -> dict[str, str]:
    """Which rows an analysis is about, and how they are weighted."""
    keys = {"Where": analysis.where, "Weight": analysis.weight}
    return {label: value for label, value in keys.items() if value is not None}


def overview(release: Release) -> Table:
    cells = [["analysis", "holds", "budget"]]
    for name, share in release.plan.shares().items():
        holds = description(release.plan.analyses[name])
        short = holds if len(holds) <= LONGEST else holds[: LONGEST - 1] + "…"
        cells.append([name, short, percent(float(share))])
    return Table("noisefit release", [("Privacy", release.protection())], cells, labels=2)
