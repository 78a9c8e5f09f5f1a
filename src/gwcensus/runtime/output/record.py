"""The record of what gwcensus wrote in a folder: one line of JSON for each file."""

import json
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import Path, PurePosixPath

from gwcensus.runtime.errors import check_format_version
from gwcensus.runtime.files import locked, sha256, write_text, writing_to
from gwcensus.runtime.output.entries import Entry
from gwcensus.runtime.output.version_1 import recognised_entries

HIDDEN_FOLDER = ".gwcensus"
FORMAT_VERSION = 1


class Record:
    """A file is entered before it is put in place, so a crash can never leave one of ours unrecorded.

    A name can therefore have several entries. Change the record only while `held`.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self._path = folder, folder / HIDDEN_FOLDER / "record.jsonl"
        self.reload()

    def __iter__(self) -> Iterator[Entry]:
        return (entry for entries in self._by_name.values() for entry in entries)

    def held(self) -> AbstractContextManager[None]:
        return locked(self._path.with_suffix(".lock"))

    def reload(self) -> None:
        self._index(self._read() if self._path.exists() else recognised_entries(self.folder))

    def entries_of(self, name: str) -> list[Entry]:
        return self._by_name.get(name, [])

    def belonging_to(self, analyses: Collection[tuple[str, str]]) -> set[Entry]:
        """Return the entries of some analyses, each a command and an identity, and of what was made from them."""
        fits = {identity for command, identity in analyses if command == "fit"}
        sweeps = {identity for command, identity in analyses if command == "sweep"}
        sources = {"view": fits, "derived": fits, "part": sweeps}
        return {e for e in self if (e.command, e.identity) in analyses or e.identity in sources.get(e.role, ())}

    def is_as_written(self, name: str) -> bool:
        """Whether gwcensus wrote this file, and nobody has changed it since."""
        path, checksums = self.folder / name, {entry.sha256 for entry in self.entries_of(name)}
        if not checksums or path.is_symlink() or not path.is_file():
            return False
        return "" in checksums or sha256(path) in checksums

    def add(self, entries: Iterable[Entry]) -> None:
        if not self._path.exists():
            self.replace(list(self))
        fresh = [entry for entry in entries if entry not in self.entries_of(entry.name)]
        if not fresh:
            return
        with writing_to(self._path), self._path.open("a", encoding="utf-8") as stream:
            stream.write(_lines(fresh))
            stream.flush()
            os.fsync(stream.fileno())
        for entry in fresh:
            self._by_name.setdefault(entry.name, []).append(entry)

    def replace(self, entries: list[Entry]) -> None:
        write_text(self._path, json.dumps({"format_version": FORMAT_VERSION}) + _lines(entries))
        self._index(entries)

    def _index(self, entries: Iterable[Entry]) -> None:
        self._by_name: dict[str, list[Entry]] = {}
        for entry in entries:
            self._by_name.setdefault(entry.name, []).append(entry)

    def _read(self) -> list[Entry]:
        entries, version = [], FORMAT_VERSION
        for line in self._path.read_bytes().splitlines():
            with suppress(ValueError, TypeError, AttributeError):  # a line that a crash cut short names no file yet
                fields = json.loads(line)
                version = fields.pop("format_version", version)
                name = PurePosixPath((entry := Entry(**fields)).name)
                if name.parts and not name.is_absolute() and ".." not in name.parts:
                    entries.append(entry)
        check_format_version(self.folder, version, FORMAT_VERSION)
        return entries


def _lines(entries: Iterable[Entry]) -> str:
    """Each line starts with its line break, so that it cannot run on from one that was cut short."""
    return "".join("\n" + json.dumps(entry._asdict()) for entry in entries)
