"""Files of every supported format."""

import glob
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from noisefit.errors import NoisefitError, located
from noisefit.plan.columns import FileOptions
from noisefit.tabular.arrow import as_text, plain
from noisefit.tabular.chunks import Chunks
from noisefit.tabular.delimited import delimited_chunks
from noisefit.tabular.layout import DEFAULT_OPTIONS, Layout
from noisefit.tabular.parquet import parquet_chunks

READERS: dict[str, Callable[[Path, Layout], Chunks]] = {
    **dict.fromkeys((".parquet", ".pq"), parquet_chunks),
}


def paths_in(data: object) -> list[Path] | None:
    """The files that a path, a glob or a list of them names, or None for anything else."""
    given = data if isinstance(data, list | tuple) else [data]
    if not given or not all(isinstance(item, str | os.PathLike) for item in given):
        return None
    return [path for item in given for path in _matches(Path(item).expanduser())]


def _matches(pattern: Path) -> list[Path]:
    if os.path.lexists(pattern):
        return [pattern]
    found = sorted(map(Path, glob.glob(str(pattern), recursive=True)))  # noqa: PTH207
    if not found:
        raise NoisefitError(f"There is no file {pattern}.")
    return found


@contextmanager
def reading_file(path: Path) -> Iterator[None]:
    """Name the file in any mistake, and count a file that can't be read as one."""
    with located(str(path)):
        try:
            yield
        except (OSError, pa.ArrowException) as error:
            reason = getattr(error, "strerror", None) or str(error).strip().rstrip(".")
            raise NoisefitError(f"The file can't be read: {reason}.") from None


def file_chunks(path: Path, layout: Layout) -> Chunks:
    with reading_file(path):
        yield from READERS.get(path.suffix.lower(), delimited_chunks)(path, layout)


def read_text(path: Path, names: Sequence[str], options: FileOptions = DEFAULT_OPTIONS) -> pa.Table:
    """Every column of a file as strings, below the first line that holds `names`.

    Those columns take the spelling of `names`. Empty cells are "", and empty rows are dropped.
    """
    layout = Layout({}, options=options, text=tuple(names), everything=True)
    tables = [
        pa.table({name: as_text(plain(cells)).fill_null("") for name, cells in chunk.cells.items()})
        for chunk in (read() for read in file_chunks(Path(path), layout))
    ]
    empty = pa.table({name: pa.nulls(0, pa.string()) for name in names})
    return pa.concat_tables(tables or [empty])
