import numpy as np
import pytest
from scipy import optimize, stats

import noisefit as nf


@pytest.mark.parametrize(
    ("name", "mean", "information"),
    [("poisson", 3.1, 3.1), ("bernoulli", 0.3, 0.21), ("exponential", 2.0, 4.0)],
)
def test_the_natural_variance_is_the_papers_formula(name, mean, information):
    fit = nf.fit_noisy(name, mean=mean, n=1000, sigma=0.05).natural
    assert fit.bse.iloc[0] ** 2 == pytest.approx(
        1 / information / 1000 + (0.05 / information) ** 2, rel=1e-5
    )


def test_a_normals_covariance_is_the_papers_formula():
    fit = nf.fit_noisy("normal", mean=[1, 5], n=10**5, sigma=0.01)
    inverse = np.linalg.inv([[4, 8], [8, 48]])
    assert fit.params.to_dict() == pytest.approx({"mean": 1, "variance": 4})
    assert fit.natural.estimate == pytest.approx([1 / 4, -1 / 8])
    assert fit.natural.covariance == pytest.approx(
        inverse / 10**5 + 1e-4 * inverse @ inverse, rel=1e-3
    )


def test_with_no_noise_the_likelihood_ratio_interval_is_the_classical_one():
    def excess(rate):
        return 2 * 20 * (0.4 * np.log(0.4 / rate) - 0.4 + rate) - stats.chi2.ppf(0.95, 1)

    exact = [optimize.brentq(excess, *ends) for ends in ((0.01, 0.4), (0.4, 3))]
    fit = nf.fit_noisy("poisson", mean=0.4, n=20, sigma=0, interval="lr")
    assert fit.bounds()[0] == pytest.approx(exact, rel=2e-3)


def test_the_noise_aware_estimate_maximises_the_exact_likelihood_of_the_noisy_mean():
    totals = np.arange(400)

    def loss(rate):
        return -stats.poisson.pmf(totals, 30 * rate) @ stats.norm.pdf(1.5, totals / 30, 0.3)

    exact = optimize.minimize_scalar(loss, bounds=(1, 2), options={"xatol": 1e-9}).x
    found = nf.fit_noisy("poisson", mean=1.5, n=30, sigma=0.3, method="noise-aware").estimate[0]
    assert found - 1.5 == pytest.approx(exact - 1.5, rel=0.1)


@pytest.mark.parametrize("interval", ["wald", "bootstrap", "lr"])
@pytest.mark.parametrize(("n", "sigma"), [(12, 0.0), (60, 0.0), (60, 0.04)])
def test_exact_coverage_of_a_proportion_holds_right_up_to_the_edge(interval, n, sigma):
    means = np.arange(n + 1) / n if not sigma else np.arange(-0.2, 0.8, 0.01)
    fits = (nf.fit_noisy("bernoulli", m, n, sigma, interval=interval, draws=1000) for m in means)
    low, high = np.array([fit.bounds()[0] for fit in fits]).T
    coverages = []
    for truth in np.linspace(0.002, 0.5, 60):
        chances = stats.binom.pmf(range(n + 1), n, truth)
        if sigma:
            chances = stats.norm.pdf(means[:, None], np.arange(n + 1) / n, sigma) @ chances * 0.01
        coverages.append(chances @ ((low <= truth) & (truth <= high)))
    assert np.mean(coverages) > 0.94
    assert min(coverages) > 0.88


@pytest.mark.parametrize("interval", ["wald", "bootstrap", "lr"])
@pytest.mark.parametrize("method", ["plug-in", "noise-aware"])
@pytest.mark.parametrize(
    ("name", "mean", "term", "end"),
    [
        ("poisson", -0.5, "rate", 0),
        ("poisson", 0, "rate", 0),
        ("bernoulli", 1.3, "p", 1),
        ("exponential", -0.01, "rate", np.inf),
        ("gamma", [1.0, 2.0], "shape", np.inf),
        ("gamma", [0.1, -2.0], "rate", np.inf),
        ("beta", [0.1, -0.2], "alpha", np.inf),
        ("normal", [2, 3], "variance", 0),
        ("categorical", {"a": 0.7, "b": -0.2, "c": 0.5}, "p[b]", 0),
    ],
)
def test_a_mean_outside_the_range_is_one_sided_never_nan_or_empty(
    name, mean, term, end, method, interval
):
    fit = nf.fit_noisy(name, mean, n=200, sigma=0.05, method=method, interval=interval, draws=200)
    assert end in fit.conf_int().loc[term].tolist()
    assert "one-sided" in fit.summary()
    for form in (fit, fit.natural):
        low, high = form.bounds().T
        assert (low < high).all() and (low <= form.estimate).all() and (form.estimate <= high).all()
        assert np.isfinite(form.estimate).all() and not form.tidy().isna().any().any()


def test_noisy_shares_are_made_to_add_to_one_which_lowers_their_noise():
    fit = nf.fit_noisy("categorical", [0.5, 0.3, 0.26], n=1e9, sigma=0.03, names="abc")
    assert fit.params.to_dict() == pytest.approx({"p[a]": 0.48, "p[b]": 0.28, "p[c]": 0.24})
    assert fit.bse.to_numpy() == pytest.approx(0.03 * np.sqrt(2 / 3), rel=1e-4)


@pytest.mark.parametrize("interval", ["wald", "bootstrap", "lr"])
def test_a_p_value_is_the_level_at_which_the_interval_just_excludes_the_null(interval):
    fit = nf.fit_noisy("gamma", [0.4, 2], n=500, sigma=0.02, interval=interval)
    assert fit.t_test({"shape": fit.bounds(0.1)[0, 1]}).pvalue == pytest.approx(0.1, abs=2e-3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"distribution": "poison"}, 'Did you mean "poisson"'),
        ({"mean": np.nan}, "mean must be a finite"),
        ({"mean": "many"}, "mean must be a finite"),
        ({"distribution": "gamma"}, "log x"),
        ({"distribution": "normal"}, "x²"),
        ({"distribution": "categorical"}, "every level"),
        ({"n": 0}, "1 or more"),
        ({"sigma": -1}, "0 or more"),
        ({"method": "plugin"}, "plug-in"),
        ({"draws": 3}, "draws"),
    ],
)
def test_bad_input_is_refused_with_its_cause(changes, message):
    with pytest.raises(nf.NoisefitError, match=message):
        nf.fit_noisy(**{"distribution": "poisson", "mean": 3, "n": 10, "sigma": 1} | changes)
