"""Where to put a histogram's edges. They are round numbers, since that is where data heaps."""

from collections.abc import Sequence
from math import ceil, floor, log10

import numpy as np

from noisefit.arrays import Indices, Vector
from noisefit.inference.ranks import Ranks

FIRST_PIECES = 10
DECADES = 9  # that the first grid follows toward zero, so that loose bounds cost little
SMALLEST_POWER = -2  # under still looser bounds, every other decade is followed down to this one
MOST_PIECES = 40  # that one round cuts a gap into
MOST_NEW_EDGES = 400  # in one round: past this, noise piles up faster than precision is gained
# Edges are kept at these multiples of a window's reach: inside it, for heaps too small to see, and
# outside it, in case it misses.
GUARDS = (0.2, 0.4, 0.6, 0.8, 1.5, 2.5, 5.0)
HEAP, EMPTY = 3.0, 2.0  # standard deviations over which a value is a heap, and gaps aren't empty
FINEST = 1e-12  # of a value's size; floats can't be told apart much below it


def first_edges(low: float, high: float) -> Vector:
    top = ceil(log10(max(abs(low), abs(high))))
    sizes = [float(f"{digit}e{power}") for power in range(top - DECADES, top) for digit in (1, 3)]
    sizes += [float(f"1e{power}") for power in range(SMALLEST_POWER, top - DECADES, 2)]
    signed = [0.0, *sizes, *np.negative(sizes)]
    inner = [*_round_numbers(low, high, FIRST_PIECES), *(x for x in signed if low < x < high)]
    return np.unique([low, *inner, high])


def coarseness(ranks: Ranks, centres: Vector, reaches: Vector) -> Vector:
    """For each window of counts, the largest count in one gap between edges that it touches."""
    gaps = np.diff(ranks.rising) * (np.arange(len(ranks.below) - 1) % 2)
    return np.array([gaps[cells].max() for cells in _windows(ranks, centres, reaches)])


def refined(ranks: Ranks, centres: Vector, reaches: Vector, spacings: Vector) -> Vector:
    """Edges about `spacings` rows apart within each window of counts, and few outside."""
    mass, raw = np.diff(ranks.rising), np.diff(ranks.below)
    pieces, kept = np.zeros(len(mass)), np.zeros(len(mass), dtype=bool)
    for cells, spacing in zip(_windows(ranks, centres, reaches), spacings, strict=True):
        gaps = cells[cells % 2 == 1]
        heaps = cells[(cells % 2 == 0) & (raw[cells] > HEAP * ranks.cell_sd)]
        if len(heaps) and raw[gaps].sum() < EMPTY * ranks.cell_sd * len(gaps) ** 0.5:
            kept[[cells[0], *heaps, cells[-1]]] = True  # edges between heaps would add only noise
        else:
            pieces[gaps] = np.maximum(pieces[gaps], mass[gaps] / spacing)
            kept[cells] = True
    pieces = np.minimum(pieces, MOST_PIECES)
    pieces *= MOST_NEW_EDGES / max(pieces.sum(), MOST_NEW_EDGES)
    for side in (-1, 1):
        kept[ranks.cell_at(centres + side * np.outer(GUARDS, reaches))] = True
    edges: list[Sequence[float] | Vector] = [
        ranks.edges[[0, -1]],
        *ranks.ends(np.flatnonzero(kept)),
    ]
    split = np.flatnonzero(pieces > 1)
    edges += map(_round_numbers, *ranks.ends(split), pieces[split])
    return np.unique(np.concatenate(edges))


def _windows(ranks: Ranks, centres: Vector, reaches: Vector) -> list[Indices]:
    firsts, lasts = ranks.cell_at(centres - reaches), ranks.cell_at(centres + reaches)
    return [np.arange(first, last + 1) for first, last in zip(firsts, lasts, strict=True)]


def _round_numbers(low: float, high: float, pieces: float) -> list[float]:
    """Multiples of 1, 2 or 5 times a power of ten that cut a gap into about so many pieces."""
    wanted = max((high - low) / pieces, FINEST * max(abs(low), abs(high)), 1e-200)
    power = floor(log10(wanted))
    digit = min((1, 2, 5, 10), key=lambda digit: abs(log10(digit / wanted) + power))
    step = digit * 10.0**power
    # Through decimal text, so that an edge is the very float that "0.3" in a file becomes.
    found = (float(f"{n * digit}e{power}") for n in range(floor(low / step), ceil(high / step) + 1))
    return [value for value in found if low < value < high]
