"""A finished fit, opened from result.nc."""

import copy
import json
import math
import warnings
from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from gwcensus.config.files import files_named
from gwcensus.config.schema import WHOLE_POPULATION, Config
from gwcensus.config.stored import stored_config
from gwcensus.data import reduced
from gwcensus.data.hdf5 import read_hdf5
from gwcensus.data.samples import Event, Injections
from gwcensus.population.grid import Grid
from gwcensus.population.input_summary import UNTAPERED_NOTE
from gwcensus.population.per_event import InformedEvents
from gwcensus.population.prior import Prior
from gwcensus.population.queries import Population
from gwcensus.population.rate_draws import RateDraws, prior_draws, replica_draws
from gwcensus.population.region import Region
from gwcensus.population.result_file import FORMAT_VERSION, stored_catalogue
from gwcensus.population.segments import Problem
from gwcensus.population.subpopulations import usable_subpopulations
from gwcensus.population.support import Support
from gwcensus.runtime.errors import InputError, OutdatedModelWarning, UntrustedResultWarning, check_format_version
from gwcensus.runtime.files import user_path

RESULT_FILE, INPUTS_FILE = "result.nc", "inputs.h5"


class Result:
    """`summary` is the content of summary.json. No file is held open."""

    def __init__(self, path: Path, inputs: Path | None = None) -> None:
        self.path = path.absolute()
        self._inputs = inputs or self.path.with_name(INPUTS_FILE)
        with read_hdf5(path) as file:
            if "study" in file.attrs:
                raise InputError(
                    f"{path}: it is from `gwcensus {file.attrs['study']}`, not a population fit. See its report."
                )
            if "format_version" not in file.attrs or "summary" not in file.attrs:
                raise InputError(
                    f"{path}: this HDF5 file is not a gwcensus result. Give the folder that `gwcensus fit` wrote."
                )
            check_format_version(path, file.attrs["format_version"], FORMAT_VERSION)
            self.attributes: dict[str, Any] = dict(file.attrs)
            try:
                self.summary: dict[str, Any] = json.loads(self.attributes["summary"])
                self.config: Config = stored_config(self.attributes["configuration"], str(path))
            except ValueError as error:
                raise InputError(f"{path}: damaged ({error}). Restore it, or delete it and fit again.") from error

    def __repr__(self) -> str:
        return f"<Result {self.path}, {'trusted' if self.trusted else 'NOT to be trusted'}>"

    @property
    def trusted(self) -> bool:
        """The inputs were plausible, the chains converged, and the Monte Carlo variance met its limit."""
        return self.summary["trusted"]

    def warn_if_untrusted(self) -> None:
        if not self.trusted:
            message = f"{self.path} is not to be trusted. {' '.join(self.summary['problems'])}"
            warnings.warn(message, UntrustedResultWarning, stacklevel=3)
        if self.config.has_fixed_masses and not self.config.model.mass_taper:
            warnings.warn(f"{self.path}: {UNTAPERED_NOTE}", OutdatedModelWarning, stacklevel=3)

    @property
    def input_files(self) -> list[Path]:
        """The files that the fit read, where they were then."""
        return [*map(Path, json.loads(self.attributes["input_checksums"])), *files_named(self.config.data)]

    @cached_property
    def trace(self) -> xr.Dataset:
        """Every kept draw of the hyperparameters, the rates and the sampler's statistics."""
        return self._load("trace")

    @cached_property
    def posterior(self) -> xr.Dataset:
        """The hyperparameters and rates at the stored draws, which are those of every query."""
        return self._load("posterior")

    @cached_property
    def bins(self) -> xr.Dataset:
        """The grid, the allowed volumes and the selection function."""
        return self._load("constant_data")

    @cached_property
    def support(self) -> Support:
        bins = self.bins
        grid = Grid({str(axis): bins[f"{axis}_edges"].to_numpy() for axis in bins["volume"].dims})
        kept_cells = bins["kept_cells"].to_numpy() if "kept_cells" in bins else None
        limits = bins.attrs["min_secondary_mass"], bins.attrs["max_redshift"]
        return Support(grid, *limits, kept_cells, mass_taper=self.config.model.mass_taper)

    @cached_property
    def hyperparameters(self) -> np.ndarray:
        """By (chain, draw, entry): ln(amplitude), then each axis's ln(length scale).

        An axis of one bin has none, and is given draws from its prior.
        """
        rng, prior, shape = np.random.default_rng(0), self._prior, self.posterior["mean"].shape
        names = "amplitude", *(f"length_scale_{axis}" for axis in self.support.grid.axes)
        unused = np.moveaxis(prior.draw(shape, rng)[1], -1, 0)
        return np.dstack(
            [np.log(self.posterior[n]) if n in self.posterior else own for n, own in zip(names, unused, strict=False)]
        )

    @cached_property
    def population(self) -> Population:
        posterior, grid = self.posterior, self.support.grid
        mean = posterior["mean"].to_numpy()
        replica = partial(replica_draws, self._prior, mean, self.hyperparameters, self.config.sampler.seed)
        kappa = posterior["kappa"].to_numpy() if "kappa" in posterior else self.bins.attrs["kappa"]
        return Population(Region(self.support), RateDraws(self.log_rates, grid.size, mean.shape, replica), kappa)

    @cached_property
    def prior(self) -> Population:
        """Draws from the prior, which answer the same queries."""
        shape = self.posterior.sizes["chain"], self.posterior.sizes["draw"]
        draws = prior_draws(self._prior, shape, self.config.sampler.seed, self.bins["vt"].to_numpy())
        inferred, rng = self.config.model.kappa == "infer", np.random.default_rng(self.config.sampler.seed)
        kappa = self._prior.kappa(rng.random(shape)) if inferred else self.bins.attrs["kappa"]
        return Population(Region(self.support), draws, kappa)

    @cached_property
    def _prior(self) -> Prior:
        grid, lengths = (
            self.support.grid,
            np.column_stack([self.bins["log_length_scale_location"], self.bins["log_length_scale_sd"]]),
        )
        return Prior.build(grid, self.config.prior, self.config.model, dict(zip(grid.axes, lengths, strict=True)))

    @property
    def subpopulations(self) -> dict[str, Population]:
        """Those that the configuration names."""
        return self.subpopulations_of(self.population)

    @property
    def whole_and_subpopulations(self) -> dict[str, Population]:
        return {WHOLE_POPULATION: self.population, **self.subpopulations}

    def subpopulations_of(self, whole: Population) -> dict[str, Population]:
        """The same boxes in another population, such as the prior. Boxes that hold nothing are left out."""
        boxes, _ = usable_subpopulations(self.config.subpopulations, whole.support.grid)
        parts = {name: whole.where(**box) for name, box in boxes.items()}
        return {name: part for name, part in parts.items() if part.region.matrix().nnz}

    def with_subpopulations(self, boxes: Mapping[str, Any]) -> "Result":
        """The same fit under other names and ranges."""
        renamed = copy.copy(self)
        renamed.config = self.config.model_copy(update={"subpopulations": boxes})
        for reason in usable_subpopulations(boxes, self.support.grid)[1]:
            raise InputError(reason)
        return renamed

    @property
    def has_samples(self) -> bool:
        return self._inputs.exists() and not self.config.data.binned

    def stored_inputs(self) -> tuple[list[Event], Injections]:
        """The reduced samples and injections, which are read only when used."""
        path = self._inputs
        if not self.has_samples:
            reason = "a fit of binned input has no samples" if self.config.data.binned else f"{INPUTS_FILE} is missing"
            raise InputError(f"{self.path.parent}: {reason}, so nothing can be said per event, checked or refitted.")
        with read_hdf5(path) as file:
            if file.attrs["analysis"] != self.attributes.get("inputs", self.attributes["analysis"]):
                raise InputError(f"{path} belongs to another fit. Restore the one written with {self.path}.")
            return reduced.read_events(file, path), reduced.read_injections(file, path)

    @cached_property
    def problem(self) -> Problem:
        """The binned data, the prior and the model, as they were fitted."""
        if self.config.model.kappa == "infer":
            raise InputError(
                f"{self.path.parent}: checks, nulls and model comparisons need a fixed kappa. Refit at this fit's "
                f"median, "
                f"{self.posterior['kappa'].median().item():.2f}."
            )
        catalogue = stored_catalogue(self.support, self.bins, self._load("observed_data"), self.summary)
        return Problem(catalogue, self._prior, self.config.model)

    @cached_property
    def informed_events(self) -> InformedEvents:
        sensitive = self.bins["vt"].to_numpy().ravel() > 0
        return InformedEvents(self.stored_inputs()[0], self.population, self.config.model, sensitive)

    def event_samples(self, name: str, count: int | None = None, *, seed: int = 0) -> pd.DataFrame:
        """Population-informed samples: all of them with a `weight` column, or `count` equally weighted ones."""
        return self.informed_events.samples(name, count, seed)

    def membership(self, subpopulations: Mapping[str, Population] | None = None) -> pd.DataFrame:
        """By event, the probability of belonging to each subpopulation: the named ones, or those given."""
        return self.informed_events.table(self.subpopulations if subpopulations is None else subpopulations)

    def _load(self, group: str) -> xr.Dataset:
        with read_hdf5(self.path) as file:
            self._check_unchanged(file)
            return xr.load_dataset(self.path, group=group, engine="h5netcdf", drop_variables=["log_rate"])

    def require_unchanged(self) -> None:
        """Refuse to go on if another fit has replaced this one on disk."""
        with read_hdf5(self.path) as file:
            self._check_unchanged(file)

    def _check_unchanged(self, file: Any) -> None:
        if file.attrs["analysis"] != self.attributes["analysis"]:
            raise InputError(f"{self.path} was replaced by another fit after it was opened. Open it again.")

    def log_rates(self, chain: int, draws: slice) -> np.ndarray:
        """The log rate density, by (draw, flat bin)."""
        with read_hdf5(self.path) as file:
            self._check_unchanged(file)
            packed, scale = file["posterior/log_rate"][chain, draws], file["posterior/log_rate"].attrs["scale_factor"]
        return packed.reshape(len(packed), math.prod(packed.shape[1:])) * np.float32(scale)


def open_result(folder: str | Path) -> Result:
    """Open a fit's output folder, or its result.nc. Warns if the fit is not to be trusted."""
    path = user_path(folder)
    if path.is_dir() and not (path / RESULT_FILE).exists():
        raise InputError(f"{path}: there is no {RESULT_FILE}. If a fit was interrupted, run it again to finish.")
    result = Result(path / RESULT_FILE if path.is_dir() else path)
    result.warn_if_untrusted()
    return result


def as_result(fit: Result | str | Path) -> Result:
    return fit if isinstance(fit, Result) else open_result(fit)
