"""Check a finished fit against its own data, with no refit."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gwcensus.config.schema import WHOLE_POPULATION
from gwcensus.population.result import Result, as_result
from gwcensus.population.weights import EventWeights
from gwcensus.report import check_figures, check_text
from gwcensus.report.images import save_gallery
from gwcensus.runtime.errors import InputError
from gwcensus.runtime.files import write_text
from gwcensus.runtime.machine import map_threads
from gwcensus.studies.leave_one_out import LeaveOneOut
from gwcensus.studies.monte_carlo import MonteCarloError, prior_cuts
from gwcensus.studies.predictive import predictive_checks
from gwcensus.studies.prior_shift import prior_to_posterior
from gwcensus.workflows.report import stage_section
from gwcensus.workflows.statistic import parse_statistic
from gwcensus.workflows.views import view_folder

CHECKS_FILE = "checks.json"


def check(fit: Result | str | Path, statistics: Sequence[str] = (), *, where: Sequence[str] = ()) -> dict[str, Any]:
    """Write checks.json in the fit's folder, add to its report, and return the content of the first.

    `statistics` are claims' names or the words of queries, within `where`. Each event's influence on them is found.
    """
    result = as_result(fit)
    events, catalogue, population = result.stored_inputs()[0], result.problem.catalogue, result.population
    chosen = _statistics(result, [statistics] if isinstance(statistics, str) else statistics, where)
    parts = result.whole_and_subpopulations
    shares = {name: part.region.shares() for name, part in parts.items()}
    jobs: list[Any] = [
        lambda: predictive_checks(
            catalogue, population.draws, shares, np.random.default_rng(result.config.sampler.seed)
        ),
        lambda: MonteCarloError.of(catalogue, population.draws),
        lambda: LeaveOneOut.of(catalogue, population.draws),
        lambda: [prior_cuts(event.load(), result.support) for event in events],
        lambda: prior_to_posterior(result),
    ]
    predicted, noise, left_out, cuts, moved = map_threads(lambda job: job(), jobs)
    p_values = {name: {axis: own.p for axis, own in axes.items()} for name, axes in predicted.items()}
    checks: dict[str, Any] = {
        "analysis": result.attributes["analysis"],
        "predictive": p_values.pop(WHOLE_POPULATION),
        "predictive_subpopulations": p_values,
        **_left_out(catalogue.events.names, left_out, chosen),
        "prior_to_posterior": moved,
        "monte_carlo": noise.statistics() | {"bias": {name: noise.bias(values) for name, values in chosen.items()}},
        "variance": _variance(catalogue.events, noise, cuts, result.config.model.max_variance),
    }
    checks |= check_text.statements(checks, result.summary)
    with view_folder(result, "check", result.path.parent, [CHECKS_FILE], complete=False) as folder:
        gallery = check_figures.gallery(predicted, result.support.grid, checks)
        stage_section(
            result, folder, "checks", check_text.page(checks), save_gallery(gallery, folder.staging / "figures")
        )
        write_text(folder.staging / CHECKS_FILE, json.dumps(checks, indent=1, allow_nan=False) + "\n")
    return checks


def _statistics(result: Result, texts: Sequence[str], where: Sequence[str]) -> dict[str, np.ndarray]:
    """By default: the mean and the width of each axis, and the correlation of mass ratio with chi_eff."""
    parameters = result.population.parameters
    if not texts:
        texts = [
            f"{moment} {axis}" for axis in result.population.axes if axis in parameters for moment in ("mean", "std")
        ]
        texts += ["q-chi-eff"] * ({"mass_ratio", "chi_eff"} <= set(parameters))
    found = {str(own): own.draws(result.population) for own in (parse_statistic(result, text, where) for text in texts)}
    for name in (name for name, values in found.items() if not np.isfinite(values).all()):
        raise InputError(f"{name} has no value on this grid. Widen the selection.")
    return found


def _by_event(names: Sequence[str], **columns: Any) -> list[dict[str, Any]]:
    """Rows, in falling size of the first column."""
    rows = [dict(zip(["name", *columns], row, strict=True)) for row in zip(names, *columns.values(), strict=True)]
    return sorted(rows, key=lambda row: -abs(row[next(iter(columns))]))


def _left_out(names: Sequence[str], found: LeaveOneOut, statistics: dict[str, np.ndarray]) -> dict[str, Any]:
    pareto_k = np.nan_to_num(found.pareto_k, nan=0, posinf=99, neginf=-99).tolist()
    return {
        "loo": {
            "elpd": float(found.elpd.sum()),
            "elpd_error": float(found.elpd.std() * np.sqrt(len(names))),
            "parameters": float(found.parameters.sum()),
            "events": _by_event(
                names, parameters=found.parameters.tolist(), elpd=found.elpd.tolist(), pareto_k=pareto_k
            ),
        },
        "influence": {
            name: _by_event(names, shift=found.influence(values).tolist(), pareto_k=pareto_k)
            for name, values in statistics.items()
        },
    }


def _variance(events: EventWeights, noise: MonteCarloError, cuts: list[list[str]], limit: float) -> dict[str, Any]:
    limit = limit if np.isfinite(limit) else 1.0
    variances, injections = noise.event_variances.mean(axis=1), float(noise.injection_variance.mean())
    rows = _by_event(
        events.names,
        share=(variances / max(variances.sum() + injections, 1e-300)).tolist(),
        variance=variances.tolist(),
        samples=events.samples.astype(int).tolist(),
        more_samples=noise.samples_needed(events.samples, limit).tolist(),
        prior_cuts=cuts,
    )
    return {"limit": limit, "injections": injections, "events": rows}
