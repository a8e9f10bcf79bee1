"""Made-up tables, and the plans that go with them."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

REACH = 4  # covariates are normal, cut off this many deviations out
OUTCOMES = {"gaussian": (-10, 10), "binomial": (0, 1), "poisson": (0, 100), "gamma": (0.001, 200)}
PRIVACY = {"epsilon": 1.0, "delta": 1e-6}
PART_ROWS = 10**6


def covariates(width=10):
    return [f"x{at}" for at in range(width)]


def numbers(rows, width=10, seed=1, spread=None):
    """Covariates, and an outcome named for each family. With `spread`, they are whole numbers."""
    rng = np.random.default_rng(seed)
    terms = rng.normal(size=(width, rows)).clip(-REACH, REACH)
    predictor = np.resize([0.3, -0.2, 0.1], width) @ terms * np.sqrt(10 / width) - 0.3
    mean = np.exp(predictor)
    if spread is not None:
        terms = np.rint(terms * spread).astype(np.int64)
    return dict(zip(covariates(width), terms, strict=True)) | {
        "gaussian": predictor + rng.normal(size=rows),
        "binomial": (rng.random(rows) < mean / (1 + mean)).astype(np.int64),
        "poisson": rng.poisson(mean),
        "gamma": rng.gamma(2, mean / 2),
    }


def regression(family, width=10):
    return {"formula": f"{family} ~ {' + '.join(covariates(width))}", "family": family}


def plan_for(analyses, width=10, spread=None):
    reach = REACH * (spread or 1)
    families = dict.fromkeys(analysis["family"] for analysis in analyses.values())
    bounds = dict.fromkeys(covariates(width), (-reach, reach)) | {f: OUTCOMES[f] for f in families}
    columns = {name: {"min": low, "max": high} for name, (low, high) in bounds.items()}
    return {"privacy": PRIVACY, "columns": columns, "analyses": analyses}


def as_toml(plan):
    def inline(value):
        if not isinstance(value, dict):
            return json.dumps(value)
        return "{" + ", ".join(f"{key} = {inline(item)}" for key, item in value.items()) + "}"

    return "".join(f"{key} = {inline(value)}\n" for key, value in plan.items())


def written(path, rows, names, spread=None):
    """A Parquet or CSV file with Arrow's default settings, kept from one run to the next."""
    if path.exists():
        return path
    parts = (
        pa.table(numbers(min(PART_ROWS, rows - start), seed=start, spread=spread)).select(names)
        for start in range(0, rows, PART_ROWS)
    )
    first, draft = next(parts), path.with_suffix(".draft")
    writer = pyarrow.csv.CSVWriter if path.suffix == ".csv" else pyarrow.parquet.ParquetWriter
    with writer(draft, first.schema) as file:
        file.write_table(first)
        for part in parts:
            file.write_table(part)
    return draft.rename(path)
