"""Writing into an output folder, without ever losing a file that gwcensus did not write.

A command writes its files under `staging`. They are moved into the folder only when all of them are whole.
"""

import os
import shutil
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gwcensus.runtime.errors import InputError
from gwcensus.runtime.files import locked, make_folder, sha256, user_path, write_bytes, writing_to
from gwcensus.runtime.output.entries import SUBFOLDER_ROLES, Entry, Role
from gwcensus.runtime.output.record import HIDDEN_FOLDER, Record
from gwcensus.runtime.signals import signals_deferred

SUPERSEDED_FOLDER = "superseded"


class OutputFolder:
    """One command's hold on a folder. `inputs` are the files that it reads, which it may not remove or replace."""

    role: Role = "result"

    def __init__(self, path: str | Path, command: str, identity: str, inputs: Iterable[Path]) -> None:
        self.path, self.command, self.identity = user_path(path), command, identity
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path}: this is a file. Give a folder as the output.")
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
            return f"it holds {name}, which gwcensus did not write"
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

    def _publish(self, outdated: Collection[Entry], set_aside: Path | None = None) -> None:
        """Move the staged files into the folder, in place of the outdated ones. Hold the record while calling this.

        With `set_aside`, what was made from the old result is moved there, and not deleted.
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
            self._remove(self.record, leaving("result", "part"), None)
            for name, path in staged.items():
                _move(path, self.path / name)
            self._remove(self.record, leaving("work"), None)
            self.record.replace(lasting + fresh)

    def _remove(self, record: Record, entries: Iterable[Entry], set_aside: Path | None) -> None:
        """Delete the files that are as gwcensus wrote them, or move them under `set_aside`."""
        for entry in entries:
            path, kept_at = record.folder / entry.name, set_aside / entry.name if set_aside else None
            if entry.role in SUBFOLDER_ROLES:
                self._remove_from_subfolder(path, entry.command, kept_at)
            elif path.resolve() not in self._inputs and record.is_as_written(entry.name):
                with writing_to(path):
                    if kept_at:
                        _move(path, kept_at)
                    else:
                        path.unlink()
            for name in [Path(entry.name), *Path(entry.name).parents[:-1]]:
                with suppress(OSError):  # only an empty folder can be removed this way
                    (record.folder / name).rmdir()

    def _remove_from_subfolder(self, folder: Path, command: str, set_aside: Path | None) -> None:
        if not folder.is_dir() or folder.is_symlink():
            return
        record = Record(folder)
        with locked(folder / HIDDEN_FOLDER / "new-result.lock", _busy(folder)), record.held():
            leaving = _belonging_to(record, {(command, e.identity) for e in record if e.command == command})
            self._remove(record, leaving, set_aside)
            record.replace([entry for entry in record if entry not in leaving])
        if not list(record):
            shutil.rmtree(folder / HIDDEN_FOLDER, ignore_errors=True)


class AnalysisFolder(OutputFolder):
    """The folder of a fit, a study or a mock. It is refused if it holds another analysis, unless told to overwrite."""

    @contextmanager
    def claimed(
        self, names: Collection[str], overwrite: bool, continues: Collection[str] = (), difference: str = ""
    ) -> Iterator[None]:
        """Hold the folder against other analyses. `names` are the main files to be written, and are checked at once.

        `continues` lists the identities of earlier runs that this one takes over. `difference` explains a refusal.
        """
        self._overwrite, self._kept = overwrite, set[str]()
        self._same = {(self.command, identity) for identity in (self.identity, *continues)}
        self._require_free(names, difference)  # before the lock too, so that a refusal leaves no trace
        with self._staged(_busy(self.path)):
            self._replaced = self._require_free(names, difference)
            with self.record.held():
                self.record.reload()
                stale = {e for e in self.record if e.role == "work" and (e.command, e.identity) in self._replaced}
                if stale:
                    self._remove(self.record, stale, None)
                    self.record.replace([entry for entry in self.record if entry not in stale])
            yield

    def _require_free(self, names: Collection[str], difference: str) -> set[tuple[str, str]]:
        """Return the command and identity of each analysis that this one would replace."""
        analyses = [entry for entry in self.record if entry.role in ("result", "work")]
        present = [entry for entry in analyses if (self.path / entry.name).exists()]
        in_the_way = {(e.command, e.identity) for e in present if e.command == self.command or e.name in names}
        others = in_the_way - self._same
        if self.command != "fit" and any(command == "fit" for command, _ in others):
            raise InputError(f"{self.path}: it holds a population fit. Choose another folder.")
        # Work of this analysis is there only if an earlier run was allowed to start it.
        resuming = any(entry.role == "work" and self._is_own(entry) for entry in present)
        if others and not (self._overwrite or resuming):
            raise InputError(
                f"{self.path}: it holds a different analysis, from `gwcensus {min(others)[0]}`. {difference}"
                "Choose another folder, or pass --overwrite to replace it."
            )
        self.require_writable(names)
        return others

    def _is_own(self, entry: Entry) -> bool:
        return (entry.command, entry.identity) in self._same

    def holds(self, name: str) -> bool:
        """Whether this analysis wrote the file `name`, and it is as it was written."""
        return any(map(self._is_own, self.record.entries_of(name))) and self.record.is_as_written(name)

    def save_work(self, name: str, content: bytes) -> None:
        """Write a file from which to resume. It goes into the folder at once."""
        write_bytes(whole := self.staging / Path(name).name, content)
        self.require_writable([name])
        with self.record.held():
            self.record.add([Entry(name, "work", self.command, self.identity)])
        _move(whole, self.path / name)

    def keep(self, name: str) -> None:
        """Make a file that the folder holds already a part of the new result."""
        self._kept.add(name)

    def publish_early(self) -> None:
        """Move what is staged into the folder now. Only a folder without an older result may be treated so."""
        if staged := {path.name for path in self.staging.iterdir()}:
            self._kept |= staged
            with self.record.held():
                self._publish(())

    def finish(self, keep_work: bool = True) -> None:
        """Replace the old result with the staged one.

        What was derived from the old result is deleted if told to overwrite, and is otherwise set aside.
        """
        with self.record.held():
            self.record.reload()
            lasting = ("part", "work") if keep_work else ()
            earlier = {entry for entry in _belonging_to(self.record, self._same) if entry.role not in lasting}
            kept = [
                entry._replace(command=self.command, identity=self.identity)
                for name in self._kept
                for entry in self.record.entries_of(name)
            ]
            self.record.add(kept)
            set_aside = None if self._overwrite else self.path / SUPERSEDED_FOLDER / time.strftime("%Y-%m-%d-%H%M%S")
            self._publish((earlier | _belonging_to(self.record, self._replaced)) - set(kept), set_aside)


class ViewFolder(OutputFolder):
    """A folder for files made from finished results, such as figures and exports. A rerun replaces them."""

    role: Role = "view"

    @contextmanager
    def claimed(self, names: Collection[str], complete: bool = True) -> Iterator[None]:
        """Publish what the block stages. Commands that write views in one folder wait for each other.

        If the block stages a `complete` set, the other files that its command wrote here before are removed.
        """
        self.require_writable(names)
        with self._staged(None):
            yield
            with self.record.held():
                self.record.reload()
                earlier = [entry for entry in self.record if (entry.role, entry.command) == ("view", self.command)]
                self._publish({entry for entry in earlier if complete and not self._is_of_another_analysis(entry)})

    def obstacle(self, name: str) -> str | None:
        others = [entry for entry in self.record.entries_of(name) if self._is_of_another_analysis(entry)]
        if others and (self.path / name).exists():
            return f"it holds {name}, from another run of `gwcensus {others[0].command}`"
        return super().obstacle(name)

    def _is_of_another_analysis(self, entry: Entry) -> bool:
        results = {(other.command, other.identity) for other in self.record if other.role == "result"}
        if entry.role == "view" and ("fit", entry.identity) not in results:
            return entry.command != self.command
        return entry.identity != self.identity or (entry.role != "view" and entry.command != "fit")


def _belonging_to(record: Record, analyses: Collection[tuple[str, str]]) -> set[Entry]:
    """The entries of some analyses, each given as a command and an identity, and of what was made from them."""
    fits = {identity for command, identity in analyses if command == "fit"}
    sweeps = {identity for command, identity in analyses if command == "sweep"}
    sources = {"view": fits, "derived": fits, "part": sweeps}
    return {e for e in record if (e.command, e.identity) in analyses or e.identity in sources.get(e.role, ())}


def _busy(folder: Path) -> str:
    return f"{folder}: another command is running there. Wait, or choose another folder."


def _move(source: Path, target: Path) -> None:
    with writing_to(target):
        shutil.move(source, make_folder(target.parent) / target.name)
