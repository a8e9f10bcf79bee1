"""A run of rows as a reader found them, before the plan gives them their types."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from noisefit.errors import NoisefitError
from noisefit.tabular.spelling import Decimals


@dataclass(frozen=True, repr=False)
class Chunk:
    cells: Mapping[str, pa.Array]  # under the plan's names
    length: int
    place: Callable[[int], str]  # where a row is, for a message; may be slow
    decimals: Decimals
    labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # column, code, label
    ragged: Sequence[str] = ()  # a message for each row left out, so that `check` can go on

    def check_shape(self) -> None:
        if self.ragged:
            raise NoisefitError(self.ragged[0])


# Advancing the iterator is the part of reading that must be serial; the calls do the rest.
Chunks = Iterator[Callable[[], Chunk]]


def counted_from(first: int, source: object = None) -> Callable[[int], str]:
    """Places that are row numbers, the first of them being `first`."""
    return partial(_row, "row" if source is None else f"{source}, row", first)


def _row(prefix: str, first: int, index: int) -> str:
    return f"{prefix} {first + index}"


def whole(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(cells, pa.ChunkedArray):
        return cells
    return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()


def filled_rows(table: pa.Table) -> pa.Array:
    """Which rows of a table of text hold anything at all."""
    lengths = [pc.binary_length(pc.ascii_trim(whole(cells), " \t")) for cells in table.columns]
    return pc.max_element_wise(*lengths).cast(pa.bool_())
