"""Which files of a folder were written by the first release, which kept no record.

A file counts only if both its name and its first bytes are what that release wrote. Nothing shows whether the rest
of it has been edited since.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gwcensus.runtime.files import sha256
from gwcensus.runtime.output.entries import Entry, Role

_HDF5, _JSON, _PICTURE = rb"\x89HDF", rb'\{\n "', rb"\x89PNG.{0,100}Matplotlib|%PDF-1.4\n%\xac\xdc"
_PAGE = {r"report\.html": rb"<!doctype html>.{0,300}<title>gwcensus: "}
_AXIS = "(mass_1|mass_2|mass_ratio|chi_eff|chi_p)"
_FIT_FIGURES = (
    "(marginals|planes|spin-planes-by-(mass|ratio))(-uncertainty)?|mass-spectra|evolution|conditionals|ratio-and-spin"
    "|fractions|traces|truth"
)
_STUDY_FIGURES = (
    r"nulls|resemblance|coverage|p-p|ranks|marginals|tracer-\d+|events-on-sky|precision|spectra(-\d+)?|scatter"
    "|posteriors|fractions"
)


def _figures(stems: str) -> dict[str, bytes]:
    return {rf"{stems}\.(png|pdf)": _PICTURE}


_COMPARISON = {r"comparison\.csv": rb"selection,quantity,fit,p05,", **_figures(f"(marginals|{_AXIS}-{_AXIS})")}
_RESULT = {r"result\.nc": _HDF5, r"summary\.json": _JSON, **_PAGE}
_STUDY = _RESULT | _figures(f"figures/({_STUDY_FIGURES})")
_EXTRA_STUDY_FILES = {"sweep": _COMPARISON, "hosts localize": {r"localizations\.csv": rb"(event,)?ra_deg,dec_deg,snr,"}}
_MOCK = {r"(posteriors|injections|truth)\.h5": _HDF5, r"truth\.json": _JSON, r"analysis\.toml": rb"\[data\]"}
_CHECKPOINT = {r"checkpoint/(analysis\.json|lock|(draws-\d+-\d{8}|state-\d+|stage)\.npz(\.partial)?)": b""}
_TASKS = {r"tasks/(study\.json|lock|(mock-\d+(-\w+)?|\d+-\d+|model-\d+-run-\d+|.+-[0-9a-f]{8})\.npz)": b""}
# By command. The first file of each tells that the command ran in a folder.
_VIEWS = {
    "report": _PAGE | _figures(f"figures/({_FIT_FIGURES})"),
    "check": {r"checks\.json": rb'\{\n "analysis": ', **_figures("figures/check-(predictive|events)")},
    "section": {r"sections/[0-9a-f]{12}-.*\.html": rb"\s*<h2>"},
    "export": {
        r"marginals\.csv": rb"axis,low,high,p05,p50,p95\n",
        r"events\.csv": rb"event,file,label,prior,samples,share_inside,",
        r"hyperparameters\.csv": rb"chain,draw,mean,amplitude,",
        r"subpopulations\.csv": rb"subpopulation,quantity,p05,",
        r"membership\.csv": rb"event,",
        r"popsummary\.h5": _HDF5,
    },
    "compare": _COMPARISON,
    "channels": {r"channels\.csv": rb"selection,channel,share_supported,", **_figures("channels")},
}


class _Files:
    """The files of a folder and of the subfolders that the first release used."""

    def __init__(self, folder: Path) -> None:
        patterns = "*", "figures/*", "sections/*", "checkpoint/*", "tasks/*"
        self._paths = {path.relative_to(folder).as_posix(): path for one in patterns for path in folder.glob(one)}

    def matching(self, beginnings: dict[str, bytes]) -> Iterator[str]:
        for pattern, beginning in beginnings.items():
            for name, path in self._paths.items():
                if re.fullmatch(pattern, name) and re.match(beginning, _first_bytes(path), re.DOTALL):
                    yield name

    def entries(self, beginnings: dict[str, bytes], role: Role, command: str, identity: str) -> list[Entry]:
        if role == "work":
            return [Entry(name, role, command, identity) for name in self.matching(beginnings)]
        return [
            Entry(name, role, command, identity, sha256(self._paths[name]), not name.endswith((".nc", ".h5", ".npz")))
            for name in self.matching(beginnings)
        ]


def _first_bytes(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as stream:
        return stream.read(500)


def _json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _attributes(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    import h5py

    try:
        with h5py.File(path, "r") as file:
            return dict(file.attrs)
    except OSError:
        return {}


def recognised_entries(folder: Path) -> list[Entry]:
    """The record that the folder would have, had the first release kept one."""
    files, result = _Files(folder), _attributes(folder / "result.nc")
    study, checkpoint = _json(folder / "tasks/study.json") or result, _json(folder / "checkpoint/analysis.json")
    entries, fit = [], ""
    if {"format_version", "analysis", "configuration"} <= result.keys():
        fit = result["analysis"]
        entries += _fit_entries(folder, files, fit, result["configuration"])
    elif {"format_version", "analysis", "study"} <= study.keys():
        entries += _study_entries(folder, files, study["study"], study["analysis"])
    if {"format_version", "analysis"} <= checkpoint.keys():
        entries += files.entries(_CHECKPOINT, "work", "fit", checkpoint["analysis"])
        started = {} if fit else {r"inputs\.h5": _HDF5, r"config\.toml": rb'(paper = "\dd"\s+)?\[data\]'}
        entries += files.entries(started, "result", "fit", checkpoint["analysis"])
    if {"population", "seed", "rate", "kappa", "marginals"} == _json(folder / "truth.json").keys():
        entries += files.entries(_MOCK, "result", "simulate", "mock")
    taken = {entry.name for entry in entries}
    for command, beginnings in _VIEWS.items():
        if any(files.matching(dict([next(iter(beginnings.items()))]))):
            entries += [entry for entry in files.entries(beginnings, "view", command, fit) if entry.name not in taken]
    return entries


def _fit_entries(folder: Path, files: _Files, identity: str, configuration: str) -> list[Entry]:
    beginnings = _RESULT | {r"inputs\.h5": _HDF5, r"chains\.npz": b"PK"}
    if _first_bytes(folder / "config.toml") and (folder / "config.toml").read_bytes() == configuration.encode():
        beginnings[r"config\.toml"] = b""
    subfolders = [folder / "export", folder / "sweep", *folder.glob("significance/*")]
    names = [path.relative_to(folder).as_posix() for path in subfolders if path.is_dir()]
    derived = [Entry(name, "derived", name.partition("/")[0], identity) for name in names]
    return files.entries(beginnings, "result", "fit", identity) + derived


def _study_entries(folder: Path, files: _Files, study: str, identity: str) -> list[Entry]:
    entries = files.entries(_STUDY | _EXTRA_STUDY_FILES.get(study, {}), "result", study, identity)
    work = files.entries(_TASKS, "work", study, identity)
    # A sweep's task is named for its fit's folder, with a hyphen and eight digits added.
    variants = [Path(task.name).stem[:-9] for task in work if study == "sweep" and task.name.endswith(".npz")]
    return entries + work + [Entry(name, "part", "fit", identity) for name in variants]
