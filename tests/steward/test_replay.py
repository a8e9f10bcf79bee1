"""The replay audit (arXiv 2602.17454), on the real mechanisms.

A release is run on one table. It is then run on a neighbour, but answered with the first table's
sums and noise. Every query and the file must be identical, and each true sum must lie within its
sensitivity of the first table's. Anything learnt outside a paid, bounded sum breaks one of these.
"""

from contextlib import nullcontext
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from auditing import (
    ANALYSES,
    COLUMNS,
    LeakError,
    as_lists,
    on_every_row,
    plan_of,
    squared_distance,
    table,
    transcript,
)
from forms import kernels_in
from hypothesis import given, settings
from hypothesis import strategies as st

from noisefit.plan.document import KINDS, Plan
from noisefit.privacy import sums
from noisefit.privacy.accounting import cost_of
from noisefit.privacy.curator import squared_sensitivity
from noisefit.privacy.grid import Gridded
from noisefit.steward import run
from noisefit.steward.engines import choice, threads
from noisefit.steward.engines.local import LocalEngine
from noisefit.steward.mechanisms.persons import Mass
from noisefit.tabular.sources import pieces

NUMBERS = [name for name, column in COLUMNS.items() if "min" in column]
USUAL = table().dropna().iloc[0].to_dict() | {"id": 0}
HIGHEST = USUAL | dict.fromkeys(NUMBERS, 1e308) | {"ill": "no"}
LOWEST = USUAL | dict.fromkeys(NUMBERS, -np.inf) | {"w": 100, "age": 18, "ill": "yes"}
AWKWARD = {
    "highest": [HIGHEST],
    "lowest": [LOWEST],
    "missing": [dict.fromkeys(USUAL) | dict.fromkeys(NUMBERS, np.nan) | {"id": 0}],
    "only judge": [USUAL | {"job": "judge"}],
    "10,000 rows": [HIGHEST, LOWEST, USUAL, USUAL] * 2500,
}
SETTINGS = {
    "add-remove": {},
    "replace": {"neighbors": "replace"},
    "person": {"person": "id"},
    "replace a person": {"neighbors": "replace", "person": "id"},
}
PUBLIC = {"neighbors": "private-columns", "public": ("age", "job")}
EVERY_SETTING = SETTINGS | {"public": PUBLIC, "public, person": PUBLIC | {"person": "id"}}
cell = st.sampled_from([np.nan, np.inf, -np.inf, 1e308, 0, 1, 50, 99, -5000, 1e6]) | st.floats()
any_row = st.fixed_dictionaries(
    dict.fromkeys(NUMBERS, cell)
    | {name: st.sampled_from([*COLUMNS[name]["levels"], None]) for name in ("ill", "job")}
    | {"id": st.just(0)}
)


def with_unit(rows, unit):
    """In the middle, so that the rows after it move within their batch."""
    half = len(rows) // 2
    extra = [pd.DataFrame(unit).astype(dict.fromkeys(NUMBERS, float))] if unit else []
    return pd.concat([rows[:half], *extra, rows[half:]], ignore_index=True)


def audit(plan, rows):
    replaces = plan["privacy"].get("neighbors") == "replace"
    first = transcript(with_unit(rows, [LOWEST] if replaces else []), plan)
    for unit in AWKWARD.values():
        if len(unit) == 1 or "person" in plan["privacy"]:
            transcript(with_unit(rows, unit), plan, first)
    return first


@pytest.fixture(scope="module", params=EVERY_SETTING)
def recorded(request):
    """Every kind's real queries, with enough budget for the mechanisms to take all their steps."""
    plan = Plan(plan_of(epsilon=30, **EVERY_SETTING[request.param]))
    return plan, transcript(table(), plan).queries


@pytest.mark.parametrize("setting", SETTINGS)
def test_every_kind_passes_the_replay_audit(setting):
    labels = {
        query.label for query in audit(plan_of(epsilon=30, **SETTINGS[setting]), table()).queries
    }
    assert {"count", "final", "statistic", "tables"} <= labels


@pytest.mark.parametrize("setting", ["add-remove", "person"])
def test_an_empty_table_passes_the_replay_audit(setting):
    audit(plan_of(**SETTINGS[setting]), table()[:0])


@pytest.mark.parametrize("unit", [{}, {"person": "id"}])
def test_public_columns_pass_the_replay_audit(unit):
    plan = plan_of(epsilon=30, **PUBLIC, **unit)
    kept = {name: USUAL[name] for name in ("age", "job")}
    first = transcript(with_unit(table(), [LOWEST | kept]), plan)
    assert "sufficient" in {query.label for query in first.queries}
    for name in ("highest", "missing"):
        transcript(with_unit(table(), [AWKWARD[name][0] | kept]), plan, first)


def test_rounds_on_a_sample_pass_the_replay_audit(monkeypatch):
    def with_fixed_keys(data, plan, progress):
        return nullcontext(choice.engine_for(data, plan, rng=np.random.default_rng(0)))

    monkeypatch.setattr(run, "opened_engine", with_fixed_keys)
    rows, plan = table(200_000), plan_of("linear", "logistic")
    first = transcript(rows, plan)
    assert any(query.rate < 1 for query in first.queries)
    for unit in (HIGHEST, LOWEST):  # last, so that every other row keeps its key
        transcript(pd.concat([rows, pd.DataFrame([unit])]), plan, first)


def skip_the_mechanisms_clip(patch):
    on_grid = sums.on_grid
    patch.setattr(
        sums, "on_grid", lambda block, part, *rest: on_grid(block, replace(part, scale=1.0), *rest)
    )
    patch.setattr(Mass, "clipped", lambda mass, units: (mass.weights(units), np.zeros(units.count)))


def skip_the_clip(patch):
    skip_the_mechanisms_clip(patch)
    patch.setattr(Gridded, "shrunk", lambda self, factors: self)


def publish_the_row_count(patch):
    measured = run._measured

    def leaky(data, plan, progress):
        contents = measured(data, plan, progress)
        next(iter(contents.analyses.values()))[-1].settings["rows"] = float(len(data))
        return contents

    patch.setattr(run, "_measured", leaky)


def take_a_bound_from_the_data(patch):
    def leaky(data, plan, progress):
        document = plan.to_dict()
        for name in NUMBERS:
            document["columns"][name]["max"] = min(data[name].max(), COLUMNS[name]["max"])
        vars(plan).update(vars(Plan(document)))
        return nullcontext(choice.engine_for(data, plan))

    patch.setattr(run, "opened_engine", leaky)


@pytest.mark.parametrize("name", ["linear", "rate", "quantiles", "weighted tables"])
@pytest.mark.parametrize(
    ("plant", "finding"),
    [
        (skip_the_clip, "more than its sensitivity"),
        (publish_the_row_count, "the release depends"),
        (take_a_bound_from_the_data, "depends on the rows"),
    ],
)
def test_the_audit_catches_a_planted_fault(monkeypatch, plant, finding, name):
    plant(monkeypatch)
    with pytest.raises(LeakError, match=finding):
        audit(plan_of(name, person="id"), table())


def test_a_mechanism_that_forgets_to_clip_is_held_by_the_core(monkeypatch):
    skip_the_mechanisms_clip(monkeypatch)
    audit(plan_of("linear", "rate", "quantiles", "weighted tables", person="id"), table())


def test_the_costs_add_to_at_most_the_budget(recorded):
    plan, queries = recorded
    spent = sum(query.cost for query in queries)
    assert isinstance(spent, Fraction)
    assert 0.9 < spent / cost_of(plan.privacy.epsilon, plan.privacy.delta) <= 1


@settings(max_examples=12)
@given(st.lists(any_row, min_size=1, max_size=3), st.lists(any_row, min_size=1, max_size=3))
def test_any_unit_moves_every_real_sum_by_at_most_its_sensitivity(recorded, one, other):
    (plan, queries), rest = recorded, table(9)
    most = None if plan.privacy.person else 1
    if plan.privacy.neighbors == "private-columns":
        other = [other[0] | {name: row[name] for name in PUBLIC["public"]} for row in one]
    other = [] if plan.privacy.neighbors == "add-remove" else other[:most]
    first, second = (on_every_row(queries, with_unit(rest, u), plan) for u in (one[:most], other))
    for query, ours, theirs in zip(queries, first, second, strict=True):
        allowed = squared_sensitivity(query, plan.privacy.neighbors) if query.cost else 0
        assert squared_distance(query, ours, theirs) <= allowed


def test_real_sums_are_identical_under_any_order_batch_size_and_threads(recorded, monkeypatch):
    (plan, queries), rows = recorded, with_unit(table(60), [HIGHEST, LOWEST, USUAL])
    expected = list(map(as_lists, on_every_row(queries, rows, plan)))
    for size, workers in [(1, 1), (7, 4), (33, 2)]:
        shuffled, layout = rows.sample(frac=1, random_state=size), choice.layout_of(plan)
        parts = [shuffled[at : at + size] for at in range(0, len(rows), size)]
        monkeypatch.setattr(threads.os, "cpu_count", lambda workers=workers: workers)
        monkeypatch.setattr(sums, "CHUNK_UNITS", size)
        engine = LocalEngine(
            lambda parts=parts, layout=layout: (p for part in parts for p in pieces(part, layout)),
            people=layout.person is not None,
        )
        assert list(map(as_lists, on_every_row(queries, None, plan, engine))) == expected


def test_real_sums_are_identical_in_both_forms_of_the_kernels(recorded):
    (plan, queries), rows = recorded, with_unit(table(1500, seed=1), [HIGHEST, LOWEST, USUAL])
    found = {}
    for form in ("numpy", "compiled"):
        with kernels_in(form):
            found[form] = list(map(as_lists, on_every_row(queries, rows, plan)))
    assert found["numpy"] == found["compiled"]


def test_the_audits_plan_holds_every_kind():
    plan = Plan(plan_of(*ANALYSES))
    assert {type(analysis) for analysis in plan.analyses.values()} >= set(KINDS.values())
