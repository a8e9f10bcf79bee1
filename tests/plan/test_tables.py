from datetime import date
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tabulating import plan_of

from noisefit import NoisefitError
from noisefit.plan.junction import junction_tree


@pytest.mark.parametrize(
    ("analysis", "message"),
    [
        ({"tables": []}, "lists the columns"),
        ({"tables": [["sex", "sex"]]}, "repeats a column"),
        ({"tables": [["sex", "ill"], ["ill", "sex"]]}, "listed twice"),
        ({"tables": [["sexx"]]}, 'Did you mean "sex"'),
        ({"tables": [["age"]]}, "needs at least two bins"),
        ({"tables": [["age"]], "bins": {"age": [0, 50, 50, 99]}}, "not increasing"),
        ({"tables": [["age"]], "bins": {"age": [0, 50, float("inf")]}}, "finite"),
        ({"tables": [["age"]], "bins": {"age": [18, 50, 99]}}, "Every value needs a bin"),
        ({"tables": [["sex"]], "bins": {"sex": [0, 1, 2]}}, "not a numeric column"),
        ({"quantiles": [50], "of": "age"}, "above 0 and below 1"),
        ({"quantiles": [0.5, 0.5], "of": "age"}, "twice"),
        ({"quantiles": [0.5], "of": "sex"}, "has levels"),
    ],
)
def test_a_plan_that_cannot_work_is_refused_with_its_reason(analysis, message):
    with pytest.raises(NoisefitError, match=message):
        plan_of(analysis)


def test_bins_of_dates_are_labelled_as_dates():
    edges = [date(2020, 1, 1), date(2021, 1, 1), date(2021, 12, 31)]
    columns = {"day": {"min": edges[0], "max": edges[-1]}}
    plan = plan_of({"tables": [["day"]], "bins": {"day": edges}}, columns=columns)
    labels = plan.analyses["it"].categories(plan.columns)["day"].levels
    assert labels == ("[2020-01-01, 2021-01-01)", "[2021-01-01, 2021-12-31]")


def test_a_tree_that_is_too_large_is_refused_with_the_plan():
    columns = {f"c{at}": {"levels": list(range(10))} for at in range(20)}
    plan_of({"tables": [[name, "c0"] for name in list(columns)[1:]]}, columns=columns)
    with pytest.raises(NoisefitError, match="junction tree"):
        plan_of({"tables": list(combinations(columns, 2))}, columns=columns)


@given(st.lists(st.lists(st.sampled_from("abcdefgh"), min_size=1, max_size=3), min_size=1))
def test_the_tree_holds_every_table_and_has_the_running_intersection_property(tables):
    sizes = {name: 2 + ord(name) % 3 for table in tables for name in table}
    tree, seen = junction_tree(tables, sizes), set()
    assert all(any(set(table) <= set(clique.columns) for clique in tree) for table in tables)
    for clique in tree:
        assert seen.isdisjoint(clique.own)
        assert set(clique.separator) <= set(tree[clique.parent].columns) & seen
        seen.update(clique.own)
