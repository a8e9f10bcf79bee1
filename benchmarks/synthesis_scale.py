"""CPU time and peak memory of `noisefit synth`, and the time of tables on twenty columns."""

import os
import sys
import tempfile
from itertools import combinations
from pathlib import Path
from time import process_time, sleep

import numpy as np

import noisefit as nf


def release_of(levels, tables):
    steps = np.random.default_rng(0).random((20, 100_000)) < 0.3
    data = {f"c{at}": walk % levels for at, walk in enumerate(steps.cumsum(axis=0))}
    plan = {
        "privacy": {"epsilon": 1, "delta": 1e-6},
        "columns": {name: {"levels": list(range(levels))} for name in data},
        "analyses": {"it": {"tables": [[f"c{a}", f"c{b}"] for a, b in tables]}},
    }
    return nf.release(data, plan)


def synth(*arguments):
    # Read from /proc, as the peak in a child's rusage starts at its parent's.
    command = [sys.executable, "-m", "noisefit", "synth", *map(str, arguments)]
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    pid = os.posix_spawn(sys.executable, command, os.environ, file_actions=quiet)
    peak = 0
    while not (ended := os.wait4(pid, os.WNOHANG))[0]:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        peak = max([peak, *(int(line.split()[1]) for line in lines if line.startswith("VmHWM"))])
        sleep(0.02)
    if ended[1]:
        raise SystemExit("noisefit synth failed")
    return ended[2].ru_utime + ended[2].ru_stime, peak / 1024


def main():
    pairs = list(combinations(range(20), 2))
    near = [(a, b) for a, b in pairs if b - a <= 2]
    for levels, tables in (2, pairs), (8, near):
        start = process_time()
        release = release_of(levels, tables)
        released = process_time()
        release.synthesize(copies=3)
        print(
            f"20 columns of {levels} levels, {len(tables)} pairs, 100,000 rows: released in "
            f"{released - start:.2f} s, {(process_time() - released) / 3:.2f} s a copy",
            flush=True,
        )
    with tempfile.TemporaryDirectory() as folder:
        release.save(file := Path(folder, "release.json"))
        for suffix in "csv", "parquet":
            for rows in 10**6, 10**7:
                output = Path(folder, f"{rows}.{suffix}")
                seconds, megabytes = synth(file, "-o", output, "--copies", 1, "--rows", rows)
                print(
                    f"{rows:>10,} rows as {suffix:7} {seconds:5.1f} s  {megabytes:.0f} MB",
                    flush=True,
                )


if __name__ == "__main__":
    main()
