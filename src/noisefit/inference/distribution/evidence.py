"""A noisy mean statistic, with all that is known of its uncertainty."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from noisefit.arrays import Matrix, Vector
from noisefit.errors import NoisefitError
from noisefit.families.exponential import Box
from noisefit.inference.calibration import Spread, rounding_variance
from noisefit.inference.clipping import TOO_FEW, Clipping, plausible
from noisefit.plan.distribution import Distribution, Encoding
from noisefit.privacy.measurement import NoisySum, damaged
from noisefit.record.released import Released

SEEN = 5.0  # standard deviations of the count; an empty table passes it once in three million
FEWEST_UNITS = 2.5


@dataclass(frozen=True)
class Evidence:
    mean: Vector
    # The noise in (log count, mean), as a matrix that multiplies standard normal draws.
    noise: Matrix
    units: float  # the effective number, which unequal weights lower
    spread: Spread | None = None
    box: Box | None = None  # where the values lie


@dataclass(frozen=True)
class Reading:
    evidence: Evidence | str  # or why there is none, as the start of a sentence
    rows: float


def read(released: Released[Distribution], encoding: Encoding) -> Reading:
    answer, robust = released.last("statistic"), released.analysis.robust
    packing, clipping = encoding.packing, Clipping.of(answer)
    checksum = np.abs(packing.readout).sum(axis=1)
    if not np.allclose(answer.setting("checksum", len(checksum)), checksum, rtol=1e-6, atol=0):
        raise NoisefitError(
            f"{encoding.family.title} is not defined here as it was when the release was made."
        )
    plain = "units" not in answer.sums
    totals = answer.sum(
        "features", "cells" if plain and encoding.has_levels else "sum", packing.size
    )
    first = packing.readout @ totals.array()
    mass, count_sd = float(first[0]), totals.noise_sd * float(np.linalg.norm(packing.readout[0]))
    units = mass if plain else max(answer.sum("units", "cells", 1).value[0], mass)
    rows = max(mass * clipping.radius if released.analysis.weight is None else units, 0.0)
    if not (1e-30 < totals.noise_sd < 1e30 and np.abs(totals.value).max() < 1e30 and units < 1e30):
        raise damaged(f"{answer.label}.features")
    if clipping.doubt or mass < SEEN * count_sd or units < FEWEST_UNITS:
        return Reading(clipping.doubt or TOO_FEW, rows)

    mean = first[1:] / mass
    rounding = 0.0 if totals.kind == "cells" else rounding_variance(totals, units)
    noise_sd = np.sqrt(totals.noise_sd**2 * clipping.inflation + rounding)
    centred = np.vstack(
        [packing.readout[0], packing.readout[1:] - np.outer(mean, packing.readout[0])]
    )
    spread = None
    if robust and plain and packing.atoms:
        spread = _from_atoms(packing.atoms, totals.array(), noise_sd, mean, mass)
    elif robust:
        products = plausible(answer, "products", "gram", packing.size)
        finest = released.last("spread") if released.has("spread") else answer
        spread = _from_products(
            plausible(finest, "products", "gram", packing.size), centred[1:] / mass
        )
        squares = centred[0] @ products.array() @ centred[0]
        squares += products.noise_sd * (centred[0] @ centred[0])
        units = units if plain else float(np.clip(mass**2 / max(squares, 1e-300), mass, units))
    return Reading(
        Evidence(mean, centred * (noise_sd / mass), units, spread, encoding.clipped), rows
    )


def _from_atoms(
    atoms: tuple[Matrix, Matrix], totals: Vector, noise_sd: float, mean: Vector, count: float
) -> Spread:
    values, to_counts = atoms
    gaps = (values[1:] - mean[:, None]) / count
    error = partial(_atoms_error, gaps, to_counts, noise_sd)
    return Spread(gaps * (to_counts @ totals) @ gaps.T, error)


def _atoms_error(gaps: Matrix, to_counts: Matrix, noise_sd: float, contrasts: Matrix) -> Vector:
    return np.asarray(noise_sd * np.linalg.norm((contrasts @ gaps) ** 2 @ to_counts, axis=1))


def _from_products(products: NoisySum, readout: Matrix) -> Spread:
    error = partial(_products_error, readout, products.noise_sd)
    return Spread(readout @ products.array() @ readout.T, error)


def _products_error(readout: Matrix, noise_sd: float, contrasts: Matrix) -> Vector:
    return np.asarray(noise_sd * np.sum((contrasts @ readout) ** 2, axis=1))
