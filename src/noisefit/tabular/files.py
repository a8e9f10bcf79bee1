"""Files of every supported format."""

import glob
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from noisefit.errors import NoisefitError, located
from noisefit.tabular.chunks import Chunks
from noisefit.tabular.delimited import delimited_chunks, delimited_names
from noisefit.tabular.labelled import labelled_chunks, labelled_names
from noisefit.tabular.layout import Layout
from noisefit.tabular.parquet import parquet_chunks, parquet_names
from noisefit.tabular.statfiles import READ_FUNCTIONS
from noisefit.tabular.workbooks import workbook_chunks, workbook_names


@dataclass(frozen=True)
class Format:
    chunks: Callable[[Path, Layout], Chunks]
    names: Callable[[Path, Layout], list[str]]  # reads no rows


DELIMITED = Format(delimited_chunks, delimited_names)
FORMATS = {
    **dict.fromkeys((".parquet", ".pq", ".parq"), Format(parquet_chunks, parquet_names)),
    **dict.fromkeys(
        (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), Format(workbook_chunks, workbook_names)
    ),
    **dict.fromkeys(READ_FUNCTIONS, Format(labelled_chunks, labelled_names)),
}
NOT_READ = (".zip", ".xz", ".7z", ".json", ".jsonl", ".toml", ".rds", ".rdata", ".pkl", ".feather")


def paths_in(data: object) -> list[Path] | None:
    """The files that a path, a folder, a glob or a list of them names; None for anything else."""
    given: Sequence[Any] = data if isinstance(data, list | tuple) else [data]
    if not given or not all(isinstance(item, str | os.PathLike) for item in given):
        return None
    paths = [path for item in given for path in _matches(os.path.expanduser(item))]  # noqa: PTH111
    seen: dict[Path, Path] = {}
    for path in paths:
        if (real := path.resolve()) in seen:
            raise NoisefitError(
                f"{seen[real]} and {path} are the same file, whose rows would count twice. "
                "Give it once."
            )
        seen[real] = path
    return paths


def _matches(pattern: str) -> list[Path]:
    if pattern and os.path.isdir(pattern):  # noqa: PTH112
        # Spark writes a table as a folder, with files of its own such as _SUCCESS.
        found = [path for path in Path(pattern).rglob("[!._]*.parquet") if path.is_file()]
        if not found:
            raise NoisefitError(
                f"{pattern} is a folder with no Parquet files. Give a file or a glob."
            )
        return sorted(found)
    names = [pattern] if os.path.exists(pattern) else glob.glob(pattern, recursive=True)  # noqa: PTH110, PTH207
    if not names:
        raise NoisefitError(f"There is no file {pattern}.")
    return sorted(map(Path, names))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Name the file in any mistake, and count a file that can't be read as one."""
    with located(str(path)):
        try:
            yield
        except (OSError, pa.ArrowException) as error:
            reason = getattr(error, "strerror", None) or str(error).strip().rstrip(".")
            raise NoisefitError(f"The file can't be read: {reason}.") from None


def file_chunks(path: Path, layout: Layout) -> Chunks:
    with _reading(path):
        yield from _format(path).chunks(path, layout)


def column_names(path: Path, layout: Layout) -> list[str]:
    """The names in a file's header, which holds those of the layout if it has any."""
    with _reading(path):
        return _format(path).names(path, layout)


def _format(path: Path) -> Format:
    if not path.is_file():
        raise NoisefitError(
            "This is not an ordinary file. A table is read more than once, so save it first."
        )
    if path.suffix.lower() in NOT_READ:
        raise NoisefitError(
            f"A {path.suffix} file can't be read as a table. Give CSV or TSV (also gzipped), "
            "Parquet, Excel, Stata, SPSS or SAS."
        )
    return FORMATS.get(path.suffix.lower(), DELIMITED)
