"""The folder of a fit, a study or a mock: whose it is, its work in progress, and how its result is replaced."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from gwcensus.runtime.errors import InputError
from gwcensus.runtime.files import move_file, sha256, write_bytes
from gwcensus.runtime.output.entries import Entry
from gwcensus.runtime.output.folder import OutputFolder, busy_message


class AnalysisFolder(OutputFolder):
    """It is refused if it holds another analysis, unless told to overwrite."""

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
        with self._staged(busy_message(self.path)):
            self._replaced = self._require_free(names, difference)
            with self.record.held():
                self.record.reload()
                stale = {e for e in self.record if e.role == "work" and (e.command, e.identity) in self._replaced}
                if stale:
                    self._remove(self.record, stale)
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
        # Even if the user has deleted an earlier result, what was made from it must not outlive it.
        return others | {(e.command, e.identity) for e in analyses if e.command == self.command} - self._same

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
        move_file(whole, self.path / name)

    def keep(self, name: str) -> None:
        """Make a file that the folder holds already a part of the new result."""
        self._kept.add(name)
        if self.record.entries_of(name) and not self.record.is_as_written(name):  # ours, as the user has edited it
            with self.record.held():
                self.record.add([Entry(name, "result", self.command, self.identity, sha256(self.path / name), True)])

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
            earlier = {entry for entry in self.record.belonging_to(self._same) if entry.role not in lasting}
            kept = [
                entry._replace(command=self.command, identity=self.identity)
                for name in self._kept
                for entry in self.record.entries_of(name)
            ]
            self.record.add(kept)
            self._publish((earlier | self.record.belonging_to(self._replaced)) - set(kept), not self._overwrite)
