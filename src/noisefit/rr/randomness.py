"""Exact draws from the operating system's randomness."""

import math
import secrets
from bisect import bisect_right
from collections.abc import Sequence
from fractions import Fraction
from itertools import accumulate

import numpy as np

from noisefit.arrays import Indices

SLOTS = 2**16  # two random bytes settle all but about one draw in 65,536 for each outcome


def draw(chances: Sequence[Fraction], count: int) -> Indices:
    """Independent positions in `chances`, each with exactly its chance.

    A draw is a uniform point of [0, 1). Two bytes say which slot it is in, and that settles it
    unless a border between outcomes crosses the slot. Only then is the point placed within the
    slot, in whole numbers, so that no chance is ever rounded.
    """
    unit = math.lcm(*(chance.denominator for chance in chances))
    borders = list(accumulate(c.numerator * (unit // c.denominator) * SLOTS for c in chances))
    ends = [border // unit for border in borders]
    outcomes = np.repeat(np.arange(len(chances), dtype=np.int16), np.diff([0, *ends]))
    outcomes[[border // unit for border in borders if border % unit]] = -1
    slots = np.frombuffer(secrets.token_bytes(2 * count), np.uint16)
    drawn = outcomes.take(slots)
    for place in np.flatnonzero(drawn < 0):
        drawn[place] = bisect_right(borders, int(slots[place]) * unit + secrets.randbelow(unit))
    return drawn
