"""The junction tree on which overlapping tables are joined, so that no full joint is needed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import inf, prod

from noisefit.errors import NoisefitError, quoted

TREE_CELLS = 2**21  # in all the cliques; every pair of 21 two-level columns just fits

Margin = tuple[str, ...]  # columns; its cells are listed with the last column varying fastest
Sizes = Mapping[str, int]  # each column's number of levels


@dataclass(frozen=True)
class Clique:
    """Columns that are modelled jointly. The first few are those shared with its parent."""

    separator: Margin
    own: Margin
    parent: int  # an earlier clique; -1 for the root

    @property
    def columns(self) -> Margin:
        return self.separator + self.own


def cells_in(columns: Iterable[str], sizes: Sizes) -> int:
    return prod(sizes[name] for name in columns)


def junction_tree(tables: Sequence[Margin], sizes: Sizes) -> list[Clique]:
    """Cliques, parents first, such that each table lies within one.

    >>> tree = junction_tree([("a", "b"), ("b", "c")], {"a": 2, "b": 2, "c": 2})
    >>> [(clique.separator, clique.own) for clique in tree]
    [((), ('a', 'b')), (('b',), ('c',))]
    """
    place = {name: at for at, name in enumerate(sizes)}
    waiting = [(members, frozenset[str](), -1) for members in _cliques(tables, sizes)]
    tree: list[Clique] = []
    while waiting:  # Prim's algorithm: the spanning tree with the largest separators
        members, shared, parent = waiting.pop(
            max(range(len(waiting)), key=lambda at: len(waiting[at][1]))
        )
        separator, own = (
            sorted(part, key=place.__getitem__) for part in (shared, members - shared)
        )
        tree.append(Clique(tuple(separator), tuple(own), parent))
        waiting = [
            (other, other & members, len(tree) - 1)
            if above < 0 or len(other & members) > len(common)
            else (other, common, above)
            for other, common, above in waiting
        ]
    return tree


def _cliques(tables: Sequence[Margin], sizes: Sizes) -> list[frozenset[str]]:
    """The maximal cliques left by eliminating, each time, the column that links fewest cells."""
    linked = {name: {name} for name in sizes}
    for table in tables:
        for name in table:
            linked[name].update(table)

    def cost(name: str) -> tuple[float, float]:
        near = linked[name]
        if len(near) > TREE_CELLS.bit_length() or cells_in(near, sizes) > TREE_CELLS:
            return inf, len(near)
        new = (sizes[a] * sizes[b] for a, b in combinations(near, 2) if b not in linked[a])
        return sum(new), cells_in(near, sizes)

    costs = {name: cost(name) for name in sizes}
    cliques: list[frozenset[str]] = []
    room = TREE_CELLS
    while costs:
        name = min(costs, key=costs.__getitem__)
        new_links, _ = costs.pop(name)
        members = frozenset(linked.pop(name))
        if not any(members <= clique for clique in cliques):
            cliques.append(members)
            if (room := room - cells_in(members, sizes)) < 0:
                raise _too_large([column for column in sizes if column in members])
        touched = set(members - {name})
        for other in members - {name}:
            linked[other] |= members
            linked[other].remove(name)
            touched |= linked[other] if new_links else set()
        costs.update({other: cost(other) for other in touched})
    return cliques


def _too_large(columns: Sequence[str]) -> NoisefitError:
    return NoisefitError(
        f"has tables whose overlaps tie together {len(columns)} columns "
        f"({quoted(', '.join(columns))}). Their junction tree would pass the limit of "
        f"{TREE_CELLS:,} cells. Drop tables that close a loop, merge levels, or split the analysis."
    )
