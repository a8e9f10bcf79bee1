import errno
import io
import json
import os
import shlex
import signal
import sys
import threading

import pytest
from auditing import plan_of, run_main, steward_files, table

import noisefit as nf
from noisefit.cli import progress
from noisefit.privacy.ledger import Ledger
from noisefit.steward import run

TOTAL = {"epsilon": 5.0, "delta": 1e-6}  # room for two releases at ε = 3


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def listing(folder):
    return sorted(path.name for path in folder.iterdir())


def check_refused(result, cause):
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.count("\n") == 1
    assert cause in result.stderr


def test_a_release_is_charged_written_and_fitted_by_whole_processes(cli, folder):
    made = cli(*steward_files(folder, rows=3000), "out.json")
    assert (made.returncode, made.stderr) == (0, "")
    assert listing(folder) == ["data.csv", "noisefit.ledger", "out.json", "plan.toml"]
    terms = json.loads(cli("fit", "out.json", "--format", "json").stdout)
    assert [term["term"] for term in terms][:3] == ["Intercept", "age", "debt"]


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("plan.toml", '"epsilon"', '"epsilom"', 'Did you mean "epsilon"?'),
        ("plan.toml", "~ age", "~ agee", 'Did you mean "age"?'),
        ("plan.toml", "= 3.0", "= 0", "epsilon must be positive"),
        ("plan.toml", "= 3.0", "= -1", "epsilon must be positive"),
        ("data.csv", ",debt,", ",debts,", '"debt"'),
        ("data.csv", ",shop\n", ",shoe\n", '"shoe"'),
        ("data.csv", ",-", ",minus", 'column "debt"'),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(folder, file, old, new, cause):
    arguments = steward_files(folder)
    (folder / file).write_text((folder / file).read_text().replace(old, new, 1))
    check_refused(run_main(*arguments, "out.json"), cause)
    assert listing(folder) == ["data.csv", "plan.toml"]


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("data.csv", "already exists"),
        ("absent/out.json", "no folder"),
        (".", "is a folder"),
        ("noisefit.ledger", "the plan's ledger"),
        ("noisefit.ledger-journal", "the plan's ledger"),
    ],
)
def test_a_hopeless_output_is_refused_before_anything_is_spent(folder, output, cause):
    check_refused(run_main(*steward_files(folder), output), cause)
    assert listing(folder) == ["data.csv", "plan.toml"]


@pytest.mark.parametrize(
    ("alter", "cause"),
    [
        (lambda text: text[: len(text) // 2], "not a whole release"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "Upgrade noisefit"),
    ],
)
def test_a_truncated_or_newer_release_gets_one_message(folder, alter, cause):
    run_main(*steward_files(folder), "out.json")
    (folder / "out.json").write_text(alter((folder / "out.json").read_text()))
    check_refused(run_main("fit", "out.json"), cause)


def test_an_empty_table_is_released_and_gives_unbounded_intervals(folder):
    assert run_main(*steward_files(folder, rows=0), "out.json").returncode == 0
    terms = json.loads(run_main("fit", "out.json", "--format", "json").stdout)
    assert {(term["conf_low"], term["conf_high"]) for term in terms} == {(None, None)}


def test_an_overspend_is_refused_before_the_data_is_looked_for(folder):
    arguments = steward_files(folder)
    run_main(*arguments, "first.json")
    (folder / "data.csv").unlink()
    check_refused(run_main(*arguments, "second.json"), "overspend")


def test_only_the_ledger_command_raises_a_limit(folder):
    run_main(*steward_files(folder), "first.json")
    arguments = steward_files(folder, total=TOTAL)
    check_refused(run_main(*arguments, "second.json"), "never raises")
    assert "Limit     ε = 5," in run_main("ledger", "--set-epsilon", 5).stdout
    assert [run_main(*arguments, name).returncode for name in ("second.json", "third")] == [0, 2]
    charges = json.loads(run_main("ledger", "plan.toml", "--format", "json").stdout)
    assert [(charge["release"], charge["epsilon"]) for charge in charges] == [(1, 3.0), (2, 3.0)]


def test_a_lost_release_is_written_out_again_byte_for_byte(folder):
    arguments = steward_files(folder, total=TOTAL)
    for name in ("first", "second"):
        run_main(*arguments, name)
    run_main("ledger", "--recover", 1, "-o", "first again")
    run_main("ledger", "-o", "second again")
    for name in ("first", "second"):
        assert (folder / f"{name} again").read_bytes() == (folder / name).read_bytes()
    check_refused(run_main("ledger", "--recover", 3, "-o", "third"), "no release 3")
    check_refused(run_main("ledger", "--recover", 2, "-o", "first"), "already exists")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [([], "no such ledger"), (["data.csv"], "not a database"), (["--recover", 1], "-o FILE")],
)
def test_the_ledger_command_names_a_mistake_and_makes_no_file(folder, arguments, cause):
    steward_files(folder)
    check_refused(run_main("ledger", *arguments), cause)
    assert listing(folder) == ["data.csv", "plan.toml"]


def test_a_disk_that_fills_after_the_charge_gives_a_command_that_recovers_it(folder, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        failed = run_main(*steward_files(folder, ledger="my census.ledger"), "out.json")
    check_refused(failed, "No space left")
    assert run_main(*shlex.split(failed.stderr.partition("with: noisefit")[2])).returncode == 0
    assert nf.load("FILE").guarantee.tracked


@pytest.mark.parametrize(
    ("owner", "step", "status", "left"),
    [(run, "measure", 130, []), (Ledger, "charge", 0, ["noisefit.ledger", "out.json"])],
)
def test_ctrl_c_spends_nothing_or_else_finishes(folder, monkeypatch, owner, step, status, left):
    real, handler = getattr(owner, step), signal.signal(signal.SIGINT, signal.default_int_handler)

    def interrupted(*arguments):
        done = real(*arguments)
        signal.raise_signal(signal.SIGINT)
        return done

    monkeypatch.setattr(owner, step, interrupted)
    result = run_main(*steward_files(folder), "out.json")
    assert signal.signal(signal.SIGINT, handler) is signal.default_int_handler
    assert (result.returncode, "Nothing was spent" in result.stderr) == (status, not left)
    assert listing(folder) == ["data.csv", *left, "plan.toml"]


def test_a_plan_file_keeps_its_ledger_beside_it_wherever_it_is_run_from(folder):
    (plans := folder / "plans").mkdir()
    steward_files(plans)
    assert nf.release(table(300), nf.Plan.from_toml("plans/plan.toml")).guarantee.tracked
    assert "noisefit.ledger" in listing(plans)
    with pytest.raises(nf.NoisefitError, match="overspend"):
        nf.release(table(300), plans / "plan.toml")


def test_a_plan_built_in_code_is_tracked_only_if_it_names_a_ledger(folder):
    assert "Untracked" in nf.release(table(300), plan_of("linear")).summary()
    assert listing(folder) == []
    tracked = nf.release(table(300), plan_of("linear", ledger=folder / "census"))
    tracked.save("out.json")
    assert "Untracked" not in tracked.summary()
    assert Ledger(folder / "census").content(1) == (folder / "out.json").read_bytes()
    assert "census" not in (folder / "out.json").read_text()


def test_a_release_takes_no_seed():
    with pytest.raises(TypeError, match="seed"):
        nf.release(table(300), plan_of("linear"), seed=1)


@pytest.mark.parametrize(("terminal", "quiet"), [(True, 0), (True, 1e9), (False, 0)])
def test_progress_shows_only_on_a_terminal_and_for_a_long_run(monkeypatch, terminal, quiet):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "QUIET_SECONDS", quiet)
    monkeypatch.setenv("TERM", "xterm")
    with progress.progress("Reading") as show:
        for thread in threading.enumerate():
            if isinstance(thread, threading.Timer) and not quiet:
                thread.join()
        assert ("Reading" in stream.getvalue()) == (terminal and not quiet)  # before any report
        show("Pass [1]")
    assert ("Pass [1]" in stream.getvalue()) == (terminal and not quiet)
