import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from distributions import EXACT, holds, released
from scipy import optimize

import noisefit as nf

pytestmark = pytest.mark.filterwarnings("ignore:cov_type not fully supported")
TRUTH = np.array([-0.5, 0.4, 0.02])
OUTCOMES = {"gaussian": (-15, 15), "binomial": (0, 1), "poisson": (0, 40), "gamma": (0, 40)}
EVERY = pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])


def table(family, n=4000, seed=0):
    """Heteroscedastic or overdispersed, with a mean that is right."""
    rng = np.random.default_rng(seed)
    age, female = rng.uniform(18, 80, n), rng.random(n) < 0.5
    predictor = TRUTH @ [np.ones(n), female, age]
    y = {
        "gaussian": predictor + rng.normal(0, age / 40),
        "binomial": rng.random(n) < 1 / (1 + np.exp(-predictor)),
        "poisson": rng.poisson(np.exp(predictor) * rng.gamma(3, 1 / 3, n)),
    }[family] * 1.0
    sex = pd.Categorical.from_codes(female * 1, ["male", "female"])
    extra = {"w": rng.uniform(1, 9, n), "id": rng.integers(0, n // 3 + 1, n)}
    return pd.DataFrame({"age": age, "sex": sex, "y": y, **extra})


def release_of(frame, family, epsilon=EXACT, seed=0, privacy=None, columns=None, **options):
    declared = {
        "age": {"min": 0, "max": 120, "public": True},
        "sex": {"levels": ["male", "female"], "public": True},
        "w": {"min": 0, "max": 500, "public": True},
        "y": dict(zip(("min", "max"), OUTCOMES[family], strict=True)),
    } | (columns or {})
    analysis = {"formula": "y ~ sex + age", "family": family, **options}
    privacy = {"neighbors": "private-columns", **(privacy or {})}
    return released(frame, declared, analysis, epsilon, seed, **privacy)


def plain(frame, family, **options):
    return smf.glm("y ~ sex + age", frame, family=getattr(sm.families, family.title())(), **options)


def agrees(fit, exact, rel=0.015):
    assert list(fit.terms) == list(exact.params.index)
    assert np.abs((fit.params - exact.params) / exact.bse).max() < 0.02
    assert fit.bse.to_numpy() == pytest.approx(exact.bse.to_numpy(), rel=rel)


@EVERY
@pytest.mark.parametrize("robust", [True, False])
def test_with_no_noise_it_matches_statsmodels(family, robust):
    frame = table(family)
    fit = release_of(frame, family, robust=robust).fit(covariates=frame[["age", "sex"]])
    exact = plain(frame, family).fit(cov_type="HC0" if robust else "nonrobust")
    agrees(fit, exact)
    assert fit.predict(frame[:5]).to_numpy() == pytest.approx(exact.predict(frame[:5]), abs=1e-3)
    assert "weaker guarantee" in " ".join(str(fit.summary()).split())


@EVERY
def test_people_weights_and_where_match_statsmodels_clustered_errors(family):
    frame = table(family)
    frame["y"] = frame.groupby("id")["y"].transform("first")
    release = release_of(frame, family, privacy={"person": "id"}, weight="w", where="age > 25")
    kept = frame.query("age > 25")
    exact = plain(kept, family, var_weights=kept.w).fit(
        cov_type="cluster", cov_kwds={"groups": kept.id}
    )
    agrees(release.fit(covariates=frame.drop(columns=["y", "id"])), exact, rel=0.025)


def test_the_likelihood_ratio_interval_is_the_profile_likelihoods():
    frame = table("poisson", 60)
    fit = release_of(frame, "poisson", robust=False).fit(covariates=frame, interval="lr")
    model = plain(frame, "poisson")
    best, others = model.fit(), model.exog[:, [0, 2]]

    def excess(value):
        held = sm.GLM(frame.y, others, model.family, offset=value * model.exog[:, 1]).fit()
        return held.deviance - best.deviance - 3.8415

    exact = [optimize.brentq(excess, best.params.iloc[1], far) for far in (-3, 3)]
    assert fit.bounds()[1] == pytest.approx(exact, abs=0.03 * best.bse.iloc[1])


@EVERY
def test_every_interval_covers_when_the_variance_is_not_the_models(family):
    bounds = []
    for seed in range(100):
        frame = table(family, 3000, seed)
        release = release_of(frame, family, (1, 30)[seed % 2], seed)
        fit = release.fit(covariates=frame, method="noise-aware", draws=200, seed=seed)
        bounds.append([fit.bounds(method=method) for method in ("wald", "bootstrap", "lr")])
    coverage = holds(bounds, TRUTH).mean(axis=(0, 2))
    assert coverage.min() > 0.91 and coverage.max() < 0.995


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_fit_is_the_same_however_the_rows_are_cut_into_blocks(family, monkeypatch):
    frame = table(family, 600)
    release = release_of(frame, family, 3)

    def bounds():
        fit = release.fit(covariates=frame, method="noise-aware")
        return [fit.bounds(method=method) for method in ("wald", "lr", "bootstrap")]

    whole = bounds()
    monkeypatch.setattr("noisefit.inference.blockwise.BLOCK_ROWS", 70)
    monkeypatch.setattr("noisefit.inference.one_shot.covariates.PIECE_ROWS", 110)
    assert np.isfinite(whole).all()
    np.testing.assert_allclose(bounds(), whole, atol=1e-6)


def test_other_covariates_are_refused_and_the_same_ones_in_any_form_are_not(tmp_path):
    frame = table("binomial")
    release = release_of(frame, "binomial", 1)
    frame.sample(frac=1, random_state=0)[["sex", "age"]].to_csv(tmp_path / "public.csv")
    found = release.fit(covariates=tmp_path / "public.csv").estimate
    assert found == pytest.approx(release.fit(covariates=frame).estimate)
    changed = frame.copy()
    changed.loc[7, "age"] += 0.01
    regrouped = frame.assign(age=np.roll(frame.age, 1))
    for other in (changed, regrouped, frame[1:], pd.concat([frame, frame[:1]]), frame[:0]):
        with pytest.raises(nf.NoisefitError, match="not the ones"):
            release.fit(covariates=other)
    with pytest.raises(nf.NoisefitError, match=r"covariates=.*sex, age"):
        release.fit()


def test_the_release_is_the_same_for_any_order_of_the_rows():
    frame, options = table("poisson", 900), {"privacy": {"person": "id"}, "clip": 0.8}
    first = release_of(frame, "poisson", 5, **options)
    assert first.contents == release_of(frame[::-1], "poisson", 5, **options).contents


def test_a_clip_is_set_aside_when_peoples_missing_outcomes_call_for_the_adaptive_method():
    frame = table("gaussian", 6000)
    frame.loc[::3, "y"] = np.nan
    fit = release_of(frame, "gaussian", 5, privacy={"person": "id"}, clip=0.8).fit()
    assert np.isfinite(fit.bounds()).all()


def test_a_few_missing_outcomes_all_at_one_end_are_still_covered():
    bounds = []
    for seed in range(60):
        frame = table("binomial", 1500, seed)
        frame.loc[frame.age > 77, "y"] = np.nan
        bounds.append(release_of(frame, "binomial", 1, seed).fit(covariates=frame).bounds())
    assert holds(bounds, TRUTH).mean() > 0.92


@pytest.mark.parametrize("reason", ["missing", "private weight"])
def test_what_one_sum_cannot_determine_is_measured_adaptively(reason):
    frame, options = table("binomial"), {}
    if reason == "missing":
        frame.loc[frame.age < 35, "y"] = np.nan
    else:
        options = {"weight": "w", "columns": {"w": {"min": 0, "max": 10}}}
    fit = release_of(frame, "binomial", **options).fit(covariates=frame)
    kept = frame.dropna()
    exact = plain(kept, "binomial", var_weights=kept.w if options else None).fit(cov_type="HC0")
    assert np.abs((fit.params - exact.params) / exact.bse).max() < 0.2
    assert "adaptively" in fit.summary()


def test_clipping_extreme_covariates_lowers_the_noise_and_leaves_no_bias():
    frame = table("binomial", 40_000)
    frame.loc[:4, ["age", "y"]] = 900, 1
    loose = {"age": {"min": 0, "max": 900, "public": True}}
    whole, clipped = (
        release_of(frame, "binomial", 0.3, columns=loose, clip=clip).fit(covariates=frame)
        for clip in (None, 0.05)
    )
    assert holds(clipped.bounds(0.001), TRUTH).all() and (clipped.bse < whole.bse / 3).all()
    assert "corrected" in clipped.summary()


@EVERY
def test_an_absent_level_is_unbounded_and_leaves_the_other_terms_alone(family):
    frame, levels = table(family), {"sex": {"levels": ["male", "female", "other"], "public": True}}
    fit = release_of(frame, family, columns=levels).fit(covariates=frame)
    exact = plain(frame, family).fit(cov_type="HC0")
    assert np.isinf(fit.conf_int().loc["sex[T.other]"]).all()
    assert fit.bse.drop("sex[T.other]").to_numpy() == pytest.approx(exact.bse.to_numpy(), rel=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_a_level_with_no_events_is_open_below_and_leaves_the_other_terms_bounded(seed):
    frame = table("binomial")
    frame.loc[frame.sex == "female", "y"] = 0
    bounds = release_of(frame, "binomial", 2, seed).fit(covariates=frame).conf_int()
    assert bounds.loc["sex[T.female]", 0] < -8
    assert holds(bounds.drop("sex[T.female]"), TRUTH[[0, 2]]).all()
    assert np.isfinite(bounds.loc["age"]).all()


def test_covariates_far_from_zero_under_loose_bounds_are_still_resolved():
    frame = table("gaussian").eval("age = 2018 + age / 40")
    loose = {"age": {"min": 0, "max": 1e6, "public": True}}
    fit = release_of(frame, "gaussian", columns=loose).fit(covariates=frame)
    agrees(fit, plain(frame, "gaussian").fit(cov_type="HC0"))


@EVERY
@pytest.mark.parametrize(("n", "epsilon"), [(0, 1), (0, 1e4), (1, 1e4), (3, 1e4), (500, 0.001)])
def test_too_little_data_gives_unbounded_intervals(family, n, epsilon):
    frame = table(family, n)
    fit = release_of(frame, family, epsilon).fit(covariates=frame, interval="lr")
    assert np.isinf(fit.bounds()).all() and "unbounded" in fit.summary()


@EVERY
def test_copies_give_back_the_coefficients(family):
    frame = table(family, 2000)
    release = release_of(frame, family, 20)
    copies = release.synthesize(copies=12, covariates=frame[["age", "sex"]], seed=0)
    combined = nf.combine([plain(copy, family).fit() for copy in copies])
    fit = release.fit(covariates=frame)
    assert np.abs((combined.params - fit.params) / fit.bse).max() < 1.5


def test_the_command_line_takes_the_covariates_as_a_file(tmp_path, cli):
    frame = table("poisson")
    release = release_of(frame, "poisson", 5)
    release.save(tmp_path / "release.json")
    frame[["age", "sex"]].to_csv(tmp_path / "public.csv", index=False)
    result = cli("fit", "release.json", "--covariates", "public.csv", "--format", "json")
    assert result.returncode == 0, result.stderr
    assert f"{release.fit(covariates=frame).estimate[1]:.8f}"[:7] in result.stdout
