"""Refit under other choices, and compare."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from gwcensus.config.files import files_named, to_toml, validate
from gwcensus.population.result import RESULT_FILE, Result, as_result
from gwcensus.report import overlays
from gwcensus.report.progress import task_progress
from gwcensus.report.sweep_text import describe_sweep, sweep_page
from gwcensus.runtime.errors import InputError, UntrustedResultWarning, suggest
from gwcensus.runtime.files import digest, user_path
from gwcensus.simulate.catalogue import KAPPA
from gwcensus.studies.engine import Outcome, run_tasks, saved_outcome
from gwcensus.workflows.compare import comparable, compare, stage_comparison
from gwcensus.workflows.fit import fit as fit_population
from gwcensus.workflows.pool import ClusterSource, study_pool
from gwcensus.workflows.report import write_report
from gwcensus.workflows.simulate import write_mock
from gwcensus.workflows.study_folder import Study, study_folder
from gwcensus.workflows.variants import (
    APPENDICES,
    Variant,
    base_settings,
    other_grid,
    require_unchanged_sources,
    variants_of,
)
from gwcensus.workflows.views import mark_as_derived


@dataclass(frozen=True)
class _Refitter:
    """Workers write each fit straight into the sweep's folder, so they must see the same files."""

    base: Path
    folder: Path
    overwrite: bool

    def __call__(self, variant: Variant) -> Outcome:
        events, injections = variant.inputs(self.base)
        with warnings.catch_warnings(action="ignore", category=UntrustedResultWarning):
            own: dict[str, Any] = {
                "events": events,
                "injections": injections,
                "in_process": True,
                "device": "cpu",
                "progress": False,
            }
            result = fit_population(variant.config, out=self.folder / variant.name, overwrite=self.overwrite, **own)
        if variant.truth:
            write_report(result, truth=variant.truth)
        return {"analysis": np.array(result.attributes["analysis"])}


def sweep(
    fit: Result | str | Path,
    vary: Sequence[str] = (),
    *,
    appendix: str | None = None,
    far_table: str | Path | None = None,
    out: str | Path | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    cluster: ClusterSource = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Study:
    """Fit each variant in full, in a folder of its own under `out` (by default, sweep/ in the fit's), and compare them.

    `vary` holds words such as "kappa=1.9,3.9". `appendix` is a paper's own test: "3d-b", "3d-c" or "4d-c".
    """
    result = as_result(fit)
    result.stored_inputs()
    if appendix is not None and (appendix := appendix.lower()) not in APPENDICES:
        raise InputError(f"there is no appendix {appendix!r}. {suggest(appendix, APPENDICES)}")
    words = [*([vary] if isinstance(vary, str) else vary), *(APPENDICES[appendix] if appendix else ())]
    if not (words or appendix):
        raise InputError("say what to vary, as in --vary kappa=1.9,3.9, or name a paper's --appendix.")
    variants = variants_of(result, words, user_path(far_table) if far_table else None)
    if any(variant.reads_files for variant in variants):
        require_unchanged_sources(result)
    inputs = [*result.input_files, *files_named(far_table)]
    with (
        study_pool(cluster or result.config.cluster, scheduler, workers) as pool,
        study_folder(
            out or result.path.parent / "sweep", "sweep", result.attributes["analysis"], overwrite, inputs
        ) as folder,
    ):
        mark_as_derived(result, folder)
        path = folder.path.absolute()
        if appendix == "3d-c":
            folder.add_subfolder(path / "uncorrelated-mock", "part", "simulate")
            variants += _uncorrelated_mock(result, path / "uncorrelated-mock", overwrite)
        for variant in variants:
            folder.add_subfolder(path / variant.name, "part", "fit")
        tasks = {f"{own.name}-{digest([to_toml(own.config)])[:8]}": own for own in variants}
        # A fit that was deleted or replaced since is done again.
        redo = [name for name, own in tasks.items() if not _holds(path / own.name, saved_outcome(folder, name))]
        with task_progress("variants", progress) as watch:
            found = run_tasks(pool, _Refitter(result.path, path, overwrite), tasks, folder, watch, redo=redo)
        fits = {tasks[name].name: Result(path / tasks[name].name / RESULT_FILE) for name in found.finished}
        table, parts = compare([result, *fits.values()]), comparable([result, *fits.values()])
        failed = {tasks[name].name: text for name, text in found.failed.items()}
        summary = describe_sweep(result, fits, failed, table, [own.name for own in variants if own.truth])
        content = sweep_page(summary, table) | {"configuration": result.attributes["configuration"]}
        stage_comparison(folder.staging, table, parts, summary["trusted"])
        figure = overlays.variant_marginals(parts, trusted=summary["trusted"])
        data = xr.Dataset({str(name): ("row", column.tolist()) for name, column in table.items()})
        return folder.write(summary, {"comparison": data}, content, [("marginals", "Each fit's marginals", figure)])


def _holds(folder: Path, saved: Outcome | None) -> bool:
    try:
        return saved is not None and Result(folder / RESULT_FILE).attributes["analysis"] == str(saved["analysis"])
    except InputError:
        return False


def _uncorrelated_mock(result: Result, folder: Path, overwrite: bool) -> list[Variant]:
    """A catalogue of the same size with no correlations, on this fit's bins and on the 3-D paper's uneven ones."""
    if overwrite or not (folder / "analysis.toml").exists():
        samples = int(np.median([event["samples"] for event in result.summary["per_event"]]))
        sizes = {
            "events": result.summary["events"],
            "samples": samples,
            "injections": max(result.summary["found_injections"], 200_000),
        }
        write_mock("uncorrelated", out=folder, seed=result.config.sampler.seed, overwrite=True, **sizes)
    settings: dict[str, Any] = base_settings(result) | {
        "data": {"events": folder / "posteriors.h5", "injections": folder / "injections.h5"}
    }
    settings["model"]["kappa"] = KAPPA
    grids = {"uncorrelated": settings["grid"], "uncorrelated-uneven": other_grid(result, "gwtc-4-3d-uneven")}
    return [
        Variant(name, validate(settings | {"grid": grid}, name), truth=folder / "truth.h5")
        for name, grid in grids.items()
    ]
