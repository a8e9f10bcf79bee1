"""A table that stands for the population, typed once and resampled many times."""

from collections.abc import Callable, Iterator
from functools import partial
from math import inf

import numpy as np
import pyarrow as pa

from noisefit.arrays import Indices
from noisefit.errors import NoisefitError
from noisefit.plan.document import Plan
from noisefit.privacy.units import Units
from noisefit.steward.engines.batches import BATCH_ROWS, by_row
from noisefit.steward.engines.choice import layout_of
from noisefit.steward.engines.local import LocalEngine
from noisefit.steward.engines.people import by_person
from noisefit.tabular.rows import Rows
from noisefit.tabular.sources import read_all


def population_of(data: object, plan: Plan) -> Units:
    rows = read_all(data, layout_of(plan))
    if not rows.length:
        raise NoisefitError("The table has no rows. A rehearsal needs some to resample.")
    units = by_row(rows) if rows.person is None else by_person([rows])
    return units.only(plan.used_columns())


def resampled(population: Units, count: int, rng: np.random.Generator) -> Rows:
    """So many units, drawn with replacement. A person drawn twice counts as two people."""
    drawn: Indices = rng.integers(population.count, size=count)
    person = None
    if population.sizes is not None:
        sizes = population.sizes[drawn]
        person = pa.array(np.repeat(np.arange(count), sizes))
        moves = population.starts[drawn] - (np.cumsum(sizes) - sizes)
        drawn = np.arange(len(person)) + np.repeat(moves, sizes)
    columns = {name: cells.take(drawn) for name, cells in population.columns.items()}
    return Rows(columns, len(drawn), person, population.gapless)


def engine_on(rows: Rows, rng: np.random.Generator) -> LocalEngine:
    def pieces() -> Iterator[Callable[[], Rows]]:
        return (partial(rows.part, at, at + BATCH_ROWS) for at in range(0, rows.length, BATCH_ROWS))

    return LocalEngine(pieces, people=rows.person is not None, room=inf, rng=rng)
