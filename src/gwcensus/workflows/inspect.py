"""Read and bin the inputs, and say what would spoil a fit."""

from collections.abc import Mapping
from typing import Any

from gwcensus.config.files import ConfigSource, load_config
from gwcensus.population.input_summary import describe_inputs, variance_outlook
from gwcensus.workflows.analysis import Analysis, EventsSource, InjectionsSource


def inspect(
    config: ConfigSource = None,
    *,
    events: EventsSource = None,
    injections: InjectionsSource = None,
    grid: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """What `gwcensus inspect --json` prints. The arguments are those of `fit`."""
    settings = load_config(config, grid=grid, own_data=events is not None or injections is not None)
    catalogue, _, model = Analysis.read(settings, events, injections).problem()
    description = describe_inputs(catalogue, model)
    description["rough_variance"], warnings = variance_outlook(catalogue, model)
    description["notes"] += warnings
    return description
