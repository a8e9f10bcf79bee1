"""Working through a stream of batches on every core, with only a few in memory at once."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
U = TypeVar("U")
MOST_WORKERS = 8  # beyond this, threads wait on the interpreter's lock
REUSED_BYTES = 2**24


def in_parallel(work: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """Like `map`, in order."""
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2 or (workers := min(os.cpu_count() or 1, MOST_WORKERS)) == 1:
        yield from map(work, chain(first, items))
        return
    with ThreadPoolExecutor(workers) as pool:
        running: deque[Future[U]] = deque()
        for item in chain(first, items):
            running.append(pool.submit(work, item))
            if len(running) > workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def reuse_freed_memory() -> None:
    """Spare each chunk's arrays the page faults of fresh memory, which cost more than their sums.

    glibc hands a large block back to the system as soon as it is freed, until it has once seen a
    larger one freed. The block is never touched, so elsewhere this does nothing.
    """
    np.empty(REUSED_BYTES, np.uint8)


def serial_blas() -> AbstractContextManager[Any]:
    """BLAS threads only contend with ours, and are slower on matrices this small."""
    limit: AbstractContextManager[Any] = _controller().limit(limits=1, user_api="blas")
    return limit


@cache
def _controller() -> Any:
    return ThreadpoolController()
