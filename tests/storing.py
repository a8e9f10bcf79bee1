"""The files that one format version writes, and what is read from them.

When a format gets a new version, store its files with `python tests/storing.py tests/stored/v2`.
A stored folder is never made again: it stands for the files that users already hold.
"""

import json
import sys
from pathlib import Path

import pandas as pd
from auditing import plan_of, table

import noisefit as nf
from noisefit import rr

PLAN = """\
[privacy]
epsilon = 2.0
delta = 1e-6
total = { epsilon = 3.0, delta = 1e-6 }
ledger = "rows.ledger"

[file]
decimal = "."

[columns]
age = { min = 0, max = 99, missing = ["N"] }
w = { min = 0, max = 100 }
ill = { levels = ["no", "yes"] }
job = { levels = ["farm", "shop", "other"], otherwise = "other" }

[analyses.tables]
tables = [["job", "ill"], ["age", "ill"]]
bins = { age = [0, 18, 65, 99] }
share = 2

[analyses."weighted tables"]
tables = [["job"]]
where = "age >= 18"
weight = "w"
"""
EPSILON = 20  # enough that the small table gives bounded intervals, which say more
REGRESSIONS = ("linear", "mean", "logistic", "poisson", "gamma", "clipped")
PLANS = {
    "regression": plan_of(*REGRESSIONS, epsilon=EPSILON),
    "person": plan_of("logistic", "mean", "rate", "quantiles", epsilon=EPSILON, person="id"),
    "one_shot": plan_of(
        "logistic", "clipped", public=["age"], epsilon=EPSILON, neighbors="private-columns"
    ),
    "distribution": plan_of("rate", "levels", "normal", "beta", epsilon=EPSILON),
    "quantiles": plan_of("quantiles", "weighted quantiles", epsilon=EPSILON, neighbors="replace"),
}
ASKED = {  # beyond the default fit
    "distribution": {"method": "noise-aware", "interval": "lr"},
    "one_shot": {"method": "noise-aware", "interval": "lr"},
}
PEOPLE = [f"p{number}" for number in range(60)]


def fits_of(folder):
    """Every stored analysis, fitted in each way that needs no random draws."""
    for path in sorted(folder.glob("*.release.json")):
        release = nf.load(path)
        for name, analysis in release.plan.analyses.items():
            given = {"covariates": folder / "rows.csv"} if analysis.kind == "one_shot" else {}
            label = f"{path.name}: {name}"
            yield label, release.fit(name, **given)
            if asked := ASKED.get(analysis.kind):
                yield f"{label}, noise-aware", release.fit(name, **given, **asked)
            if analysis.kind == "tables" and analysis.weight is None:
                yield f"{label}, model", release.fit(name, formula="ill ~ age", family="binomial")


def results_of(folder):
    tables = {label: fit.tidy().drop(columns="analysis") for label, fit in fits_of(folder)}
    return pd.concat(tables, names=["fit"]).reset_index("fit").reset_index(drop=True)


def answers_in(store):
    """Fresh answers would repeat all 60 stored ones with a chance under 1e-7."""
    return rr.coin().randomize([True, False] * 30, ids=PEOPLE, store=store).tolist()


def store(folder):
    folder.mkdir()
    table(1000).round(3).to_csv(folder / "rows.csv", index=False)
    (folder / "plan.toml").write_text(PLAN, encoding="utf-8")
    for name, plan in {**PLANS, "tables": folder / "plan.toml"}.items():
        nf.release(folder / "rows.csv", plan).save(folder / f"{name}.release.json")
    results_of(folder).to_csv(folder / "results.csv", index=False)
    (folder / "answers.json").write_text(f"{json.dumps(answers_in(folder / 'survey.answers'))}\n")


if __name__ == "__main__":
    store(Path(sys.argv[1]))
