"""What a fit's page says."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from gwcensus.population.headlines import headlines, ours_beside
from gwcensus.population.result import Result
from gwcensus.population.subpopulations import PUBLISHED
from gwcensus.population.summary import quantiles
from gwcensus.report import terminal
from gwcensus.report.html import encoded

_EXPLORER_DRAWS, _EXPLORER_VALUES = 400, 500_000
_MEDIANS = ("mass_1", "mass_ratio", "chi_eff")


def _interval(draws: xr.DataArray | None) -> str:
    return "not on this grid" if draws is None else terminal.interval(quantiles(draws.to_numpy()))


def _explorer(result: Result) -> dict[str, Any] | None:
    """The rate in each (mass bin, other bin), for some draws, as little-endian single-precision numbers."""
    population, grid = result.population, result.support.grid
    others = [axis for axis in grid.axes if axis not in ("mass_1", "redshift")]
    if "mass_1" not in grid.axes or not others:
        return None
    rates = {axis: population.rates("mass_1", axis).to_numpy() for axis in others}
    rates = {axis: values.reshape(-1, *values.shape[2:]) for axis, values in rates.items()}
    count = min(_EXPLORER_DRAWS, max(_EXPLORER_VALUES // sum(values[0].size for values in rates.values()), 20))
    chosen = np.linspace(0, len(rates[others[0]]) - 1, count).astype(int)
    axes = [
        {"name": a, "edges": grid.edges[a].tolist(), "rates": encoded(rates[a][chosen].astype("<f4").tobytes())}
        for a in others
    ]
    return {"masses": grid.edges["mass_1"].tolist(), "draws": count, "axes": axes}


def _checks(summary: Mapping[str, Any]) -> list[tuple[str, bool, str]]:
    """Each question, whether the answer is the comfortable one, and the answer."""
    d, test = summary["diagnostics"], summary["selection"]["test"]
    chains = f"{'Yes' if summary['converged'] else 'No'}: ESS {d['min_ess_bulk']:.0f}, R-hat {d['max_rhat']:.3f}"
    cut = f"{'Yes' if d['variance_binds'] else 'No'}: {terminal.fit_rows(summary)['Variance of ln L']}"
    selection = f"{'Yes' if test else 'Not fitted'}: {terminal.input_rows(summary)['Selection']}"
    return [
        ("Converged?", summary["converged"], chains),
        ("Does the variance cut bind?", not d["variance_binds"], cut),
        ("Does the selection fit hold?", bool(test), selection),
    ]


def page_content(result: Result) -> dict[str, Any]:
    """Everything on the page but the figures."""
    population, parts = result.population, result.subpopulations
    numbers = headlines(result.whole_and_subpopulations)
    redshifts = [z for z in (0, 0.2) if z <= result.support.edges("redshift")[-1]]
    informed = result.informed_events.table(parts, _MEDIANS) if result.has_samples else None
    return {
        "summary": result.summary,
        "checks": _checks(result.summary),
        "rates": {f"Rate at z = {z:g}": f"{_interval(population.rate(z))} Gpc^-3 yr^-1" for z in redshifts},
        "published": [(p, _interval(ours_beside(p, population))) for p in PUBLISHED.get(str(result.config.paper), [])],
        "explorer": _explorer(result),
        "subpopulations": {
            name: {key: _interval(draws) for key, draws in own.items()} for name, own in numbers.items()
        },
        "boxes": result.config.subpopulations,
        "informed": informed,
        "configuration": result.attributes["configuration"],
        "versions": json.loads(result.attributes["versions"]),
        "checksums": json.loads(result.attributes["input_checksums"]),
    }
