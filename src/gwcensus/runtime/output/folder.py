"""Writing into an output folder, without ever losing a file that gwcensus did not write.

A command writes its files under `staging`. They are moved into the folder only when all of them are whole.
"""

import os
import shutil
import time
import uuid
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gwcensus.runtime.errors import InputError, OutputWarning
from gwcensus.runtime.files import locked, make_folder, move_file, sha256, user_path, writing_to
from gwcensus.runtime.output.entries import SUBFOLDER_ROLES, Entry, Role
from gwcensus.runtime.output.record import HIDDEN_FOLDER, Record
from gwcensus.runtime.signals import signals_deferred

SUPERSEDED_FOLDER = "superseded"


class OutputFolder:
    """One command's hold on a folder. `inputs` are the files that it reads, which it may not remove or replace."""

    role: Role = "result"

    def __init__(self, path: str | Path, command: str, identity: str, inputs: Iterable[Path]) -> None:
        self.path, self.command, self.identity = user_path(path), command, identity
        if os.path.lexists(self.path) and not self.path.is_dir():
            raise InputError(f"{self.path}: this is a file, or a broken link. Give a folder as the output.")
        self._superseded = self.path / SUPERSEDED_FOLDER / f"{time.strftime('%Y-%m-%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
        self.record, self.staging = Record(self.path), self.path / HIDDEN_FOLDER / f"new-{self.role}"
        self._inputs = {Path(os.path.realpath(source)) for source in inputs}

    def is_input(self, name: str) -> bool:
        return (self.path / name).resolve() in self._inputs

    def obstacle(self, name: str) -> str | None:
        """Why the file `name` may not be written, if it may not."""
        blocked = [parent for parent in (self.path / name).parents if parent.exists() and not parent.is_dir()]
        if blocked:
            return f"{blocked[0].name} is a file, where a folder is needed"
        if not os.path.lexists(self.path / name):
            return None
        if self.is_input(name):
            return f"it holds {name}, which is an input of this command"
        if not self.record.entries_of(name):
            return f"it holds {name}, which gwcensus has no record of writing"
        if not self.record.is_as_written(name):
            return f"it holds {name}, which has changed since gwcensus wrote it"
        return None

    def require_writable(self, names: Iterable[str]) -> None:
        if reason := next(filter(None, map(self.obstacle, names)), None):
            raise InputError(f"{self.path}: {reason}. That file is never replaced: move it, or choose another folder.")

    def add_subfolder(self, subfolder: Path, role: Role, command: str) -> None:
        """Record that `command` writes in a subfolder, so that its files go when this folder's result does."""
        with self.record.held():
            self.record.reload()
            name = subfolder.resolve().relative_to(self.path.resolve()).as_posix()
            self.record.add([Entry(name, role, command, self.identity)])

    @contextmanager
    def _staged(self, if_taken: str | None) -> Iterator[None]:
        with locked(self.staging.with_suffix(".lock"), if_taken):
            shutil.rmtree(self.staging, ignore_errors=True)  # left by a process that was killed
            make_folder(self.staging)
            self.record.reload()
            try:
                yield
            finally:
                shutil.rmtree(self.staging, ignore_errors=True)

    def _publish(self, outdated: Collection[Entry], set_aside: bool = False) -> None:
        """Move the staged files into the folder, in place of the outdated ones. Hold the record while calling this.

        With `set_aside`, what was made from the old result is moved to `SUPERSEDED_FOLDER`, and not deleted.
        """
        staged = {path.relative_to(self.staging).as_posix(): path for path in self.staging.rglob("*") if path.is_file()}
        self.require_writable(staged)
        fresh = [Entry(name, self.role, self.command, self.identity, sha256(path)) for name, path in staged.items()]
        lasting = [entry for entry in self.record if entry not in outdated and entry.name not in staged]
        staying = {entry.name for entry in (*lasting, *fresh)}

        def leaving(*roles: Role) -> list[Entry]:
            return [entry for entry in outdated if entry.role in roles and entry.name not in staying]

        with signals_deferred():
            self.record.add(fresh)
            # What was made from the old result goes first, and the work from which to try again goes last.
            self._remove(self.record, leaving("view", "derived"), set_aside)
            self._remove(self.record, leaving("result", "part"))
            self._remove(self.record, [e for name in staged for e in self.record.entries_of(name) if e.may_be_edited])
            for name, path in staged.items():
                move_file(path, self.path / name)
            self._remove(self.record, leaving("work"))
            self.record.replace(lasting + fresh)
        if self._superseded.exists():
            warnings.warn(f"Files of the earlier result were moved to {self._superseded}.", OutputWarning, stacklevel=1)

    def _remove(self, record: Record, entries: Iterable[Entry], set_aside: bool = False) -> None:
        """Delete, or set aside, those of some files that are still as gwcensus wrote them."""
        for entry in entries:
            path = record.folder / entry.name
            if entry.role in SUBFOLDER_ROLES:
                self._remove_from_subfolder(path, entry.command, set_aside)
            elif path.resolve() not in self._inputs and record.is_as_written(entry.name):
                if set_aside or any(other.may_be_edited for other in record.entries_of(entry.name)):
                    move_file(path, self._superseded / path.relative_to(self.path))
                else:
                    with writing_to(path):
                        path.unlink()
            for name in [Path(entry.name), *Path(entry.name).parents[:-1]]:
                with suppress(OSError):  # only an empty folder can be removed this way
                    (record.folder / name).rmdir()

    def _remove_from_subfolder(self, folder: Path, command: str, set_aside: bool) -> None:
        if not folder.is_dir() or folder.is_symlink():
            return
        record = Record(folder)
        with locked(folder / HIDDEN_FOLDER / "new-result.lock", busy_message(folder)), record.held():
            leaving = record.belonging_to({(command, e.identity) for e in record if e.command == command})
            self._remove(record, leaving, set_aside)
            record.replace([entry for entry in record if entry not in leaving])
        if not list(record):
            shutil.rmtree(folder / HIDDEN_FOLDER, ignore_errors=True)


def busy_message(folder: Path) -> str:
    return f"{folder}: another command is running there. Wait, or choose another folder."
