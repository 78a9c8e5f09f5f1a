"""Runs a study's tasks on a pool, and saves each outcome as it arrives, so that a rerun does only what is missing."""

import io
import zipfile
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from gwcensus.runtime.cluster import Failure, TaskPool
from gwcensus.runtime.errors import GwcensusError, InputError
from gwcensus.runtime.output.analysis_folder import AnalysisFolder

Outcome = dict[str, np.ndarray]
Watch = Callable[[int, int], None]


@dataclass(frozen=True)
class Outcomes:
    """By task, in the order asked. A failure is not saved, so a rerun tries it again."""

    finished: dict[str, Outcome]
    failed: dict[str, str]

    def stacked(self, name: str) -> np.ndarray:
        return np.array([outcome[name] for outcome in self.finished.values()])

    def health(self) -> xr.Dataset:
        """For outcomes that are fits of mocks: how each went."""
        names = ("events", "ess", "rhat", "variance", "gradients", "problem", "cpu_s")
        return xr.Dataset({name: ("mock", self.stacked(name)) for name in names}, {"mock": list(self.finished)})


def _task_file(name: str) -> str:
    return f"tasks/{name}.npz"


def saved_outcome(folder: AnalysisFolder, name: str) -> Outcome | None:
    if not folder.holds(_task_file(name)):
        return None
    try:
        with np.load(folder.path / _task_file(name)) as stored:
            return dict(stored)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):  # damaged, so it is done again
        return None


def run_tasks(
    pool: TaskPool,
    function: Callable[[Any], Outcome],
    tasks: Mapping[str, Any],
    folder: AnalysisFolder,
    watch: Watch,
    prepare: Callable[[Any], Any] = lambda task: task,
    redo: Collection[str] = (),
) -> Outcomes:
    """A task holds its own seed, so outcomes do not depend on which worker ran it, or when.

    `prepare` adds what is too large to hold for every task, just before it is sent. The tasks named in `redo` are
    run even if they have a saved outcome.
    """
    found, failed = {name: None if name in redo else saved_outcome(folder, name) for name in tasks}, {}
    missing = [name for name in tasks if found[name] is None]
    folder.require_writable(map(_task_file, missing))
    watch(done := len(tasks) - len(missing), len(tasks))
    for name, outcome in pool.map(function, ((name, prepare(tasks[name])) for name in missing)) if missing else ():
        if isinstance(outcome, Failure):
            failed[name] = outcome
        else:
            np.savez(content := io.BytesIO(), **outcome)
            folder.save_work(_task_file(name), content.getvalue())
            found[name] = {key: np.asarray(values) for key, values in outcome.items()}
        watch(done := done + 1, len(tasks))
    if len(failed) == len(tasks):
        first = next(iter(failed.values()))
        raise (InputError if first.bad_input else GwcensusError)(f"every task failed. The first said: {first.message}")
    messages = {name: failed[name].message for name in sorted(failed)}
    return Outcomes({name: own for name, own in found.items() if own is not None}, messages)
