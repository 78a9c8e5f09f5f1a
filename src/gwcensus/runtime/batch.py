"""Dask workers as jobs of a batch system: Slurm or HTCondor."""

import pkgutil
import shutil
import subprocess
import sys
import time
import uuid
from collections.abc import Mapping
from typing import Any, NamedTuple

from distributed.core import Status
from platformdirs import user_log_path

from gwcensus.runtime.errors import GwcensusError, InputError
from gwcensus.runtime.workers import ON_ONE_CORE

LOOPBACK = "127.0.0.1"
_POLL_SECONDS = 15
# Slurm passes on the whole environment. HTCondor passes on none, and many pools forbid asking for all of it.
_PASSED_ON = (
    "PATH, PYTHONPATH, PYTHONHOME, PYTHONUSERBASE, LD_LIBRARY_PATH, VIRTUAL_ENV, CONDA_PREFIX, HOME, USER, LANG, "
    "XDG_CACHE_HOME, GWCENSUS_CACHE"
)


class _System(NamedTuple):
    """`query` prints the state of each job whose number follows it. `waiting` and `running` are such states."""

    cluster: str
    query: tuple[str, ...]
    separator: str
    waiting: tuple[str, ...]
    running: tuple[str, ...]


_SYSTEMS = {
    "slurm": _System(
        "SLURMCluster", ("squeue", "--noheader", "--format=%T", "--jobs"), ",", ("PENDING", "CONFIGURING"), ("RUNNING",)
    ),
    "htcondor": _System("HTCondorCluster", ("condor_q", "-format", "%d\n", "JobStatus"), " ", ("1",), ("2",)),
}


def batch_settings(kind: str, memory: str, options: Mapping[str, Any], **common: str | None) -> dict[str, Any]:
    """dask-jobqueue's arguments for jobs of one core each."""
    logs = user_log_path("gwcensus") / f"{time.strftime('%Y-%m-%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
    settings: dict[str, Any] = {"cores": 1, "processes": 1, "memory": memory, "python": sys.executable}
    settings["log_directory"] = str(logs)
    settings["job_script_prologue"] = [f"export {name}={value}" for name, value in ON_ONE_CORE.items()]
    settings |= {name: value for name, value in common.items() if value}
    if kind == "htcondor":
        settings |= {"disk": "2 GB", "job_extra_directives": {"getenv": _PASSED_ON}}
        if account := settings.pop("account", None):
            settings["job_extra_directives"]["accounting_group"] = account
    # The workers must reach the scheduler from other machines, but nothing needs its dashboard.
    settings["scheduler_options"] = {"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
    for name, value in options.items():
        both = isinstance(value, dict | list) and type(settings.get(name)) is type(value)
        settings[name] = (
            value if not both else settings[name] | value if isinstance(value, dict) else settings[name] + value
        )
    return settings


def batch_cluster(kind: str, **settings: Any) -> Any:
    try:
        cluster = pkgutil.resolve_name(f"dask_jobqueue:{_SYSTEMS[kind].cluster}")
    except ImportError:
        raise InputError(f"a {kind} cluster needs dask-jobqueue: pip install dask-jobqueue.") from None
    try:
        return cluster(**batch_settings(kind, **settings))
    except (TypeError, ValueError, OSError) as error:
        raise InputError(f"cluster: dask-jobqueue refuses these settings ({error}).") from error


class BatchJobs:
    """Keeps `count` jobs submitted, and says whether there is still reason to wait for one to connect."""

    def __init__(self, cluster: Any, kind: str, count: int, queue_hours: float) -> None:
        if not shutil.which(program := cluster.job_cls.submit_command.split()[0]):
            raise InputError(f"cluster: {program} is not on this machine. Run from a machine that can submit jobs.")
        self._cluster, self._system, self._count, self._queue_hours = cluster, _SYSTEMS[kind], count, queue_hours
        self._logs = f"The workers' logs are in {cluster.new_spec['options']['log_directory']}."
        self._states: set[str] | None = None
        self._asked_at = time.monotonic()
        self.advice = f"Their jobs may be unable to reach this machine; see options.interface. {self._logs}"

    def tend(self) -> None:
        async def submit() -> None:
            self._cluster.scale(self._count)
            await self._cluster  # which is the only way to learn that a submission failed

        try:
            self._cluster.sync(submit)
        except (RuntimeError, ValueError, OSError) as error:
            for job in self._cluster.workers.values():
                if job.status == Status.created:  # Dask cannot close a cluster with a job that never started
                    job.status = Status.failed
            reason = " ".join(str(error).rpartition("stdout:")[2].replace("stderr:", "").split())
            raise GwcensusError(
                f"the batch system refused a job: {reason.rstrip('.') or error}. {self._logs}"
            ) from error

    def are_queued(self, idle_seconds: float) -> bool:
        """Whether a job is waiting its turn. Stop if none can ever connect, or the queue is too slow."""
        if time.monotonic() - self._asked_at > _POLL_SECONDS:
            self._states, self._asked_at = self._job_states(), time.monotonic()
            if self._states is not None and not self._states & {*self._system.waiting, *self._system.running}:
                raise GwcensusError(f"every job has ended or is held, and no worker is connected. {self._logs}")
        queued = bool(self._states and self._states & set(self._system.waiting))
        if queued and idle_seconds > 3600 * self._queue_hours:
            raise GwcensusError(
                f"no job left the queue in {self._queue_hours:g} hours. Ask for less, or raise cluster.queue_hours. "
                f"{self._logs}"
            )
        return queued

    def _job_states(self) -> set[str] | None:
        """Return None if the batch system does not answer."""
        jobs = self._system.separator.join(str(job.job_id) for job in list(self._cluster.workers.values()))
        try:
            answer = subprocess.run(
                [*self._system.query, *jobs.split()], capture_output=True, text=True, timeout=60, check=True
            )
        except (OSError, subprocess.SubprocessError):
            return None
        return set(answer.stdout.split())
