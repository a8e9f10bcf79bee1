"""CSV and TSV, with a dialect that comes from the plan and the header line alone."""

import codecs
import csv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import pyarrow as pa

from noisefit.errors import NoisefitError, quoted
from noisefit.tabular.blocks import OpenQuote, blocks, count_lines
from noisefit.tabular.chunks import Chunks
from noisefit.tabular.headers import HEADER_LINES, Line, find_header, header_names, refuse_totals
from noisefit.tabular.layout import Layout
from noisefit.tabular.records import Block, is_blank_row, parse_block, wrong_encoding

SEPARATORS = ",;\t|"
HEAD_BYTES = 2**20
LARGEST_BLOCK = 2**22  # a larger block no longer fits the cache, and parses no faster
LAST_ROW_BYTES = 2**16
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}


def delimited_chunks(path: Path, layout: Layout) -> Chunks:
    try:
        with _opened(path, layout) as stream:
            header, rest = _header(stream, layout)
            positions = layout.positions(header.fields)
            size = min(
                layout.piece_rows * (len(rest) // (count_lines(rest) + 1) + 1), LARGEST_BLOCK
            )
            line, tail = header.end + 1, b""
            for text in blocks(stream, rest, header.separator, size):
                yield partial(parse_block, Block(text, line, path, layout, header, positions))
                line += count_lines(text)
                tail = (tail + text[-LAST_ROW_BYTES:])[-LAST_ROW_BYTES:]
            _check_last_row(Block(tail, line - count_lines(tail), path, layout, header, positions))
    except OpenQuote as error:
        raise NoisefitError(f"line {line + count_lines(error.before)}: {error}") from None


def delimited_names(path: Path, layout: Layout) -> list[str]:
    with _opened(path, layout) as stream:
        header, _ = _header(stream, layout)
    return header_names(header, layout)


def _header(stream: pa.NativeFile, layout: Layout) -> tuple[Line, bytes]:
    """The header, and the bytes below it that were read along with it."""
    head = bytes(stream.read(HEAD_BYTES)).removeprefix(codecs.BOM_UTF8)
    lines = head.splitlines(keepends=True)[: 2 * HEADER_LINES]  # a name may hold line breaks
    header = find_header(_splittings(lines, layout), layout)
    above = b"".join(lines[: header.end])
    if len(above) >= HEAD_BYTES - len(codecs.BOM_UTF8):
        raise NoisefitError(f"The header must end within the file's first {HEAD_BYTES:,} bytes.")
    vouched_for = layout.names and layout.names_in(header.fields) == len(layout.names)
    if not vouched_for and "\0" in above.decode():  # UTF-16 can be valid UTF-8, full of NULs
        raise wrong_encoding(layout)
    return header, head[len(above) :]


def _check_last_row(tail: Block) -> None:
    separator = tail.header.separator
    lines = tail.text.splitlines()
    while lines and is_blank_row(lines[-1], separator):
        lines.pop()
    if lines:
        cells = [c.strip(' "') for c in lines[-1].decode(errors="replace").split(separator)]
        place = f"line {tail.first_line + len(lines) - 1}"
        refuse_totals(cells, tail.positions, tail.layout, place)


@contextmanager
def _opened(path: Path, layout: Layout) -> Iterator[pa.NativeFile]:
    """The file's text as UTF-8."""
    try:
        encoding = codecs.lookup(layout.options.encoding).name
        "".encode(encoding)  # refuses codecs that are not for text, such as zlib
    except (LookupError, ValueError):
        raise NoisefitError(
            f'There is no encoding {quoted(layout.options.encoding)}. Usual ones are "utf-8", '
            '"windows-1252" and "utf-16".'
        ) from None
    with path.open("rb") as file:
        stream = pa.input_stream(file, compression=COMPRESSIONS.get(path.suffix.lower()))
        try:
            yield pa.transcoding_input_stream(stream, encoding, "utf-8")
        except UnicodeError:
            raise wrong_encoding(layout) from None


def _splittings(raw: Sequence[bytes], layout: Layout) -> Iterator[list[Line]]:
    """The lines that may be the header, each split by every separator."""
    # A header of one name shows no separator, and its rows may then hold decimal commas.
    separators = ";,\t|" if layout.options.decimal == "," else SEPARATORS
    lines = [line.decode(errors="replace") for line in raw]
    for start in range(min(len(lines), HEADER_LINES)):
        splittings = []
        for separator in separators:
            reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
            with suppress(csv.Error):
                splittings.append(Line(next(reader), start + reader.line_num, separator))
        yield splittings
