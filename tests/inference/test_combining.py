import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import noisefit as nf


def test_the_variance_and_degrees_of_freedom_are_those_of_the_rule():
    # b = 2.5, so T = 1.2 × 2.5 − 0.5, r = 6, and df = 4 (1 − 1/6)².
    fit = nf.combine([1, 2, 3, 4, 5], [0.3, 0.4, 0.5, 0.6, 0.7])
    np.testing.assert_allclose(fit.bounds()[0], stats.t.interval(0.95, 25 / 9, 3, 2.5**0.5))


@pytest.mark.parametrize("estimates", [[1, 1, 1, 1], [0, 1, 2, 1], [0, 2, 0, 2]])
def test_a_negative_or_vanishing_variance_gives_a_real_samples_width(estimates):
    fit = nf.combine(estimates=estimates, variances=[1.6] * 4)
    assert 1.6**0.5 <= fit.bse.iloc[0] < 1.3
    assert np.diff(fit.bounds())[0] < 10
    assert "negative" in fit.summary()


def test_results_and_their_estimates_combine_alike_in_any_order_of_terms():
    rng = np.random.default_rng(0)
    frames = [pd.DataFrame(rng.normal(shift, 1, (50, 2)), columns=["y", "x"]) for shift in range(6)]
    results = [smf.ols("y ~ x", frame).fit() for frame in frames]
    estimates = [results[0].params, *(one.params[::-1] for one in results[1:])]
    expected = nf.combine(results).conf_int()
    assert list(expected.index) == ["Intercept", "x"]
    variances = pd.DataFrame([one.bse**2 for one in results])
    pd.testing.assert_frame_equal(nf.combine(estimates, variances).conf_int(), expected)


@pytest.mark.parametrize("copies", [5, 50])
@pytest.mark.parametrize("real_variance", [1, 10])
def test_combined_intervals_cover(copies, real_variance):
    rng = np.random.default_rng(0)
    centres = rng.normal(0, real_variance**0.5, 1000)
    estimates = rng.normal(centres, (real_variance + 1) ** 0.5, (copies, 1000))
    low, high = nf.combine(estimates, np.ones_like(estimates)).bounds().T
    assert np.mean((low < 0) & (high > 0)) >= 0.935


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (smf.logit, "odds ratio"),
        (smf.poisson, "ratio of means"),
        (smf.probit, None),
        (smf.glm, None),
    ],
)
def test_combined_results_have_ratios_if_their_link_gives_them(model, name):
    cells = np.random.default_rng(0).integers(0, 2, (3, 80, 2))
    fit = nf.combine(model("y ~ x", pd.DataFrame(one, columns=["y", "x"])).fit() for one in cells)
    assert fit.ratio_name == name


def test_a_term_that_one_copy_lost_is_unbounded():
    fit = nf.combine([[1, 1], [2, np.nan], [4, 3]], np.full((3, 2), 0.1))
    assert np.isinf(fit.bse).tolist() == [False, True]


@pytest.mark.parametrize(
    "given",
    [
        ([],),
        ([1.0, 2.0],),
        ([1.0], [1.0]),
        ([1, 2], [1, -1]),
        ([1, 2], [1]),
        (3, 4),
        ([[1, 2], [1]], [1, 1]),
        ([{"a": 1}, {"b": 1}], [1, 1]),
        (["a", "b"], [1, 1]),
    ],
)
def test_bad_input_is_a_users_mistake(given):
    with pytest.raises(nf.NoisefitError):
        nf.combine(*given)
