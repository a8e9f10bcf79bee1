"""Finding the header among the first lines of a file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from noisefit.errors import NoisefitError
from noisefit.tabular.layout import Layout

HEADER_LINES = 200  # far more than any title takes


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
    for splittings in lines:
        for line in sorted(splittings, key=lambda line: -len(line.fields)):
            held = layout.names_in(line.fields) if line.filled else -1
            if held == len(layout.names):
                return line
            if held > most:
                nearest, most = line, held
    if nearest is None:
        raise NoisefitError("The file is empty. Even a table with no rows needs its header.")
    return nearest
