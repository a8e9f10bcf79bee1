"""Each feature as a user calls it, from Python and from the command line."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from timing.workloads import OUTCOMES, PRIVACY, covariates, regression

import noisefit as nf

USUAL_ROWS = 100_000
LEVELS = {"area": 200, "job": 12, "school": 5, "sex": 2}  # columns of strings
WIDE = 100
BOUNDS = dict.fromkeys(covariates(WIDE), (-4, 4)) | OUTCOMES | {"w": (0, 100)}
COLUMNS = {name: {"min": low, "max": high} for name, (low, high) in BOUNDS.items()} | {
    name: {"levels": [f"{name} {at}" for at in range(count)]} for name, count in LEVELS.items()
}


@dataclass(frozen=True)
class Feature:
    """`python` is given the table or its path, and the path of a release made from it."""

    python: Callable
    commands: tuple[str, ...]
    plan: dict
    rows: int = USUAL_ROWS
    suffix: str | None = None  # Python reads a file of this kind; otherwise it is given a frame
    width: int = 10
    needs_release: bool = False


def plan_of(analysis, names, *, public=(), **privacy):
    columns = {name: COLUMNS[name] | ({"public": True} if name in public else {}) for name in names}
    return {"privacy": PRIVACY | privacy, "columns": columns, "analyses": {"model": analysis}}


def glm(family, width=10, *, extra=(), **privacy):
    return plan_of(regression(family, width), [*covariates(width), family, *extra], **privacy)


def released(plan, **more):
    def python(data, _):
        return nf.release(data, plan).fit("model").conf_int()

    commands = ("release {data} {plan} -o {new}.json", "fit {new}.json")
    return Feature(python, commands, plan, **more)


def afterwards(plan, python, command):
    return Feature(python, (command,), plan, needs_release=True)


def distribution(name, *of):
    return plan_of({"distribution": name, "of": list(of)}, of)


def factors(*names):
    return plan_of({"formula": f"gaussian ~ x0 + {' + '.join(names)}"}, ["gaussian", "x0", *names])


def survey(python, command):
    def call(table, _):
        from noisefit import rr

        return python(rr, table)

    return Feature(call, (f"rr {command} --design coin",), glm("binomial", 3))


TABLES = plan_of({"tables": [["sex", "school"], ["school", "job"], ["job", "area"]]}, list(LEVELS))
WEIGHTED = plan_of(regression("binomial") | {"weight": "w"}, [*covariates(), "binomial", "w"])
PUBLIC = glm("poisson", public=covariates(), neighbors="private-columns")
REHEARSED = glm("binomial")
from_file = partial(released, glm("binomial"))

FEATURES = {
    **{f"regression: {family}": released(glm(family)) for family in OUTCOMES},
    "regression: person": released(glm("binomial", person="id")),
    "regression: weight": released(WEIGHTED),
    "regression: strings": released(factors("job", "school", "sex")),
    "regression: 100 terms": released(glm("binomial", WIDE), width=WIDE),
    "regression: 200 levels": released(factors("area")),
    "regression: public covariates": Feature(
        lambda data, _: nf.release(data, PUBLIC).fit("model", covariates=data).conf_int(),
        ("release {data} {plan} -o {new}.json", "fit {new}.json --covariates {data}"),
        PUBLIC,
    ),
    "distribution: gamma": released(distribution("gamma", "gamma")),
    "distribution: normal of 5": released(distribution("normal", *covariates(5))),
    "quantiles": released(plan_of({"quantiles": [0.1, 0.5, 0.9], "of": "gamma"}, ["gamma"])),
    "tables": released(TABLES),
    "bootstrap": afterwards(
        distribution("gamma", "gamma"),
        lambda _, path: nf.load(path).fit("model", interval="bootstrap").conf_int(),
        "fit {release} --interval bootstrap",
    ),
    "synthesis: 5 copies": afterwards(
        TABLES,
        lambda _, path: nf.load(path).synthesize("model", copies=5),
        "synth {release} --copies 5 -o {new}.parquet",
    ),
    "report": afterwards(
        glm("binomial"),
        lambda _, path: nf.write_report(path, path.with_suffix(".html"), overwrite=True),
        "report {release} -o {new}.html",
    ),
    "rehearsal: 20 trials": Feature(
        lambda data, _: nf.rehearse(data, REHEARSED, trials=20),
        ("rehearse {data} {plan} --trials 20",),
        REHEARSED,
        rows=10_000,
    ),
    "rr: prevalence": survey(
        lambda rr, table: rr.prevalence(table["binomial"], rr.coin()).conf_int(),
        "estimate {data} --answer binomial",
    ),
    "rr: regression": survey(
        lambda rr, table: rr.logit("binomial ~ x0+x1+x2", table, rr.coin()).conf_int(),
        "regress {data} --formula binomial~x0+x1+x2",
    ),
    "file: Parquet": from_file(suffix="parquet"),
    "file: CSV": from_file(suffix="csv"),
    "file: gzipped CSV": from_file(suffix="csv.gz"),
    "file: Stata": from_file(suffix="dta"),
    "file: SPSS": from_file(suffix="sav"),
    "file: SAS transport": from_file(suffix="xpt"),
    "file: Excel": from_file(suffix="xlsx", rows=10_000),
}
