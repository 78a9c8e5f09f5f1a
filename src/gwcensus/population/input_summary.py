"""The numbers and plain statements that describe a binned catalogue."""

from dataclasses import asdict
from typing import Any

import numpy as np

from gwcensus.config.schema import ModelConfig
from gwcensus.population.binned import BinnedCatalogue
from gwcensus.population.variance import event_variances, injection_variance

NOTABLE_SHARE = 0.01
_MOSTLY_OUTSIDE = 0.5
UNTAPERED_NOTE = (
    "The fixed masses lack the LVK's low-mass taper, so rates are up to twice the LVK's. "
    "Fit again with model.mass_taper = true."
)


def describe_inputs(catalogue: BinnedCatalogue, model: ModelConfig) -> dict[str, Any]:
    events, test = catalogue.events, catalogue.selection.test
    lost, effective = catalogue.weight_lost, events.effective_samples
    return {
        "events": len(events.names),
        "found_injections": catalogue.found_injections,
        "bins": catalogue.bins,
        "allowed_bins": int(np.count_nonzero(catalogue.support.volume)),
        "prior_dominated_bins": int(catalogue.prior_dominated.sum()),
        "axes": dict(zip(catalogue.grid.axes, catalogue.grid.shape, strict=True)),
        "exposure": catalogue.exposure,
        "selection": {"kind": model.selection, "test": asdict(test) if test else None},
        "event_weight_lost": float(lost.mean()),
        "notes": _input_notes(catalogue),
        "per_event": [
            {
                "name": name,
                "file": events.files[row],
                "label": events.labels[row],
                "prior": events.priors[row],
                "samples": None if np.isnan(events.samples[row]) else int(events.samples[row]),
                "share_inside": None if np.isnan(events.inside[row]) else float(events.inside[row]),
                "effective_samples": float(effective[row]),
                "weight_lost": float(lost[row]),
            }
            for row, name in enumerate(events.names)
        ],
    }


def _input_notes(catalogue: BinnedCatalogue) -> list[str]:
    events, axes, notes = catalogue.events, catalogue.grid.axes, []
    outside = [f"{n} ({1 - s:.0%})" for n, s in zip(events.names, events.inside, strict=True) if s < _MOSTLY_OUTSIDE]
    if outside:
        notes.append(f"Most samples of these events lie outside the grid or the model's limits: {', '.join(outside)}.")
    if (lost := catalogue.weight_lost.mean()) > NOTABLE_SHARE:
        notes.append(
            f"Bins without a found injection hold {lost:.0%} of the events' weight. Raw selection drops them, "
            "which biases the fit; smooth selection has no such bins."
        )
    if any("NRSur" in label for label in events.labels) and catalogue.support.edges("mass_ratio")[0] < 1 / 6:
        notes.append("NRSur7dq4 samples stop at a mass ratio of 1/6, so those events cannot inform the bins below it.")
    if "mass_1" not in axes:
        notes.append("mass_1 is not an axis, so it is held to the GWTC-3 power law and peak on 5 to 100 solar masses.")
        notes += [] if catalogue.support.mass_taper else [UNTAPERED_NOTE]
    if "mass_2" not in axes and "mass_ratio" not in axes:
        notes.append("Neither mass_2 nor mass_ratio is an axis, so mass ratios are held to p(q) proportional to q^1.1.")
    return notes


def variance_outlook(catalogue: BinnedCatalogue, model: ModelConfig) -> tuple[dict[str, float], list[str]]:
    """The Monte Carlo variance at a rough guess of the population, and a warning if it is too large.

    The guess is a product of one-axis factors that matches the events' marginals.
    """
    events, grid, vt = catalogue.usable_events(), catalogue.grid, catalogue.selection.vt
    rate = np.ones(grid.shape)
    for _ in range(3):
        for position, axis in enumerate(grid.axes):
            detected = rate * (events.sums.T @ (1 / (events.sums @ rate.ravel()))).reshape(grid.shape)
            wanted, expected = grid.marginal(detected, axis), grid.marginal(rate * vt, axis)
            factor = np.divide(wanted, expected, out=np.ones(len(wanted)), where=expected > 0)
            rate *= factor.reshape([-1 if i == position else 1 for i in range(rate.ndim)])
    flat, selection = rate.ravel(), catalogue.selection
    variance = {
        "events": float(event_variances(events.sums @ flat, events.squares @ flat**2, events.inverse_samples).sum()),
        "injections": float(
            injection_variance(flat, vt.ravel(), selection.error, len(events.names), 1 / selection.total_generated)
        ),
    }
    if sum(variance.values()) <= model.max_variance:
        return variance, []
    return variance, [
        f"At a rough guess of the population, the Monte Carlo variance of ln L is {variance['events']:.2f} from the "
        f"events' samples and {variance['injections']:.2f} from the injections, above the limit of "
        f"{model.max_variance:g}. The limit will shape the fit, or fail it. More of whichever is larger would help."
    ]
