"""Parsing one block of delimited text into cells."""

import codecs
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from noisefit.errors import NoisefitError, quoted
from noisefit.tabular.arrow import text_bytes
from noisefit.tabular.chunks import Chunk, filled_rows, whole
from noisefit.tabular.headers import Line
from noisefit.tabular.layout import Layout
from noisefit.tabular.spelling import Decimals

MOST_RAGGED = 8  # messages for each block


@dataclass(frozen=True, repr=False, slots=True)
class Record:
    text: bytes
    line: int
    width: int


@dataclass(frozen=True, repr=False)
class Block:
    """Whole records of a file, and all that is needed to parse them."""

    text: bytes
    first_line: int
    path: Path
    layout: Layout
    header: Line
    positions: Mapping[str, int]

    def records(self) -> Iterator[Record]:
        """The records that are not blank, split as Arrow splits them. Far slower than Arrow."""
        separator = self.header.separator.encode()
        escaped = re.escape(separator)
        quotes = re.compile(rb'(?<![^%b])"(?:[^"]++|"")*+"' % escaped)
        cell = rb'(?:"(?:[^"]++|"")*+")?[^%b\r\n]*+' % escaped
        line = self.first_line
        for text in re.findall(rb"%b(?:%b%b)*+(?:\r\n|\r|\n)" % (cell, escaped, cell), self.text):
            if not is_blank_row(text, self.header.separator):
                yield Record(text, line, quotes.sub(b"", text).count(separator) + 1)
            line += len(text.splitlines())

    def place(self, row: int) -> str:
        lines = (r.line for r in self.records() if r.width == len(self.header.fields))
        return f"{self.path}, line {next(islice(lines, row, None), self.first_line)}"


def wrong_encoding(layout: Layout) -> NoisefitError:
    return NoisefitError(
        f"The file is not {layout.options.encoding} text. Name its encoding in the plan, under "
        '[file]: encoding = "windows-1252" is usual for a CSV saved by Excel, and "utf-16" for '
        'its "Unicode text".'
    )


def parse_block(block: Block) -> Chunk:
    text = block.text
    ragged: list[str] = []
    try:
        table = _parsed(text, block)
    except pa.ArrowInvalid:  # a row has too many cells or too few, if only a line of spaces
        text, ragged = _without_ragged_rows(block)
        table = _parsed(text, block)
    if _may_hold_blank_rows(table, text, block.header.separator):
        table = table.filter(filled_rows(_parsed(text, block, everything=True)))
    cells = dict(zip(block.positions, map(whole, table.columns), strict=True))
    for name, column in () if text.isascii() else cells.items():
        try:
            column.validate(full=True)
        except pa.ArrowInvalid:
            where = f"{block.path}, column {quoted(name)}"
            raise NoisefitError(f"{where}: {wrong_encoding(block.layout)}") from None
    decimals = Decimals.of(block.layout.options.decimal, block.header.separator)
    return Chunk(cells, table.num_rows, block.place, decimals, ragged=ragged)


def _parsed(text: bytes, block: Block, *, everything: bool = False) -> pa.Table:
    names = [str(position) for position in range(len(block.header.fields))]
    # Arrow would drop a byte-order mark that begins a block, and keep one anywhere else.
    text = b"\n" + text if text.startswith(codecs.BOM_UTF8) else text
    return pyarrow.csv.read_csv(
        pa.py_buffer(text),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=names),
        pyarrow.csv.ParseOptions(delimiter=block.header.separator),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(names, pa.string()),
            include_columns=names if everything else [names[at] for at in block.positions.values()],
            null_values=[""],
            strings_can_be_null=True,
        ),
    )


def _without_ragged_rows(block: Block) -> tuple[bytes, list[str]]:
    kept = [b"\n"]
    ragged: list[str] = []
    for record in block.records():
        if record.width == len(block.header.fields):
            kept.append(record.text)
        elif len(ragged) < MOST_RAGGED:
            ragged.append(_ragged(record, block))
    return b"".join(kept), ragged


def _ragged(record: Record, block: Block) -> str:
    expected, separator = len(block.header.fields), block.header.separator
    advice = "Fill the row out, or remove it if it is a note."
    if record.width > expected:
        advice = f"Put quotes around any cell that holds {quoted(separator)}."
    if expected == 1 and separator == ",":
        advice += ' If the commas are decimal marks, say so under [file]: decimal = ",".'
    return (
        f"{block.path}, line {record.line}: The header (line {block.header.end}) has {expected} "
        f"cells, and this row has {record.width}. {advice}"
    )


def is_blank_row(record: bytes, separator: str) -> bool:
    return not record.replace(b'""', b"").strip(b" \t\r\n" + separator.encode())


def _may_hold_blank_rows(table: pa.Table, text: bytes, separator: str) -> bool:
    """Two quick tests, since being sure takes parsing the columns that the plan does not use."""
    if any(not cells.null_count and _is_unspaced(whole(cells)) for cells in table.columns):
        return False
    blank = rb'[ \t"%b]+[\r\n]' % re.escape(separator).encode()
    ends = (end for end in (b"\n", b"\r") if end in text)
    return bool(re.match(blank, text)) or any(re.search(end + blank, text) for end in ends)


def _is_unspaced(cells: pa.Array) -> bool:
    raw = text_bytes(cells)
    return b" " not in raw and b"\t" not in raw
