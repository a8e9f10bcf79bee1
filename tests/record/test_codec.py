import json

import jsonschema
import pytest
from auditing import plan_of, run_main, table, transcript

import noisefit as nf
from noisefit.plan import limits
from noisefit.record import codec


@pytest.fixture(scope="module")
def file():
    return transcript(table(), plan_of(epsilon=30, person="id")).file


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(run_main("schema").stdout)
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


def edited(file, path, value):
    document = part = json.loads(file)
    for key in path[:-1]:
        part = part[key]
    part[path[-1]] = value
    return document


def test_the_printed_schema_validates_real_releases(file, validator):
    validator.validate(json.loads(file))
    dates = {"columns": {"born": {"min": "1920-01-01", "max": "2020-12-31", "public": True}}}
    plan = plan_of(neighbors="private-columns", total={"epsilon": 9, "delta": 1e-6}) | dates
    plan |= {"analyses": {"a": {"formula": "born ~ 1"}}, "file": {"decimal": ","}}
    validator.validate(json.loads(transcript({"born": ["1999-01-01"]}, plan).file))


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (["version"], 2),
        (["rows"], 1500),
        (["guarantee", "unit"], "household"),
        (["plan", "columns", "age"], {"min": 0}),
        (["plan", "analyses", "linear", "seed"], 1),
        (["analyses", "linear", 0, "sums", "units", "noise_sd"], -1),
        (["analyses", "linear", 0, "sums", "units", "value"], [None]),
    ],
)
def test_the_schema_and_the_loader_refuse_the_same_faults(file, validator, tmp_path, path, value):
    document = edited(file, path, value)
    assert not validator.is_valid(document)
    (tmp_path / "r.json").write_text(json.dumps(document))
    with pytest.raises(nf.NoisefitError, match=r"r\.json"):
        nf.load(tmp_path / "r.json")


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (["guarantee", "epsilon"], 1.0),
        (["guarantee", "unit"], "row"),
        (["guarantee", "mu"], 1e300),
        (["analyses", "linear", 0, "cost"], 9.0),
    ],
)
def test_a_guarantee_that_the_plan_or_the_costs_contradict_is_refused(file, path, value):
    with pytest.raises(nf.NoisefitError, match="guarantee"):
        codec.decode(json.dumps(edited(file, path, value)).encode())


@pytest.mark.parametrize(("entry", "value"), [(0, -0.5), (1, 1e30), (5, 1e30)])
def test_an_allowance_that_is_no_covariance_is_refused(file, tmp_path, entry, value):
    path = ["analyses", "linear", -1, "settings", "allowance", entry]
    (tmp_path / "r.json").write_text(json.dumps(edited(file, path, value)))
    with pytest.raises(nf.NoisefitError, match=r"damaged.*allowance"):
        nf.load(tmp_path / "r.json").fit("linear")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("part", [["sums", "score", "value"], ["settings", "coefficients"]])
def test_numbers_that_overflow_a_regression_are_refused(file, tmp_path, part):
    path = ["analyses", "linear", -1, *part]
    (tmp_path / "r.json").write_text(json.dumps(edited(file, path, [-1e308] * 5)))
    with pytest.raises(nf.NoisefitError, match="can't be computed with"):
        nf.load(tmp_path / "r.json").fit("linear")


def test_a_release_survives_a_round_trip_an_editor_and_another_json_library(file):
    assert codec.encode(codec.decode(file)) == file
    saved = json.dumps(json.loads(file), indent="\t").replace("\n", "\r\n").encode("utf-8-sig")
    assert codec.decode(saved) == codec.decode(file)


def test_a_plan_that_lists_infinity_or_nan_makes_a_release_that_loads(tmp_path):
    plan = plan_of("levels")
    job = {"levels": [1, float("inf")], "missing": [float("nan")]}
    plan["columns"] = {"job": job, "w": {"min": 0, "max": 9}}
    nf.release({"job": [1], "w": [1]}, plan).save(tmp_path / "r.json")
    assert nf.load(tmp_path / "r.json").plan.columns["job"].labels == ("1", "inf")


def test_a_release_cut_anywhere_is_refused(file):
    for length in [*range(0, len(file) - 1, len(file) // 200), len(file) - 2]:
        with pytest.raises(nf.NoisefitError, match="not a whole release"):
            codec.decode(file[:length])


def test_a_newer_release_is_named_as_such_whatever_else_changed():
    with pytest.raises(nf.NoisefitError, match=r"version 2.*Upgrade"):
        codec.decode(b'{"answers": [1], "format": "noisefit-release", "version": 2}')


@pytest.mark.parametrize(
    "content",
    [b"{}", b"[]", b"3", b'{"version": "1.0"}', b"a,b\n1,2\n", b"\x80\x04K\x01.", b"[" * 10**6],
    ids=lambda content: repr(content[:12]),
)
def test_a_foreign_file_is_refused(content):
    with pytest.raises(nf.NoisefitError, match="release"):
        codec.decode(content)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "r.json").open("wb") as sparse:
        sparse.truncate(limits.RELEASE_BYTES + 1)
    with pytest.raises(nf.NoisefitError, match="the limit is"):
        nf.load(tmp_path / "r.json")
