"""Files written by every earlier format version still open whole, and give the same results."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import statsmodels.formula.api as smf
from storing import answers_in, results_of

import noisefit as nf
from noisefit.plan.document import KINDS
from noisefit.privacy import ledger
from noisefit.record import contents

STORED = Path(__file__).parent / "stored"


@pytest.fixture(params=sorted(STORED.glob("v*")), ids=lambda path: path.name)
def folder(request, tmp_path):
    """A copy, since using a ledger or a store writes to it."""
    return shutil.copytree(request.param, tmp_path / "stored")


def read(path):
    return json.loads(path.read_bytes())


def test_the_current_formats_and_every_kind_of_analysis_are_stored():
    newest = STORED / f"v{max(contents.VERSION, ledger.VERSION)}"
    plans = [nf.load(path).plan for path in newest.glob("*.release.json")]
    kinds = {analysis.kind for plan in plans for analysis in plan.analyses.values()}
    assert kinds == {"one_shot", *(kind.kind for kind in KINDS.values())}


def test_a_release_gives_the_results_that_it_gave_when_it_was_made(folder):
    expected = pd.read_csv(folder / "results.csv")
    # Far finer than a standard error, with room for another machine's linear algebra.
    pd.testing.assert_frame_equal(results_of(folder), expected, rtol=1e-5, atol=1e-9)


def test_the_expected_results_are_near_statsmodels_on_the_stored_rows(folder):
    expected = pd.read_csv(folder / "results.csv", index_col=["fit", "term"])
    rows = pd.read_csv(folder / "rows.csv").assign(ill=lambda rows: (rows["ill"] == "yes") * 1)
    truth = smf.logit("ill ~ age + I(age ** 2)", rows).fit(disp=0).params
    for name in ("regression", "person", "one_shot"):
        found = expected.loc[expected.index.isin([f"{name}.release.json: logistic"], "fit")]
        found = found.droplevel("fit").loc[truth.index]
        assert ((found["estimate"] - truth).abs() < 3 * found["std_error"]).all()
        assert (found["std_error"] < 1).all()


def test_a_release_is_saved_again_with_nothing_lost(folder, tmp_path):
    for path in folder.glob("*.release.json"):
        nf.load(path).save(tmp_path / path.name)
        assert read(tmp_path / path.name) == read(path)


def test_a_release_still_gives_copies(folder):
    release = nf.load(folder / "tables.release.json")
    copies = release.synthesize("tables", copies=20, seed=1)
    share = release.table("tables", "ill")
    assert set(copies[0]) == {"job", "ill", "age"}
    assert (pd.concat(copies)["ill"] == "yes").mean() == pytest.approx(
        share["share"].iloc[1], abs=0.02
    )


def test_a_plan_means_what_it_meant(folder):
    document = nf.Plan.from_toml(folder / "plan.toml").to_dict()
    assert document["privacy"].pop("ledger") == "rows.ledger"
    assert document == read(folder / "tables.release.json")["plan"]


def test_a_ledger_gives_back_its_release_and_remembers_what_was_spent(folder, cli):
    assert cli("ledger", folder / "plan.toml", "--recover", 1, "-o", "again.json").returncode == 0
    assert (folder.parent / "again.json").read_bytes() == (
        folder / "tables.release.json"
    ).read_bytes()
    # A total of ε = 3 admits two releases at ε = 2, and one was made before it was stored.
    nf.release(folder / "rows.csv", folder / "plan.toml")
    with pytest.raises(nf.NoisefitError, match="overspend"):
        nf.release(folder / "rows.csv", folder / "plan.toml")


def test_a_store_gives_each_person_the_answer_that_they_gave(folder):
    assert answers_in(folder / "survey.answers") == read(folder / "answers.json")
