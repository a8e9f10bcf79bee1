import os
import subprocess
import sys

import pytest

# Stands for compiled code: it would outlast the test, and no signal ends it.
SCRIPT = """
import os, signal, time
from noisefit.tabular.waiting import awaited

def deaf():
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    time.sleep(0.1)
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(600)

signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    awaited(deaf)
except KeyboardInterrupt:
    print("stopped")
"""


@pytest.mark.skipif(os.name != "posix", reason="blocks a signal")
def test_ctrl_c_ends_the_wait_and_the_program_while_the_call_runs_on():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, timeout=60)
    assert (done.returncode, done.stdout) == (0, b"stopped\n")
