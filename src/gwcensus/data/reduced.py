"""inputs.h5: the reduced samples and injections that a fit keeps beside its result."""

from pathlib import Path

import h5py
import numpy as np

from gwcensus.data.hdf5 import write_hdf5
from gwcensus.data.samples import (
    DRAW_LIMITS,
    REDUCED_COLUMNS,
    Binaries,
    Event,
    Events,
    Injections,
    checked_columns,
)
from gwcensus.runtime.errors import check_format_version

FORMAT_VERSION = 1
_MARK = "gwcensus_inputs_version"


def write_inputs(path: Path, events: Events, injections: Injections) -> None:
    with write_hdf5(path) as file:
        file.attrs[_MARK] = FORMAT_VERSION
        for name in REDUCED_COLUMNS:
            file[f"events/{name}"] = np.concatenate([getattr(e.samples, name) for e in events.members])
            file[f"injections/{name}"] = getattr(injections.samples, name)
        file["events/names"] = events.names
        file["events/labels"] = [event.label for event in events.members]
        file["events/counts"] = [len(event.samples) for event in events.members]
        file["injections"].attrs.update(
            total_generated=injections.total_generated,
            analysis_time=injections.analysis_time,
            **injections.draw_limits,
        )


def is_reduced(file: h5py.File) -> bool:
    return _MARK in file.attrs


def _read_samples(file: h5py.File, group: str, path: Path) -> Binaries:
    check_format_version(path, file.attrs[_MARK], FORMAT_VERSION)
    return Binaries(**checked_columns(file[group], REDUCED_COLUMNS, str(path)))


def read_events(file: h5py.File, path: Path) -> Events:
    samples, group = _read_samples(file, "events", path), file["events"]
    counts = group["counts"][()]
    rows = zip(group["names"].asstr(), group["labels"].asstr(), counts, np.cumsum(counts), strict=True)
    return Events(tuple(Event(name, samples[end - n : end], label) for name, label, n, end in rows), str(path))


def read_injections(file: h5py.File, path: Path) -> Injections:
    samples, attrs = _read_samples(file, "injections", path), file["injections"].attrs
    limits = {name: float(attrs[name]) for name in DRAW_LIMITS if name in attrs}
    return Injections(samples, float(attrs["total_generated"]), float(attrs["analysis_time"]), limits, str(path))
