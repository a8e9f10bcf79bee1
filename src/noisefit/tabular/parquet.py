"""Parquet, decoded a piece at a time whatever the size of its row groups."""

from pathlib import Path

import pyarrow as pa

from noisefit.plan.columns import Categorical
from noisefit.tabular.chunks import Chunks
from noisefit.tabular.frames import batch_chunks, selection
from noisefit.tabular.layout import Layout

BUFFER_BYTES = 2**16  # without a buffer, each column of a row group is read whole


def parquet_chunks(path: Path, layout: Layout) -> Chunks:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        stored, positions = selection(file.schema_arrow.names, layout)
        metadata = file.metadata
    coded = [
        stored[positions[name]]
        for name, column in layout.columns.items()
        if isinstance(column, Categorical) and stored[positions[name]] in metadata.schema.names
    ]
    with ParquetFile(
        path, metadata=metadata, read_dictionary=coded, buffer_size=BUFFER_BYTES, pre_buffer=False
    ) as file:
        batches = file.iter_batches(layout.piece_rows, columns=stored, use_threads=False)
        yield from batch_chunks(
            (_sound(b.select(stored)) for b in batches), positions, layout, path
        )


def _sound(batch: pa.RecordBatch) -> pa.RecordBatch:
    batch.validate(full=True)  # Arrow takes a file's word that its text is UTF-8
    return batch


def parquet_names(path: Path, layout: Layout) -> list[str]:
    from pyarrow.parquet import read_schema

    return list(read_schema(path).names)
