"""A whole mock catalogue: detections, their posterior samples, injections, and the truth."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gwcensus.data.columns import COLUMNS
from gwcensus.physics.cosmology import Cosmology, named_cosmology
from gwcensus.population.grid import Grid
from gwcensus.runtime.machine import map_threads
from gwcensus.simulate import detector
from gwcensus.simulate.injections import MAX_REDSHIFT, found_injections, observed_snr
from gwcensus.simulate.populations import Population, Sources
from gwcensus.simulate.posteriors import posterior_samples

RATE, KAPPA = 20.0, 2.7
_FAIR_DRAWS = 1_000_000


@dataclass(frozen=True, eq=False)
class MockCatalogue:
    """`posteriors` and `injections` are in the file layout; `detected` holds each event's true parameters.

    `notes` say how a table of binaries was read.
    """

    posteriors: dict[str, np.ndarray]
    injections: dict[str, Any]
    detected: dict[str, np.ndarray]
    fair_draws: Sources
    notes: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return [f"mock_{row:04d}" for row in range(len(self.posteriors["prior"]))]

    @property
    def events(self) -> dict[str, dict[str, np.ndarray]]:
        """A table for each event, as `fit` takes them."""
        return {name: {k: v[row] for k, v in self.posteriors.items()} for row, name in enumerate(self.names)}

    def true_marginals(self, grid: Grid, min_secondary_mass: float = 0) -> dict[str, np.ndarray]:
        """The rate at z = 0 in each bin of each mass and spin axis, of the mergers inside the grid."""
        draws = self.fair_draws._asdict() | {"mass_2": self.fair_draws.mass_1 * self.fair_draws.mass_ratio}
        edges = {axis: own for axis, own in grid.edges.items() if axis != "redshift"}
        inside = np.all([(draws[axis] >= own[0]) & (draws[axis] <= own[-1]) for axis, own in edges.items()], axis=0)
        inside &= draws["mass_2"] >= min_secondary_mass
        return {axis: RATE * np.histogram(draws[axis][inside], own)[0] / len(inside) for axis, own in edges.items()}


def _detect(
    rng: np.random.Generator, population: Population, count: int, cosmology: Cosmology
) -> tuple[dict[str, np.ndarray], float]:
    """The true parameters of `count` detections, and the detections a year from a rate of 1."""
    edges = np.linspace(0, MAX_REDSHIFT, 2001)
    cumulative = np.append(0, np.cumsum(cosmology.mergers_between(edges, KAPPA)))
    batches, found = list[np.ndarray](), 0
    # Far more detections than are kept, so that the observing time is known to a third of a percent.
    while found < count or (found < 90_000 and len(batches) < 20 and found < 400 * count):
        sources = population(rng, _FAIR_DRAWS // 2)
        redshift = np.interp(np.sort(rng.uniform(0, cumulative[-1], len(sources.mass_1))), cumulative, edges)
        snr = observed_snr(rng, sources.mass_1, sources.mass_ratio, sources.chi_eff, redshift, cosmology)
        batches.append(
            np.stack([*sources, redshift, snr])[:, rng.permutation(np.flatnonzero(snr > detector.THRESHOLD))]
        )
        found += batches[-1].shape[1]
    detected = dict(zip((*Sources._fields, "redshift", "snr"), np.hstack(batches)[:, :count], strict=True))
    return detected, cumulative[-1] * found / (len(batches) * (_FAIR_DRAWS // 2))


def observe_row(detected: dict[str, np.ndarray], row: int, rng: np.random.Generator) -> detector.Observation:
    true = {name: values[row] for name, values in detected.items()}
    detector_mass_1 = true["mass_1"] * (1 + true["redshift"])
    return detector.observe(rng, true["snr"], detector_mass_1, true["mass_ratio"], true["chi_eff"], true["chi_p"])


def mock_catalogue(population: Population, *, events: int, samples: int, injections: int, seed: int) -> MockCatalogue:
    """The observing time is the one in which `RATE` gives `events` detections on average."""
    cosmology = named_cosmology()
    truth_rng, detection_rng, injection_rng, *event_rngs = np.random.default_rng(seed).spawn(3 + events)
    detected, yearly = _detect(detection_rng, population, events, cosmology)
    posteriors = {name: np.empty((events, samples)) for name in COLUMNS}

    def measure(row: int) -> None:
        data = observe_row(detected, row, event_rngs[row])
        for name, values in posterior_samples(event_rngs[row], data, samples, cosmology).items():
            posteriors[name][row] = values

    map_threads(measure, range(events))
    found = found_injections(injection_rng, injections, cosmology) | {"analysis_time": events / (RATE * yearly)}
    return MockCatalogue(posteriors, found, detected, population(truth_rng, _FAIR_DRAWS))
