"""The share of the machine that this process may use."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def available_cores() -> int:
    """Respects the affinity that a batch scheduler sets, where the system has one."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def total_memory() -> int:
    import psutil

    return psutil.virtual_memory().total


def map_threads(function: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """For NumPy work, which releases the interpreter's lock. Outcomes keep the order of the items."""
    with ThreadPoolExecutor(available_cores()) as threads:
        return list(threads.map(function, items))
