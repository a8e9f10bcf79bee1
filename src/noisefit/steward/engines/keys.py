"""Samples of units, drawn by random keys."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from noisefit.privacy.units import Units
from noisefit.steward.engines.batches import joined

KEYS = 2**32


@dataclass(frozen=True, repr=False)
class Keyed:
    """A batch whose units each have one uniform key for the whole run.

    The sample at any rate is the units whose keys are under it. So a unit's chance owes nothing to
    the other rows or their order, and no answer depends on how much the engine could hold.
    """

    units: Units
    seed: tuple[int, int]
    kept_keys: NDArray[np.uint32] | None = None  # once thinned; until then the seed gives them

    @property
    def keys(self) -> NDArray[np.uint32]:
        if self.kept_keys is not None:
            return self.kept_keys
        count = self.units.count
        return np.random.PCG64(self.seed).random_raw(count // 2 + 1).view(np.uint32)[:count]

    def under(self, rate: float) -> "Keyed":
        if rate >= 1 or not self.units.rows:
            return self
        chosen = (keys := self.keys) < int(rate * KEYS)
        return Keyed(
            self.units.select(self.units.to_rows(chosen)), self.seed, keys.compress(chosen)
        )


def in_runs(batches: Iterable[Keyed], rows: int) -> Iterator[Keyed]:
    """Thinned batches, joined until each has this many rows."""
    run: list[Keyed] = []
    length = 0
    for batch in batches:
        run.append(batch)
        if (length := length + batch.units.rows) >= rows:
            yield _joined(run)
            run, length = [], 0
    if length:
        yield _joined(run)


def _joined(run: Sequence[Keyed]) -> Keyed:
    keys = np.concatenate([batch.keys for batch in run])
    return Keyed(joined([batch.units for batch in run]), run[0].seed, keys)
