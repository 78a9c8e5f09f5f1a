"""Test the whole analysis on mocks with known truth."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from gwcensus.config.files import ConfigSource, files_named, load_config, to_toml
from gwcensus.config.schema import Config, DataConfig
from gwcensus.population.grid import Grid
from gwcensus.population.prior import Prior
from gwcensus.population.summary import quantiles
from gwcensus.report import study_figures, study_text
from gwcensus.report.progress import task_progress
from gwcensus.runtime.errors import InputError, suggest
from gwcensus.runtime.files import digest, sha256, user_path
from gwcensus.simulate.catalogue import KAPPA
from gwcensus.simulate.injections import MAX_REDSHIFT
from gwcensus.simulate.populations import BUILT_IN, named_population
from gwcensus.studies import calibration, rank_tests
from gwcensus.studies.engine import Outcomes, run_tasks
from gwcensus.workflows.analysis import affordable
from gwcensus.workflows.pool import ClusterSource, require_counts, study_pool
from gwcensus.workflows.study_folder import Study, study_folder

CALIBRATION_PRIOR = {"expected_detections": {"median": 100, "log_sd": 0.3}, "amplitude": {"median": 3, "log_sd": 0.2}}
_PRIOR_SIZES = {"samples": 20_000, "injections": 2_000_000}
_FIXED_SIZES = {"events": 150, "samples": 6000, "injections": 500_000}
_COVERAGE, _POPULATED = (0.85, 0.95), 1e-3


def calibrate(
    config: ConfigSource = None,
    *,
    out: str | Path,
    mocks: int = 200,
    population: str | Path | None = None,
    events: int | None = None,
    samples: int | None = None,
    injections: int | None = None,
    fault: str | None = None,
    seed: int = 0,
    scheduler: str | None = None,
    workers: int | None = None,
    cluster: ClusterSource = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Study:
    """Simulation-based calibration on a configuration's grid or, with `population`, coverage at that fixed truth.

    The configuration's data are not used. `fault` plants an error, "jacobian" or "selection", which should be caught.
    """
    given = {"events": events, "samples": samples, "injections": injections}
    sizes = (_PRIOR_SIZES if population is None else _FIXED_SIZES) | {k: v for k, v in given.items() if v is not None}
    require_counts(seed, mocks=mocks, **sizes)
    if fault is not None and fault not in calibration.FAULTS:
        raise InputError(f"there is no fault {fault!r}. {suggest(fault, calibration.FAULTS)}")
    if (fault and population) or (events and not population):
        raise InputError("--events goes with --population, and --fault without it.")
    settings = _settings(load_config(config or "calibration-3d"), from_prior=population is None)
    assert settings.grid
    grid = affordable(Grid.from_config(settings.grid), settings)
    prior, text = (
        Prior.build(grid, settings.prior, settings.model),
        to_toml(settings.model_copy(update={"cluster": None})),
    )
    truth, notes = "the prior", list[str]()
    if population is not None:
        named_population(
            truth := str(population) if population in BUILT_IN else str(user_path(population).absolute()), notes
        )
    identity = [
        text,
        repr((sizes, fault, seed)),
        sha256(Path(truth)) if population and truth not in BUILT_IN else truth,
    ]
    with (
        study_pool(cluster or settings.cluster, scheduler, workers) as pool,
        study_folder(out, "calibrate", digest(identity), overwrite, files_named([config, population])) as folder,
    ):
        tasks: Mapping[str, Any]
        fitter: calibration.PriorCalibration | calibration.FixedCalibration
        if population is None:
            fitter = calibration.PriorCalibration(grid, prior, settings.model, fault, seed, **sizes)
            tasks = {f"mock-{number}": number for number in range(mocks)}
        else:
            fitter = calibration.FixedCalibration(grid, prior, settings.model, truth, sizes, seed)
            tasks = {f"mock-{k}-{kind}": (k, kind) for k in range(mocks) for kind in calibration.SELECTIONS}
        with task_progress("mocks", progress) as watch:
            found = run_tasks(pool, fitter, tasks, folder, watch)
        data = _dataset(found)
        summary = {"truth": truth, "mocks": mocks, "fault": fault, **sizes, **study_text.fit_health(found)}
        summary["variance"] = quantiles(data["variance"].to_numpy()[None])
        summary |= _ranks(data) if population is None else _coverage(data, grid)
        summary |= study_text.calibration_statements(summary)
        summary["notes"] += notes
        content = study_text.calibration_page(summary) | {"configuration": text}
        return folder.write(summary, {"mocks": data}, content, study_figures.calibration_gallery(data, summary, grid))


def _settings(config: Config, from_prior: bool) -> Config:
    if config.grid is None:
        raise InputError("a calibration needs a [grid], not binned data.")
    axes, settings = config.grid.axes, config.model_dump(exclude_unset=True, exclude_none=True)
    if "mass_1" not in axes or ("chi_p" in axes and "chi_eff" not in axes):
        raise InputError("a calibration needs mass_1 as an axis, and chi_eff if chi_p is one.")
    if from_prior and config.model.kappa == "infer":
        raise InputError("a calibration needs a fixed kappa.")
    if config.model.max_redshift > MAX_REDSHIFT:
        raise InputError(f"the mock detector's injections stop at z = {MAX_REDSHIFT}. Lower model.max_redshift.")
    if from_prior:
        own = {k: v for k, v in settings.get("prior", {}).items() if not k.startswith(("mean_", "amplitude_"))}
        settings |= {"prior": CALIBRATION_PRIOR | own, "model": settings.get("model", {}) | {"max_variance": np.inf}}
    else:
        settings |= {"model": settings.get("model", {}) | {"kappa": KAPPA}}
    return load_config(settings | {"data": DataConfig(), "subpopulations": {}})


def _dataset(found: Outcomes) -> xr.Dataset:
    first, by_quantity = next(iter(found.finished.values())), ("mock", "quantity")
    shapes = {"truth": by_quantity, "rank": by_quantity, "share_below": by_quantity, "selection": ("mock",)}
    shapes |= {"quantiles": (*by_quantity, "level")}
    variables = {name: (dimensions, found.stacked(name)) for name, dimensions in shapes.items() if name in first}
    data = xr.Dataset(variables, {"quantity": first["quantity"], "level": [0.05, 0.5, 0.95]}).merge(found.health())
    low, high = (data["quantiles"].isel(level=end, drop=True) for end in (0, -1))
    return data.assign(covered=(low <= data["truth"]) & (data["truth"] <= high))


def _ranks(data: xr.Dataset) -> dict[str, Any]:
    names, covered = data["quantity"].to_numpy().tolist(), data["covered"].to_numpy().mean(axis=0)
    p = rank_tests.uniformity(data["rank"].to_numpy(), calibration.RANKED_DRAWS + 1)
    corrected, pooled = float(min(p.min() * len(p), 1)), float(covered[[" bin " in name for name in names]].mean())
    return {
        "p": corrected,
        "coverage": pooled,
        "ranks_pass": corrected >= rank_tests.LEVEL,
        "passed": corrected >= rank_tests.LEVEL and _COVERAGE[0] <= pooled <= _COVERAGE[1],
        "quantities": {
            name: {"p": float(a), "coverage": float(b)} for name, a, b in zip(names, p, covered, strict=True)
        },
    }


def _coverage(data: xr.Dataset, grid: Grid) -> dict[str, Any]:
    """Bias is the median, over mocks, of the log of the posterior median over the truth."""
    truth, bins = data["truth"].to_numpy().mean(axis=0), list[dict[str, Any]]()
    names = [name.split(" bin ") for name in data["quantity"].to_numpy().tolist()]
    total = sum(rate for rate, (axis, _) in zip(truth, names, strict=True) if axis == names[0][0])
    kinds = {str(kind): own for kind, own in data.groupby("selection")}
    for column, (axis, index) in enumerate(names):
        if truth[column] >= _POPULATED * total:
            low, high = grid.edges[axis][int(index) : int(index) + 2].tolist()
            bins.append({"axis": axis, "low": low, "high": high, "truth": float(truth[column])})
            for kind, every in kinds.items():
                own = every.isel(quantity=column)
                bias = np.median(np.log(own["quantiles"].sel(level=0.5) / own["truth"] + 1e-300))
                bins[-1][kind] = {"coverage": float(own["covered"].mean()), "log_bias": float(bias)}
    return {"bins": bins, "coverage": {kind: float(np.mean([row[kind]["coverage"] for row in bins])) for kind in kinds}}
