"""Tables on which a regression must stay honest, if need be by giving no interval."""

import numpy as np
import pandas as pd
import pytest
from distributions import holds
from regressing import FAMILIES, NORMAL, columns_for, private_fit, sample
from scipy.special import expit

N = 10_000
YES_NO = {"levels": [0, 1]}


def draws(seed):
    rng = np.random.default_rng(seed)
    return rng, *rng.normal(size=(3, N))


def unbounded(fit):
    return [term for term, error in fit.bse.items() if np.isinf(error)]


def near(fit, truth):
    return bool(holds(fit.bounds(alpha=1e-4), np.array(truth)).all())


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("epsilon", [0.001, 1, 10_000])
@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ x + g"])
def test_an_empty_table_gives_unbounded_intervals_and_says_why(family, epsilon, formula):
    fit = private_fit(sample(family, 0), columns_for(family), formula, family, epsilon)
    assert (fit.bounds() == [-np.inf, np.inf]).all()
    assert (fit.pvalues == 1).all()
    assert "too few rows" in fit.notes[0]


def test_a_proportion_has_an_interval_with_too_few_rows_to_adapt():
    values = np.arange(150) % 3 == 0
    fits = [private_fit({"y": values * 1}, {"y": YES_NO}, "y ~ 1", seed=seed) for seed in range(40)]
    assert np.mean([holds(fit.bounds(), 1 / 3) for fit in fits]) > 0.9
    assert np.median([fit.bse.iloc[0] for fit in fits]) < 0.06


@pytest.mark.parametrize("epsilon", [1, 500])
@pytest.mark.parametrize("third", ["s", "I(a + b)"])
def test_exact_collinearity_costs_only_the_terms_in_it(epsilon, third):
    rng, a, b, c = draws(0)
    table = {"a": a, "b": b, "c": c, "s": a + b, "y": a + c + rng.normal(size=N)}
    fit = private_fit(
        table, dict.fromkeys(table, NORMAL), f"y ~ a + b + {third} + c", epsilon=epsilon
    )
    assert unbounded(fit) == ["a", "b", third]
    assert near(fit, [0, 0, 0, 0, 1])
    assert "collinear" in fit.notes[0]


@pytest.mark.parametrize("epsilon", [1, 500])
def test_a_level_that_nobody_has_costs_only_its_own_term(epsilon):
    rng, x, noise, _ = draws(1)
    g = rng.integers(0, 2, N)
    columns = {"x": NORMAL, "y": NORMAL, "g": {"levels": [0, 1, 2]}}
    fit = private_fit({"x": x, "g": g, "y": x + g + noise}, columns, "y ~ x + g", epsilon=epsilon)
    assert unbounded(fit) == ["g[T.2]"]
    assert near(fit, [0, 1, 1, 0])


def test_levels_too_rare_to_measure_do_not_mislead_the_others():
    """Pilots that follow the noise send such levels far off, and the last step then falls short."""
    shares, columns = [0.9673, 0.03, 0.002, 0.0006, 0.0001], {"x": NORMAL, "y": YES_NO}
    columns["g"] = {"levels": list(range(5))}
    for seed in range(12):
        rng = np.random.default_rng(seed)
        x, g = rng.normal(size=50_000), rng.choice(5, 50_000, p=shares)
        table = {"x": x, "g": g, "y": (rng.random(50_000) < expit(x - 1 - (g > 0) / 2)) * 1}
        fit = private_fit(table, columns, "y ~ x + g", "binomial", seed=seed)
        assert near(fit, [-1, 1, -0.5, -0.5, -0.5, -0.5])
        assert (abs(fit.estimate[:5]) < 4).all()
        assert (fit.bse.iloc[:3] < [0.02, 0.02, 0.12]).all()


def test_a_level_of_one_row_has_no_interval_however_little_the_noise():
    _, x, noise, _ = draws(2)
    table = {"x": x, "g": np.arange(N) == 0, "y": x + noise}
    columns = {"x": NORMAL, "y": NORMAL, "g": {"levels": [False, True]}}
    assert unbounded(private_fit(table, columns, "y ~ x + g", epsilon=10_000)) == ["g[T.True]"]


@pytest.mark.parametrize("epsilon", [1, 500])
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_separated_level_is_unbounded_and_the_rest_mostly_are_not(epsilon, family):
    columns, spared = {"x": NORMAL, "y": YES_NO, "g": {"levels": [0, 1, 2]}}, 0
    for seed in range(6):
        rng, x, _, _ = draws(seed)
        g = rng.integers(0, 3, N)
        table = {"x": x, "g": g, "y": (rng.random(N) < expit(x)) * (g != 2) * 1}
        fit = private_fit(table, columns, "y ~ x + g", family, epsilon, seed)
        assert "g[T.2]" in unbounded(fit)
        spared += unbounded(fit) == ["g[T.2]"]
    assert spared >= 4


def test_complete_separation_leaves_every_term_unbounded():
    _, x, z, _ = draws(3)
    columns = {"x": NORMAL, "z": NORMAL, "y": YES_NO}
    fit = private_fit({"x": x, "z": z, "y": (x > 0) * 1}, columns, "y ~ x + z", "binomial", 500)
    assert unbounded(fit) == ["Intercept", "x", "z"]
    assert "separation" in fit.notes[0]


def test_covariates_correlated_at_five_nines_are_told_apart():
    rng, a, gap, c = draws(4)
    table = {"a": a, "b": a + 0.003 * gap, "c": c + gap / 2}
    table["y"] = a + table["c"] + gap + rng.normal(size=N)
    fit = private_fit(table, {name: {"min": -20, "max": 20} for name in table}, "y ~ a + b + c")
    assert near(fit, [0, 1 - 1 / 0.003, 1 / 0.003, 1])
    assert fit.bse["c"] < 0.025  # 0.01 without privacy


@pytest.mark.parametrize("bounds", [(1900, 2100), (0, 3000), (-2e6, 2e6)])
def test_a_year_and_its_square_work_under_any_bounds(bounds):
    rng, noise, _, _ = draws(5)
    year = rng.integers(1990, 2021, N)
    columns = {"year": dict(zip(("min", "max"), bounds, strict=True)), "y": NORMAL}
    table = {"year": year, "y": (year - 2000) ** 2 / 1000 + noise}
    fit = private_fit(table, columns, "y ~ year + I(year ** 2)")
    assert near(fit, [4000, -4, 0.001])
    assert fit.bse.iloc[2] < 3e-4  # 1.4e-4 without privacy


@pytest.mark.parametrize("scale", [1e-30, 1e25])
def test_the_units_of_measurement_do_not_matter(scale):
    _, x, noise, _ = draws(6)
    columns = {name: {"min": -10 * scale, "max": 10 * scale} for name in "xy"}
    fit = private_fit({"x": x * scale, "y": (x + noise) * scale}, columns, "y ~ x")
    assert near(fit, [0, 1])
    assert fit.bse["x"] < 0.015


def test_a_rare_condition_is_treated_as_a_rare_level():
    _, x, z, noise = draws(7)
    table = {"x": x, "z": z, "y": 2 * (x > 2.33) + z + noise}
    fit = private_fit(table, dict.fromkeys(table, NORMAL), "y ~ I(x > 2.33) + z")
    assert near(fit, [0, 2, 1])
    assert (fit.bse < [0.02, 0.4, 0.02]).all()


def test_an_outcome_that_is_nearly_always_zero_keeps_its_few_other_values():
    covered = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame({"y": (rng.random(N) < 0.004) * rng.exponential(500, N)})
        fit = private_fit(table, {"y": {"min": 0, "max": 10_000}}, "y ~ 1", seed=seed)
        covered.append(holds(fit.bounds(), 2.0))
    assert np.mean(covered) >= 0.85
