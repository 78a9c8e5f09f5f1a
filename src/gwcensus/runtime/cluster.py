"""The map of tasks over Dask: on local workers, an existing scheduler, or a batch system's jobs."""

import logging
import os
import pickle
import subprocess
import sys
import tempfile
import time
import traceback
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple, Protocol

import dask
import distributed
from threadpoolctl import threadpool_limits

from gwcensus.runtime.batch import LOOPBACK, BatchJobs, batch_cluster
from gwcensus.runtime.errors import GwcensusError, InputError
from gwcensus.runtime.machine import available_cores, total_memory
from gwcensus.runtime.workers import ON_ONE_CORE, worker_environment

_CONNECT_SECONDS, _QUEUED = 4, 3
_WORKER_BYTES, _MOST_WORKERS_PER_CORE = 1e9, 4
_LOCAL_WORKER = "--nthreads 1 --no-nanny --no-dashboard --memory-limit 0 --death-timeout 30"
_SETTINGS = {"distributed.worker.profile.enabled": False, "distributed.admin.system-monitor.gil.enabled": False}


class Failure(NamedTuple):
    """A task that raised, or that killed its workers."""

    message: str
    bad_input: bool = False


class _Shared(distributed.WorkerPlugin):
    """Reaches every worker once, even one that joins late."""

    def __init__(self, value: object) -> None:
        self._pickled = pickle.dumps(value)

    def setup(self, worker: object) -> None:
        os.environ.update(ON_ONE_CORE)

    @cached_property
    def value(self) -> Any:
        return pickle.loads(vars(self).pop("_pickled"))


def _run(plugin: str, task: object) -> Any:
    try:
        shared = distributed.get_worker().plugins[plugin]
        assert isinstance(shared, _Shared)
        with threadpool_limits(1):
            return shared.value(task)
    except Exception as error:
        text = str(error) if isinstance(error, GwcensusError) else traceback.format_exception_only(error)[-1].strip()
        return Failure(text, isinstance(error, InputError))


class _Workforce(Protocol):
    """Whatever provides a pool's workers. `advice` says what to do if none connects."""

    advice: str

    def tend(self) -> None:
        """Start workers, or replace dead ones."""

    def are_queued(self, idle_seconds: float) -> bool:
        """Whether workers are known to be waiting their turn."""


class TaskPool:
    """It gives up once it has had no worker, and none queued, for `wait_minutes`."""

    def __init__(self, client: distributed.Client, workforce: _Workforce, wait_minutes: float) -> None:
        self._client, self._workforce, self._wait_minutes = client, workforce, wait_minutes
        self.address = client.scheduler_info()["address"]

    def _count_threads(self) -> int:
        """Return how many tasks the workers can run at once, or stop if there have been none for too long."""
        self._workforce.tend()
        threads, now = sum(self._client.nthreads().values()), time.monotonic()
        if threads:
            self._last_worker = now
        if threads or self._workforce.are_queued(now - self._last_worker):
            self._last_hope = now
        if now - self._last_hope > 60 * self._wait_minutes:
            raise GwcensusError(
                f"no worker has connected to {self.address} in {self._wait_minutes:g} minutes. "
                f"{self._workforce.advice} To wait longer, set wait_minutes in a [cluster] table."
            )
        return threads

    def map(self, function: Callable[[Any], Any], tasks: Iterable[tuple[str, object]]) -> Iterator[tuple[str, Any]]:
        """Each task's name and outcome, as it arrives. `function` is sent once, and keeps its state between tasks."""
        client, plugin = self._client, f"gwcensus-{uuid.uuid4().hex}"
        waiting, running = iter(tasks), dict[distributed.Future, str]()
        client.register_plugin(_Shared(function), plugin)
        self._last_worker = self._last_hope = time.monotonic()
        try:
            while True:
                room = _QUEUED * max(self._count_threads(), 1) - len(running)
                for name, task in islice(waiting, max(room, 0)):
                    running[client.submit(_run, plugin, task, key=f"{plugin}-{name}")] = name
                if not running:
                    return
                deadline = time.monotonic() + 2
                while not (done := [future for future in running if future.done()]) and time.monotonic() < deadline:
                    time.sleep(0.05)
                for future in done:
                    try:
                        outcome = future.result()
                    except distributed.KilledWorker:
                        outcome = Failure("it killed each worker that ran it, probably for want of memory")
                    yield running.pop(future), outcome
        except (OSError, distributed.client.FutureCancelledError, distributed.client.ClosedClientError) as error:
            raise GwcensusError(
                f"the Dask scheduler was lost ({error}). Finished tasks are kept; run the same command again."
            ) from error
        finally:
            if client.status == "running":
                client.cancel(list(running))
                client.unregister_worker_plugin(plugin)


class _OwnWorkers:
    """The workers of a scheduler that the user runs."""

    advice = "Start one with `dask worker ADDRESS --nthreads 1`, and see what it prints."

    def tend(self) -> None:
        pass

    def are_queued(self, idle_seconds: float) -> bool:
        return False


class _LocalWorkers(_OwnWorkers):
    """Fresh interpreters, so a user's script needs no `__main__` guard. They leave when the scheduler does."""

    advice = "The machine may be overloaded."

    def __init__(self, address: str, count: int, stack: ExitStack) -> None:
        self._command = [sys.executable, "-P", "-m", "distributed.cli.dask_worker", address, "--host", LOOPBACK]
        self._command += [*_LOCAL_WORKER.split(), "--dashboard-address", f"{LOOPBACK}:0"]
        self._count, self._stack, self._processes = count, stack, list[subprocess.Popen[bytes]]()
        self._log = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self.tend()

    def tend(self) -> None:
        environment = worker_environment() | {"DASK_INTERNAL_INHERIT_CONFIG": dask.config.serialize(_SETTINGS)}
        while sum(process.poll() is None for process in self._processes) < self._count:
            if len(self._processes) >= 10 * self._count:
                self._log.seek(0)
                said = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise GwcensusError(
                    "the Dask workers keep stopping, perhaps for want of memory; if so, use fewer --workers. "
                    f"The last thing that one said was: {said}"
                )
            self._processes.append(process := subprocess.Popen(self._command, env=environment, stderr=self._log))
            self._stack.callback(process.wait)
            self._stack.callback(process.kill)


def _local_count(asked: int | None) -> int:
    cores = available_cores()
    if asked and asked > (most := _MOST_WORKERS_PER_CORE * max(cores, 2)):
        raise InputError(
            f"{asked:,} workers are too many for {cores} cores. Ask for at most {most}; one a core is fastest."
        )
    return asked or max(min(cores, int(total_memory() // _WORKER_BYTES)), 1)


@contextmanager
def task_pool(
    scheduler: str | None = None,
    kind: str = "local",
    workers: int | None = None,
    wait_minutes: float = 2,
    queue_hours: float = 24,
    **batch: Any,
) -> Iterator[TaskPool]:
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_SETTINGS))
        for logger in map(logging.getLogger, ("distributed", "tornado.application", "asyncio")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        workforce: _Workforce = _OwnWorkers()
        if scheduler is None and kind == "local":
            count = _local_count(workers)
            local = {"host": LOOPBACK, "dashboard_address": f"{LOOPBACK}:0", "scheduler_kwargs": {"dashboard": False}}
            cluster = distributed.LocalCluster(n_workers=0, protocol="tcp", silence_logs=logging.CRITICAL, **local)
            scheduler = stack.enter_context(cluster).scheduler_address
            workforce = _LocalWorkers(str(scheduler), count, stack)
        elif scheduler is None:
            cluster = stack.enter_context(batch_cluster(kind, **batch))
            scheduler, workforce = cluster.scheduler_address, BatchJobs(cluster, kind, workers or 1, queue_hours)
        try:
            client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"no Dask scheduler answers at {scheduler}. Check the address, such as tcp://HOST:8786, and that "
                "`dask scheduler` is running there."
            ) from error
        yield TaskPool(stack.enter_context(client), workforce, wait_minutes)
