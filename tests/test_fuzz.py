import json
import subprocess
import sys

import fuzzing
import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="the caps on time and memory need Linux")
@pytest.mark.parametrize(
    ("target", "cases"), [("formula", 800), ("hypothesis", 1000), ("plan", 600), ("release", 600)]
)
def test_a_strangers_text_gives_a_result_or_a_noisefit_error(target, cases):
    command = [sys.executable, fuzzing.__file__, target, str(cases)]
    report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    assert report["faults"] == {}
    assert min(report["outcomes"]["accepted"], report["outcomes"]["refused"]) > cases / 50
