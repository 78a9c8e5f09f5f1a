"""Binaries drawn from the binned rate, by rejection from whole bins."""

from collections.abc import Iterator

import numpy as np

from gwcensus.physics.masses import (
    MASS_PARAMETERS,
    REFERENCE_MASS_RANGE,
)
from gwcensus.physics.spins import largest_chi_eff
from gwcensus.population.grid import LOGARITHMIC_AXES, Grid, coordinate
from gwcensus.population.rate_draws import RateDraws
from gwcensus.population.region import Region, parameter_edges
from gwcensus.population.support import Support
from gwcensus.runtime.errors import InputError

MAX_BINARIES = 20_000_000
_GROUP, _MOST_TRIALS, _BATCH, _MOST_HELD = 64, 2_000_000, 100_000, 100_000


def fair_draws(
    region: Region, draws: RateDraws, weights: np.ndarray, count: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Yield `count` binaries for each draw in turn, with shape (parameters, binaries).

    `weights` multiplies each bin's rate.
    """
    support = region.support
    hull = support.clipped({axis: region.limits(axis) for axis in support.grid.axes if axis != "redshift"}).grid
    edges = {axis: coordinate(axis, values) for axis, values in hull.edges.items() if axis != "redshift"}
    envelope = weights * (region.matrix().toarray()[0] > 0)
    for axis, values in edges.items():
        envelope = envelope * np.diff(values)[np.unravel_index(np.arange(hull.size), hull.shape)[hull.axes.index(axis)]]
    # A bin is chosen in two steps, a group and then a member, so that no draw needs a sum over every bin.
    bins = np.flatnonzero(envelope)
    members = np.pad(bins, (0, -len(bins) % _GROUP)).reshape(-1, _GROUP)
    sizes = np.pad(envelope[bins], (0, -len(bins) % _GROUP)).reshape(-1, _GROUP)

    names, step = list(parameter_edges(support.grid)), max(_MOST_HELD // count, 1)
    for block in (whole[:, at : at + step] for whole in draws.blocks() for at in range(0, whole.shape[1], step)):
        groups = np.cumsum(np.einsum("gm,gmd->dg", sizes.astype(np.float32), block[members]), axis=1, dtype=float)
        ladder = (groups / groups[:, -1:] + np.arange(len(groups))[:, None]).ravel()
        found, pending = np.empty((len(names), len(groups) * count)), np.arange(len(groups) * count)
        failures = 0
        while len(pending):
            slot = np.resize(pending[:_BATCH], max(min(len(pending), _BATCH), min(failures + 1, _BATCH)))
            draw = slot // count
            group = np.searchsorted(ladder, draw + rng.random(len(slot))) % len(members)
            within = np.cumsum(block[members[group], draw[:, None]] * sizes[group], axis=1)
            chosen = members[group, (within < within[:, -1:] * rng.random((len(slot), 1))).sum(axis=1)]
            points, possible = points_in_bins(chosen, hull, support, rng)
            accepted = possible & region.contains(points)
            found[:, slot[accepted]] = [points[name][accepted] for name in names]
            pending, failures = (
                np.setdiff1d(pending, slot[accepted], True),
                (failures + len(slot)) * (not accepted.any()),
            )
            if failures > _MOST_TRIALS:
                raise InputError("the selection is too thin a part of its bins to draw from. Widen it.")
        yield found


def points_in_bins(
    bins: np.ndarray, grid: Grid, support: Support, rng: np.random.Generator
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Masses and spins, uniform over the whole of each flat bin; and whether each point is possible."""
    points = {}
    for axis, index in zip(grid.axes, np.unravel_index(bins, grid.shape), strict=True):
        if axis != "redshift":
            edges = coordinate(axis, grid.edges[axis])
            values = rng.uniform(edges[index], edges[index + 1])
            points[axis] = np.exp(values) if axis in LOGARITHMIC_AXES else values
    return points, _complete(points, len(bins), support, rng)


def _complete(points: dict[str, np.ndarray], count: int, support: Support, rng: np.random.Generator) -> np.ndarray:
    """Add the masses that are not axes, from their fixed distributions, and say which points are possible."""
    lightest = support.min_secondary_mass
    if "mass_1" not in points:
        masses = np.geomspace(*REFERENCE_MASS_RANGE, 4000)
        below = np.cumsum(masses * support.reference_masses.primary_density(masses))
        points["mass_1"] = np.interp(rng.uniform(below[0], below[-1], count), below, masses)
    mass_1 = points["mass_1"]
    if "mass_2" in points:
        q = points["mass_2"] / mass_1
    else:
        q = (
            points["mass_ratio"]
            if "mass_ratio" in points
            else support.reference_masses.pairing_quantile(mass_1, rng.random(count))
        )
    points |= {name: function(mass_1, q) for name, function in MASS_PARAMETERS.items() if name not in points}
    possible = (q <= 1) & (mass_1 * q >= lightest)
    if "chi_eff" in points and "chi_p" in points:
        possible &= np.abs(points["chi_eff"]) <= largest_chi_eff(points["chi_p"], q)
    return possible
