"""Files of injections: the LVK's three layouts, and tables (docs/inputs.md)."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from gwcensus.data import reduced
from gwcensus.data.column_names import Table, reading_notes, standard_names, standardised
from gwcensus.data.columns import numeric_columns
from gwcensus.data.formats import suffix
from gwcensus.data.hdf5 import HDF5_SUFFIXES, append_rows, read_hdf5
from gwcensus.data.injection_rows import InjectionOptions, InjectionRows
from gwcensus.data.samples import DRAW_LIMITS, Binaries, Injections, row_slices
from gwcensus.data.tables import hdf5_columns, read_table
from gwcensus.runtime.errors import InputError

SECONDS_PER_YEAR = 31_557_600
_TIME_UNITS = {"analysis_time": 1, "total_analysis_time": SECONDS_PER_YEAR, "analysis_time_s": SECONDS_PER_YEAR}
_SCALARS = ("total_generated", *_TIME_UNITS, *DRAW_LIMITS)
# The O3 binary-black-hole draw, from the LVK's note LIGO-T2100113.
O3_BBH_LIMITS = {"min_mass_1": 2.0, "max_mass_1": 100.0, "min_mass_2": 2.0, "max_redshift": 1.9}


@dataclass(frozen=True)
class _Sheet:
    """A table's column names and scalars, and a reader of some columns' rows. All use standard names.

    `columns` gives each one's name in the table.
    """

    columns: Mapping[str, Any]
    scalars: Table
    length: int
    read: Callable[[list[str], slice], Table]


def read_injections(path: Path, options: InjectionOptions) -> Injections:
    if suffix(path) not in HDF5_SUFFIXES:
        return injections_from_table(read_table(path), options, str(path))
    with read_hdf5(path) as file:
        if reduced.is_reduced(file):
            if options != InjectionOptions():
                raise InputError(
                    f"{path}: its injections were chosen already. Remove the thresholds and runs from [data]."
                )
            return reduced.read_injections(file, path)
        sheet = _hdf5_sheet(file, path)
        rows = InjectionRows(sheet.columns, options, str(path))
        scalars, runs = _scalars(sheet, options, str(path)), rows.runs_covered(_pieces(sheet, rows.run_columns))

    def chunks() -> Iterator[Binaries]:
        with read_hdf5(path) as file:
            yield from _found(_hdf5_sheet(file, path), rows)

    total, time, limits = scalars
    limits = (O3_BBH_LIMITS if "bbhpop" in path.name else {}) | limits
    return Injections(chunks, total, time, limits, runs, str(path), _notes(sheet, rows))


def injections_from_table(table: Table, options: InjectionOptions, source: str = "injections") -> Injections:
    sheet = _column_sheet(table, {}, source)
    rows = InjectionRows(sheet.columns, options, source)
    scalars, found = _scalars(sheet, options, source), list(_found(sheet, rows))
    runs = rows.runs_covered(_pieces(sheet, rows.run_columns))
    return Injections(lambda: found, *scalars, runs, source, _notes(sheet, rows))


def _notes(sheet: _Sheet, rows: InjectionRows) -> list[str]:
    return reading_notes(sheet.columns, [*rows.columns, *rows.run_columns, *_SCALARS], rows.assumptions)


def _pieces(sheet: _Sheet, names: list[str]) -> Iterator[Table]:
    return (sheet.read(names, rows) for rows in row_slices(sheet.length if names else 0))


def _found(sheet: _Sheet, rows: InjectionRows) -> Iterator[Binaries]:
    for piece, span in zip(_pieces(sheet, rows.columns), row_slices(sheet.length), strict=True):
        if (found := rows.found(piece, span)) is not None:
            yield found


def _hdf5_sheet(file: h5py.File, path: Path) -> _Sheet:
    node = file.get("events", file.get("injections", file))
    attributes = {**file.attrs, **node.attrs}
    if "analysis_time" in attributes and node.name == "/events":
        attributes.setdefault("total_analysis_time", attributes.pop("analysis_time"))  # in seconds, in these files
    if isinstance(node, h5py.Group):
        return _column_sheet(hdf5_columns(node), attributes, str(path))
    own = standard_names(node.dtype.names or (), str(path))

    def read(names: list[str], rows: slice) -> Table:
        # Whole rows, then the fields: the disk holds them interleaved, and HDF5 is far slower at picking.
        block = node[rows]
        return {name: block[own[name]] for name in names}

    return _Sheet(own, attributes, len(node), read)


def _column_sheet(table: Table, attributes: Table, source: str) -> _Sheet:
    columns = standardised(table, source).mapped(lambda c: c if isinstance(c, h5py.Dataset) else np.asarray(c))
    lengths = {name: len(column) for name, column in columns.items() if column.ndim == 1}
    length = max(lengths.values(), default=0)

    def read(names: list[str], rows: slice) -> Table:
        if short := [name for name in names if lengths.get(name) != length]:
            raise InputError(
                f"{source}: column {short[0]!r} has shape {columns[short[0]].shape}. Give it {length} rows."
            )
        return {name: columns[name][rows] for name in names}

    return _Sheet(columns.spelling, {**attributes, **columns}, length, read)


def _scalars(sheet: _Sheet, options: InjectionOptions, source: str) -> tuple[float, float, dict[str, float]]:
    """The number drawn, the time in years, and any limits of the draw."""
    values = {}
    for name in (name for name in _SCALARS if name in sheet.scalars):
        value = np.unique(numeric_columns(sheet.scalars, [name], source)[name])
        if value.size != 1:
            raise InputError(f"{source}: {name} holds {value.size} values. Give one number.")
        values["analysis_time" if name in _TIME_UNITS else name] = value.item() / _TIME_UNITS.get(name, 1)
    for name in ("total_generated", "analysis_time"):
        stated = getattr(options, name)
        if stated is not None and not np.isclose(values.setdefault(name, stated), stated):
            raise InputError(f"{source}: its {name} is {values[name]:g}, but data.{name} is {stated:g}. Remove one.")
        if name not in values:
            raise InputError(f"{source}: no {name!r}. Add it to the file, or give it as data.{name}.")
    return values.pop("total_generated"), values.pop("analysis_time"), values


def copy_needed(file: h5py.File, path: Path, copy: h5py.File) -> None:
    """Write every row of a release file, with only the columns that are used and the lowest false-alarm rate."""
    sheet, options = _hdf5_sheet(file, path), InjectionOptions()
    rows = InjectionRows(sheet.columns, options, str(path))
    total, time, _ = _scalars(sheet, options, str(path))
    copy.attrs.update(total_generated=total, analysis_time=time)
    searches = rows.searches
    kept = [name for name in dict.fromkeys([*rows.columns, "time_geocenter"]) if name in sheet.columns]
    for piece, span in zip(_pieces(sheet, kept), row_slices(sheet.length), strict=True):
        rows.found(piece, span)
        columns = {name: values for name, values in piece.items() if name not in searches}
        for run in dict.fromkeys(name.split("_")[0] for name in searches):  # the prefixes say which runs it covers
            columns[f"{run}_lowest_far"] = np.fmin.reduce(
                [piece[name] for name in searches if name.split("_")[0] == run]
            )
        for name, values in columns.items():
            append_rows(copy, f"injections/{name}", values)
