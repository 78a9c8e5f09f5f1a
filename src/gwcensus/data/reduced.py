"""inputs.h5: the reduced samples and injections that a fit keeps beside its result."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from gwcensus.data.hdf5 import append_rows, read_hdf5, write_hdf5
from gwcensus.data.samples import DRAW_LIMITS, REDUCED_COLUMNS, Binaries, Event, Injections, row_slices
from gwcensus.runtime.errors import InputError, check_format_version

FORMAT_VERSION = 1
_MARK = "gwcensus_inputs_version"
_DESCRIPTIONS = ("name", "file", "label", "prior")


def write_inputs(path: Path, events: Sequence[Event], injections: Injections, analysis: str, cosmology: str) -> None:
    """`analysis` is the stamp by which a result knows its inputs. Redshifts were worked out in `cosmology`."""

    def append(group: str, parts: Iterable[Binaries]) -> list[int]:
        counts = []
        for part in parts:
            counts.append(len(part))
            for name, values in part.columns().items():
                append_rows(file, f"{group}/{name}", values)
        return counts

    with write_hdf5(path) as file:
        file.attrs.update({_MARK: FORMAT_VERSION, "analysis": analysis, "cosmology": cosmology})
        file["events/counts"] = append("events", (event.load() for event in events))
        for key in _DESCRIPTIONS:
            file[f"events/{key}s"] = [getattr(event, key) for event in events]
        append("injections", injections.chunks())
        scalars = {"total_generated": injections.total_generated, "analysis_time": injections.analysis_time}
        file["injections"].attrs.update({**scalars, **injections.draw_limits, "runs": " ".join(injections.runs or ())})


def stamp_of(path: Path) -> str:
    with read_hdf5(path) as file:
        return file.attrs["analysis"]


def require_cosmology(file: h5py.File, path: Path, cosmology: str) -> None:
    """Refuse samples whose redshifts or prior were worked out in another cosmology."""
    stored, result = file.attrs.get("cosmology"), path.with_name("result.nc")
    if stored is None and result.is_file():  # the first release recorded it only in the result
        with read_hdf5(result) as beside:
            stored = beside["constant_data"].attrs["cosmology"]
    if stored not in (None, cosmology) and any(prior != "column" for prior in file["events/priors"].asstr()):
        raise InputError(
            f"{path}: its redshifts and priors were worked out in {stored}, but model.cosmology is {cosmology}. "
            f'Give the original files, or set cosmology = "{stored}".'
        )


def is_reduced(file: h5py.File) -> bool:
    return _MARK in file.attrs


def _load(path: Path, group: str, rows: slice) -> Binaries:
    with read_hdf5(path) as file:
        return Binaries(*(file[group][name][rows] for name in REDUCED_COLUMNS))


def read_events(file: h5py.File, path: Path) -> list[Event]:
    check_format_version(path, file.attrs[_MARK], FORMAT_VERSION)
    ends = np.append(0, np.cumsum(file["events/counts"]))
    described = zip(*(file[f"events/{key}s"].asstr()[()] for key in _DESCRIPTIONS), strict=True)
    return [
        Event(name, partial(_load, path, "events", slice(*ends[i : i + 2])), *rest)
        for i, (name, *rest) in enumerate(described)
    ]


def read_injections(file: h5py.File, path: Path) -> Injections:
    check_format_version(path, file.attrs[_MARK], FORMAT_VERSION)
    attrs, count = file["injections"].attrs, len(file["injections/prior"])

    def chunks() -> Iterator[Binaries]:
        return (_load(path, "injections", rows) for rows in row_slices(count))

    limits = {name: float(attrs[name]) for name in DRAW_LIMITS if name in attrs}
    scalars = float(attrs["total_generated"]), float(attrs["analysis_time"])
    return Injections(chunks, *scalars, limits, tuple(attrs["runs"].split()) or None, str(path))
