"""Set fits beside each other, or beside simulated formation channels."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from gwcensus.config.schema import WHOLE_POPULATION
from gwcensus.data.exports import csv_text
from gwcensus.data.synthesis import Channel
from gwcensus.population.channels import ChannelComparison
from gwcensus.population.headlines import headlines
from gwcensus.population.queries import Population
from gwcensus.population.result import Result, as_result
from gwcensus.population.summary import quantiles
from gwcensus.report import overlays
from gwcensus.report.images import save_figure
from gwcensus.runtime.errors import InputError
from gwcensus.runtime.files import user_path, write_text
from gwcensus.runtime.output.view_folder import ViewFolder
from gwcensus.workflows.views import mark_as_derived, view_folder

Fit = Result | str | Path
COMPARISON_FILE = "comparison.csv"


def comparable(results: Sequence[Result]) -> dict[str, dict[str, Population]]:
    """By fit, the whole and the first fit's subpopulations, each held to the ranges that all the grids cover."""
    supports = [result.support for result in results]
    shared = [a for a in results[0].population.parameters if all(a in r.population.parameters for r in results)]
    box = {}
    for axis in shared:
        own = [support.grid.edges[axis][[0, -1]] for support in supports if axis in support.grid.axes]
        if axis == "mass_2":
            own += [np.array([support.min_secondary_mass, np.inf]) for support in supports]
        if own:
            box[axis] = (max(low for low, _ in own), min(high for _, high in own))
    folders = [result.path.parent for result in results]
    root = os.path.commonpath([folder.parent for folder in folders])
    parts = {str(f.relative_to(root)): r.population.where(**box) for f, r in zip(folders, results, strict=True)}
    variants = {name: {WHOLE_POPULATION: whole, **results[0].subpopulations_of(whole)} for name, whole in parts.items()}
    names = [name for name in next(iter(variants.values())) if all(name in own for own in variants.values())]
    return {fit: {name: own[name] for name in names} for fit, own in variants.items()}


def compare(fits: Sequence[Fit], *, out: str | Path | None = None) -> pd.DataFrame:
    """Each headline number in each fit, and its `shift` from the first fit in units of that fit's uncertainty.

    With `out`, the table and the overlay figures are written there.
    """
    results = [as_result(fit) for fit in fits]
    if len({result.path.resolve() for result in results}) < max(len(results), 2):
        raise InputError("give two or more different fits to compare.")
    variants, rows = comparable(results), []
    numbers = {fit: headlines(parts) for fit, parts in variants.items()}
    for name, own in next(iter(numbers.values())).items():
        for key, reference in own.items():
            low, centre, high = np.quantile(reference, [0.1587, 0.5, 0.8413])
            for result, (fit, theirs) in zip(results, numbers.items(), strict=True):
                if key in theirs[name]:
                    values = quantiles(theirs[name][key].to_numpy())
                    shift = (values["p50"] - centre) / ((high - low) / 2) if high - low > 1e-6 * abs(centre) else 0.0
                    rows.append(
                        {
                            "selection": name,
                            "quantity": key,
                            "fit": fit,
                            **values,
                            "shift": shift,
                            "trusted": result.trusted,
                        }
                    )
    table = pd.DataFrame(rows)
    if out is not None:
        # In one of the fits' own folders, the comparison belongs to that fit, and goes when it is replaced.
        homes = {result.path.parent.resolve(): result.attributes["analysis"] for result in results}
        folder = ViewFolder(
            out,
            "compare",
            homes.get(user_path(out).resolve(), ""),
            [path for result in results for path in result.input_files],
        )
        with folder.claimed([COMPARISON_FILE]):
            for result in results:
                mark_as_derived(result, folder)
            stage_comparison(folder.staging, table, variants, all(result.trusted for result in results))
    return table


def stage_comparison(
    folder: Path, table: pd.DataFrame, variants: Mapping[str, Mapping[str, Population]], trusted: bool
) -> None:
    """Write a comparison's table and overlay figures in a staging folder."""
    write_text(folder / COMPARISON_FILE, csv_text(table))
    save_figure(overlays.variant_marginals(variants, trusted=trusted), folder / "marginals")
    for pair in overlays.variant_pairs(variants):
        save_figure(overlays.variant_planes(variants, pair, trusted=trusted), folder / "-".join(pair))


def compare_channels(
    fit: Fit,
    channels: Mapping[str, Channel],
    parts: Mapping[str, Population] | None = None,
    *,
    out: str | Path | None = None,
) -> pd.DataFrame:
    """For each selection and channel: their consistency, and the bounds on the channel's rate that hold.

    `parts` defaults to the whole population and the named subpopulations. With `out`, the table and the
    overlay figure are written there.
    """
    result, rows = as_result(fit), []
    parts = parts or result.whole_and_subpopulations
    for name, part in parts.items():
        for variant, channel in channels.items():
            comparison = ChannelComparison(part, channel)
            row: dict[str, object] = {
                "selection": name,
                "channel": variant,
                "share_supported": comparison.share_supported,
            }
            row["share_selected"] = comparison.share_selected
            if comparison.share_selected:
                measures = comparison.consistency()
                row |= measures.pop("all") | {f"p_{axis}": own["p"] for axis, own in measures.items()}
                row["rejected"] = comparison.rejected
                for bound in (comparison.rate_bound(), comparison.largest_rate()):
                    values = bound.to_numpy() if np.isfinite(bound).all() else np.full(bound.shape, np.nan)
                    row |= {f"{bound.name}_{key}": value for key, value in quantiles(values).items()}
            rows.append(row)
    table = pd.DataFrame(rows)
    if out is not None:
        inputs = [channel.file for channel in channels.values() if channel.file]
        with view_folder(result, "channels", out, ["channels.csv"], inputs) as folder:
            write_text(folder.staging / "channels.csv", csv_text(table))
            save_figure(overlays.channels(result, channels, parts), folder.staging / "channels")
    return table
