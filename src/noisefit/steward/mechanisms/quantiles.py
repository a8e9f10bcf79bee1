"""Quantiles: a few cheap histograms zoom in on them, and one careful histogram measures them."""

from fractions import Fraction
from math import sqrt

import numpy as np

from noisefit.arrays import Indices, Vector
from noisefit.inference.ranks import Ranks, runs_of
from noisefit.plan.quantiles import Quantiles
from noisefit.privacy.query import Block, Part
from noisefit.privacy.units import Units
from noisefit.steward.mechanisms.inquiry import Asking, Inquiry
from noisefit.steward.mechanisms.persons import Mass, learn_mass
from noisefit.steward.mechanisms.quantiles_grid import coarseness, first_edges, refined

PILOT_SHARE, MOST_PILOTS = 0.08, 6  # each zooms in by up to forty times; two or three are usual
SPREAD_SHARE = 0.04  # for a variance, whose own noise hardly shows
# A window reaches this many standard deviations of the last histogram's error, which holds a 99%
# interval, and of the pilot's noise.
FINAL_REACH, PILOT_REACH = 2.8, 2.2
SPACING = 0.2  # in standard deviations: rounding outward to an edge then widens an interval by 5%
NOISE_PILE = 4.0  # the last histogram's cumulative noise, in standard deviations of one count


def measure(analysis: Quantiles, inquiry: Inquiry) -> Asking[None]:
    mass = yield from learn_mass(inquiry, analysis.weight)
    levels, column = np.array(analysis.quantiles), analysis.column(inquiry.plan.columns)
    is_plain = analysis.weight is None and not inquiry.by_person
    edges = first_edges(column.low, column.high)
    for number in range(1, MOST_PILOTS + 1):
        pilot = yield from _histogram(inquiry, "pilot", PILOT_SHARE, analysis.name, mass, edges)
        total = max(pilot.total, pilot.total_sd)
        centres = levels * total
        final_sd = NOISE_PILE * mass.radius * inquiry.noise_sd(inquiry.left, signed=False)
        errors = np.sqrt(
            levels * (1 - levels) * total * mass.typical + final_sd**2 + mass.typical**2
        )
        drift = [sqrt(pilot.noise_variance(level).mean()) for level in levels]
        reaches = FINAL_REACH * errors + PILOT_REACH * np.array(drift)
        # Within a gap much larger than the window, the quantile could be anywhere.
        if number == MOST_PILOTS or (coarseness(pilot, centres, reaches) < reaches).all():
            edges = refined(pilot, centres, reaches, SPACING * errors)
            break
        edges = refined(pilot, centres, reaches, reaches / 3)
    share = inquiry.left - (0 if is_plain else Fraction(SPREAD_SHARE))
    ranks = yield from _histogram(inquiry, "ranks", share, analysis.name, mass, edges)
    if not is_plain:
        yield from _spread(inquiry, analysis.name, mass, ranks, levels)


def _cells(values: Vector, edges: Vector) -> Indices:
    after = np.searchsorted(edges, values)
    return np.asarray(2 * after - (edges.take(after, mode="clip") != values))


def _histogram(
    inquiry: Inquiry, label: str, share: float | Fraction, name: str, mass: Mass, edges: Vector
) -> Asking[Ranks]:
    runs, radius = runs_of(edges), mass.radius * sqrt(2)
    blocks = {
        "cells": Block("cells", len(runs), radius, by_row=True),
        "runs": Block("cells", int(runs[-1]) + 1, radius, by_row=True),
    }
    if not mass.is_bound:
        blocks["alarm"] = Block("cells", 1)

    def contributions(units: Units) -> dict[str, Part]:
        cells = _cells(units.columns[name], edges)
        if mass.weight is None and units.sizes is None:
            return {"cells": Part(cells), "runs": Part(runs[cells])}
        weights, alarm = mass.clipped(units)
        return {
            "cells": Part(cells, weights),
            "runs": Part(runs[cells], weights),
            "alarm": Part(np.zeros(units.count, dtype=np.intp), alarm),
        }

    settings: dict[str, Vector | float] = {"edges": edges, **mass.settings}
    return Ranks.of((yield inquiry.query(label, share, blocks, contributions, settings)))


def _spread(inquiry: Inquiry, name: str, mass: Mass, ranks: Ranks, levels: Vector) -> Asking[None]:
    """Over units, the summed squares of (mass below a quantile − level × mass), and of mass."""
    holding, parts = ranks.locate(levels)

    def contributions(units: Units) -> dict[str, Part]:
        cells, (weights, _) = _cells(units.columns[name], ranks.edges), mass.clipped(units)
        below = np.clip(holding[:, None] - cells + parts[:, None], 0, 1)
        centred = np.vstack([below - levels[:, None], np.ones(units.rows)])
        return {"squares": Part(np.square(units.total(centred * weights, mass.radius)))}

    radius = mass.radius**2 * sqrt(1 + np.sum(np.maximum(levels, 1 - levels) ** 4))
    blocks = {"squares": Block("sum", len(levels) + 1, radius, signed=False)}
    yield inquiry.query(
        "spread", inquiry.left, blocks, contributions, {"cells": holding, "parts": parts}
    )
