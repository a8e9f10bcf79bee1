"""An exponential family in one query: its statistic, the count, and the statistic's covariance."""

import numpy as np

from noisefit.plan.distribution import Distribution
from noisefit.privacy.query import Block, Part
from noisefit.privacy.units import Units
from noisefit.steward.mechanisms.inquiry import Asking, Inquiry
from noisefit.steward.mechanisms.persons import learn_mass

# Shares of the query. The first widens the statistic's noise by 8%, and is spent only where the
# features don't already hold the products. The second only sets the degrees of freedom.
PRODUCTS_SHARE, UNITS_SHARE = 0.15, 0.02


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

    # The checksum lets an analyst's own definition of a family be checked against the steward's.
    settings = {**mass.settings, "checksum": np.abs(packing.readout).sum(axis=1)}
    yield inquiry.query("statistic", inquiry.left, blocks, contributions, settings)
