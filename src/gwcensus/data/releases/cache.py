"""The cache of reduced release files. Each keeps its name and layout, so the ordinary readers read it."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from gwcensus.data import injection_files, posterior_files
from gwcensus.data.hdf5 import read_hdf5, write_hdf5
from gwcensus.data.releases import lists
from gwcensus.runtime.errors import InputError, check_format_version
from gwcensus.runtime.files import user_path

FORMAT_VERSION = 1


def cache_folder() -> Path:
    return user_path(os.environ.get("GWCENSUS_CACHE") or user_cache_path("gwcensus")).absolute()


def release_files(release: str) -> list[lists.ReleaseFile]:
    return [*lists.event_files(release), lists.injection_file(release)]


def located(files: Iterable[lists.ReleaseFile]) -> dict[lists.ReleaseFile, Path]:
    """Those of the files that the cache holds."""
    folder = cache_folder()
    names = [path.name for path in folder.glob("*")]
    return {file: folder / name for file in files if (name := file.pick(names))}


def cached_release(release: str) -> tuple[list[Path], Path]:
    """The event files and the injection file."""
    wanted = release_files(release)
    found = located(wanted)
    if len(found) < len(wanted):
        raise InputError(
            f"{len(wanted) - len(found)} of the {len(wanted)} files of {release} are not in {cache_folder()}. Get them "
            f"with `gwcensus download {release}`, or `gwcensus download {release} --from DIR` if they are on disk."
        )
    for path in found.values():
        provenance(path)  # refuses a damaged file, or one from a later version
    *events, injections = found.values()
    return events, injections


def provenance(path: Path) -> dict[str, object]:
    with read_hdf5(path) as file:
        check_format_version(path, file.attrs.get("gwcensus_cache_version", 0), FORMAT_VERSION)
        return json.loads(file.attrs.get("gwcensus_provenance", "{}"))


def store(file: lists.ReleaseFile, source: Path, origin: Mapping[str, object]) -> None:
    """Keep what a fit needs of `source`. Its content is checked first, so a bad file never enters the cache."""
    with read_hdf5(source) as original, write_hdf5(cache_folder() / source.name) as copy:
        if file.public_md5:
            injection_files.copy_needed(original, source, copy)
        else:
            posterior_files.copy_needed(original, source, file.label, copy)
        copy.attrs["gwcensus_cache_version"] = np.int64(FORMAT_VERSION)
        copy.attrs["gwcensus_provenance"] = json.dumps(dict(origin))
