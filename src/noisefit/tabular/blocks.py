"""Cutting delimited text into blocks of whole records, which can then be parsed apart."""

import re
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from noisefit.errors import NoisefitError

LONGEST_RECORD = 2**26
QUOTE = ord('"')


class OpenQuote(NoisefitError):
    """A quoted cell that runs on into the rows below it."""

    def __init__(self, before: bytes) -> None:
        super().__init__(
            'A quote (") opens a cell and does not close it, so the rows below would be lost in '
            'that cell. Close it, and double any quote inside it ("").'
        )
        self.before = before  # the text between the last whole block and the quote


def blocks(stream: BinaryIO, start: bytes, separator: str, size: int) -> Iterator[bytes]:
    """Runs of whole records, from `start` and then the stream, with their quoting checked."""
    rest = start
    while more := stream.read(max(size, len(rest))):
        block, rest = _split(rest + more, separator, final=False)
        if block:
            yield block
        if len(rest) > LONGEST_RECORD:
            _split(rest, separator, final=True)
            raise NoisefitError(f"A row is longer than the limit of {LONGEST_RECORD:,} bytes.")
    if rest or not start:  # a table with no rows still has its columns
        yield _split(rest + b"\n", separator, final=True)[0]


def _split(text: bytes, separator: str, *, final: bool) -> tuple[bytes, bytes]:
    """The whole records, and what is left. A last CR is left, as it may be half of a CRLF."""
    end = _line_start(text, len(text) - text.endswith(b"\r"))
    if text.find(b'"', 0, end) < 0:
        return text[:end], text[end:]
    letters = np.frombuffer(text, np.uint8, end)
    quotes = np.flatnonzero(letters == QUOTE)
    borders = np.zeros(256, np.bool_)
    borders[list(f'{separator}\r\n"'.encode())] = True
    # Before the first letter, the index wraps around to the last, which is a line end.
    regular = borders[letters[quotes[::2] - 1]].all() and borders[letters[quotes[1::2] + 1]].all()
    if not regular or (final and len(quotes) % 2):
        return _split_irregular(text, end, separator, final)
    while (before := int(quotes.searchsorted(end))) % 2:  # the line break is inside a cell
        end = _line_start(text, int(quotes[before - 1]))
    return text[:end], text[end:]


def _split_irregular(text: bytes, end: int, separator: str, final: bool) -> tuple[bytes, bytes]:
    """Where a cell is still open, has a quote in its middle, or has spaces around its quotes."""
    border = re.escape(separator).encode() + rb"\r\n"
    quoted = re.compile(rb'(?<![^%b]) *+("(?:[^"]++|"")*+("?))( *+[%b])?' % (border, border))
    cells = list(quoted.finditer(text, 0, end))
    for cell in cells:
        runs_on = not cell[3] and (b"\n" in cell[1] or b"\r" in cell[1])
        if runs_on and (cell[2] or final):
            raise OpenQuote(text[: cell.start(1)])
    if cells and not cells[-1][2]:
        end = _line_start(text, cells[-1].start())
        for cell in reversed(cells):
            if cell.start(1) < end < cell.end(1):
                end = _line_start(text, cell.start())
    # Arrow sees a quote only as the first letter of a cell.
    return quoted.sub(lambda cell: cell[0].lstrip(b" "), text[:end]), text[end:]


def _line_start(text: bytes, before: int) -> int:
    after_feed = text.rfind(b"\n", 0, before) + 1
    return max(after_feed, text.rfind(b"\r", after_feed, before) + 1)


def count_lines(text: bytes) -> int:
    letters = np.frombuffer(text, np.uint8)  # several times as fast as bytes.count
    feeds = letters == ord("\n")
    if b"\r" not in text:
        return int(np.count_nonzero(feeds))
    returns = letters == ord("\r")
    return int(np.count_nonzero(feeds | returns) - np.count_nonzero(returns[:-1] & feeds[1:]))
