"""Which columns to read, and how their names are found in a header."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from noisefit.errors import NoisefitError, quoted, suggestion
from noisefit.plan.columns import Column, FileOptions
from noisefit.tabular.spelling import folded

DEFAULT_OPTIONS = FileOptions()
MOST_PROBLEMS = 5  # in one message; `check` lists them all
PIECE_ROWS = 2**16  # one column of a piece then fits a core's cache
PIECE_CELLS = 2**22  # 32 MB of floats, however wide the table


@dataclass(frozen=True)
class Layout:
    """All that decides how a table is read, besides its header."""

    columns: Mapping[str, Column]
    person: str | None = None
    options: FileOptions = DEFAULT_OPTIONS
    text: tuple[str, ...] = ()  # further columns that the header must hold
    everything: bool = False  # whether columns that nobody named are read too

    @property
    def names(self) -> tuple[str, ...]:
        person = () if self.person is None else (self.person,)
        return tuple(dict.fromkeys((*self.columns, *person, *self.text)))

    @property
    def piece_rows(self) -> int:
        return min(PIECE_ROWS, PIECE_CELLS // max(len(self.names), 1))

    def positions(self, header: Sequence[str]) -> dict[str, int]:
        """Where each column to be read stands in a header."""
        found = _candidates(header, self.names)
        if any(len(at) != 1 for at in found.values()):
            raise NoisefitError(" ".join(list(self.problems(header).values())[:MOST_PROBLEMS]))
        named: dict[int, str] = {}
        for name, (position,) in found.items():
            if named.setdefault(position, name) != name:
                both = f"{quoted(named[position])} and {quoted(name)}"
                raise NoisefitError(f"{both} name the same column. Keep one of them.")
        if not self.everything:
            return {name: position for position, name in named.items()}
        positions: dict[str, int] = {}
        for position, title in enumerate(header):
            name = named.get(position, title.strip())
            if position not in named and (not name or name in positions or name in found):
                name = f"{name} (column {position + 1})".strip()
            positions[name] = position
        return positions

    def problems(self, header: Sequence[str]) -> dict[str, str]:
        """What is wrong with each name that a header lacks, or holds twice."""
        found = _candidates(header, self.names)
        return {name: _problem(name, at, header) for name, at in found.items() if len(at) != 1}

    def names_in(self, header: Sequence[str]) -> int:
        """How many of the names a line holds."""
        return sum(map(bool, _candidates(header, self.names).values()))


def _candidates(header: Sequence[str], names: Sequence[str]) -> dict[str, list[int]]:
    """The positions that spell each name exactly or, failing that, but for spaces and case."""
    found: dict[str, list[int]] = {name: [] for name in names}
    for spell in (str, str.strip, folded):
        positions = defaultdict(list)
        for position, title in enumerate(header):
            positions[spell(title)].append(position)
        found = {name: at or positions[spell(name)] for name, at in found.items()}
        if all(found.values()):
            break
    return found


def _problem(name: str, positions: Sequence[int], header: Sequence[str]) -> str:
    if positions:
        return f"{len(positions)} columns are called {quoted(name)}. Rename all but one."
    return f"There is no column {quoted(name)}. {suggestion(name, filter(None, header))}"
