"""Arranging typed rows into batches of whole units."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from noisefit.arrays import Indices
from noisefit.privacy.units import Units
from noisefit.steward.engines.threads import in_parallel
from noisefit.tabular.arrow import as_numpy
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
    people = _numbered([piece.person for piece in pieces if piece.person is not None])
    order = np.argsort(people) if (people[1:] < people[:-1]).any() else slice(None)
    people = people[order]
    sizes = np.diff(np.flatnonzero(people[1:] != people[:-1]), prepend=-1, append=len(people) - 1)

    def arranged(name: str) -> NDArray[Any]:
        return np.concatenate([piece.columns[name] for piece in pieces])[order]

    names, gapless = list(pieces[0].columns), frozenset.intersection(*(p.gapless for p in pieces))
    columns = dict(zip(names, in_parallel(arranged, names), strict=True))
    return Units(columns, len(people), sizes[sizes > 0], gapless)


def _numbered(ids: Sequence[pa.Array]) -> Indices:
    """A number for each row, which is the same for the same person."""
    if any(array.type != pa.int64() for array in ids):
        encoded = pa.chunked_array(
            array.cast(pa.large_string()) for array in ids
        ).dictionary_encode()
        ids = [chunk.indices for chunk in encoded.chunks]
    return np.concatenate([as_numpy(array, null=0) for array in ids])


def size_in_bytes(batch: Units) -> int:
    return sum(cells.nbytes for cells in batch.columns.values())
