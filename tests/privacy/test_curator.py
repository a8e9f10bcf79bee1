from dataclasses import replace
from fractions import Fraction

import msgspec
import numpy as np
import pytest

from noisefit.privacy.curator import Curator
from noisefit.privacy.query import Block, Part, Query
from noisefit.privacy.sums import exact_totals
from noisefit.privacy.units import Units

COUNT = Query(
    "count",
    Fraction(1, 10),
    ("age",),
    {"n": Block("cells", 1)},
    lambda units: {"n": Part(np.zeros(units.count))},
)


class SevenRows:
    passes = 0

    def totals(self, queries):
        self.passes += 1
        rows = Units({"age": np.ones(7), "pay": np.ones(7)}, 7)
        return [exact_totals(query, rows) for query in queries]


def test_ten_tenths_spend_the_budget_exactly_and_nothing_more_is_read():
    engine = SevenRows()
    curator = Curator(engine, Fraction(1), "add-remove")
    for _ in range(10):
        curator.answer([COUNT])
    with pytest.raises(AssertionError, match="not paid for"):
        curator.answer([replace(COUNT, cost=Fraction(1, 10**30))])
    assert engine.passes == 10


@pytest.mark.parametrize(
    ("cost", "neighbors", "columns"),
    [
        (-1, "private-columns", ("age",)),
        (0, "add-remove", ("age",)),
        (0, "add-remove", ()),
        (0, "replace", ("age",)),
        (0, "private-columns", ("age", "pay")),
    ],
)
def test_nothing_private_is_answered_for_free(cost, neighbors, columns):
    curator = Curator(SevenRows(), Fraction(1), neighbors, public=["age"])
    with pytest.raises(AssertionError, match="not paid for"):
        curator.answer([replace(COUNT, cost=Fraction(cost), columns=columns)])


def test_public_columns_are_summed_exactly_and_for_free():
    curator = Curator(SevenRows(), Fraction(0), "private-columns", public=["age"])
    (answer,) = curator.answer([replace(COUNT, cost=Fraction(0))])
    assert (answer.sums["n"].value, answer.sums["n"].noise_sd) == ([7.0], 0.0)


def test_an_answer_holds_plain_numbers_whatever_the_mechanism_computed_with():
    query = replace(COUNT, blocks={"n": Block("cells", 1, np.float64(5e3))}, rate=np.float64(1))
    (answer,) = Curator(SevenRows(), Fraction(1), "add-remove").answer([query])
    assert msgspec.json.decode(msgspec.json.encode(answer), type=type(answer)) == answer


def test_queries_on_different_samples_cannot_share_a_pass():
    with pytest.raises(AssertionError, match="share a rate"):
        Curator(SevenRows(), Fraction(1), "add-remove").answer([COUNT, replace(COUNT, rate=0.5)])
