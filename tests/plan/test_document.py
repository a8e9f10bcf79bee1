import pickle
import tomllib
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from noisefit.errors import NoisefitError
from noisefit.plan import limits
from noisefit.plan.document import Plan

TEXT = """
[privacy]
epsilon = 1.0
delta = 1e-6

[columns]
pay = { min = 0, max = 2_000_000, missing = ["N"] }
born = { min = 1920-01-01, max = 2020-12-31 }
sex = { levels = ["male", "female"] }

[analyses.rich]
formula = "I(pay > 50000) ~ born + sex"
family = "binomial"
"""
NUMBERS = {f"x{at}": {"min": 0, "max": 1} for at in range(600)}
PAIRS = {f"c{at}": {"levels": ["a", "b"]} for at in range(12)}


def plan(formula="x0 ~ x1", columns=None, analyses=None, **privacy):
    return Plan(
        privacy={"epsilon": 1, "delta": 1e-6, **privacy},
        columns=columns or NUMBERS | PAIRS,
        analyses=analyses or {"a": {"formula": formula}},
    )


def read(tmp_path, content):
    (tmp_path / "plan.toml").write_bytes(content)
    return Plan.from_toml(tmp_path / "plan.toml")


def nested(pattern, times):
    text = "x1"
    for _ in range(times):
        text = pattern.format(text)
    return f"x0 ~ I({text})"


def test_a_file_a_dict_a_pickle_and_a_plans_own_dict_are_one_plan(tmp_path):
    found = read(tmp_path, TEXT.encode())
    assert Plan(tomllib.loads(TEXT)).to_dict() == found.to_dict() == Plan(found.to_dict()).to_dict()
    assert pickle.loads(pickle.dumps(found)) == found


@pytest.mark.parametrize("ending", ["\r\n", "\r", "  \n"])
def test_a_plan_reads_the_same_however_an_editor_saved_it(tmp_path, ending):
    saved = TEXT.replace("\n", ending).encode("utf-8-sig")
    assert read(tmp_path, saved).to_dict() == Plan(tomllib.loads(TEXT)).to_dict()


def test_numpy_values_stand_for_plain_ones():
    columns = {"x0": {"min": np.int64(0), "max": np.float32(1)}, "x1": {"levels": np.arange(3)}}
    assert plan(columns=columns, epsilon=np.float64(2)).columns["x1"].levels == (0, 1, 2)


def test_ten_shares_of_a_tenth_add_to_exactly_one():
    analyses = {str(at): {"formula": "x0 ~ 1", "share": 0.1} for at in range(10)}
    assert set(plan(analyses=analyses).shares().values()) == {Fraction(1, 10)}


@pytest.mark.parametrize("value", [0, -1, float("inf"), float("nan"), 1e-320, 10**400, "1", True])
def test_an_epsilon_that_means_nothing_is_refused(value):
    with pytest.raises(NoisefitError, match="epsilon"):
        plan(epsilon=value)
    with pytest.raises(NoisefitError, match="total"):
        plan(total={"epsilon": value, "delta": 1e-6})


@pytest.mark.parametrize("value", [0, -1e-6, 1, 2, float("nan"), None])
def test_a_delta_that_means_nothing_is_refused(value):
    with pytest.raises(NoisefitError, match="delta"):
        plan(delta=value)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("epsilon", "epsilom", 'Did you mean "epsilon"'),
        ("[privacy]", "[privcy]", 'Did you mean "privacy"'),
        ("family", "famly", 'Did you mean "family"'),
        ("binomial", "binomal", 'Did you mean "binomial"'),
        ("~ born", "~ borne", 'analyses.rich uses "borne".*Did you mean "born"'),
        ("delta = 1e-6", "delta = 1e-6\nseed = 1", 'unknown key "seed"'),
        ("delta = 1e-6", 'delta = 1e-6\nneighbors = "replaced"', 'Did you mean "replace"'),
        ("delta = 1e-6", "delta = 1e-6\ntotal = { epsilon = 3, delt = 1 }", 'mean "delta"'),
        ("delta = 1e-6", 'delta = 1e-6\nperson = "sex"', "identifies people"),
        ("delta = 1e-6", 'delta = 1e-6\nperson = ""', "person"),
        ("delta = 1e-6", 'delta = 1e-6\nledger = "a\\u0000"', "ledger"),
        ("min = 0, max = 2_000_000, ", "", "needs either min and max, or levels"),
        ('"female"]', '"female"], public = true', "weakens the guarantee"),
        ('"binomial"', '"binomial"\nshare = 0', "share must be positive"),
        ("= 1.0", "= 1,0", 'not valid TOML.*line 3.*"epsilon = 1,0"'),
        ('"binomial"', '["binomial",', r'unfinished. The last line is "family = \['),
        ("= 1.0", "=\xa01.0", "u00a0"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, old, new, message):
    with pytest.raises(NoisefitError, match=f"plan.toml: .*{message}"):
        read(tmp_path, TEXT.replace(old, new).encode())


def test_a_name_cannot_drive_the_terminal_through_a_message():
    with pytest.raises(NoisefitError) as refusal:
        plan(analyses={"\x1b[2J": {"formula": "x0 ~ absent"}})
    assert "\x1b" not in str(refusal.value)


@pytest.mark.parametrize(
    "parts",
    [
        {"formula": "x0 ~ " + " + ".join(NUMBERS)},
        {"formula": "x0 ~ " + " * ".join(PAIRS)},
        {"formula": "x0 ~ " + ":".join(list(PAIRS)[:9])},
        {"formula": "x0 ~ x1" + " " * limits.FORMULA_LENGTH},
        {"formula": nested("({})", 5000)},
        {"formula": nested("-{}", 5000)},
        {"formula": nested("{}+1", 5000)},
        {"formula": nested("(0 < {} < 1)", 40)},
        {"formula": "x0 ~ " + "(" * 5000 + "x1" + ")" * 5000},
        {"columns": NUMBERS | {"x1": {"levels": range(limits.LEVELS + 1)}}},
        {"columns": NUMBERS | {"x1": {"levels": range(10**12)}}},
        {"columns": {f"x{at}": {"min": 0, "max": 1} for at in range(limits.COLUMNS + 1)}},
        {"analyses": {str(at): {"formula": "x0 ~ 1"} for at in range(limits.ANALYSES + 1)}},
        {"analyses": {str(at): {"formula": "x0 ~ 1" + " " * 9000} for at in range(100)}},
    ],
)
def test_a_plan_past_a_limit_is_refused(parts):
    with pytest.raises(NoisefitError, match="the limit is"):
        plan(**parts)


@pytest.mark.parametrize(
    "content",
    [b"#" * (limits.PLAN_BYTES + 1), b"a" + b".a" * 200_000 + b"=1", b"a=" + b"[" * 200_000],
    ids=["long", "dotted", "nested"],
)
def test_a_file_past_a_limit_is_refused(tmp_path, content):
    with pytest.raises(NoisefitError, match=r"the limit is|nest at most"):
        read(tmp_path, content)


@pytest.mark.parametrize("content", [b"pay,sex\n1,male\n", b"PAR1\xff\xfe"])
def test_data_given_in_the_plans_place_is_told_to_swap(tmp_path, content):
    (path := tmp_path / "people.dat").write_bytes(content)
    with pytest.raises(NoisefitError, match="swap it with the plan"):
        Plan.from_toml(path)


@pytest.mark.parametrize("data", [pd.DataFrame({"pay": [4217]}), [{"pay": 4217}]])
def test_rows_given_in_the_plans_place_stay_out_of_the_message(data):
    with pytest.raises(NoisefitError, match=f"is of the type {type(data).__name__}.$"):
        Plan.of(data)
