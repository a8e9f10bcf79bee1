import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from noisefit import rr


@pytest.fixture
def survey():
    rng = np.random.default_rng(3)
    cluster = np.repeat(np.arange(30), 12)
    answer = rr.simulate(rr.coin(), 360, rng.beta(1, 2, 30)[cluster], seed=4)
    columns = {"cluster": cluster, "stratum": cluster // 10, "weight": rng.uniform(1, 4, 360)}
    return pd.DataFrame(columns | {"answer": answer, "sex": rng.integers(2, size=360)})


def test_clustered_groups_match_a_weighted_regression(survey):
    design = {"weights": survey.weight, "clusters": survey.cluster}
    fit = rr.prevalence(survey.answer, rr.coin(), by=survey.sex, **design)
    model = sm.WLS(2 * survey.answer - 0.5, np.eye(2)[survey.sex], survey.weight)
    peer = model.fit(
        cov_type="cluster", cov_kwds={"groups": survey.cluster, "use_correction": False}
    )
    assert fit.estimate[:2] == pytest.approx(peer.params.to_numpy())
    assert fit.covariance[:2, :2] == pytest.approx(peer.cov_params().to_numpy() * 30 / 29)


def test_strata_are_centred_apart_and_may_reuse_cluster_names(survey):
    design = {"weights": survey.weight, "strata": survey.stratum, "clusters": survey.cluster % 10}
    fit = rr.prevalence(survey.answer, rr.coin(), **design)
    residual = survey.weight * (2 * survey.answer - 0.5 - fit.estimate[0]) / survey.weight.sum()
    totals = residual.groupby([survey.stratum, survey.cluster]).sum()
    assert fit.covariance[0, 0] == pytest.approx(10 * totals.groupby("stratum").var().sum())
    assert fit.df.tolist() == [27]


def test_one_cluster_gives_the_whole_range(survey):
    fit = rr.prevalence(survey.answer, rr.coin(), by=survey.sex, clusters=[1] * 360)
    assert fit.bounds().tolist() == [[0, 1], [0, 1], [-1, 1]]
    assert "one cluster" in fit.summary()


def test_unanimous_clusters_do_not_give_a_zero_error():
    fit = rr.prevalence([0] * 40, rr.direct(), clusters=np.arange(40) // 4)
    assert fit.bse.iloc[0] > 0.01
    assert fit.bounds()[0, 1] > rr.prevalence([0] * 40, rr.direct()).bounds()[0, 1]


def test_two_categories_are_the_yes_or_no_design(survey):
    for design in ({}, {"weights": survey.weight, "clusters": survey.cluster}):
        both = rr.shares(survey.answer, rr.categories(2, odds_factor=3), **design)
        one = rr.prevalence(survey.answer, rr.coin(), **design)
        assert both.tidy().iloc[1, 2:].tolist() == pytest.approx(one.tidy().iloc[0, 2:].tolist())


def test_shares_invert_the_design_matrix():
    design = rr.categories(["NA", "None", "07"], forced=["1/4", "1/12", "1/6"])
    counts = np.array([20, 50, 30])
    fit = rr.shares([*np.repeat(design.levels, counts), None], design)
    inverse = np.linalg.inv(np.eye(3) / 2 + np.array([[1 / 4], [1 / 12], [1 / 6]]))
    assert fit.estimate == pytest.approx(inverse @ counts / 100)
    assert fit.bounded.tolist() == pytest.approx([0, 47 / 60, 13 / 60])
    assert (fit.terms, fit.skipped) == (("share[NA]", "share[None]", "share[07]"), 1)


def test_shares_cover_with_their_multinomial_covariance():
    design, truth = rr.categories(4, epsilon=1.5), np.array([0, 0.1, 0.3, 0.6])
    fits = [rr.shares(rr.simulate(design, 600, truth, seed), design) for seed in range(400)]
    bounds = np.array([fit.bounds() for fit in fits])
    assert ((bounds[..., 0] <= truth) & (truth <= bounds[..., 1])).mean(axis=0).min() > 0.93
    found = np.cov([fit.estimate for fit in fits], rowvar=False)
    assert np.mean([fit.covariance for fit in fits], axis=0) == pytest.approx(found, abs=4e-4)
