import re
import tomllib

import pandas as pd
import pytest

from noisefit.errors import NoisefitError
from noisefit.plan.columns import FileOptions
from noisefit.plan.document import Plan
from noisefit.steward.checking import check
from noisefit.steward.skeleton import header_of, skeleton

PLAN = """
[privacy]
epsilon = 1.0
delta = 1e-6
person = "id"
[columns]
age = { min = 18, max = 60 }
job = { levels = ["farm", "other"], otherwise = "other" }
sex = { levels = ["male", "female"] }
[analyses.a]
formula = "age ~ sex"
share = 3
[analyses.b]
formula = "job ~ 1"
family = "binomial"
"""
DATA = "id,age,job,sex\n1,70,farm,male\n1,,pilot,female\n2,5,farm,male\n3,99,,male\n"


@pytest.fixture
def files(tmp_path):
    def write(plan=PLAN, data=DATA):
        (tmp_path / "plan.toml").write_text(plan)
        (tmp_path / "data.csv").write_text(data)
        return tmp_path / "plan.toml", tmp_path / "data.csv"

    return write


def test_check_counts_cells_and_splits_the_budget_and_leaves_no_trace(cli, files, tmp_path):
    done = cli("check", *files())
    assert done.returncode == 0, done.stderr
    assert "4 rows, from 3 people" in done.stdout
    assert re.search(r"a +regression +75\.0% +0\.8\d+ +3\n", done.stdout)
    assert re.search(r"age +1 \(25\.0%\) +1 \(25\.0%\) +2 \(50\.0%\) +0 +0\n", done.stdout)
    assert re.search(r"job +1 \(25\.0%\) +– +– +1 \(25\.0%\) +0\n", done.stdout)
    assert {path.name for path in tmp_path.iterdir()} == {"plan.toml", "data.csv"}


def test_check_lists_every_problem_of_the_data_in_one_run(cli, files):
    data = "id,age,jb,sex\n1,old,x,mle\n2,1\n,1,x,\x1b[2J\n3,1,x,mle\nTotal,2,,\n"
    done = cli("check", *files(data=data))
    assert done.returncode == 2
    expected = ('"job"', '"old"', '"mle"', "3 cells don't", "line 3: The header", "id is missing")
    for text in (*expected, "totals", "otherwise", "leak"):
        assert text in done.stderr
    assert "\x1b" not in done.stderr


def test_check_lists_every_problem_of_the_plan_and_goes_on_to_the_data(files):
    plan = PLAN.replace("1.0", "0").replace("max =", "mx =").replace("binomial", "binomal")
    problems = check(*files(plan, DATA.replace("female", "f"))).problems
    assert len(problems) == 4
    for text in ("epsilon", '"mx"', '"binomal"', '"f"'):
        assert any(text in problem for problem in problems)


def test_check_needs_no_data_and_sees_an_overspend(files):
    assert check(files()[0]).problems == []
    plan, _ = files(PLAN.replace("person", "total = { epsilon = 0.5, delta = 1e-6 }\nperson"))
    assert "overspend" in check(plan).problems[0]


@pytest.mark.parametrize("plan", ["", "[", "columns = 1", "[columns]\nage = 1"])
def test_check_reports_a_plan_that_is_no_plan(files, plan):
    assert check(*files(plan)).problems


def test_init_says_the_same_whatever_the_rows_hold(cli, files):
    first = cli("init", files()[1])
    assert first.returncode == 0
    assert first.stdout == cli("init", files(data="id,age,job,sex\nsecret;a;b;c;d;e\n")[1]).stdout
    assert tomllib.loads(first.stdout)["columns"] == {}


def test_init_never_overwrites_a_plan(cli, files):
    plan, data = files()
    assert cli("init", data, "-o", plan).returncode == 2
    assert plan.read_text() == PLAN


def test_a_filled_in_skeleton_is_a_plan_whatever_the_names():
    names = ["age", "a.b c", 'x"\\\n[privacy]\x7f', "âge😀"]
    text = skeleton(names, FileOptions(sheet="Data 1"))
    text = re.sub(r"# (.*) = \{ min = , max = \}", r"\1 = { min = 0, max = 1 }", text)
    plan = Plan(tomllib.loads(text), analyses={"mean": {"formula": "age ~ 1"}})
    assert list(plan.columns) == names
    assert plan.file == FileOptions(sheet="Data 1")


@pytest.mark.parametrize(
    ("data", "names"),
    [
        ("Staff survey\n\nid;age\n1;2\n", ["id", "age"]),
        ("Staff survey\nid,age,2020\n1,2,3\n", ["id", "age", "2020"]),
        ("tags\nred;green;blue\n", ["tags"]),
        ("pay\n12,5\n", ["pay"]),
    ],
)
def test_init_skips_a_title_and_never_takes_a_row_for_the_header(files, data, names):
    assert header_of(files(data=data)[1], FileOptions()) == names


def test_init_refuses_a_first_line_that_looks_like_data(files):
    _, data = files(data="Exported,2024-01-31\nid,age\n")
    with pytest.raises(NoisefitError, match="--column"):
        header_of(data, FileOptions())
    assert header_of(data, FileOptions(), "AGE") == ["id", "age"]


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.dta"])
def test_init_finds_the_names_in_every_format(tmp_path, name):
    frame, path = pd.DataFrame({"age": [1]}, pd.Index([5], name="id")), tmp_path / name
    {"a.xlsx": frame.to_excel, "a.parquet": frame.to_parquet, "a.dta": frame.to_stata}[name](path)
    assert sorted(header_of(path, FileOptions())) == ["age", "id"]


def test_check_never_parses_a_key_that_nests_too_deep(files, monkeypatch):
    monkeypatch.setattr(tomllib, "loads", pytest.fail)
    (problem,) = check(*files("a" + ".a" * 100_000 + " = 1")).problems
    assert "nest at most" in problem
