import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from tabulating import COLUMNS, EXACT, holds, people, released

from noisefit import NoisefitError

WHOLE = {"tables": [["ill", "sex", "job", "visits"]]}
PAIRS = {"tables": [["ill", "sex"], ["job", "ill"], ["sex", "job"], ["visits", "ill"]]}
FAMILIES = {
    "binomial": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
    "gaussian": sm.families.Gaussian(),
}
pytestmark = pytest.mark.filterwarnings("ignore:cov_type not fully supported")


def oracle(data, formula, family, weights=None, groups=None):
    outcome = formula.split(" ~ ")[0]
    model = smf.glm(
        formula,
        data.assign(**{outcome: data[outcome].cat.codes}),
        family=FAMILIES[family],
        var_weights=weights,
    )
    return model.fit(
        cov_type="cluster", cov_kwds={"groups": data.index if groups is None else groups}
    )


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("ill ~ sex * job", "binomial"),
        ("visits ~ ill + job", "poisson"),
        ("visits ~ 0 + job", "gaussian"),
    ],
)
@pytest.mark.parametrize(
    ("weight", "person"), [(None, None), ("w", None), (None, "id"), ("w", "id")]
)
def test_without_noise_estimates_and_robust_errors_are_statsmodels(formula, family, weight, person):
    data = people(6000)
    analysis, privacy = (
        WHOLE | ({"weight": weight} if weight else {}),
        {"person": person} if person else {},
    )
    fit = released(data, analysis, EXACT, **privacy).fit(formula=formula, family=family)
    expected = oracle(data, formula, family, data.get(weight), data.get(person))
    np.testing.assert_allclose(fit.params, expected.params[list(fit.terms)], atol=1e-3)
    np.testing.assert_allclose(fit.bse, expected.bse[list(fit.terms)], rtol=0.01)
    np.testing.assert_allclose(fit.predict(data.head()), expected.predict(data.head()), atol=1e-3)


@pytest.mark.parametrize("family", FAMILIES)
def test_pairwise_tables_determine_a_model_with_two_covariates(family):
    data = people(6000)
    fit = released(data, PAIRS, EXACT).fit(formula="ill ~ sex + job", family=family)
    expected = oracle(data, "ill ~ sex + job", family)
    np.testing.assert_allclose(fit.params, expected.params, atol=1e-4)
    np.testing.assert_allclose(fit.bse, expected.bse, rtol=0.02)


def test_pairs_determine_a_linear_model_with_three_covariates_but_no_logistic_one():
    data, formula = people(6000), "ill ~ sex + job + visits"
    release = released(
        data, {"tables": [*PAIRS["tables"], ["visits", "sex"], ["visits", "job"]]}, EXACT
    )
    fit, expected = release.fit(formula=formula), oracle(data, formula, "gaussian")
    np.testing.assert_allclose(fit.params, expected.params, atol=1e-4)
    np.testing.assert_allclose(fit.bse, expected.bse, rtol=0.03)
    with pytest.raises(NoisefitError, match="margin sex × job × visits"):
        release.fit(formula=formula, family="binomial")


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("ill ~ sex * job", "binomial", "margin ill × sex × job"),
        ("ill ~ age", "binomial", "margin ill × age"),
        ("visits ~ ill", "binomial", "runs from 0 to 3"),
        ("job ~ ill", "binomial", "more than two levels"),
        ("ill ~ sex", "gamma", "no family"),
        ("ill ~ __import__('os')", "binomial", "can't be read"),
    ],
)
def test_a_model_that_the_tables_do_not_determine_is_refused(formula, family, message):
    with pytest.raises(NoisefitError, match=message):
        released(people(100), PAIRS).fit(formula=formula, family=family)


@pytest.mark.parametrize("epsilon", [1, 1e4])
@pytest.mark.parametrize("family", FAMILIES)
def test_an_empty_level_leaves_only_its_own_term_unbounded(family, epsilon):
    data, columns = people(6000), COLUMNS | {"job": {"levels": ["shop", "farm", "mill", "judge"]}}
    expected = oracle(data, "ill ~ sex + job", family).params
    for seed in range(6):
        release = released(data, PAIRS, epsilon, seed, columns)
        fit = release.fit(formula="ill ~ sex + job", family=family)
        assert np.isinf(fit.bse).tolist() == [False] * 4 + [True]
        assert (np.abs(fit.params - expected) / fit.bse).max() < 3


def test_terms_that_repeat_each_other_are_unbounded():
    fit = released(people(3000), PAIRS).fit(formula="ill ~ sex + job + I(job == 'farm')")
    assert np.isinf(fit.bse).tolist() == [False, False, True, False, True]


@pytest.mark.parametrize(("rows", "epsilon"), [(300, 1), (3000, 0.2)])
def test_intervals_cover_where_noise_dominates(rows, epsilon):
    population, rng = people(20_000), np.random.default_rng(0)
    truth = oracle(population, "ill ~ sex + job", "binomial").params
    fits = [
        released(population.sample(rows, replace=True, random_state=rng), PAIRS, epsilon, seed).fit(
            formula="ill ~ sex + job", family="binomial"
        )
        for seed in range(100)
    ]
    assert np.mean([holds(fit, truth) for fit in fits]) >= 0.935
    assert np.mean([np.isfinite(fit.bse) for fit in fits]) > (0.9 if rows > 300 else 0)
