"""Waiting for a library's long call, in a way that Ctrl-C can end."""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread
from typing import TypeVar

T = TypeVar("T")


def awaited(call: Callable[[], T]) -> T:
    """Compiled code hears of no signal until it returns, so it runs on a thread of its own.

    That is a daemon, since the program's exit would wait for a pool's thread.
    """
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:  # a panic in Rust is no Exception
            outcome.set_exception(error)

    Thread(target=run, daemon=True).start()
    return outcome.result()
