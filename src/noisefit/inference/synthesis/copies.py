"""Synthetic copies, a batch of rows at a time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from noisefit.arrays import Columns
from noisefit.errors import NoisefitError, check_whole
from noisefit.inference.synthesis.model import Synthesizer
from noisefit.plan import limits
from noisefit.plan.columns import Categorical, Column

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import NDArray

BATCH_ROWS, BATCH_CELLS = 2**17, 2**22
FEWEST_ROWS = 10  # by default, where noise has all but hidden the real number
MOST_ROWS, MOST_COPIES = 10**12, 100_000
MOST_HELD_CELLS = 4 * 10**9  # in DataFrames; files have no such limit


@dataclass(frozen=True)
class Copies:
    synthesizer: Synthesizer
    count: int
    rows: int
    seed: int | None

    @classmethod
    def of(cls, synthesizer: Synthesizer, count: int, rows: int | None, seed: int | None) -> Copies:
        if rows is None:
            rows = round(min(max(synthesizer.rows, FEWEST_ROWS), MOST_ROWS + 1))
        check_whole("copies", count, 1)
        check_whole("rows", rows, 1)
        if seed is not None:
            check_whole("seed", seed, 0)
        limits.check_limit(count, MOST_COPIES, "copies")
        limits.check_limit(rows, MOST_ROWS, "rows in a copy")
        return cls(synthesizer, int(count), int(rows), seed)

    def __iter__(self) -> Iterator[Iterator[Columns]]:
        """For each copy, its batches."""
        step = min(BATCH_ROWS, BATCH_CELLS // len(self.synthesizer.columns))
        for rng in np.random.default_rng(self.seed).spawn(self.count):
            sizes = (min(step, self.rows - start) for start in range(0, self.rows, step))
            yield map(self.synthesizer.draw(rng), sizes)

    def frames(self) -> list[pd.DataFrame]:
        import pandas as pd

        columns = self.synthesizer.columns
        if self.count * self.rows * len(columns) > MOST_HELD_CELLS:
            raise NoisefitError(
                f"{self.count:,} copies of {self.rows:,} rows are too many to hold in memory. "
                "Ask for fewer, or write files with `noisefit synth`."
            )
        return [
            pd.concat([_frame(batch, columns) for batch in batches], ignore_index=True)
            for batches in self
        ]


def numbers(cells: NDArray[Any], column: Column) -> NDArray[Any]:
    """A numeric column as the plan has it: days become dates."""
    is_date = not isinstance(column, Categorical) and column.is_date
    return np.rint(cells).astype("datetime64[D]") if is_date else cells


def level_index(column: Categorical) -> pd.Index[Any]:
    """The levels in the plan's order, and of its types."""
    import pandas as pd

    return pd.Index(column.levels)


def _frame(batch: Columns, columns: Mapping[str, Column]) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(
        {
            name: pd.Categorical.from_codes(batch[name], level_index(column))
            if isinstance(column, Categorical)
            else numbers(batch[name], column)
            for name, column in columns.items()
        }
    )
