"""Ctrl-C and SIGTERM, as one exception that unwinds a job cleanly."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from gwcensus.runtime.errors import Interrupted


@contextmanager
def _handled_by(handler: Callable[[int], None]) -> Iterator[None]:
    # Python delivers signals only to the main thread.
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, lambda received, _: handler(received)) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)


def interruptible() -> AbstractContextManager[None]:
    def interrupt(number: int) -> None:
        raise Interrupted(number)

    return _handled_by(interrupt)


@contextmanager
def signals_deferred() -> Iterator[None]:
    """For code that an exception at an arbitrary point would corrupt."""
    received: list[int] = []
    with _handled_by(received.append):
        yield
    if received:
        signal.raise_signal(received[0])
