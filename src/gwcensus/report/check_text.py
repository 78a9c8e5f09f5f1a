"""What `check` says in words and tables."""

from collections.abc import Mapping
from typing import Any

from gwcensus.config.schema import WHOLE_POPULATION
from gwcensus.studies.leave_one_out import HIGH_PARETO_K

_POOR_P, _MOST_BITS, _LISTED = 0.05, 0.2, 10

Checks = Mapping[str, Any]


def _p_values(checks: Checks) -> dict[str, dict[str, float]]:
    return {WHOLE_POPULATION: checks["predictive"], **checks["predictive_subpopulations"]}


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def statements(checks: Checks, fit: Mapping[str, Any]) -> dict[str, Any]:
    poor = [
        f"{axis} in {name} (p = {p:.2g})"
        for name, own in _p_values(checks).items()
        for axis, p in own.items()
        if p < _POOR_P
    ]
    high = [row["name"] for row in checks["loo"]["events"] if row["pareto_k"] > HIGH_PARETO_K]
    cut = [f"{row['name']} ({row['prior_cuts'][0]})" for row in checks["variance"]["events"] if row["prior_cuts"]]
    bits = checks["monte_carlo"]["error_bits"]
    notes = {
        f"The fit does not reproduce the detected {_some(poor)}.": poor,
        f"Pareto k is above {HIGH_PARETO_K} for {len(high)} of {fit['events']} events: {_some(high)}. The fit leans "
        f"on each "
        "of them, so their scores and influence are only rough; `sweep --vary drop=NAME` gives the real effect.": high,
        f"Monte Carlo noise costs {bits:.2f} bits, more than the advised {_MOST_BITS}.": bits > _MOST_BITS,
        f"Samples stop abruptly inside the grid, as at a bound of their prior, for {_some(cut)}.": cut,
    }
    least = min(p for own in _p_values(checks).values() for p in own.values())
    verdict = (
        f"The lowest predictive p-value is {least:.2g}. The leave-one-out score is {checks['loo']['elpd']:.1f} ± "
        f"{checks['loo']['elpd_error']:.1f}. Monte Carlo noise costs {bits:.2g} bits."
    )
    found = [note for note, applies in notes.items() if applies]
    return {"verdict": verdict, "notes": found, "problems": fit["problems"], "trusted": fit["trusted"]}


def predictive_rows(checks: Checks) -> list[dict[str, str]]:
    return [
        {"p-value in": name} | {axis: f"{p:.2f}" for axis, p in own.items()} for name, own in _p_values(checks).items()
    ]


def influence_rows(checks: Checks) -> list[dict[str, str]]:
    def shift(row: Mapping[str, Any]) -> str:
        return f"{row['name']} {row['shift']:+.2f}{'*' * (row['pareto_k'] > HIGH_PARETO_K)}"

    return [
        {"statistic": name, "events that move it most": ", ".join(map(shift, rows[:3]))}
        | {"Monte Carlo bias": f"{checks['monte_carlo']['bias'][name]:+.2f}"}
        for name, rows in checks["influence"].items()
    ]


def page(checks: Checks) -> dict[str, Any]:
    moved, variance = checks["prior_to_posterior"], checks["variance"]
    left_out = [
        {"event": row["name"], "effective parameters": f"{row['parameters']:.2f}", "score": f"{row['elpd']:.2f}"}
        | {"Pareto k": f"{row['pareto_k']:.2f}"}
        for row in checks["loo"]["events"][:_LISTED]
    ]
    hyperparameters = [
        {"hyperparameter": name, "shift": f"{own['shift']:+.1f}", "width over the prior's": f"{own['width_ratio']:.2f}"}
        for name, own in moved["hyperparameters"].items()
    ]
    unmoved = ", ".join(f"{own['bins_repeating_the_prior']} of {axis}" for axis, own in moved["marginals"].items())
    noisy = [
        {"event": row["name"], "share": f"{row['share']:.1%}", "samples": f"{row['samples']:,}"}
        | {"more needed": f"{row['more_samples']:,}", "cut by its prior": "; ".join(row["prior_cuts"])}
        for index, row in enumerate(variance["events"])
        if index < _LISTED or row["prior_cuts"]
    ]
    texts = {
        "predictive": "The chance that a replica of the catalogue fits worse than the real one. The data are used "
        "twice, so these crowd towards 0.5: a low one is serious, and a high one is weak comfort.",
        "influence": "Shifts of the posterior mean, in its standard deviations. A star marks a high Pareto k.",
        "loo": "The events that the fit leans on most. "
        "A score is the log of an event's predicted density over a flat rate's.",
        "moved": f"Shifts are of logarithms, in the prior's standard deviations. "
        f"Bins that only repeat the prior: {unmoved}.",
        "variance": f"Injections give {variance['injections']:.2f} of the variance of ln L. "
        f"The further samples are the fewest "
        f"in all that would bring 95% of draws under {variance['limit']:g}.",
    }
    return {
        "heading": "Checks",
        "summary": checks,
        "before": [("predictive", "Posterior predictive checks", texts["predictive"], predictive_rows(checks))],
        "after": [
            ("influence", "Which events drive each statistic", texts["influence"], influence_rows(checks)),
            ("loo", "Leave one out", texts["loo"], left_out),
            ("moved", "From prior to posterior", texts["moved"], hyperparameters),
            ("variance", "Each event's Monte Carlo variance", texts["variance"], noisy),
        ],
    }
