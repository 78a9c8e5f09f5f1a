"""Compare models of the same data."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from gwcensus.population.result import Result, as_result
from gwcensus.population.segments import Problem
from gwcensus.population.surrogate import Surrogate, fit_surrogate
from gwcensus.report import model_text
from gwcensus.report.progress import task_progress
from gwcensus.runtime.errors import GwcensusError, InputError
from gwcensus.runtime.files import digest
from gwcensus.studies.engine import run_tasks
from gwcensus.studies.leave_one_out import LeaveOneOut
from gwcensus.studies.model_comparison import EvidenceRunner, describe_models
from gwcensus.workflows.pool import ClusterSource, require_counts, study_pool
from gwcensus.workflows.study_folder import Study, study_folder
from gwcensus.workflows.views import mark_as_derived

_FIELDS_PER_CHAIN = 50


def compare_models(
    fits: Sequence[Result | str | Path],
    *,
    out: str | Path,
    runs: int = 6,
    seed: int = 0,
    scheduler: str | None = None,
    workers: int | None = None,
    cluster: ClusterSource = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Study:
    """Bayes factors and leave-one-out differences, against the first fit. The fits may differ only in their priors.

    The evidence of each is estimated `runs` times, and the scatter gives its error.
    """
    results = [as_result(fit) for fit in fits]
    require_counts(seed, runs=runs)
    if len({result.path.resolve() for result in results}) < max(len(results), 2) or runs < 2:
        raise InputError("give two or more different fits, and at least two runs.")
    for other in results[1:]:
        _require_same_likelihood(results[0], other)
    root = os.path.commonpath([result.path.parent.parent for result in results])
    named = {str(result.path.parent.relative_to(root)): result for result in results}
    fingerprint = digest([*(result.attributes["analysis"] for result in results), str(seed)])
    with (
        study_pool(cluster or results[0].config.cluster, scheduler, workers) as pool,
        study_folder(out, "compare-models", fingerprint, overwrite) as folder,
    ):
        for result in results:
            mark_as_derived(result, folder)
        tasks = {f"model-{model}-run-{run}": (model, run) for model in range(len(results)) for run in range(runs)}
        with task_progress("estimates of the evidence", progress) as watch:
            found = run_tasks(pool, EvidenceRunner(list(map(_model, results)), seed), tasks, folder, watch)
        values, owners = found.stacked("log_evidence"), found.stacked("model")
        estimates = {name: values[owners == index] for index, name in enumerate(named)}
        if any(len(own) < 2 for own in estimates.values()):
            raise GwcensusError(
                f"too few runs gave an evidence. The first failure: {next(iter(found.failed.values()))}"
            )
        scores = {name: LeaveOneOut.of(own.problem.catalogue, own.population.draws) for name, own in named.items()}
        summary = {"models": describe_models(scores, estimates), "failed": found.failed}
        summary |= model_text.statements(summary, {name: own.summary for name, own in named.items()})
        variables = {name: ("run", found.stacked(name)) for name in ("model", "log_evidence", "temperatures")}
        data = xr.Dataset(
            variables | {"elpd": (("fit", "event"), np.array([own.elpd for own in scores.values()]))},
            {"fit": list(named)},
        )
        content = model_text.page(summary) | {"configuration": results[0].attributes["configuration"]}
        return folder.write(summary, {"evidence": data}, content, ())


def _require_same_likelihood(first: Result, other: Result) -> None:
    def parts(result: Result) -> dict[str, object]:
        catalogue, _, model = result.problem
        data = [catalogue.events.sums.indices, catalogue.events.sums.data, catalogue.selection.vt]
        settings = model.model_dump(exclude={"kernel", "independent"})
        return {f"model.{key}": value for key, value in settings.items()} | {"data or grid": digest(data)}

    if differing := [key for (key, a), b in zip(parts(first).items(), parts(other).values(), strict=True) if a != b]:
        raise InputError(
            f"{first.path.parent} and {other.path.parent} differ in {differing[0]}. Models are compared on one "
            f"likelihood: "
            "change only model.kernel, model.independent or [prior]."
        )


def _model(result: Result) -> tuple[Problem, Surrogate]:
    chains, draws = result.hyperparameters.shape[:2]
    fields = (
        row
        for chain in range(chains)
        for row in result.log_rates(chain, slice(None, None, -(-draws // _FIELDS_PER_CHAIN)))
    )
    return result.problem, fit_surrogate(*result.problem[:2], fields, np.concatenate(result.hyperparameters))
