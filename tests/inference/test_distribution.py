import msgspec
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from distributions import CASES, holds, released

import noisefit as nf

EVERY = pytest.mark.parametrize("case", CASES.values(), ids=CASES)
NEIGHBORS = ("add-remove", "replace", "private-columns")


@EVERY
def test_with_no_noise_the_estimates_are_the_maximum_likelihood_ones(case):
    values = case.sample(3000)
    fit = case.release(values).fit()
    assert list(fit.terms) == list(case.truth)
    assert fit.estimate == pytest.approx(np.atleast_1d(case.likeliest(values)), rel=3e-4)


def test_several_normal_columns_give_means_and_covariances_with_their_names():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        rng.multivariate_normal([1, 1e6], [[1, 3], [3, 25]], 5000), columns=["a", "b"]
    )
    columns = {"a": {"min": -9, "max": 9}, "b": {"min": 1e6 - 40, "max": 1e6 + 40}}
    fit = released(frame, columns, {"distribution": "normal", "of": ["a", "b"]}).fit()
    spread = frame.cov(ddof=0).to_numpy()
    assert fit.terms == ("mean[a]", "mean[b]", "cov[a,a]", "cov[a,b]", "cov[b,b]")
    assert fit.estimate[2:] == pytest.approx(spread[np.triu_indices(2)], rel=1e-3)
    assert fit.estimate[:2] == pytest.approx(frame.mean().to_numpy(), abs=1e-3)
    assert fit.covariance[:2, :2] == pytest.approx(spread / 5000, rel=0.02)
    assert fit.natural.estimate[:2] == pytest.approx(
        np.linalg.solve(spread, frame.mean()), rel=1e-3
    )


@EVERY
def test_intervals_cover_and_standard_errors_match_the_spread(case):
    fits = [
        case.release(case.sample(6000, seed), 0.6, seed, {"neighbors": NEIGHBORS[seed % 3]}).fit()
        for seed in range(150)
    ]
    truth = np.array(list(case.truth.values()))
    assert holds([fit.bounds() for fit in fits], truth).mean() > 0.91
    errors = np.array([(fit.estimate - truth) / fit.bse for fit in fits])
    assert 0.7 < errors.std() < 1.15


def test_overdispersed_counts_are_covered_by_default_and_not_by_the_pure_form():
    def coverage(**options):
        draws = (np.random.default_rng(s).negative_binomial(0.6, 1 / 6, 3000) for s in range(120))
        fits = [
            CASES["poisson"].release(x, 20, at, **options).fit(draws=200)
            for at, x in enumerate(draws)
        ]
        truth = np.minimum(np.random.default_rng(0).negative_binomial(0.6, 1 / 6, 10**6), 30).mean()
        return [
            holds([f.bounds(method=m) for f in fits], truth).mean() for m in ("wald", "bootstrap")
        ]

    assert min(coverage()) > 0.9
    assert max(coverage(robust=False)) < 0.75


def test_the_pure_form_has_no_more_noise_than_the_papers_mechanism():
    case, n = CASES["poisson"], 4000
    fit = case.release(case.sample(n), 1, privacy={"neighbors": "replace"}, robust=False).fit()
    assert np.sqrt(fit.covariance[0, 0] * fit.noise_share[0]) < 4.225 * 2 * 30 / n


@pytest.mark.parametrize(
    ("name", "clip"),
    [("poisson", 0.1), ("exponential", 0.06), ("gamma", 0.15), ("beta", 0.3), ("normal", 0.6)],
)
def test_clipping_is_corrected_for_and_the_summary_says_so(name, clip):
    case = CASES[name]
    column = case.column if name != "normal" else {"min": 0, "max": 230}
    analysis = {"distribution": name, "of": "x", "clip": clip}
    fit = released({"x": case.sample(100_000)}, {"x": column}, analysis).fit()
    truth = np.array(list(case.truth.values()))
    assert holds(fit.bounds(0.001), truth).all()
    assert (fit.bse < 0.02 * truth).all()
    assert "corrected" in fit.summary()


def test_clamping_is_not_corrected_for_even_under_a_clip():
    values = np.random.default_rng(0).poisson(5, 200_000)
    analysis = {"distribution": "poisson", "of": "x", "clip": 0.8}
    fit = released({"x": values}, {"x": {"min": 0, "max": 5}}, analysis).fit()
    assert fit.estimate[0] == pytest.approx(np.minimum(values, 5).mean(), abs=0.01)


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("name", ["poisson", "bernoulli", "normal"])
def test_people_weights_and_where_match_statsmodels_clustered_errors(name, weight):
    rng = np.random.default_rng(1)
    person = rng.permutation(np.repeat(np.arange(2500), rng.integers(1, 12, 2500)))
    x = rng.binomial(1 if name == "bernoulli" else 20, rng.beta(2, 4, 2500)[person]).astype(float)
    frame = pd.DataFrame({"id": person, "x": x, "w": rng.uniform(1, 9, len(x)) + x})
    frame["age"] = rng.integers(0, 90, len(x))
    frame.loc[::17, "x"] = np.nan
    columns = {
        "x": {"levels": [0, 1]} if name == "bernoulli" else {"min": 0, "max": 20},
        "w": {"min": 0, "max": 2000},
        "age": {"min": 0, "max": 99},
    }
    analysis = {"distribution": name, "of": "x", "weight": weight, "where": "age >= 18"}
    fit = released(frame, columns, analysis, person="id").fit()
    kept = frame.dropna().query("age >= 18")
    model = sm.WLS(kept.x, np.ones(len(kept)), kept.w if weight else 1.0)
    exact = model.fit(cov_type="cluster", cov_kwds={"groups": kept.id})
    assert fit.estimate[0] == pytest.approx(exact.params.iloc[0], rel=1e-3)
    assert fit.bse.iloc[0] == pytest.approx(exact.bse.iloc[0], rel=0.02)
    assert ("strata" in fit.summary()) == bool(weight)


def test_a_noisy_count_is_carried_into_the_interval():
    # Far from zero, most of the error in a ratio comes from its denominator.
    analysis, columns = {"distribution": "bernoulli", "of": "x"}, {"x": {"levels": [0, 1]}}
    draws = (np.random.default_rng(seed).random(400) < 0.9 for seed in range(200))
    fits = [released({"x": x * 1}, columns, analysis, 0.15, at).fit() for at, x in enumerate(draws)]
    assert 0.92 < holds([fit.bounds() for fit in fits], 0.9).mean() < 0.995


def test_the_grids_rounding_is_allowed_for_under_very_loose_bounds():
    values = np.random.default_rng(0).poisson(1, 100_000)
    analysis = {"distribution": "poisson", "of": "x", "robust": False}
    fit = released({"x": values}, {"x": {"min": 0, "max": 2e6}}, analysis).fit()
    assert holds(fit.bounds(), 1).all()


@EVERY
@pytest.mark.parametrize("epsilon", [0.001, 1, 10_000])
def test_an_empty_table_gives_each_parameters_whole_range(case, epsilon):
    fit = case.release(np.array([], float), epsilon).fit(interval="bootstrap")
    low, high = fit.bounds().T
    assert (low <= 0).all() and np.isin(high, [1, np.inf]).all() and (fit.pvalues > 0.99).all()
    assert np.isinf(fit.bse).all() and np.isinf(fit.natural.bounds()).all()
    assert "too few rows" in fit.summary()


@EVERY
@pytest.mark.parametrize(("n", "epsilon"), [(1, 1e4), (3, 1e4), (8, 1e4), (40, 1), (10**5, 0.001)])
def test_tiny_constant_or_swamped_samples_never_give_nan_or_zero_width(case, n, epsilon):
    for values in (case.sample(n), np.full(n, case.sample(1)[0])):
        fit = case.release(values, epsilon).fit(method="noise-aware", draws=200)
        for method in ("wald", "bootstrap", "lr"):
            low, high = np.vstack([fit.bounds(method=method), fit.natural.bounds(method=method)]).T
            assert (low < high).all()
        assert np.isfinite(fit.estimate).all()


@EVERY
def test_each_copy_draws_its_own_parameters_and_keeps_to_the_plan(case):
    release = case.release(case.sample(4000), epsilon=1)
    fit, copies = release.fit(), release.synthesize(copies=60, rows=40_000 // 4, seed=0)
    values = [
        copy["x"].astype(int if "levels" in case.column else float).to_numpy() for copy in copies
    ]
    assert (
        case.column.get("min", 0) <= np.min(values) <= np.max(values) <= case.column.get("max", 2)
    )
    estimates = np.array([np.atleast_1d(case.likeliest(one)) for one in values])
    assert np.median(estimates, axis=0) == pytest.approx(fit.estimate, abs=0.6 * fit.bse.max())
    assert (estimates.std(axis=0) > 0.7 * fit.bse).all()


def test_copies_keep_the_mean_even_where_the_fitted_normal_spills_over_a_bound():
    values = np.random.default_rng(0).exponential(10, 50_000)
    analysis = {"distribution": "normal", "of": "x"}
    copy = released({"x": values}, {"x": {"min": 0, "max": 200}}, analysis).synthesize(
        copies=1, seed=0
    )[0]
    assert copy["x"].min() == 0
    assert [copy["x"].mean(), copy["x"].std()] == pytest.approx([10, 10], rel=0.03)


@pytest.mark.parametrize(
    ("analysis", "message"),
    [
        ({"distribution": "poison"}, 'Did you mean "poisson"'),
        ({"distribution": "gamma"}, "a min above 0"),
        ({"distribution": "beta"}, "a max below 1"),
        ({"distribution": "bernoulli"}, "two levels"),
        ({"distribution": "bernoulli", "of": "job"}, "more than two levels"),
        ({"distribution": "categorical"}, "needs levels"),
        ({"distribution": "categorical", "of": "job", "clip": 0.5}, "no tail"),
        ({"distribution": "poisson", "of": ["x", "w"]}, "takes one"),
        ({"distribution": "poisson", "of": "job"}, "has levels"),
        ({"distribution": "normal", "of": []}, "must name one column"),
        ({"distribution": "normal", "of": "y"}, "does not declare"),
        ({"distribution": "normal", "weight": "w", "robust": False}, "wrong for weighted"),
    ],
)
def test_a_plan_that_cannot_work_is_refused_with_its_cause(analysis, message):
    columns = {"x": {"min": 0, "max": 9}, "w": {"min": 0, "max": 9}, "job": {"levels": list("abc")}}
    privacy = {"epsilon": 1, "delta": 1e-6}
    with pytest.raises(nf.NoisefitError, match=message):
        nf.Plan(privacy=privacy, columns=columns, analyses={"model": {"of": "x"} | analysis})


def test_at_a_large_epsilon_loose_bounds_leave_a_weighted_standard_error_alone():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.lognormal(10, 0.8, 5000), "w": rng.gamma(2, 50, 5000)})
    columns = {"x": {"min": 0, "max": 2e6}, "w": {"min": 0, "max": 2000}}
    fit = released(frame, columns, {"distribution": "normal", "of": "x", "weight": "w"}, 1e4).fit()
    exact = sm.WLS(frame.x, np.ones(5000), frame.w).fit(cov_type="HC0")
    assert fit.bse["mean"] == pytest.approx(exact.bse.iloc[0], rel=0.03)


def test_the_variances_of_several_columns_are_covered_from_ten_rows():
    columns = {name: {"min": -6, "max": 6} for name in "ab"}
    draws = (np.random.default_rng(seed).normal(size=(2, 10)) for seed in range(100))
    analysis = {"distribution": "normal", "of": ["a", "b"]}
    fits = [released({"a": a, "b": b}, columns, analysis, 1e4).fit() for a, b in draws]
    assert holds([fit.bounds() for fit in fits], [0, 0, 1, 0, 1]).mean(axis=0).min() > 0.92


@pytest.mark.parametrize("change", [{"value": [1.0]}, {"value": [1e300] * 4}, {"noise_sd": 0.0}])
def test_a_damaged_statistic_is_refused(change):
    release = CASES["gamma"].release(CASES["gamma"].sample(2000), epsilon=1)
    sums = release.released().last("statistic").sums
    sums["features"] = msgspec.structs.replace(sums["features"], **change)
    with pytest.raises(nf.NoisefitError, match="damaged"):
        release.fit()
