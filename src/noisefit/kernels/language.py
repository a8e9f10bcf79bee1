"""What a kernel may use besides elementwise arithmetic, as NumPy runs it.

compiler.py gives each of these a compiled form. The matrix products may add in any order, so they
are only for numbers that make every partial sum exact.
"""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

from noisefit.arrays import Matrix, Vector

F = TypeVar("F", bound=Callable[..., Any])
FORMULAS: list[Callable[..., Any]] = []


def formula(function: F) -> F:
    """Let kernels call an elementwise function. It must round as IEEE 754 says: no exp or log."""
    FORMULAS.append(function)
    return function


def lanes(count: int) -> Iterable[Any]:
    """The positions below `count`: here all at once, and one by one when compiled."""
    return (slice(count),)


def larger(first: Any, second: Any) -> Any:
    """NaN if either is. Numba's own `maximum` keeps a loop from being vectorised."""
    return np.maximum(first, second)


def smaller(first: Any, second: Any) -> Any:
    return np.minimum(first, second)


def multiply(left: Matrix, right: Matrix, count: int, out: Matrix, start: int) -> None:
    """Write `left` times the first `count` columns of `right` into `out`, from column `start`."""
    np.matmul(left, right[:, :count], out=out[:, start : start + count])


def add_outer_products(columns: Matrix, count: int, total: Matrix) -> None:
    """Of the first `count` columns. Only the upper triangle of `total` may be relied on."""
    total += columns[:, :count] @ columns[:, :count].T


def add_columns(columns: Matrix, count: int, total: Vector) -> None:
    total += columns[:, :count].sum(axis=1)
