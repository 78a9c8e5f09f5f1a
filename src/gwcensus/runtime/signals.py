"""Ctrl-C and SIGTERM, as one exception that unwinds a job cleanly."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from gwcensus.runtime.errors import Interrupted


@contextmanager
def interruptible() -> Iterator[None]:
    def interrupt(number: int, _: object) -> None:
        raise Interrupted(number)

    # Python delivers signals only to the main thread.
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
