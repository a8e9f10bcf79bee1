import io
import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import noisefit as nf
from noisefit.demo import acs, unpack
from noisefit.rehearsal import stage

ROWS = acs()[:6000].assign(home=np.arange(6000) // 3)
COLUMNS = {
    "age": {"min": 18, "max": 99},
    "income": {"min": 0, "max": 300_000},
    "married": {"levels": ["no", "yes"]},
}
EVERY_KIND = {
    "model": {"formula": "married ~ age", "family": "binomial"},
    "ages": {"distribution": "normal", "of": "age"},
    "pay": {"quantiles": [0.4], "of": "income"},
    "cells": {"tables": [["married", "age"]], "bins": {"age": [18, 50, 99]}},
}


def plan_of(analyses=None, columns=COLUMNS, **privacy):
    return {
        "privacy": {"epsilon": 1.0, "delta": 1e-6, **privacy},
        "columns": columns,
        "analyses": analyses or {"cells": {"tables": [["married"]]}},
    }


@pytest.mark.parametrize("privacy", [{}, {"person": "home"}])
def test_every_kind_covers_and_nears_the_nonprivate_width(privacy):
    plan = plan_of(EVERY_KIND, **privacy)
    found = nf.rehearse(ROWS, plan, epsilon=50, n=4000, trials=40, seed=1).tidy()
    assert found.analysis.unique().tolist() == list(EVERY_KIND)
    assert found.coverage.min() >= 0.8
    assert found.unbounded.max() == 0
    assert found.ratio[found.analysis != "pay"].between(0.9, 1.2).all()


def test_a_regression_on_public_covariates_is_rehearsed():
    columns = COLUMNS | {"age": COLUMNS["age"] | {"public": True}}
    plan = plan_of({"model": EVERY_KIND["model"]}, columns, neighbors="private-columns")
    found = nf.rehearse(ROWS, plan, n=3000, trials=30, seed=1).tidy()
    assert found.coverage.min() >= 0.8
    assert found.ratio.between(0.9, 1.5).all()


def test_intervals_that_miss_are_counted(monkeypatch):
    honest = stage.fit_released

    def overconfident(released, **options):
        fit = honest(released, **options)
        return replace(fit, rules={}, covariance=fit.covariance / 9)

    monkeypatch.setattr(stage, "fit_released", overconfident)
    plan = plan_of({"share": {"distribution": "bernoulli", "of": "married"}})
    found = nf.rehearse(ROWS, plan, trials=200, seed=1).tidy()
    assert found.coverage[0] == pytest.approx(1 - 2 * stats.norm.sf(1.96 / 3), abs=0.1)


def test_the_noise_is_as_large_as_a_real_releases():
    plan = plan_of(epsilon=0.05)
    real = np.median([np.diff(nf.release(ROWS, plan).fit().bounds())[0] for _ in range(15)])
    found = nf.rehearse(ROWS, plan, trials=300, seed=1).tidy()
    # A real width varies by 2%, so the median of 15 is off by 10% far less than once in 1e6.
    assert found.width[0] == pytest.approx(real, rel=0.1)
    assert found.ratio[0] > 1.5
    assert 0.91 < found.coverage[0] < 0.985  # without the noise it would be 1


def test_a_hopeless_budget_is_unbounded_for_every_kind():
    found = nf.rehearse(ROWS, plan_of(EVERY_KIND), epsilon=0.01, n=50, trials=5).tidy()
    assert (found.unbounded == 1).all()
    assert np.isinf(found.width).all()


def test_a_seed_fixes_the_result_whatever_else_is_rehearsed():
    def run(seed, n):
        return nf.rehearse(ROWS, plan_of(EVERY_KIND), n=n, trials=2, seed=seed).tidy()

    alone, among = run(3, 140_000), run(3, [900, 140_000])
    pd.testing.assert_frame_equal(
        alone, among[among.n > 900].reset_index(drop=True), check_exact=True
    )
    assert not among[among.n == 900].equals(run(4, 900))


def test_nothing_is_spent_and_no_noisy_answer_is_kept(tmp_path):
    plan = plan_of(ledger=tmp_path / "a.ledger", total={"epsilon": 1, "delta": 1e-6})
    rehearsal = nf.rehearse(ROWS, plan, epsilon=[1, 5], trials=3)
    assert list(tmp_path.iterdir()) == []
    assert not hasattr(rehearsal, "save")
    assert b"Measurement" not in pickle.dumps(rehearsal.outcomes)


def test_the_least_epsilon_is_just_enough():
    rehearsal = nf.rehearse(ROWS, plan_of(), trials=9)
    least = rehearsal.least_epsilon(0.04, term="married[yes]")
    widths = nf.rehearse(ROWS, plan_of(), epsilon=[least * 0.85, least], trials=9).tidy().width
    assert widths[1] > 0.04 >= widths[3]
    assert rehearsal.least_epsilon(ratio=1.1) > least
    assert rehearsal.least_epsilon(0.001) == np.inf
    for bad in ({}, {"width": -1}, {"width": 1, "term": "x"}, {"ratio": 2, "n": 7}):
        with pytest.raises(nf.NoisefitError):
            rehearsal.least_epsilon(**bad)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("settings", [{}, {"epsilon": [0.001, 1]}, {"n": [3, 900]}, {"n": 3}])
def test_each_shape_of_rehearsal_has_a_plot_and_a_progress_count(settings):
    told = []
    plan = plan_of({r"$\no$": {"tables": [["married"]]}})
    rehearsal = nf.rehearse(ROWS, plan, trials=2, progress=lambda *a: told.append(a), **settings)
    assert [done for _, done, _ in told] == list(range(1, told[0][2] + 1))
    ax = Figure(layout="constrained").add_subplot()
    assert rehearsal.plot(ax) is ax
    ax.figure.savefig(io.BytesIO())


@pytest.mark.parametrize(
    "options",
    [
        *({"n": bad} for bad in (0, 2.5, "9", [], np.inf, 10**12)),
        *({"epsilon": bad} for bad in (0, np.nan, "1")),
        {"trials": 0},
        {"seed": -1},
        {"interval": "walt"},
    ],
)
def test_a_bad_setting_is_refused(options):
    with pytest.raises(nf.NoisefitError):
        nf.rehearse(ROWS, plan_of(), **options)


def test_a_table_with_nothing_to_resample_is_refused():
    with pytest.raises(nf.NoisefitError, match="no rows"):
        nf.rehearse(ROWS[:0], plan_of())
    with pytest.raises(nf.NoisefitError, match="No row counts"):
        nf.rehearse(ROWS.assign(married=None), plan_of())


def test_the_command_prints_records_and_touches_no_ledger(cli, tmp_path):
    folder = unpack(tmp_path / "demo")
    files = folder / "acs.csv", folder / "plan.toml"
    done = cli("rehearse", *files, "--trials=2", "--seed=5", "--format=json", "--plot=a.svg")
    assert json.loads(done.stdout) == nf.rehearse(*files, trials=2, seed=5).records()
    assert (tmp_path / "a.svg").exists()
    assert not list(tmp_path.rglob("*ledger*"))


def test_the_command_refuses_a_misspelt_goal_before_any_trial(cli, tmp_path):
    folder = unpack(tmp_path / "demo")
    done = cli("rehearse", folder / "acs.csv", folder / "plan.toml", "--width=1", "--term=agee")
    assert (done.returncode, done.stdout) == (2, "")
    assert 'Did you mean "age"' in done.stderr
