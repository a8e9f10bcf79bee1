"""Contingency tables: every declared cell of every table, in one query."""

from math import sqrt

import numpy as np

from noisefit.arrays import Indices
from noisefit.plan.junction import cells_in
from noisefit.plan.tables import PAIRED_CELLS, Tables
from noisefit.privacy.query import Block, Part
from noisefit.privacy.units import Units
from noisefit.steward.mechanisms.inquiry import Asking, Inquiry
from noisefit.steward.mechanisms.persons import learn_mass

# Parts of a unit's squared norm, where units differ in mass. Second moments only set a width, and
# the count of units only the size of a synthetic copy, so both can be rough. Where noise is
# slight the counts need less, and the moments get this constant over the noise in one count.
MOMENT_LOAD, LEAST_MOMENT_LOAD, MOST_MOMENT_LOAD, COUNT_LOAD = 0.35, 0.08, 0.5, 0.02


def measure(analysis: Tables, inquiry: Inquiry) -> Asking[None]:
    mass = yield from learn_mass(inquiry, analysis.weight)
    categories = analysis.categories(inquiry.plan.columns)
    sizes = {name: len(column.levels) for name, column in categories.items()}
    cuts = {name: np.array(analysis.edges(name)[1:-1]) for name in analysis.bins or ()}
    lengths = [cells_in(table, sizes) for table in analysis.tables]
    # This split of the norm gives the least absolute error, summed over all the cells.
    parts = np.array(lengths) ** (2 / 3)
    parts /= parts.sum()
    is_plain = analysis.weight is None and not inquiry.by_person
    is_paired = inquiry.by_person and sum(lengths) <= PAIRED_CELLS

    def tabled(label: str, radius: float, load: float) -> dict[str, Block]:
        return {
            f"{label}{at}": Block("cells", length, radius / sqrt(load * parts[at]), by_row=True)
            for at, length in enumerate(lengths)
        }

    wanted = MOMENT_LOAD / inquiry.noise_sd(inquiry.left, signed=False)
    moment_load = min(max(wanted, LEAST_MOMENT_LOAD), MOST_MOMENT_LOAD)
    load = 1 if is_plain else 1 - moment_load - COUNT_LOAD
    blocks = tabled("table", mass.radius, load)
    if not is_plain:
        blocks["alarm"] = Block("cells", 1, load**-0.5)
        blocks["units"] = Block("cells", 1, COUNT_LOAD**-0.5)
    if is_paired:
        radius = mass.radius * sqrt(len(lengths)) / moment_load**0.25
        blocks["pairs"] = Block("gram", sum(lengths), radius)
    elif not is_plain:
        blocks |= tabled("squares", mass.radius**2, moment_load)

    def cells_of(units: Units) -> list[Indices]:
        codes = {
            name: np.searchsorted(cuts[name], cells, side="right") if name in cuts else cells
            for name, cells in units.only(sizes).columns.items()
        }
        found: list[Indices] = []
        for first, *rest in analysis.tables:
            found.append(codes[first].astype(np.intp))
            for name in rest:
                found[-1] = found[-1] * sizes[name] + codes[name]
        return found

    def contributions(units: Units) -> dict[str, Part]:
        cells = cells_of(units)
        if is_plain:
            return {f"table{at}": Part(each) for at, each in enumerate(cells)}
        weights, alarm = mass.clipped(units)
        first = np.zeros(units.count, dtype=np.intp)
        found = {f"table{at}": Part(each, weights) for at, each in enumerate(cells)}
        found |= {"alarm": Part(first, alarm), "units": Part(first)}
        if is_paired:
            marks = [each == np.arange(n)[:, None] for each, n in zip(cells, lengths, strict=True)]
            return found | {"pairs": Part(units.total(np.vstack(marks) * weights, mass.radius))}
        squares = weights * units.to_rows(units.total(weights, mass.radius))
        return found | {f"squares{at}": Part(each, squares) for at, each in enumerate(cells)}

    yield inquiry.query("tables", inquiry.left, blocks, contributions, mass.settings)
