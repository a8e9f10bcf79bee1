"""Bringing each person's rows together."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from noisefit.arrays import Indices
from noisefit.privacy.units import Units
from noisefit.steward.engines.threads import in_parallel
from noisefit.tabular.arrow import as_numpy
from noisefit.tabular.rows import Rows


class UnsortedError(Exception):
    """A person already passed on may have more rows to come."""

    def __init__(self) -> None:
        super().__init__("the rows are not sorted by person")


def by_person(pieces: Sequence[Rows]) -> Units:
    """All the rows, which may be in any order."""
    people = _numbered([piece.person for piece in pieces])
    order = np.argsort(people) if (people[1:] < people[:-1]).any() else slice(None)
    people = people[order]
    sizes = np.diff(np.flatnonzero(people[1:] != people[:-1]), prepend=-1, append=len(people) - 1)

    def arranged(name: str) -> NDArray[Any]:
        return np.concatenate([piece.columns[name] for piece in pieces])[order]

    names, gapless = list(pieces[0].columns), frozenset.intersection(*(p.gapless for p in pieces))
    columns = (map if isinstance(order, slice) else in_parallel)(arranged, names)
    return Units(dict(zip(names, columns, strict=True)), len(people), sizes[sizes > 0], gapless)


def whole_people(pieces: Iterable[Rows]) -> Iterator[list[Rows]]:
    """Pieces sorted by id, cut again so that nobody is split between two runs."""
    held: list[Rows] = []  # the last person seen, who may have more rows to come
    orders = {"plain", "by length"}  # that every id so far has kept to
    for piece in (piece for piece in pieces if piece.length):
        own: pa.Array = piece.person
        before = [_last_id(last) for last in held[-1:]]
        if before and before[0].type != own.type:
            raise UnsortedError
        ids = pa.concat_arrays([*before, own])
        if not (orders := orders & _orders_of(ids)):
            raise UnsortedError
        if ids[0] != ids[-1]:
            start = pc.index(own, ids[-1]).as_py()
            yield [*held, piece.part(0, start)]
            held, piece = [], piece.part(start, piece.length)
        held.append(piece)
    if held:
        yield held


def _last_id(rows: Rows) -> pa.Array:
    ids: pa.Array = rows.person
    return ids[-1:]


def _orders_of(ids: pa.Array) -> set[str]:
    """Whole numbers that were read as text rise by their length first."""
    falls = {"plain": pc.less(ids[1:], ids[:-1])}
    if ids.type != pa.int64():
        lengths = pc.binary_length(ids)
        now, before = lengths[1:], lengths[:-1]
        falls["by length"] = pc.if_else(pc.equal(now, before), falls["plain"], pc.less(now, before))
    return {order for order, fall in falls.items() if not fall.true_count}


def _numbered(ids: Sequence[pa.Array]) -> Indices:
    """A number for each row, which is the same for the same person."""
    if any(array.type != pa.int64() for array in ids):
        texts = pa.chunked_array(array.cast(pa.large_string()) for array in ids)
        ids = [chunk.indices for chunk in texts.dictionary_encode().chunks]
    return np.concatenate([as_numpy(array, null=0) for array in ids])
