"""Asking for each column's histogram, and zooming in where its bins are too coarse."""

from math import sqrt

import numpy as np

from noisefit.arrays import Vector
from noisefit.inference.regression.margins import Margin, bins_of, margins_from
from noisefit.inference.regression.model import ROWS, Model
from noisefit.privacy.query import Block, Part, Query
from noisefit.privacy.units import Units
from noisefit.steward.mechanisms.inquiry import Asking, Inquiry

MOST_ZOOMS = 4  # each narrows a bin eightfold or more
ZOOM_NOISE = 1 / 60  # of the count: enough to see which of sixteen bins hold most rows


def learn_margins(
    model: Model, inquiry: Inquiry, share: float, count: float, rate: float
) -> Asking[dict[str, Margin]]:
    margins = model.flat_margins()
    bins = {name: (margin.edges, margin.has_levels) for name, margin in margins.items()}
    answer = yield _histograms(model, inquiry, "margins", share, bins, {}, rate)
    margins = margins_from(margins, [answer])
    for _ in range(MOST_ZOOMS):
        found = {name: margin.blurred_at() for name, margin in margins.items() if name != ROWS}
        firsts = {name: first for name, first in found.items() if first is not None}
        if not firsts:
            break
        enough = (
            len(firsts) * (inquiry.noise_sd(1, signed=False) / (ZOOM_NOISE * count * rate)) ** 2
        )
        bins = {name: (margins[name].zoom_edges(first), False) for name, first in firsts.items()}
        cost = float(np.clip(enough, share / 100, share / 3))
        answer = yield _histograms(model, inquiry, "zoom", cost, bins, firsts, rate)
        margins = margins_from(margins, [answer])
    return margins


def _histograms(
    model: Model,
    inquiry: Inquiry,
    label: str,
    share: float,
    bins: dict[str, tuple[Vector, bool]],
    settings: dict[str, int],
    rate: float,
) -> Query:
    def contributions(units: Units) -> dict[str, Part]:
        sizes = np.ones(0) if units.sizes is None else units.sizes
        one_in_all = 1.0 if units.sizes is None else units.to_rows(1 / sizes)
        parts = {}
        for name, (edges, has_levels) in bins.items():
            if name == ROWS:
                parts[name] = Part(bins_of(sizes.astype(float), edges))
                continue
            values = model.values(name, units.columns)
            parts[name] = Part(values if has_levels else bins_of(values, edges), one_in_all)
        return parts

    blocks = {
        name: Block("cells", len(edges) - 1, sqrt(len(bins)), by_row=name != ROWS)
        for name, (edges, _) in bins.items()
    }
    return inquiry.query(label, share, blocks, contributions, settings, rate)
