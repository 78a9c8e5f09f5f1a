"""From a configuration, or from tables in memory, to a validated and binned problem."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from gwcensus.config.files import locate
from gwcensus.config.schema import Config
from gwcensus.data.gppop import read_gppop
from gwcensus.data.samples import Event
from gwcensus.population.binned import bin_catalogue, from_gppop, with_kappas
from gwcensus.population.grid import Grid
from gwcensus.population.input_summary import describe_inputs
from gwcensus.population.prior import Prior
from gwcensus.population.segments import Problem
from gwcensus.population.subpopulations import usable_subpopulations
from gwcensus.runtime.errors import InputError
from gwcensus.runtime.files import sha256
from gwcensus.runtime.machine import available_cores, map_threads, total_memory
from gwcensus.workflows.sources import EventsSource, InjectionsSource, Sources, read_sources

MAX_BINS, _ALWAYS_AFFORDABLE = 4_000_000, 100_000
_MOST_DROPPED = 0.2
_IF_SURE = "If the inputs are as you mean them, set data.check_plausibility = false."
_BYTES_PER_PROCESS, _BYTES_PER_BIN = 5e8, 600


def chain_processes(config: Config) -> int:
    return min(config.sampler.chains, available_cores())


@dataclass(frozen=True, eq=False)
class Analysis:
    """A configuration with its binned data. `sources` is None for gppop's binned input."""

    config: Config
    problem: Problem
    sources: Sources | None
    files: list[Path]

    @classmethod
    def read(cls, config: Config, events: EventsSource = None, injections: InjectionsSource = None) -> Self:
        if config.data.binned:
            if events is not None or injections is not None:
                raise InputError("data.binned cannot be combined with events or injections. Remove one.")
            binned = read_gppop(path := locate(config.data.binned))
            grid = affordable(Grid(binned.edges), config)
            catalogue, model = from_gppop(binned, config.model, sha256(path))
            prior = Prior.build(grid, config.prior, model, binned.log_length_scales)
            return cls(config, Problem(catalogue, prior, model), None, [path])
        assert config.grid is not None
        grid = affordable(Grid.from_config(config.grid), config)
        prior, sources = Prior.build(grid, config.prior, config.model), read_sources(config, events, injections)
        catalogue = bin_catalogue(sources.events, sources.injections, grid, config.model)
        if config.model.kappa == "infer":
            catalogue = with_kappas(
                catalogue, sources.events, sources.injections, config.model, config.prior.kappa_bounds
            )
        return cls(config, Problem(catalogue, prior, config.model), sources, sources.files)

    def describe(self) -> dict[str, Any]:
        description = describe_inputs(self.problem.catalogue, self.problem.model)
        left_out = description["left_out"] = self.sources.left_out if self.sources else []
        description["problems"] = self.sources.mismatches if self.sources else []
        description["reading"] = self.sources.notes if self.sources else []
        doubts = [*self.problem.catalogue.doubts, *self._too_many_dropped()]
        description["doubts"] = (
            [f"{doubt} {_IF_SURE}" for doubt in doubts] if self.config.data.check_plausibility else []
        )
        if left_out:
            more = f" and {len(left_out) - 30} more" if len(left_out) > 30 else ""
            description["notes"].append(f"Not in the chosen list, and left out: {', '.join(left_out[:30])}{more}.")
        description["notes"] += usable_subpopulations(self.config.subpopulations, self.problem.catalogue.grid)[1]
        return description

    def _too_many_dropped(self) -> list[str]:
        """The injections cannot know of events that were left out, so the rate falls by their share."""
        kept, readers = len(self.problem.catalogue.events.names), self.sources.dropped if self.sources else []
        most = max(kept * _MOST_DROPPED / (1 - _MOST_DROPPED), 2)
        if len(readers) <= most or (dropped := sum(map_threads(self._is_inside, readers))) <= most:
            return []
        return [
            f"{dropped} events inside the grid are left out, and {kept} are kept, but the injections stand for "
            f"them all. So the rate will be {dropped / (dropped + kept):.0%} too low. Keep those events, or cut the "
            "injections alike with data.runs, a threshold or the grid."
        ]

    def _is_inside(self, read: Callable[[], list[Event]]) -> bool:
        try:
            return any(self.problem.catalogue.support.contains(event.load()).mean() > 0.5 for event in read())
        except InputError:  # perhaps that is why it was left out
            return True

    def checksums(self) -> dict[str, str]:
        """The SHA-256 of each input file."""
        return dict(zip(map(str, self.files), map_threads(sha256, self.files), strict=True))


def affordable(grid: Grid, config: Config) -> Grid:
    if grid.size <= _ALWAYS_AFFORDABLE:
        return grid
    spare = total_memory() / (chain_processes(config) + 1) - _BYTES_PER_PROCESS
    limit = int(min(MAX_BINS, max(spare / _BYTES_PER_BIN, _ALWAYS_AFFORDABLE)))
    if grid.size > limit:
        reason = "the limit" if limit == MAX_BINS else f"the limit for this machine's {total_memory() / 1e9:.0f} GB"
        raise InputError(
            f"[grid] has {' x '.join(map(str, grid.shape))} = {grid.size:,} bins, too many for memory: "
            f"{reason} is {limit:,}. Use fewer bins or fewer axes."
        )
    return grid
