"""Which design each respondent answered under, and how answers under several are weighted."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from noisefit.arrays import Indices, Vector
from noisefit.errors import NoisefitError
from noisefit.rr import cells
from noisefit.rr.designs import Design, uninformative
from noisefit.rr.exact import probability, spelt


@dataclass(frozen=True, eq=False)
class Assignment:
    """Distinct designs, and each row's position among them (-1 where it has none)."""

    rows: Indices
    yes_if_trait: Vector
    yes_if_not: Vector
    description: str


def per_row(yes_if_trait: Any, yes_if_not: Any) -> Assignment:
    """A design for each row, from two columns of probabilities.

    >>> per_row([0.75, 1, 0.75], [0.25, 0, 0.25]).description
    '2 designs, given row by row'
    """
    cells.check_same_rows(yes_if_trait, yes_if_not=yes_if_not)
    trait, other = _chances(yes_if_trait, "yes_if_trait"), _chances(yes_if_not, "yes_if_not")
    cells.check_length(other, len(trait), "yes_if_not")
    known = ~np.isnan(trait + other)
    pairs, places = np.unique((trait + 1j * other)[known], return_inverse=True)
    rows = np.full(len(trait), -1)
    rows[known] = places
    description = f"{len(pairs):,} designs, given row by row"
    if len(pairs) == 1:
        description = str(Design(pairs[0].real, pairs[0].imag))
    return Assignment(rows, pairs.real, pairs.imag, description)


def _chances(column: Any, what: str) -> Vector:
    array = cells.as_array(column, what)
    if array.dtype.kind in "biuf" and not ((array < 0) | (array > 1)).any():
        return array.astype(float)
    codes, names = cells.labelled(array, what)
    # A probability has no thousands, so a comma can only be its decimal mark.
    chances = [
        np.nan if name.lower() in cells.SKIPS else float(probability(name.replace(",", "."), what))
        for name in names
    ]
    return np.array([*chances, np.nan])[codes]


def assigned(design: object, answers: Indices) -> Assignment:
    """From one design, one for each answer, or `per_row`. Every answer needs a telling design."""
    if isinstance(design, Design):
        trait, other = np.array([[float(design.yes_if_trait)], [float(design.yes_if_not)]])
        design = Assignment(np.zeros(len(answers), np.int8), trait, other, str(design))
    elif not isinstance(design, Assignment):
        design = _listed(design)
    cells.check_length(design.rows, len(answers), "design")
    lacking = (design.rows < 0) & (answers >= 0)
    if lacking.any():
        raise NoisefitError(f"design: row {np.argmax(lacking) + 1:,} has an answer but no design.")
    for chance in design.yes_if_trait[design.yes_if_trait == design.yes_if_not]:
        raise uninformative(spelt(probability(chance, "yes_if_trait")))
    return design


def _listed(designs: Any) -> Assignment:
    listed = [] if cells.is_single(designs) else list(designs)
    chances = {}
    for key, design in {id(design): design for design in listed}.items():
        if isinstance(design, Design):
            chances[key] = (float(design.yes_if_trait), float(design.yes_if_not))
        elif not cells.label(design):
            chances[key] = (np.nan, np.nan)
    if not listed or not all(id(design) in chances for design in listed):
        raise NoisefitError(
            "design must be a Design such as rr.coin(), or one for each answer. For k categories "
            "use rr.shares, and for a two-group design rr.two_groups."
        )
    return per_row(*np.array([chances[id(design)] for design in listed]).T)


def minimax_weights(yes_if_trait: Vector, yes_if_not: Vector, counts: Vector) -> Vector:
    """The weight of one answer under each design that makes the worst variance least.

    The variance is convex in the weights and concave in the prevalence, so the answer is a saddle
    point: inverse-variance weights at the prevalence where the pooled variance peaks.
    """
    slopes = (yes_if_trait - yes_if_not) ** 2
    with_trait = yes_if_trait * (1 - yes_if_trait) / slopes
    without = yes_if_not * (1 - yes_if_not) / slopes
    low, high = 0.0, 1.0
    for _ in range(50 if len(counts) > 1 else 1):
        share = (low + high) / 2
        weights = 1 / (share * (1 - share) + share * with_trait + (1 - share) * without)
        rising = (counts * weights**2) @ (1 - 2 * share + with_trait - without) > 0
        low, high = (share, high) if rising else (low, share)
    return np.asarray(weights / (counts @ weights))


def pooling_weights(designs: Any) -> Vector:
    """The weight that `prevalence` gives each answer. It depends on the designs alone.

    >>> (13 * pooling_weights([Design("3/4", "1/4"), Design("2/3", "1/3")])).round(9).tolist()
    [9.0, 4.0]
    """
    listed = designs if isinstance(designs, Assignment) else _listed(designs)
    plan = assigned(listed, np.zeros(len(listed.rows), np.int8))
    counts = np.bincount(plan.rows).astype(float)
    return minimax_weights(plan.yes_if_trait, plan.yes_if_not, counts)[plan.rows]
