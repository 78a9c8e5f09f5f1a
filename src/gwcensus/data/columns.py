"""HDF5 files with one dataset per column, in gwpopulation's conventions (docs/inputs.md)."""

import csv
import glob
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from gwcensus.data import reduced
from gwcensus.data.hdf5 import read_hdf5, write_hdf5
from gwcensus.data.samples import COLUMNS, Events, Injections, numeric_columns
from gwcensus.runtime.errors import InputError

HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf")


def event_files(pattern: Path, injections: Path | None = None) -> list[Path]:
    """The files meant by a file, a folder or a glob, less the injections if they lie among them."""
    if pattern.is_file():
        return [pattern]
    if pattern.is_dir():
        matches = [p for p in pattern.iterdir() if p.suffix.lower() in HDF5_SUFFIXES and p.name[0] != "."]
    else:
        # Folders that exist are taken literally, even with brackets in their names.
        root = next(parent for parent in pattern.absolute().parents if parent.is_dir())
        relative = str(pattern.absolute().relative_to(root))
        matches = [root / name for name in glob.glob(relative, root_dir=root, recursive=True)]  # noqa: PTH207
    files = sorted(path for path in matches if injections is None or path.resolve() != injections.resolve())
    if not files:
        raise InputError(
            f"{pattern}: no such file, or no HDF5 file there. Check data.events; "
            "it is relative to the configuration file."
        )
    return files


def read_events(paths: Sequence[Path]) -> Events:
    members = [event for path in paths for event in _read_event_file(path).members]
    return Events(tuple(members), str(paths[0] if len(paths) == 1 else paths[0].parent))


def _read_event_file(path: Path) -> Events:
    with read_hdf5(path) as file:
        if reduced.is_reduced(file):
            return reduced.read_events(file, path)
        if "total_generated" in file or "total_generated" in file.attrs:
            raise InputError(f"{path}: this file holds injections. Give it as data.injections, not data.events.")
        columns = numeric_columns(file, COLUMNS, str(path))
        if columns["prior"].ndim != 2:
            return Events.from_tables({path.stem: columns}, str(path))
        names = _event_names(file, path, len(columns["prior"]))
    # PixelPop pads short events with rows of infinite prior.
    rows = [slice(None) if row.all() else row for row in ~np.isposinf(columns["prior"])]
    tables = {name: {k: v[i, rows[i]] for k, v in columns.items()} for i, name in enumerate(names)}
    return Events.from_tables(tables, str(path))


def _event_names(file: h5py.File, path: Path, count: int) -> list[str]:
    listing = path.with_name("event_names.csv")
    if "event_names" in file:
        source, names = (
            path,
            [name.decode(errors="replace") for name in np.ravel(file["event_names"][()]).astype(bytes)],
        )
    elif path.stem == "posteriors" and listing.is_file():
        source, names = listing, _listed_names(listing)
    else:
        return [f"{path.stem}_{row}" for row in range(count)]
    if not len(names) == len(set(names)) == count:
        raise InputError(
            f"{source}: {len(names)} event names, {len(set(names))} of them different, for {count} events. "
            "Give each event one name of its own."
        )
    return names


def _listed_names(listing: Path) -> list[str]:
    try:
        lines = csv.reader(listing.read_text(encoding="utf-8-sig").splitlines())
        header, *rows = ([cell.strip() for cell in line] for line in lines if "".join(line).strip())
        header = [name.lower() for name in header]
        row, event = header.index("row"), header.index("event")
        return [line[event] for line in sorted(rows, key=lambda line: float(line[row]))]
    except (ValueError, IndexError, csv.Error) as error:
        raise InputError(
            f"{listing}: cannot read the event names ({error}). Save it as comma-separated UTF-8 "
            "that starts with the header 'row,event', or remove it."
        ) from error


def read_injections(path: Path) -> Injections:
    with read_hdf5(path) as file:
        if reduced.is_reduced(file):
            return reduced.read_injections(file, path)
        return Injections.from_table({**file.attrs, **file}, str(path))


def write_columns(path: Path, columns: Mapping[str, Any], *, compress: bool = False) -> None:
    with write_hdf5(path) as file:
        for name, values in columns.items():
            packed = {"compression": "gzip", "shuffle": True} if compress and np.ndim(values) else {}
            file.create_dataset(name, data=values, **packed)
