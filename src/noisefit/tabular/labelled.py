"""Stata, SPSS and SAS files, whose codes have labels and whose missing values have codes."""

import mmap
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from noisefit.errors import NoisefitError
from noisefit.plan.columns import Categorical
from noisefit.tabular.arrow import as_text
from noisefit.tabular.chunks import Chunk, Chunks
from noisefit.tabular.extras import extra
from noisefit.tabular.frames import column_chunks, selection, sliceable
from noisefit.tabular.layout import PIECE_CELLS, Layout

READ_FUNCTIONS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
TRANSPORT_RECORD = 80  # bytes; a SAS transport file is padded with spaces to a multiple
TRANSPORT_ROWS = re.compile(rb"HEADER RECORD\*{7}OBS(?:V8|  )   HEADER RECORD!{7}(.{15}).{17}")


def labelled_chunks(path: Path, layout: Layout) -> Chunks:
    _, about = _read(path, layout, metadataonly=True)
    if path.suffix.lower() == ".xpt":
        _check_whole(path, sum(about.variable_storage_width.values()))
    names, positions = selection(about.column_names, layout)
    stored = {name: names[at] for name, at in positions.items()}
    sets = about.value_labels or _catalogue(path, layout)
    labels = {
        name: _by_text(sets.get(about.variable_to_label.get(title), {}))
        for name, title in stored.items()
    }
    # Some formats can only reach a row by reading those before it, so take many at a time.
    most, done = PIECE_CELLS // max(len(names), 1), 0
    while about.number_rows is None or done < about.number_rows:
        frame, _ = _read(path, layout, usecols=names, row_offset=done, row_limit=most)
        kinds = about.readstat_variable_types
        columns = {name: _column(frame[title], kinds[title]) for name, title in stored.items()}
        for chunk in column_chunks(columns, len(frame), layout, path, first_row=done + 1):
            yield partial(_with_labels, chunk, labels, layout)
        if len(frame) < most:
            break
        done += most


def labelled_names(path: Path, layout: Layout) -> list[str]:
    return list(_read(path, layout, metadataonly=True)[1].column_names)


def _read(path: Path, layout: Layout, **part: object) -> tuple[Any, Any]:
    """Part of the file as a pandas frame, and what the file says about itself."""
    pyreadstat = extra("pyreadstat")
    function = READ_FUNCTIONS.get(path.suffix.lower(), "read_sas7bcat")
    # These formats mostly record their encoding, so only a declared one is passed on.
    declared = layout.options.encoding != "utf-8" and function != "read_por"
    options = {"encoding": layout.options.encoding} if declared else {}
    try:
        frame, about = getattr(pyreadstat, function)(str(path), **options, **part)
    except UnicodeError:
        raise NoisefitError(
            "The file's text is not UTF-8. Name its encoding in the plan, under [file], "
            'as in encoding = "windows-1252".'
        ) from None
    except Exception as error:  # a damaged file makes pyreadstat raise errors of many kinds
        raise NoisefitError(f"The file can't be read as {path.suffix}: {error}.") from None
    if None in about.column_names:
        raise NoisefitError("The file is damaged: a column has no name.")
    return frame, about


def _check_whole(path: Path, row_bytes: int) -> None:
    """pyreadstat stops without complaint wherever a transport file does."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if header := TRANSPORT_ROWS.search(content):
            rows, spare = divmod(len(content) - header.end(), max(row_bytes, 1))
            stated = int(header[1]) if header[1].strip().isdigit() else 0  # version 5 states 0
            is_padded = spare < TRANSPORT_RECORD and not content[len(content) - spare :].strip()
            if is_padded and rows >= stated and len(content) % TRANSPORT_RECORD == 0:
                return
    raise NoisefitError("The file can't be read as .xpt: it is cut short. Copy it again.")


def _catalogue(path: Path, layout: Layout) -> Mapping[str, Mapping[Any, str]]:
    """SAS keeps its labels in a file of their own, beside the data."""
    for catalogue in (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")):
        if path.suffix.lower() == ".sas7bdat" and catalogue.is_file():
            return dict(_read(catalogue, layout)[1].value_labels)
    return {}


def _column(cells: Any, kind: str) -> Any:
    """The type that the file declares. pyreadstat's own depends on whether any cell is missing."""
    if kind.startswith("int") and cells.dropna().infer_objects().dtype.kind == "i":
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
