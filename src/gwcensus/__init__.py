"""Where merging black holes come from.

`fit` reconstructs the merger rate from a catalogue, and `open_result` opens what it wrote; a result's
`population` answers questions. `inspect` checks inputs, and `write_mock` makes some with a known truth.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gwcensus.data.samples import Events, Injections
    from gwcensus.population.queries import Population
    from gwcensus.population.result import Result, open_result
    from gwcensus.runtime.errors import GwcensusError, InputError
    from gwcensus.workflows.fit import fit
    from gwcensus.workflows.inspect import inspect
    from gwcensus.workflows.simulate import write_mock

__version__ = "0.1.0"
__all__ = [
    "Events",
    "GwcensusError",
    "Injections",
    "InputError",
    "Population",
    "Result",
    "fit",
    "inspect",
    "open_result",
    "write_mock",
]

# Imported on first use, so that the command line starts at once.
_HOMES = {
    "Events": "data.samples",
    "GwcensusError": "runtime.errors",
    "Injections": "data.samples",
    "InputError": "runtime.errors",
    "Population": "population.queries",
    "Result": "population.result",
    "fit": "workflows.fit",
    "inspect": "workflows.inspect",
    "open_result": "population.result",
    "write_mock": "workflows.simulate",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gwcensus' has no attribute {name!r}")
    return getattr(import_module(f"gwcensus.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
