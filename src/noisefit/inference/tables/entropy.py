"""The maximum-entropy distribution with given tables, held on a junction tree."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from noisefit.arrays import Indices, Matrix, Vector
from noisefit.inference.tables.schema import Functions, Schema
from noisefit.plan.junction import Margin, junction_tree

BUNDLE_CELLS = 2**12  # a large clique is scaled once for each bundle of tables, not for each table
MOST_SWEEPS = 200
STALLED = 0.98  # noisy tables in a loop may fit no distribution; then the error stops falling
CHUNK_VALUES = 2**21
POINTS_A_BUCKET = 16  # in sampling: building the guide then costs a sixteenth of a plain search
TINY = 1e-100  # keeps every cell possible, so that no ratio is 0/0


@dataclass(frozen=True)
class _Bundle:
    """Tables within one small margin of a clique."""

    from_clique: Indices
    to_tables: dict[int, Indices]


class Tree:
    """A schema's junction tree. A clique's cells form a matrix: its separator's by its own."""

    def __init__(self, schema: Schema) -> None:
        self.schema, self.cliques = schema, junction_tree(schema.tables, schema.sizes)
        self.shapes = [(schema.cells(c.separator), schema.cells(c.own)) for c in self.cliques]
        self.from_parent = {
            at: schema.collapse(self.cliques[clique.parent].columns, clique.separator)
            for at, clique in enumerate(self.cliques)
            if at
        }
        members = [set(clique.columns) for clique in self.cliques]
        homes: list[list[int]] = [[] for _ in members]
        for at, table in enumerate(schema.tables):
            homes[next(c for c, held in enumerate(members) if held.issuperset(table))].append(at)
        self.bundles = [
            list(self._bundled(clique.columns, tables))
            for clique, tables in zip(self.cliques, homes, strict=True)
        ]

    def fit(self, shares: Vector, tolerance: float) -> "Joint":
        """Iterative proportional fitting, until no table is off by more than the tolerance."""
        joints = [np.full(shape, 1 / (shape[0] * shape[1])) for shape in self.shapes]
        previous = np.inf
        for _ in range(MOST_SWEEPS):
            error = self._scale(joints[0].ravel(), 0, shares)
            for at, is_down in self._tour:
                if is_down:
                    self._pass_down(joints, at)
                    error = max(error, self._scale(joints[at].ravel(), at, shares))
                else:
                    ratio = joints[at].sum(axis=1) / self._above(joints, at)
                    joints[self.cliques[at].parent].ravel()[:] *= ratio[self.from_parent[at]]
            if error < tolerance or error > STALLED * previous:
                break
            previous = error
        for at in self.from_parent:
            self._pass_down(joints, at)
        return Joint(self, joints)

    def _above(self, joints: list[Matrix], at: int) -> Vector:
        """A clique's separator, as its parent has it."""
        parent = joints[self.cliques[at].parent].ravel()
        return np.asarray(np.bincount(self.from_parent[at], parent) + TINY)

    def _pass_down(self, joints: list[Matrix], at: int) -> None:
        joints[at] += TINY
        joints[at] *= (self._above(joints, at) / joints[at].sum(axis=1))[:, None]

    def _scale(self, joint: Vector, at: int, shares: Vector) -> float:
        error = 0.0
        for bundle in self.bundles[at]:
            before = np.bincount(bundle.from_clique, joint) + TINY
            after = before.copy()
            for table, places in bundle.to_tables.items():
                wanted, found = shares[self.schema.spans[table]], np.bincount(places, after)
                error = max(error, np.abs(wanted - found).sum())
                after *= (wanted / found)[places]
            joint *= (after / before)[bundle.from_clique]
        joint += TINY
        return error

    @cached_property
    def _tour(self) -> list[tuple[int, bool]]:
        """A depth-first walk from the root and back: each clique, and whether it is entered."""
        children: list[list[int]] = [[] for _ in self.cliques]
        for at in self.from_parent:
            children[self.cliques[at].parent].append(at)
        tour, stack = [], [(at, True) for at in children[0]]
        while stack:
            tour.append(step := stack.pop())
            if step[1]:
                stack += [(step[0], False), *((at, True) for at in children[step[0]])]
        return tour

    def _bundled(self, clique: Margin, tables: list[int]) -> Iterator[_Bundle]:
        schema = self.schema
        while tables:
            columns = set(schema.tables[tables[0]])
            while True:  # take in the table that brings the most others with it
                options = [columns.union(schema.tables[at]) for at in tables]
                options = [o for o in options if o != columns and schema.cells(o) <= BUNDLE_CELLS]
                if not options:
                    break
                columns = max(options, key=options.count)
            margin = tuple(name for name in clique if name in columns)
            inside = [at for at in tables if columns.issuperset(schema.tables[at])]
            tables = [at for at in tables if at not in inside]
            places = {at: schema.collapse(margin, schema.tables[at]) for at in inside}
            yield _Bundle(schema.collapse(clique, margin), places)


@dataclass(frozen=True)
class Joint:
    """A distribution of rows: each clique's shares, which agree on the separators."""

    tree: Tree
    shares: list[Matrix]

    def sample(self, count: int, rng: np.random.Generator) -> dict[str, Indices]:
        """Independent rows, drawn clique by clique from the root."""
        schema, codes = self.tree.schema, dict[str, Indices]()
        for clique, ladder, (_, own) in zip(
            self.tree.cliques, self._ladders, self.tree.shapes, strict=True
        ):
            given = np.zeros(count, dtype=np.intp)
            for name in clique.separator:
                given = given * schema.sizes[name] + codes[name]
            drawn = np.clip(_rungs(ladder, given + rng.random(count)) - given * own, 0, own - 1)
            levels = (
                np.unravel_index(drawn, schema.shape(clique.own)) if clique.own[1:] else [drawn]
            )
            codes.update(zip(clique.own, levels, strict=True))
        return codes

    def moments(self, functions: Functions) -> Matrix:
        """The mean outer product of the functions, exactly, by passing conditional means up."""
        tree, count = self.tree, len(next(iter(functions.values())))
        total = np.zeros((count, count))
        inbox: list[list[tuple[Matrix, Indices]]] = [[] for _ in tree.cliques]
        for at in reversed(range(len(tree.cliques))):
            for bundle in tree.bundles[at]:
                held = [table for table in bundle.to_tables if table in functions]
                if held:
                    summed = sum(functions[table][:, bundle.to_tables[table]] for table in held)
                    inbox[at].append((np.asarray(summed), bundle.from_clique))
            if not (addends := inbox.pop()):
                continue
            shares, (separators, own) = self.shares[at].ravel(), tree.shapes[at]
            means, step = np.zeros((count, separators)), max(CHUNK_VALUES // count, 1)
            for start in range(0, len(shares), step):
                cells = np.arange(start, min(start + step, len(shares)))
                values = np.asarray(sum(part[:, places[cells]] for part, places in addends))
                weighted = values * shares[cells]
                total += weighted @ values.T
                reached, firsts = np.unique(cells // own, return_index=True)
                means[:, reached] += np.add.reduceat(weighted, firsts, axis=1)
            if at:
                conditional = means / self.shares[at].sum(axis=1)
                total -= conditional @ means.T
                inbox[tree.cliques[at].parent].append((conditional, tree.from_parent[at]))
        return total

    def fluctuation(self, rng: np.random.Generator) -> Vector:
        """A Gaussian draw of all the tables, with the second moments of one row's cells."""
        tree, drawn = self.tree, list[Vector]()
        tables = np.empty(tree.schema.spans[-1].stop)
        for at, shares in enumerate(self.shares):
            cells = rng.normal(0, np.sqrt(shares))
            if at:
                above = np.bincount(tree.from_parent[at], drawn[tree.cliques[at].parent])
                cells += shares * ((above - cells.sum(axis=1)) / shares.sum(axis=1))[:, None]
            drawn.append(cells.ravel())
            for bundle in tree.bundles[at]:
                margin = np.bincount(bundle.from_clique, drawn[at])
                for table, places in bundle.to_tables.items():
                    tables[tree.schema.spans[table]] = np.bincount(places, margin)
        return tables

    @cached_property
    def _ladders(self) -> list[Vector]:
        """For each clique, its separator's cell plus the conditional distribution function."""
        running = (np.cumsum(shares, axis=1) for shares in self.shares)
        return [(sums / sums[:, -1:] + np.arange(len(sums))[:, None]).ravel() for sums in running]


def _rungs(ladder: Vector, points: Vector) -> Indices:
    """How many rungs each point has passed. Only one that shares a bucket with a rung is sought."""
    density = (len(points) // POINTS_A_BUCKET + 1) / ladder[-1]
    guide = np.searchsorted(ladder, np.arange(ladder[-1] * density + 2) / density, side="right")
    buckets = (points * density).astype(np.intp)
    found, unsure = guide[buckets], np.flatnonzero((guide[1:] != guide[:-1])[buckets])
    found[unsure] = np.searchsorted(ladder, points[unsure], side="right")
    return np.asarray(found)
