"""The headline numbers of a population and its subpopulations, as draws by name."""

from collections.abc import Mapping

import xarray as xr

from gwcensus.population.queries import Population
from gwcensus.population.subpopulations import Published
from gwcensus.runtime.errors import InputError

FRACTIONS = {"chi_eff < 0": {"chi_eff": (-1.0, 0.0)}, "q > 0.7": {"mass_ratio": (0.7, 1.0)}}


def usable_fractions(population: Population) -> dict[str, dict[str, tuple[float, float]]]:
    usable = {}
    for name, box in FRACTIONS.items():
        try:
            population.where(**box)
        except InputError:
            continue
        usable[name] = box
    return usable


def headlines(parts: Mapping[str, Population]) -> dict[str, dict[str, xr.DataArray]]:
    numbers = {}
    for name, part in parts.items():
        own = numbers[name] = {"rate": part.rate()}
        own |= {f"share with {label}": part.fraction(**box) for label, box in usable_fractions(part).items()}
        own |= {f"mean {axis}": part.mean(axis) for axis in ("chi_eff", "chi_p") if axis in part.axes}
        if {"mass_ratio", "chi_eff"} <= set(part.parameters):
            own["q-chi_eff correlation"] = part.correlation("mass_ratio", "chi_eff")
    return numbers


def ours_beside(published: Published, population: Population) -> xr.DataArray | None:
    """None if this grid cannot express it."""
    try:
        part = population.where(**published.where)
        return 100 * part.fraction(**published.part) if published.part else part.rate()
    except InputError:
        return None
