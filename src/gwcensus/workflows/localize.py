"""Localise binaries with a network of detectors."""

from collections.abc import Mapping
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gwcensus.config.files import files_named, load_as
from gwcensus.config.hosts import MAX_EVENTS, HostsConfig, NetworkConfig
from gwcensus.data.binaries import complete_binaries
from gwcensus.data.column_names import Table, standardised
from gwcensus.data.exports import csv_text
from gwcensus.data.localizations import Ellipses
from gwcensus.data.tables import read_table
from gwcensus.hosts.fisher import fisher_localizations
from gwcensus.hosts.network import Network
from gwcensus.physics.cosmology import named_cosmology
from gwcensus.runtime.errors import InputError, suggest
from gwcensus.runtime.files import digest, user_path, write_text

_DEFAULT_EVENTS = 10_000


def localize(
    config: str | Path | Mapping[str, Any] | HostsConfig | None = None,
    *,
    binaries: str | Path | Table | None = None,
    events: int | None = None,
    seed: int | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """One row for each binary: its SNRs, sky ellipse and distance error, and whether the cuts keep it.

    `binaries` is a table; without one, `events` are drawn from the configuration's population. The table's `attrs`
    hold the summary. With `out`, it is written there as localizations.csv, which `fit_hosts` reads.
    """
    settings = load_as(HostsConfig, config or {})
    if (events is not None and not 1 <= events <= MAX_EVENTS) or (seed or 0) < 0:
        raise InputError(f"give from 1 to {MAX_EVENTS:,} events, and a seed that is not negative.")
    if binaries is not None and events is not None:
        raise InputError("give a table of binaries or a number of events, not both.")
    rng = np.random.default_rng(settings.forecast.seed if seed is None else seed)
    source = settings.population.table if binaries is None and events is None else binaries
    if source is None:
        name, table = "population", draw_population(settings, events or _DEFAULT_EVENTS, rng)
    elif isinstance(source, str | Path):
        name, table = str(source), read_table(user_path(source))
    else:
        name, table = "binaries", standardised(source, "binaries")
    found = localized(table, name, settings, rng)
    if out is not None:
        from gwcensus.workflows.study_folder import study_folder

        text = csv_text(found)
        inputs, names = files_named([config, settings, source]), ("localizations.csv", "summary.json")
        with study_folder(out, "hosts localize", digest([text]), overwrite, inputs, names) as folder:
            write_text(folder.staging / "localizations.csv", text)
            folder.write_summary(dict(found.attrs))
    return found


def localized(table: Table, name: str, config: HostsConfig, rng: np.random.Generator) -> pd.DataFrame:
    columns = complete_binaries(table, name, named_cosmology(config.model.cosmology), rng, notes := list[str]())
    if len(columns["ra"]) > MAX_EVENTS:
        raise InputError(f"{name}: {len(columns['ra']):,} binaries pass the limit of {MAX_EVENTS:,}. Split the table.")
    found = fisher_localizations(columns, Network(config.network))
    cuts = _cuts(found, config.network)
    found["kept"] = np.all(list(cuts.values()), axis=0)
    true = {"ra_deg": np.degrees(columns.pop("ra")), "dec_deg": np.degrees(columns.pop("dec"))}
    measured = Ellipses.from_degrees({**found, **true}).scattered(rng)
    found["position_angle_deg"] = np.degrees(measured.angle) % 180
    names = next(({"event": np.asarray(table[key])} for key in ("event", "name") if key in table), {})
    centres = {"ra_deg": np.degrees(measured.ra), "dec_deg": np.degrees(measured.dec)}
    found = pd.DataFrame({**names, **centres, **found, **{f"true_{key}": own for key, own in (true | columns).items()}})
    areas = found["area90_deg2"][found["kept"]]
    found.attrs = {
        "binaries": len(found),
        "kept": len(areas),
        "kept_share": len(areas) / len(found),
        "singular": int(found["singular"].sum()),
        "share_passing": {cut: float(passes.mean()) for cut, passes in cuts.items()},
        "area90_deg2": {f"p{level:02}": float(areas.quantile(level / 100)) for level in (5, 50, 95) if len(areas)},
        "waveform": config.network.waveform,
        "detectors": list(config.network.detectors),
        "notes": [f"{Path(name).name}: {note}" for note in notes],
    }
    return found


def _cuts(found: pd.DataFrame, network: NetworkConfig) -> dict[str, pd.Series]:
    return {
        "min_snr": found["snr"] >= network.min_snr,
        "max_snr": found["snr"] <= (network.max_snr or np.inf),
        "min_detector_snr": found[[f"snr_{name}" for name in network.detectors]].min(axis=1)
        >= network.min_detector_snr,
        "max_area": found["area90_deg2"] <= network.max_area,
    }


def draw_population(config: HostsConfig, count: int, rng: np.random.Generator) -> Table:
    population = config.population
    if population.table:
        table = read_table(population.table)
        rows = rng.integers(len(next(iter(table.values()))), size=count)
        return table.mapped(itemgetter(rows)).without("event", "name")
    if population.fit:
        return _from_fit(config, population.fit, count, rng)
    draws = {f"mass_{body}_source": rng.uniform(*population.masses, count) for body in "12"}
    draws |= {f"spin_{body}z": rng.uniform(*population.spins, count) for body in "12"}
    return draws | {"redshift": (population.max_redshift or 1) * (1 - rng.random(count))}


def _from_fit(config: HostsConfig, folder: Path, count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """From all posterior draws. Redshifts follow the fit's rate, and each redshift has its own masses and spins."""
    from gwcensus.population.result import open_result

    result, chosen = open_result(folder), config.population.subpopulation
    if chosen and chosen not in result.subpopulations:
        raise InputError(f"{folder}: it has no subpopulation {chosen!r}. {suggest(chosen, result.subpopulations)}")
    result.warn_if_untrusted()
    population, edges = result.subpopulations[chosen] if chosen else result.population, result.support.edges("redshift")
    edges = np.unique(np.minimum(edges, config.population.max_redshift or np.inf))
    middles, cosmology = (edges[1:] + edges[:-1]) / 2, named_cosmology(result.config.model.cosmology)
    grids = np.linspace(edges[:-1], edges[1:], 500, axis=1)
    kappa = float(np.median(population.kappa))
    mergers = np.array([float((population.rate(z) / (1 + z) ** population.kappa).mean()) for z in middles])
    mergers *= cosmology.mergers_between(edges, kappa)
    parts = []
    for middle, grid, own in zip(middles, grids, rng.multinomial(count, mergers / mergers.sum()), strict=True):
        draws = result.posterior.sizes["chain"] * result.posterior.sizes["draw"]
        sample = population.at(middle).sample(own // draws + 1, seed=int(rng.integers(2**31)))
        rows, below = (
            rng.permutation(sample["mass_1"].size)[:own],
            np.cumsum(cosmology.mergers_per_redshift(grid, kappa)),
        )
        part = {str(name): values.to_numpy().ravel()[rows] for name, values in sample.items()}
        parts.append(part | {"redshift": np.interp(rng.uniform(below[0], below[-1], own), below, grid)})
    order = rng.permutation(count)
    return {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}
