"""Where merging black holes come from.

`fit` reconstructs the merger rate from a catalogue, and `open_result` opens what it wrote; a result's
`population` answers questions. `inspect` checks inputs, and `write_mock` makes some with a known truth.
`check` and `significance` ask whether a feature is real. `fit_hosts` and `forecast_hosts` ask which galaxies host them.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gwcensus.data.skymaps import read_skymap
    from gwcensus.data.synthesis import read_channels
    from gwcensus.population.channels import ChannelComparison
    from gwcensus.population.queries import Population
    from gwcensus.population.result import Result, open_result
    from gwcensus.population.shapes import credible_band, fractional_uncertainty, js_divergence, js_noise
    from gwcensus.runtime.errors import GwcensusError, InputError
    from gwcensus.workflows.calibrate import calibrate
    from gwcensus.workflows.check import check
    from gwcensus.workflows.compare import compare, compare_channels
    from gwcensus.workflows.compare_models import compare_models
    from gwcensus.workflows.download import download
    from gwcensus.workflows.export import export
    from gwcensus.workflows.fit import fit
    from gwcensus.workflows.hosts_fit import fit_hosts
    from gwcensus.workflows.hosts_forecast import forecast_hosts
    from gwcensus.workflows.inspect import inspect
    from gwcensus.workflows.localize import localize
    from gwcensus.workflows.report import write_report
    from gwcensus.workflows.significance import significance
    from gwcensus.workflows.simulate import write_mock
    from gwcensus.workflows.study_folder import Study, open_study
    from gwcensus.workflows.sweep import sweep

__version__ = "0.2.0"
__all__ = [
    "ChannelComparison",
    "GwcensusError",
    "InputError",
    "Population",
    "Result",
    "Study",
    "calibrate",
    "check",
    "compare",
    "compare_channels",
    "compare_models",
    "credible_band",
    "download",
    "export",
    "fit",
    "fit_hosts",
    "forecast_hosts",
    "fractional_uncertainty",
    "inspect",
    "js_divergence",
    "js_noise",
    "localize",
    "open_result",
    "open_study",
    "read_channels",
    "read_skymap",
    "significance",
    "sweep",
    "write_mock",
    "write_report",
]

# Imported on first use, so that the command line starts at once.
_HOMES = {
    "ChannelComparison": "population.channels",
    "GwcensusError": "runtime.errors",
    "InputError": "runtime.errors",
    "Population": "population.queries",
    "Result": "population.result",
    "Study": "workflows.study_folder",
    "calibrate": "workflows.calibrate",
    "check": "workflows.check",
    "compare": "workflows.compare",
    "compare_channels": "workflows.compare",
    "compare_models": "workflows.compare_models",
    "credible_band": "population.shapes",
    "download": "workflows.download",
    "export": "workflows.export",
    "fit": "workflows.fit",
    "fit_hosts": "workflows.hosts_fit",
    "forecast_hosts": "workflows.hosts_forecast",
    "fractional_uncertainty": "population.shapes",
    "inspect": "workflows.inspect",
    "js_divergence": "population.shapes",
    "js_noise": "population.shapes",
    "localize": "workflows.localize",
    "open_result": "population.result",
    "open_study": "workflows.study_folder",
    "read_channels": "data.synthesis",
    "read_skymap": "data.skymaps",
    "significance": "workflows.significance",
    "sweep": "workflows.sweep",
    "write_mock": "workflows.simulate",
    "write_report": "workflows.report",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gwcensus' has no attribute {name!r}")
    return getattr(import_module(f"gwcensus.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
