"""A batch of whole units. A unit is what the guarantee protects: a row, or one person's rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from noisefit.arrays import Columns, Indices, Mask, Matrix, Vector
from noisefit.kernels.kernel import kernel
from noisefit.kernels.language import lanes

# A person's rows are added on a grid this much finer than the stated scale, and held to this many
# steps, which leaves int64 room for four million rows at the extreme.
TOTAL_STEPS, MOST_STEPS = 2.0**22, 2.0**41


@dataclass(frozen=True, repr=False)
class Units:
    columns: Columns
    rows: int
    sizes: Indices | None = None  # each person's number of rows, which lie together
    gapless: frozenset[str] = frozenset()  # columns known to have no missing cell

    @property
    def count(self) -> int:
        return self.rows if self.sizes is None else len(self.sizes)

    @cached_property
    def starts(self) -> Indices:
        """Each unit's first row."""
        return np.arange(self.rows) if self.sizes is None else np.cumsum(self.sizes) - self.sizes

    def total(self, values: Matrix, scale: float = 1.0) -> Matrix:
        """Each unit's sum over its rows (the last axis), the same in any order of them.

        `scale` is a public guess at the size of a value, right within a factor of a thousand.
        """
        if self.sizes is None:
            return values
        steps = values * (TOTAL_STEPS / scale)
        np.rint(steps, out=steps)
        if not -MOST_STEPS <= steps.min(initial=0) <= steps.max(initial=0) <= MOST_STEPS:
            steps = np.nan_to_num(steps.clip(-MOST_STEPS, MOST_STEPS), nan=0)
        # Running totals may wrap around, but their differences are still exact.
        running = np.cumsum(steps.astype(np.int64), axis=-1).take(self.starts + self.sizes - 1, -1)
        sums = np.diff(running, axis=-1, prepend=0)
        return np.asarray(sums * (scale / TOTAL_STEPS))

    def to_rows(self, values: NDArray[Any]) -> NDArray[Any]:
        """Each unit's value (the last axis), repeated for each of its rows."""
        return values if self.sizes is None else np.repeat(values, self.sizes, axis=-1)

    def only(self, names: Iterable[str]) -> "Units":
        columns = {name: self.columns[name] for name in names}
        return Units(columns, self.rows, self.sizes, self.gapless.intersection(columns))

    def select(self, kept: Mask) -> "Units":
        """Just these rows. A person left with none is no longer a unit."""
        if kept.all():
            return self
        rows = np.flatnonzero(kept)
        columns = {name: cells.take(rows) for name, cells in self.columns.items()}
        if self.sizes is None:
            return Units(columns, len(rows), None, self.gapless)
        sizes = np.add.reduceat(kept, self.starts, dtype=np.int64)
        return Units(columns, len(rows), sizes[sizes > 0], self.gapless)

    def chunks(self, rows: int) -> Iterator["Units"]:
        """Runs of whole units: at most `rows` units each, and about that many rows."""
        if self.rows <= rows:
            yield from [self] if self.rows else []
            return
        runs = -(self.rows // -rows)
        first_rows = np.arange(runs + 1) * self.rows // runs
        firsts = first_rows
        if self.sizes is not None:
            firsts = np.unique(np.searchsorted(self.starts, first_rows))
            first_rows = np.append(self.starts, self.rows)[firsts]
        for at in range(len(firsts) - 1):
            start, stop = first_rows[at : at + 2].tolist()
            sizes = None if self.sizes is None else self.sizes[firsts[at] : firsts[at + 1]]
            columns = {name: cells[start:stop] for name, cells in self.columns.items()}
            yield Units(columns, stop - start, sizes, self.gapless)


def squared_norms(vectors: Matrix) -> Vector:
    """Of each column, added in a fixed order so that its bits don't depend on its neighbours."""
    squares = np.zeros(vectors.shape[1])
    _add_squares(np.ascontiguousarray(vectors, float), squares)
    return squares


@kernel
def _add_squares(vectors: Matrix, squares: Vector) -> None:
    for entry in range(len(vectors)):
        for at in lanes(len(squares)):
            value = vectors[entry, at]
            squares[at] += value * value
