"""The region where the model allows mergers: one rule for samples, injections and bin volumes."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy.interpolate import CubicSpline

from gwcensus.data.samples import Binaries
from gwcensus.physics import masses
from gwcensus.physics.quadrature import piecewise_rule
from gwcensus.physics.spin_prior import probability_below
from gwcensus.physics.spins import allowed_moment_below
from gwcensus.population.extent import tightest_box
from gwcensus.population.grid import SPIN_AXES, Grid
from gwcensus.population.mass_cells import LEAST_MASS_RATIO, Lines, MassFunction, cell_integrals, ratio_breaks

_WHOLE_SPIN_RANGE = {"chi_eff": np.array([-1.0, 1.0]), "chi_p": np.array([0.0, 1.0])}
_BLOCK, _MOST_KINKS = 1024, 300


def _one(mass_1: np.ndarray, mass_ratio: np.ndarray) -> np.ndarray:
    return np.ones(mass_1.shape)


@dataclass(frozen=True, eq=False)
class Support:
    """A grid, less its impossible parts.

    A parameter that is not an axis follows a fixed, normalised distribution, so it drops out of a volume.
    `kept_cells` drops whole mass cells, as gppop does. `cuts` limits masses that are not axes.
    """

    grid: Grid
    min_secondary_mass: float
    max_redshift: float
    kept_cells: np.ndarray | None = None
    cuts: tuple[Lines, ...] = ()
    mass_taper: bool = True

    @property
    def reference_masses(self) -> masses.ReferenceMasses:
        """The taper belongs to the LVK's distribution of primary masses, so it goes where that is an axis."""
        return masses.ReferenceMasses(self.min_secondary_mass, self.mass_taper and "mass_1" not in self.grid.axes)

    def edges(self, name: str) -> np.ndarray:
        """An axis's edges, or the whole range of a parameter that is not an axis."""
        if name == "redshift":
            return np.minimum(self.grid.edges.get(name, np.array([0, np.inf])), self.max_redshift)
        whole = {"mass_1": np.array(masses.REFERENCE_MASS_RANGE), "mass_ratio": np.array([0.0, 1.0])}
        return {**whole, **_WHOLE_SPIN_RANGE, **self.grid.edges}[name]

    def clipped(self, box: Mapping[str, tuple[float, float]]) -> Self:
        """The same bins, each cut down to its part inside `box`."""
        edges = {axis: np.clip(e, *box.get(axis, (None, None))) for axis, e in self.grid.edges.items()}
        cuts = tuple(Lines(name, np.array(limits)) for name, limits in box.items() if name not in edges)
        return replace(self, grid=Grid(edges), cuts=self.cuts + cuts)

    def extent(self, box: Mapping[str, tuple[float, float]] = {}) -> dict[str, tuple[float, float]] | None:
        """Return the range of every mass and spin over the allowed part of a box, or None if it has no such part."""
        own = {name: self.edges(name) for name in ("mass_1", "mass_ratio", *SPIN_AXES)} | dict(self.grid.edges)
        limits = {name: (float(edges[0]), float(edges[-1])) for name, edges in own.items() if name != "redshift"}
        for narrower in ({"mass_2": (self.min_secondary_mass, np.inf)}, box):
            for name, (low, high) in narrower.items():
                before = limits.get(name, (0, np.inf))
                limits[name] = max(low, before[0]), min(high, before[1])
        return tightest_box(limits)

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
            density *= mass_1 * self.reference_masses.primary_density(mass_1)
        if "mass_2" in self.grid.axes:
            density /= mass_ratio
        elif "mass_ratio" not in self.grid.axes:
            density *= self.reference_masses.pairing_density(mass_1, mass_ratio)
        return density

    @cached_property
    def volume(self) -> np.ndarray:
        """Each bin's allowed volume, which times its rate density is a rate. Redshift adds no factor."""
        volume = self.moment()
        # Differences of areas leave rounding noise in bins that are wholly impossible.
        return np.where(volume > 1e-13 * volume.max(), volume, 0)

    def moment(self, *factors: str, by: Sequence[Lines] = ()) -> np.ndarray:
        """The integral over each bin's allowed part of a product of masses and spins.

        `by` splits each bin by a mass that is not an axis, along a new first dimension.
        """
        powers = factors.count("chi_eff"), factors.count("chi_p")

        def masses_part(mass_1: np.ndarray, q: np.ndarray) -> np.ndarray:
            parts = (masses.MASS_PARAMETERS[name](mass_1, q) for name in factors if name not in SPIN_AXES)
            return math.prod(parts, start=_one(mass_1, q))

        def spins_part(q: np.ndarray) -> np.ndarray:
            spins = [axis for axis in SPIN_AXES if axis in self.grid.axes]
            if len(spins) == 2:
                return self._spin_cells(partial(allowed_moment_below, powers=powers), q)
            order = sum(powers) + 1
            return np.tile(np.diff(self.edges(spins[0]) ** order) / order if spins else 1.0, (len(q), 1))

        return self._on_grid(self._integrate(masses_part, spins_part, by), by)

    def isotropic_volume(self) -> np.ndarray:
        """As `volume`, with the spins weighted by their isotropic density."""
        knots = np.linspace(np.sqrt(self._ratio_breaks(self._lines)[0]), 1, 24) ** 2
        spins = CubicSpline(knots, np.concatenate([self._spin_cells(probability_below, q[None]) for q in knots]))
        volume = self._on_grid(self._integrate(_one, spins))
        return np.where(self.volume > 0, np.maximum(volume, 0), 0)

    def cell_average(self, function: MassFunction) -> np.ndarray:
        """The mean of f(mass_1, mass_ratio) over each mass cell's allowed part; NaN where it has none."""
        total, measure = (self._integrate(f, lambda q: np.ones((len(q), 1)))[:, 0] for f in (function, _one))
        return np.divide(total, measure, out=np.full(len(total), np.nan), where=measure > 1e-13 * measure.max())

    def _on_grid(self, values: np.ndarray, by: Sequence[Lines] = ()) -> np.ndarray:
        if "redshift" in self.grid.axes:
            values = values[..., None] * (np.diff(self.edges("redshift")) > 0)
        return values.reshape(*(len(lines.edges) - 1 for lines in by), *self.grid.shape)

    def _spin_cells(self, below: Callable[..., np.ndarray], ratio: np.ndarray) -> np.ndarray:
        corners = below(self.edges("chi_eff")[:, None], self.edges("chi_p"), ratio[:, None, None])
        return np.diff(np.diff(corners, axis=1), axis=2).reshape(len(ratio), -1)

    def _integrate(
        self, masses_part: MassFunction, spins_part: Callable[[np.ndarray], np.ndarray], by: Sequence[Lines] = ()
    ) -> np.ndarray:
        """By mass cell and spin cell. The two are coupled only through q, the outer integral."""

        def integrand(mass_1: np.ndarray, q: np.ndarray) -> np.ndarray:
            return masses_part(mass_1, q) * self.fixed_mass_density(mass_1, q)

        lines, total = [*by, *self._lines], np.zeros(())
        finer = np.empty(0) if "mass_1" in self.grid.axes else np.geomspace(*masses.REFERENCE_MASS_RANGE, 24)
        ratio, weight = piecewise_rule(self._ratio_breaks(lines), 10)
        for block in np.array_split(np.arange(len(ratio)), len(ratio) // _BLOCK + 1):
            cells = cell_integrals(lines, integrand, ratio[block], finer)
            total = total + cells @ (spins_part(ratio[block]) * weight[block, None])
        return total if self.kept_cells is None else total * np.resize(self.kept_cells, len(total))[:, None]

    @property
    def _lines(self) -> list[Lines]:
        second = "mass_2" if "mass_2" in self.grid.axes else "mass_ratio"
        lightest = Lines("mass_2", np.array([self.min_secondary_mass, np.inf]))
        return [*(Lines(name, self.edges(name)) for name in ("mass_1", second)), lightest, *self.cuts]

    def _ratio_breaks(self, lines: Sequence[Lines]) -> np.ndarray:
        """Every mass ratio at which an edge or a boundary passes a corner of a bin."""
        breaks = ratio_breaks(lines)
        if all(axis in self.grid.axes for axis in SPIN_AXES):
            chi_eff = np.abs(self.edges("chi_eff"))
            chi_eff = chi_eff[chi_eff < 1, None]
            kinks = np.unique(((chi_eff - np.sqrt(1 - self.edges("chi_p") ** 2)) / (1 - chi_eff)).clip(0, 1).round(13))
            breaks = np.append(breaks, kinks[:: len(kinks) // _MOST_KINKS + 1])  # they are mild, so some can be skipped
        least = max(self.min_secondary_mass / self.edges("mass_1")[-1], self.edges("mass_ratio")[0], LEAST_MASS_RATIO)
        return np.unique(np.append(breaks, 0).clip(min(least, 0.5), 1).round(12))
