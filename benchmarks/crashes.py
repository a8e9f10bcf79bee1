"""Fifty kills, a full disk and eight racers, on the real command line.

    python benchmarks/crashes.py

After each, the folder is checked: no overspend, no file that is partial or unpaid for, and every
release that was paid for can be written out again. Needs Linux.
"""

import random
import resource
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from auditing import run_main, steward_files
from crashing import TOTAL, checked

KILLS = 50
PAYING_SECONDS = 0.01  # about how long the charge and the write take


def start(arguments, output, **options):
    command = [sys.executable, "-m", "noisefit", *arguments, str(output)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, **options)


def kills(folder):
    """Half at any moment of a run. The rest just after the ledger is opened for the charge."""
    arguments = steward_files(folder, rows=5000, epsilon=1, total={"epsilon": 50, "delta": 1e-6})
    began = time.monotonic()
    start(arguments, folder / "first").communicate()
    whole, journal = time.monotonic() - began, folder / "noisefit.ledger-journal"
    for number in range(KILLS):
        before = checked(folder)
        journal.unlink(missing_ok=True)  # reading the ledger has rolled back whatever it held
        child = start(arguments, folder / str(number))
        while number % 2 and not journal.exists() and child.poll() is None:
            time.sleep(1e-4)
        time.sleep(random.uniform(0, PAYING_SECONDS if number % 2 else whole))
        child.kill()
        child.communicate()
        paid, written = (now - then for now, then in zip(checked(folder), before, strict=True))
        if paid > written:
            recovery = run_main("ledger", folder / "plan.toml", "-o", folder / str(number))
            assert recovery.returncode == 0
            assert checked(folder) == (before[0] + 1, before[1] + 1)
        yield ("nothing spent", "paid, and recovered", "paid and written")[paid + written]


def full_disk(folder):
    """A limit on the size of any file stands in for the disk."""
    arguments = steward_files(folder, rows=5000, epsilon=1, total=TOTAL)
    for size in range(0, 2**20, 4000):

        def limit(size=size):
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

        child = start(arguments, folder / str(size), preexec_fn=limit)
        assert b"Traceback" not in child.communicate()[1]
        yield "status {}, paid {}, written {}".format(child.returncode, *checked(folder))
        if child.returncode == 0:
            return


def races(folder):
    arguments = steward_files(folder, rows=5000, epsilon=1, total=TOTAL)
    racers = [start(arguments, folder / str(number)) for number in range(8)]
    for racer in racers:
        yield "overspend refused" if b"overspend" in racer.communicate()[1] else "released"
    assert checked(folder) == (3, 3)


if __name__ == "__main__":
    for trial in (kills, full_disk, races):
        with TemporaryDirectory() as scratch:
            print(trial.__name__, dict(Counter(trial(Path(scratch)))), flush=True)
