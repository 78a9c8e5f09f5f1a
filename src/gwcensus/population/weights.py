"""Importance weights of samples under a rate density of 1, and their sums per bin."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from gwcensus.config.schema import ModelConfig
from gwcensus.data.samples import Binaries, Events
from gwcensus.physics import spin_prior
from gwcensus.physics.cosmology import named_cosmology
from gwcensus.population.grid import Grid
from gwcensus.population.support import Support
from gwcensus.runtime.errors import InputError
from gwcensus.runtime.machine import map_threads


def bin_index(binaries: Binaries, grid: Grid) -> np.ndarray:
    return grid.flat_index({axis: getattr(binaries, axis) for axis in grid.axes})


def isotropic_weights(binaries: Binaries, support: Support, model: ModelConfig) -> np.ndarray:
    """Weights to a rate density of 1 in the mass axes, with isotropic spins."""
    mergers = named_cosmology(model.cosmology).mergers_per_redshift(binaries.redshift, model.kappa)
    masses = support.fixed_mass_density(binaries.mass_1, binaries.mass_ratio) / binaries.mass_1
    return mergers * masses / binaries.prior


def flat_weights(binaries: Binaries, support: Support, model: ModelConfig, source: str) -> np.ndarray:
    """Weights to a rate density of 1 in every axis."""
    weights, axes = isotropic_weights(binaries, support, model), support.grid.axes
    if "chi_eff" in axes and "chi_p" in axes:
        density = spin_prior.joint_density(binaries.chi_eff, binaries.chi_p, binaries.mass_ratio)
    elif "chi_eff" in axes:
        density = spin_prior.chi_eff_density(binaries.chi_eff, binaries.mass_ratio)
    elif "chi_p" in axes:
        density = spin_prior.chi_p_density(binaries.chi_p, binaries.mass_ratio)
    else:
        return weights
    if not np.all(density > 0):
        row = np.argmin(density)
        raise InputError(
            f"{source}: a sample has chi_eff = {binaries.chi_eff[row]:g} and chi_p = {binaries.chi_p[row]:g}, "
            "where isotropic spins have no density. Use samples from a precessing analysis, or drop that row."
        )
    return weights / density


@dataclass(frozen=True, eq=False)
class EventWeights:
    """Per event and bin, the sums of the samples' weights and of their squares.

    The two matrices share their pattern. An event's weights sum to one, which only shifts ln L.
    `samples` and `inside` are NaN where the input was already binned.
    """

    names: list[str]
    labels: list[str]
    samples: np.ndarray
    inside: np.ndarray
    sums: csr_array
    squares: csr_array

    @property
    def effective_samples(self) -> np.ndarray:
        """(sum w)^2 / sum(w^2) at a flat rate."""
        return self.sums.sum(axis=1) ** 2 / self.squares.sum(axis=1)

    @property
    def inverse_samples(self) -> np.ndarray:
        return np.nan_to_num(1 / self.samples)


def bin_events(events: Events, support: Support, model: ModelConfig) -> EventWeights:
    grid, allowed = support.grid, support.volume.ravel() > 0

    def bin_one(row: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
        event = events.members[row]
        samples = event.samples[support.contains(event.samples)]
        source = f"{events.source}, event {event.name}"
        weights, index = flat_weights(samples, support, model, source), bin_index(samples, grid)
        weights *= allowed[index]
        if not weights.sum() > 0:
            medians = (f"{a} {np.median(getattr(event.samples, a)):.3g}" for a in ("mass_1", "mass_2", "redshift"))
            raise InputError(
                f"{source}: no sample lies inside the grid and the model's limits (medians: {', '.join(medians)}). "
                "Widen [grid], min_secondary_mass or max_redshift, or leave the event out."
            )
        weights /= weights.sum()
        bins, place = np.unique(index, return_inverse=True)
        return bins, np.bincount(place, weights), np.bincount(place, weights**2), len(samples)

    named_cosmology(model.cosmology)  # built once, before the threads need it
    bins, sums, squares, inside = zip(*map_threads(bin_one, range(len(events))), strict=True)
    pattern = np.concatenate(bins), np.cumsum([0, *map(len, bins)])
    sum_matrix, square_matrix = (
        csr_array((np.concatenate(rows), *pattern), shape=(len(events), grid.size)) for rows in (sums, squares)
    )
    counts = np.array([len(event.samples) for event in events.members], float)
    labels = [event.label for event in events.members]
    return EventWeights(events.names, labels, counts, np.array(inside) / counts, sum_matrix, square_matrix)
