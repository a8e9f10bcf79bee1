"""Batches of whole units."""

from collections.abc import Sequence

import numpy as np

from noisefit.privacy.units import Units
from noisefit.tabular.rows import Rows

BATCH_ROWS = 2**16


def by_row(rows: Rows) -> Units:
    return Units(rows.columns, rows.length, gapless=rows.gapless)


def joined(batches: Sequence[Units]) -> Units:
    first = batches[0]
    if len(batches) == 1:
        return first
    columns = {name: np.concatenate([b.columns[name] for b in batches]) for name in first.columns}
    sizes = [batch.sizes for batch in batches if batch.sizes is not None]
    rows, gapless = (
        sum(b.rows for b in batches),
        frozenset.intersection(*(b.gapless for b in batches)),
    )
    return Units(columns, rows, np.concatenate(sizes) if sizes else None, gapless)


def size_in_bytes(batch: Units | Rows) -> int:
    return sum(cells.nbytes for cells in batch.columns.values())
