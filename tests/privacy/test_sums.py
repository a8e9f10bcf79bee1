from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from auditing import NEIGHBORS, as_lists, squared_distance
from hypothesis import example, given, settings
from hypothesis import strategies as st

from noisefit.privacy.curator import squared_sensitivity
from noisefit.privacy.measurement import GRID_NORM
from noisefit.privacy.query import Block, Part, Query
from noisefit.privacy.sums import add_totals, exact_totals, gains, zero_totals
from noisefit.privacy.units import Units

pytestmark = pytest.mark.usefixtures("each_form")
AWKWARD = [np.nan, np.inf, -np.inf, 1e308, -1e308, 1e154, 5e-324, 0.0, 1.0, -1.0, 1 + 2**-52, 1e9]
cells = st.sampled_from(AWKWARD) | st.floats(-3, 3) | st.floats()
rows = st.tuples(cells, cells, cells, cells)
people = st.lists(rows, min_size=1, max_size=4)
blocks = st.lists(
    st.builds(
        lambda kind, radius, by_row, sign: Block(kind, 3, radius, by_row and kind != "sum", sign),
        st.sampled_from(["sum", "gram", "cells"]),
        st.sampled_from([1.0, 1.0, 0.3, 7.0, 1e-9, 1e6]),
        st.booleans(),
        st.booleans(),
    ),
    min_size=1,
    max_size=4,
)


def careless_query(listed):
    """A query whose function bounds nothing, and passes on whatever the rows hold."""

    def contributions(units):
        by_row = np.array([units.columns[name] for name in "xyzw"])
        parts = {}
        for at, block in enumerate(listed):
            values = by_row if block.by_row else units.total(by_row)
            parts[str(at)] = Part(values[0] if block.kind == "cells" else values[:3], values[3])
        return parts

    named = {str(at): block for at, block in enumerate(listed)}
    return Query("q", Fraction(1), tuple("xyzw"), named, contributions)


def batch(units, by_person=True):
    table = np.array([row for unit in units for row in unit], dtype=float).reshape(-1, 4)
    sizes = np.array([len(unit) for unit in units], dtype=int) if by_person else None
    return Units(dict(zip("xyzw", table.T.copy(), strict=True)), len(table), sizes)


@settings(max_examples=300)
@given(blocks, st.lists(people, max_size=3), people, people, st.booleans())
@example([Block("sum", 3, signed=False)], [], [(9, 0, 0, 1)], [(-9, 0, 0, 1)], False)
@example([Block("cells", 3)], [], [(0, 0, 0, 9)], [(0, 0, 0, -9)], False)
def test_one_unit_moves_the_sums_by_at_most_the_sensitivity(listed, rest, one, other, by_person):
    query, most = careless_query(listed), None if by_person else 1
    without, with_one, with_other = (
        exact_totals(query, batch([*rest[:1], *extra, *rest[1:]], by_person))
        for extra in ([], [one[:most]], [other[:most]])
    )
    for neighbors in NEIGHBORS:
        neighbor = without if neighbors == "add-remove" else with_other
        assert squared_distance(query, with_one, neighbor) <= squared_sensitivity(query, neighbors)


@pytest.mark.parametrize(
    ("kind", "one", "other"),
    [
        ("sum", (9, 0, 0, 1), (-9, 0, 0, 1)),
        ("gram", (9, 0, 0, 1), (0, 9, 0, 1)),
        ("cells", (0, 0, 0, 9), (1, 0, 0, 9)),
    ],
)
def test_each_sensitivity_is_reached(kind, one, other):
    query = careless_query([Block(kind, 3)])
    first, second = (exact_totals(query, batch([[row]])) for row in (one, other))
    assert squared_distance(query, first, zero_totals(query)) > 0.9999
    assert squared_distance(query, first, second) > 0.9999 * squared_sensitivity(query, "replace")


@settings(max_examples=150)
@given(blocks, st.lists(people, min_size=1, max_size=8), st.booleans(), st.randoms())
def test_sums_are_identical_in_any_order_and_any_batches(listed, units, by_person, random):
    query = careless_query(listed)
    shuffled = [random.sample(unit, len(unit)) for unit in random.sample(units, len(units))]
    size = random.randint(1, len(units))
    parts = [batch(shuffled[at : at + size], by_person) for at in range(0, len(units), size)]
    in_parts = add_totals(query, (exact_totals(query, part) for part in parts))
    assert as_lists(in_parts) == as_lists(exact_totals(query, batch(units, by_person)))


def test_many_rows_at_the_bound_add_up_exactly_past_the_reach_of_floats():
    query, count = careless_query([Block("gram", 3), Block("sum", 3, 1e3)]), 300_001
    row = (0.99999, 0.001, -0.003, 1.0)
    one = as_lists(exact_totals(query, batch([[row]], by_person=False)))
    many = Units({k: np.full(count, v) for k, v in zip("xyzw", row, strict=True)}, count)
    found = as_lists(exact_totals(query, many))
    assert found == {name: [count * entry for entry in sums] for name, sums in one.items()}
    assert found["0"][0] > 2**53


def test_totals_do_not_overflow_64_bits():
    query = careless_query([Block("sum", 3)])
    assert add_totals(query, [{"0": np.full(3, 2**62)}] * 8)["0"].tolist() == [2**65] * 3


def test_rows_within_the_bound_are_summed_without_bias():
    table = np.random.default_rng(0).uniform(0, 0.5, (100_000, 4))
    table[:, 3] = 1
    query = careless_query([Block("sum", 3, 2.0), Block("gram", 3, 2.0)])
    found, gain = exact_totals(query, batch([table], by_person=False)), gains(query)
    vectors = table[:, :3]
    # Rounding toward zero would be out by half a step a row, which is 50,000 steps.
    assert np.abs(found["0"] - vectors.sum(axis=0) * gain["0"]).max() < 500
    expected = (vectors.T @ vectors)[np.triu_indices(3)]
    assert (found["1"] / gain["1"] ** 2).tolist() == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("poison", [np.nan, np.inf, -np.inf])
def test_a_unit_that_is_not_finite_contributes_nothing(poison):
    query, usual = careless_query([Block("sum", 3), Block("gram", 3)]), [(0.1, 0.2, 0.3, 1.0)]
    poisoned = exact_totals(query, batch([usual, [(poison, 0.5, 0.5, 1.0)]], by_person=False))
    assert as_lists(poisoned) == as_lists(exact_totals(query, batch([usual], by_person=False)))


def test_a_person_with_many_rows_weighs_no_more_than_the_bound():
    query = careless_query([Block("cells", 3, by_row=True)])
    found = exact_totals(query, batch([[(1, 0, 0, 1)] * 100_000]))["0"].tolist()
    assert found[0] == found[2] == 0
    assert GRID_NORM - 2 <= found[1] <= GRID_NORM


def test_a_query_sees_only_the_columns_that_it_names():
    seen = []

    def contributions(units):
        seen.extend(units.columns)
        return {"n": Part(np.zeros(units.count))}

    query = Query("q", Fraction(1), ("y",), {"n": Block("cells", 1)}, contributions)
    exact_totals(query, batch([[(1, 2, 3, 4)]]))
    assert seen == ["y"]


def test_a_function_cannot_count_a_person_once_for_each_row():
    def by_row(units):
        return {"n": Part(np.zeros(units.rows))}

    query = Query("q", Fraction(1), ("x",), {"n": Block("cells", 1)}, by_row)
    with pytest.raises(AssertionError, match="wrong shape"):
        exact_totals(query, batch([[(1, 2, 3, 4)] * 2]))
    split = replace(query, select=lambda units: Units(units.columns, units.rows))
    with pytest.raises(AssertionError, match="split a person"):
        exact_totals(split, batch([[(1, 2, 3, 4)] * 2]))


@given(st.lists(st.integers(1, 30), min_size=1, max_size=30), st.integers(1, 40))
def test_chunks_keep_each_person_whole(sizes, most):
    owners = np.repeat(np.arange(len(sizes)), sizes)
    chunks = list(Units({"who": owners}, len(owners), np.array(sizes)).chunks(most))
    assert np.concatenate([chunk.columns["who"] for chunk in chunks]).tolist() == owners.tolist()
    for chunk in chunks:
        assert np.unique(chunk.columns["who"], return_counts=True)[1].tolist() == list(chunk.sizes)
        assert chunk.count <= most


@pytest.mark.parametrize("sizes", [None, np.full(100, 3)], ids=["rows", "people"])
@pytest.mark.parametrize("share", [0, 0.1])
@pytest.mark.parametrize("kind", ["gram", "cells"])
def test_a_part_among_a_few_has_the_sums_and_the_bound_of_a_whole_one(sizes, share, kind):
    rng = np.random.default_rng(1)
    values = rng.normal(size=(3, 300)) if kind == "gram" else rng.integers(3, size=300)
    scale = 1.0 * (rng.random(300) < share)
    few = np.flatnonzero(scale)

    def totals(part):
        blocks = {"part": Block(kind, 3, by_row=True), "n": Block("cells", 1, 2)}

        def parts(units):
            return {"part": part, "n": Part(np.zeros(units.count, int))}

        return as_lists(
            exact_totals(Query("q", Fraction(1), (), blocks, parts), Units({}, 300, sizes))
        )

    assert totals(Part(values[..., few], among=few)) == totals(Part(values, scale))


@pytest.mark.parametrize("among", [[1, 1], [2, 1], [-1, 2], [0, 3]])
def test_a_part_cannot_count_a_unit_twice(among):
    parts = {"s": Part(np.ones((1, 2)), among=np.array(among))}
    query = Query("q", Fraction(1), (), {"s": Block("sum", 1)}, lambda _: parts)
    with pytest.raises(AssertionError, match="don't rise"):
        exact_totals(query, Units({}, 3))
