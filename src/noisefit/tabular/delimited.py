"""CSV and TSV, with a dialect that comes from the plan and the header line alone."""

import codecs
import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from noisefit.errors import NoisefitError, quoted
from noisefit.tabular.arrow import text_bytes
from noisefit.tabular.blocks import OpenQuote, blocks, count_lines
from noisefit.tabular.chunks import Chunk, Chunks, filled_rows, whole
from noisefit.tabular.headers import HEADER_LINES, Line, find_header
from noisefit.tabular.layout import Layout
from noisefit.tabular.spelling import Decimals

SEPARATORS = ",;\t|"
HEAD_BYTES = 2**20
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}


@dataclass(frozen=True, repr=False)
class Block:
    """Whole records of a file, and all that is needed to parse them."""

    text: bytes
    first_line: int
    path: Path
    layout: Layout
    header: Line
    positions: Mapping[str, int]

    def records(self) -> Iterator[tuple[int, int, bool]]:
        """Each record's line, its number of cells, and whether it is blank. Only for messages."""
        separator = re.escape(self.header.separator).encode()
        cell = re.compile(rb'(?:"(?:[^"]++|"")*+")?[^%b\r\n]*+(%b|\r\n|\r|\n)' % (2 * (separator,)))
        line, start, width = self.first_line, 0, 0
        for found in cell.finditer(self.text):
            width += 1
            if found[1] != self.header.separator.encode():
                record = self.text[start : found.end()]
                yield line, width, _is_blank(record, self.header.separator)
                line, start, width = line + len(record.splitlines()), found.end(), 0

    def place(self, row: int) -> str:
        lines = (line for line, _, blank in self.records() if not blank)
        return f"{self.path}, line {next(islice(lines, row, None), self.first_line)}"


def delimited_chunks(path: Path, layout: Layout) -> Chunks:
    try:
        with opened(path, layout) as stream:
            head = stream.read(HEAD_BYTES).removeprefix(codecs.BOM_UTF8)
            header = find_header(first_lines(head, layout), layout)
            if layout.names_in(header.fields) < len(layout.names):
                check_encoding(head, layout)
            positions = layout.positions(header.fields)
            start = sum(map(len, head.splitlines(keepends=True)[: header.end]))
            line = header.end + 1
            for text in blocks(stream, head[start:], header.separator):
                yield partial(_chunk, Block(text, line, path, layout, header, positions))
                line += count_lines(text)
    except OpenQuote as error:
        raise NoisefitError(f"line {line + count_lines(error.before)}: {error}") from None
    except UnicodeError:
        raise _wrong_encoding(layout) from None


def opened(path: Path, layout: Layout) -> pa.NativeFile:
    """The file's text as UTF-8."""
    try:
        encoding = codecs.lookup(layout.options.encoding).name
        "".encode(encoding)  # refuses codecs that are not for text, such as zlib
    except (LookupError, ValueError):
        raise NoisefitError(
            f'There is no encoding {quoted(layout.options.encoding)}. Usual ones are "utf-8", '
            '"windows-1252" and "utf-16".'
        ) from None
    stream = pa.input_stream(path.open("rb"), compression=COMPRESSIONS.get(path.suffix.lower()))
    return pa.transcoding_input_stream(stream, encoding, "utf-8")


def first_lines(head: bytes, layout: Layout) -> Iterator[list[Line]]:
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


def check_encoding(head: bytes, layout: Layout) -> None:
    try:
        text = codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeError:
        raise _wrong_encoding(layout) from None
    if "\0" in text:  # as in UTF-16 without its byte-order mark
        raise _wrong_encoding(layout)


def _wrong_encoding(layout: Layout) -> NoisefitError:
    return NoisefitError(
        f"The file is not {layout.options.encoding} text. Name its encoding in the plan, under "
        '[file]: encoding = "windows-1252" is usual for a CSV saved by Excel, and "utf-16" for '
        'its "Unicode text".'
    )


def _chunk(block: Block) -> Chunk:
    wanted = list(block.positions.values())
    table = _parsed(block, wanted)
    if _may_hold_blank_rows(table, block):
        table = _parsed(block, range(len(block.header.fields)))
        table = table.filter(filled_rows(table)).select(wanted)
    cells = dict(zip(block.positions, map(whole, table.columns), strict=True))
    for name, column in cells.items():
        try:
            if not block.text.isascii() and not text_bytes(column).isascii():
                column.validate(full=True)
        except pa.ArrowInvalid:
            where = f"{block.path}, column {quoted(name)}"
            raise NoisefitError(f"{where}: {_wrong_encoding(block.layout)}") from None
    decimals = Decimals.of(block.layout.options.decimal, block.header.separator)
    return Chunk(cells, table.num_rows, block.place, decimals)


def _parsed(block: Block, wanted: Sequence[int]) -> pa.Table:
    separator = block.header.separator
    names = [str(position) for position in range(len(block.header.fields))]
    # Arrow would drop a byte-order mark that begins a block, and keep one anywhere else.
    text = b"\n" + block.text if block.text.startswith(codecs.BOM_UTF8) else block.text
    try:
        return pyarrow.csv.read_csv(
            pa.py_buffer(text),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(text) + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                invalid_row_handler=lambda row: (
                    "skip" if _is_blank(row.text.encode(), separator) else "error"
                ),
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                include_columns=[names[position] for position in wanted],
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid as error:
        raise _ragged(block, error) from None


def _ragged(block: Block, error: Exception) -> NoisefitError:
    expected = len(block.header.fields)
    for line, width, blank in block.records():
        if width != expected and not blank:
            advice = (
                f"Put quotes around any cell that holds {quoted(block.header.separator)}."
                if width > expected
                else "Fill the row out, or remove it if it is a note."
            )
            if expected == 1 and block.header.separator == ",":
                advice += ' If the commas are decimal marks, say so under [file]: decimal = ",".'
            return NoisefitError(
                f"{block.path}, line {line}: The header (line {block.header.end}) has {expected} "
                f"cells, and this row has {width}. {advice}"
            )
    return NoisefitError(f"{block.path}: {error}")


def _is_blank(record: bytes, separator: str) -> bool:
    return not record.replace(b'""', b"").strip(b" \t\r\n" + separator.encode())


def _may_hold_blank_rows(table: pa.Table, block: Block) -> bool:
    """Two quick tests, since being sure takes parsing the columns that the plan does not use."""
    if any(not cells.null_count and _is_unspaced(whole(cells)) for cells in table.columns):
        return False
    blank = rb'[ \t"%b]+[\r\n]' % re.escape(block.header.separator).encode()
    ends = (end for end in (b"\n", b"\r") if end in block.text)
    return bool(re.match(blank, block.text)) or any(re.search(e + blank, block.text) for e in ends)


def _is_unspaced(cells: pa.Array) -> bool:
    raw = text_bytes(cells)
    return b" " not in raw and b"\t" not in raw
