"""`Fit` is given statsmodels' estimates and covariance, and must then agree with it on the rest."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from noisefit import Fit, NoisefitError
from noisefit.demo import acs
from noisefit.families.glm import GLMS
from noisefit.inference.intervals import Inverted
from noisefit.inference.prediction import predictor_for
from noisefit.plan.columns import Categorical, Numeric
from noisefit.plan.design import Design

DECLARED = {
    "children": Numeric(min=0, max=20),
    "age": Numeric(min=18, max=99),
    "sex": Categorical(levels=("female", "male")),
}
FORMULA = "children ~ sex + age + sex:age + I(age ** 2)"
ROWS = acs().dropna().sample(400, random_state=1)


def twin(model, family):
    design = Design.of(FORMULA, DECLARED)
    return Fit(
        analysis="model",
        title="A model",
        terms=design.terms,
        estimate=model.params[list(design.terms)].to_numpy(),
        covariance=model.cov_params().loc[list(design.terms), list(design.terms)].to_numpy(),
        df=model.df_resid if model.use_t else np.inf,
        predictor=predictor_for(design, DECLARED, GLMS[family]),
        ratio_name=GLMS[family].ratio_name,
    )


@pytest.fixture(scope="module", params=["gaussian", "poisson"])
def pair(request):
    if request.param == "gaussian":
        model = smf.ols(FORMULA, ROWS).fit()
    else:
        model = smf.glm(FORMULA, ROWS, family=sm.families.Poisson()).fit(cov_type="HC0")
    return twin(model, request.param), model


def simple(variances, terms=("a", "b"), **more):
    estimate = np.arange(1.0, len(terms) + 1)
    covariance = np.diag(np.array(variances, dtype=float))
    return Fit(
        analysis="x", title="X", terms=terms, estimate=estimate, covariance=covariance, **more
    )


@pytest.mark.parametrize("alpha", [0.01, 0.05, 0.1])
def test_the_table_is_statsmodels(pair, alpha):
    fit, model = pair
    for name in ("params", "bse", "tvalues", "pvalues"):
        pd.testing.assert_series_equal(getattr(fit, name), getattr(model, name), check_like=True)
    pd.testing.assert_frame_equal(fit.conf_int(alpha), model.conf_int(alpha), check_like=True)
    pd.testing.assert_frame_equal(fit.cov_params(), model.cov_params(), check_like=True)
    tidy = fit.tidy(alpha).set_index("term").loc[model.params.index]
    assert list(tidy) == ["analysis", "estimate", "std_error", "p_value", "conf_low", "conf_high"]
    expected = np.column_stack([model.params, model.bse, model.pvalues, model.conf_int(alpha)])
    assert_allclose(tidy.iloc[:, 1:], expected)


HYPOTHESES = [
    "age = 0",
    "age",
    "-2 * age = 0.1",
    "sex[T.male] = 0.3, age = 0",
    "age + sex[T.male]:age = 0",
    "age = sex[T.male]:age = 0",
    "(Intercept - age) / 2 = 1e-1 + I(age ** 2) * 100",
    ["age = 0", "I(age ** 2) = 0"],
]


@pytest.mark.parametrize("hypothesis", HYPOTHESES)
def test_each_test_is_statsmodels(pair, hypothesis):
    fit, model = pair
    ours, theirs = fit.t_test(hypothesis), model.t_test(hypothesis)
    assert_allclose(np.ravel(ours.pvalue), np.ravel(theirs.pvalue))
    for name in ("effect", "sd", "tvalue"):
        assert_allclose(getattr(ours, name), np.ravel(getattr(theirs, name)))
    assert_allclose(ours.conf_int(0.1), theirs.conf_int(0.1))
    joint = fit.wald_test(hypothesis, scalar=True)
    assert_allclose(joint.pvalue, model.wald_test(hypothesis, scalar=True).pvalue)
    assert_allclose(
        joint.statistic, model.wald_test(hypothesis, use_f=False, scalar=True).statistic
    )


@given(st.integers(0, 10**6))
def test_text_and_matrices_state_the_same_hypothesis(seed):
    fit = simple([1, 2, 3, 4], ("a", "a b", "a:b[T.x, y=1]", "2020"))
    contrast = np.random.default_rng(seed).integers(1, 9, 4) * [1, -1, 1, -1]
    text = " + ".join(f"{c} * `{term}`" for c, term in zip(contrast, fit.terms, strict=True))
    assert fit.t_test(f"{text} = 3").pvalue == pytest.approx(fit.t_test((contrast, 3)).pvalue)
    assert fit.t_test(text).pvalue == pytest.approx(fit.t_test(tuple(contrast)).pvalue)


@pytest.mark.parametrize(
    ("hypothesis", "message"),
    [
        ("agee = 0", 'Did you mean "age"'),
        ("age * b = 0", "not linear"),
        ("age = ", "incomplete"),
        ("", "incomplete"),
        ("1 = 1", "must name a term"),
        ("age / 0 = 1", "finite"),
        ("age = 0, age = 1", "contradict"),
        ("print('x')", "is not a term"),
        ("(" * 500 + "age" + ")" * 500, "nesting"),
        ([1, 0, 0], "one column for each"),
        (([[1, 0]], [0, 0]), "or a matrix"),
        (object(), "or a matrix"),
        ({"c": 0}, "no term"),
    ],
)
def test_a_bad_hypothesis_names_its_fault(hypothesis, message):
    with pytest.raises(NoisefitError, match=message):
        simple([1, 1], ("age", "b")).wald_test(hypothesis)


def test_a_repeated_hypothesis_counts_once():
    test = simple([1, 1]).wald_test("a = 0, b = 0, a + b = 0")
    assert (test.df_num, test.pvalue) == (2, pytest.approx(stats.chi2.sf(5, 2)))


def test_an_unbounded_term_is_never_evidence():
    fit = simple([0.25, np.inf])
    assert fit.conf_int().loc["b"].tolist() == [-np.inf, np.inf]
    assert fit.pvalues["b"] == fit.t_test("a + b = 99").pvalue == fit.wald_test("b = 9").pvalue == 1
    assert fit.wald_test("a = 0, b = 99").pvalue == pytest.approx(2 * stats.norm.sf(2))


def test_p_values_agree_with_a_skewed_interval():
    def skewed(alpha):
        return np.array([[1.0], [2.0]]) * np.exp(stats.norm.ppf([alpha / 2, 1 - alpha / 2]))

    fit = simple([1, 1], rules={"skewed": Inverted(skewed)})
    low, high = fit.conf_int(0.1).loc["b"]
    assert fit.t_test({"b": low}).pvalue == pytest.approx(0.1)
    assert fit.wald_test(f"-2 * b = {-2 * high}").pvalue == pytest.approx(0.1)
    assert_allclose(fit.t_test("-b").conf_int(0.1), [[-high, -low]])
    assert_allclose(fit.conf_int(method="wald").loc["b"], 2 + stats.norm.ppf([0.025, 0.975]))


def test_predictions_are_statsmodels(pair):
    fit, model = pair
    ours, theirs = fit.get_prediction(ROWS[:20]), model.get_prediction(ROWS[:20])
    frame = ours.summary_frame(0.1)
    assert_allclose(frame, theirs.summary_frame(0.1)[list(frame)], rtol=1e-6)
    pd.testing.assert_series_equal(fit.predict(ROWS[:20]), model.predict(ROWS[:20]))


def test_any_kind_of_row_predicts_alike(pair):
    fit, model = pair
    row, columns = {"age": 40, "sex": "male"}, {"age": [40], "sex": ["male"]}
    for rows in (row, [row], pd.Series(row), columns, pl.DataFrame(columns), pa.table(columns)):
        assert_allclose(fit.predict(rows), model.predict(pd.DataFrame(columns)))
    assert fit.predict({"age": [40, None], "sex": ["male"] * 2}).isna().tolist() == [False, True]
    for bad in (None, 3, {"age": 40}, {"age": 40, "sex": "mail"}):
        with pytest.raises(NoisefitError):
            fit.predict(bad)


def test_ratios_are_exponentials_with_the_same_p_values():
    fit = simple([0.04, np.inf], ratio_name="odds ratio")
    first, second = fit.tidy(ratios=True).iloc[:, 2:].to_numpy()
    ends = np.exp(stats.norm.interval(0.95, 1, 0.2))
    assert_allclose(first, [np.e, 0.2 * np.e, fit.pvalues["a"], *ends])
    assert second[1:].tolist() == [np.inf, 1, 0, np.inf]
    assert "odds ratio" in fit.summary(ratios=True)
    with pytest.raises(NoisefitError, match="has ratios"):
        replace(fit, ratio_name=None).summary(ratios=True)


@pytest.mark.parametrize("alpha", [0, 1, 95, float("nan"), "0.05", None])
def test_a_bad_alpha_is_refused(alpha):
    with pytest.raises(NoisefitError, match="alpha"):
        simple([1, 1]).conf_int(alpha)


def test_editing_a_result_leaves_the_fit_alone():
    fit = simple([1, 1])
    params, covariance = fit.params, fit.cov_params()
    params["a"] = covariance.loc["a", "a"] = 9
    assert (fit.params["a"], fit.cov_params().loc["a", "a"]) == (1, 1)
