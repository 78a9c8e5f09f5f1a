"""The event lists of the LVK's population papers, and the Zenodo records that hold their files."""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from gwcensus.runtime.errors import InputError, suggest


@dataclass(frozen=True)
class ReleaseFile:
    """A file of pinned Zenodo records. `patterns` match its name and its stand-ins, best first."""

    name: str
    records: tuple[int, ...]
    patterns: tuple[str, ...]
    label: str = ""
    public_md5: str | None = None

    def pick(self, names: Iterable[str]) -> str | None:
        candidates = [name for name in names if self.name in name]
        for pattern in self.patterns:
            matches = sorted(name for name in candidates if re.fullmatch(pattern, Path(name).name))
            if len({Path(name).name for name in matches}) > 1:
                raise InputError(f"{self.name} is in both {matches[0]} and {matches[-1]}. Keep one of them there.")
            if matches:
                return matches[0]
        return None


# Zenodo records, the tag in file names, and the version or build that those records hold.
_CATALOGS = {
    "GWTC-2.1": ((6513631,), "GWTC2p1", "v2"),
    "GWTC-3": ((8177023,), "GWTC3p0", "v2"),
    "GWTC-4.0": ((17602505,), "GWTC4(?:p0)?", "38214bd95_724"),
    "GWTC-4.1": ((20275769,), "GWTC4p1", "18965dda8_5"),
    "GWTC-5.0": ((20348005, 20348006), "GWTC5(?:p0)?", "29ebe06b7_25"),
}
_INJECTIONS = {
    "gwtc-3": (16740128, "o3", "20250503134659UTC", "e5d860f3f45863a657401b64ec31b5e8"),
    "gwtc-4": (16740128, "o3_o4a", "20250503134659UTC", "6159fcfc4f8c2ca3f100c8ddb656e584"),
    "gwtc-5": (19500052, "o3_o4a_o4b", "20260410130052UTC-clipped", "867909ab2eac141905905abf63700da1"),
}
RELEASES = tuple(_INJECTIONS)


def _rows(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader((Path(__file__).parent / name).read_text().splitlines()))


def check_release(release: str, *others: str) -> str:
    if release.lower() not in (names := (*RELEASES, *others)):
        raise InputError(f"there is no release {release!r}. {suggest(release, names)}")
    return release.lower()


@cache
def event_files(release: str) -> tuple[ReleaseFile, ...]:
    files = []
    for row in (row for row in _rows("events.csv") if release in row["lists"].split()):
        records, tag, build = _CATALOGS[row["catalog"]]
        early = ["_PEDataRelease_mixed_cosmo.h5", "_PEDataRelease_mixed_nocosmo.h5"]
        endings = early if build == "v2" else ["-combined_PEDataRelease.hdf5"]
        patterns = tuple(f"IGWN-{tag}-{b}-{row['event']}{ending}" for ending in endings for b in (build, r"\w+"))
        files.append(ReleaseFile(row["event"], records, patterns, row["label"]))
    return tuple(files)


def injection_file(release: str) -> ReleaseFile:
    record, runs, stamp, md5 = _INJECTIONS[release]
    name = f"mixture-semi_o1_o2-real_{runs}-"
    return ReleaseFile(name, (record,), tuple(f"{name}{s}_spins_{stamp}.hdf" for s in ("cartesian", "polar")), "", md5)


@cache
def excluded_events() -> dict[str, str]:
    """Candidates that the population papers leave out, with the reason."""
    return {row["event"]: row["reason"] for row in _rows("excluded.csv")}


@cache
def _full_names() -> dict[str, set[str]]:
    names: dict[str, set[str]] = {}
    for name in (*(row["event"] for row in _rows("events.csv")), *excluded_events()):
        names.setdefault(name[:8], set()).add(name)
    # By convention, although that day had a second event.
    return names | {"GW190521": {"GW190521_030229"}}


def is_population_event(name: str) -> bool:
    """Whether a name is that of a real event in one of the LVK's population samples."""
    return full_name(name, strict=False) in _population_events()


@cache
def _population_events() -> frozenset[str]:
    return frozenset(row["event"] for row in _rows("events.csv"))


def full_name(name: str, *, strict: bool = True) -> str:
    """GW150914 becomes GW150914_095045. Any other name is unchanged, and so is an ambiguous one unless `strict`."""
    name = re.sub(r"(?i)^gw(?=\d{6})", "GW", name)
    candidates = sorted(_full_names().get(name, {name}))
    if len(candidates) > 1 and strict:
        raise InputError(f"{name} could be {' or '.join(candidates)}. Give the full name.")
    return candidates[0] if len(candidates) == 1 else name
