"""The engine for frames and files on this machine."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from noisefit.kernels.kernel import PAYS_BACK, count_work
from noisefit.privacy.query import Query
from noisefit.privacy.sums import Totals, add_totals, exact_totals, zero_totals
from noisefit.privacy.units import Units
from noisefit.steward.engines.batches import by_person, by_row, size_in_bytes
from noisefit.steward.engines.keys import Keyed, in_runs
from noisefit.steward.engines.threads import in_parallel, reuse_freed_memory
from noisefit.tabular.rows import Rows

BATCH_ROWS = 2**16
HELD_BYTES = 100 * 10**6
SAMPLE_PART = 0.7  # of that room, for a sample, which leaves the rest to reading and to Numba
HEADROOM = 4  # a later round often wants a larger sample, and going through every row is slow
SEED_BYTES = 16  # the keys must be beyond guessing

Pieces = Callable[[], Iterator[Callable[[], Rows]]]
Progress = Callable[[int, int], None]  # told the number of the pass, and the rows read in it


class LocalEngine:
    """Reads the source once, and again for each later pass only if it doesn't fit in `room`.

    What doesn't fit is thinned until it does, and serves the queries on a sample.
    Nothing is written to disk, so a plan with `person` holds every typed row in memory.
    A pass that will sum `compile_from` values or more runs on compiled kernels from its start.
    """

    def __init__(
        self,
        pieces: Pieces,
        *,
        people: bool = False,
        room: float = HELD_BYTES,
        compile_from: int = PAYS_BACK,
        rng: np.random.Generator | None = None,
        progress: Progress | None = None,
    ) -> None:
        self._pieces, self._people, self._room, self._progress = pieces, people, room, progress
        self._seed = int.from_bytes((rng or np.random.default_rng()).bytes(SEED_BYTES))
        self._held: list[Keyed] = []
        self._held_rate, self._bytes_seen, self._passes = 1.0, 0, 0
        self._rows, self._compile_from = 0, compile_from
        self._gathered: tuple[float, list[Keyed]] = (0.0, [])
        self._sample: tuple[float, list[Units]] = (0.0, [])
        reuse_freed_memory()

    def totals(self, queries: Sequence[Query]) -> list[Totals]:
        rate, first = queries[0].rate, self._passes == 0
        self._passes += 1
        if rate * self._rows * sum(q.values_a_row for q in queries) >= self._compile_from:
            count_work(PAYS_BACK)
        if first and self._people:
            self._hold_people()
        elif first or rate > self._held_rate:
            return self._add_up(queries, self._reading(queries, rate, keep=first))
        batches = [held.units for held in self._held] if rate == 1 else self._sampled(rate)
        return self._add_up(queries, in_parallel(partial(_answers, queries), batches))

    def _add_up(
        self, queries: Sequence[Query], answers: Iterable[tuple[int, list[Totals]]]
    ) -> list[Totals]:
        totals, rows = [zero_totals(query) for query in queries], 0
        for length, parts in answers:
            totals = [add_totals(q, pair) for q, *pair in zip(queries, totals, parts, strict=True)]
            rows += length
            if self._progress is not None:
                self._progress(self._passes, rows)
        self._rows = max(self._rows, rows)
        return totals

    def _reading(
        self, queries: Sequence[Query], rate: float, *, keep: bool
    ) -> Iterator[tuple[int, list[Totals]]]:
        def work(piece: tuple[int, Callable[[], Rows]]) -> tuple[Keyed, Units, list[Totals]]:
            rows = piece[1]()
            batch = Keyed(by_row(rows), (self._seed, piece[0]))
            answers = _answers(queries, batch.under(rate).units)[1]
            return batch.under(self._held_rate if keep else 1), batch.units, answers

        for thinned, whole, answers in in_parallel(work, enumerate(self._pieces())):
            if keep:
                self._keep(thinned, size_in_bytes(whole))
            yield whole.rows, answers

    def _keep(self, batch: Keyed, size: int) -> None:
        self._bytes_seen += size
        rate = self._held_rate
        while self._bytes_seen > self._room and self._bytes_seen * rate > SAMPLE_PART * self._room:
            rate /= 2
        if rate < self._held_rate:
            self._held_rate = rate
            for place, earlier in enumerate(self._held):
                self._held[place] = earlier.under(rate)
            pa.default_memory_pool().release_unused()  # the whole batches were Arrow's
        self._held.append(batch.under(self._held_rate))

    def _hold_people(self) -> None:
        read = [rows for rows in in_parallel(lambda load: load(), self._pieces()) if rows.length]
        batches = by_person(read).chunks(BATCH_ROWS) if read else ()
        self._held = [Keyed(units, (self._seed, number)) for number, units in enumerate(batches)]

    def _sampled(self, rate: float) -> list[Units]:
        if self._sample[0] != rate:
            kept = in_parallel(lambda held: held.under(rate), self._gathered_for(rate))
            runs = (run.units for run in in_runs(kept, BATCH_ROWS))
            self._sample = rate, [part for run in runs for part in run.chunks(BATCH_ROWS // 2)]
        return self._sample[1]

    def _gathered_for(self, rate: float) -> list[Keyed]:
        if self._gathered[0] < rate and HEADROOM * rate <= self._held_rate / HEADROOM:
            thinned = in_parallel(lambda held: held.under(HEADROOM * rate), self._held)
            self._gathered = HEADROOM * rate, list(in_runs(thinned, BATCH_ROWS))
        return self._held if self._gathered[0] < rate else self._gathered[1]


def _answers(queries: Sequence[Query], batch: Units) -> tuple[int, list[Totals]]:
    return batch.rows, [exact_totals(query, batch) for query in queries]
