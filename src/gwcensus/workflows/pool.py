"""The Dask pool that a study's options ask for."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ConfigDict

from gwcensus.config.files import load_as
from gwcensus.config.schema import MAX_WORKERS, ClusterConfig, Section
from gwcensus.runtime.cluster import TaskPool, task_pool
from gwcensus.runtime.errors import InputError
from gwcensus.runtime.signals import interruptible

ClusterSource = ClusterConfig | Mapping[str, Any] | str | Path | None
_MOST = {"runs": 10_000, "mocks": 100_000, "events": 10_000, "samples": 1_000_000, "injections": 20_000_000}


class _ClusterFile(Section):
    model_config = ConfigDict(extra="ignore")
    cluster: ClusterConfig


def require_counts(seed: int, **counts: int) -> None:
    if not 0 <= seed < 2**63:
        raise InputError(f"the seed is {seed}. Give one that is not negative.")
    for name, count in counts.items():
        if not 1 <= count <= _MOST[name]:
            raise InputError(f"{name} is {count:,}. Give a number from 1 to {_MOST[name]:,}.")


@contextmanager
def study_pool(cluster: ClusterSource, scheduler: str | None, workers: int | None) -> Iterator[TaskPool]:
    """`cluster` is a [cluster] table, or a TOML file that holds one. A scheduler's address comes before it."""
    if workers is not None and (not 1 <= workers <= MAX_WORKERS or scheduler):
        raise InputError(f"--workers is how many to start: from 1 to {MAX_WORKERS:,}, and none with --scheduler.")
    own = (
        load_as(_ClusterFile, cluster).cluster
        if isinstance(cluster, str | Path)
        else load_as(ClusterConfig, cluster or {})
    )
    with (
        interruptible(),
        task_pool(scheduler, workers=workers or own.workers, **own.model_dump(exclude={"workers"})) as pool,
    ):
        yield pool
