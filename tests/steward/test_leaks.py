"""Rows are marked with digits and words that could come from nowhere else, and then hunted for."""

import logging
import os
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pytest
from auditing import as_toml, plan_of, table, transcript

import noisefit as nf
from noisefit.plan.document import Plan
from noisefit.privacy.units import Units
from noisefit.steward.engines.choice import engine_for, layout_of
from noisefit.tabular.sources import chunks, read_all

PAY, ID, NOTE = 731942.58163, "patient-kz41", "a private note"
MARKS = [b"731942.58", b"73194258", ID.encode(), NOTE.encode(), np.float64(PAY).tobytes()]


def marked():
    rows = table().assign(note=NOTE)
    rows["id"] = ID + rows["id"].astype(str)
    rows.loc[:2, "pay"] = PAY  # the largest of all
    rows.loc[3, ["debt", "visits", "w"]] = np.inf, -1e308, 1e308
    return rows


def found_in(content):
    content = content if isinstance(content, bytes) else content.encode()
    return [mark for mark in MARKS if mark in content]


def test_the_marks_can_be_found():
    assert len(found_in(marked().to_csv())) == 3
    assert np.float64(PAY).tobytes() in found_in(pickle.dumps(marked()))


def test_no_value_reaches_a_release_a_log_or_a_warning(caplog, capfd):
    with warnings.catch_warnings(), caplog.at_level(logging.DEBUG):
        warnings.simplefilter("error")
        release = nf.release(marked(), plan_of(epsilon=30, person="id"))
    assert not found_in(repr(release) + repr(vars(release)) + caplog.text)
    assert not found_in(pickle.dumps(release))
    assert capfd.readouterr() == ("", "")


def test_no_record_that_holds_rows_shows_them():
    plan = Plan(plan_of("linear", person="id"))
    rows, engine = read_all(marked(), layout_of(plan)), engine_for(marked(), plan)
    queries = transcript(marked(), plan).queries
    engine.totals(queries[:1])
    units = Units(rows.columns, rows.length).select(rows.columns["pay"] == PAY)
    parts = [query.contributions(units) for query in queries]
    chunk = next(chunks(marked(), layout_of(plan)))()
    shown = repr([rows, units, chunk, engine, vars(engine), parts])
    assert not found_in(shown + repr(queries))  # a query may show arrays: its public settings
    assert "array(" not in shown


@pytest.mark.parametrize("stray", [False, True])
def test_no_value_reaches_the_output_or_a_file_left_behind(tmp_path, stray):
    rows = marked()
    (work := tmp_path / "work").mkdir()
    rows.loc[0, "job"] = "astronaut" if stray else "farm"
    rows.to_csv(tmp_path / "data.csv", index=False)
    (work / "plan.toml").write_text(as_toml(plan_of(epsilon=30, person="id")))
    command = [sys.executable, "-m", "noisefit", "release", "../data.csv", "plan.toml", "-o", "out"]
    scratch = dict.fromkeys(("TMPDIR", "HOME", "XDG_CACHE_HOME"), str(work))
    done = subprocess.run(command, cwd=work, env=os.environ | scratch, capture_output=True)
    # The steward alone is told the stray cell, and nothing else of its row.
    assert (done.returncode, b"astronaut" in done.stderr) == (2 * stray, stray)
    left = {path.name: path.read_bytes() for path in work.rglob("*")}
    assert set(left) == ({"plan.toml"} if stray else {"plan.toml", "noisefit.ledger", "out"})
    assert not found_in(b"".join([done.stdout, done.stderr, *left.values()]))


@pytest.mark.parametrize("neighbors", ["add-remove", "replace"])
def test_every_number_measured_carries_noise_even_the_count_and_an_empty_group(neighbors):
    release = nf.release(table(), plan_of(neighbors=neighbors))
    for answers in release.contents.analyses.values():
        assert all(one.noise_sd > 0 for answer in answers for one in answer.sums.values())
    assert "job[T.judge]" in release.fit("linear").params.index


def test_a_release_says_person_only_when_it_protects_people():
    assert "one row" in nf.release(table(), plan_of("rate")).summary()
    assert "one person" in nf.release(table(), plan_of("rate", person="id")).summary()


def test_the_analysts_side_imports_no_code_that_sees_rows(tmp_path):
    (tmp_path / "r.json").write_bytes(transcript(table(), plan_of("linear")).file)
    program = "import sys, noisefit; noisefit.load('r.json').fit().summary(); print(*sys.modules)"
    command = [sys.executable, "-c", program]
    loaded = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, check=True
    ).stdout
    assert "noisefit.inference" in loaded
    assert not any(name in loaded for name in ("noisefit.steward", "opendp", "sqlite3"))
