import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.optimize import minimize
from scipy.special import expit, logit
from scipy.stats import chi2
from statsmodels.tools.numdiff import approx_hess

from noisefit import NoisefitError, rr


def made_up(n, design, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.normal(size=n), "g": rng.choice(list("abc"), n)})
    table["y"] = rr.simulate(design, n, expit(table.x - 0.5 + (table.g == "b")), seed + 1)
    return table


def loglik(beta, x, y, trait=0.75, other=0.25):
    rate = other + (trait - other) * expit(beta[0] + beta[1] * x)
    return np.log(np.where(y, rate, 1 - rate)).sum()


def test_direct_questioning_is_the_ordinary_logit():
    table = made_up(600, rr.direct())
    fit, peer = rr.logit("y ~ g + x", table, rr.direct()), smf.logit("y ~ g + x", table).fit(disp=0)
    pd.testing.assert_series_equal(fit.params, peer.params)
    pd.testing.assert_frame_equal(fit.conf_int(), peer.conf_int())
    assert fit.predict(table.head()).tolist() == pytest.approx(peer.predict(table.head()).tolist())
    smaller = smf.logit("y ~ x", table).fit(disp=0)
    test = fit.lr_test("g[T.b] = 0, g[T.c] = 0")
    assert (test.statistic, test.df) == (pytest.approx(2 * (peer.llf - smaller.llf)), 2)
    effects, slopes = fit.marginal_effects(), peer.get_margeff()
    assert effects.params["x"] == pytest.approx(slopes.margeff[-1])
    assert effects.bse["x"] == pytest.approx(slopes.margeff_se[-1])
    change = peer.predict(table.assign(g="b")) - peer.predict(table.assign(g="a"))
    assert effects.params["g[T.b]"] == pytest.approx(change.mean())


def test_weights_and_clusters_give_the_sandwich():
    table = made_up(600, rr.direct()).assign(w=np.arange(600) % 3 + 1.0, c=np.arange(600) // 15)
    fit = rr.logit("y ~ x", table, rr.direct(), weights="w", clusters="c")
    copies = table.loc[table.index.repeat(table.w.astype(int))]
    model = smf.glm("y ~ x", copies, family=sm.families.Binomial())
    peer = model.fit(cov_type="cluster", cov_kwds={"groups": copies.c, "use_correction": False})
    assert fit.estimate == pytest.approx(peer.params.to_numpy())
    assert fit.covariance == pytest.approx(peer.cov_params().to_numpy() * 40 / 39, rel=1e-5)
    with pytest.raises(NoisefitError, match="wald_test"):
        fit.lr_test("x = 0")


def test_each_row_may_have_its_own_design():
    designs = [rr.coin(), rr.crosswise(0.2), rr.triangular(0.3)]
    table = pd.concat(made_up(400, d, seed).assign(design=d) for seed, d in enumerate(designs))
    trait, other = np.array([(d.yes_if_trait, d.yes_if_not) for d in table.design], float).T
    data = (table.x.to_numpy(), table.y.to_numpy(), trait, other)
    best = minimize(lambda beta: -loglik(beta, *data), [0, 0])
    for design in ("design", list(table.design), rr.per_row(trait, other)):
        fit = rr.logit("y ~ x", table, design)
        assert fit.estimate == pytest.approx(best.x, abs=1e-5)
        assert fit.llf == pytest.approx(-best.fun)
    information = -approx_hess(fit.estimate, loglik, args=data)
    assert fit.covariance == pytest.approx(np.linalg.inv(information), rel=1e-4)


@pytest.mark.parametrize("make", [rr.lie_detector, rr.unrelated_unknown])
def test_an_unknown_probability_is_estimated_with_the_coefficients(make):
    rng, p = np.random.default_rng(2), np.repeat([0.8, 0.2], 1500)
    x = rng.normal(size=3000)

    def chances(t):
        return (t, p) if make is rr.lie_detector else (p + (1 - p) * t, (1 - p) * t)

    def full(beta):
        return loglik(beta, x, y, *chances(expit(beta[2])))

    y = rng.random(3000) < np.where(rng.random(3000) < expit(x), *chances(0.7))
    fit = rr.logit("y ~ x", {"x": x, "y": y}, make({0.8: 0.8, 0.2: 0.2}), groups=p)
    assert fit.estimate == pytest.approx(minimize(lambda b: -full(b), [0, 1, 1]).x, abs=1e-4)
    assert fit.covariance == pytest.approx(
        np.linalg.inv(-approx_hess(fit.estimate, full)), rel=1e-3
    )


def test_likelihood_ratio_limits_lie_on_the_profile():
    table = made_up(900, rr.coin())
    fit = rr.logit("y ~ x", table, rr.coin())
    for slope in fit.conf_int(method="likelihood-ratio").loc["x"]:
        best = minimize(lambda b, s=slope: -loglik([b[0], s], table.x, table.y), [0])
        assert 2 * (fit.llf + best.fun) == pytest.approx(chi2.isf(0.05, 1), abs=1e-4)


@pytest.mark.parametrize("n", [1500, 20_000])
def test_outlying_rows_do_not_trap_the_search(n):
    table = made_up(n, rr.coin())
    table.loc[: n // 50, "x"] = 999
    data = (table.x.to_numpy(), table.y.to_numpy())
    near, far = (
        minimize(lambda b: -loglik(b, *data), [0, s], method="Nelder-Mead") for s in (0, 1)
    )
    assert near.fun > far.fun + 1
    assert rr.logit("y ~ x", table, rr.coin()).llf >= -far.fun - 1e-6


@pytest.mark.parametrize("seed", range(12))
def test_no_step_function_beats_the_fit_in_a_small_survey(seed):
    table = made_up(60, rr.coin(), seed).sort_values("x")
    fit, y = rr.logit("y ~ x", table, rr.coin()), table.y.to_numpy()
    agreeing = np.array([np.sum(y == (np.arange(60) >= cut)) for cut in range(61)])
    most = max(agreeing.max(), 60 - agreeing.min())
    step = most * np.log(0.75) + (60 - most) * np.log(0.25)
    assert fit.llf > step - 1e-6
    assert np.isinf(fit.bse["x"]) == (fit.llf < step + 1e-6)


@pytest.mark.parametrize(("yeses", "size"), [(20, 100), (25, 100), (1, 4), (2500, 10_000)])
def test_a_group_at_the_boundary_is_unbounded_and_the_rest_is_not(yeses, size):
    y = np.append(np.arange(20_000) < 8000, np.arange(size) < yeses)
    fit = rr.logit("y ~ g", {"y": y, "g": ["a"] * 20_000 + ["b"] * size}, rr.coin())
    assert fit.params["Intercept"] == pytest.approx(logit(0.3))
    assert fit.bse["Intercept"] == pytest.approx(2 * np.sqrt(0.24 / 20_000) / 0.21)
    assert fit.conf_int().loc["g[T.b]"].tolist() == [-np.inf, np.inf]
    assert "No finite estimate exists for g[T.b]" in fit.summary()
    assert fit.marginal_effects().bse["g[T.b]"] == np.inf


def test_a_rare_trait_is_not_mistaken_for_separation():
    fit = rr.logit("y ~ 1", {"y": np.arange(50_000) < 2}, rr.direct())
    assert (fit.estimate[0], fit.bse.iloc[0]) == pytest.approx((logit(4e-5), 0.5**0.5), rel=1e-4)


def test_the_table_may_be_held_in_any_way_and_at_any_scale():
    table = made_up(800, rr.coin())
    table.loc[:4, "y"], table.loc[3:9, "x"] = np.nan, np.nan
    fit = rr.logit("y ~ x + g", table, rr.coin())
    assert (fit.nobs, fit.skipped) == (790, 5)
    for other in (
        table.convert_dtypes().sample(frac=1, random_state=1),
        table.convert_dtypes(dtype_backend="pyarrow"),
        table.astype({"g": "category"}),
        pl.from_pandas(table),
        pl.from_pandas(table).to_arrow(),
        table.to_dict("list"),
    ):
        assert rr.logit("y ~ x + g", other, rr.coin()).estimate == pytest.approx(fit.estimate, 1e-5)
    moved = rr.logit("y ~ x + g", table.assign(x=table.x * 1e6 + 1e11), rr.coin())
    assert moved.tvalues["x"] == pytest.approx(fit.tvalues["x"], rel=1e-4)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ xx", 'Did you mean "x"'),
        ("y ~ x + I(2 * x)", "fixed by the terms before it"),
        ("y ~ log(x)", "undefined"),
        ("y ~ mixed", "Other rows hold numbers"),
        ("y ~ name", "as an id or a date"),
        ("g ~ x", "neither yes nor no"),
        ("I(y + 1) ~ x", "coded 1 and 2"),
        ("y ~ __import__('os')", "no function"),
    ],
)
def test_mistakes_are_named(formula, message):
    table = made_up(50, rr.coin()).assign(mixed=["refused", *map(str, range(49))])
    table["name"] = [f"R_{row}" for row in range(50)]
    with pytest.raises(NoisefitError, match=message):
        rr.logit(formula, table, rr.coin())


@pytest.mark.parametrize("design", [rr.coin(), rr.forced("1/3", "1/12"), rr.triangular("1/2")])
@pytest.mark.parametrize("seed", range(4))
def test_a_term_for_each_group_gives_each_groups_own_estimate(design, seed):
    rng = np.random.default_rng(seed)
    group = np.repeat(np.arange(25), np.geomspace(5, 1500, 25).astype(int))
    y = rr.simulate(design, len(group), rng.beta(0.7, 0.7, 25)[group], seed)
    own = rr.prevalence(y, design, by=group).estimate[:25]
    fit = rr.logit("y ~ 0 + g", {"y": y, "g": group}, design, categorical=["g"])
    inside = (own > 1e-9) & (own < 1 - 1e-9)
    assert np.isfinite(fit.bse).tolist() == inside.tolist()
    assert expit(fit.estimate[inside]) == pytest.approx(own[inside], abs=1e-4)


@pytest.mark.parametrize("seed", [9, 21])
def test_a_tiny_group_beside_a_large_one_is_not_thrown_onto_a_plateau(seed):
    rng, design = np.random.default_rng(seed), rr.triangular("1/2")
    group = np.repeat([0, 1, 2], np.geomspace(6, 20_000, 3).astype(int))
    y = rr.simulate(design, len(group), rng.beta(0.7, 0.7, 3)[group], seed)
    fit = rr.logit("y ~ 0 + g", {"y": y, "g": group}, design, categorical=["g"])
    assert expit(fit.params["g[0]"]) == pytest.approx(2 * y[:6].mean() - 1, abs=1e-4)


def test_a_fit_can_be_sent_to_another_process():
    fit = rr.logit("y ~ x + g", made_up(600, rr.coin()), rr.coin())
    copy = pickle.loads(pickle.dumps(fit))
    assert copy.marginal_effects().records() == fit.marginal_effects().records()
