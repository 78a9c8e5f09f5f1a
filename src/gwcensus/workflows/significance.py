"""How often a population without a feature gives as strong a one."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gwcensus.population.result import Result, as_result
from gwcensus.population.summary import quantiles
from gwcensus.report import study_figures, study_text
from gwcensus.report.progress import task_progress
from gwcensus.runtime.errors import InputError
from gwcensus.runtime.files import digest
from gwcensus.runtime.output.record import Record
from gwcensus.simulate.resembling import Resembling
from gwcensus.studies.engine import run_tasks
from gwcensus.studies.null_choice import null_for
from gwcensus.studies.significance import NullFitter, describe_nulls, medians
from gwcensus.studies.statistics import measurable
from gwcensus.workflows.pool import ClusterSource, require_counts, study_pool
from gwcensus.workflows.report import stage_section
from gwcensus.workflows.statistic import parse_statistic
from gwcensus.workflows.study_folder import Study, study_folder
from gwcensus.workflows.views import mark_as_derived, view_folder


def significance(
    fit: Result | str | Path,
    statistic: str = "q-chi-eff",
    *,
    where: Sequence[str] = (),
    versus: Sequence[str] = (),
    null: str | None = None,
    scan: bool = False,
    mocks: int = 99,
    seed: int = 0,
    out: str | Path | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    cluster: ClusterSource = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Study:
    """Refit null catalogues, and give the p-value of a statistic: a claim's name, or the words of a query.

    `scan` corrects for a range chosen after looking. The outputs go to `out`, or else under significance/ in the fit's
    folder. A rerun does only the mocks that are missing.
    """
    result = as_result(fit)
    require_counts(seed, mocks=mocks)
    events, asked = result.stored_inputs()[0], parse_statistic(result, statistic, where, versus)
    (kind, remove), population = null_for(asked, null, scan), result.population
    if not np.isfinite(draws := asked.draws(population)).all() or not np.ptp(draws):
        raise InputError(f"{asked} has no value, or only one, on this grid. Widen the selection.")
    label = f"{asked} against the {kind} null{', scanned' * scan}"
    identity = [result.attributes["analysis"], label, repr((asked.box, asked.where, asked.versus, seed))]
    # The first release took a feature's cut bins for whole ones, so such outcomes of its are of another statistic.
    fingerprint = digest([*identity, *["cut bins"] * (kind == "interpolated" and asked.feature().is_cut)])
    name = _folder_name(result, f"{asked} {kind}{' scan' * scan}", fingerprint)
    path = out or result.path.parent / "significance" / name
    with (
        study_pool(cluster or result.config.cluster, scheduler, workers) as pool,
        study_folder(path, "significance", fingerprint, overwrite, result.input_files) as folder,
    ):
        mark_as_derived(result, folder)
        statistics = [asked, *(measurable(asked.scan(), population) if scan else ())]
        fitter = NullFitter(result.problem, Resembling(result.problem, events), remove, statistics, seed)
        order = np.random.default_rng(seed).permutation(draws.size)

        def with_draw(number: int) -> tuple[int, np.ndarray]:
            chain, draw = divmod(int(order[number % draws.size]), draws.shape[1])
            return number, result.log_rates(chain, slice(draw, draw + 1))[0]

        observed = medians(statistics, population)
        with task_progress("null catalogues", progress) as watch:
            found = run_tasks(pool, fitter, {f"mock-{k}": k for k in range(mocks)}, folder, watch, with_draw)
        numbers, data = describe_nulls(fitter, observed, found, result.summary["diagnostics"]["variance"]["p50"])
        summary = {"statistic": str(asked), "null": kind, "posterior": quantiles(draws), **numbers}
        summary |= study_text.fit_health(found)
        summary |= study_text.significance_statements(summary, result.summary)
        content = study_text.significance_page(summary) | {"heading": f"Significance of {label}"}
        gallery = study_figures.significance_gallery(data, draws)
        study = folder.write(
            summary, {"nulls": data}, content | {"configuration": result.attributes["configuration"]}, gallery
        )
    if out is None:
        with view_folder(result, "section", result.path.parent, (), complete=False) as page:
            stage_section(result, page, f"significance-{name}", content | {"summary": summary, "after": []}, {})
    return study


def _folder_name(result: Result, words: str, fingerprint: str) -> str:
    """Return a name that tells 44: from :44, and -1 from 1. A study of the first release keeps its vaguer name."""
    earlier = re.sub(r"[^\w.]+", "-", words).strip("-")[:120]
    if any(entry.identity == fingerprint for entry in Record(result.path.parent / "significance" / earlier)):
        return earlier
    spelt = re.sub(r"(?<=[=:])-", "minus", words).replace(":", "-to-")
    return re.sub(r"[^\w.]+", "-", spelt).strip("-")[:180]
