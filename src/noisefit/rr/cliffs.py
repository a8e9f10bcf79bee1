"""Infinitely steep fits: everyone on one side of a plane has the trait, and nobody on the other.

In a small survey such a fit can beat every finite one, and gradients rarely lead to the best.
"""

import numpy as np

from noisefit.arrays import Matrix, Vector
from noisefit.rr.likelihood import Point

ROUND_CELLS = 100_000  # directions times rows in one round; small tables need, and afford, most
DIRECTIONS = (64, 800)  # the fewest and the most in a round
SPREADS = (1.0, 1.0, 0.5, 0.3, 0.2, 0.1, 0.05)  # of each round's directions about the best so far
KEPT = 6  # directions carried to the next round, and handed on at the end
HOPELESS = 10.0  # with two more for each term: a shortfall that refining does not make up
EDGE = 4.0  # log odds given to the rows nearest the plane; leaves a gradient to follow


def cliff_starts(best: Point, generator: np.random.Generator) -> list[Vector]:
    """Parameters near the best planes that a random search of directions finds.

    Along one direction, sorting the rows gives the best place for the plane exactly.
    """
    model, terms = best.model, len(best.model.features)
    without, trait = (model.weighted(np.log(np.maximum(row, 1e-9))) for row in best.chances)
    constant = model.features.mean(axis=1)
    kept = best.parameters[None, :terms] / (np.linalg.norm(best.parameters[:terms]) or 1)
    count = int(np.clip(ROUND_CELLS // model.length, *DIRECTIONS))
    for spread in SPREADS:
        centres = kept[generator.integers(len(kept), size=count)]
        tried = np.vstack([kept, centres + spread * generator.normal(size=centres.shape)])
        tried -= np.outer(tried @ constant, constant) * (terms > 1)
        tried /= np.maximum(np.linalg.norm(tried, axis=1, keepdims=True), 1e-12)
        gains, below, above = _best_planes(tried @ model.features, trait - without)
        order = np.unique(-gains.round(9), return_index=True)[1][:KEPT]
        kept = tried[order]
        if gains.max() + without.sum() < best.value - HOPELESS - 2 * terms:
            return []
    slopes = kept - np.outer((below + above)[order] / 2, constant)
    steepness = 2 * EDGE / np.maximum(above - below, 1e-6)[order]
    return [np.append(row, best.parameters[terms:]) for row in slopes * steepness[:, None]]


def _best_planes(places: Matrix, gain: Vector) -> Matrix:
    """For each direction: the most that the rows above a plane gain, and the rows beside it."""
    order = np.argsort(-places, axis=1)
    places, totals = np.take_along_axis(places, order, axis=1), np.cumsum(gain[order], axis=1)
    following = np.hstack([places[:, 1:], places[:, -1:] - 1])
    totals[places - following < 1e-9] = -np.inf  # no plane parts rows that are tied
    at = np.arange(len(places)), totals.argmax(axis=1)
    return np.array([totals[at], following[at], places[at]])
