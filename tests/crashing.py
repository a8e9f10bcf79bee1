"""Releases that are killed, starved of disk, or raced, each in a process of its own.

Run as `python tests/crashing.py TRIAL FOLDER`. Children are forked from a release that is already
measured, so that hundreds of them reach the charge in a few seconds. Prints what became of them.
"""

import json
import os
import resource
import signal
import sys
from collections import Counter
from itertools import count
from pathlib import Path

from auditing import plan_of

from noisefit.errors import NoisefitError
from noisefit.plan.document import Plan
from noisefit.privacy.ledger import Ledger
from noisefit.record import codec
from noisefit.steward import run

TOTAL = {"epsilon": 2.0, "delta": 1e-6}  # room for three releases at ε = 1
CRITICAL = ("ledger.py", "atomic.py", "run.py")


def checked(folder):
    """How many releases were paid for and how many written, if the folder is as it should be."""
    ledger, paid = Ledger(folder / "noisefit.ledger"), []
    try:
        account = ledger.account()
        assert account.spent <= account.limit.cost, "an overspend"
        paid = [ledger.content(charge.number) for charge in account.charges]
    except NoisefitError as error:
        assert "no such ledger" in str(error) or "Nothing has been charged" in str(error), error
    for content in paid:
        codec.decode(content)
    inputs = ("data.csv", "plan.toml", "noisefit.ledger", "noisefit.ledger-journal")
    files = [path.read_bytes() for path in folder.iterdir() if path.name not in inputs]
    assert not Counter(files) - Counter(paid), "a file that is partial, or was not paid for"
    return len(paid), len(files)


def start(folder, prepare=lambda: None):
    """Fork a release. It exits with 0, with 2 if it was refused, or with 1 on any other error."""
    folder.mkdir(exist_ok=True)
    if child := os.fork():
        return child
    status = 1
    try:
        plan = Plan(plan_of("linear", epsilon=1, total=TOTAL, ledger=folder / "noisefit.ledger"))
        run.measure = lambda *_: {"linear": []}
        run.release_to(folder / f"{os.getpid()}.json", {}, plan, before_paying=prepare)
        status = 0
    except NoisefitError:
        status = 2
    finally:
        os._exit(status)


def status_of(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def die_at_line(last):
    lines = count()

    def trace(frame, event, _):
        if event == "line" and next(lines) == last:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace if frame.f_code.co_filename.endswith(CRITICAL) else None

    sys.settrace(trace)


def kills(folder):
    """Die before each line from the charge to the write, then carry on with the same ledger."""
    for line in count():
        status = status_of(start(own := folder / str(line), lambda line=line: die_at_line(line)))
        paid, written = checked(own)
        yield f"status {status}, paid {paid}, written {written}"
        assert status_of(start(own)) == 0
        assert checked(own) == (paid + 1, written + 1)
        if status == 0:
            return


def full_disk(folder):
    """No file may grow past a size, which rises until the release gets through."""
    for size in count(0, 1500):

        def limit(size=size):
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

        status = status_of(start(own := folder / str(size), limit))
        yield "status {}, paid {}, written {}".format(status, *checked(own))
        assert status_of(start(own)) == 0
        if status == 0:
            return


def races(folder):
    """Eight releases, all past their first check, reach for a ledger that doesn't yet exist."""
    for number in range(5):
        (waiting, arrive), (gate, open_gate) = os.pipe(), os.pipe()

        def wait(arrive=arrive, gate=gate):
            os.write(arrive, b".")
            os.read(gate, 1)

        racers = [start(folder / str(number), wait) for _ in range(8)]
        for _ in racers:
            os.read(waiting, 1)
        os.write(open_gate, b"." * 8)
        statuses = sorted(map(status_of, racers))
        yield "statuses {}, paid {}, written {}".format(statuses, *checked(folder / str(number)))


if __name__ == "__main__":
    trial = {"kills": kills, "full_disk": full_disk, "races": races}[sys.argv[1]]
    print(json.dumps(Counter(trial(Path(sys.argv[2])))))
