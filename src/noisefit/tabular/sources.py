"""Any table that a user may hand over, read as a plan declares it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import pyarrow as pa

from noisefit.tabular.arrow import as_text
from noisefit.tabular.casting import cast, typed
from noisefit.tabular.chunks import Chunk, Chunks
from noisefit.tabular.files import file_chunks, paths_in
from noisefit.tabular.frames import frame_chunks
from noisefit.tabular.layout import Layout
from noisefit.tabular.rows import Rows, joined

__all__ = ["Layout", "chunks", "pieces", "read_all"]


def chunks(data: object, layout: Layout) -> Chunks:
    paths = paths_in(data)
    if paths is None:
        return frame_chunks(data, layout)
    return (read for path in paths for read in file_chunks(path, layout))


def pieces(data: object, layout: Layout) -> Iterator[Callable[[], Rows]]:
    """One pass over a table, as calls that each give some of its rows.

    `data` is a path, a glob or a list of them; a pandas, Polars or Arrow table; or a dict of
    columns. One thread at a time advances the iterator, and any number may make the calls.
    """
    several_files = len(paths_in(data) or ()) > 1

    def rows(read: Callable[[], Chunk]) -> Rows:
        found = typed(read(), layout)
        if several_files and found.person is not None:
            # One file may hold as integers the ids that another holds as text.
            return replace(found, person=as_text(found.person))
        return found

    return (partial(rows, read) for read in chunks(data, layout))


def read_all(data: object, layout: Layout) -> Rows:
    """A whole table in one piece.

    >>> from noisefit.plan.columns import Categorical
    >>> layout = Layout({"sex": Categorical(levels=("male", "female"))})
    >>> read_all({"sex": ["Female ", None, "male"]}, layout).columns["sex"]
    array([ 1, -1,  0], dtype=int8)
    """
    parts = [read() for read in pieces(data, layout)]
    if parts:
        return joined(parts)
    return cast(pa.record_batch({name: pa.nulls(0) for name in layout.names}), layout)
