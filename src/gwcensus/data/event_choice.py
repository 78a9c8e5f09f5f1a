"""Which events enter a fit, and whether they belong with the injections."""

import glob
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gwcensus.data import runs, tables
from gwcensus.data.columns import require_columns, row_labels
from gwcensus.data.formats import suffix, unpacked_suffix
from gwcensus.data.hdf5 import HDF5_SUFFIXES
from gwcensus.data.releases import lists
from gwcensus.data.samples import Event, Injections
from gwcensus.runtime.errors import InputError, suggest
from gwcensus.runtime.files import user_path

_SUFFIXES = (*HDF5_SUFFIXES, ".json", *tables.TEXT_SUFFIXES, *tables.PARQUET_SUFFIXES, *tables.PICKLE_SUFFIXES)
# What lies beside posterior samples in a release's folder, a mock's or the example's.
_COMPANIONS = re.compile(r"(.*pesummarytable.*|md5sums.*|event_names|readme|truth)\.\w+", re.IGNORECASE)


def matching(pattern: Path, suffixes: Collection[str]) -> list[Path]:
    """A file, a folder's files with these suffixes, or what a glob matches."""
    if user_path(pattern).is_file():
        return [pattern]
    if pattern.is_dir():
        return sorted(
            p for p in pattern.iterdir() if {suffix(p), unpacked_suffix(p)} & {*suffixes} and p.name[0] != "."
        )
    # Folders that exist are taken literally, even with brackets in their names.
    root = next(parent for parent in pattern.absolute().parents if parent.is_dir())
    relative = str(pattern.absolute().relative_to(root))
    return sorted(root / name for name in glob.glob(relative, root_dir=root, recursive=True))  # noqa: PTH207


def event_files(pattern: Path, others: Collection[Path] = ()) -> list[Path]:
    """The files meant by a file, a folder or a glob, less any `others` that lie among them."""
    if user_path(pattern).is_file():
        return [pattern]
    matches = matching(pattern, _SUFFIXES)
    skipped = {path.resolve() for path in others}
    files = sorted(p for p in matches if p.resolve() not in skipped and not _COMPANIONS.fullmatch(p.name))
    if not files:
        raise InputError(
            f"{pattern}: no such file, or no samples there. Check data.events, relative to the configuration."
        )
    return files


def passed_over(pattern: Path, read: Collection[Path]) -> list[str]:
    """Return the names of the files in a folder of events that are of no kind that holds samples."""
    others = set(pattern.iterdir()) - set(read) if pattern.is_dir() else ()
    return sorted(
        path.name for path in others if path.is_file() and path.name[0] != "." and suffix(path) not in _SUFFIXES
    )


def name_in(path: Path) -> str | None:
    """The event that a file's name mentions."""
    match = runs.EVENT_NAME.search(path.name)
    return lists.full_name(match[0], strict=False) if match else None


def read_event_list(choice: str) -> list[str]:
    """From a release's name, or a file: a table with a column `event`, or one name to a line."""
    if choice.lower() in lists.RELEASES:
        return [file.name for file in lists.event_files(choice.lower())]
    lines = [line.partition("#")[0].strip() for line in tables.read_text(Path(choice)).splitlines()]
    if any(
        word.strip(' "').lower() == "event"
        for line in lines[:50]
        for word in line.replace(";", ",").replace("\t", ",").split(",")
    ):
        table = tables.read_table(Path(choice), ["event"])
        require_columns(table, ["event"], choice)
        lines = row_labels(table["event"], "event", choice).tolist()
    return [lists.full_name(name) for name in lines if name]


@dataclass(frozen=True)
class EventChoice:
    """Names are full ones. With no list, every event given is wanted."""

    listed: Sequence[str] | None = None
    excluded: Collection[str] = ()
    runs: Collection[str] | None = None

    def wants(self, name: str) -> bool:
        name = lists.full_name(name, strict=False)
        if self.runs and runs.run_of(name) is None:
            raise InputError(f"event {name}: its name holds no date, so data.runs cannot be applied. Use data.exclude.")
        in_runs = not self.runs or runs.run_of(name) in self.runs
        return in_runs and name not in self.excluded and (self.listed is None or name in self.listed)

    def drops_a_detection(self, name: str, chosen: Sequence[Event], injections: Injections) -> bool:
        """Whether an event that is not wanted is one of those that the injections stand for."""
        if (run := runs.run_of(name)) is None:
            return True
        by_name = lists.full_name(name, strict=False) in self.excluded
        presumed = [run] if by_name else [runs.run_of(event.name) for event in chosen]
        return run in (self.runs or injections.runs or presumed) and lists.is_population_event(name)

    def check(self, events: Sequence[Event], offered: Collection[str], mentioned: Collection[str]) -> None:
        """`offered` names every event that was there to choose, and `mentioned` those that settings refer to."""
        known = [*dict.fromkeys([*(lists.full_name(name, strict=False) for name in offered), *(self.listed or ())])]
        for name in (name for name in mentioned if name not in known):
            raise InputError(f"[data] mentions {name}, which is not among the events. {suggest(name, known)}")
        chosen: dict[str, Event] = {}
        for event in events:
            if (first := chosen.setdefault(lists.full_name(event.name, strict=False), event)) is not event:
                raise InputError(
                    f"event {event.name} is given twice, in {first.file or 'memory'} and {event.file or 'memory'}. "
                    "Keep one, for example with a glob such as *_cosmo.h5."
                )
        if missing := [
            name for name in self.listed or () if name not in chosen and replace(self, listed=None).wants(name)
        ]:
            raise InputError(
                f"no samples for {', '.join(missing[:3])} ({len(missing)} in all) of data.event_list. "
                "Add their files, or name them in data.exclude."
            )
        if not events:
            raise InputError("there are no events. Give at least one, and check data.event_list, exclude and runs.")
        for name in chosen if self.listed is None else ():
            if reason := lists.excluded_events().get(name):
                raise InputError(
                    f"{chosen[name].source}: the LVK's population sample leaves it out ({reason}). Set data.event_list "
                    f"to {', '.join(lists.RELEASES)} or a list of your own, which may include it."
                )


def check_runs(events: Sequence[Event], injections: Injections) -> list[str]:
    """Refuse events from runs that the injections do not cover. Returns other mismatches, which also spoil a fit."""
    if injections.runs is None:
        return []
    covered = ", ".join(injections.runs) or "none of data.runs"
    seen = [runs.run_of(event.name) for event in events]
    for event, run in zip(events, seen, strict=True):
        if run is not None and run not in injections.runs:
            raise InputError(
                f"{event.source}: it is from {run}, but {injections.source} covers {covered}. "
                "Use injections for every run, or choose the events with data.runs."
            )
    mismatches = []
    if None not in seen and (idle := [run for run in injections.runs if run not in seen]):
        mismatches.append(
            f"{injections.source} covers {', '.join(idle)}, but no event is from there, so the rate would be too low. "
            "Add those events, or set data.runs to the runs that you mean."
        )
    # O4a was searched again for GWTC-4.1, and the false-alarm rates of its injections changed with it.
    stale = "GWTC4p0" if "O4b" in injections.runs else "GWTC4p1" if "_20250503" in injections.source else None
    if stale and (unpaired := next((e for e in events if stale in e.file), None)):
        mismatches.append(
            f"{unpaired.file} and {injections.source} are from different searches of O4a. Pair GWTC-4.0 events "
            "with the GWTC-4.0 injections, and GWTC-4.1 events with the GWTC-5.0 ones."
        )
    return mismatches
