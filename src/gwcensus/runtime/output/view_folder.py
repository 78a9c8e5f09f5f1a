"""A folder for files made from finished results, such as figures and exports."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from gwcensus.runtime.output.entries import Entry, Role
from gwcensus.runtime.output.folder import OutputFolder


class ViewFolder(OutputFolder):
    """A rerun replaces its command's earlier files, without being told to overwrite."""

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
