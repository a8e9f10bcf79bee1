"""Choosing between a kernel's two forms. They give the same bits, so only the time changes."""

from collections.abc import Callable, Sequence
from functools import cache, wraps
from threading import Lock
from typing import Any, ParamSpec

import numpy as np
from numpy.typing import NDArray

from noisefit.arrays import Matrix, Vector

P = ParamSpec("P")
PAYS_BACK = 2**27  # values summed: by then NumPy has lost about what it costs to load Numba
LARGE = 2**23  # values in one pass: a table of about 250,000 rows and ten terms
TILE = 480  # a dozen rows of it fit the fastest cache, and don't share its sets as 512 would
CACHE_LINE = 64
FEW_VECTORS = 16

Stack = Matrix | tuple[Vector, ...]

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


def least_to_compile() -> int:
    """The values in one pass for which a release that starts now should load Numba.

    Most processes make one release, which must pay for the loading itself. One that has come back
    with another large table tends to go on to more.
    """
    return PAYS_BACK if _summed < LARGE else LARGE


def tile_for(size: int, length: int) -> Matrix:
    """Room for the columns that a kernel takes together: all in NumPy, and few when compiled."""
    if _summed < PAYS_BACK:
        return np.empty((size, max(length, 1)))
    room = np.empty(size * TILE + CACHE_LINE)
    skipped = -room.ctypes.data % CACHE_LINE // room.itemsize  # a split load takes twice as long
    return room[skipped : skipped + size * TILE].reshape(size, TILE)


def stacked(vectors: Sequence[NDArray[Any]], length: int) -> Stack:
    """Vectors for a kernel to index as it would a matrix. A few are passed without a copy.

    Numba compiles anew for each length and type of tuple, so those are always the same.
    """
    if not 0 < len(vectors) <= FEW_VECTORS:
        return np.array(vectors, float).reshape(len(vectors), length)
    views = [np.ascontiguousarray(vector, float).view() for vector in vectors]
    for view in views:
        view.flags.writeable = False
    return (*views, *views[:1] * (FEW_VECTORS - len(views)))


@cache
def _compiled(function: Callable[..., None]) -> Callable[..., None]:
    from noisefit.kernels.compiler import compiled

    return compiled(function)
