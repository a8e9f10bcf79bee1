"""Secure noise: OpenDP's exact discrete Gaussian, which can't be seeded."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np

from noisefit.errors import NoisefitError

Noise = Callable[[float, int], Iterable[int]]  # from a scale and a count to independent draws
LARGEST_SCALE = 2.0**56  # OpenDP saturates at 2^63, which is then 128 standard deviations out
SHARED_FROM = 100  # draws: with fewer, a second thread costs what it saves
LARGEST_PART = 2000  # a call can't be stopped, and this many take about 30 ms
THREADS = 2


def secure_noise(scale: float, count: int) -> Iterator[int]:
    """Drawing starts at once, on other threads, so that it can go on while the rows are summed.

    Draws are made on zeros and added by the caller, so that no sum can overflow OpenDP's i64.
    """
    if scale > LARGEST_SCALE:
        raise NoisefitError("An analysis has too little of the budget. Raise its share or epsilon.")
    size = min(count + 1 if count < SHARED_FROM else (count + 1) // 2, LARGEST_PART)
    parts = [np.zeros(min(size, count - done), np.int64) for done in range(0, count, size)]
    sampler = _gaussian()(scale)
    # The rest wait until they are wanted, so that a run that fails can exit at once.
    return _draws(sampler, _started(sampler, parts[:THREADS]), parts[THREADS:])


def _draws(sampler: Any, started: Iterable[Any], rest: Sequence[Any]) -> Iterator[int]:
    for part in started:
        yield from map(int, part)
    for part in _started(sampler, rest):
        yield from map(int, part)


def _started(sampler: Any, parts: Sequence[Any]) -> Iterable[Any]:
    try:
        return _pool(os.getpid()).map(sampler, parts)
    except RuntimeError:  # the main thread has ended, and with it every pool
        return map(sampler, parts)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, as its threads don't survive a fork."""
    return ThreadPoolExecutor(THREADS)


@cache
def _gaussian() -> Callable[[float], Any]:
    from opendp.domains import atom_domain, vector_domain
    from opendp.measurements import make_gaussian
    from opendp.metrics import l2_distance
    from opendp.mod import enable_features

    enable_features("contrib")
    integers, metric = vector_domain(atom_domain(T="i64")), l2_distance(T="i64")
    return lambda scale: make_gaussian(integers, metric, scale=scale)
