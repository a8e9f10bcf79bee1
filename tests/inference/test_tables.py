import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.stats import chi2_contingency
from tabulating import EXACT, holds, people, released

from noisefit import NoisefitError
from noisefit.inference.tables.entropy import Tree
from noisefit.inference.tables.pooling import Pooling
from noisefit.inference.tables.schema import Schema
from noisefit.plan.columns import Categorical

LOOP = {"tables": [["ill", "sex"], ["job", "ill"], ["sex", "job"]]}
SIZES = {"a": 2, "b": 3, "c": 4, "d": 2, "e": 3}
SCHEMA = Schema(
    {name: Categorical(levels=tuple(range(size))) for name, size in SIZES.items()},
    (("a", "b"), ("c", "b"), ("c", "d"), ("d", "a"), ("e", "d"), ("b",)),
)
# Each cell of each table, as an indicator over the full joint.
MARKS = np.vstack(
    [
        SCHEMA.collapse(tuple(SIZES), table) == np.arange(SCHEMA.cells(table))[:, None]
        for table in SCHEMA.tables
    ]
).astype(float)


def by_table(matrix):
    return {at: matrix[:, span] for at, span in enumerate(SCHEMA.spans)}


def test_pooling_is_generalised_least_squares_on_the_full_joint():
    pooling = Pooling(SCHEMA, [1, 2, 3, 1.5, 4, 0.5])
    sd = pooling.cell_sd
    hat = MARKS @ np.linalg.pinv(MARKS / sd[:, None]) / sd
    noisy, covariance = np.random.default_rng(0).normal(size=len(sd)), hat * sd**2 @ hat.T
    np.testing.assert_allclose(pooling.consistent(noisy), hat @ noisy, atol=1e-10)
    np.testing.assert_allclose(pooling.covariance(by_table(np.eye(len(sd)))), covariance, atol=1e-9)
    assert pooling.cell_variance(0, ("a",)) == pytest.approx(covariance[:3, :3].sum())


def test_a_large_table_is_pooled_like_a_small_one():
    columns = {"a": Categorical(levels=tuple(range(300))), "b": Categorical(levels=(0, 1))}
    pooling = Pooling(Schema(columns, (("a", "b"), ("a",))), [1, 1])
    noisy = np.random.default_rng(0).normal(size=900)
    expected = (noisy[:600].reshape(-1, 2).sum(axis=1) + 2 * noisy[600:]) / 3
    np.testing.assert_allclose(pooling.consistent(noisy)[600:], expected, atol=1e-10)


def test_the_junction_tree_matches_a_log_linear_model_of_the_full_joint():
    rng = np.random.default_rng(1)
    truth = rng.dirichlet(np.ones(MARKS.shape[1]))
    basis = np.linalg.svd(MARKS)[2][: np.linalg.matrix_rank(MARKS)].T
    expected = sm.GLM(truth, basis, sm.families.Poisson()).fit(tol=1e-12).fittedvalues
    joint, second = Tree(SCHEMA).fit(MARKS @ truth, 1e-12), MARKS * expected @ MARKS.T
    np.testing.assert_allclose(joint.moments(by_table(np.eye(len(MARKS)))), second, atol=1e-8)
    codes = joint.sample(200_000, rng)
    cells = np.ravel_multi_index([codes[name] for name in SIZES], list(SIZES.values()))
    assert np.abs((np.bincount(cells) / 200_000 - expected) / (expected / 200_000) ** 0.5).max() < 4
    draws = np.array([joint.fluctuation(rng) for _ in range(3000)])
    np.testing.assert_allclose(draws.T @ draws / 3000, second, atol=0.06)


def test_shares_are_positive_and_agree_where_tables_overlap():
    release = released(people(400), LOOP, 0.5)
    shares = release.fit().params.to_numpy()
    by_sex, by_job, both = shares[:4].reshape(2, 2), shares[4:10].reshape(3, 2), shares[10:]
    assert shares.min() >= 0
    assert both.sum() == pytest.approx(1)
    np.testing.assert_allclose(by_sex.sum(axis=1), by_job.sum(axis=0))
    np.testing.assert_allclose(both.reshape(2, 3).sum(axis=1), release.table("it", "sex").share)


def test_without_noise_counts_are_exact_with_bins_where_and_missing_values():
    data = people(2000).assign(age=lambda t: t.age.where(t.index % 7 > 0))
    analysis = {
        "tables": [["age", "sex"]],
        "bins": {"age": [0, 18, 89, 99]},
        "where": "ill == 'no'",
    }
    table = released(data, analysis, EXACT).table("it", ["sex", "age"])
    kept = data[data.ill == "no"]
    expected = pd.crosstab(kept.sex, pd.cut(kept.age, [0, 18, 89, 100], right=False))
    np.testing.assert_allclose(table["count"], expected.to_numpy().ravel(), atol=0.01)
    assert table.index[2] == ("male", "[89, 99]")
    assert (table.count_low < table["count"]).all()
    assert (table["count"] < table.count_high).all()


def test_without_noise_the_interval_is_wilsons_with_a_continuity_correction():
    data = pd.DataFrame({"ill": ["yes"] * 15 + ["no"] * 133})  # Newcombe's (1998) second example
    fit = released(data, {"tables": [["ill"]]}, EXACT).fit()
    np.testing.assert_allclose(fit.conf_int().loc["ill[yes]"], [0.0598, 0.1644], atol=2e-4)
    low = fit.bounds()[1, 0]
    assert fit.t_test(f"ill[yes] = {low}").pvalue == pytest.approx(0.05)


def test_the_covariance_of_overlapping_shares_is_the_multinomial_one():
    data = people(5000)
    fit = released(data, {"tables": [["ill", "sex"], ["ill"]]}, EXACT).fit()
    cells = pd.get_dummies(2 * data.ill.cat.codes + data.sex.cat.codes)
    marks = np.hstack([cells, pd.get_dummies(data.ill)])
    np.testing.assert_allclose(fit.cov_params(), np.cov(marks.T, ddof=0) / 5000, rtol=1e-3)


@pytest.mark.parametrize("person", [None, "id"])
def test_share_errors_match_statsmodels_weighted_and_clustered_ones(person):
    data = people(6000)
    privacy = {"person": person} if person else {}
    fit = released(data, LOOP | {"weight": "w"}, EXACT, **privacy).fit(table="ill")
    groups = data.id if person else data.index
    model = sm.WLS(data.ill.cat.codes, np.ones(6000), data.w)
    expected = model.fit(cov_type="cluster", cov_kwds={"groups": groups})
    assert fit.params["ill[yes]"] == pytest.approx(expected.params.iloc[0], abs=1e-4)
    assert fit.bse["ill[yes]"] == pytest.approx(expected.bse.iloc[0], rel=0.01)
    assert "strata" in fit.summary()


def test_errors_in_a_large_table_by_person_are_never_too_small():
    data, analysis = (
        people(6000),
        {"tables": [["age", "sex", "ill"]], "bins": {"age": range(0, 101, 2)}},
    )
    release = released(data, analysis, EXACT, person="id")
    ratios = {}
    for name in "sex", "ill":
        model = sm.OLS(data[name].cat.codes, np.ones(6000))
        expected = model.fit(cov_type="cluster", cov_kwds={"groups": data.id}).bse.iloc[0]
        ratios[name] = release.fit(table=name).bse.iloc[1] / expected
    assert ratios["sex"] == pytest.approx(1, abs=0.01)
    assert 1 < ratios["ill"] < 2


@pytest.mark.parametrize(("rows", "epsilon"), [(30, 1e4), (200, 1), (3000, 0.1), (3000, 1e-3)])
@pytest.mark.parametrize("neighbors", ["add-remove", "replace"])
def test_common_rare_and_empty_cells_cover(rows, epsilon, neighbors):
    truth, rng = np.array([0.7, 0.294, 0.006, 0]), np.random.default_rng(0)
    columns = {"x": {"levels": [0, 1, 2, 3]}}
    covered = []
    for seed in range(120):
        data = {"x": rng.choice(4, rows, p=truth)}
        release = released(data, {"tables": [["x"]]}, epsilon, seed, columns, neighbors=neighbors)
        covered.append(holds(release.fit(), truth))
    assert np.mean(covered) >= 0.935
    assert np.mean(covered, axis=0).min() >= 0.9


@pytest.mark.parametrize("privacy", [{}, {"person": "id"}, {"neighbors": "private-columns"}])
@pytest.mark.parametrize("weight", [{}, {"weight": "w"}])
@pytest.mark.parametrize("epsilon", [1e-3, 1e4])
def test_an_empty_table_supports_nothing(privacy, weight, epsilon):
    release = released(people(9).head(0), LOOP | weight, epsilon, **privacy)
    assert (release.fit().bounds() == [0, 1]).all()
    assert "too few" in release.fit().summary()
    assert np.isinf(release.fit(formula="ill ~ sex", family="binomial").bounds()).all()
    assert release.independence("it", "ill", "sex").pvalue == 1
    assert np.isinf(release.table("it", "sex").count_high).all()
    assert len(release.synthesize(copies=1, rows=5, seed=0)[0]) == 5


def test_without_noise_the_test_of_independence_is_pearsons():
    data = people(900)
    expected = chi2_contingency(pd.crosstab(data.job, data.visits))
    found = released(data, {"tables": [["visits", "job"]]}, EXACT).independence(
        "it", "job", "visits"
    )
    assert (found.statistic, found.df) == pytest.approx((expected.statistic, 6), rel=1e-3)


@pytest.mark.parametrize("design", [{}, {"person": "id"}])
def test_the_test_of_independence_holds_its_level_where_pearsons_fails_and_has_power(design):
    ours, naive = [], []
    for seed in range(100):
        release = released(people(3000, seed), LOOP, 0.3, seed, **design)
        ours.append(release.independence("it", "sex", "job").pvalue)
        counts = release.table("it", ["sex", "job"])["count"].unstack()
        naive.append(chi2_contingency(counts).pvalue)
    assert np.mean(np.less(ours, 0.05)) <= 0.1 < np.mean(np.less(naive, 0.05))
    assert released(people(30_000), LOOP, **design).independence("it", "ill", "job").pvalue < 1e-6


def test_a_sparse_table_is_tested_near_the_nominal_level():
    columns, rng = {name: {"levels": list(range(8))} for name in "ab"}, np.random.default_rng(0)
    samples = (
        {name: np.minimum(rng.geometric(0.55, 500) - 1, 7) for name in "ab"} for _ in range(200)
    )
    releases = (released(data, {"tables": [["a", "b"]]}, 1e4, 0, columns) for data in samples)
    assert (
        0.01
        <= np.mean([one.independence("it", "a", "b").pvalue < 0.05 for one in releases])
        <= 0.08
    )


def test_mistakes_are_named():
    release = released(people(500), {"tables": [["ill", "sex"], ["job"]]})
    with pytest.raises(NoisefitError, match="margin sex × job"):
        release.independence("it", "sex", "job")
    with pytest.raises(NoisefitError, match='Did you mean "sex"'):
        release.table("it", "sx")
    with pytest.raises(NoisefitError, match="once"):
        release.independence("it", "sex", "sex")
    with pytest.raises(NoisefitError, match="Give a formula"):
        release.fit(family="binomial")


def test_many_cells_need_no_covariance_matrix():
    columns = {name: {"levels": list(range(150))} for name in "ab"}
    data = dict(zip("ab", np.random.default_rng(0).integers(150, size=(2, 50_000)), strict=True))
    fit = released(data, {"tables": [["a", "b"]]}, columns=columns).fit()
    assert len(fit.tidy()) == 22_500
    assert holds(fit, 1 / 22_500).mean() > 0.94
    with pytest.raises(NoisefitError, match="too many cells"):
        fit.cov_params()
