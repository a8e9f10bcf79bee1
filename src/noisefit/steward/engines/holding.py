"""The rows that are kept in memory between passes."""

import pyarrow as pa

from noisefit.privacy.units import Units
from noisefit.steward.engines.batches import BATCH_ROWS
from noisefit.steward.engines.keys import Keyed, in_runs
from noisefit.steward.engines.threads import in_parallel

SAMPLE_PART = 0.7  # of the room, once only a sample fits; the rest is left to reading and to Numba
HEADROOM = 4  # a later round often wants a larger sample, and going through every row is slow


class Holding:
    """Every unit if they fit in `room` bytes, and otherwise the sample at `rate`."""

    def __init__(self, room: float) -> None:
        self.room, self.rate, self._bytes_seen = room, 1.0, 0
        self._batches: list[Keyed] = []
        self._gathered: tuple[float, list[Keyed]] = (0.0, [])
        self._sample: tuple[float, list[Units]] = (0.0, [])

    def keep(self, batch: Keyed, whole_size: int) -> None:
        self._bytes_seen += whole_size
        rate = self.rate
        while self._bytes_seen > self.room and self._bytes_seen * rate > SAMPLE_PART * self.room:
            rate /= 2
        if rate < self.rate:
            self.rate = rate
            for place, earlier in enumerate(self._batches):
                self._batches[place] = earlier.under(rate)
            pa.default_memory_pool().release_unused()  # the whole batches were Arrow's
        self._batches.append(batch.under(rate))

    def sample(self, rate: float) -> list[Units]:
        """At any rate up to its own."""
        if rate == 1:
            return [batch.units for batch in self._batches]
        if self._sample[0] != rate:
            kept = in_parallel(lambda batch: batch.under(rate), self._source_for(rate))
            runs = (run.units for run in in_runs(kept, BATCH_ROWS))
            self._sample = rate, [part for run in runs for part in run.chunks(BATCH_ROWS // 2)]
        return self._sample[1]

    def _source_for(self, rate: float) -> list[Keyed]:
        ample = HEADROOM * rate
        if self._gathered[0] < rate and ample <= self.rate / HEADROOM:
            thinned = in_parallel(lambda batch: batch.under(ample), self._batches)
            self._gathered = ample, list(in_runs(thinned, BATCH_ROWS))
        return self._batches if self._gathered[0] < rate else self._gathered[1]
