"""The engine for frames and files on this machine."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from math import inf

import numpy as np

from noisefit.kernels.kernel import PAYS_BACK, count_work, least_to_compile
from noisefit.kernels.memory import reuse_freed_memory
from noisefit.privacy.query import Query
from noisefit.privacy.sums import Totals, add_totals, exact_totals, zero_totals
from noisefit.privacy.units import Units
from noisefit.steward.engines.batches import BATCH_ROWS, by_row, size_in_bytes
from noisefit.steward.engines.holding import Holding
from noisefit.steward.engines.keys import Keyed
from noisefit.steward.engines.people import UnsortedError, by_person, whole_people
from noisefit.steward.engines.threads import in_parallel
from noisefit.tabular.rows import Rows

HELD_BYTES = 100 * 10**6
SEED_BYTES = 16  # the keys must be beyond guessing

Pieces = Callable[[], Iterator[Callable[[], Rows]]]
Progress = Callable[[int, int], None]  # told the number of the pass, and the rows read in it
Answers = Iterable[tuple[int, list[Totals]]]  # for each batch, its rows and its sums


class LocalEngine:
    """Reads the source once, and again for each later pass only if it doesn't fit in `room`.

    No row is written to disk. So with `people`, a source that is not sorted by id is held whole.
    """

    def __init__(
        self,
        pieces: Pieces,
        *,
        people: bool = False,
        room: float = HELD_BYTES,
        rng: np.random.Generator | None = None,
        progress: Progress | None = None,
    ) -> None:
        self._pieces, self._people, self._progress = pieces, people, progress
        self._seed = int.from_bytes((rng or np.random.default_rng()).bytes(SEED_BYTES))
        self._held, self._compile_from = Holding(room), least_to_compile()
        self._passes = self._rows = 0
        reuse_freed_memory()

    def totals(self, queries: Sequence[Query]) -> list[Totals]:
        rate, first = queries[0].rate, self._passes == 0
        self._passes += 1
        if rate * self._rows * sum(query.values_a_row for query in queries) >= self._compile_from:
            count_work(PAYS_BACK)
        if not first and rate <= self._held.rate:
            batches = self._held.sample(rate)
            return self._add_up(queries, in_parallel(partial(_answers, queries), batches))
        try:
            return self._add_up(queries, self._reading(queries, rate, keep=first))
        except UnsortedError:
            self._held = Holding(inf)
        return self._add_up(queries, self._reading(queries, rate, keep=True))

    def _add_up(self, queries: Sequence[Query], answers: Answers) -> list[Totals]:
        totals, rows = [zero_totals(query) for query in queries], 0
        for length, parts in answers:
            totals = [add_totals(q, pair) for q, *pair in zip(queries, totals, parts, strict=True)]
            rows += length
            if self._progress is not None:
                self._progress(self._passes, rows)
        self._rows = max(self._rows, rows)
        return totals

    def _reading(self, queries: Sequence[Query], rate: float, *, keep: bool) -> Answers:
        held = self._held

        def work(piece: tuple[int, Callable[[], Units]]) -> tuple[Keyed, Units, list[Totals]]:
            batch = Keyed(piece[1](), (self._seed, piece[0]))
            answers = _answers(queries, batch.under(rate).units)[1]
            return batch.under(held.rate if keep else 1), batch.units, answers

        if self._people:
            batches = self._by_person(held.room if keep else 0)
        else:
            batches = (partial(_by_row, load) for load in self._pieces())
        for thinned, whole, answers in in_parallel(work, enumerate(batches)):
            if keep:
                held.keep(thinned, size_in_bytes(whole))
            yield whole.rows, answers

    def _by_person(self, room: float) -> Iterator[Callable[[], Units]]:
        """Rows that fit in the room may come in any order. More must come sorted by id."""
        read = (rows for rows in in_parallel(lambda load: load(), self._pieces()) if rows.length)
        firsts: deque[Rows] = deque()
        for rows in read:
            firsts.append(rows)
            if (room := room - size_in_bytes(rows)) < 0:
                yield from (partial(by_person, run) for run in whole_people(_drained(firsts, read)))
                return
        everyone = by_person(list(_drained(firsts))).chunks(BATCH_ROWS) if firsts else ()
        yield from (partial(_itself, units) for units in everyone)


def _answers(queries: Sequence[Query], batch: Units) -> tuple[int, list[Totals]]:
    return batch.rows, [exact_totals(query, batch) for query in queries]


def _by_row(load: Callable[[], Rows]) -> Units:
    return by_row(load())


def _itself(units: Units) -> Units:
    return units


def _drained(firsts: deque[Rows], rest: Iterable[Rows] = ()) -> Iterator[Rows]:
    """Each is let go of as it is passed on."""
    while firsts:
        yield firsts.popleft()
    yield from rest
