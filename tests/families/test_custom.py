import subprocess
import sys

import numpy as np
import pytest
from distributions import CASES, released
from scipy.special import digamma, gammaincinv, gammaln

import noisefit as nf

GAMMA = CASES["gamma"]


def own_gamma(name, **changes):
    parts = {
        "statistic": lambda x: [np.log(x), x],
        "log_partition": lambda a, b: (
            gammaln(np.where(a > -1, a + 1, np.nan)) - (a + 1) * np.log(-b)
        ),
        "start": [0, -1],
        "parameters": lambda a, b: {"shape": a + 1, "rate": -b},
        "quantile": lambda chance, a, b: gammaincinv(a + 1, chance) / -b,
    }
    return nf.Family(name, **parts | changes)


def release_of(family, **options):
    analysis = {"distribution": family.name, "of": "x", **options}
    return released({"x": GAMMA.sample(20_000)}, {"x": GAMMA.column}, analysis, epsilon=2)


@pytest.mark.parametrize(
    ("planned", "asked"),
    [
        ({}, {}),
        ({"robust": False}, {"method": "noise-aware", "interval": "lr"}),
        ({"clip": 0.3}, {}),
        ({}, {"interval": "bootstrap", "draws": 400}),
    ],
)
def test_a_family_defined_by_hand_agrees_with_the_built_in_one(planned, asked):
    own = release_of(own_gamma("gamma"), **planned).fit(**asked)
    built_in = GAMMA.release(GAMMA.sample(20_000), epsilon=2, **planned).fit(**asked)
    assert own.params.to_dict() == pytest.approx(built_in.params.to_dict(), rel=1e-3)
    assert own.bse.to_numpy() == pytest.approx(built_in.bse.to_numpy(), rel=0.01)
    assert own.bounds() == pytest.approx(built_in.bounds(), rel=0.02 if "draws" in asked else 2e-3)


def test_a_release_names_the_family_and_a_stranger_is_told_to_define_it(tmp_path):
    release_of(own_gamma("mine")).save(tmp_path / "release.json")
    assert "custom:mine" in (tmp_path / "release.json").read_text()
    command = [sys.executable, "-m", "noisefit", "fit", tmp_path / "release.json"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 2
    assert 'nf.Family("mine"' in result.stderr


def test_another_statistic_under_the_same_name_is_refused():
    release = release_of(own_gamma("changed"))
    own_gamma("changed", statistic=lambda x: [np.log(x), 2 * x])
    with pytest.raises(nf.NoisefitError, match="not defined here as it was"):
        release.fit()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"statistic": lambda x: [np.log(x), x - x.mean()]}, "one row at a time"),
        ({"statistic": lambda x: x}, "returns 2 array"),
        ({"statistic": lambda x: [np.log(x - 1), x]}, "finite"),
        ({"start": [0, 1]}, "strictly convex"),
        ({"start": [0]}, "one array for each"),
    ],
)
def test_a_faulty_definition_is_refused_with_its_cause(changes, message):
    with pytest.raises(nf.NoisefitError, match=message):
        release_of(own_gamma("faulty", **changes))


def test_without_a_quantile_only_clipping_and_synthesis_are_refused():
    family = own_gamma("bare", quantile=None)
    release = release_of(family)
    assert release.fit(interval="bootstrap").bounds() == pytest.approx(
        release.fit().bounds(), rel=0.02
    )
    for refused in (release.synthesize, lambda: release_of(family, clip=0.5)):
        with pytest.raises(nf.NoisefitError, match="quantile"):
            refused()


def test_a_mean_outside_its_range_gives_a_one_sided_interval():
    family = nf.Family("counts", lambda x: x, np.exp, 0)
    low, high = nf.fit_noisy(family, mean=-0.05, n=1000, sigma=0.1).bounds()[0]
    assert low == -np.inf
    assert np.exp(high) == pytest.approx(0.2, rel=0.1)


@pytest.mark.parametrize(("shape", "rate"), [(3, 1e-5), (50, 1e-4), (200, 1e3), (0.1, 1)])
def test_the_solution_is_found_however_far_it_is_from_the_start(shape, rate):
    mean = [digamma(shape) - np.log(rate), shape / rate]
    fit = nf.fit_noisy(own_gamma("far"), mean, n=1000, sigma=0)
    assert fit.estimate == pytest.approx([shape, rate], rel=1e-4)
