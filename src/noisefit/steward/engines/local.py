"""The engine for frames and files on this machine."""

from collections.abc import Callable, Iterator, Sequence
from math import inf

import numpy as np

from noisefit.privacy.query import Query
from noisefit.privacy.sums import Totals, add_totals, exact_totals, zero_totals
from noisefit.privacy.units import Units
from noisefit.steward.engines.batches import by_person, joined, size_in_bytes, thinned
from noisefit.steward.engines.threads import in_parallel
from noisefit.tabular.rows import Rows

BATCH_ROWS = 2**16
HELD_BYTES = 2**27

Pieces = Callable[[], Iterator[Callable[[], Rows]]]
Progress = Callable[[int, int], None]  # told the number of the pass, and the rows read in it


class LocalEngine:
    """Reads the source once, and again for each later pass only if it doesn't fit in `room`.

    What doesn't fit is thinned at random until it does, and serves the queries on a sample.
    Nothing is written to disk, so a plan with `person` holds every typed row in memory.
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
        self._pieces, self._people, self._room = pieces, people, inf if people else room
        self._rng, self._progress = rng or np.random.default_rng(), progress
        self._held: list[Units] | None = None
        self._held_rate = 1.0
        self._sample: tuple[float, list[Units]] = (1.0, [])
        self._passes = 0

    def totals(self, queries: Sequence[Query]) -> list[Totals]:
        rate = queries[0].rate
        if self._held is None and (self._people or rate < 1):
            self._hold()
        if self._held is None:
            return self._add_up(queries, self._read(), keep=self._keeper())
        if rate == 1 and self._held_rate == 1:
            return self._add_up(queries, _ready(self._held))
        if rate > self._held_rate:
            return self._add_up(queries, self._read(rate))
        return self._add_up(queries, _ready(self._sampled(self._held, rate)))

    def _add_up(
        self,
        queries: Sequence[Query],
        batches: Iterator[Callable[[], Units]],
        keep: Callable[[Units], None] | None = None,
    ) -> list[Totals]:
        def work(load: Callable[[], Units]) -> tuple[Units, list[Totals]]:
            batch = load()
            return batch, [exact_totals(query, batch) for query in queries]

        self._passes += 1
        totals, rows = [zero_totals(query) for query in queries], 0
        for batch, parts in in_parallel(work, batches):
            totals = [add_totals(q, pair) for q, *pair in zip(queries, totals, parts, strict=True)]
            rows += batch.rows
            if keep is not None:
                keep(batch)
            if self._progress is not None:
                self._progress(self._passes, rows)
        return totals

    def _read(self, rate: float = 1.0) -> Iterator[Callable[[], Units]]:
        for piece in self._pieces():
            rng = self._rng.spawn(1)[0] if rate < 1 else self._rng

            def load(piece: Callable[[], Rows] = piece, rng: np.random.Generator = rng) -> Units:
                rows = piece()
                return thinned(Units(rows.columns, rows.length), rate, rng)

            yield load

    def _hold(self) -> None:
        if self._people:
            read = [
                rows for rows in in_parallel(lambda load: load(), self._pieces()) if rows.length
            ]
            self._held = list(by_person(read).chunks(BATCH_ROWS)) if read else []
        else:
            self._add_up([], self._read(), keep=self._keeper())

    def _keeper(self) -> Callable[[Units], None]:
        held: list[Units] = []
        self._held, seen = held, 0

        def keep(batch: Units) -> None:
            nonlocal seen
            seen += size_in_bytes(batch)
            while seen * self._held_rate > self._room:
                self._held_rate /= 2
                for place, earlier in enumerate(held):
                    held[place] = thinned(earlier, 0.5, self._rng)
            held.append(thinned(batch, self._held_rate, self._rng))

        return keep

    def _sampled(self, held: list[Units], rate: float) -> list[Units]:
        """Thinned twice, each unit is still in with exactly this chance, however many there are."""
        if self._sample[0] != rate:
            kept = [thinned(batch, rate / self._held_rate, self._rng) for batch in held]
            self._sample = rate, list(joined(kept).chunks(BATCH_ROWS // 2)) if kept else []
        return self._sample[1]


def _ready(batches: Sequence[Units]) -> Iterator[Callable[[], Units]]:
    for batch in batches:
        yield lambda batch=batch: batch  # type: ignore[misc]
