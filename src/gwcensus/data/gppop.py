"""gppop's binned input, for its m1-q-chi, m1-q-chi-chip, m1-m2-chi and m1-m2-z models."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gwcensus.data.columns import numeric_columns
from gwcensus.data.hdf5 import read_hdf5
from gwcensus.runtime.errors import InputError

_GROUP = "gppop_metadata"
# Each axis's edges, the prior on its length scale, and its physical range.
_AXES = {
    "mass_1": ("mbins", "scales_m", (0.01, 1e6)),
    "mass_2": ("mbins", "scales_m", (0.01, 1e6)),
    "mass_ratio": ("qbins", "scales_q", (0, 1)),
    "chi_eff": ("chi_bins", "scales_chi", (-1, 1)),
    "chi_p": ("chip_bins", "scales_chip", (0, 1)),
    "redshift": ("zbins", "scales_z", (0, 100)),
}


@dataclass(frozen=True)
class GppopInput:
    """`bins` gives the flat grid index of each entry of the arrays that follow it."""

    edges: dict[str, np.ndarray]
    log_length_scales: dict[str, np.ndarray]
    kappa: float
    kept_cells: np.ndarray
    bins: np.ndarray
    weights: np.ndarray
    weight_errors: np.ndarray
    vt: np.ndarray
    vt_errors: np.ndarray


def _layout(edges: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The mass cells that gppop keeps, and the order in which it stores their bins."""
    mass, second, *_ = centres = [(e[1:] + e[:-1]) / 2 for e in edges.values()]
    index = np.arange(math.prod(map(len, centres))).reshape(len(mass), len(second), -1)
    if "mass_2" in edges:  # the lower triangle, for each bin of the third axis in turn
        cells = np.tri(len(mass), dtype=bool)
        return cells, index[cells].T.ravel()
    cells = second > np.append(mass[0] / mass[1:], 0)[:, None]  # it tests against the next row's centre
    return cells, index[cells].ravel()


def read_gppop(path: Path) -> GppopInput:
    source = str(path)
    with read_hdf5(path) as file:
        if _GROUP not in file:
            raise InputError(f"{path}: no group {_GROUP!r}. data.binned takes the file that gppop samples from.")
        group = file[_GROUP]
        axes = ["mass_1", "mass_ratio" if "qbins" in group else "mass_2", "redshift" if "zbins" in group else "chi_eff"]
        axes += ["chi_p"] if "chip_bins" in group else []
        read = {name: numeric_columns(group, [name], source)[name] for axis in axes for name in _AXES[axis][:2]}
        edges, scales = {a: read[_AXES[a][0]] for a in axes}, {a: read[_AXES[a][1]] for a in axes}
        binned = numeric_columns(group, ["wt_means", "wt_sigmas"], source)
        binned |= numeric_columns(group, ["vt_means", "vt_sigmas"], source)
    # gppop leaves NaN where rounding made a variance negative, and reads it as zero.
    binned["wt_sigmas"] = np.where(np.isnan(binned["wt_sigmas"]), 0, binned["wt_sigmas"])
    for axis, values in edges.items():
        name, scale_name, (low, high) = _AXES[axis]
        if (
            values.ndim != 1
            or len(values) < 2
            or not (np.all(np.diff(values) > 0) and low <= values[0] < values[-1] <= high)
        ):
            raise InputError(
                f"{path}: {name} must list increasing edges within {low:g} to {high:g}. Bin the data again."
            )
        if scales[axis].shape != (2,) or not np.isfinite(scales[axis]).all() or scales[axis][1] <= 0:
            raise InputError(f"{path}: {scale_name} must be a mean and a positive standard deviation.")
    cells, bins = _layout(edges)
    for name, values in binned.items():
        if values.ndim != (2 if name.startswith("wt") else 1) or values.shape[-1] != len(bins) or not values.size:
            raise InputError(
                f"{path}: {name} has shape {values.shape}, but the edges give {len(bins)} bins. Bin again."
            )
        if not np.all(np.isfinite(values) & (values >= 0)):
            raise InputError(f"{path}: {name} holds a NaN, an infinity or a negative value. Bin the data again.")
    # The file does not record kappa. gppop's scripts use 2.7, and no trend where redshift is an axis.
    return GppopInput(edges, scales, 0.0 if "redshift" in edges else 2.7, cells, bins, *binned.values())
