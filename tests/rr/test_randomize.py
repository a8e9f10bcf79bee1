import random
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from fractions import Fraction as F

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from noisefit import NoisefitError, rr
from noisefit.rr import randomness

FALSE_ALARM = 1e-8  # for each of fewer than a hundred comparisons


def test_draws_are_exact_over_every_possible_random_input(monkeypatch):
    chances, unit = [F(1, 3), F(0), F(1, 7), F(11, 21)], 21
    every_slot = np.arange(2**16, dtype=np.uint16).tobytes()
    monkeypatch.setattr(randomness.secrets, "token_bytes", lambda _: every_slot)
    counts = 0
    for inside in range(unit):
        monkeypatch.setattr(randomness.secrets, "randbelow", {unit: inside}.__getitem__)
        counts += np.bincount(randomness.draw(chances, 2**16))
    assert [F(int(count), unit * 2**16) for count in counts] == chances


@pytest.mark.parametrize(
    "design", [rr.coin(), rr.crosswise(0.2), rr.forced("1/6", "1/12"), rr.from_epsilon(1)]
)
def test_answers_follow_the_design(design):
    for truth, chance in [(1, design.yes_if_trait), (0, design.yes_if_not)]:
        yeses = design.randomize(np.full(200_000, truth)).sum()
        assert binomtest(yeses, 200_000, float(chance)).pvalue > FALSE_ALARM
        assert binomtest(yeses, 200_000, float(chance) + 0.02).pvalue < FALSE_ALARM


def test_categories_follow_the_design():
    design = rr.categories(["a", "b", "c"], forced=["1/12", "1/6", "1/4"])
    for truth in design.levels:
        answers = design.randomize([truth] * 30_000)
        for level in design.levels:
            chance = float(design.channel.probability(level, truth))
            assert binomtest((answers == level).sum(), 30_000, chance).pvalue > FALSE_ALARM


def test_seeding_cannot_repeat_real_answers_but_repeats_simulations():
    def seeded():
        random.seed(1)
        np.random.seed(1)  # noqa: NPY002
        return rr.coin().randomize([1] * 200).tolist()

    assert seeded() != seeded()
    assert (rr.simulate(rr.coin(), 200, 0.3, 1) == rr.simulate(rr.coin(), 200, 0.3, 1)).all()


def test_answers_keep_the_shape_and_gaps_of_the_truths():
    truths = pd.Series([True, None, False], index=[7, 3, 5], dtype="boolean")
    pd.testing.assert_series_equal(
        rr.direct().randomize(truths), pd.Series([1, None, 0], [7, 3, 5])
    )
    assert rr.direct().randomize(True) == 1
    assert len(rr.coin().randomize([])) == 0
    assert rr.categories(3, truthful=1).randomize([2, None]).tolist() == [2, None]


def test_a_person_asked_again_gets_the_stored_answer(tmp_path):
    store, ids = tmp_path / "answers", np.arange(300)
    first = rr.coin().randomize(np.ones(300), ids=ids, store=store)
    for spelt in (ids * 1.0, [f" {i}" for i in ids], [f"{i}.0" for i in ids]):
        again = rr.coin().randomize(np.zeros(300), ids=spelt[::-1], store=store)
        assert (again[::-1] == first).all()
    other = rr.coin().randomize(np.ones(300), ids=ids, store=store, question="another")
    assert (other != first).any()
    assert len({*rr.coin().randomize([1] * 200, ids=["new"] * 200, store=store)}) == 1


def test_runs_at_the_same_time_agree(tmp_path):
    def run(_):
        return tuple(rr.coin().randomize([1] * 200, ids=range(200), store=tmp_path / "answers"))

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(run, range(4)))) == 1


def test_a_store_refuses_another_design_and_leaves_other_files_alone(tmp_path):
    rr.coin().randomize([1], ids=[1], store=tmp_path / "answers")
    with pytest.raises(NoisefitError, match="another design"):
        rr.warner(0.7).randomize([1], ids=[1], store=tmp_path / "answers")
    (tmp_path / "notes").write_text("Not a database, and worth keeping.")
    with closing(sqlite3.connect(tmp_path / "other")) as other:
        other.execute("CREATE TABLE mine (x)")
    for name in ("notes", "other"):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(NoisefitError, match="store of answers"):
            rr.coin().randomize([1], ids=[1], store=tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


def test_a_store_has_a_version_and_a_newer_one_is_refused_untouched(tmp_path):
    store, ids = tmp_path / "answers", range(2000)

    def pragma(text):
        with closing(sqlite3.connect(store)) as db:
            return db.execute(f"PRAGMA {text}").fetchone()

    first = rr.coin().randomize([1] * 2000, ids=ids, store=store)
    assert pragma("user_version") == (1,)
    pragma("user_version = 0")  # as stores were before they had one
    assert (rr.coin().randomize([None] * 2000, ids=ids, store=store) == first).all()
    pragma("user_version = 2")
    before = store.read_bytes()
    with pytest.raises(NoisefitError, match=r"newer format 2\. Upgrade"):
        rr.coin().randomize([1], ids=["new"], store=store)
    assert store.read_bytes() == before


def test_ids_need_a_store_and_may_not_be_missing(tmp_path):
    with pytest.raises(NoisefitError, match="go together"):
        rr.coin().randomize([1], ids=[1])
    with pytest.raises(NoisefitError, match="row 2"):
        rr.coin().randomize([1, 1], ids=[1, None], store=tmp_path / "answers")


@pytest.mark.parametrize("design", [rr.coin(), rr.categories(3, epsilon=1)])
def test_a_true_value_never_appears_in_an_error(design):
    with pytest.raises(NoisefitError, match="row 2") as caught:
        design.randomize([1, "HIV positive"])
    assert "HIV" not in str(caught.value)
