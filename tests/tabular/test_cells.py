import math
from datetime import date
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from noisefit.errors import NoisefitError
from noisefit.plan.columns import Categorical, FileOptions, Numeric
from noisefit.tabular.cells import number_in, vocabulary_of
from noisefit.tabular.readings import read_column
from noisefit.tabular.sources import Layout, read_all
from noisefit.tabular.spelling import Ambiguous, Decimals, Misfit, numeral_in

WIDE = Numeric(min=-1e9, max=1e9)
DAYS = {"min": date(1900, 1, 1), "max": date(2100, 1, 1)}
MARCH_4 = (date(2020, 3, 4) - date(1970, 1, 1)).days


def read(cells, column, **options):
    layout = Layout({"x": column}, options=FileOptions(**options))
    return read_all({"x": cells}, layout).columns["x"].tolist()


@pytest.mark.parametrize(
    ("text", "number"),
    [
        (" 12 ", 12),
        ("1.5E3", 1500),
        (".5", 0.5),
        ("12,5", 12.5),
        ("0,125", 0.125),
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1,234,567", 1234567),
        ("12,34,567", 1234567),
        ("1\u202f234,5", 1234.5),
        ("1'234", 1234),
        ("−7", -7),
        ("(7.25)", -7.25),
        ("7.25-", -7.25),
        ("１２", 12),
        ("TRUE", 1),
        ("-Infinity", -1e9),
        ("1e999", 1e9),
    ],
)
def test_numbers_read_as_people_write_them(text, number):
    assert read([text], WIDE) == [number]


@pytest.mark.parametrize("text", ["1_000", "0x10", "10²", "65+", "1-2", ".", "1,23,4", "nan(1)"])
def test_what_is_not_a_number_is_refused(text):
    with pytest.raises(NoisefitError, match=r'row 2, column "x".*is not a number'):
        read(["1", text], WIDE)


def test_three_digits_after_the_unusual_mark_need_the_plan():
    assert numeral_in("1.234", Decimals.USUALLY_POINT) == "1.234"
    assert numeral_in("1,234", Decimals.USUALLY_COMMA) == "1.234"
    with pytest.raises(Ambiguous, match="decimal"):
        numeral_in("1.234", Decimals.USUALLY_COMMA)
    assert read(["1.234", "1,234"], WIDE, decimal=",") == [1234, 1.234]
    assert read(["1.234", "1,234"], WIDE, decimal=".") == [1.234, 1234]


def test_otherwise_does_not_hide_an_ambiguous_cell():
    with pytest.raises(NoisefitError, match="decimal"):
        read(["1,234"], Numeric(min=0, max=9999, otherwise="missing"))
    with pytest.raises(NoisefitError, match="format"):
        read(["03/04/2020"], Numeric(**DAYS, otherwise="missing"))


def test_values_are_clamped_and_blanks_are_missing():
    found = read(np.array([-np.inf, -1, 5, 1e308, np.inf, np.nan]), Numeric(min=0, max=9))
    np.testing.assert_array_equal(found, [0, 0, 5, 9, 9, np.nan])
    assert np.isnan(read(["", " ", "NaN", None], WIDE)).all()


@pytest.mark.parametrize(
    "cells",
    [["-9", "-9.0", " n ", "99.9"], [-9, -9.0, "N", 99.9], np.float32([-9, -9, np.nan, 99.9])],
)
def test_markers_are_missing_before_clamping(cells):
    assert np.isnan(read(cells, Numeric(min=0, max=9, missing=("N", -9, 99.9)))).all()


@pytest.mark.parametrize(
    ("levels", "cells", "positions"),
    [
        ((1, 2), ["1.0", 2.0, " 2 ", "2,0", None], [0, 1, 1, 1, -1]),
        (("1", "2"), np.array([2.0, 1.0, np.nan]), [1, 0, -1]),
        ((False, True), ["TRUE", "false", 1, 0.0], [1, 0, 1, 0]),
        ((0, 1), np.array([True, False]), [1, 0]),
        (("a", "A", "b"), ["A", "a ", "B"], [1, 0, 2]),
        (("01", "1", "001"), ["001", "1", "01"], [2, 1, 0]),
        (("01", "02"), np.array([2, 1]), [1, 0]),
        (("NA", "None", "NaN"), ["None", "NA", "NaN", ""], [1, 0, 2, -1]),
        (("é", "É"), ["E\u0301", "e\u0301"], [1, 0]),
        ((0.1, 0.2), np.float32([0.2, 0.1]), [1, 0]),
        ((2**60, 2**60 + 1), np.array([2**60 + 1, 2**60]), [1, 0]),
        ((1, 2), pa.array([Decimal("2.00"), None]), [1, -1]),
        ((-128, -127), np.int8([-127, -128]), [1, 0]),
        (tuple(range(300)), np.array([299, 0]), [299, 0]),
    ],
)
def test_cells_find_their_levels(levels, cells, positions):
    assert read(cells, Categorical(levels=levels)) == positions


def test_a_cell_between_two_levels_is_refused():
    with pytest.raises(NoisefitError, match="several levels"):
        read(["AB"], Categorical(levels=("Ab", "aB"), otherwise="missing"))


def test_a_stray_level_offers_otherwise_and_warns_of_the_leak():
    with pytest.raises(NoisefitError, match=r'row 2.*"frm".*"farm".*otherwise.*leak'):
        read(["farm", "frm"], Categorical(levels=("farm", "other")))


def test_otherwise_stands_in_for_strays_and_not_for_blanks():
    cells = ["farm", "pilot", "", "1,234"]
    assert read(cells, Categorical(levels=("farm", "other"), otherwise="other")) == [0, 1, -1, 1]
    assert read(cells, Categorical(levels=("farm", "x"), otherwise="missing")) == [0, -1, -1, -1]


@pytest.mark.parametrize(
    "cells",
    [
        ["2020-03-04", "2020-03-04T23:59:59+05:00", "2020/3/4", "4.3.2020", "4 Mar 2020"],
        ["March 4, 2020", "04mar2020", date(2020, 3, 4)],
        np.array(["2020-03-04T23:00"], "datetime64[ns]"),
        pa.array([(MARCH_4 + 1) * 86_400], pa.timestamp("s", "America/New_York")),
    ],
)
def test_dates_count_as_their_calendar_day(cells):
    assert set(read(cells, Numeric(**DAYS))) == {MARCH_4}


def test_a_format_settles_a_date():
    assert read(["04/03/2020"], Numeric(**DAYS, format="%d/%m/%Y")) == [MARCH_4]
    assert read(["3/4/2020 5:30 PM"], Numeric(**DAYS, format="%m/%d/%Y")) == [MARCH_4]
    assert read(np.array([20200304]), Numeric(**DAYS, format="%Y%m%d")) == [MARCH_4]


def test_an_evening_before_1970_keeps_its_day_and_a_date_can_be_a_marker():
    cells = np.array(["1969-12-31T23:00", "1900-01-01"], "datetime64[s]")
    found = read(cells, Numeric(**DAYS, missing=("1900-01-01",)))
    np.testing.assert_array_equal(found, [-1, np.nan])


NUMBERS = st.one_of(
    st.text("0123456789.,-+e ", max_size=7),
    st.from_regex(r"-?[0-9]{1,4}([.,][0-9]{1,4})?", fullmatch=True),
    st.floats().map(repr),
    st.sampled_from(["inf", "+inf", "NAN", "nan()", "infinity", "1d3", "0x1", "N", "\t1", "+-1"]),
)
DATES = st.from_regex(r"[012]0[0-2]0-[01][0-2]-[0-3][01]([ T][0-2]5:30(:00)?Z?)?", fullmatch=True)


@settings(max_examples=400)
@given(
    st.one_of(
        st.tuples(st.lists(NUMBERS, max_size=4), st.just({"min": 0, "max": 1})),
        st.tuples(st.lists(DATES, max_size=4), st.just(DAYS)),
    ),
    st.sampled_from(Decimals),
    st.sampled_from([(), ("N",)]),
    st.booleans(),
)
def test_a_cell_reads_the_same_whatever_its_neighbours(case, decimals, markers, sliced):
    texts, bounds = case
    column = Numeric(**bounds, missing=markers)
    expected, refused = [], 0
    for text in texts:
        try:
            expected.append(number_in(text, column, vocabulary_of(column), decimals))
        except (Misfit, Ambiguous):
            expected.append(math.nan)
            refused += 1
    cells = pa.array(["1.5,", *texts])[1:] if sliced else pa.array(texts, pa.string())
    found = read_column(cells, column, decimals, {})
    np.testing.assert_array_equal(found.values, expected)
    assert found.refused == refused
