"""The region where the model allows mergers: one rule for samples, injections and bin volumes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.sparse import csr_array

from gwcensus.data.samples import Binaries
from gwcensus.physics import masses
from gwcensus.physics.quadrature import piecewise_rule
from gwcensus.physics.spin_prior import probability_below
from gwcensus.physics.spins import allowed_moment_below
from gwcensus.population.grid import SPIN_AXES, Grid

_WHOLE_SPIN_RANGE = {"chi_eff": np.array([-1.0, 1.0]), "chi_p": np.array([0.0, 1.0])}
_LEAST_MASS_RATIO = 1e-4  # keeps logarithms finite on a grid that starts at q = 0

_BLOCK, _MOST_KINKS = 512, 300

MassFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]


def _one(mass_1: np.ndarray, mass_ratio: np.ndarray) -> np.ndarray:
    return np.ones(1)


@dataclass(frozen=True, eq=False)
class Support:
    """A grid, less its impossible parts.

    A parameter that is not an axis follows a fixed, normalised distribution, so it drops out of a volume.
    `kept_cells` drops whole mass cells, as gppop does.
    """

    grid: Grid
    min_secondary_mass: float
    max_redshift: float
    kept_cells: np.ndarray | None = None

    def edges(self, name: str) -> np.ndarray:
        """An axis's edges, or the whole range of a parameter that is not an axis."""
        if name == "redshift":
            return np.minimum(self.grid.edges.get(name, np.array([0, np.inf])), self.max_redshift)
        whole = {"mass_1": np.array(masses.REFERENCE_MASS_RANGE), "mass_ratio": np.array([0.0, 1.0])}
        return {**whole, **_WHOLE_SPIN_RANGE, **self.grid.edges}[name]

    def clipped(self, box: Mapping[str, tuple[float, float]]) -> Self:
        """The same bins, each cut down to its part inside `box`."""
        edges = {axis: np.clip(e, *box.get(axis, (None, None))) for axis, e in self.grid.edges.items()}
        return replace(self, grid=Grid(edges))

    def contains(self, binaries: Binaries) -> np.ndarray:
        inside = binaries.mass_2 >= self.min_secondary_mass
        for name in {"mass_1", "redshift", *self.grid.axes}:
            values, edges = getattr(binaries, name), self.edges(name)
            inside &= (values >= edges[0]) & (values <= edges[-1])
        return inside

    def fixed_mass_density(self, mass_1: np.ndarray, mass_ratio: np.ndarray) -> np.ndarray:
        """The rate per unit ln mass_1 and mass ratio, where the binned rate density is 1."""
        density = np.ones(np.broadcast_shapes(mass_1.shape, mass_ratio.shape))
        if "mass_1" not in self.grid.axes:
            density *= mass_1 * masses.reference_primary_density(mass_1)
        if "mass_2" in self.grid.axes:
            density /= mass_ratio
        elif "mass_ratio" not in self.grid.axes:
            density *= masses.reference_pairing_density(mass_1, mass_ratio, self.min_secondary_mass)
        return density

    @cached_property
    def volume(self) -> np.ndarray:
        """Each bin's allowed volume, which times its rate density is a rate. Redshift adds no factor."""
        volume = self.moment()
        # Differences of areas leave rounding noise in bins that are wholly impossible.
        return np.where(volume > 1e-13 * volume.max(), volume, 0)

    def moment(self, *factors: str) -> np.ndarray:
        """The integral over each bin's allowed part of a product of mass and spin axes."""
        powers = factors.count("chi_eff"), factors.count("chi_p")

        def masses_part(mass_1: np.ndarray, q: np.ndarray) -> np.ndarray:
            heavy, light = factors.count("mass_1"), factors.count("mass_2")
            return mass_1 ** (heavy + light) * q ** (factors.count("mass_ratio") + light)

        def spins_part(q: np.ndarray) -> np.ndarray:
            spins = [axis for axis in SPIN_AXES if axis in self.grid.axes]
            if len(spins) == 2:
                return self._spin_cells(partial(allowed_moment_below, powers=powers), q)
            order = sum(powers) + 1
            return np.tile(np.diff(self.edges(spins[0]) ** order) / order if spins else 1.0, (len(q), 1))

        return self._on_grid(self._integrate(masses_part, spins_part))

    def isotropic_volume(self) -> np.ndarray:
        """As `volume`, with the spins weighted by their isotropic density."""
        knots = np.linspace(np.sqrt(self._mass_ratio_breaks()[0]), 1, 24) ** 2
        spins = CubicSpline(knots, np.concatenate([self._spin_cells(probability_below, q[None]) for q in knots]))
        volume = self._on_grid(self._integrate(_one, spins))
        return np.where(self.volume > 0, np.maximum(volume, 0), 0)

    def cell_average(self, function: MassFunction) -> np.ndarray:
        """The mean of f(mass_1, mass_ratio) over each mass cell's allowed part; NaN where it has none."""
        total, measure = (self._integrate(f, lambda q: np.ones((len(q), 1)))[:, 0] for f in (function, _one))
        return np.divide(total, measure, out=np.full(len(total), np.nan), where=measure > 1e-13 * measure.max())

    def _on_grid(self, values: np.ndarray) -> np.ndarray:
        if "redshift" in self.grid.axes:
            values = values[..., None] * (np.diff(self.edges("redshift")) > 0)
        return values.reshape(self.grid.shape)

    def _spin_cells(self, below: Callable[..., np.ndarray], ratio: np.ndarray) -> np.ndarray:
        corners = below(self.edges("chi_eff")[:, None], self.edges("chi_p"), ratio[:, None, None])
        return np.diff(np.diff(corners, axis=1), axis=2).reshape(len(ratio), -1)

    def _integrate(self, masses_part: MassFunction, spins_part: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """By mass cell and spin cell. The two are coupled only through q, the outer integral."""
        ratio, weight = piecewise_rule(self._mass_ratio_breaks(), 10)
        total: Any = 0
        for block in np.array_split(np.arange(len(ratio)), len(ratio) // _BLOCK + 1):
            total += self._mass_cells(masses_part, ratio[block]) @ (spins_part(ratio[block]) * weight[block, None])
        return total

    def _mass_ratio_breaks(self) -> np.ndarray:
        """Every mass ratio at which an edge or a boundary passes a corner of a bin."""
        secondary = np.append(self.grid.edges.get("mass_2", []), self.min_secondary_mass)
        breaks = [self.edges("mass_ratio"), np.divide.outer(secondary, self.edges("mass_1")).ravel()]
        breaks.append(np.geomspace(_LEAST_MASS_RATIO, 1, 24))
        if all(axis in self.grid.axes for axis in SPIN_AXES):
            chi_eff = np.abs(self.edges("chi_eff"))
            chi_eff = chi_eff[chi_eff < 1, None]
            kinks = (chi_eff - np.sqrt(1 - self.edges("chi_p") ** 2)) / (1 - chi_eff)
            kinks = np.unique(kinks.clip(0, 1).round(13))
            breaks.append(kinks[:: len(kinks) // _MOST_KINKS + 1])  # they are mild, so close ones can be skipped
        least = max(self.min_secondary_mass / self.edges("mass_1")[-1], _LEAST_MASS_RATIO)
        return np.unique(np.clip(np.concatenate(breaks), min(least, 0.5), 1).round(13))

    def _mass_cells(self, function: MassFunction, ratio: np.ndarray) -> csr_array:
        """The integral over ln mass_1 in each mass cell, at each of the given mass ratios."""
        primary = np.log(self.edges("mass_1"))
        with np.errstate(divide="ignore"):
            lightest = np.log(self.min_secondary_mass / ratio)[:, None]
        # At one q, the cells are consecutive pieces of the ln mass_1 axis.
        breaks = [np.tile(primary, (len(ratio), 1))]
        if "mass_2" in self.grid.axes:
            breaks.append(np.log(self.edges("mass_2") / ratio[:, None]))
        if "mass_1" not in self.grid.axes:
            breaks.append(np.tile(np.linspace(primary[0], primary[-1], 16), (len(ratio), 1)))
        pieces = np.sort(np.clip(np.maximum(np.hstack(breaks), lightest), primary[0], primary[-1]))
        node, piece = np.nonzero(np.diff(pieces) > 1e-13)
        log_mass, weight = piecewise_rule(np.column_stack([pieces[node, piece], pieces[node, piece + 1]]), 8)
        mass_1, q = np.exp(log_mass), ratio[node, None]
        integral = (weight * self.fixed_mass_density(mass_1, q) * function(mass_1, q)).sum(axis=1)

        second = "mass_2" if "mass_2" in self.grid.axes else "mass_ratio"
        value = q[:, 0] * (mass_1[:, 4] if second == "mass_2" else 1)
        plane = Grid({"mass_1": self.edges("mass_1"), second: self.edges(second)})
        cell = plane.flat_index({"mass_1": mass_1[:, 4], second: value})
        integral *= (value > self.edges(second)[0]) * (value < self.edges(second)[-1])
        if self.kept_cells is not None:
            integral *= self.kept_cells.ravel()[cell]
        return csr_array((integral, (cell, node)), shape=(plane.size, len(ratio)))
