"""Importance weights of samples under a rate density of 1, and their sums per bin."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from gwcensus.config.schema import ModelConfig
from gwcensus.data.reduction import isotropic_density
from gwcensus.data.samples import Binaries, Digest, Event
from gwcensus.physics.cosmology import named_cosmology
from gwcensus.physics.masses import chirp_mass
from gwcensus.population.grid import Grid
from gwcensus.population.support import Support
from gwcensus.runtime.errors import InputError
from gwcensus.runtime.machine import map_threads

_SKETCHED_SAMPLES = 500


def bin_index(binaries: Binaries, grid: Grid) -> np.ndarray:
    return grid.flat_index({axis: getattr(binaries, axis) for axis in grid.axes})


def isotropic_weights(binaries: Binaries, support: Support, model: ModelConfig) -> np.ndarray:
    """Weights to a rate density of 1 in the mass axes, with isotropic spins."""
    mergers = named_cosmology(model.cosmology).mergers_per_redshift(binaries.redshift, model.fixed_kappa)
    masses = support.fixed_mass_density(binaries.mass_1, binaries.mass_ratio) / binaries.mass_1
    return mergers * masses / binaries.prior


def flat_weights(binaries: Binaries, support: Support, model: ModelConfig, source: str) -> np.ndarray:
    """Weights to a rate density of 1 in every axis."""
    spins = isotropic_density(binaries.chi_eff, binaries.chi_p, binaries.mass_ratio, support.grid.axes, source)
    return isotropic_weights(binaries, support, model) / spins


class Sketch(NamedTuple):
    """A few numbers that describe an event's samples, for the checks of their plausibility.

    `redshifts` holds 80% of them. `chirp_spreads` is the standard deviation of ln(chirp mass x (1 + z)^k), for
    k = 0, 1 and 2.
    """

    mass_1: float
    redshifts: tuple[float, float]
    chirp_spreads: tuple[float, ...]

    @classmethod
    def of(cls, samples: Binaries) -> "Sketch":
        few = samples[:: max(len(samples) // _SKETCHED_SAMPLES, 1)]
        chirp, stretch = np.log(chirp_mass(few.mass_1, few.mass_ratio)), np.log1p(few.redshift)
        spreads = tuple(float(np.std(chirp + power * stretch)) for power in range(3))
        nearest, furthest = np.quantile(few.redshift, [0.1, 0.9])
        return cls(float(np.median(few.mass_1)), (nearest, furthest), spreads)


@dataclass(frozen=True, eq=False)
class EventWeights:
    """Per event and bin, the sums of the samples' weights and of their squares.

    The two matrices share their pattern. An event's weights sum to one, which takes `log_scale` from ln L.
    `samples` and `inside` are NaN where the input was already binned.
    """

    names: list[str]
    files: list[str]
    labels: list[str]
    priors: list[str]
    digests: list[str]
    samples: np.ndarray
    inside: np.ndarray
    sums: csr_array
    squares: csr_array
    log_scale: float = 0.0
    sketches: Sequence[Sketch] = ()

    @classmethod
    def unlabelled(cls, names: list[str], samples: np.ndarray, sums: csr_array, squares: csr_array) -> "EventWeights":
        blank = [""] * len(names)
        return cls(names, blank, blank, blank, blank, samples, np.full(len(names), np.nan), sums, squares)

    @property
    def effective_samples(self) -> np.ndarray:
        """(sum w)^2 / sum(w^2) at a flat rate."""
        return self.sums.sum(axis=1) ** 2 / self.squares.sum(axis=1)

    @property
    def inverse_samples(self) -> np.ndarray:
        return np.nan_to_num(1 / self.samples)


def _outside_error(event: Event, events: Sequence[Event], support: Support) -> InputError:
    """Name every event that has no sample inside the support, so that one change can mend them all."""
    samples = event.load()
    medians = (f"{name} {np.median(getattr(samples, name)):.3g}" for name in ("mass_1", "mass_2", "redshift"))
    others = [other.name for other in events if other is not event and not support.contains(other.load()).any()]
    text = f"{event.source}: no sample lies inside the grid and the model's limits (medians: {', '.join(medians)}). "
    if others:
        text += f"Nor does any of {', '.join(others)}. "
    if "mass_1" not in support.grid.axes:
        text += "The fixed masses run from 5 to 100 solar masses; make mass_1 an axis to go further. "
    return InputError(
        f"{text}Check the masses' frame and the distance's units. Widen [grid], min_secondary_mass or max_redshift, "
        "or name the event in data.exclude."
    )


def bin_events(events: Sequence[Event], support: Support, model: ModelConfig) -> EventWeights:
    grid, allowed = support.grid, support.volume.ravel() > 0

    def bin_one(event: Event) -> tuple[np.ndarray, np.ndarray, np.ndarray, int, int, str, float, Sketch]:
        every = event.load()
        every.require(grid.axes, event.source)
        samples = every[support.contains(every)]
        weights, index = flat_weights(samples, support, model, event.source), bin_index(samples, grid)
        weights *= allowed[index]
        if not weights.sum() > 0:
            raise _outside_error(event, events, support)
        weights /= (total := weights.sum())
        bins, place = np.unique(index, return_inverse=True)
        return (
            bins,
            np.bincount(place, weights),
            np.bincount(place, weights**2),
            len(every),
            len(samples),
            str(Digest().add(every)),
            np.log(total / len(every)),
            Sketch.of(every),
        )

    named_cosmology(model.cosmology)  # built once, before the threads need it
    bins, sums, squares, counts, inside, digests, scales, sketches = zip(*map_threads(bin_one, events), strict=True)
    seen: dict[str, Event] = {}
    for event, digest in zip(events, digests, strict=True):
        if (first := seen.setdefault(digest, event)) is not event:
            raise InputError(
                f"{event.source}: its samples are those of {first.source}, so it is given twice. Keep one."
            )
    pattern = np.concatenate(bins), np.cumsum([0, *map(len, bins)])
    sum_matrix, square_matrix = (
        csr_array((np.concatenate(rows), *pattern), shape=(len(events), grid.size)) for rows in (sums, squares)
    )
    names, files, labels, priors = ([getattr(e, key) for e in events] for key in ("name", "file", "label", "prior"))
    samples = np.array(counts, float)
    return EventWeights(
        names,
        files,
        labels,
        priors,
        list(digests),
        samples,
        inside / samples,
        sum_matrix,
        square_matrix,
        float(sum(scales)),
        sketches,
    )
