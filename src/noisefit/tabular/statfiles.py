"""The rows of Stata, SPSS and SAS files, as pandas frames, in time proportional to the file."""

import mmap
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

from noisefit.errors import NoisefitError
from noisefit.tabular.extras import extra
from noisefit.tabular.layout import PIECE_CELLS, Layout
from noisefit.tabular.waiting import awaited

READ_FUNCTIONS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
BUFFER_BYTES = 2**18  # given a path, pyreadstat makes a system call for every row
PART_BYTES = 2**25  # of whole rows, where a reader takes in the columns that it then drops
GROWTH = 8  # a read takes at least this fraction of the rows that it had to pass over
STATA_DATE = re.compile(r"%-?[td]")
TRANSPORT_RECORD = 80  # bytes; a SAS transport file is padded with spaces to a multiple
TRANSPORT_TABLE = b"HEADER RECORD*******MEMB"
TRANSPORT_ROWS = re.compile(rb"HEADER RECORD\*{7}OBS(?:V8|  )   HEADER RECORD!{7}(.{15}).{17}")


def metadata(path: Path, layout: Layout) -> Any:
    """What a file says about itself, as pyreadstat gives it."""
    with path.open("rb") as file:
        about = _read(file, path, layout, metadataonly=True)[1]
    if None in about.column_names:
        raise NoisefitError("The file is damaged: a column has no name.")
    return about


def stored_frames(path: Path, layout: Layout, about: Any, names: list[str]) -> Iterator[Any]:
    """The named columns, a run of rows at a time."""
    suffix = path.suffix.lower()
    row_bytes = max(sum(about.variable_storage_width.values()), 1)
    whole_rows = min(layout.piece_rows, PART_BYTES // row_bytes + 1)
    if suffix == ".xpt":
        return _transport_frames(path, layout, names, whole_rows, row_bytes)
    if suffix == ".dta" and layout.options.encoding == "utf-8" and _only_numbers(about, names):
        return _stata_numbers(path, names, whole_rows)
    return _frames_by_offset(path, layout, names, about.number_rows)


def _frames_by_offset(
    path: Path, layout: Layout, names: list[str], rows: int | None
) -> Iterator[Any]:
    """Most formats reach a row only by way of those before it, so the reads grow with the file."""
    most, done = PIECE_CELLS // max(len(names), 1), 0
    with path.open("rb", BUFFER_BYTES) as file:
        while rows is None or done < rows:
            limit = most if path.suffix.lower() == ".dta" else max(most, done // GROWTH)
            frame, _ = _read(file, path, layout, usecols=names, row_offset=done, row_limit=limit)
            yield frame
            if len(frame) < limit:
                break
            done += limit


def _only_numbers(about: Any, names: list[str]) -> bool:
    return all(
        name.isascii()
        and about.readstat_variable_types[name] != "string"
        and not STATA_DATE.match(about.original_variable_types[name] or "")
        for name in names
    )


def _stata_numbers(path: Path, names: list[str], rows: int) -> Iterator[Any]:
    """pandas is far quicker than pyreadstat, but has its own view of encodings and dates."""
    from pandas import read_stata

    with (
        _explained(path),
        read_stata(
            path, columns=names, chunksize=rows, convert_dates=False, convert_categoricals=False
        ) as frames,
    ):
        frames.value_labels()  # until it has these, it reads every long string for each frame
        yield from frames


def _transport_frames(
    path: Path, layout: Layout, names: list[str], rows: int, row_bytes: int
) -> Iterator[Any]:
    """Rows are all of one length, so the header and any run of them make a transport file."""
    head, stated = _transport_head(path, row_bytes)
    rows = max(rows // TRANSPORT_RECORD, 1) * TRANSPORT_RECORD  # so only the last run is padded
    with path.open("rb") as file:
        file.seek(len(head))
        for number, run in enumerate(iter(partial(file.read, rows * row_bytes), b"")):
            if TRANSPORT_TABLE in run:  # pyreadstat would take its header for rows
                raise NoisefitError("The file holds several tables. Export one to a file alone.")
            frame, _ = _read(BytesIO(head + run), path, layout, usecols=names)
            # Blank rows that end a run pass for padding, and with a stated count, the reverse.
            frame = frame.reindex(range(rows)) if file.peek(1) else frame
            yield frame.head(max(stated - number * rows, 0)) if stated else frame


def _transport_head(path: Path, row_bytes: int) -> tuple[bytes, int]:
    """All that precedes the rows, and their stated count. pyreadstat stops wherever a file does."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if header := TRANSPORT_ROWS.search(content):
            rows, spare = divmod(len(content) - header.end(), row_bytes)
            stated = int(header[1]) if header[1].strip().isdigit() else 0  # version 5 states 0
            is_padded = spare < TRANSPORT_RECORD and not content[len(content) - spare :].strip()
            if is_padded and rows >= stated and len(content) % TRANSPORT_RECORD == 0:
                return content[: header.end()], stated
    raise NoisefitError(
        "The file can't be read as .xpt: it is cut short, or holds several tables. "
        "Copy it again, or export one table to a file alone."
    )


def _read(file: BinaryIO, path: Path, layout: Layout, **part: object) -> Any:
    """Part of the file as a pandas frame, and its metadata."""
    function = READ_FUNCTIONS.get(path.suffix.lower(), "read_sas7bcat")
    read = getattr(extra("pyreadstat"), function)
    # These formats mostly record their encoding, so only a declared one is passed on.
    declared = layout.options.encoding != "utf-8" and function != "read_por"
    options = {"encoding": layout.options.encoding} if declared else {}
    file.seek(0)
    with _explained(path):
        return awaited(partial(read, file, **options, **part))


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise NoisefitError(
            "The file's text is not UTF-8. Name its encoding in the plan, under [file], "
            'as in encoding = "windows-1252".'
        ) from None
    except Exception as error:  # a damaged file makes the readers raise errors of many kinds
        raise NoisefitError(f"The file can't be read as {path.suffix}: {error}.") from None
