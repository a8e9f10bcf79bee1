"""Choosing between a kernel's two forms. They give the same bits, so only the time changes."""

from collections.abc import Callable
from functools import cache, wraps
from threading import Lock
from typing import ParamSpec

import numpy as np

from noisefit.arrays import Matrix

P = ParamSpec("P")
PAYS_BACK = 2**27  # values summed: by then NumPy has lost about what it costs to load Numba
TILE = 480  # a dozen rows of it fit the fastest cache, and don't share its sets as 512 would
CACHE_LINE = 64

_summed = 0
_compiling = Lock()


def kernel(function: Callable[P, None]) -> Callable[P, None]:
    """For a function in the terms of language.py that writes its results into its arguments."""

    @wraps(function)
    def either(*args: P.args, **kwargs: P.kwargs) -> None:
        if _summed < PAYS_BACK:
            return function(*args, **kwargs)
        with _compiling:
            fast = _compiled(function)
        return fast(*args, **kwargs)

    return either


def count_work(values: int) -> None:
    """Tell of values that this process has summed, or is about to."""
    global _summed
    _summed += values


def tile_for(matrix: Matrix) -> Matrix:
    """Room for the columns that a kernel takes together: all in NumPy, and few when compiled."""
    if _summed < PAYS_BACK:
        return np.empty((len(matrix), max(matrix.shape[1], 1)))
    room = np.empty(len(matrix) * TILE + CACHE_LINE)
    skipped = -room.ctypes.data % CACHE_LINE // room.itemsize  # a split load takes twice as long
    return room[skipped : skipped + len(matrix) * TILE].reshape(len(matrix), TILE)


@cache
def _compiled(function: Callable[..., None]) -> Callable[..., None]:
    from noisefit.kernels.compiler import compiled

    return compiled(function)
