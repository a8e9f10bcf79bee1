"""CSV and TSV, with a dialect that comes from the plan and the header line alone."""

import codecs
import csv
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import pyarrow as pa

from noisefit.errors import NoisefitError, quoted
from noisefit.tabular.blocks import OpenQuote, blocks, count_lines
from noisefit.tabular.chunks import Chunks
from noisefit.tabular.headers import HEADER_LINES, Line, find_header, refuse_totals
from noisefit.tabular.layout import Layout
from noisefit.tabular.records import Block, is_blank_row, parse_block, wrong_encoding

SEPARATORS = ",;\t|"
HEAD_BYTES = 2**20
LARGEST_BLOCK = 2**23  # parsing a block takes several times its size, on each thread
LAST_ROW_BYTES = 2**16
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}


def delimited_chunks(path: Path, layout: Layout) -> Chunks:
    try:
        with _opened(path, layout) as stream:
            head = _head(stream)
            header = find_header(_first_lines(head, layout), layout)
            if layout.names_in(header.fields) < len(layout.names):
                _check_encoding(head, layout)
            positions = layout.positions(header.fields)
            start = sum(map(len, head.splitlines(keepends=True)[: header.end]))
            size = min(layout.piece_rows * len(head) // (count_lines(head) + 1), LARGEST_BLOCK)
            line, tail = header.end + 1, b""
            for text in blocks(stream, head[start:], header.separator, size):
                yield partial(parse_block, Block(text, line, path, layout, header, positions))
                line += count_lines(text)
                tail = (tail + text[-LAST_ROW_BYTES:])[-LAST_ROW_BYTES:]
            _check_last_row(Block(tail, line - count_lines(tail), path, layout, header, positions))
    except OpenQuote as error:
        raise NoisefitError(f"line {line + count_lines(error.before)}: {error}") from None


def delimited_names(path: Path, layout: Layout) -> list[str]:
    with _opened(path, layout) as stream:
        head = _head(stream)
    header = find_header(_first_lines(head, layout), layout)
    _check_encoding(b"".join(head.splitlines(keepends=True)[: header.end]), layout)
    return list(header.fields)


def _head(stream: pa.NativeFile) -> bytes:
    return bytes(stream.read(HEAD_BYTES)).removeprefix(codecs.BOM_UTF8)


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


def _first_lines(head: bytes, layout: Layout) -> Iterator[list[Line]]:
    """The lines that may be the header, each split by every separator."""
    # A header of one name shows no separator, and its rows may then hold decimal commas.
    separators = ";,\t|" if layout.options.decimal == "," else SEPARATORS
    raw = head.splitlines(keepends=True)[: 2 * HEADER_LINES]
    lines = [line.decode(errors="replace") for line in raw]
    for start in range(min(len(lines), HEADER_LINES)):
        splittings = []
        for separator in separators:
            reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
            with suppress(csv.Error):
                splittings.append(Line(next(reader), start + reader.line_num, separator))
        yield splittings


def _check_encoding(head: bytes, layout: Layout) -> None:
    try:
        text = codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeError:
        raise wrong_encoding(layout) from None
    if "\0" in text:  # as in UTF-16 without its byte-order mark
        raise wrong_encoding(layout)
