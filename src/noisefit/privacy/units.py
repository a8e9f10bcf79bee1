"""A batch of whole units. A unit is what the guarantee protects: a row, or one person's rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from noisefit.arrays import Columns, Indices, Mask, Matrix, Vector

# A person's rows are added on a grid this much finer than the stated scale, and held to this many
# steps, which leaves int64 room for four million rows at the extreme.
TOTAL_STEPS, MOST_STEPS = 2.0**22, 2.0**41


@dataclass(frozen=True, repr=False)
class Units:
    columns: Columns
    rows: int
    sizes: Indices | None = None  # each person's number of rows, which lie together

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
        sums = np.add.reduceat(steps.astype(np.int64), self.starts, axis=-1)
        return np.asarray(sums * (scale / TOTAL_STEPS))

    def to_rows(self, values: NDArray[Any]) -> NDArray[Any]:
        """Each unit's value (the last axis), repeated for each of its rows."""
        return values if self.sizes is None else np.repeat(values, self.sizes, axis=-1)

    def only(self, names: Iterable[str]) -> "Units":
        return Units({name: self.columns[name] for name in names}, self.rows, self.sizes)

    def select(self, kept: Mask) -> "Units":
        """Just these rows. A person left with none is no longer a unit."""
        if kept.all():
            return self
        rows = np.flatnonzero(kept)
        columns = {name: cells.take(rows) for name, cells in self.columns.items()}
        if self.sizes is None:
            return Units(columns, len(rows))
        sizes = np.add.reduceat(kept, self.starts, dtype=np.int64)
        return Units(columns, len(rows), sizes[sizes > 0])

    def chunks(self, rows: int) -> Iterator["Units"]:
        """Runs of whole units: at most `rows` units each, and about that many rows."""
        if self.rows <= rows:
            yield from [self] if self.rows else []
            return
        first_rows = np.linspace(0, self.rows, 1 - self.rows // -rows).astype(int)
        firsts = first_rows
        if self.sizes is not None:
            firsts = np.unique(np.searchsorted(self.starts, first_rows))
            first_rows = np.append(self.starts, self.rows)[firsts]
        for at in range(len(firsts) - 1):
            start, stop = first_rows[at : at + 2].tolist()
            sizes = None if self.sizes is None else self.sizes[firsts[at] : firsts[at + 1]]
            yield Units({k: v[start:stop] for k, v in self.columns.items()}, stop - start, sizes)


def squared_norms(vectors: Matrix) -> Vector:
    """Of each column, added in a fixed order so that its bits don't depend on its neighbours."""
    squares = np.square(vectors)
    while half := len(squares) // 2:
        squares[:half] += squares[-half:]
        squares = squares[:-half]
    return np.array(squares[0])
