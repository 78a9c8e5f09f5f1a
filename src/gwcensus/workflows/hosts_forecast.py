"""Forecast how many events will tell the hosts apart."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gwcensus.config.files import files_named, load_as
from gwcensus.config.hosts import DEFAULT_FORECAST, HostsConfig
from gwcensus.data.column_names import standardised
from gwcensus.data.localizations import Ellipses
from gwcensus.hosts.distances import SHELLS, shell_of
from gwcensus.hosts.footprints import ellipse_footprints, paint
from gwcensus.hosts.sky import observe
from gwcensus.physics.cosmology import named_cosmology
from gwcensus.physics.sphere import order_of, regrade
from gwcensus.report import hosts_figures, hosts_text
from gwcensus.report.progress import task_progress
from gwcensus.runtime.errors import InputError
from gwcensus.runtime.files import digest
from gwcensus.simulate.sky import simulate_tracers
from gwcensus.studies.engine import run_tasks
from gwcensus.studies.forecast import Forecaster
from gwcensus.studies.forecast_data import example_dataset, realisations_dataset
from gwcensus.studies.forecast_summary import describe_forecast
from gwcensus.workflows import tracers as setup
from gwcensus.workflows.localize import draw_population, localized
from gwcensus.workflows.pool import study_pool
from gwcensus.workflows.study_folder import Study, study_folder

_BINARIES, _MOST_BINARIES, _DETECTIONS, _LEAST_DETECTIONS = 30_000, 600_000, 10_000, 200
_SECTIONS = "tracers", "network", "population", "spectrum", "model"
_EVENTS_PER_TASK, _SHOWN = 50_000, 100


def forecast_hosts(
    config: setup.HostsSource | None = None,
    *,
    out: str | Path,
    seed: int | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Study:
    """Run the realisations that the folder `out` lacks, and write the answer and its report there.

    `config` is a TOML file or a mapping. If it names no tracer, they are simulated.
    """
    settings, notes = _settings(config, seed), list[str]()
    plan = settings.forecast
    step = int(np.clip(_EVENTS_PER_TASK // max(plan.events), 1, 10))
    batches = (range(first, min(first + step, plan.realisations)) for first in range(0, plan.realisations, step))
    tasks = {f"{batch.start}-{batch.stop}": batch for batch in batches}
    with study_pool(settings.cluster, scheduler, workers) as pool:
        forecaster, description, fingerprint = _prepare(settings, notes)
        with study_folder(out, "hosts forecast", fingerprint, overwrite, files_named([config, settings])) as folder:
            with task_progress("batches of realisations", progress) as watch:
                outcomes = run_tasks(pool, forecaster, tasks, folder, watch)
            runs = realisations_dataset(forecaster, list(outcomes.finished.values()))
            summary = describe_forecast(runs) | description | {"failed": outcomes.failed}
            summary |= hosts_text.forecast_statements(summary, notes)
            groups = {
                "realisations": runs,
                "example": example_dataset(forecaster),
                "spectra": forecaster.bands.dataset(),
            }
            shown = forecaster.ellipses(forecaster.models[0], 0, _SHOWN, np.random.default_rng(plan.seed))
            on_sky = paint(ellipse_footprints(shown), hosts_figures.MAP_ORDER)
            gallery = hosts_figures.forecast_gallery(forecaster.bands.sky, on_sky, groups, summary)
            text = setup.configuration_text(settings, *_SECTIONS, "forecast")
            return folder.write(summary, groups, hosts_text.forecast_page(summary) | {"configuration": text}, gallery)


def _prepare(settings: HostsConfig, notes: list[str]) -> tuple[Forecaster, dict[str, Any], str]:
    """Also what the summary says of the set-up, and its fingerprint."""
    plan = settings.forecast
    wanted = {name: own.simulated for name, own in settings.tracers.items() if own.simulated}
    simulated = simulate_tracers(wanted, np.random.default_rng([plan.seed, 0, 4, 1])) if wanted else {}
    tracers = {
        name: setup.read_tracer(name, own, notes, simulated[name][0] if own.simulated else None)
        for name, own in settings.tracers.items()
    }
    edges, found = setup.spectrum_edges(settings, tracers), _detections(settings)
    kept = found[found["kept"]]
    notes += found.attrs["notes"] if settings.population.table else []
    shells = np.bincount(shell_of(kept["true_luminosity_distance"].to_numpy()), minlength=len(SHELLS)) / len(kept)
    detected = shells, named_cosmology(settings.model.cosmology)
    sky = observe(tracers, int(edges[-1]) - 1, notes, detected)
    detections = Ellipses.from_degrees({**kept, "ra_deg": kept["true_ra_deg"], "dec_deg": kept["true_dec_deg"]})
    densities = {name: regrade(density, order_of(sky.mask)) for name, (_, density) in simulated.items()}
    forecaster = Forecaster(settings, sky, densities, detections, edges)
    # More realisations extend a forecast, so their number is not part of its identity.
    identity = [setup.configuration_text(settings, *_SECTIONS), plan.model_dump_json(exclude={"realisations"})]
    fingerprint = digest([*identity, *setup.tracer_arrays(tracers), np.round(np.log(detections.major), 2)])
    return forecaster, setup.describe_sky(settings, sky, edges) | {"localization": found.attrs}, fingerprint


def _settings(config: setup.HostsSource | None, seed: int | None) -> HostsConfig:
    default = load_as(HostsConfig, DEFAULT_FORECAST)
    settings = default if config is None else load_as(HostsConfig, config)
    if "hosts" in settings.model.model_fields_set and "hosts" not in settings.forecast.model_fields_set:
        plan = settings.forecast.model_dump() | {"hosts": settings.model.hosts}
    else:
        plan = settings.forecast.model_dump()
    if partial := [name for name, own in settings.tracers.items() if own.in_catalog is not None]:
        raise InputError(f"tracers.{partial[0]}.in_catalog is for a fit. A forecast's host models are forecast.hosts.")
    forecast = load_as(HostsConfig, {"forecast": plan | ({} if seed is None else {"seed": seed})}).forecast
    return settings.model_copy(update={"tracers": settings.tracers or default.tracers, "forecast": forecast})


def _detections(config: HostsConfig) -> pd.DataFrame:
    """Enough isotropic binaries that their detections show the network's pattern and its spread of areas."""
    count = _BINARIES
    for _ in range(2):
        rng = np.random.default_rng([config.forecast.seed, 0, 5, 1])
        drawn = standardised(draw_population(config, count, rng), "population")
        table = drawn.without("ra", "dec", "ra_deg", "dec_deg", "gmst", "geocent_time")
        found = localized(table, str(config.population.table or "population"), config, rng)
        if (kept := found.attrs["kept"]) >= _DETECTIONS or not kept:
            break
        count = min(count * _DETECTIONS // kept + 1, _MOST_BINARIES)
    if kept < _LEAST_DETECTIONS:
        raise InputError(
            f"network: only {kept} of {len(found):,} binaries pass the cuts, and {found.attrs['singular']:,} cannot be "
            "localised. Loosen the cuts or lower population.max_redshift; an ellipse needs detectors at three sites."
        )
    return found
