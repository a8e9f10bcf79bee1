import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest
from auditing import plan_of, table

import noisefit as nf


def test_the_version_is_the_packages(cli):
    assert cli("--version").stdout == f"noisefit {nf.__version__}\n"


def test_each_of_several_fits_is_headed_by_its_analysis(cli, tmp_path):
    names = ["logistic", "rate", "quantiles", "tables"]
    nf.release(table(), plan_of(*names)).save(tmp_path / "release.json")
    headings = [part.split(":")[0] for part in cli("fit", "release.json").stdout.split("\n\n")]
    assert headings == names


def test_the_shell_completes_commands(cli, monkeypatch):
    monkeypatch.setenv("_NOISEFIT_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", "noisefit re")
    monkeypatch.setenv("COMP_CWORD", "1")
    assert set(cli().stdout.split()) == {"rehearse", "release", "report"}


def test_output_survives_a_terminal_without_greek(cli, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    done = cli("rehearse", "--help")
    assert done.returncode == 0
    assert r"\u03b5" in done.stdout


@pytest.mark.parametrize("no_color", ["", "1"])
def test_the_progress_bar_obeys_no_color(no_color):
    pty = pytest.importorskip("pty")
    script = (
        "import threading; from noisefit.cli import progress as p; p.QUIET_SECONDS = 0\n"
        "with p.progress() as show:\n"
        "    [t.join() for t in threading.enumerate() if isinstance(t, threading.Timer)]\n"
        "    show('[bold]x[/bold]', 1, 2)"
    )
    screen, terminal = pty.openpty()
    settings = os.environ | {"NO_COLOR": no_color, "TERM": "xterm", "COLORTERM": "truecolor"}
    subprocess.run([sys.executable, "-c", script], stderr=terminal, env=settings, check=True)
    shown = os.read(screen, 2**16)
    os.close(screen), os.close(terminal)
    assert b"[bold]x[/bold]" in shown
    assert (b"\x1b[38;" in shown) == (not no_color)


def test_type_checkers_see_every_public_name():
    imports = ast.walk(ast.parse(Path(nf.__file__).read_text(encoding="utf-8")))
    seen = {
        (name.asname, node.module)
        for node in imports
        if isinstance(node, ast.ImportFrom)
        for name in node.names
    }
    assert {(name, getattr(nf, name).__module__) for name in nf.__all__} <= seen
