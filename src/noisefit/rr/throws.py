"""Carrying out exact chances with a coin or a die."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice, product

from noisefit.errors import NoisefitError, check_choice

FACES = {"coin": 2, "die": 6}
MOST_THROWS = {"coin": 4, "die": 3}  # more than this, and people lose track
AGAIN = "again"

Action = str | int  # a phrase's key, or the position of a category to give
Outcome = tuple[int, ...]  # faces in the order thrown, from 1; on a coin, 1 is heads


@dataclass(frozen=True)
class Throws:
    """Everyone throws the same number of times, so that an onlooker learns nothing by counting."""

    device: str
    count: int
    rules: tuple[tuple[tuple[Outcome, ...], Action], ...]


def throws_for(chances: Mapping[Action, Fraction], device: str | None) -> Throws:
    """The fewest throws that give these chances exactly, starting again on any spare outcomes."""
    unit = math.lcm(*(chance.denominator for chance in chances.values()))
    device = device or ("coin" if unit in (2, 4, 8) else "die")
    check_choice("device", device, FACES)
    faces = FACES[device]
    if unit > faces ** MOST_THROWS[device]:
        raise NoisefitError(
            f"No {MOST_THROWS[device]} throws of a {device} give this design's chances exactly. "
            "Use chances in 36ths with a die: design.rounded(), or --rounded, gives such a design "
            "that reveals no more. Then analyse the answers under that design."
        )
    count = next(count for count in range(1, 5) if faces**count >= unit)
    outcomes = product(range(1, faces + 1), repeat=count)
    usable = faces**count // unit * unit
    rules = [(tuple(islice(outcomes, int(c * usable))), action) for action, c in chances.items()]
    rules.append((tuple(outcomes), AGAIN))
    return Throws(device, count, tuple(rule for rule in rules if rule[0]))
