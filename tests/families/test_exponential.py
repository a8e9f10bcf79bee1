import numpy as np
import pytest
from scipy import integrate, stats

from noisefit.families import packing
from noisefit.families.catalogue import family_named
from noisefit.families.censored import Censored

BOXES = {
    "bernoulli": [[0, 1]],
    "poisson": [[0, 30]],
    "exponential": [[0.5, 9]],
    "gamma": [[0.01, 50]],
    "beta": [[0.001, 0.9]],
    "normal": [[-5000, 50]],
}
LAWS = {
    "exponential": (stats.expon(scale=2), [-0.5]),
    "gamma": (stats.gamma(0.7, scale=2), [-0.3, -0.5]),
    "beta": (stats.beta(2, 5), [1, 4]),
    "normal": (stats.norm(1, 2), [0.25, -0.125]),
}


@pytest.fixture(autouse=True)
def _quiet():
    with np.errstate(all="ignore"):
        yield


def expectation(law, function):
    return integrate.quad_vec(
        lambda u: function(np.array([[law.ppf(u)]]))[:, 0], 1e-12, 1 - 1e-12, epsabs=1e-7
    )[0]


@pytest.mark.parametrize("name", LAWS)
def test_moments_and_their_inverse_match_numerical_integration(name):
    family, (law, natural) = family_named(name, ["x"]), LAWS[name]
    mean = expectation(law, family.statistic)
    second = expectation(law, lambda x: np.outer(*[family.statistic(x)] * 2).reshape(-1, 1))
    covariance = second.reshape(len(mean), -1) - np.outer(mean, mean)
    assert family.natural(mean[None])[0] == pytest.approx(natural, rel=1e-4)
    assert family.covariance(np.array([natural], float))[0] == pytest.approx(covariance, rel=1e-4)


@pytest.mark.parametrize("name", LAWS)
def test_censoring_is_undone_for_a_mean_found_by_integration(name):
    family, (law, natural) = family_named(name, ["x"]), LAWS[name]
    box = law.ppf([[0.05, 0.7]])
    censored = Censored(family, box, box)
    mean = expectation(law, censored.statistic)
    assert censored.natural(mean[None])[0] == pytest.approx(natural, rel=2e-3)


def test_several_normal_columns_have_the_covariance_of_their_draws():
    family, rng = family_named("normal", ["a", "b", "c"]), np.random.default_rng(0)
    values = family.statistic(np.triu(np.ones((3, 3))) @ rng.normal(0.5, 1, (3, 400_000)))
    mean, contrast = values.mean(axis=1)[None], rng.normal(size=9)
    covariance = family.covariance(family.natural(mean))[0]
    assert covariance == pytest.approx(np.cov(values), rel=0.05, abs=0.05)
    assert family.variance(mean, contrast)[0] == pytest.approx(contrast @ covariance @ contrast)


@pytest.mark.parametrize("name", BOXES)
@pytest.mark.parametrize("kind", ["any", "polynomial", "products"])
def test_features_are_bounded_not_negative_and_give_back_the_statistic(name, kind):
    box = np.array(BOXES[name], float)
    family = family_named(name, ["x"], box)
    if kind == "any" or not family.degree:
        packed = packing.of_any(family, box)
    else:
        packed = packing.of_polynomial(family, box, with_products=kind == "products")
    values = np.append(np.random.default_rng(0).uniform(*box[0], 5000), box)[None]
    features, statistic = packed.features(values), family.statistic(values)
    assert features.min() >= 0
    assert np.linalg.norm(features, axis=0).max() == pytest.approx(1, abs=1e-9)
    assert np.allclose(packed.readout @ features, np.vstack([values * 0 + 1, statistic]))
    if packed.atoms:
        atoms, to_counts = packed.atoms
        products = atoms[1:] * (to_counts @ features.sum(axis=1)) @ atoms[1:].T
        assert np.allclose(products, statistic @ statistic.T)
