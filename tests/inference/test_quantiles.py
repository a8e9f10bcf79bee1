import numpy as np
import pytest
from scipy import stats
from tabulating import EXACT, holds, people, released

LEVELS = [0.25, 0.5, 0.9]
INCOME = stats.lognorm(1, scale=30_000)


def fitted(values, bounds, epsilon=1.0, seed=0, levels=LEVELS, **privacy):
    columns = {"x": dict(zip(("min", "max"), bounds, strict=True))}
    analysis = {"quantiles": levels, "of": "x"}
    return released({"x": values}, analysis, epsilon, seed, columns, **privacy).fit()


def order_statistics(values):
    ranks = stats.binom.ppf([0.025, 0.975], len(values), np.array(LEVELS)[:, None]).astype(int)
    return np.sort(values)[ranks - [1, 0]]


@pytest.mark.parametrize(
    ("law", "bounds"),
    [
        (INCOME, (0, 2e6)),
        (INCOME, (-1e30, 1e30)),
        (stats.norm(1e6, 1), (0, 1e8)),
        (stats.norm(-3e-5, 1e-5), (-1, 1)),
    ],
)
def test_intervals_cover_and_are_nearly_as_narrow_as_order_statistics_under_loose_bounds(
    law, bounds
):
    covered, widths = [], []
    for seed in range(40):
        values = law.rvs(10_000, random_state=seed)
        fit = fitted(values, bounds, seed=seed)
        covered.append(holds(fit, law.ppf(LEVELS)))
        widths.append(np.diff(fit.bounds()) / np.diff(order_statistics(values)))
    assert np.mean(covered) >= 0.925
    assert np.mean(widths) <= 1.3


def test_without_noise_the_interval_is_that_of_the_order_statistics():
    values = INCOME.rvs(4000, random_state=0)
    found, expected = fitted(values, (0, 2e6), EXACT).bounds(), order_statistics(values)
    assert (np.abs(found - expected) < 0.15 * np.diff(expected)).all()


@pytest.mark.parametrize("step", [1, 0.1, 500])
def test_a_quantile_inside_a_heap_is_found_exactly(step):
    values = np.round(
        step * np.random.default_rng(0).choice(5, 10_000, p=[0.3, 0.1, 0.3, 0.1, 0.2]), 1
    )
    fit = fitted(values, (0, 2e6))
    assert fit.bounds().tolist() == [[0, 0], [2 * step] * 2, [4 * step] * 2]
    assert fit.params["quantile[0.5]"] == 2 * step


def test_a_heap_at_no_round_number_is_closely_bracketed():
    low, high = fitted(np.full(5000, np.pi), (0, 100), levels=[0.5]).bounds()[0]
    assert np.pi - 1e-5 < low <= np.pi <= high < np.pi + 1e-5


@pytest.mark.parametrize(("rows", "epsilon"), [(5, 1e4), (60, 1e4), (300, 1), (3000, 0.1)])
def test_extreme_quantiles_and_small_samples_cover(rows, epsilon):
    levels = [0.001, 0.5, 0.97]
    samples = (INCOME.rvs(rows, random_state=seed) for seed in range(80))
    fits = (
        fitted(x, (0, 2e6), epsilon, n, levels, neighbors="replace") for n, x in enumerate(samples)
    )
    assert np.mean([holds(fit, INCOME.ppf(levels)) for fit in fits], axis=0).min() >= 0.92


@pytest.mark.parametrize("privacy", [{}, {"person": "id"}])
@pytest.mark.parametrize("weight", [{}, {"weight": "w"}])
@pytest.mark.parametrize("epsilon", [1e-3, 1e4])
def test_an_empty_table_gives_the_whole_range(privacy, weight, epsilon):
    analysis = {"quantiles": LEVELS, "of": "age"} | weight
    fit = released(people(9).head(0), analysis, epsilon, **privacy).fit()
    assert (fit.bounds() == [0, 99]).all()
    assert "too few" in fit.summary()


def test_repeating_each_persons_row_adds_no_precision():
    values = INCOME.rvs(2000, random_state=1)
    data = {"x": np.tile(values, 9), "id": np.tile(np.arange(2000), 9)}
    columns, analysis = {"x": {"min": 0, "max": 2e6}}, {"quantiles": LEVELS, "of": "x"}
    found = released(data, analysis, EXACT, 0, columns, person="id").fit().bounds()
    np.testing.assert_allclose(np.diff(found), np.diff(order_statistics(values)), rtol=0.2)


def test_weights_and_where_set_the_population():
    # Weighting a uniform by its value gives the density 2x, whose quantiles are roots.
    columns = {"x": {"min": -1, "max": 50}, "w": {"min": 0, "max": 1e4}}
    analysis = {"quantiles": LEVELS, "of": "x", "weight": "w", "where": "x >= 0"}
    samples = (np.random.default_rng(seed).uniform(-1, 1, 8000) for seed in range(50))
    fits = [
        released({"x": x, "w": abs(x)}, analysis, 2, n, columns).fit()
        for n, x in enumerate(samples)
    ]
    assert np.mean([holds(fit, np.sqrt(LEVELS)) for fit in fits]) >= 0.93
    assert np.median([np.diff(fit.bounds()) for fit in fits]) < 0.05
