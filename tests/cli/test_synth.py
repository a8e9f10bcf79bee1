from unittest.mock import patch

import pandas as pd
import pytest
from auditing import run_main
from tabulating import EXACT, released

from noisefit.inference.synthesis import files

COLUMNS = {"=job": {"levels": ["=1+1", 'a, "b"']}, "change": {"levels": [-1, 1]}}


@pytest.fixture
def release(tmp_path):
    data = {"=job": ["=1+1", 'a, "b"'] * 50, "change": [-1, 1] * 50}
    found = released(data, {"tables": [list(COLUMNS)]}, EXACT, columns=COLUMNS)
    found.save(tmp_path / "release.json")
    return found


def test_csv_copies_keep_labels_as_text_come_with_a_note_and_are_never_overwritten(
    release, cli, tmp_path
):
    assert cli("synth", "release.json", "-o", "out", "--copies", 2).returncode == 0
    written = {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    assert set(written) == {"copy-1.csv", "copy-2.csv", "README.txt"}
    copy = pd.read_csv(tmp_path / "out/copy-2.csv")
    assert set(zip(copy["'=job"], copy.change, strict=True)) == {("'=1+1", -1), ('a, "b"', 1)}
    assert "=job × change" in written["README.txt"].decode()
    again = cli("synth", "release.json", "-o", "out", "--copies", 2)
    assert (again.returncode, "already exists" in again.stderr) == (2, True)
    assert written == {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}


def test_one_parquet_file_holds_the_same_rows_as_python_gives(release, cli, tmp_path):
    options = ["--copies", 2, "--rows", 140_000, "--seed", 3]
    assert cli("synth", "release.json", "it", "-o", "all.parquet", *options).returncode == 0
    table = pd.read_parquet(tmp_path / "all.parquet")
    expected = release.synthesize(copies=2, rows=140_000, seed=3)[1]
    assert (
        table[table["copy"] == 2][list(COLUMNS)].to_numpy().tolist() == expected.to_numpy().tolist()
    )
    assert (tmp_path / "all.parquet.README.txt").exists()


def test_a_run_that_is_stopped_leaves_nothing_in_the_way_of_the_next(release, tmp_path):
    arguments = "synth", tmp_path / "release.json", "-o", tmp_path / "out", "--copies", 3
    write = files._write

    def stopping(path, *rest):
        if path.name == "copy-2.csv":
            raise KeyboardInterrupt
        write(path, *rest)

    with patch.object(files, "_write", stopping):
        assert run_main(*arguments).returncode == 130
    assert not list((tmp_path / "out").iterdir())
    assert run_main(*arguments).returncode == 0


def test_fit_takes_a_margin(release, cli):
    lines = cli("fit", "release.json", "--table", "change", "--format", "csv").stdout.splitlines()
    assert [line.split(",")[1] for line in lines] == ["term", "change[-1]", "change[1]"]
