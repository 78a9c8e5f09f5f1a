"""The population configuration. Every key is described in docs/configuration.md."""

import math
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StrictFloat, StrictInt, model_validator

AXES = ("mass_1", "mass_2", "mass_ratio", "chi_eff", "chi_p", "redshift")
MAX_BINS_PER_AXIS = 300
_LIMITS = {
    "mass_1": (0.01, 1e6),
    "mass_2": (0.01, 1e6),
    "mass_ratio": (0.0, 1.0),
    "chi_eff": (-1.0, 1.0),
    "chi_p": (0.0, 1.0),
    "redshift": (0.0, 100.0),
}

Finite = Annotated[StrictFloat, Field(allow_inf_nan=False)]
Positive = Annotated[Finite, Field(gt=0)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class DataConfig(Section):
    events: Path | None = None
    injections: Path | None = None
    binned: Path | None = None


class AxisConfig(Section):
    log: tuple[Positive, Positive] | None = None
    linear: tuple[Finite, Finite] | None = None
    bins: Annotated[StrictInt, Field(ge=1)] | None = None
    edges: Annotated[list[Finite], Field(min_length=2)] | None = None

    @model_validator(mode="after")
    def _one_way_to_give_edges(self) -> Self:
        ways = sum(way is not None for way in (self.log, self.linear, self.edges))
        if ways != 1 or (self.bins is None) == (self.edges is None):
            raise ValueError("give { edges = [...] }, or { log = [low, high], bins = N }, or the same with linear")
        for low, high in pairwise(self.stated):
            if high <= low:
                raise ValueError(f"edges must increase, but {high:g} follows {low:g}. Sort them, without repeats")
        bins = self.bins or len(self.stated) - 1
        if bins > MAX_BINS_PER_AXIS:
            raise ValueError(f"{bins:,} bins pass the limit of {MAX_BINS_PER_AXIS:,} an axis. Use fewer")
        return self

    @property
    def stated(self) -> list[float]:
        """The edges, or the two ends of an even axis."""
        return list(self.edges or self.log or self.linear or ())


class GridConfig(Section):
    mass_1: AxisConfig | None = None
    mass_2: AxisConfig | None = None
    mass_ratio: AxisConfig | None = None
    chi_eff: AxisConfig | None = None
    chi_p: AxisConfig | None = None
    redshift: AxisConfig | None = None

    @property
    def axes(self) -> dict[str, AxisConfig]:
        return {name: axis for name in AXES if (axis := getattr(self, name)) is not None}

    @model_validator(mode="after")
    def _physical(self) -> Self:
        if not self.axes:
            raise ValueError(f"there is no axis. Give any of {', '.join(AXES)}")
        if self.mass_2 and self.mass_ratio:
            raise ValueError("mass_2 and mass_ratio are alternatives. Keep one")
        for name, axis in self.axes.items():
            (low, high), first, last = _LIMITS[name], axis.stated[0], axis.stated[-1]
            if first < low or last > high:
                raise ValueError(f"{name} runs from {first:g} to {last:g}. Keep it within {low:g} to {high:g}")
        return self


class ModelConfig(Section):
    kappa: Annotated[Finite, Field(ge=-20, le=20)] = 2.7
    min_secondary_mass: Annotated[Finite, Field(ge=0)] = 3.0
    max_redshift: Annotated[Positive, Field(le=100)] = 1.9
    cosmology: Literal["Planck15_LAL", "Planck15", "Planck18"] = "Planck15_LAL"
    kernel: Literal["squared-exponential", "matern32", "matern52"] = "squared-exponential"
    selection: Literal["smooth", "raw"] = "smooth"
    max_variance: Annotated[StrictFloat, Field(gt=0)] = 1.0
    penalty: Literal["variance", "n_eff"] = "variance"
    penalty_exponent: Positive = 30.0

    @property
    def penalised(self) -> bool:
        return math.isfinite(self.max_variance)


class LogNormalConfig(Section):
    median: Positive
    log_sd: Positive


class PriorConfig(Section):
    mean_location: Finite = 0.0
    mean_scale: Positive = 10.0
    mean_bounds: tuple[StrictFloat, StrictFloat] = (-15.0, 15.0)
    amplitude_scale: Positive = 1.0
    length_scale: dict[str, LogNormalConfig] = {}

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if not self.mean_bounds[0] < self.mean_bounds[1]:
            raise ValueError("mean_bounds must be [low, high], in that order")
        return self


class SamplerConfig(Section):
    target_ess: Annotated[StrictInt, Field(ge=10)] = 400
    chains: Annotated[StrictInt, Field(ge=2, le=250)] = 4
    max_gradients: Annotated[StrictInt, Field(ge=1)] = 1_000_000
    seed: Annotated[StrictInt, Field(ge=0, lt=2**63)] = 0


class Config(Section):
    data: DataConfig = DataConfig()
    grid: GridConfig | None = None
    model: ModelConfig = ModelConfig()
    prior: PriorConfig = PriorConfig()
    sampler: SamplerConfig = SamplerConfig()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.data.binned is None:
            if self.grid is None:
                raise ValueError("there is no [grid]. Add one; `gwcensus init` prints an example")
        elif self.data.events or self.data.injections or self.grid:
            raise ValueError("data.binned replaces data.events, data.injections and [grid]. Remove those")
        elif self.model.selection == "smooth" and "selection" in self.model.model_fields_set:
            raise ValueError('data.binned holds only per-bin sums. Set model.selection = "raw", or remove it')
        elif fixed := self.model.model_fields_set & set(FIXED_BY_BINNING):
            raise ValueError(f"model.{min(fixed)} was fixed when data.binned was made. Remove it")
        return self


# What gppop bins with. Its file does not record them.
FIXED_BY_BINNING = {"kappa": 2.7, "cosmology": "Planck15", "min_secondary_mass": 0.0, "max_redshift": 100.0}
