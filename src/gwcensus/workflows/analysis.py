"""From a configuration, or from tables in memory, to a validated and binned problem."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from gwcensus.config.files import locate
from gwcensus.config.schema import Config
from gwcensus.data.columns import event_files, read_events, read_injections
from gwcensus.data.gppop import GppopInput, read_gppop
from gwcensus.data.samples import Events, Injections, Table
from gwcensus.population.binned import bin_catalogue, from_gppop
from gwcensus.population.grid import Grid
from gwcensus.population.prior import Prior
from gwcensus.population.segments import Problem
from gwcensus.runtime.errors import InputError
from gwcensus.runtime.files import sha256
from gwcensus.runtime.machine import available_cores, map_threads, total_memory

EventsSource = Events | Mapping[str, Table] | Sequence[Table] | None
InjectionsSource = Injections | Table | None

MAX_BINS = 4_000_000
_BYTES_PER_PROCESS, _BYTES_PER_BIN = 5e8, 600


def chain_processes(config: Config) -> int:
    return min(config.sampler.chains, available_cores())


@dataclass(frozen=True, eq=False)
class Analysis:
    """A configuration with its data: samples and injections, or gppop's sums."""

    config: Config
    grid: Grid
    data: tuple[Events, Injections] | GppopInput
    files: tuple[Path, ...]

    @classmethod
    def read(cls, config: Config, events: EventsSource = None, injections: InjectionsSource = None) -> Self:
        """Data given in memory take the place of the configuration's files."""
        paths = {key: locate(path) for key, path in config.data if path is not None}
        if config.grid is None:
            if events is not None or injections is not None:
                raise InputError("data.binned cannot be combined with events or injections. Remove one.")
            binned = read_gppop(paths["binned"])
            return cls(config, _affordable(Grid(binned.edges), config), binned, (paths["binned"],))
        grid, files = _affordable(Grid.from_config(config.grid), config), []
        for key, given in (("events", events), ("injections", injections)):
            if given is None and key not in paths:
                raise InputError(f"data.{key} is missing. Give its path under [data].")
        if events is None:
            files += event_files(paths["events"], paths.get("injections"))
            events = read_events(files)
        elif not isinstance(events, Events):
            events = Events.from_tables(events)
        if injections is None:
            files.append(paths["injections"])
            injections = read_injections(paths["injections"])
        elif not isinstance(injections, Injections):
            injections = Injections.from_table(injections)
        return cls(config, grid, (events, injections), tuple(files))

    def problem(self) -> Problem:
        config, stated = self.config, {}
        if isinstance(self.data, GppopInput):
            (catalogue, model), stated = from_gppop(self.data, config.model), self.data.log_length_scales
        else:
            catalogue, model = bin_catalogue(*self.data, self.grid, config.model), config.model
        return Problem(catalogue, Prior.build(self.grid, config.prior, model.kernel, stated), model)

    def checksums(self) -> dict[str, str]:
        """The SHA-256 of each input file."""
        return dict(zip(map(str, self.files), map_threads(sha256, self.files), strict=True))

    def fingerprint(self) -> str:
        """Equal for equal settings and data, wherever the files lie.

        Settings at their defaults are left out, so that a new key does not change it.
        """
        settings = self.config.model_dump(exclude={"data": True, "model": {"selection"}}, exclude_defaults=True)
        if isinstance(self.data, GppopInput):
            return hashlib.sha256(json.dumps([settings, sha256(self.files[0])], sort_keys=True).encode()).hexdigest()
        events, injections = self.data
        described = [
            settings,
            self.config.model.selection,
            events.names,
            injections.total_generated,
            injections.analysis_time,
        ]
        digest = hashlib.sha256(json.dumps(described, sort_keys=True).encode())
        for samples in (*(event.samples for event in events.members), injections.samples):
            for column in samples.columns().values():
                digest.update(np.ascontiguousarray(column).data)
        return digest.hexdigest()


def _affordable(grid: Grid, config: Config) -> Grid:
    spare = total_memory() / (chain_processes(config) + 1) - _BYTES_PER_PROCESS
    limit = int(min(MAX_BINS, max(spare / _BYTES_PER_BIN, 100_000)))
    if grid.size > limit:
        reason = "the limit" if limit == MAX_BINS else f"the limit for this machine's {total_memory() / 1e9:.0f} GB"
        raise InputError(
            f"[grid] has {' x '.join(map(str, grid.shape))} = {grid.size:,} bins, too many for memory: "
            f"{reason} is {limit:,}. Use fewer bins or fewer axes."
        )
    return grid
