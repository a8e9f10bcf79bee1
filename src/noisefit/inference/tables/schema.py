"""Where each cell of each table stands, in one long vector of all the tables end to end."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise, product

import numpy as np

from noisefit.arrays import Indices, Matrix
from noisefit.errors import NoisefitError, check_choice
from noisefit.plan.columns import Categorical
from noisefit.plan.junction import Margin, cells_in

# Several functions of a row, each a sum of functions of its cells in some of the tables. For each
# such table, by its number, the values are functions by cells.
Functions = Mapping[int, Matrix]


@dataclass(frozen=True)
class Schema:
    columns: Mapping[str, Categorical]
    tables: tuple[Margin, ...]

    @cached_property
    def sizes(self) -> dict[str, int]:
        return {name: len(column.levels) for name, column in self.columns.items()}

    @cached_property
    def spans(self) -> list[slice]:
        ends = accumulate(map(self.cells, self.tables), initial=0)
        return [slice(start, stop) for start, stop in pairwise(ends)]

    def cells(self, margin: Iterable[str]) -> int:
        return cells_in(margin, self.sizes)

    def shape(self, margin: Margin) -> tuple[int, ...]:
        return tuple(self.sizes[name] for name in margin)

    def codes(self, margin: Margin) -> dict[str, Indices]:
        """Each column's level in each cell."""
        return {name: self.collapse(margin, (name,)) for name in margin}

    def collapse(self, margin: Margin, smaller: Margin) -> Indices:
        """For each cell of a margin, the cell of a smaller one that it falls in."""
        places = np.arange(self.cells(smaller)).reshape(self.shape(smaller))
        places = places.transpose([smaller.index(name) for name in margin if name in smaller])
        places = places.reshape([self.sizes[name] if name in smaller else 1 for name in margin])
        return np.broadcast_to(places, self.shape(margin)).ravel()

    def margin(self, columns: str | Sequence[str]) -> Margin:
        """The columns that a user named, checked."""
        margin = tuple(columns) if isinstance(columns, list | tuple) else (str(columns),)
        for name in margin:
            check_choice("tabulated column", name, self.columns)
        if not margin or len(set(margin)) < len(margin):
            raise NoisefitError('Name each column once, as in ["sex", "insured"].')
        return margin

    def holder(self, columns: Iterable[str]) -> int | None:
        """The smallest table that has all these columns."""
        needed = set(columns)
        holders = [at for at, table in enumerate(self.tables) if needed.issubset(table)]
        return min(holders, key=lambda at: self.cells(self.tables[at]), default=None)

    def home(self, columns: Iterable[str], purpose: str) -> int:
        """`holder`, for a margin without which something can't be done."""
        margin = list(dict.fromkeys(columns))
        if (found := self.holder(margin)) is None:
            released = "; ".join(" × ".join(table) for table in self.tables[:8])
            raise NoisefitError(
                f"{purpose} needs the margin {' × '.join(margin)}, which no released table holds. "
                f"The tables are {released}{'; …' if len(self.tables) > 8 else ''}."
            )
        return found

    def terms(self, margin: Margin) -> list[str]:
        """The cells' names, spelt as formulaic spells indicators: sex[male]:insured[no]."""
        names = ([f"{name}[{label}]" for label in self.columns[name].labels] for name in margin)
        return [":".join(parts) for parts in product(*names)]
