import csv
import gzip
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from noisefit.errors import NoisefitError
from noisefit.plan.columns import Categorical, FileOptions, Numeric
from noisefit.tabular.blocks import blocks
from noisefit.tabular.sources import Layout, chunks, pieces, read_all

COLUMNS = {"pay": Numeric(min=0, max=1e6), "sex": Categorical(levels=("male", "fémale"))}
CLEAN = "id,pay,sex\n1,1234.5,male\n2,,fémale\n3,0.125,\n"


@pytest.fixture
def read(tmp_path):
    def run(content, name="data.csv", columns=COLUMNS, person="id", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_all(path, Layout(columns, person, FileOptions(**options)))

    return run


def assert_clean(rows):
    np.testing.assert_array_equal(rows.columns["pay"], [1234.5, np.nan, 0.125])
    assert rows.columns["sex"].tolist() == [0, 1, -1]
    assert rows.person.to_pylist() == ["1", "2", "3"]


MESSY = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "european": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "title": 'Pay, by "sex\n\nsep=,\n' + CLEAN,
    "empty rows": CLEAN.replace("\n2", '\n\n  \n,,\n"","",""\n , ,\n2') + ",,\n\n",
    "capitals": CLEAN.upper(),
    "spaces": CLEAN.replace(",", " , "),
    "spaced quotes": 'id, "pay", "sex"\n1, "1,234.5", "male" \n2, "", fémale\n3.0, .125, ""\n',
    "notes": 'sex,"a\nb",pay,id\nmale,"x,\n""y""",1234.5,1\nfémale,5" tall,,2\n,,0.125,3\n',
}


@pytest.mark.parametrize("name", MESSY)
def test_a_messy_file_reads_like_a_clean_one(read, name):
    assert_clean(read(MESSY[name]))


def test_gzip_and_a_named_encoding_read_like_a_clean_file(read):
    assert_clean(read(gzip.compress(CLEAN.encode()), "data.TSV.GZ"))
    for encoding in ("windows-1252", "utf-16", "utf-8-sig"):
        assert_clean(read(CLEAN.encode(encoding), encoding=encoding))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "4,1,male,x\n", r"line 5: .* has 3 cells, and this row has 4"),
        (CLEAN + "\n4,1\n", r"line 6: .* has 3 cells, and this row has 2"),
        (CLEAN + '4,1,"male\n5,1,male\n', r"line 5: A quote"),
        (CLEAN + '4,1,"male\n5,1,"male"\n', r"line 5: A quote"),
        (CLEAN + "Total,1234.625,\n,,\n", r"line 5: .*totals"),
        (CLEAN + ",1,male\n", r'line 5, column "id": The id is missing'),
        ('T\n\nid,pay,sex,n\n1,1,male,"a\nb"\n,,,\n\n2,x,male,\n', r'line 8, column "pay": "x"'),
        ("id;pay;sex\n1;1.234;male\n", r'line 2, column "pay": "1.234".*decimal = '),
        (CLEAN.replace("pay", "pays"), r'no column "pay". Did you mean "pays"'),
        ("id,pay,sex,pay\n", r'2 columns are called "pay"'),
        (CLEAN.encode("latin-1"), r"not utf-8.*encoding = "),
        (CLEAN.encode("utf-16"), r"not utf-8.*encoding = "),
        (CLEAN.encode("utf-16-le"), r"not utf-8.*encoding = "),
        ("", "empty"),
    ],
)
def test_a_fault_is_named_with_its_place(read, content, message):
    with pytest.raises(NoisefitError, match=r"data\.csv.*" + message):
        read(content)


def test_a_damaged_archive_or_unknown_encoding_is_refused(read):
    with pytest.raises(NoisefitError, match="can't be read"):
        read(gzip.compress(CLEAN.encode())[:-12], "data.csv.gz")
    with pytest.raises(NoisefitError, match="no encoding"):
        read(CLEAN, encoding="zlib")


@pytest.mark.parametrize("content", ["id,pay,sex", "id,pay,sex\n", "id,pay,sex\n\n,,\n"])
def test_a_header_alone_is_an_empty_table(read, content):
    rows = read(content)
    assert rows.length == len(rows.columns["pay"]) == len(rows.person) == 0


def test_one_column_of_decimal_commas_needs_the_plan(read):
    alone = {"columns": {"pay": COLUMNS["pay"]}, "person": None}
    with pytest.raises(NoisefitError, match='decimal = ","'):
        read("pay\n12,5\n", **alone)
    assert read("pay\n12,5\n", **alone, decimal=",").columns["pay"].tolist() == [12.5]


def test_rows_full_of_another_separator_do_not_change_the_dialect(read):
    rows = read("id,pay,sex,note\n" + "1,2,male,a;b;c;d;e;f\tg|h\n" * 50)
    assert rows.columns["pay"].tolist() == [2] * 50


def test_a_long_file_comes_in_pieces_and_its_lines_are_counted(tmp_path):
    pay = np.random.default_rng(0).uniform(0, 1e6, 150_000)
    path = tmp_path / "long.csv"
    pd.DataFrame({"pay": pay, "sex": "male", "note": "a,\nb"}).to_csv(path, index=False)
    assert len(list(pieces(path, Layout(COLUMNS)))) > 1
    np.testing.assert_array_equal(read_all(path, Layout(COLUMNS)).columns["pay"], pay)
    with path.open("a") as file:
        file.write("x,male,\n")
    with pytest.raises(NoisefitError, match="line 300002,"):
        read_all(path, Layout(COLUMNS))


CELL = st.text('ab,"\n ', max_size=4)
RAW_CELL = st.one_of(CELL.map(lambda cell: '"' + cell.replace('"', '""') + '"'), st.just('5"x'))


@settings(max_examples=300)
@given(st.lists(st.lists(RAW_CELL | st.just("a"), min_size=2, max_size=2)), st.integers(1, 30))
def test_blocks_end_between_records_wherever_the_reads_end(rows, size):
    text = "".join(",".join(row) + "\r\n" for row in rows)

    def records(text):
        return [row for row in csv.reader(io.StringIO(text, newline="")) if row]

    cut = blocks(io.BytesIO(text.encode()), b"", ",", size)
    assert [row for block in cut for row in records(block.decode())] == records(text)


def test_text_keeps_every_column_and_takes_the_spelling_asked_for(tmp_path):
    path = tmp_path / "export.csv"
    path.write_text("Survey\nID;Answer;;q;q\n007;NA;;1;2\n;;;;\n8;;x;;\n")
    (read,) = chunks(path, Layout({}, text=("answer",), everything=True))
    assert {name: cells.to_pylist() for name, cells in read().cells.items()} == {
        "ID": ["007", "8"],
        "answer": ["NA", None],
        "(column 3)": [None, "x"],
        "q": ["1", None],
        "q (column 5)": ["2", None],
    }


def test_the_census_extract_reads_as_pandas_reads_it(shared):
    path = shared / "data/acs/acs.csv"
    expected = pd.read_csv(path, na_values="N")
    income = Numeric(min=0, max=200_000, missing=("N",))
    schooling = Categorical(levels=tuple(range(1, 13)), missing=("N",))
    found = read_all(path, Layout({"PINCP": income, "EDU": schooling})).columns
    np.testing.assert_array_equal(found["PINCP"], expected["PINCP"].clip(0, 200_000))
    np.testing.assert_array_equal(found["EDU"], expected["EDU"].fillna(0) - 1)


def test_reading_a_csv_file_or_a_workbook_does_not_import_pandas(tmp_path):
    (tmp_path / "a.csv").write_text("id,x,y\n1,2.5,a\n,,\n2,N,\n")
    pd.DataFrame({"id": [1, 2], "x": [1 / 3, "N"], "y": "a"}).to_excel(tmp_path / "a.xlsx")
    script = """
import sys
from noisefit.plan.columns import Categorical, Numeric
from noisefit.tabular.sources import Layout, read_all
columns = {"x": Numeric(min=0, max=1, otherwise="missing"), "y": Categorical(levels=("a", "b"))}
read_all(["a.csv", "a.xlsx"], Layout(columns, "id"))
assert "pandas" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
