"""Rows of a table, typed as a plan declares them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from noisefit.arrays import Columns


@dataclass(frozen=True, repr=False)  # a repr would put confidential values in logs
class Rows:
    """Typed columns, which may be read-only views of the user's data, and who each row is about."""

    columns: Columns
    length: int
    person: pa.Array | None = None  # int64 where the source holds integers, or else text
    gapless: frozenset[str] = frozenset()  # columns known to have no missing cell

    def part(self, start: int, stop: int) -> "Rows":
        """A view of the rows from `start` up to `stop`, or to the end."""
        columns = {name: cells[start:stop] for name, cells in self.columns.items()}
        person = None if self.person is None else self.person[start:stop]
        return Rows(columns, min(stop, self.length) - start, person, self.gapless)


def joined(parts: Sequence[Rows]) -> Rows:
    """One or more pieces of a table, end to end."""
    first = parts[0]
    if len(parts) == 1:
        return first
    return Rows(
        {name: np.concatenate([part.columns[name] for part in parts]) for name in first.columns},
        sum(part.length for part in parts),
        None if first.person is None else pa.concat_arrays([part.person for part in parts]),
        frozenset.intersection(*(part.gapless for part in parts)),
    )
