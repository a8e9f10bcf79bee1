import subprocess
import sys
from unittest.mock import Mock

import numpy as np
import pytest
from forms import kernels_in

from noisefit.kernels.kernel import kernel
from noisefit.kernels.language import (
    add_columns,
    add_outer_products,
    lanes,
    larger,
    multiply,
    smaller,
)


@kernel
def products(left, right, count, image, gram, total):
    multiply(left, right, count, image, 2)
    add_outer_products(right, count, gram)
    add_columns(right, count, total)


@kernel
def extremes(first, second, most, least):
    for at in lanes(len(first)):
        most[at], least[at] = larger(first[at], second[at]), smaller(first[at], second[at])


@pytest.mark.usefixtures("each_form")
@pytest.mark.parametrize("count", [0, 1, 37, 500])
def test_products_of_whole_numbers_are_those_of_integer_arithmetic(count):
    rng = np.random.default_rng(count)
    for size in range(14):
        for rows in (1, size + 1, size + 2):
            right = rng.integers(-(2**18), 2**18, (size, 500))
            left = rng.integers(-(2**18), 2**18, (rows, size))
            left = np.tril(left) if rows % 3 else left
            image, gram, total = np.ones((rows, count + 3)), np.ones((size, size)), np.ones(size)
            products(left.astype(float), right.astype(float), count, image, gram, total)
            used = right[:, :count]
            expected = np.pad(left @ used, [(0, 0), (2, 1)], constant_values=1)
            np.testing.assert_array_equal(image, expected)
            np.testing.assert_array_equal(np.triu(gram), np.triu(1 + used @ used.T))
            np.testing.assert_array_equal(total, 1 + used.sum(axis=1))


@pytest.mark.usefixtures("each_form")
def test_nan_is_both_the_larger_and_the_smaller():
    values = [np.nan, -np.inf, -1.0, 2.0, np.inf]
    first, second = (grid.ravel() for grid in np.meshgrid(values, values))
    most, least = np.empty((2, len(first)))
    extremes(first, second, most, least)
    np.testing.assert_array_equal(most, np.maximum(first, second))
    np.testing.assert_array_equal(least, np.minimum(first, second))


@pytest.mark.parametrize(("rows", "compiles"), [(10_000, b"False"), (1_500_000, b"True")])
def test_numba_is_loaded_only_when_a_large_table_comes_again(rows, compiles):
    program = (
        "import sys, numpy as np, noisefit as nf\n"
        f"table = dict(zip('xy', np.random.default_rng(0).random((2, {rows}))))\n"
        "columns = dict.fromkeys('xy', {'min': 0, 'max': 1})\n"
        "privacy, analyses = {'epsilon': 1, 'delta': 1e-6}, {'line': {'formula': 'y ~ x'}}\n"
        "for _ in range(2):\n"
        "    nf.release(table, {'privacy': privacy, 'columns': columns, 'analyses': analyses})\n"
        "    print('numba' in sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert printed.stdout.split() == [b"False", compiles]


@pytest.mark.parametrize(
    ("step", "error"),
    [("FunctionCache.__init__", RuntimeError), ("IndexDataCacheFile.save", OSError)],
    ids=["no writable folder", "a full disk"],
)
def test_a_kernel_runs_when_its_code_cannot_be_cached(monkeypatch, step, error):
    def double(values):
        for at in lanes(len(values)):
            values[at] *= 2

    monkeypatch.setattr(f"numba.core.caching.{step}", broken := Mock(side_effect=error))
    with kernels_in("compiled"):
        kernel(double)(values := np.arange(3.0))
    assert broken.called
    assert values.tolist() == [0, 2, 4]


@pytest.fixture
def compiled_bound(tmp_path):
    """Runs a process whose compiled code holds a constant from another file, and returns that."""
    (tmp_path / "program.py").write_text(
        "import numpy as np, pathlib, sys\n"
        "from bounds import BOUND\n"
        "from noisefit.kernels import compiler\n"
        "compiler.PACKAGE = pathlib.Path(__file__).parent\n"
        "for text in sys.argv[1:]: (compiler.PACKAGE / 'bounds.py').write_text(text)\n"
        "def fill(values): values[0] = BOUND\n"
        "compiler.compiled(fill)(values := np.zeros(1))\n"
        "print(values[0])"
    )
    (tmp_path / "bounds.py").write_text("BOUND = 1.0")
    command = [sys.executable, "-B", tmp_path / "program.py"]
    return lambda *meanwhile: float(subprocess.check_output([*command, *meanwhile]))


def test_cached_code_is_never_that_of_other_sources(compiled_bound, tmp_path):
    assert compiled_bound() == 1
    (tmp_path / "bounds.py").write_text("BOUND = 2.0")
    assert compiled_bound() == 2
    assert compiled_bound("BOUND = 3.0") == 2  # as when the package is upgraded under a notebook
    assert compiled_bound() == 3


def test_a_damaged_cache_is_passed_over(compiled_bound, tmp_path):
    compiled_bound()
    (cached,) = tmp_path.rglob("*.nbc")
    cached.write_bytes(b"")
    assert compiled_bound() == 1
