import sys
from datetime import date, datetime
from decimal import Decimal
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyreadstat
import pytest

from noisefit.errors import NoisefitError
from noisefit.plan.columns import Categorical, FileOptions, Numeric
from noisefit.tabular import statfiles
from noisefit.tabular.casting import cast
from noisefit.tabular.sources import Layout, chunks, pieces, read_all

LAYOUT = Layout(
    {
        "pay": Numeric(min=0, max=100),
        "sex": Categorical(levels=("male", "female")),
        "code": Categorical(levels=(3, 1, 2)),
        "day": Numeric(min=date(1960, 1, 1), max=date(2030, 1, 1)),
    },
    person="id",
)
EXPECTED = {
    "pay": [1 / 3, np.nan, 100, 1e-12],
    "sex": [1, 0, -1, 1],
    "code": [1, 2, 0, -1],
    "day": [0, 31, np.nan, -1],
}


def table():
    return pd.DataFrame(
        {
            "day": pd.to_datetime(["1970-01-01", "1970-02-01", None, "1969-12-31"]),
            "id": [7, 7, 8, 9],
            "code": [1, 2, 3, np.nan],
            "sex": ["female", "male", None, "female"],
            "pay": [1 / 3, np.nan, 250, 1e-12],
        }
    )


def text_in(path, name):
    (read,) = chunks(path, Layout({}, text=(name,), everything=True))
    return [cell or "" for cell in read().cells[name].to_pylist()]


def assert_expected(rows):
    for name, values in EXPECTED.items():
        np.testing.assert_array_equal(rows.columns[name], values)
    assert list(map(str, rows.person.to_pylist())) == ["7", "7", "8", "9"]


FRAMES = {
    "pandas": lambda frame: frame,
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow-backed": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda frame: frame.astype(object),
    "categories": lambda frame: frame.astype("category"),
    "sparse": lambda frame: frame.astype({"pay": "Sparse[float]"}),
    "big-endian": lambda frame: frame.astype({"pay": ">f8"}),
    "id as index": lambda frame: frame.set_index("id"),
    "strided": lambda frame: frame.loc[frame.index.repeat(2)].iloc[::2],
    "polars": pl.from_pandas,
    "polars enum": lambda f: pl.from_pandas(f).cast({"sex": pl.Enum(["female", "x", "male"])}),
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": lambda frame: pa.concat_tables([pa.table(frame)[:1], pa.table(frame)[1:]]),
    "batch": pa.RecordBatch.from_pandas,
    "dataset": lambda frame: pyarrow.dataset.dataset(pa.table(frame)),
    "lists": lambda frame: frame.to_dict("list"),
    "series": dict,
}
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "xlsx": lambda frame, path: frame.to_excel(path, startrow=2, startcol=1),
    "dta": lambda frame, path: frame.to_stata(path, convert_dates={"day": "td"}),
    "sav": pyreadstat.write_sav,
    "xpt": pyreadstat.write_xport,
}


@pytest.mark.parametrize("kind", FRAMES)
def test_every_kind_of_frame_gives_the_same_columns(kind):
    assert_expected(read_all(FRAMES[kind](table()), LAYOUT))


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_same_columns(tmp_path, suffix):
    path = tmp_path / f"data.{suffix}"
    WRITERS[suffix](table(), path)
    assert_expected(read_all(path, LAYOUT))
    assert text_in(path, "SEX") == ["female", "male", "", "female"]


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_file_with_no_rows_is_an_empty_table(tmp_path, suffix):
    path = tmp_path / f"data.{suffix}"
    WRITERS[suffix](table()[:0], path)
    assert read_all(path, LAYOUT).length == 0


@pytest.mark.parametrize("suffix", [*WRITERS, "sas7bdat", "xls", "json"])
def test_a_damaged_file_is_refused_by_name(tmp_path, suffix):
    path = tmp_path / f"data.{suffix}"
    path.write_bytes(np.random.default_rng(0).bytes(3000))
    with pytest.raises(NoisefitError, match=f"data.{suffix}"):
        read_all(path, LAYOUT)


def test_a_batch_is_cast_like_any_table():
    assert_expected(cast(pa.RecordBatch.from_pandas(table()), LAYOUT))


def test_the_users_data_is_shared_where_it_can_be_and_never_written():
    values = np.array([1.0, 500.0])
    inside = read_all({"x": values}, Layout({"x": Numeric(min=0, max=999)})).columns["x"]
    assert np.shares_memory(inside, values)
    assert not inside.flags.writeable
    read_all({"x": values}, Layout({"x": Numeric(min=0, max=9, missing=(1,))}))
    assert values.tolist() == [1, 500]


def test_rows_keep_their_values_out_of_repr():
    assert "0.33" not in repr(read_all(table(), LAYOUT))


def test_a_long_table_comes_in_pieces_and_a_fault_has_its_row(tmp_path):
    frame = pd.DataFrame({"a.b c": ["male", None, "female"] * 50_000})
    frame.to_parquet(path := tmp_path / "long.parquet")
    layout = Layout({"a.b c": LAYOUT.columns["sex"]})
    for data, count in [(frame, 2), (path, 3)]:
        parts = [read().columns["a.b c"] for read in pieces(data, layout)]
        assert len(parts) == count
        assert np.concatenate(parts).tolist() == [0, -1, 1] * 50_000
    frame.iloc[140_000] = "x"
    with pytest.raises(NoisefitError, match="row 140001"):
        read_all(frame, layout)


def test_an_id_is_one_person_across_files_of_different_formats(tmp_path):
    table().to_parquet(tmp_path / "part1.parquet")
    table().astype({"id": float}).to_csv(tmp_path / "part2.csv")
    ids = read_all(str(tmp_path / "part*"), LAYOUT).person
    assert (len(ids), len(ids.unique())) == (8, 3)
    assert read_all(tmp_path, LAYOUT).length == 4


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        ([7, "7.0", " 7 ", "007", "e\u0301", "É"], ["7", "7", "7", "007", "é", "É"]),
        (np.array([1e15, 0.5]), ["1000000000000000", "0.5"]),
        (pa.array([Decimal("12345678901234567891.000")]), ["12345678901234567891"]),
        (np.uint8([200]), [200]),
    ],
)
def test_ids_take_one_form(ids, expected):
    assert read_all({"id": ids}, Layout({}, "id")).person.to_pylist() == expected


@pytest.mark.parametrize("ids", [[1, None], np.array([1, np.nan]), ["a", " "], ["a", "NA"]])
def test_a_missing_id_is_refused(ids):
    with pytest.raises(NoisefitError, match=r"row 2.*id is missing"):
        read_all({"id": ids}, Layout({}, "id"))


def test_a_file_given_twice_is_refused(tmp_path):
    table().to_csv(path := tmp_path / "a.csv")
    with pytest.raises(NoisefitError, match="twice"):
        read_all([path, str(tmp_path / "*.csv")], LAYOUT)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("nowhere.csv", "no file nowhere.csv"),
        (42, "type int"),
        ({"x": [1], "y": [1, 2]}, "equally many"),
        ({"x": 1, "y": 2}, "list"),
        ({"x": pa.array([[1]]), "y": [1]}, "list<"),
        ({"x": np.array([1], "timedelta64[s]"), "y": [1]}, "duration"),
        ({"x": [date(2020, 1, 1)], "y": [1]}, "not a number"),
        (pl.LazyFrame({"x": ["a"], "y": [1]}).cast({"x": pl.Int8}), "Polars"),
    ],
)
def test_what_is_no_table_of_numbers_is_refused(data, message):
    with pytest.raises(NoisefitError, match=message):
        read_all(data, Layout(dict.fromkeys("xy", Numeric(min=0, max=9))))


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbooks_cells_keep_their_own_types(tmp_path):
    rows = [["x", "code"], *[[1, 1]] * 1200, [1.234, "01"], ["1.234", "1.50"], ["#N/A", 1.5]]
    path = workbook(tmp_path / "a.xlsx", notes=[["About"]], data=rows)
    columns = {"x": Numeric(min=0, max=1e4), "code": Categorical(levels=("1", "01", "1.50", "1,5"))}
    found = read_all(path, Layout(columns, options=FileOptions(decimal=","))).columns
    np.testing.assert_array_equal(found["x"][-4:], [1, 1.234, 1234, np.nan])
    assert found["code"][-4:].tolist() == [0, 1, 2, 3]


def test_two_sheets_that_fit_need_the_plan(tmp_path):
    path = workbook(tmp_path / "a.xlsx", old=[["x"], [1]], new=[["x"], [], [datetime(2020, 1, 1)]])
    columns = {"x": Numeric(min=0, max=9)}
    with pytest.raises(NoisefitError, match="sheet = "):
        read_all(path, Layout(columns))
    assert read_all(path, Layout(columns, options=FileOptions(sheet="old"))).length == 1
    with pytest.raises(NoisefitError, match='sheet "new", row 3, column "x"'):
        read_all(path, Layout(columns, options=FileOptions(sheet="new")))


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_levels_may_be_labels_or_codes_and_missing_codes_are_missing(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    labels = {"variable_value_labels": {"x": {1: "Male", 2: "Female", 8: "Refused"}}}
    if suffix == "dta":
        frame = pd.DataFrame({"x": [2, 1, 8, "a"]})
        pyreadstat.write_dta(frame, path, missing_user_values={"x": ["a"]}, **labels)
    else:
        frame = pd.DataFrame({"x": [2, 1, 8, 9]})
        pyreadstat.write_sav(frame, path, missing_ranges={"x": [9]}, **labels)
    for levels in (("male", "female"), (1, 2)):
        column = Categorical(levels=levels, missing=("refused",))
        assert read_all(path, Layout({"x": column})).columns["x"].tolist() == [1, 0, -1, -1]
    found = read_all(path, Layout({"x": Numeric(min=0, max=5, missing=("Refused",))}))
    np.testing.assert_array_equal(found.columns["x"], [2, 1, np.nan, np.nan])
    assert text_in(path, "x") == ["Female", "Male", "Refused", ""]


def test_labels_that_look_like_other_codes_need_the_plan(tmp_path):
    pd.DataFrame({"x": pd.Categorical(["1", "2"])}).to_stata(path := tmp_path / "a.dta")
    columns = {"x": Categorical(levels=(0, 1, 2))}
    with pytest.raises(NoisefitError, match='values = "labels"'):
        read_all(path, Layout(columns))
    for values, expected in (("labels", [1, 2]), ("codes", [0, 1])):
        found = read_all(path, Layout(columns, options=FileOptions(values=values)))
        assert found.columns["x"].tolist() == expected


@pytest.mark.parametrize(("suffix", "module"), [("xlsx", "fastexcel"), ("sav", "pyreadstat")])
def test_a_missing_extra_is_named(tmp_path, monkeypatch, suffix, module):
    monkeypatch.setitem(sys.modules, module, None)
    (path := tmp_path / f"a.{suffix}").touch()
    with pytest.raises(NoisefitError, match=f"pip install {module}"):
        read_all(path, LAYOUT)


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "dta", "sav", "xpt"])
def test_a_file_cut_short_is_refused_and_not_read_in_part(tmp_path, suffix):
    WRITERS[suffix](pd.concat([table()] * 100), path := tmp_path / f"data.{suffix}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(NoisefitError, match="can't be read"):
        read_all(path, LAYOUT)


@pytest.mark.parametrize(
    ("version", "lost"),
    [(5, 7), (5, 160), (5, 240), (8, 80), (8, 160)],  # at 80, only the stated count shows it
)
def test_a_transport_file_cut_anywhere_is_refused(tmp_path, version, lost):
    frame = pd.DataFrame(np.arange(1.0, 304).reshape(-1, 3), columns=["a", "b", "c"])
    pyreadstat.write_xport(frame, path := tmp_path / "data.xpt", file_format_version=version)
    layout = Layout({"a": Numeric(min=0, max=999)})
    assert read_all(path, layout).length == 101
    path.write_bytes(path.read_bytes()[:-lost])
    with pytest.raises(NoisefitError, match="cut short"):
        read_all(path, layout)


@pytest.mark.parametrize("version", [5, 8])
def test_a_transport_file_of_two_tables_is_refused(tmp_path, version):
    frame = pd.DataFrame({"a": [1.0, 2, 3], "b": 4.0})
    pyreadstat.write_xport(frame, path := tmp_path / "data.xpt", file_format_version=version)
    library_header = 240
    path.write_bytes(path.read_bytes() + path.read_bytes()[library_header:])
    with pytest.raises(NoisefitError, match="several tables"):
        text_in(path, "a")


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(statfiles, "PART_BYTES", 500)
    monkeypatch.setattr(statfiles, "PIECE_CELLS", 100)


PARTED = {
    "a.dta": pyreadstat.write_dta,
    "a.sav": partial(pyreadstat.write_sav, row_compress=True),
    "a.zsav": partial(pyreadstat.write_sav, compress=True),
    "a.por": pyreadstat.write_por,
    "v5.xpt": partial(pyreadstat.write_xport, file_format_version=5),
    "v8.xpt": partial(pyreadstat.write_xport, file_format_version=8),
}


@pytest.mark.parametrize("name", PARTED)
@pytest.mark.parametrize("rows", [960, 1001])
def test_a_file_read_in_parts_gives_each_row_once(tmp_path, small_parts, name, rows):
    PARTED[name](pd.DataFrame({"X": np.arange(rows, dtype=float), "S": "abc"}), tmp_path / name)
    layout = Layout({"x": Numeric(min=0, max=rows)})
    assert read_all(tmp_path / name, layout).columns["x"].tolist() == list(range(rows))
    with pytest.raises(NoisefitError, match="row 901, "):
        read_all(tmp_path / name, Layout({"x": Categorical(levels=tuple(range(900)))}))


@pytest.mark.parametrize("name", ["v5.xpt", "v8.xpt"])
def test_blank_rows_of_a_transport_file_keep_their_places(tmp_path, small_parts, name):
    cells = ["first row", *[""] * 200, "last"]
    PARTED[name](pd.DataFrame({"s": cells}), path := tmp_path / name)
    found = read_all(path, Layout({"s": Categorical(levels=("first row", "last"))}))
    assert found.columns["s"].tolist() == [0, *[-1] * 200, 1]


def test_the_rows_passed_over_grow_no_faster_than_the_file(tmp_path, small_parts, monkeypatch):
    rows, offsets, real = 20_000, [], pyreadstat.read_sav

    def counted(file, **part):
        offsets.append(part.get("row_offset", 0))
        return real(file, **part)

    PARTED["a.sav"](pd.DataFrame({"x": np.zeros(rows)}), path := tmp_path / "a.sav")
    monkeypatch.setattr(pyreadstat, "read_sav", counted)
    assert read_all(path, Layout({"x": Numeric(min=0, max=1)})).length == rows
    assert sum(offsets) < 10 * rows  # reads of one size would pass over each row 100 times


@pytest.mark.parametrize("version", [114, 117, 118])
@pytest.mark.parametrize("order", ["<", ">"])
def test_stata_numbers_are_the_same_whether_or_not_text_is_read_too(tmp_path, version, order):
    frame = pd.DataFrame(
        {
            "id": pd.array([2**31 - 28, 1, 2], "Int32"),
            "small": pd.array([100, None, -127], "Int8"),
            "single": np.array([0.1, np.nan, 2.5], np.float32),
            "wide": [np.nan, 1 / 3, -1e300],
            "sex": pd.Categorical(["male", None, "female"]),
            "text": ["a", "b", "a"],
        }
    )
    frame.to_stata(path := tmp_path / "a.dta", version=version, byteorder=order)
    columns = {
        "small": Numeric(min=-200, max=200),
        "single": Categorical(levels=(2.5, 0.1)),
        "wide": Numeric(min=-1, max=1),
        "sex": Categorical(levels=("male", "female")),
    }
    expected = [[100, np.nan, -127], [1, -1, 0], [np.nan, 1 / 3, -1], [0, -1, 1]]
    for text in ((), ("text",)):
        rows = read_all(path, Layout(columns, "id", text=text))
        np.testing.assert_array_equal([rows.columns[name] for name in columns], expected)
        assert rows.person.to_pylist() == [2**31 - 28, 1, 2]
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(NoisefitError, match="can't be read"):
        read_all(path, Layout(columns))


def test_parquet_text_that_is_not_utf8_is_refused(tmp_path):
    table().to_parquet(path := tmp_path / "data.parquet", compression=None)
    path.write_bytes(path.read_bytes().replace(b"female", b"f\xe9male"))
    with pytest.raises(NoisefitError, match="UTF8"):
        read_all(path, LAYOUT)
