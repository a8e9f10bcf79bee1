"""Kernels as machine code. Importing this takes about half a second, so only `kernel` does.

Nothing is reordered or fused outside the three exact products, so both forms give the same bits.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numpy as np
from numba import njit
from numba.extending import overload, register_jitable

from noisefit.arrays import Matrix, Vector
from noisefit.kernels import IMPORTED_AT, language

PACKAGE = Path(__file__).parents[1]
STRICT = {"error_model": "numpy"}  # dividing by zero gives infinity, and raises nothing
ANY_ORDER = STRICT | {"fastmath": {"reassoc", "contract"}}

Four = tuple[Any, Any, Any, Any]
NOTHING = (0.0, 0.0, 0.0, 0.0)


def compiled(function: Callable[..., None]) -> Callable[..., None]:
    """Numba's cache on disk only saves time, so any trouble with it leads to compiling afresh."""
    while language.FORMULAS:
        register_jitable(**STRICT)(language.FORMULAS.pop())
    dispatcher = uncached = njit(function, nogil=True, **STRICT)
    if digest := _digest(PACKAGE):
        # The cache is filed by name, and would overlook a changed constant or formula elsewhere.
        function.__qualname__ += f"_{digest}"
        with suppress(RuntimeError):  # no folder is writable
            dispatcher = njit(function, nogil=True, cache=True, **STRICT)

    def run(*arguments: Any) -> None:
        nonlocal dispatcher
        try:
            dispatcher(*arguments)
        except (OSError, EOFError, UnpicklingError):  # all raised before the kernel starts
            dispatcher = uncached
            dispatcher(*arguments)

    return run


@cache
def _digest(folder: Path) -> str | None:
    """Of the sources, unless they have changed on disk since this process imported them."""
    paths = sorted(folder.rglob("*.py"))
    digest = sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:16]
    return None if any(path.stat().st_ctime > IMPORTED_AT for path in paths) else digest


def _form_of(plain: Callable[..., Any], **options: Any) -> Callable[[Callable[..., Any]], None]:
    def register(form: Callable[..., Any]) -> None:
        overload(plain, jit_options=options, strict=False)(lambda *_: form)

    return register


def _part(function: language.F) -> language.F:
    register_jitable(**ANY_ORDER)(function)
    return function


@_form_of(language.lanes)
def _lanes(count: int) -> range:
    return range(np.uintp(count))  # a signed position might count from the end, at a cost


@_form_of(language.larger)
def _larger(first: float, second: float) -> float:
    return first if (first > second) | (first != first) else second


@_form_of(language.smaller)
def _smaller(first: float, second: float) -> float:
    return first if (first < second) | (first != first) else second


@_form_of(language.multiply, **ANY_ORDER)
def _multiply(left: Matrix, right: Matrix, count: int, out: Matrix, start: int) -> None:
    """Two rows by four terms at a time, passing over the zeros of a triangular matrix."""
    rows, size = left.shape
    for pair in range(0, rows, 2):
        row = max(min(pair, rows - 2), 0)  # an odd row out is paired with the one before, again
        below = min(row + 1, rows - 1)
        upper, lower = out[row, start : start + count], out[below, start : start + count]
        for at in language.lanes(count):
            upper[at] = lower[at] = 0
        for first in range(0, size, 4):
            a, b, c, d = _next_four(first, size)
            ours = _weights(left[row], first, 1)
            theirs = _weights(left[below], first, below - row)  # zeros, if there is only one row
            if ours != NOTHING or theirs != NOTHING:
                for at in language.lanes(count):
                    terms = right[a, at], right[b, at], right[c, at], right[d, at]
                    upper[at] += _dot(ours, terms)
                    lower[at] += _dot(theirs, terms)


@_form_of(language.add_outer_products, **ANY_ORDER)
def _add_outer_products(columns: Matrix, count: int, total: Matrix) -> None:
    """Four rows by four at a time, so that sixteen sums stay in registers."""
    size = len(columns)
    for top in range(0, size, 4):
        a, b, c, d = _next_four(top, size)
        for side in range(top, size, 4):
            e, f, g, h = _next_four(side, size)
            first = second = third = fourth = NOTHING
            for at in range(count):
                others = columns[e, at], columns[f, at], columns[g, at], columns[h, at]
                first = _plus(first, columns[a, at], others)
                second = _plus(second, columns[b, at], others)
                third = _plus(third, columns[c, at], others)
                fourth = _plus(fourth, columns[d, at], others)
            sums = first + second + third + fourth
            for row in range(min(4, size - top)):
                for column in range(min(4, size - side)):
                    total[top + row, side + column] += sums[4 * row + column]


@_form_of(language.add_columns, **ANY_ORDER)
def _add_columns(columns: Matrix, count: int, total: Vector) -> None:
    for row in range(len(columns)):
        found = 0.0
        for at in range(count):
            found += columns[row, at]
        total[row] += found


@_part
def _next_four(first: int, size: int) -> Four:
    """Past the end, the last position stands in."""
    last = size - 1
    return first, min(first + 1, last), min(first + 2, last), min(first + 3, last)


@_part
def _weights(row: Vector, first: int, factor: int) -> Four:
    """With zeros past the end."""
    a, b, c, d = _next_four(first, len(row))
    return (
        row[a] * factor,
        row[b] * factor * (b - a),
        row[c] * factor * (c - b),
        row[d] * factor * (d - c),
    )


@_part
def _dot(ours: Four, theirs: Four) -> Any:
    return ours[0] * theirs[0] + ours[1] * theirs[1] + ours[2] * theirs[2] + ours[3] * theirs[3]


@_part
def _plus(sums: Four, factor: float, others: Four) -> Four:
    return (
        sums[0] + factor * others[0],
        sums[1] + factor * others[1],
        sums[2] + factor * others[2],
        sums[3] + factor * others[3],
    )
