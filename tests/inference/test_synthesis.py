from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from tabulating import EXACT, holds, people, released

import noisefit as nf

LOOP = {"tables": [["ill", "sex"], ["job", "ill"], ["sex", "job"]]}


def test_copies_have_the_plans_names_levels_and_types_and_follow_their_seed():
    analysis = {"tables": [["visits", "age"], ["sex"]], "bins": {"age": [0, 18, 99]}}
    release = released(people(1000), analysis, EXACT)
    first, second = release.synthesize("it", copies=2, seed=1)
    assert {name: list(first[name].cat.categories) for name in first} == {
        "visits": [0, 1, 2, 3],
        "age": ["[0, 18)", "[18, 99]"],
        "sex": ["male", "female"],
    }
    assert len(first) == 1000
    assert not first.equals(second)
    assert first.equals(release.synthesize(copies=1, seed=1)[0])


@pytest.mark.parametrize(
    ("weight", "privacy"), [({}, {}), ({"weight": "w"}, {}), ({}, {"person": "id"})]
)
def test_combining_recovers_the_releases_own_standard_error(weight, privacy):
    release = released(people(3000), LOOP | weight, 2.0, **privacy)
    copies = release.synthesize(copies=300, rows=10_000, seed=0)
    shares = np.array([(copy.sex == "female").mean() for copy in copies])
    found, expected = nf.combine(shares, shares * (1 - shares) / 10_000), release.fit(table="sex")
    assert found.bse.iloc[0] == pytest.approx(expected.bse.iloc[1], rel=0.15)
    simulation_error = shares.std() / len(shares) ** 0.5
    assert abs(found.params.iloc[0] - expected.params.iloc[1]) < 4 * simulation_error


def test_a_log_odds_ratio_covers_when_combined_and_not_when_one_copy_is_taken_as_real():
    def log_odds_ratio(frame):
        cells = np.bincount(2 * frame.ill.cat.codes + frame.sex.cat.codes)
        return np.log(cells) @ [1, -1, -1, 1], np.sum(1 / cells)

    population, combined, naive = people(20_000), [], []
    truth, _ = log_odds_ratio(population)
    for seed in range(60):
        release = released(
            population.sample(2000, replace=True, random_state=seed), LOOP, 0.3, seed
        )
        estimates, variances = zip(
            *map(log_odds_ratio, release.synthesize(copies=15, seed=seed)), strict=True
        )
        combined.append(holds(nf.combine(estimates, variances), truth))
        naive.append(abs(estimates[0] - truth) < 1.96 * variances[0] ** 0.5)
    assert np.mean(naive) < 0.7
    assert np.mean(combined) >= 0.9


def test_twenty_columns_with_pairwise_tables_keep_their_pairs():
    rng = np.random.default_rng(0)
    walk = pd.DataFrame(rng.integers(2, size=(20_000, 20)).cumsum(axis=1) % 8).add_prefix("c")
    tables = [*pairwise(walk), *zip(walk, list(walk)[2:], strict=False)]
    columns = {name: {"levels": list(range(8))} for name in walk}
    copy = released(walk, {"tables": tables}, 10, 0, columns).synthesize(copies=1, seed=0)[0]
    assert np.mean(np.diff(copy.astype(int), axis=1) % 8 <= 1) > 0.99


@pytest.mark.parametrize(
    ("formula", "family", "refit"),
    [
        (
            "ill ~ age + sex",
            "binomial",
            lambda c: smf.logit("ill.cat.codes ~ age + sex", c).fit(disp=0),
        ),
        ("log(w) ~ age + ill", "gaussian", lambda c: smf.ols("np.log(w) ~ age + ill", c).fit()),
        ("age ~ sex", "poisson", lambda c: smf.poisson("age ~ sex", c).fit(disp=0)),
    ],
)
def test_copies_from_a_regression_give_back_its_estimates_and_errors(formula, family, refit):
    columns = {"w": {"min": 1, "max": 20}, "age": {"min": 0, "max": 99}}
    columns |= {"ill": {"levels": ["no", "yes"]}, "sex": {"levels": ["male", "female"]}}
    release = released(people(3000), {"formula": formula, "family": family}, 3, 0, columns)
    copies = release.synthesize(copies=40, covariates=people(8000, seed=1), seed=0)
    found, expected = nf.combine(map(refit, copies)), release.fit()
    order = [found.terms.index(term) for term in expected.terms]
    assert (np.abs(found.estimate[order] - expected.estimate) < 0.6 * expected.bse).all()
    np.testing.assert_allclose(found.bse.iloc[order], expected.bse, rtol=0.4)


@pytest.mark.parametrize(
    ("analysis", "options", "message"),
    [
        (LOOP, {"copies": 0}, "copies must be"),
        (LOOP, {"rows": 2.5}, "rows must be"),
        (LOOP, {"seed": 0.0}, "seed must be"),
        (LOOP, {"rows": 10**11}, "too many to hold"),
        (LOOP, {"covariates": 1}, "no option"),
        ({"quantiles": [0.5], "of": "age"}, {}, "whole rows"),
        ({"formula": "age ~ sex"}, {}, "rows of sex"),
    ],
)
def test_mistakes_are_named(analysis, options, message):
    with pytest.raises(nf.NoisefitError, match=message):
        released(people(3000), analysis, 5).synthesize(**options)
