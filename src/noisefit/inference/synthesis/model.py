"""What an analysis must offer to be synthesized from.

A kind's inference module exposes `synthesizer(released, *, options...) -> Synthesizer`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from noisefit.arrays import Columns
from noisefit.plan.columns import Column

# From a number of rows to that many new ones. A column with levels holds their positions; a
# numeric one holds floats, or integers if it is to be written as whole numbers.
Sampler = Callable[[int], Columns]


@dataclass(frozen=True)
class Synthesizer:
    """`draw` picks one copy's parameters from their uncertainty, sampling and noise together."""

    columns: Mapping[str, Column]  # of each copy, in order
    rows: float  # about as many as were analysed: the default size of a copy
    draw: Callable[[np.random.Generator], Sampler]
    preserves: str  # sentences for the note beside the copies: what they keep, and what they don't
