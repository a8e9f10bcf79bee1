"""Seeded fuzzing of everything that a stranger can write, under caps on time and memory.

Run as `python tests/fuzzing.py TARGET CASES [SEED]`. It prints a JSON report, in which anything
but a result or a NoisefitError is a fault, and so is an interval with an end of NaN.
"""

import copy
import json
import random
import resource
import signal
import sys
import traceback
import warnings
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
from auditing import ANALYSES, COLUMNS, as_toml, plan_of, table, transcript

from noisefit.errors import NoisefitError
from noisefit.inference.hypotheses import constraints
from noisefit.inference.published import Release
from noisefit.plan.design import Design
from noisefit.plan.document import Plan
from noisefit.plan.toml import read_toml
from noisefit.record import codec
from noisefit.tabular.sources import Layout, read_all

CPU_SECONDS, MORE_BYTES = 5, 2**30  # for one case; beyond what the libraries have mapped
WORDS = [
    *("age", "pay", "debt", "job", "ill", "`age`", "`", "log(", "sqrt(", "I(", "(", ")", "[", "]"),
    *(
        "~",
        "+",
        "-",
        "*",
        "**",
        "/",
        ":",
        "<",
        "<=",
        "==",
        "!=",
        "=",
        "&",
        "|",
        ",",
        ".",
        " ",
        "\n",
    ),
    *(" and ", " or ", " not ", " in ", "0", "1", "2", "0.5", "1e60", "1e999", "1e-999", "1_", "٣"),
    *("'farm'", '"', "'", "True", "\\", "\0", "\ud800", "é", "{", "}", "#", "job[T.shop]", "nan"),
]
NUMBERS = [0, 0.0, -1, 1, 2, 0.5, 1e-320, 1e-160, 1e-30, 1e9, 1e30, 1e160, 1e308, -1e308, 10**400]
VALUES = [
    *NUMBERS,
    *(None, True, float("nan"), float("inf"), "", "age", "job", "\0", "\ud800", "2020-01-01"),
    *("gamma", "normal", "missing", "replace", "private-columns", "sum", "gram", "cells"),
    *(
        [],
        [[]],
        [float("nan")],
        [0, float("inf")],
        [1],
        [0, 0],
        [2, 1],
        ["age"],
        ["age", "age"],
        [["job"]],
        [None],
        {},
        {"age": 1},
    ),
]
KEYS = [
    *("where", "weight", "share", "clip", "family", "of", "bins", "formula", "distribution"),
    *("tables", "quantiles", "min", "levels", "missing", "otherwise", "format", "public", "person"),
    *("neighbors", "total", "file", "encoding", "sheet"),
]
TEXTS = [text for one in ANALYSES.values() for key, text in one.items() if key == "formula"]
CONDITIONS = ["18 <= age < 65", "job in ['farm', 'shop'] and not ill == 'yes'", "-debt / 2 > age"]
HYPOTHESES = ["age = 0, job[T.shop] = 1", "2 * (age - Intercept) / 3 = I(age ** 2)"]
PUBLIC = {"neighbors": "private-columns", "public": ("age", "job")}


def garbled(rng, text):
    for _ in range(rng.choice([1, 1, 2, 3, 8])):
        start = rng.randint(0, len(text))
        stop = start + rng.choice([0, 0, 1, 3, 9])
        word = rng.choice(WORDS) if rng.random() < 0.7 else text[rng.randint(0, start) : stop]
        text = text[:start] + word[:200] * rng.choice([0, *[1] * 12, 2, 90, 3000]) + text[stop:]
    return text


def expression(rng, depth=3):
    if not depth or rng.random() < 0.2:
        return rng.choice(["age", "debt", "part", "pay", "job", "0", "2", "0.5", "1e60", "1e-300"])
    signs = ["+", "-", "*", "/", "**", "<", "==", "and"]
    forms = [f"({{}} {sign} {{}})" for sign in signs] + ["log({})", "sqrt({})", "-{}", "{} in [{}]"]
    return rng.choice(forms).format(expression(rng, depth - 1), expression(rng, depth - 1))


def altered(rng, value):
    """The document with one of its parts, at any depth, changed in value, type or shape."""
    if isinstance(value, dict) and value and rng.random() < 0.97:
        key, choice = rng.choice(list(value)), rng.random()
        if choice < 0.03:
            return {name: item for name, item in value.items() if name != key}
        if choice < 0.08:
            return value | {rng.choice(KEYS): rng.choice(VALUES)}
        return value | {key: altered(rng, value[key])}
    if isinstance(value, list) and value and rng.random() < 0.95:
        at, choice = rng.randrange(len(value)), rng.random()
        if choice < 0.15:
            return rng.choice([value[:at], value[at:], value + value[at:], value[::-1]])
        if choice < 0.5 and all(isinstance(item, float) for item in value):
            factor = rng.choice(NUMBERS[:-1])
            return rng.choice([[item * factor for item in value], [factor] * len(value)])
        return [*value[:at], altered(rng, value[at]), *value[at + 1 :]]
    if isinstance(value, int | float) and rng.random() < 0.9:
        return rng.choice(NUMBERS)
    return (
        garbled(rng, value) if isinstance(value, str) and rng.random() < 0.5 else rng.choice(VALUES)
    )


@cache
def releases():
    plans = [
        plan_of(name, epsilon=8, **unit)
        for unit in ({}, {"person": "id"})
        for name in plan_of(**unit)["analyses"]
    ]
    plans += [plan_of(name, epsilon=8, **PUBLIC) for name in ("logistic", "gamma", "clipped")]
    return [json.loads(transcript(table(), plan).file) for plan in plans]


def fuzz_formula(rng):
    plan = plan_of("linear")
    key, texts = rng.choice([("formula", TEXTS), ("where", CONDITIONS)])
    built = f"age ~ I({expression(rng)})" if key == "formula" else f"{expression(rng)} > 1"
    text = built if rng.random() < 0.5 else garbled(rng, rng.choice(texts))
    plan["analyses"] = {"a": {"formula": TEXTS[0], key: text}}
    plan = Plan(plan)
    cells = {
        k: [c["min"], c["max"], 1, 0.5] if "min" in c else c["levels"] for k, c in COLUMNS.items()
    }
    rows = read_all(
        {k: rng.choices(v, k=20) for k, v in cells.items()}, Layout(plan.columns)
    ).columns
    plan.analyses["a"].scope(plan.columns).includes(rows, 20)
    assert np.isfinite(Design.of(plan.analyses["a"].formula, plan.columns).matrix(rows, 20)).all()


def fuzz_hypothesis(rng):
    terms = ["Intercept", "age", "job[T.shop]", "I(age ** 2)"]
    constraints(garbled(rng, rng.choice(HYPOTHESES)), terms)


def fuzz_plan(rng):
    plan = copy.deepcopy(plan_of(rng.choice(list(ANALYSES)), **rng.choice([{}, {}, PUBLIC])))
    if rng.random() < 0.3:
        plan = read_toml(garbled(rng, as_toml(plan)).encode(errors="surrogatepass"))
    else:
        part = rng.choice(["privacy", "columns", "analyses", "analyses"])
        plan = altered(rng, plan | {part: altered(rng, plan[part])} if rng.random() < 0.2 else plan)
    plan = Plan(plan)
    rows = dict.fromkeys([*plan.columns, "id"], ()) if rng.random() < 0.5 else table(40)
    file = transcript(rows, plan).file
    try:
        Release(codec.decode(file))
    except NoisefitError as error:
        raise AssertionError(f"a release was made that can't be loaded: {error}") from None


def fuzz_release(rng):
    document, choice = rng.choice(releases()), rng.random()
    if choice < 0.1:
        text = garbled(rng, json.dumps(document))
    elif choice < 0.3:
        text = json.dumps(altered(rng, document))
    else:
        text = json.dumps(document | {"analyses": altered(rng, document["analyses"])})
    release = Release(codec.decode(text.encode(errors="surrogatepass")))
    public = release.released().analysis.kind == "one_shot"
    fit = release.fit(**({"covariates": table()} if public else {}))
    str(fit.summary()), repr(release)
    assert not np.isnan(fit.conf_int().to_numpy()).any(), "an interval has an end of NaN"


TARGETS = {
    "formula": fuzz_formula,
    "hypothesis": fuzz_hypothesis,
    "plan": fuzz_plan,
    "release": fuzz_release,
}


class TooSlow(BaseException):
    """Not an Exception, so that nothing under test can swallow it."""


def too_slow(*_):
    raise TooSlow


def fuzz(target, cases, seed=0):
    releases() if target == "release" else transcript(table(40), plan_of("linear"))
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + MORE_BYTES, mapped + MORE_BYTES))
    signal.signal(signal.SIGPROF, too_slow)
    warnings.simplefilter("error")
    if target == "release":  # NumPy may remark on a doctored 1e308 before it is refused
        warnings.simplefilter("ignore", RuntimeWarning)
    outcomes, faults = Counter(), {}
    for case in range(seed, seed + cases):
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        try:
            TARGETS[target](random.Random(case))
            outcomes["accepted"] += 1
        except NoisefitError:
            outcomes["refused"] += 1
        except (Exception, TooSlow) as error:
            outcomes["faults"] += 1
            frames = traceback.extract_tb(error.__traceback__)
            last = [
                frame for frame in frames if "noisefit" in frame.filename or frame is frames[1]
            ][-1]
            place = (
                f"{'/'.join(Path(last.filename).parts[-2:])}:{last.lineno} {type(error).__name__}"
            )
            faults.setdefault(place, f"seed {case}: {ascii(str(error))[:90]}")
        signal.setitimer(signal.ITIMER_PROF, 0)
    return {"outcomes": outcomes, "faults": faults}


if __name__ == "__main__":
    print(json.dumps(fuzz(sys.argv[1], *map(int, sys.argv[2:])), indent=1))
