"""An exponential family in one query: its statistic, the count, and the statistic's covariance."""

from collections.abc import Callable
from fractions import Fraction

import numpy as np

from noisefit.arrays import Matrix
from noisefit.plan.distribution import Distribution
from noisefit.plan.public_rows import product
from noisefit.privacy.query import Block, Part
from noisefit.privacy.units import Units, squared_norms
from noisefit.steward.mechanisms.inquiry import Asking, Inquiry
from noisefit.steward.mechanisms.persons import learn_mass

# Shares of the query. The first widens the statistic's noise by 8%, and is spent only where the
# features don't already hold the products. The second only sets the degrees of freedom.
PRODUCTS_SHARE, UNITS_SHARE = 0.15, 0.02
REFINING_SHARE = Fraction(1, 10)
SHARP = 0.125  # a count with less noise than this tells none from one, by four standard deviations
SIZE_EDGES = 2.0 ** (np.arange(-32, 2) / 2)


def measure(analysis: Distribution, inquiry: Inquiry) -> Asking[None]:
    encoding = analysis.encoding(inquiry.plan.columns, inquiry.plan.privacy)
    packing = encoding.packing
    mass = yield from learn_mass(inquiry, analysis.weight)
    plain = analysis.weight is None and not inquiry.by_person
    blocks, room = {}, 1.0
    if analysis.robust and not (plain and packing.atoms):
        blocks["products"] = Block("gram", packing.size, PRODUCTS_SHARE**-0.25)
        room -= PRODUCTS_SHARE
    if not plain:
        blocks["units"] = Block("cells", 1, UNITS_SHARE**-0.5)
        blocks["alarm"] = Block("cells", 1, (1 - UNITS_SHARE) ** -0.5)
        room -= UNITS_SHARE
    as_cells = plain and encoding.has_levels
    blocks["features"] = Block(
        "cells" if as_cells else "sum", packing.size, room**-0.5, signed=False
    )

    def contributions(units: Units) -> dict[str, Part]:
        data = encoding.data(units.columns)
        if plain:
            part = Part(data[0] if as_cells else packing.features(data))
            return dict.fromkeys(blocks, part)
        weights, alarm = mass.clipped(units)
        part = Part(units.total(packing.features(data) * (weights / mass.radius)))
        first = np.zeros(units.count, dtype=np.intp)
        return {
            "features": part,
            "products": part,
            "units": Part(first),
            "alarm": Part(first, alarm),
        }

    is_sharp = "products" in blocks and inquiry.noise_sd(inquiry.left * REFINING_SHARE) < SHARP
    share = inquiry.left * (1 - 2 * REFINING_SHARE * is_sharp)
    # The checksum lets an analyst's own definition of a family be checked against the steward's.
    settings = {**mass.settings, "checksum": np.abs(packing.readout).sum(axis=1)}
    answer = yield inquiry.query("statistic", share, blocks, contributions, settings)
    if is_sharp:
        totals = answer.sums["features"].array()
        typical = totals / max(packing.readout[0] @ totals, 1e-9)

        def centred(units: Units) -> Matrix:
            features = contributions(units)["features"].values
            masses = product(packing.readout[:1], features)
            return np.asarray(features - typical[:, None] * masses)

        yield from _refined_products(inquiry, centred, packing.size)


def _refined_products(
    inquiry: Inquiry, centred: Callable[[Units], Matrix], size: int
) -> Asking[None]:
    """The noise in products falls only as the root of that in the variance, so at a large ε it is
    the greater. But there a histogram shows every unit, and gives a radius that clips none."""

    def sizes(units: Units) -> dict[str, Part]:
        norms = np.sqrt(squared_norms(centred(units)))
        return {"units": Part(np.searchsorted(SIZE_EDGES[:-1], norms))}

    blocks = {"units": Block("cells", len(SIZE_EDGES))}
    answer = yield inquiry.query("sizes", inquiry.left / 2, blocks, sizes)
    radius = SIZE_EDGES[np.flatnonzero(answer.sums["units"].array() > 0.5).max(initial=0)]
    blocks = {"products": Block("gram", size, float(radius))}
    yield inquiry.query(
        "spread", inquiry.left, blocks, lambda units: {"products": Part(centred(units))}
    )
