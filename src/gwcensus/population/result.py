"""A finished fit, opened from result.nc."""

import json
import warnings
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from gwcensus.data.hdf5 import read_hdf5
from gwcensus.population.grid import Grid
from gwcensus.population.queries import Population
from gwcensus.population.result_file import FORMAT_VERSION
from gwcensus.population.support import Support
from gwcensus.runtime.errors import InputError, UntrustedResultWarning, check_format_version

RESULT_FILE = "result.nc"
_BLOCK_VALUES = 1 << 20


class Result:
    """`summary` is the content of summary.json. No file is held open."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        with read_hdf5(path) as file:
            if "format_version" not in file.attrs or "summary" not in file.attrs:
                raise InputError(f"{path}: not a gwcensus result. Give the folder that `gwcensus fit` wrote.")
            check_format_version(path, file.attrs["format_version"], FORMAT_VERSION)
            self.attributes: dict[str, Any] = dict(file.attrs)
        self.summary: dict[str, Any] = json.loads(self.attributes["summary"])

    def __repr__(self) -> str:
        return f"<Result {self.path}, {'trusted' if self.trusted else 'NOT to be trusted'}>"

    @property
    def trusted(self) -> bool:
        """The chains converged and the Monte Carlo variance met its limit."""
        return self.summary["trusted"]

    def warn_if_untrusted(self) -> None:
        if not self.trusted:
            message = f"{self.path} is not to be trusted. {' '.join(self.summary['problems'])}"
            warnings.warn(message, UntrustedResultWarning, stacklevel=3)

    @cached_property
    def trace(self) -> xr.Dataset:
        """Every kept draw of the hyperparameters, the rates and the sampler's statistics."""
        return self._load("trace")

    @cached_property
    def bins(self) -> xr.Dataset:
        """The grid, the allowed volumes and the selection function."""
        return self._load("constant_data")

    @cached_property
    def population(self) -> Population:
        bins = self.bins
        grid = Grid({str(axis): bins[f"{axis}_edges"].to_numpy() for axis in bins["volume"].dims})
        kept_cells = bins["kept_cells"].to_numpy() if "kept_cells" in bins else None
        support = Support(grid, bins.attrs["min_secondary_mass"], bins.attrs["max_redshift"], kept_cells)
        stored = self._load("sample_stats")
        draws = xr.Coordinates({name: stored[name].to_numpy() for name in ("chain", "draw")})
        return Population(support, bins.attrs["kappa"], self._densities, draws)

    def _load(self, group: str) -> xr.Dataset:
        return xr.load_dataset(self.path, group=group, engine="h5netcdf")

    def _densities(self) -> Iterator[np.ndarray]:
        """The rate density of every stored draw, a few draws at a time."""
        with read_hdf5(self.path) as file:
            if file.attrs["analysis"] != self.attributes["analysis"]:
                raise InputError(f"{self.path} was replaced by another fit after it was opened. Open it again.")
            packed = file["posterior/log_rate"]
            scale, (chains, draws, *shape) = np.float32(packed.attrs["scale_factor"]), packed.shape
            block = max(_BLOCK_VALUES // int(np.prod(shape)), 1)
            for chain in range(chains):
                for start in range(0, draws, block):
                    yield np.exp(packed[chain, start : start + block] * scale)


def open_result(folder: str | Path) -> Result:
    """Open a fit's output folder, or its result.nc. Warns if the fit is not to be trusted."""
    path = Path(folder).expanduser()
    if path.is_dir() and not (path / RESULT_FILE).exists():
        raise InputError(f"{path}: there is no {RESULT_FILE}. If a fit was interrupted, run it again to finish.")
    result = Result(path / RESULT_FILE if path.is_dir() else path)
    result.warn_if_untrusted()
    return result
