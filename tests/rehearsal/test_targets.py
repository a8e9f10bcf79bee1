import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from formulaic import model_matrix
from numpy.testing import assert_allclose
from scipy import stats

import noisefit as nf
from noisefit.demo import acs
from noisefit.rehearsal.population import population_of, resampled
from noisefit.rehearsal.targets import target_of

ROWS = acs().dropna().sample(3000, random_state=2).reset_index(drop=True)
ROWS = ROWS.assign(home=ROWS.age * 7 + ROWS.index % 7, pay=ROWS.income.clip(100, 200_000))
ROWS = ROWS.assign(year=ROWS.age + 1950, twice=2 * ROWS.age)
COLUMNS = {
    "pay": {"min": 100, "max": 200_000},
    "age": {"min": 0, "max": 99},
    "twice": {"min": 0, "max": 200},
    "year": {"min": 1900, "max": 2100},
    "children": {"min": 0, "max": 20},
    "weight": {"min": 0, "max": 9999},
    "sex": {"levels": ["female", "male"]},
}
FAMILIES = {
    "gaussian": ("pay", sm.families.Gaussian()),
    "binomial": ("I(pay > 50000)", sm.families.Binomial()),
    "poisson": ("children", sm.families.Poisson()),
    "gamma": ("pay", sm.families.Gamma(sm.families.links.Log())),
}
CLUSTERED = {"cov_type": "cluster", "cov_kwds": {"groups": ROWS.home, "use_correction": False}}
pytestmark = pytest.mark.filterwarnings("ignore:cov_type not fully supported")


def plan_of(analysis, **privacy):
    budget = {"epsilon": 1, "delta": 1e-6, **privacy}
    return nf.Plan(privacy=budget, columns=COLUMNS, analyses={"a": analysis})


def found(analysis, rows=ROWS, **privacy):
    """The true values, and their standard errors in a table of this size."""
    plan = plan_of(analysis, **privacy)
    target = target_of("a", plan, population_of(rows, plan))
    width = np.diff(target.bounds(target.units, 0.05)).ravel()
    terms = list(target.terms)
    return pd.Series(target.values, terms), pd.Series(width / 2 / stats.norm.isf(0.025), terms)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("is_survey", [False, True])
def test_a_regression_is_statsmodels_with_robust_errors(family, is_survey):
    outcome, theirs = FAMILIES[family]
    analysis = {"formula": f"{outcome} ~ sex * age + I(age ** 2)", "family": family}
    y, x = model_matrix(analysis["formula"], ROWS)
    model = sm.GLM(y.astype(float), x, theirs, var_weights=ROWS.weight if is_survey else None)
    model = model.fit(tol=1e-13, **(CLUSTERED if is_survey else {"cov_type": "HC0"}))
    if is_survey:
        values, errors = found(analysis | {"weight": "weight"}, person="home")
    else:
        values, errors = found(analysis)
    assert_allclose(values, model.params, rtol=1e-5)
    assert_allclose(errors, model.bse, rtol=1e-5)


def test_a_covariate_far_from_zero_loses_no_precision():
    near, _ = found({"formula": "pay ~ age + I(age ** 2)"})
    far, _ = found({"formula": "pay ~ year + I(year ** 2)"})
    assert far.iloc[2] == pytest.approx(near.iloc[2], rel=1e-8)


def test_only_collinear_or_separated_terms_lack_a_value():
    values, _ = found({"formula": "pay ~ age + twice + sex"})
    assert values.isna().tolist() == [False, True, True, False]
    rows = ROWS.assign(children=ROWS.children * (ROWS.sex == "female"))
    values, _ = found({"formula": "children ~ sex", "family": "poisson"}, rows)
    assert values["Intercept"] == pytest.approx(np.log(rows.children[rows.sex == "female"].mean()))
    assert np.isnan(values["sex[T.male]"])
    for formula in ("I(age > 50) ~ age", "I(age > 5) ~ sex"):
        assert found({"formula": formula, "family": "binomial"})[0].isna().all()


def test_a_distribution_has_its_likelihood_estimate_and_a_sandwich_error():
    values, errors = found({"distribution": "normal", "of": "age", "where": "age < 60"})
    ages = ROWS.age[ROWS.age < 60]
    squares = (ages - ages.mean()) ** 2
    assert_allclose(values, [ages.mean(), squares.mean()])
    assert_allclose(errors, stats.sem([ages, squares], axis=1, ddof=0), rtol=1e-5)
    shape, _, scale = stats.gamma.fit(ROWS.pay, floc=0)
    assert_allclose(found({"distribution": "gamma", "of": "pay"})[0], [shape, 1 / scale], rtol=1e-6)


def test_shares_are_weighted_means_clustered_by_person():
    analysis = {"tables": [["sex", "age"]], "bins": {"age": [0, 40, 99]}, "weight": "weight"}
    values, errors = found(analysis, person="home")
    inside = ((ROWS.sex == "male") & (ROWS.age >= 40)) * 1.0
    model = sm.WLS(inside, np.ones(len(ROWS)), ROWS.weight).fit(**CLUSTERED)
    term = "sex[male]:age[[40, 99]]"
    assert_allclose([values[term], errors[term]], [model.params.iloc[0], model.bse.iloc[0]])


def test_quantiles_are_numpys_with_the_textbook_error():
    levels = np.array([0.1, 0.5, 0.9])
    values, _ = found({"quantiles": levels, "of": "pay", "weight": "weight"})
    assert_allclose(
        values, np.quantile(ROWS.pay, levels, weights=ROWS.weight, method="inverted_cdf")
    )
    even = ROWS.assign(age=np.linspace(0, 99, len(ROWS)), home=ROWS.index, weight=3)
    for more, privacy in (({}, {}), ({"weight": "weight"}, {"person": "home"})):
        _, errors = found({"quantiles": levels, "of": "age"} | more, even, **privacy)
        assert_allclose(errors, 99 * np.sqrt(levels * (1 - levels) / len(even)), rtol=0.02)


def test_people_are_drawn_whole():
    rows = ROWS.assign(pay=ROWS.home + 100)
    population = population_of(rows, plan_of({"formula": "pay ~ age"}, person="home"))
    drawn = resampled(population, 700, np.random.default_rng(0))
    people = pd.DataFrame(drawn.columns).groupby(drawn.person.to_numpy()).pay
    assert (len(people), people.nunique().max()) == (700, 1)
    assert people.size().tolist() == rows.pay.value_counts()[people.first().astype(int)].tolist()
