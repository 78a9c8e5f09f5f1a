"""The numbers and plain statements that describe a finished fit."""

from dataclasses import asdict
from typing import Any

import numpy as np

from gwcensus.config.schema import SamplerConfig
from gwcensus.population.diagnostics import hyperparameter_draws
from gwcensus.population.input_summary import NOTABLE_SHARE
from gwcensus.population.sampler import Samples
from gwcensus.population.segments import Problem


def quantiles(values: np.ndarray) -> dict[str, Any]:
    """Over the chain and draw dimensions."""
    return dict(zip(("p05", "p50", "p95"), np.quantile(values, [0.05, 0.5, 0.95], axis=(0, 1)).tolist(), strict=True))


def describe_fit(problem: Problem, samples: Samples, config: SamplerConfig, inputs: dict[str, Any]) -> dict[str, Any]:
    """`inputs` is the description of the binned catalogue."""
    draws, grid, variance = samples.draws, problem.catalogue.grid, samples.variance
    shortfalls, notes = samples.convergence.shortfalls(config.target_ess), list(inputs["notes"])
    problems = list(inputs["doubts"])
    if variance.failed:
        problems.append(f"The variance limit cannot be met. {variance.explanation()}")
    if shortfalls:
        reason = (
            "Sampling stopped early, since more draws cannot mend the variance."
            if variance.hopeless
            else f"The budget of {config.max_gradients:,} gradients is spent; raise sampler.max_gradients and fit "
            "again, to go on from these draws."
        )
        problems.append(f"Not converged: {'; '.join(shortfalls)}. {reason}")
    total_variance = quantiles(draws["event_variance"] + draws["injection_variance"])
    if variance.binding and not variance.failed:
        notes.insert(0, f"The variance limit binds, so it acts as a prior. {variance.explanation()}")
    elif not problem.model.penalised and variance.median > 1:
        notes.insert(
            0,
            f"The penalty is off and the Monte Carlo variance of ln L is {variance.median:.3g}: this may be noise.",
        )
    if (unseen := float(np.median(draws["prior_dominated_share"]))) > NOTABLE_SHARE:
        notes.append(f"{unseen:.0%} of the rate lies in bins where no injection was found, so it comes from the prior.")
    return {
        "converged": not shortfalls,
        "trusted": not problems,
        "problems": problems,
        "notes": notes,
        "rate": quantiles(draws["rate"]),
        "expected_detections": {
            "mean": float(draws["expected_detections"].mean()),
            **quantiles(draws["expected_detections"]),
        },
        "diagnostics": {
            **asdict(samples.convergence),
            "target_ess": config.target_ess,
            "chains": config.chains,
            "gradient_evaluations": samples.gradients,
            "sampling_gradient_evaluations": int(draws["gradients"].sum()),
            "variance": total_variance,
            "event_variance": quantiles(draws["event_variance"]),
            "injection_variance": quantiles(draws["injection_variance"]),
            "max_variance": variance.limit if problem.model.penalised else None,
            "variance_binds": variance.binding,
            "share_above_max_variance": variance.share_above,
        },
        "hyperparameters": {name: quantiles(values) for name, values in hyperparameter_draws(draws, grid).items()},
        "marginals": {a: {"edges": grid.edges[a].tolist(), **quantiles(draws[f"rate_{a}"])} for a in grid.axes},
        **{key: value for key, value in inputs.items() if key not in ("notes", "problems")},
    }
