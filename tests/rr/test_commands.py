import csv
import io
import json
import shlex
import subprocess
import sys

import pandas as pd
import pytest
from typer.testing import CliRunner

from noisefit import NoisefitError, rr
from noisefit.cli.commands.rr import command


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(command, shlex.split(line), catch_exceptions=False)


@pytest.fixture
def records(run):
    return lambda line: json.loads(run(f"{line} --format json").stdout)


@pytest.mark.parametrize(
    ("tool", "column", "coding"),
    [
        ("qualtrics", "Q1", ""),
        ("qualtrics", "Did you skip a dose last week?", ""),
        ("surveymonkey", "Did you skip a dose last week?", ""),
        ("limesurvey", "skipped", ""),
        ("redcap", "skipped", "--yes 1 --no 2"),
        ("redcap", "skipped", "--yes 1"),
    ],
)
def test_each_tools_export_gives_the_same_estimate(shared, run, tool, column, coding):
    path = shared / "data" / "exports" / f"{tool}.csv"
    result = run(f"estimate '{path}' --answer '{column}' --design coin --format json {coding}")
    (record,) = json.loads(result.stdout)
    expected = rr.prevalence([1] * 15 + [0] * 23, rr.coin()).records()[0]
    assert record == expected | {"analysis": column, "estimate": pytest.approx(11 / 38)}
    assert "38 (15 yes); 2 skipped" in result.stderr


@pytest.mark.parametrize(
    "head",
    [
        'id,q\nResponse ID,Did you?\n"{""ImportId"":""a""}","{""ImportId"":""b""}"\n',
        "id,q\n,Response\n",
        "\ufeffMy survey\n\nid,q\n",
    ],
)
def test_extra_header_rows_are_not_respondents(tmp_path, head):
    (tmp_path / "a.csv").write_text(head + "01,Yes\n02,\n03,No\n", "utf-8")
    expected = pd.DataFrame({"id": ["01", "02", "03"], "q": [1, None, 0]})
    pd.testing.assert_frame_equal(rr.read_export(tmp_path / "a.csv", "q"), expected)


def test_a_long_file_is_read_as_a_short_one_is(run, tmp_path, monkeypatch):
    rows = "".join(f"{at},{at % 3 % 2},{at % 7}.5,\n,,,\n{at},,,\n" for at in range(90))
    (tmp_path / "a.csv").write_text("id,q,x,note\n,Label,Label,Response\n" + rows)
    line = "regress a.csv --formula q~x --design coin"
    whole = run(line).stdout
    assert "90; 90 skipped" in whole
    monkeypatch.setattr("noisefit.tabular.layout.PIECE_ROWS", 16)
    assert run(line).stdout == whole


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_numbers_and_skip_codes_mean_the_same_stored_or_spelt(records, tmp_path, name):
    said, x = [1, 0, 0, 1, 1] * 40, [at / 7 for at in range(197)]
    spelt = [*map(repr, x[:-1]), " 2.8e1 ", "-99.0", "NA", "-99,00"]
    pd.DataFrame({"q": said, "x": spelt}).to_csv(tmp_path / "a.csv", index=False)
    pd.DataFrame({"q": said, "x": [*x, -99, None, -99]}).to_parquet(tmp_path / "a.parquet")
    found = records(f"regress {name} --formula q~x --design coin --missing x=-99")
    expected = rr.logit("q ~ x", {"q": said[:197], "x": x}, rr.coin())
    assert [record["estimate"] for record in found] == pytest.approx(expected.estimate, rel=1e-9)


def test_a_bad_number_among_plain_ones_is_placed(run, tmp_path):
    (tmp_path / "a.csv").write_text("q,w\n1,1.5\n0,1 000\n1,2\n0,heavy\n")
    with pytest.raises(NoisefitError, match='row 4 holds "heavy"'):
        run("estimate a.csv --answer q --weights w --design coin")


def test_randomize_writes_every_row_in_order(run, tmp_path, monkeypatch):
    monkeypatch.setattr("noisefit.cli.rr.fieldwork.WRITTEN_ROWS", 2)
    pd.DataFrame({"id": [5, 3, -1], "t": [1, None, 0], "k": ["=a", None, "b,c"]}).to_parquet("a.pq")
    written = run("randomize a.pq --truth t --id id --keep k --design direct").stdout
    assert written == 'id,k,answer\n5,\'=a,1\n3,,\n-1,"b,c",0\n'


@pytest.mark.parametrize(
    ("line", "unwanted"),
    [
        ("design", "scipy"),
        ("sheet", "scipy"),
        ("audit --design coin", "scipy"),
        ("randomize a.csv --truth q --id x --design coin", "scipy"),
        ("regress a.csv --formula q~x --design coin --missing x=3 --where g=a", "pandas"),
    ],
)
def test_a_command_does_not_import_what_it_can_do_without(tmp_path, line, unwanted):
    (tmp_path / "a.csv").write_text("q,x,g\n" + "".join(f"{i % 2},{i},a\n" for i in range(9)))
    program = [sys.executable, "-X", "importtime", "-m", "noisefit", "rr", *line.split()]
    imports = subprocess.run(program, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "noisefit.rr.designs" in imports.stderr
    assert f" {unwanted}." not in imports.stderr


def test_a_one_two_coding_stops_the_program_with_a_question(cli, tmp_path):
    (tmp_path / "a.csv").write_text("id,q\n1,1\n2,2\n")
    result = cli("rr", "estimate", "a.csv", "--answer", "q", "--design", "coin")
    assert (result.returncode, result.stdout) == (2, "")
    assert "coded 1 and 2" in result.stderr
    assert "--yes" in result.stderr


@pytest.fixture
def table(tmp_path):
    rows = pd.DataFrame({"q": rr.simulate(rr.coin(), 600, 0.4, 1), "x": range(600)})
    rows = rows.assign(g=rows.x % 2 + 1, w=1 + rows.x % 5 / 2, a=0.75, b=0.25, k=rows.x % 9)
    rows.to_csv(tmp_path / "t.csv", index=False, sep=";", decimal=",")
    return rows


def test_options_reach_the_estimators(records, table):
    q, coin, detector = table.q, rr.coin(), rr.lie_detector(["5/6", "1/6"])
    regression = rr.logit("q ~ k", table, coin)
    fits = {
        "--design coin --by g": rr.prevalence(q, coin, by=table.g),
        "--design columns:a,b --where g=2": rr.prevalence(q[table.g == 2], coin),
        "--design coin --population fixed": rr.prevalence(q, coin, population="fixed"),
        "--design coin --weights w --strata g --clusters k": rr.prevalence(
            q, coin, weights=table.w, strata=table.g, clusters=table.k
        ),
        "--design factor:3 --levels 0,1": rr.shares(q, rr.categories(2, odds_factor=3)),
        "--design lie-detector:1=5/6,2=1/6 --groups g": rr.two_groups(q, table.g, detector),
    }
    asked = [(f"estimate t.csv --answer q {line}", fit.bounds()) for line, fit in fits.items()]
    asked += [
        ("regress t.csv --formula q~k --design coin --missing 3", regression.bounds()),
        (
            "regress t.csv --formula q~k --design coin --method likelihood-ratio",
            regression.bounds(method="likelihood-ratio"),
        ),
        (
            "regress t.csv --formula q~k+w --design coin --categorical k --missing k=3",
            rr.logit("q ~ k + w", table[table.k != 3], coin, categorical=["k"]).bounds(),
        ),
    ]
    for line, bounds in asked:
        assert [r["conf_high"] for r in records(line)] == pytest.approx(bounds[:, 1].tolist()), line


def test_randomize_repeats_its_answers_and_copies_nothing_unasked(run, table):
    line = "randomize t.csv --truth q --design coin --id x --keep g"
    first = run(line).stdout
    assert run(line).stdout == first
    answers = pd.read_csv(io.StringIO(first))
    assert list(answers) == ["x", "g", "answer"]
    assert 80 < (answers.answer != table.q).sum() < 220  # 150 ± 6.6 standard deviations


def test_an_id_cannot_become_a_spreadsheet_formula(run, tmp_path):
    (tmp_path / "a.csv").write_text("id,q\n=1+1,yes\n-5,\n")
    out = run("randomize a.csv --truth q --design direct --id id").stdout
    assert list(csv.reader(io.StringIO(out)))[1:] == [["'=1+1", "1"], ["-5", ""]]


@pytest.mark.parametrize(
    ("options", "factor", "most"),
    [
        ("--design forced:1/6,1/12", "10", "no"),
        ("--until yes --cap 3", "27", "no at try 3"),
        ("--until yes", "unbounded", "ever longer runs"),
        ("--until yes --report answer", "1", "none"),
        ("--then coin", "5/3", "yes; no"),
        ("--repeat 100", "5.15378e+47", "100 × yes; 100 × no"),
        ("--repeat 1000", "1.322e+477", "1,000 × yes"),
        ("--design forced:1/4,1/8,1/4 --levels a,b,c", "4", "b"),
        ("--table law.toml", "5", "silent"),
    ],
)
def test_audit_names_the_message_that_reveals_most(run, tmp_path, options, factor, most):
    (tmp_path / "law.toml").write_text("[ill]\nsilent=0.5\nfine=0.5\n[well]\nsilent=0.1\nfine=0.9")
    out = run(f"audit {options}").stdout
    assert f"Odds factor: {factor} (" in out
    assert f"Reveals most: {most}" in out


def test_design_plan_and_sheet_report_and_draw(run, records, tmp_path):
    (price,) = records("design -n 2000 --prevalence 0.189 --plot d.png")
    assert (price["odds_factor"], price["matching_n"]) == (3, 11787)
    assert (tmp_path / "d.png").read_bytes().startswith(b"\x89PNG")
    assert records("plan --prevalence 0.1 --alternative greater")[0]["n"] == 522
    run("sheet --design warner:0.7 --language pt -o s.html")
    assert (tmp_path / "s.html").read_text("utf-8") == rr.sheet(
        rr.warner(0.7), language="pt"
    ).html()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("design --design warnr:0.7", 'Did you mean "warner"'),
        ("design --design warner:0,7", "as in warner:0.7"),
        ("estimate t.csv --answer q --design warner:1/2", "no information"),
        ("estimate t.csv --answer qq --design coin", 'Did you mean "q"'),
        ("estimate t.csv --answer q --design coin --where g=7", "No row has"),
        ("estimate t.csv --answer q --design coin --groups g", "two-group"),
        ("estimate absent.csv --answer q --design coin", "no file"),
        ("randomize t.csv --truth q --design coin", "--id"),
        ("randomize t.csv --truth q --design coin --once --keep Q", "true answers"),
        ("randomize t.csv --truth q --design coin --once -o t.csv", "already exists"),
        ("audit --cap 3", "--until"),
        ("audit --repeat -1", "whole number"),
        ("audit --table t.csv", "TOML"),
    ],
)
def test_mistakes_are_named(run, table, line, message):
    with pytest.raises(NoisefitError, match=message):
        run(line)


def test_another_encoding_is_asked_for_by_its_option(run, records, tmp_path):
    (tmp_path / "a.csv").write_text("id,q\n1,Não\n2,Sim\n", "windows-1252")
    line = "estimate a.csv --answer q --design direct"
    with pytest.raises(NoisefitError, match="--encoding"):
        run(line)
    assert records(f"{line} --encoding windows-1252")[0]["estimate"] == 0.5


def test_a_spreadsheets_number_formats_are_not_misread(tmp_path):
    (tmp_path / "a.csv").write_text("q;pay\n1,00E+00;2.000\n2,0;1,5\n")
    table = rr.read_export(tmp_path / "a.csv", "q", yes=1, no=2, decimal=",")
    assert table.to_dict("list") == {"q": [1, 0], "pay": [2000, 1.5]}


@pytest.mark.parametrize("space", ["", " ", "\xa0"])
def test_a_code_keeps_its_leading_zeros_beside_any_space(tmp_path, space):
    (path := tmp_path / "export.csv").write_text(f"said,code\nyes,007{space}\nno,1\n", "utf-8")
    assert rr.read_export(path, answer="said")["code"].str.strip().tolist() == ["007", "1"]
