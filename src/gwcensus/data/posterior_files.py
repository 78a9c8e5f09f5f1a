"""Files of posterior samples: GWTC-1, PESummary, Bilby and PyCBC results, and tables (docs/inputs.md)."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from gwcensus.data import reduced, stacked
from gwcensus.data.column_names import Columns, Table, reading_notes, standard_names, standardised
from gwcensus.data.columns import row_labels
from gwcensus.data.formats import suffix, unpacked_suffix
from gwcensus.data.hdf5 import HDF5_SUFFIXES, read_hdf5, text_of
from gwcensus.data.posterior_options import PosteriorOptions, Recorded, plan_reduction
from gwcensus.data.pycbc import is_pycbc, read_pycbc
from gwcensus.data.runs import EVENT_NAME
from gwcensus.data.samples import Binaries, Event
from gwcensus.data.tables import hdf5_columns, read_table, read_text
from gwcensus.runtime.errors import InputError, suggest

_USED_PRIORS = re.compile("mass|distance|^a_|tilt|^chi_")
_FEW_SAMPLES = 10
LABEL_RULE = (
    *(f"{c}:{model}" for c in ("C00", "C01") for model in ("NRSur7dq4", "Mixed", "IMRPhenomXPHM-SpinTaylor")),
    "Overall_posterior",
)


@dataclass(frozen=True)
class _Analysis:
    """One set of samples in an open file. `read` takes the file's own column names."""

    columns: Iterable[str]
    read: Callable[[list[str]], Table]
    recorded: Recorded = field(default_factory=Recorded)
    label: str = ""


def read_posterior_file(path: Path, name: str, options: PosteriorOptions) -> list[Event]:
    """The events of one file. Those of an HDF5 file are checked now, and read when they are needed."""
    if unpacked_suffix(path) == ".json":
        table, recorded = _bilby_json(path)
        return [event_from_table(name, table, options, str(path), recorded)]
    if suffix(path) not in HDF5_SUFFIXES:
        return _events_of_table(name, path, options)
    with read_hdf5(path) as file:
        if reduced.is_reduced(file):
            reduced.require_cosmology(file, path, options.cosmology)
            return reduced.read_events(file, path)
        if any(key in place for key in ("total_generated", "injections") for place in (file, file.attrs)):
            raise InputError(f"{path}: this file holds injections. Give it as data.injections, not data.events.")
        if (events := stacked.read_events(file, path, options)) is not None:
            return events
        analysis = _hdf5_analysis(file, path, name, options)
        own = standard_names(analysis.columns, str(path))
    if "event" in own and analysis.recorded == Recorded():
        return _events_of_table(name, path, options)
    source, label = f"{path}, event {name}", analysis.label
    reduction = plan_reduction(own, analysis.recorded, options, name, source)

    def load() -> Binaries:
        with read_hdf5(path) as file:
            table = _hdf5_analysis(file, path, name, options).read([own[column] for column in reduction.columns])
        return reduction({column: table[own[column]] for column in reduction.columns}, source)

    notes = reading_notes(own, reduction.columns, reduction.assumptions)
    return [Event(name, load, str(path), label, reduction.prior_description, notes)]


def _events_of_table(name: str, path: Path, options: PosteriorOptions) -> list[Event]:
    table = read_table(path)
    parts = _by_event(table, str(path)) if "event" in table else {name: table}
    return [event_from_table(*part, options, str(path)) for part in parts.items()]


def _require_one_event(columns: Columns, source: str) -> None:
    """Refuse a table in which some column names several events, since their samples would be taken for one's."""
    for key, values in columns.items():
        first = np.ravel(values)[:1]
        looks_named = first.dtype.kind in "OSU" and EVENT_NAME.search(str(first))
        if (key in ("event", "name") or looks_named) and (count := len(set(row_labels(values, key, source)))) > 1:
            raise InputError(
                f"{source}: its column {columns.spelling[key]!r} names {count} events. In a file, call that column "
                "event; in Python, give one table for each event."
            )


def _by_event(table: Columns, source: str) -> dict[str, Columns]:
    """Split a table by its column `event`."""
    labels = row_labels(table.pop("event"), "event", source)
    names, firsts, codes, counts = np.unique(labels, return_index=True, return_inverse=True, return_counts=True)
    if counts.min() < _FEW_SAMPLES and counts.max() >= _FEW_SAMPLES * counts.min():
        stray = str(names[counts.argmin()])
        advice = suggest(stray, [str(name) for name in names if name != stray])
        raise InputError(
            f"{source}: event {stray!r} has only {counts.min()} of the samples, at index {firsts[counts.argmin()]}, so "
            f"its name seems mistyped. {advice} Mend or remove it."
        )
    rows = np.split(np.argsort(codes, kind="stable"), np.cumsum(counts)[:-1])
    return {str(names[event]): table.mapped(itemgetter(rows[event])) for event in np.argsort(firsts)}


def event_from_table(
    name: str, table: Table, options: PosteriorOptions, file: str = "", recorded: Recorded | None = None
) -> Event:
    source = f"{file}, event {name}" if file else f"event {name}"
    _require_one_event(columns := standardised(table, source), source)
    reduction = plan_reduction(columns, recorded or Recorded(), options, name, source)
    samples = reduction(columns, source)
    notes = reading_notes(columns.spelling, reduction.columns, reduction.assumptions)
    return Event(name, lambda: samples, file, "", reduction.prior_description, notes)


def _hdf5_analysis(file: h5py.File, path: Path, name: str, options: PosteriorOptions) -> _Analysis:
    if is_pycbc(file):
        return _from_columns(*read_pycbc(file, path))
    if isinstance(file.get("posterior"), h5py.Group) and "hyperparameters" not in file.attrs:  # a Bilby result
        priors = _bilby_priors(text_of(file["priors"]) if isinstance(file.get("priors"), h5py.Dataset) else "{}", path)
        return _from_columns(hdf5_columns(file["posterior"]), Recorded("detector", priors, trusted=True))
    nodes = _labelled_samples(file)
    if not nodes:
        return _from_columns(hdf5_columns(file), Recorded())
    label = _choose_label(list(nodes), options.labels_for(name), path)
    if isinstance(nodes[label], h5py.Group):  # PESummary's older layout
        names = nodes[label]["parameter_names"][()].astype(str)
        columns = dict(zip(names, nodes[label]["samples"][()].T, strict=True))
        return _from_columns(columns, Recorded("detector", published=path.name), label)
    if "m1_detector_frame_Msun" in nodes[label].dtype.names:
        recorded = Recorded("detector", distance="euclidean")
    else:
        analytic = file.get(f"{label}/priors/analytic", {})
        priors = {
            key: text_of(analytic[key])
            for key in analytic
            if _USED_PRIORS.search(key) and hasattr(analytic[key], "dtype")
        }
        recorded = Recorded("detector", priors, published=path.name)
    return _Analysis(nodes[label].dtype.names, lambda names: nodes[label].fields(names)[()], recorded, label)


def _from_columns(columns: Mapping[str, Any], recorded: Recorded, label: str = "") -> _Analysis:
    return _Analysis(list(columns), lambda names: {name: columns[name][()] for name in names}, recorded, label)


def _labelled_samples(file: h5py.File) -> dict[str, Any]:
    def is_table(node: object) -> bool:
        return isinstance(node, h5py.Dataset) and node.dtype.names is not None

    if isinstance(older := file.get("posterior_samples"), h5py.Group):
        return {label: node for label, node in older.items() if is_table(node) or "parameter_names" in node}
    groups = {label: node.get("posterior_samples") for label, node in file.items() if isinstance(node, h5py.Group)}
    first_catalogue = {label: node for label, node in file.items() if label.endswith("_posterior")}
    return {label: node for label, node in (groups | first_catalogue).items() if is_table(node)}


def _choose_label(present: list[str], wanted: tuple[str, ...], path: Path) -> str:
    """Labels match exactly. With none asked for, the LVK's rule decides, or a file's only analysis is taken."""
    for label in wanted or (*LABEL_RULE, *(present if len(present) == 1 else ())):
        if label in present:
            return label
    raise InputError(
        f"{path}: no label {' or '.join(wanted) or 'that the LVK rule prefers'}. It holds {', '.join(present)}. "
        "Choose one with data.labels, or for this event under [data.overrides]."
    )


def _bilby_json(path: Path) -> tuple[Table, Recorded]:
    text = read_text(path)
    try:
        result = json.loads(text)
        table = result["posterior"]["content"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path}: this JSON file is not a whole Bilby result with a posterior ({error}). "
            "Save the samples as a table, in CSV, Parquet or HDF5."
        ) from error
    return table, Recorded("detector", _bilby_priors(json.dumps(result.get("priors") or {}), path), trusted=True)


def _bilby_priors(text: str, path: Path) -> dict[str, str]:
    """Each as text of the form Class(arguments), however this version of Bilby stored it."""
    try:
        return {
            name: f"{prior['__name__']}({prior['kwargs']})" if isinstance(prior, dict) else str(prior)
            for name, prior in json.loads(text).items()
        }
    except (ValueError, KeyError, AttributeError) as error:
        raise InputError(
            f"{path}: its record of the priors cannot be read ({error}). Save the posterior as a table."
        ) from error


def copy_needed(file: h5py.File, path: Path, label: str, copy: h5py.File) -> None:
    """Write a release file's chosen analysis in the same layout, with only the columns that are used."""
    options = PosteriorOptions(labels=(label,) if label else ())
    analysis = _hdf5_analysis(file, path, path.name, options)
    own = standard_names(analysis.columns, str(path))
    reduction = plan_reduction(own, analysis.recorded, options, path.name, str(path))
    table = analysis.read([own[column] for column in reduction.columns])
    columns = {column: table[own[column]] for column in reduction.columns}
    reduction(columns, str(path))
    copy[f"{analysis.label}/posterior_samples"] = np.rec.fromarrays(
        list(columns.values()), [(name, float) for name in columns]
    )
    for parameter, text in analysis.recorded.priors.items():
        copy[f"{analysis.label}/priors/analytic/{parameter}"] = [text]
