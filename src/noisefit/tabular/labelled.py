"""Stata, SPSS and SAS files, whose codes have labels and whose missing values have codes."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from noisefit.plan.columns import Categorical
from noisefit.tabular.arrow import as_text
from noisefit.tabular.chunks import Chunk, Chunks
from noisefit.tabular.frames import column_chunks, selection, sliceable
from noisefit.tabular.layout import Layout
from noisefit.tabular.statfiles import metadata, stored_frames


def labelled_chunks(path: Path, layout: Layout) -> Chunks:
    about = metadata(path, layout)
    names, positions = selection(about.column_names, layout)
    stored = {name: names[at] for name, at in positions.items()}
    sets = about.value_labels or _catalogue(path, layout)
    labels = {
        name: _by_text(sets.get(about.variable_to_label.get(title), {}))
        for name, title in stored.items()
    }
    kinds, done = about.readstat_variable_types, 0
    for frame in stored_frames(path, layout, about, names):
        columns = {name: _column(frame[title], kinds[title]) for name, title in stored.items()}
        for chunk in column_chunks(columns, len(frame), layout, path, first_row=done + 1):
            yield partial(_with_labels, chunk, labels, layout)
        done += len(frame)


def labelled_names(path: Path, layout: Layout) -> list[str]:
    return list(metadata(path, layout).column_names)


def _catalogue(path: Path, layout: Layout) -> Mapping[str, Mapping[Any, str]]:
    """SAS keeps its labels in a file of their own, beside the data."""
    for catalogue in (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")):
        if path.suffix.lower() == ".sas7bdat" and catalogue.is_file():
            return dict(metadata(catalogue, layout).value_labels)
    return {}


def _column(cells: Any, kind: str) -> Any:
    """The type that the file declares. A reader's own depends on whether any cell is missing."""
    if kind.startswith("int") and cells.dropna().infer_objects().dtype.kind in "if":
        cells = cells.astype("Int64")
    # Widened, Stata's single-precision 0.1 would no longer spell the level 0.1.
    return sliceable(
        cells.astype("float32") if kind == "float" and cells.dtype.kind == "f" else cells
    )


def _by_text(labels: Mapping[Any, str]) -> dict[str, str]:
    return {as_text(pa.array([code]))[0].as_py(): label for code, label in labels.items()}


def _with_labels(
    read: Callable[[], Chunk], labels: Mapping[str, Mapping[str, str]], layout: Layout
) -> Chunk:
    """Where the plan has not said whether it lists codes or labels, each cell offers both."""
    chunk = read()
    if layout.options.values == "codes":
        return chunk
    cells, offered = dict(chunk.cells), {}
    for name, known in labels.items():
        column = layout.columns.get(name)
        said = layout.options.values == "labels" and isinstance(column, Categorical)
        if known and (said or (column is None and name != layout.person)):
            codes = as_text(cells[name]).dictionary_encode()
            spelt = [known.get(code, code) for code in codes.dictionary.to_pylist()]
            cells[name] = pa.array(spelt, pa.string()).take(codes.indices)
        else:
            offered[name] = known
    return replace(chunk, cells=cells, labels=offered)
