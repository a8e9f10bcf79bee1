"""Where a table starts and ends, among the titles and totals that people put around it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from noisefit.errors import NoisefitError, quoted
from noisefit.plan.columns import Categorical
from noisefit.tabular.layout import Layout
from noisefit.tabular.spelling import folded

HEADER_LINES = 200  # far more than any title takes
TITLE_LINES = 20
VALUE = re.compile(r"[+-]?\.?\d[\d .,:/-]*")  # a number, a date or a time
TOTALS = ("total", "totals", "grand total", "sum")


@dataclass(frozen=True, repr=False)
class Line:
    """One way to split a line that may be the header."""

    fields: Sequence[str]
    end: int  # how many lines of the file it and those above it take
    separator: str = ""

    @property
    def filled(self) -> int:
        return sum(bool(field.strip()) for field in self.fields)


def find_header(lines: Iterable[Sequence[Line]], layout: Layout) -> Line:
    """The first line that holds the plan's names, each line being given in all its splittings.

    Failing that, the nearest miss, for `Layout.positions` to explain.
    """
    nearest, most = None, -1
    for splittings in lines if layout.names else _below_any_title(lines):
        for line in sorted(splittings, key=lambda line: -len(line.fields)):
            held = layout.names_in(line.fields) if line.filled else -1
            if held == len(layout.names):
                return line
            if held > most:
                nearest, most = line, held
    if nearest is None:
        raise NoisefitError("The file is empty. Even a table with no rows needs its header.")
    return nearest


def _below_any_title(lines: Iterable[Sequence[Line]]) -> Iterable[Sequence[Line]]:
    """With no names to look for, a title is known by its single cell.

    So is the header of a one-column table, whose rows (12,5 or a;b;c) must not pass for names.
    """
    lines = list(islice(lines, TITLE_LINES))
    widest = [max(ways, key=lambda line: line.filled, default=Line((), 0)) for ways in lines]
    start = next((at for at, line in enumerate(widest) if line.filled > 1), 0)
    if start == 0:
        return lines
    header = widest[start]
    after_gap = widest[start - 1].filled == 0
    padded = any(len(line.fields) == len(header.fields) for line in lines[start - 1])
    wide = header.filled > 2 and (padded or header.separator == ",")
    return lines[start:] if after_gap or wide else lines


def header_names(header: Line, layout: Layout) -> list[str]:
    """The header's cells, unless no name vouches for it and it looks like a row of data."""
    values = [cell.strip() for cell in header.fields if VALUE.fullmatch(cell.strip())]
    # A few whole numbers, such as years, are common among names.
    like_data = 2 * len(values) >= header.filled or not all(map(str.isdigit, values))
    if like_data and not layout.names:
        raise NoisefitError(
            f"Line {header.end} holds numbers or dates, so it may not be the header, and data "
            "must stay out of a plan. Give any one column's name with --column, or add a header."
        )
    return list(header.fields)


def refuse_totals(
    last: Sequence[str], positions: Mapping[str, int], layout: Layout, place: str
) -> None:
    """A spreadsheet's last row may add up the others, and so let each person count twice."""
    position, word = next(((at, cell) for at, cell in enumerate(last) if cell.strip()), (0, ""))
    declared = (column for name, column in layout.columns.items() if positions[name] == position)
    levels = [label for c in declared if isinstance(c, Categorical) for label in c.labels]
    if folded(word).rstrip(":") in TOTALS and folded(word) not in map(folded, levels):
        raise NoisefitError(
            f"{place}: The last row starts with {quoted(word)}, like a row of totals. "
            "Remove it or, if it is an ordinary row, move it up."
        )
