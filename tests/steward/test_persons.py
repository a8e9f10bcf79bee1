import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tabulating import COLUMNS, holds, people, released

from noisefit.privacy.units import Units
from noisefit.steward.mechanisms.persons import Mass


def release_of(sizes, is_ill, epsilon, seed=0):
    data = {
        "id": np.arange(len(sizes)).repeat(sizes),
        "ill": np.where(is_ill, "yes", "no").repeat(sizes),
    }
    return released(data, {"tables": [["ill"]]}, epsilon, seed, person="id")


@given(st.lists(st.integers(1, 300), min_size=1), st.floats(0.5, 100))
def test_a_units_clipped_mass_and_its_alarm_share_one_norm(sizes, radius):
    units = Units({}, sum(sizes), np.array(sizes))
    weights, alarm = Mass(None, 1.0, radius).clipped(units)
    totals = np.add.reduceat(weights, units.starts)
    assert ((totals / radius) ** 2 + alarm**2 <= 1 + 1e-5).all()
    np.testing.assert_allclose(totals[units.sizes < radius], units.sizes[units.sizes < radius])


@pytest.mark.parametrize("most", [1, 5, 200])
def test_the_radius_holds_everyone_in_a_panel_and_little_more(most):
    sizes = np.random.default_rng(0).integers(1, most + 1, 3000)
    release = release_of(sizes, sizes > 1, 1.0)
    assert most <= release.released().last("tables").setting("radius") <= 2.6 * most


def test_the_target_is_the_population_of_rows_when_the_ill_have_more_of_them():
    rng, covered, widths = np.random.default_rng(0), [], []
    for seed in range(60):
        is_ill = rng.random(4000) < 0.1
        fit = release_of(rng.geometric(np.where(is_ill, 0.1, 0.5)), is_ill, 1.0, seed).fit()
        covered.append(holds(fit, 1 / 2.8)[1])  # 0.1 × 10 rows, of 0.1 × 10 + 0.9 × 2
        widths.append(np.diff(fit.bounds())[1])
    assert np.mean(covered) >= 0.92
    assert np.median(widths) < 0.2


def test_a_heavy_group_that_the_histogram_misses_voids_the_interval():
    sizes = np.append(np.ones(3000, dtype=int), np.full(25, 200))
    fits = [release_of(sizes, sizes > 1, 1.0, seed).fit() for seed in range(20)]
    assert all(holds(fit, 5000 / 8000)[1] for fit in fits)
    assert any("far more rows" in fit.summary() for fit in fits)


@pytest.mark.parametrize(
    "analysis",
    [
        {"tables": [["ill"]]},
        {"quantiles": [0.5], "of": "age"},
        {"distribution": "bernoulli", "of": "ill"},
    ],
)
def test_a_summary_says_which_rows_count_and_what_a_learnt_radius_assumes(analysis):
    data, loose = people(9000), COLUMNS | {"w": {"min": 0, "max": 1000}}

    def assumed(keys, **privacy):
        fit = released(data, analysis | keys, columns=loose, **privacy).fit()
        assert all(dict(fit.facts)[key.capitalize()] == value for key, value in keys.items())
        return " ".join(note for note in fit.notes if "was learnt" in note)

    assert not assumed({"where": "age > 17"})
    assert re.search(r"about \d+ people, .* far more rows", assumed({}, person="id"))
    assert re.search(r"about \d+ rows, .* far more weight", assumed({"weight": "w"}))
