"""Writing copies as CSV or Parquet in flat memory, with a note on how to analyse them."""

import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from noisefit import atomic
from noisefit.arrays import Columns
from noisefit.display.text import printable, spreadsheet_text
from noisefit.errors import NoisefitError, quoted
from noisefit.inference.synthesis.copies import Copies, numbers
from noisefit.plan.columns import Categorical, Column

FORMATS = ("csv", "parquet")
HOW_TO_ANALYSE = """\
One copy, analysed as if it were real, gives intervals that are too narrow, and so does a stack of
copies. Run the same analysis on each copy, and combine the results:

    noisefit.combine([smf.logit("y ~ x", copy).fit() for copy in copies])

In any other tool: with m copies, let q be the mean of their estimates, b the variance of those
estimates, and v the mean of their squared standard errors. The estimate is q, and its variance is
T = (1 + 1/m) b - v. Use a t quantile with (m - 1) (T / (T + v))^2 degrees of freedom. If T is
negative or next to zero, use the larger of (1 + 1/m) b and v, with m - 1 degrees of freedom.
Use 20 copies or more; 50 is better.
"""


def write_copies(
    copies: Copies, output: Path, style: str | None, source: str, progress: Callable[[int], None]
) -> Path:
    """Write a folder with a file for each copy, or one file if `output` is named like one.

    `progress` is told the rows written so far. Returns the path of the note.
    """
    suffix = output.suffix.lower().removeprefix(".")
    is_stacked = suffix in FORMATS
    if is_stacked and style not in (None, suffix):
        raise NoisefitError(f"{output} is not named like a {style} file.")
    style = suffix if is_stacked else style or "csv"
    if is_stacked:
        paths, note = [output], output.with_name(f"{output.name}.README.txt")
    else:
        _make_folder(output)
        digits, note = len(str(copies.count)), output / "README.txt"
        paths = [output / f"copy-{at + 1:0{digits}}.{style}" for at in range(copies.count)]
    for path in (*paths, note):
        atomic.check_writable(path)

    columns, written = copies.synthesizer.columns, 0
    marker = "copy" if is_stacked and copies.count > 1 else None
    while marker in columns:
        marker = f"_{marker}"
    encode = _encoder(columns, for_spreadsheet=style == "csv")

    def tables(batches: Iterable[Columns], number: int) -> Iterator[pa.Table]:
        nonlocal written
        for table in map(encode, batches):
            yield table.add_column(0, marker, pa.repeat(number, len(table))) if marker else table
            progress(written := written + len(table))

    # The note comes first, so that no copy is ever found without it.
    atomic.write(note, _note(copies, source, marker).encode())
    each = (tables(batches, number) for number, batches in enumerate(copies, 1))
    files = [chain.from_iterable(each)] if is_stacked else each
    with ExitStack() as undoing:  # what a run that stops has written would block the next one
        undoing.callback(note.unlink, missing_ok=True)
        for path, contents in zip(paths, files, strict=True):
            _write(path, style, contents)
            undoing.callback(path.unlink, missing_ok=True)
        undoing.pop_all()
    return note


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise NoisefitError(f"Can't make the folder {folder}: {error.strerror}.") from None


def _write(path: Path, style: str, tables: Iterator[pa.Table]) -> None:
    first = next(tables)
    opener = csv.CSVWriter if style == "csv" else parquet.ParquetWriter
    with atomic.writing(path) as draft, opener(str(draft), first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _encoder(
    columns: Mapping[str, Column], *, for_spreadsheet: bool
) -> Callable[[Columns], pa.Table]:
    text: Callable[[str], str] = spreadsheet_text if for_spreadsheet else str
    levels = {}
    for name, column in columns.items():
        if isinstance(column, Categorical):
            kinds = set(map(type, column.levels))
            is_typed = (
                len(kinds) == 1 and str not in kinds and np.array(column.levels).dtype.kind in "bif"
            )
            spelt = [
                text(level) if isinstance(level, str) else str(level) for level in column.levels
            ]
            levels[name] = pa.array(column.levels if is_typed and not for_spreadsheet else spelt)

    def encoded(name: str, cells: Any) -> pa.Array:
        if name not in levels:
            return pa.array(numbers(cells, columns[name]), from_pandas=True)
        positions = pa.array(cells.astype(np.int16), mask=cells < 0)
        return pa.DictionaryArray.from_arrays(positions, levels[name])

    return lambda batch: pa.table([encoded(n, batch[n]) for n in columns], list(map(text, columns)))


def _note(copies: Copies, source: str, marker: str | None) -> str:
    stacked = f" The column {quoted(marker)} says which copy a row is from." if marker else ""
    about = (
        f"Copies: {copies.count:,}, of {copies.rows:,} rows each.{stacked} "
        f"They were drawn from {source}"
    )
    about, preserves = (
        textwrap.fill(printable(t), 100) for t in (about, copies.synthesizer.preserves)
    )
    return (
        f"SYNTHETIC DATA\n\n{about}\n\nWHAT THE COPIES PRESERVE\n\n{preserves}\n\n"
        f"HOW TO ANALYSE THEM\n\n{HOW_TO_ANALYSE}"
    )
