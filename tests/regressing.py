"""What the regression tests share: made-up tables, seeded releases, and statsmodels' answer."""

import warnings

import numpy as np
import pandas as pd
import statsmodels.api as sm
from distributions import released
from formulaic import model_matrix
from scipy.special import expit

FAMILIES = {
    "gaussian": sm.families.Gaussian(),
    "binomial": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(sm.families.links.Log()),
}
OUTCOMES = {
    "gaussian": {"min": -100, "max": 100},
    "binomial": {"min": 0, "max": 1},
    "poisson": {"min": 0, "max": 500},
    "gamma": {"min": 0.0001, "max": 500},
}
NORMAL = {"min": -10, "max": 10}
COVARIATES = {"x": NORMAL, "z": NORMAL, "g": {"levels": ["a", "b", "c"]}}
TRUTH = np.array([0.2, 0.4, -0.3, 0.5, -0.5])  # of y ~ x + z + g


def sample(family, n, seed=0):
    """The mean follows the model; the variance doesn't."""
    rng = np.random.default_rng(seed)
    x, other, noise = rng.normal(size=(3, n))
    z, g = 0.6 * x + 0.8 * other, rng.choice(3, n, p=[0.6, 0.3, 0.1])
    linear = TRUTH @ [np.ones(n), x, z, g == 1, g == 2]
    y = {
        "gaussian": lambda: linear + noise * (1 + (g == 2)),
        "binomial": lambda: (rng.random(n) < expit(linear)).astype(float),
        "poisson": lambda: rng.poisson(np.exp(linear) * rng.gamma(2, 0.5, n)),
        "gamma": lambda: np.exp(linear) * rng.gamma(3, 1 / 3, n),
    }[family]()
    return pd.DataFrame({"y": y, "x": x, "z": z, "g": np.array(["a", "b", "c"])[g]})


def columns_for(family):
    return {"y": OUTCOMES[family], **COVARIATES}


def private_fit(data, columns, formula, family="gaussian", epsilon=1.0, seed=0, **more):
    privacy = {key: more.pop(key) for key in ("person", "neighbors") if key in more}
    analysis = {"formula": formula, "family": family, **more}
    return released(data, columns, analysis, epsilon, seed, **privacy).fit()


def reference_fit(data, columns, formula, family="gaussian", weight=None, person=None):
    """statsmodels' robust fit to the complete rows, clamped to their bounds."""
    rows = data.dropna(subset=list(columns)).copy()
    for name, column in columns.items():
        if "levels" in column:
            rows[name] = pd.Categorical(rows[name], column["levels"])
        else:
            rows[name] = rows[name].clip(column["min"], column["max"])
    outcome, design = model_matrix(formula, rows)
    weights = None if weight is None else rows[weight]
    model = sm.GLM(
        outcome.iloc[:, -1].astype(float),
        design.astype(float),
        FAMILIES[family],
        var_weights=weights,
    )
    with warnings.catch_warnings(action="ignore"):  # that weights may not reach its sandwich
        if person is None:
            return model.fit(cov_type="HC0")
        return model.fit(cov_type="cluster", cov_kwds={"groups": rows[person]})


def assert_matches(fit, reference):
    assert list(fit.terms) == list(reference.params.index)
    assert (abs(fit.params - reference.params) < 0.2 * reference.bse).all()
    np.testing.assert_allclose(fit.bse, reference.bse, rtol=0.05)
