"""One line of progress on standard error, shown only on a terminal and only for a long run."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from time import monotonic
from typing import Any, Protocol

QUIET_SECONDS = 0.5  # a quicker run shows nothing, and doesn't pay for importing Rich


class Show(Protocol):
    def __call__(self, text: str, done: float = 0, total: float | None = None) -> None:
        """Say what is happening. Without a total, the bar pulses."""


@contextmanager
def progress() -> Iterator[Show]:
    """The line is wiped on the way out, so that an error or a result stands alone.

    >>> with progress() as show:
    ...     show("Copy 1 of 50", 1, 50)
    """
    start, display = monotonic(), None
    with ExitStack() as stack:

        def show(text: str, done: float = 0, total: float | None = None) -> None:
            nonlocal display
            if display is None and sys.stderr.isatty() and monotonic() - start >= QUIET_SECONDS:
                display = stack.enter_context(_display())
                display.add_task(text, total=total)
            if display is not None:
                display.update(display.task_ids[0], description=text, completed=done, total=total)

        yield show


def _display() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    return Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
