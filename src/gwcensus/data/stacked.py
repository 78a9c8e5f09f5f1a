"""HDF5 files of many events, with a row of each dataset per event."""

from functools import partial
from pathlib import Path

import h5py
import numpy as np

from gwcensus.data.column_names import reading_notes, standard_names
from gwcensus.data.columns import checked_columns, numeric_columns, require_columns, row_labels
from gwcensus.data.coordinates import mass_name
from gwcensus.data.hdf5 import read_hdf5
from gwcensus.data.posterior_options import PosteriorOptions, Recorded, plan_reduction
from gwcensus.data.reduction import Reduction
from gwcensus.data.samples import Binaries, Event
from gwcensus.data.tables import read_table
from gwcensus.runtime.errors import InputError


def read_events(file: h5py.File, path: Path, options: PosteriorOptions) -> list[Event] | None:
    """None if the file is of another kind."""
    own = standard_names((name for name, item in file.items() if isinstance(item, h5py.Dataset)), str(path))
    shape: tuple[int, ...] = next(
        (file[name].shape for standard, name in own.items() if standard.startswith(mass_name(own))), ()
    )
    if len(shape) != 2:
        return None

    def load(row: int, reduction: Reduction, source: str) -> Binaries:
        with read_hdf5(path) as file:
            c = numeric_columns({name: file[own[name]][row] for name in reduction.columns}, reduction.columns, source)
        # PixelPop pads short events with rows of infinite prior.
        real = ~np.isposinf(c["prior"]) if "prior" in c else slice(None)
        return reduction({name: values[real] for name, values in c.items()}, source)

    events = []
    for row, name in enumerate(_event_names(file, path, shape[0])):
        source = f"{path}, event {name}"
        reduction = plan_reduction(own, Recorded(), options, name, source)
        for column in reduction.columns if row == 0 else ():
            if file[own[column]].shape != shape:
                raise InputError(
                    f"{path}: column {column!r} has shape {file[own[column]].shape}. Give it {shape}, like the masses."
                )
        notes = reading_notes(own, [*reduction.columns, "event_names"], reduction.assumptions)
        load_row = partial(load, row, reduction, source)
        events.append(Event(name, load_row, str(path), "", reduction.prior_description, notes))
    return events


def _event_names(file: h5py.File, path: Path, count: int) -> list[str]:
    listing = path.with_name("event_names.csv")
    if "event_names" in file:
        source, names = path, row_labels(np.ravel(file["event_names"][()]), "event_names", str(path)).tolist()
    elif path.stem == "posteriors" and listing.is_file():
        source, table = listing, read_table(listing)
        require_columns(table, ["row", "event"], str(listing))
        order = np.argsort(checked_columns(table, ["row"], str(listing))["row"])
        names = row_labels(table["event"], "event", str(listing))[order].tolist()
    else:
        return [f"{path.stem}_{row}" for row in range(count)]
    if not len(names) == len(set(names)) == count:
        raise InputError(
            f"{source}: {len(names)} event names, {len(set(names))} of them different, for {count} events. "
            "Give each event one name of its own."
        )
    return names
