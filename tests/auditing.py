"""What the privacy tests share: a plan of every analysis kind, a table, and the replay audit."""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, field, replace
from fractions import Fraction
from subprocess import CompletedProcess
from unittest.mock import patch

import numpy as np
import pandas as pd

from noisefit.cli.app import main
from noisefit.plan.document import Plan
from noisefit.privacy.curator import squared_sensitivity
from noisefit.privacy.measurement import GRID_NORM
from noisefit.record import codec
from noisefit.steward import run, schedule
from noisefit.steward.engines.choice import engine_for

NEIGHBORS = ("add-remove", "replace", "private-columns")
COLUMNS = {
    "pay": {"min": 1, "max": 1_000_000},
    "age": {"min": 0, "max": 99},
    "debt": {"min": -5000, "max": 50},
    "visits": {"min": 0, "max": 50},
    "part": {"min": 0.01, "max": 0.99},
    "w": {"min": 0, "max": 100},
    "ill": {"levels": ["no", "yes"]},
    "job": {"levels": ["farm", "shop", "judge"]},  # nobody in `table` is a judge
}
ANALYSES = {
    "linear": {"formula": "log(pay) ~ age + debt + job"},
    "mean": {"formula": "debt ~ 1", "where": "age >= 18", "weight": "w"},
    "logistic": {"formula": "ill ~ age + I(age ** 2)", "family": "binomial"},
    "poisson": {"formula": "visits ~ ill * sqrt(age)", "family": "poisson", "weight": "w"},
    "gamma": {"formula": "pay ~ age", "family": "gamma"},
    "clipped": {"formula": "debt ~ age", "clip": 0.5},
    "rate": {"distribution": "poisson", "of": "visits", "clip": 0.5},
    "levels": {"distribution": "categorical", "of": "job", "weight": "w"},
    "normal": {"distribution": "normal", "of": ["age", "debt"]},
    "beta": {"distribution": "beta", "of": "part"},
    "quantiles": {"quantiles": [0.1, 0.5], "of": "pay"},
    "weighted quantiles": {"quantiles": [0.5], "of": "debt", "weight": "w"},
    "tables": {"tables": [["job", "ill"], ["age", "ill"]], "bins": {"age": [0, 18, 65, 99]}},
    "weighted tables": {"tables": [["job"]], "weight": "w", "where": "debt < 0"},
}


def plan_of(*names, public=(), **privacy):
    # The adaptive regression takes no clip under `person`.
    names = names or [name for name in ANALYSES if name != "clipped" or "person" not in privacy]
    return {
        "privacy": {"epsilon": 3.0, "delta": 1e-6, **privacy},
        "columns": {k: v | ({"public": True} if k in public else {}) for k, v in COLUMNS.items()},
        "analyses": {name: ANALYSES[name] for name in names},
    }


def table(rows=1500, seed=0):
    rng = np.random.default_rng(seed)
    age = rng.integers(0, 90, rows).astype(float)
    return pd.DataFrame(
        {
            "id": rng.integers(1, rows // 2 + 2, rows),
            "pay": np.exp(9 + age / 100 + rng.normal(0, 0.5, rows)),
            "age": np.where(rng.random(rows) < 0.02, np.nan, age),
            "debt": -rng.gamma(2, 200, rows),
            "visits": rng.poisson(1 + age / 30).astype(float),
            "part": rng.beta(3, 4, rows),
            "w": rng.uniform(1, 9, rows),
            "ill": np.where(rng.random(rows) < 0.2 + age / 200, "yes", "no"),
            "job": rng.choice(["farm", "shop"], rows),
        }
    )


def as_lists(totals):
    return {name: sums.tolist() for name, sums in totals.items()}


def squared_distance(query, first, second):
    """Between two tables' sums, exactly, in units of the query's joint bound."""
    distance = Fraction(0)
    for name, block in query.blocks.items():
        moves = [int(a) - int(b) for a, b in zip(first[name], second[name], strict=True)]
        if block.kind == "gram":
            times = np.where(np.equal(*np.triu_indices(block.size)), 1, 2).tolist()
            squares = sum(n * move**2 for n, move in zip(times, moves, strict=True))
            distance += Fraction(squares, GRID_NORM**4)
        else:
            distance += Fraction(sum(move**2 for move in moves), GRID_NORM**2)
    return distance


def seeded_noise(seed=0, factor=1.0):
    rng = np.random.default_rng(seed)
    return lambda scale, count: [round(z) for z in rng.normal(0, factor * scale, count).tolist()]


def described(query):
    return query.label, query.cost, query.columns, query.rate, query.blocks, query.settings


@dataclass
class Transcript:
    """One whole run of `nf.release`: each pass's queries and true sums, and the file made."""

    passes: list = field(default_factory=list)
    file: bytes = b""

    @property
    def queries(self):
        return [query for queries, _ in self.passes for query in queries]


class LeakError(AssertionError):
    """Something other than a paid, bounded sum depends on the rows."""


class Witness:
    """Stands between the curator and the engine. Given an earlier run, it answers with its sums."""

    def __init__(self, engine, neighbors, earlier):
        self.engine, self.neighbors, self.earlier = engine, neighbors, earlier
        self.transcript = Transcript()

    def totals(self, queries):
        found, number = self.engine.totals(queries), len(self.transcript.passes)
        self.transcript.passes.append((queries, found))
        if self.earlier is None:
            return found
        asked, sums = self.earlier.passes[number] if number < len(self.earlier.passes) else ([], [])
        if list(map(described, asked)) != list(map(described, queries)):
            raise LeakError("a query depends on the rows")
        for query, ours, theirs in zip(queries, found, sums, strict=True):
            allowed = squared_sensitivity(query, self.neighbors) if query.cost else 0
            if squared_distance(query, ours, theirs) > allowed:
                raise LeakError(f"{query.label} moved by more than its sensitivity")
        return sums


def transcript(data, plan, earlier=None):
    """Run a release with seeded noise. Replaying the true sums then replays the noisy answers."""
    plan, witnesses = Plan.of(plan), []

    def measure(plan, engine):
        witnesses.append(Witness(engine, plan.privacy.neighbors, earlier))
        return schedule.measure(plan, witnesses[0], seeded_noise())

    with patch.object(run, "measure", measure):
        file = codec.encode(run.release(data, plan).contents)
    if earlier is not None and file != earlier.file:
        raise LeakError("the release depends on the rows")
    return Transcript(witnesses[0].transcript.passes, file)


def on_every_row(queries, data, plan, engine=None):
    """The sums of recorded queries over a table, with no sampling."""
    engine = engine or engine_for(data, Plan.of(plan))
    return engine.totals([replace(query, rate=1.0) for query in queries])


def as_toml(plan):
    def spelt(value):
        if not isinstance(value, dict):
            return json.dumps(value)
        return "{" + ", ".join(f"{json.dumps(k)} = {spelt(v)}" for k, v in value.items()) + "}"

    return "".join(
        f"[{name}]\n" + "".join(f"{json.dumps(k)} = {spelt(v)}\n" for k, v in entries.items())
        for name, entries in plan.items()
    )


def steward_files(folder, rows=300, **privacy):
    """Write a table and a plan, and return the arguments that release them, less the output."""
    table(rows).to_csv(folder / "data.csv", index=False)
    (folder / "plan.toml").write_text(as_toml(plan_of("linear", **privacy)))
    return ["release", str(folder / "data.csv"), str(folder / "plan.toml"), "-o"]


def run_main(*arguments):
    """The command line, in this process: its status, output and errors."""
    out, err = io.StringIO(), io.StringIO()
    with (
        patch.object(sys, "argv", ["noisefit", *map(str, arguments)]),
        patch.object(sys, "excepthook"),  # Typer replaces it
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as stop:
            return CompletedProcess(arguments, stop.code or 0, out.getvalue(), err.getvalue())
    raise AssertionError("the program always exits")
