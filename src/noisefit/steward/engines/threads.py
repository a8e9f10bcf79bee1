"""Working through a stream of batches on every core, with only a few in memory at once."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
U = TypeVar("U")
MOST_WORKERS = 8  # beyond this, threads wait on the interpreter's lock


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


def serial_blas() -> AbstractContextManager[Any]:
    """BLAS threads only contend with ours, and are slower on matrices this small."""
    limit: AbstractContextManager[Any] = _controller().limit(limits=1, user_api="blas")
    return limit


@cache
def _controller() -> Any:
    return ThreadpoolController()
