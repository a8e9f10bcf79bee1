import json
import subprocess
import sys

import crashing
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and unnamed files")


def outcomes(trial, folder):
    command = [sys.executable, crashing.__file__, trial, folder]
    return set(json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout))


def test_a_kill_at_any_line_neither_hides_a_spend_nor_loses_a_release(tmp_path):
    assert outcomes("kills", tmp_path) == {
        "status -9, paid 0, written 0",
        "status -9, paid 1, written 0",  # and so it is in the ledger
        "status -9, paid 1, written 1",
        "status 0, paid 1, written 1",
    }


def test_a_full_disk_spends_nothing_and_leaves_the_ledger_usable(tmp_path):
    assert outcomes("full_disk", tmp_path) == {
        "status 2, paid 0, written 0",
        "status 0, paid 1, written 1",
    }


def test_of_eight_racers_exactly_the_three_that_fit_are_released(tmp_path):
    assert outcomes("races", tmp_path) == {"statuses [0, 0, 0, 2, 2, 2, 2, 2], paid 3, written 3"}
