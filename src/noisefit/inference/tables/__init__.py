"""Contingency tables: cell shares, models chosen afterwards, and synthetic rows."""

from collections.abc import Sequence

import numpy as np

from noisefit.errors import NoisefitError
from noisefit.inference.fit import Fit
from noisefit.inference.synthesis.model import Sampler, Synthesizer
from noisefit.inference.tables.counts import Counts
from noisefit.inference.tables.models import fit_model
from noisefit.inference.tables.shares import fit_shares
from noisefit.plan.tables import Tables
from noisefit.record.released import Released


def fit(
    released: Released[Tables],
    *,
    formula: str | None = None,
    family: str | None = None,
    table: str | Sequence[str] | None = None,
) -> Fit:
    """The shares of every table, or of one table or margin, or else a regression on them."""
    counts = Counts(released)
    if formula is not None and table is None:
        return fit_model(counts, formula, family or "gaussian")
    if formula is not None or family is not None:
        raise NoisefitError("Give a formula and its family, or a table, or neither.")
    return fit_shares(
        counts, counts.schema.tables if table is None else [counts.schema.margin(table)]
    )


def synthesizer(released: Released[Tables]) -> Synthesizer:
    counts = Counts(released)

    def draw(rng: np.random.Generator) -> Sampler:
        joint = counts.tree.fit(counts.redrawn(rng), counts.tolerance)
        return lambda count: joint.sample(count, rng)

    tables = "; ".join(" × ".join(table) for table in counts.schema.tables)
    preserves = (
        f"The copies preserve these tables, and their margins: {tables}. In all else the columns "
        "are as independent as those tables allow, whatever the real data says. A model that "
        "needs another margin gives a wrong answer with a confident interval."
    )
    if counts.is_weighted:
        preserves += " The survey weights are built in: analyse the copies without any."
    if counts.by_person:
        preserves += " Rows are independent; the spread between copies carries the clustering."
    if counts.doubt is not None:
        preserves = f"{counts.doubt}, so the copies are arbitrary and preserve nothing."
    return Synthesizer(counts.schema.columns, counts.rows, draw, preserves)
