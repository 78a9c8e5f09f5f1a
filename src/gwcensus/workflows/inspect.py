"""Read and bin the inputs, and say what would spoil a fit."""

from collections.abc import Mapping
from typing import Any

from gwcensus.config.files import ConfigSource, load_config
from gwcensus.population.input_summary import variance_outlook
from gwcensus.workflows.analysis import Analysis
from gwcensus.workflows.sources import EventsSource, InjectionsSource


def inspect(
    config: ConfigSource = None,
    *,
    events: EventsSource = None,
    injections: InjectionsSource = None,
    grid: Mapping[str, Any] | None = None,
    as_published: bool = False,
) -> dict[str, Any]:
    """What `gwcensus inspect --json` prints. The arguments are those of `fit`."""
    own_data = events is not None or injections is not None
    analysis = Analysis.read(
        load_config(config, grid=grid, own_data=own_data, as_published=as_published), events, injections
    )
    description, (catalogue, _, model) = analysis.describe(), analysis.problem
    description["rough_variance"], warnings = variance_outlook(catalogue, model)
    description["notes"] += warnings
    return description
