"""The share of the machine that this process may use."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def available_cores() -> int:
    """Respects the affinity and the cgroup quota that a batch scheduler or a container sets."""
    from dask.system import cpu_count

    return cpu_count()


def total_memory() -> int:
    """In bytes, within any cgroup's limit."""
    from distributed.system import memory_limit

    return memory_limit()


def map_threads(function: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """For NumPy work, which releases the interpreter's lock. Outcomes keep the order of the items."""
    with ThreadPoolExecutor(available_cores()) as threads:
        return list(threads.map(function, items))
