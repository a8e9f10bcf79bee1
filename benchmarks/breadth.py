"""Time and peak memory of every feature: python benchmarks/breadth.py [--only WORD]

Each is run at its usual size and at ten times that, in processes of its own. Python's time leaves
out the imports, and its memory includes the frame. The command line reads Parquet unless the
feature names a format, and its time is that of whole processes. Needs benchmarks/requirements.txt.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing.clocks import NOISEFIT, process, seconds_of
from timing.features import FEATURES, LEVELS
from timing.workloads import as_toml, numbers

import noisefit as nf

SMALL_ROWS = 2_000
QUICK_GZIP = {"method": "gzip", "compresslevel": 1}


def table_of(rows, width):
    rng = np.random.default_rng(2)
    table = pd.DataFrame(numbers(rows, width)).round(3)
    for name, count in LEVELS.items():
        labels = pd.Series([f"{name} {at}" for at in range(count)])
        table[name] = labels.take(rng.integers(count, size=rows)).array
    return table.assign(id=rng.integers(rows // 3, size=rows), w=rng.gamma(4, 2, rows).round(1))


def data_file(feature, rows, folder):
    """Made once, and kept for the other features and the next run."""
    suffix = feature.suffix or "parquet"
    path = folder / f"table-{rows}-{feature.width}.{suffix}"
    if path.exists():
        return path
    import pyreadstat

    writers = {
        "parquet": pd.DataFrame.to_parquet,
        "csv": lambda table, to: table.to_csv(to, index=False),
        "csv.gz": lambda table, to: table.to_csv(to, index=False, compression=QUICK_GZIP),
        "xlsx": lambda table, to: table.to_excel(to, index=False),
        "dta": lambda table, to: table.to_stata(to, write_index=False),
        "sav": pyreadstat.write_sav,
        "xpt": pyreadstat.write_xport,
    }
    table, draft = table_of(rows, feature.width), folder / f"draft.{suffix}"
    writers[suffix](table if suffix == "parquet" else table[list(feature.plan["columns"])], draft)
    return draft.rename(path)


def in_python(name, small, path, release):
    """Runs in a process of its own. A first call, on a small table, pays for the imports."""
    feature = FEATURES[name]
    person = [feature.plan["privacy"]["person"]] if "person" in feature.plan["privacy"] else []
    columns = [*feature.plan["columns"], *person]
    for source in (small, path):
        data = source if feature.suffix else pd.read_parquet(source, columns=columns)
        seconds = seconds_of(lambda data=data: feature.python(data, Path(release)))
    print(seconds)


def measured(name, rows, folder):
    """Seconds and megabytes, in Python and on the command line."""
    feature = FEATURES[name]
    data, small = (data_file(feature, size, folder) for size in (rows, SMALL_ROWS))
    with tempfile.TemporaryDirectory() as scratch:
        plan, release, new = (Path(scratch) / file for file in ("plan.toml", "old.json", "new"))
        plan.write_text(as_toml(feature.plan))
        if feature.needs_release:
            nf.release(data, feature.plan).save(release)
        python = process(sys.executable, __file__, "--child", name, small, data, release)
        paths = {"data": data, "plan": plan, "release": release, "new": new}
        runs = [
            process(NOISEFIT, *(word.format(**paths) for word in command.split()))
            for command in feature.commands
        ]
    return (
        (float(python.output), python.megabytes),
        (sum(run.seconds for run in runs), max(run.megabytes for run in runs)),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", help="features whose names hold this word")
    parser.add_argument("--folder", type=Path, help="keeps the tables for the next run")
    parser.add_argument("--child", nargs=4, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        in_python(*arguments.child)
        return
    print("| Feature | Rows | Python | × 10 | Command line | × 10 |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or Path(scratch)
        folder.mkdir(exist_ok=True)
        for name, feature in FEATURES.items():
            if any(word in name for word in arguments.only or [""]):
                usual, large = (measured(name, feature.rows * times, folder) for times in (1, 10))
                costs = (usual[0], large[0], usual[1], large[1])
                cells = " | ".join(f"{seconds:.2f} s, {peak:.0f} MB" for seconds, peak in costs)
                print(f"| {name} | {feature.rows:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
