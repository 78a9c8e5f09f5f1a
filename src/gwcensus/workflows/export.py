"""Write a finished fit in formats that other programs read."""

import math
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from gwcensus.data.exports import RateGrid, csv_text, write_popsummary
from gwcensus.population.grid import subdivided
from gwcensus.population.headlines import headlines
from gwcensus.population.rates import RATE_UNITS
from gwcensus.population.region import parameter_edges
from gwcensus.population.result import Result, as_result
from gwcensus.population.summary import quantiles
from gwcensus.runtime.files import write_text
from gwcensus.workflows.views import view_folder

# Readers of this format take the nearest point of a curve, or sum it by the trapezium rule, so the points are close.
_CURVE_POINTS, _REDSHIFT_POINTS = 300, 1000


def export(fit: Result | str | Path, *, out: str | Path | None = None) -> list[Path]:
    """Write popsummary.h5 and CSV tables in `out`, or else in export/ of the fit's folder."""
    result = as_result(fit)
    summary = result.summary
    names = [*summary["hyperparameters"], "rate", "expected_detections"]
    draws = result.posterior[names].to_dataframe(["chain", "draw"])
    if "kappa" not in names:
        draws["kappa"] = result.population.kappa
    events = pd.DataFrame(summary["per_event"]).rename(columns={"name": "event"})
    numbers = headlines(result.whole_and_subpopulations)
    tables = {
        "hyperparameters": draws.reset_index(),
        "marginals": pd.concat(
            pd.DataFrame(
                {"axis": axis, "low": m["edges"][:-1], "high": m["edges"][1:], **{k: m[k] for k in summary["rate"]}}
            )
            for axis, m in summary["marginals"].items()
        ),
        "subpopulations": pd.DataFrame(
            {"subpopulation": name, "quantity": key, **quantiles(values.to_numpy())}
            for name, own in numbers.items()
            for key, values in own.items()
        ),
        "events": events,
    }
    if result.has_samples and result.subpopulations:
        tables["membership"] = result.membership().reset_index(allow_duplicates=True)

    status = "binned Gaussian process" + ("" if result.trusted else ", NOT TO BE TRUSTED")
    metadata = {
        "hyperparameter_units": [f"{RATE_UNITS} at z = 0" if name == "rate" else "" for name in draws],
        "model_names": [f"gwcensus {status}"],
        "events": list(events["event"]),
        "event_waveforms": list(events["label"]),
    }
    files = ["popsummary.h5", *(f"{name}.csv" for name in tables)]
    with view_folder(result, "export", out or result.path.parent / "export", files) as folder:
        write_popsummary(folder.staging / "popsummary.h5", draws, _rate_grids(result), metadata)
        for name, table in tables.items():
            write_text(folder.staging / f"{name}.csv", csv_text(table))
    return [folder.path / name for name in files]


def _rate_grids(result: Result) -> dict[str, RateGrid]:
    """Rate densities at z = 0 for each parameter and each pair of axes, and the rate against redshift."""
    population, edges, grids = result.population, parameter_edges(result.support.grid), {}
    pairs = combinations([axis for axis in population.axes if axis in edges], 2)
    for axes in (*((name,) for name in edges), *pairs):
        bins = {axis: edges[axis] for axis in axes}
        if len(axes) == 1 and axes[0] in population.axes:
            bins = {axes[0]: subdivided(axes[0], edges[axes[0]], math.ceil(_CURVE_POINTS / (len(edges[axes[0]]) - 1)))}
        density = population.density(*axes, edges=bins)
        positions = np.array(np.meshgrid(*(density[axis] for axis in axes), indexing="ij")).reshape(len(axes), -1)
        attributes = {
            "units": f"{RATE_UNITS} at z = 0, per unit of each parameter",
            **{f"{axis}_edges": values for axis, values in bins.items()},
        }
        grids["_and_".join(axes)] = RateGrid(
            list(axes), positions, density.to_numpy().reshape(-1, positions.shape[1]), attributes
        )
    redshifts = np.linspace(0, min(result.support.edges("redshift")[-1], 3), _REDSHIFT_POINTS)
    rates = population.rates_at(redshifts).reshape(-1, len(redshifts))
    return grids | {"redshift": RateGrid(["redshift"], redshifts[None], rates, {"units": RATE_UNITS})}
