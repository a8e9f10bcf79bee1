"""The one thing that may be asked of confidential rows: the noisy sum of a bounded function.

A query has named blocks under one joint bound. If a unit contributes the vector v to a block of
radius r, its load there is |v / r|² for "sum" and "cells", and |v / r|⁴ for "gram". A unit whose
loads add to more than one is scaled down until they don't, whatever the function returned.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from numpy.typing import NDArray

from noisefit.arrays import Indices, Vector
from noisefit.privacy.measurement import Kind, Setting
from noisefit.privacy.units import Units


@dataclass(frozen=True)
class Block:
    """What is added up: vectors ("sum"), their outer products ("gram"), or counts ("cells")."""

    kind: Kind
    size: int
    radius: float = 1.0
    by_row: bool = False  # for "gram" and "cells": one contribution a row, not one a unit
    signed: bool = True  # for "sum": if not, negative entries count as zero, and noise is lower


@dataclass(frozen=True, repr=False)
class Part:
    """A batch's contributions to one block, each multiplied by its `scale`.

    `values` is size by units, or for "cells" each unit's cell. A cell out of range adds nothing.
    """

    values: NDArray[Any]
    scale: Vector | float = 1.0
    among: Indices | None = None  # if few contribute: their rising positions, and only their values


@dataclass(frozen=True)
class Query:
    """`contributions` must compute each unit's part from that unit alone."""

    label: str
    cost: Fraction  # in μ². Zero asks for exact sums, and is allowed of public columns alone.
    columns: tuple[str, ...]  # all that the function is shown
    blocks: Mapping[str, Block]
    contributions: Callable[[Units], Mapping[str, Part]]
    select: Callable[[Units], Units] = lambda units: units  # drops the rows that don't count
    settings: Mapping[str, Setting] = field(default_factory=dict)  # public; kept with the answer
    rate: float = 1.0  # each unit takes part with this chance; no privacy is claimed for it

    @property
    def values_a_row(self) -> int:
        """In the blocks of vectors, whose sums take most of the time."""
        return sum(block.size for block in self.blocks.values() if block.kind != "cells")
