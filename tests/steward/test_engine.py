from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np
import pyarrow as pa
import pytest
from auditing import plan_of, table, transcript

from noisefit.privacy.query import Block, Part, Query
from noisefit.steward.engines.local import LocalEngine
from noisefit.tabular.rows import Rows

ROWS, PIECE, TENTHS = 200_000, 10_000, 10
# One grid step a unit, in the tenth of the sorted table where it lies.
BY_TENTH = Query(
    "tenths",
    Fraction(1),
    ("place",),
    {"n": Block("cells", TENTHS, 2.0**18, by_row=True)},
    lambda units: {"n": Part(units.columns["place"] * TENTHS // ROWS)},
)


class Source:
    def __init__(self, people=False):
        self.people, self.reads = people, 0

    def __call__(self):
        self.reads += 1
        return (partial(self.rows, start) for start in range(0, ROWS, PIECE))

    def rows(self, start):
        places = np.arange(start, start + PIECE)
        ids = pa.array(places % (ROWS // TENTHS)) if self.people else None  # one row in each tenth
        return Rows({"place": places.astype(float)}, PIECE, ids)


def counts(rates, source, room=2**30):
    engine = LocalEngine(source, people=source.people, room=room, rng=np.random.default_rng(1))
    return [engine.totals([replace(BY_TENTH, rate=rate)])[0]["n"].tolist() for rate in rates]


@pytest.mark.parametrize("room", [2**30, 2**17])
@pytest.mark.parametrize("rate", [0.5, 0.03])
def test_each_part_of_a_sorted_table_is_sampled_at_the_rate(rate, room):
    whole, sample, again = counts([1, rate, 1], Source(), room)
    assert whole == again == [ROWS // TENTHS] * TENTHS
    spread = np.sqrt(whole[0] * rate * (1 - rate))
    assert np.abs(np.array(sample) - whole[0] * rate).max() < 4 * spread
    assert np.std(sample) > spread / 3  # a fixed quota would tie each row to the others


def test_a_sample_takes_all_of_a_persons_rows_or_none():
    (sample,) = counts([0.25], Source(people=True))
    assert len(set(sample)) == 1
    assert sample[0] == pytest.approx(ROWS / TENTHS / 4, rel=0.05)


@pytest.mark.parametrize("rates", [[1, 0.25, 0.25, 0.01, 1], [0.25, 1, 0.5, 0.01]])
def test_no_answer_depends_on_how_much_fits_in_memory(rates):
    """What fits depends on the number of rows, which is private."""
    expected = counts(rates, Source())
    for room in (8 * ROWS - 1, 2**18, 2**15, 1):
        assert counts(rates, Source(), room) == expected


@pytest.mark.parametrize(("room", "reads"), [(2**30, 1), (2**17, 2)])
def test_a_source_is_read_again_only_for_what_the_held_rows_cannot_answer(room, reads):
    counts([1, 0.03, 0.03, 1], source := Source(), room)
    assert source.reads == reads


def test_analyses_share_their_passes():
    names = ("linear", "logistic", "gamma", "rate", "quantiles", "tables")
    together = transcript(table(), plan_of(*names, epsilon=30))
    assert len(together.passes[0][0]) == len(names)
    assert len(together.passes) <= 12 < len(together.queries)


SPELLINGS = {
    "integers": lambda ids: pa.array(ids),
    "numbers as text": lambda ids: pa.array(map(str, ids)),
    "padded text": lambda ids: pa.array(f"p{number:05}{'x' * (number % 3)}" for number in ids),
}
PEOPLE = Query(
    "people",
    Fraction(1),
    ("place",),
    {"sizes": Block("cells", 400, 2.0**18)},  # one grid step for each person, by their rows
    lambda units: {"sizes": Part(units.sizes)},
)


def people_by_size(pieces, room):
    """As the engine counts them, in two passes, and how often it reads the source."""
    reads = []

    def source():
        reads.append(1)
        return (partial(Rows, {"place": np.zeros(len(ids))}, len(ids), ids) for ids in pieces)

    engine = LocalEngine(source, people=True, room=room)
    first, second = (engine.totals([PEOPLE])[0]["sizes"].tolist() for _ in range(2))
    assert first == second
    return first, len(reads), engine._held.rate


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("length", [1, 7, 100])
def test_a_source_sorted_by_id_is_not_held_and_splits_nobody(spelling, length):
    sizes = np.array([3, 1, 250, 7, 7, 1, 1, 14, 2, 100, 5, 1])
    ids = SPELLINGS[spelling](np.repeat(np.arange(len(sizes)), sizes).tolist())
    pieces = [ids[at : at + length] for at in range(0, len(ids), length)]
    found, reads, rate = people_by_size([*pieces[:2], ids[:0], *pieces[2:]], room=64)
    assert found == np.bincount(sizes, minlength=400).tolist()
    assert (reads, rate < 1) == (2, True)


@pytest.mark.parametrize(
    "pieces",
    [
        [[1, 1], [2, 3], [4, 1]],
        [[1, 1], [2, 3], [1, 4]],
        [[1, 1], [2, 3], ["1", "4"]],
        [["9", "9"], ["10", "11"], ["9", "95"]],  # each step rises in one of the two orders
    ],
)
@pytest.mark.parametrize("room", [1, 2**20])
def test_a_person_who_comes_back_later_is_still_one_unit(pieces, room):
    found, _, rate = people_by_size(list(map(pa.array, pieces)), room)
    assert (found[:4], rate) == ([0, 3, 0, 1], 1)
