"""The adaptive regression against statsmodels and against known truths."""

import json

import numpy as np
import pandas as pd
import pytest
from distributions import holds, released
from regressing import (
    FAMILIES,
    NORMAL,
    TRUTH,
    assert_matches,
    columns_for,
    private_fit,
    reference_fit,
    sample,
)

import noisefit as nf
from noisefit.inference.regression import dispersion
from noisefit.steward.mechanisms import regression

FORMULA = "y ~ x + z + g"
ACS = {
    "PINCP": {"min": -20000, "max": 2000000, "missing": ["N"]},
    "AGEP": {"min": 0, "max": 99},
    "EDU": {"min": 1, "max": 12, "missing": ["N"]},
    "SEX": {"levels": [1, 2]},
    "RAC1P": {"levels": list(range(1, 10))},
}


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("formula", [FORMULA, "y ~ 1", "y ~ 0 + g", "y ~ x * g + I(z ** 2)"])
def test_with_little_noise_the_fit_is_statsmodels(family, formula):
    data, columns = sample(family, 6000), columns_for(family)
    fit = private_fit(data, columns, formula, family, epsilon=500)
    assert_matches(fit, reference_fit(data, columns, formula, family))


@pytest.mark.parametrize("family", FAMILIES)
def test_with_little_noise_weighted_and_clustered_errors_are_statsmodels(family):
    rng, data = np.random.default_rng(1), sample(family, 9000)
    data = data.assign(id=range(len(data))).iloc[rng.integers(len(data), size=20_000)]
    data = data.assign(w=rng.uniform(1, 30, len(data)), z=data.z + rng.normal(0, 0.3, len(data)))
    columns = columns_for(family) | {"w": {"min": 0, "max": 1000}}
    for options in ({"weight": "w"}, {"person": "id"}, {"weight": "w", "person": "id"}):
        fit = private_fit(data, columns, FORMULA, family, epsilon=500, **options)
        assert_matches(fit, reference_fit(data, columns, FORMULA, family, **options))
    assert "Strata and clusters aren't modelled" in " ".join(fit.notes)


def test_a_top_coded_mean_keeps_its_whole_variance():
    values = np.minimum(np.random.default_rng(0).lognormal(0, 1, 10_000), 3)
    fit = private_fit({"y": values}, {"y": {"min": 0, "max": 3}}, "y ~ 1", epsilon=500)
    assert fit.bse.iloc[0] == pytest.approx(values.std() / 100, rel=0.005)


def test_incomplete_rows_and_those_outside_where_count_for_nothing():
    data, columns = sample("gaussian", 12_000), columns_for("gaussian")
    data.loc[::2, "z"] = np.nan
    fit = private_fit(data, columns, FORMULA, epsilon=500, where="x > 0")
    assert_matches(fit, reference_fit(data[data.x > 0], columns, FORMULA))


@pytest.mark.parametrize("family", FAMILIES)
def test_pilots_on_a_sample_of_a_sorted_table_lead_to_the_same_fit(family, monkeypatch):
    for name, value in [("WORTH_SAMPLING", 1), ("MARGIN_SAMPLE", 3000), ("PILOT_SAMPLE", 5000)]:
        monkeypatch.setattr(regression, name, value)
    data, columns = sample(family, 60_000).sort_values("y"), columns_for(family)
    release = released(data, columns, {"formula": FORMULA, "family": family}, 500)
    assert release.released().last("pilot").rate < 0.5
    assert_matches(release.fit(), reference_fit(data, columns, FORMULA, family))


@pytest.mark.parametrize(
    ("family", "n", "neighbors"),
    [*((family, 4000, "add-remove") for family in FAMILIES), ("gaussian", 4000, "replace")],
)
def test_intervals_cover_where_noise_is_most_of_the_variance(family, n, neighbors):
    """Non-private intervals about the same estimates cover under 85% here."""
    columns, covered, naive = columns_for(family), [], []
    errors = reference_fit(sample(family, n), columns, FORMULA, family).bse.to_numpy()
    for seed in range(50):
        data = sample(family, n, seed)
        fit = private_fit(data, columns, FORMULA, family, 0.7, seed, neighbors=neighbors)
        covered.append(holds(fit.bounds(), TRUTH))
        naive.append(abs(fit.estimate - TRUTH) < 1.96 * errors)
    assert np.mean(covered) > 0.91 > 0.87 > np.mean(naive)


def test_intervals_are_nearly_as_narrow_as_non_private_ones():
    data, columns = sample("binomial", 10_000), columns_for("binomial")
    fit = private_fit(data, columns, FORMULA, "binomial")
    ratios = fit.bse / reference_fit(data, columns, FORMULA, "binomial").bse
    assert ratios.between(0.95, 1.3).all()
    assert fit.noise_share.mean() == pytest.approx(1 - (ratios**-2).mean(), abs=0.08)


def test_a_power_law_mean_is_covered():
    """With no allowance and a radius at the visible edge, this covers about 70%."""
    covered = []
    for seed in range(150):
        values = np.random.default_rng(seed).pareto(2.2, 10_000)
        fit = private_fit({"y": values}, {"y": {"min": 0, "max": 1e6}}, "y ~ 1", seed=seed)
        covered.append(holds(fit.bounds(), 1 / 1.2))
    assert np.mean(covered) > 0.9


def test_a_clip_of_one_holds_a_group_too_small_to_see():
    values = np.random.default_rng(0).normal(size=10_000)
    values[:5] = 1000
    table, columns = {"y": values}, {"y": {"min": -1000, "max": 1000}}
    learnt, whole = (private_fit(table, columns, "y ~ 1", **more) for more in ({}, {"clip": 1}))
    assert not holds(learnt.bounds(), values.mean()).any()
    assert "assumes that no group of under about 18 rows" in " ".join(learnt.notes)
    assert holds(whole.bounds(), values.mean()).all()
    assert "nothing is assumed of the tail" in " ".join(whole.notes)


def test_a_small_clip_widens_the_interval_by_what_it_cuts_off():
    values = np.random.default_rng(0).exponential(size=10_000)
    fit = private_fit({"y": values}, {"y": {"min": 0, "max": 100}}, "y ~ 1", clip=0.01)
    assert fit.params.iloc[0] < 0.95
    assert holds(fit.bounds(), 1.0).all()


def test_a_clip_is_refused_with_person():
    with pytest.raises(nf.NoisefitError, match="any number of rows"):
        private_fit(None, {"y": NORMAL}, "y ~ 1", clip=1, person="id")


@pytest.mark.parametrize(("family", "expected"), [("gaussian", 1.3), ("gamma", 1 / 3)])
@pytest.mark.parametrize("options", [{}, {"weight": "w"}])
def test_dispersion_is_the_mean_squared_residual(family, expected, options):
    data = sample(family, 20_000).assign(w=np.tile([1.0, 9.0], 10_000))
    columns = columns_for(family) | {"w": {"min": 0, "max": 10}}
    release = released(data, columns, {"formula": FORMULA, "family": family, **options}, 50)
    assert dispersion(release.released()) == pytest.approx(expected, rel=0.05)


def test_the_command_line_lands_near_statsmodels_on_the_acs(shared, cli, tmp_path):
    """Unseeded. At six standard errors, twelve terms raise a false alarm once in ten million."""
    formula, source = "I(PINCP > 50000) ~ AGEP + EDU + SEX + RAC1P", shared / "data/acs/acs.csv"
    lines = ["[privacy]", "epsilon = 1.0", "delta = 1e-6"]
    for name, column in ACS.items():
        lines += [f"[columns.{name}]", *(f"{k} = {json.dumps(v)}" for k, v in column.items())]
    lines += ["[analyses.rich]", f'formula = "{formula}"', 'family = "binomial"']
    (tmp_path / "plan.toml").write_text("\n".join(lines))
    assert cli("release", source, "plan.toml", "-o", "release.json").returncode == 0
    found = pd.DataFrame(json.loads(cli("fit", "release.json", "--format", "json").stdout))
    found = found.set_index("term").dropna(subset="std_error")
    reference = reference_fit(pd.read_csv(source, na_values="N"), ACS, formula, "binomial")
    assert {"Intercept", "AGEP", "EDU", "SEX[T.2]", "RAC1P[T.2]"} <= set(found.index)
    assert (abs(found.estimate - reference.params[found.index]) < 6 * found.std_error).all()
