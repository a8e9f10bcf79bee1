"""The noise can't be seeded, so each test raises a false alarm less than once in a million runs."""

import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

from noisefit.errors import NoisefitError
from noisefit.privacy import noise
from noisefit.privacy.curator import Curator
from noisefit.privacy.noise import secure_noise
from noisefit.privacy.query import Block, Query
from noisefit.privacy.sums import zero_totals

FALSE_ALARM = 1e-7  # for each check below
DRAWS = 8_000  # a scale 10% low is then 12 standard errors out, and passes with chance 1e-13


class NoRows:
    def totals(self, queries):
        return [zero_totals(query) for query in queries]


def is_standard_normal(values):
    low, high = stats.chi2.interval(1 - FALSE_ALARM / 2, len(values))
    shaped = stats.kstest(values, "norm").pvalue > FALSE_ALARM / 2
    return shaped and low < np.sum(np.square(values)) < high


def released(block, neighbors="add-remove", cost=Fraction(1, 4), noise=secure_noise):
    query = Query("q", cost, (), {"only": block}, lambda units: {})
    return Curator(NoRows(), cost, neighbors, noise=noise).answer([query])[0].sums["only"]


@pytest.mark.parametrize(
    ("kind", "neighbors", "sensitivity"),
    [
        ("sum", "add-remove", 1),
        ("sum", "replace", 2),
        ("cells", "add-remove", 1),
        ("cells", "replace", 2**0.5),
    ],
)
def test_the_noise_is_gaussian_with_the_sensitivity_over_mu(kind, neighbors, sensitivity):
    found, expected = released(Block(kind, DRAWS, radius=3.0), neighbors), 3.0 * sensitivity / 0.5
    assert expected <= found.noise_sd <= expected * 1.001
    assert is_standard_normal(found.array() / expected)


def test_a_gram_matrix_has_half_the_variance_off_its_diagonal():
    assert is_standard_normal(
        released(Block("gram", 128, radius=3.0)).array()[np.triu_indices(128, 1)] / (18 / 2**0.5)
    )
    scales = {}
    released(Block("gram", 5), noise=lambda scale, n: [0] * scales.setdefault(scale, n))
    assert scales[max(scales)] == 5
    assert max(scales) == pytest.approx(min(scales) * 2**0.5)


def test_a_scale_ten_percent_low_is_noticed():
    found = released(Block("sum", DRAWS), noise=lambda scale, n: secure_noise(0.9 * scale, n))
    assert not is_standard_normal(found.array() / 2)


def test_the_widest_scale_does_not_saturate():
    assert is_standard_normal(np.fromiter(secure_noise(2.0**56, 2000), float) / 2.0**56)
    with pytest.raises(NoisefitError, match="too little of the budget"):
        secure_noise(2.0**57, 1)


def test_seeding_changes_nothing():
    def draws():
        random.seed(0)
        np.random.seed(0)  # noqa: NPY002
        return secure_noise(2.0**50, 4)

    assert not set(draws()) & set(draws())


def test_no_draw_is_used_twice():
    blocks = {"a": Block("sum", 20), "b": Block("sum", 20), "c": Block("gram", 4)}
    query = Query("q", Fraction(1, 10**11), (), blocks, lambda units: {})
    answers = Curator(NoRows(), Fraction(1), "add-remove").answer([query, query])
    values = [value for answer in answers for sums in answer.sums.values() for value in sums.value]
    assert len(set(values)) == len(values) == 100


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_a_forked_process_draws_its_own_noise():
    program = (
        "import os; from noisefit.privacy.noise import secure_noise as draw\n"
        "draw(2.0**50, 1); os.fork() and os.wait(); print(*draw(2.0**50, 4))"
    )
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert len(set(printed.stdout.split())) == 8


@pytest.mark.parametrize("count", [0, 1, 99, 100, 101, 4001, 6000])
def test_as_many_distinct_draws_come_as_were_asked_for(count):
    draws = list(secure_noise(2.0**56, count))
    assert len(set(draws)) == len(draws) == count


def test_noise_that_is_never_wanted_is_mostly_not_drawn(monkeypatch):
    drawn, pool = [], ThreadPoolExecutor(1)
    monkeypatch.setattr(noise, "_gaussian", lambda: lambda scale: lambda part: drawn.extend(part))
    monkeypatch.setattr(noise, "_pool", lambda _: pool)
    secure_noise(1.0, 10**6)
    pool.shutdown()
    assert 0 < len(drawn) <= 10**4


def test_a_thread_that_outlives_the_main_one_can_draw():
    program = (
        "import threading; from noisefit.privacy.noise import secure_noise as draw\n"
        "late = lambda: threading.main_thread().join() or print(len(set(draw(2.0**50, 300))))\n"
        "threading.Thread(target=late).start()"
    )
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [b"300"]
