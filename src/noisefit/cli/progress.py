"""One line of progress on standard error, shown only on a terminal and only for a long run."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock, Timer
from typing import Any, Protocol

QUIET_SECONDS = 0.5  # a quicker run shows nothing, and doesn't pay for importing Rich


class Show(Protocol):
    def __call__(self, text: str, done: float = 0, total: float | None = None) -> None:
        """Say what is happening. Without a total, the bar pulses."""


@contextmanager
def progress(text: str = "Working") -> Iterator[Show]:
    """`text` stands until the first report, which one long step may put off.

    The line is wiped on the way out, so that an error or a result stands alone.

    >>> with progress("Drawing") as show:
    ...     show("Copy 1 of 50", 1, 50)
    """
    latest: dict[str, Any] = {"description": text, "total": None}
    display, lock, stack = None, Lock(), ExitStack()

    def appear() -> None:
        nonlocal display
        with lock:
            display = stack.enter_context(_display())
            display.add_task(**latest)

    def show(text: str, done: float = 0, total: float | None = None) -> None:
        with lock:
            latest.update(description=text, completed=done, total=total)
            if display is not None:
                display.update(display.task_ids[0], **latest)

    timer = Timer(QUIET_SECONDS, appear)
    with stack:
        if sys.stderr.isatty():
            timer.start()
        try:
            yield show
        finally:
            timer.cancel()
            if timer.is_alive():
                timer.join()


def _display() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    return Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
