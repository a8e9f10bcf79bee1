"""Timing a call in this process, or a whole process with its peak memory."""

import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

NOISEFIT = str(Path(sys.executable).with_name("noisefit"))
# A child's peak memory starts from its parent's, so a small parent starts it and reports.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
done = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, text=True)
seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
print(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), done.stdout)
sys.exit(done.returncode)
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    output: str


def process(*command, folder=None):
    done = subprocess.run(
        [sys.executable, "-c", LAUNCHER, *map(str, command)],
        capture_output=True,
        text=True,
        cwd=folder,
    )
    if done.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    seconds, peak, output = done.stdout.split(" ", 2)
    return Run(float(seconds), int(peak) / 1e6, output)


def seconds_of(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def least_times(calls, turns):
    """Each call's best wall-clock time. They take turns, so that all meet the same machine."""
    rounds = [[seconds_of(call) for call in calls] for _ in range(turns)]
    return [min(times) for times in zip(*rounds, strict=True)]
