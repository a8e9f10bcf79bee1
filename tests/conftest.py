import os
import subprocess
import sys
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")

import pytest
from forms import kernels_in
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of public test data beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the public test data in ../shared")
    return folder


@pytest.fixture(scope="module", params=["numpy", "compiled"])
def each_form(request):
    """Runs a test once for each form of the kernels."""
    with kernels_in(request.param):
        yield


@pytest.fixture
def cli(tmp_path):
    """Run the command line as a whole process, in a scratch folder."""

    def run(*arguments):
        command = [sys.executable, "-m", "noisefit", *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    return run
