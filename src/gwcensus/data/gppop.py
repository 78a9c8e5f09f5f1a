"""gppop's binned input for its (mass_1, mass_ratio, chi_eff) model."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gwcensus.data.hdf5 import read_hdf5
from gwcensus.data.samples import numeric_columns
from gwcensus.runtime.errors import InputError

_LIMITS = {"mass_1": (0.01, 1e6), "mass_ratio": (0, 1), "chi_eff": (-1, 1)}
_GROUP = "gppop_metadata"
_EDGES = {"mass_1": "mbins", "mass_ratio": "qbins", "chi_eff": "chi_bins"}
_SCALES = {"mass_1": "scales_m", "mass_ratio": "scales_q", "chi_eff": "scales_chi"}


@dataclass(frozen=True)
class GppopInput:
    """Arrays over bins cover only the cells in `kept_cells`, in C order."""

    edges: dict[str, np.ndarray]
    log_length_scales: dict[str, np.ndarray]
    kept_cells: np.ndarray
    weights: np.ndarray
    weight_errors: np.ndarray
    vt: np.ndarray
    vt_errors: np.ndarray


def kept_cells(mass_edges: np.ndarray, ratio_edges: np.ndarray) -> np.ndarray:
    """gppop drops a (mass_1, q) cell by testing its q centre against the next mass row's centre."""
    mass, ratio = (mass_edges[1:] + mass_edges[:-1]) / 2, (ratio_edges[1:] + ratio_edges[:-1]) / 2
    return ratio > np.append(mass[0] / mass[1:], 0)[:, None]


def read_gppop(path: Path) -> GppopInput:
    source = str(path)
    with read_hdf5(path) as file:
        if _GROUP not in file:
            raise InputError(f"{path}: no group {_GROUP!r}. data.binned takes the file that gppop samples from.")
        group = file[_GROUP]
        if "qbins" not in group:
            raise InputError(f"{path}: no 'qbins'. Give a file made for gppop's m1-q-chi model.")
        edges = {axis: numeric_columns(group, [name], source)[name] for axis, name in _EDGES.items()}
        scales = {axis: numeric_columns(group, [name], source)[name] for axis, name in _SCALES.items()}
        binned = numeric_columns(group, ["wt_means", "wt_sigmas"], source)
        binned |= numeric_columns(group, ["vt_means", "vt_sigmas"], source)
    for axis, name in _SCALES.items():
        low, high = _LIMITS[axis]
        if not np.all((edges[axis] >= low) & (edges[axis] <= high)):
            raise InputError(f"{path}: {_EDGES[axis]} must lie within {low:g} to {high:g}. Bin the data again.")
        if edges[axis].ndim != 1 or len(edges[axis]) < 2 or not np.all(np.diff(edges[axis]) > 0):
            raise InputError(f"{path}: {_EDGES[axis]} must be a list of increasing edges. Bin the data again.")
        if scales[axis].shape != (2,) or not np.isfinite(scales[axis]).all() or scales[axis][1] <= 0:
            raise InputError(f"{path}: {name} must be a mean and a positive standard deviation.")
    cells = kept_cells(edges["mass_1"], edges["mass_ratio"])
    bins = int(cells.sum()) * (len(edges["chi_eff"]) - 1)
    for name, values in binned.items():
        if values.ndim != (2 if name.startswith("wt") else 1) or values.shape[-1] != bins or not values.size:
            raise InputError(f"{path}: {name} has shape {values.shape}, but the edges give {bins} bins. Bin again.")
        if not np.all(np.isfinite(values) & (values >= 0)):
            raise InputError(f"{path}: {name} holds a NaN, an infinity or a negative value. Bin the data again.")
    return GppopInput(edges, scales, cells, *binned.values())
