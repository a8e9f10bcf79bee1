"""Arranging typed rows into batches of whole units."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from noisefit.privacy.units import Units
from noisefit.steward.engines.threads import in_parallel
from noisefit.tabular.rows import Rows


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


def by_person(pieces: Sequence[Rows]) -> Units:
    """All the rows, with each person's together."""
    ids = [piece.person for piece in pieces if piece.person is not None]
    if len({array.type for array in ids}) > 1:
        ids = [array.cast(pa.large_string()) for array in ids]
    encoded = pa.chunked_array(ids).dictionary_encode()
    people = np.concatenate([chunk.indices.to_numpy() for chunk in encoded.chunks])
    rows = joined(list(map(by_row, pieces)))
    columns = dict(rows.columns)
    if (people[1:] < people[:-1]).any():
        order = np.argsort(people, kind="stable")
        ordered = in_parallel(lambda cells: cells.take(order), rows.columns.values())
        columns = dict(zip(columns, ordered, strict=True))
    return Units(columns, rows.rows, np.bincount(people), rows.gapless)


def size_in_bytes(batch: Units) -> int:
    return sum(cells.nbytes for cells in batch.columns.values())
