"""Null populations: a posterior draw with one feature taken out. Each maps a rate density on the grid to another."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gwcensus.physics.spins import effective_spins
from gwcensus.population.grid import coordinate
from gwcensus.population.region import Region
from gwcensus.population.selected_bins import bin_coordinates
from gwcensus.runtime.errors import InputError

Null = Callable[[np.ndarray], np.ndarray]
_MAGNITUDES, _SPIN_DRAWS, _RATIOS = 8, 4000, np.linspace(0.05, 1, 11)


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.zeros(np.broadcast(above, below).shape), where=below > 0)


@dataclass(frozen=True, eq=False)
class Product:
    """In a region's bins, one-axis factors on the allowed volume, with the draw's own marginals there."""

    region: Region

    def __call__(self, density: np.ndarray) -> np.ndarray:
        inside = self.region.shares() > 0
        volume, axes = self.region.support.volume * inside, range(density.ndim)
        others = [tuple(other for other in axes if other != axis) for axis in axes]
        wanted, product = [(density * volume).sum(axis=own, keepdims=True) for own in others], np.ones(density.shape)
        for _ in range(500):  # iterative proportional fitting
            worst = 0.0
            for own, marginal in zip(others, wanted, strict=True):
                product = product * (factor := _ratio(marginal, (product * volume).sum(axis=own, keepdims=True)))
                worst = max(worst, np.abs(factor - 1)[marginal > 0].max())
            if worst < 1e-5:
                break
        return np.where(inside, product, density)


@dataclass(frozen=True, eq=False)
class IsotropicTilts:
    """In a region's bins: the draw's masses, with isotropic tilts and the magnitudes that best give its spins."""

    region: Region

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray]:
        """By (mass ratio, pair of magnitudes, spin cell), a probability; and each mass cell's mass ratio."""
        support, rng = self.region.support, np.random.default_rng(0)
        edges = support.grid.edges["chi_eff"], support.grid.edges["chi_p"]
        cells = np.indices((_MAGNITUDES, _MAGNITUDES)).reshape(2, -1, 1)
        magnitudes = (cells + rng.random((2, cells.shape[1], _SPIN_DRAWS))) / _MAGNITUDES
        tilts, tables = rng.uniform(-1, 1, magnitudes.shape), []
        for ratio in _RATIOS:
            pairs = zip(*effective_spins(np.array(ratio), *magnitudes, *tilts), strict=True)
            tables.append([np.histogram2d(*spins, edges)[0].ravel() / _SPIN_DRAWS for spins in pairs])
        ratios = np.nan_to_num(support.cell_average(lambda _, q: q + 0 * _))
        return np.array(tables), np.abs(ratios[:, None] - _RATIOS).argmin(axis=1)

    def __call__(self, density: np.ndarray) -> np.ndarray:
        (tables, ratio), inside = self._tables, self.region.shares() > 0
        shape = len(ratio), tables.shape[2], -1  # mass cell, spin cell, redshift
        volume = (self.region.support.volume * inside).reshape(shape)
        rate, weights = density.reshape(shape) * volume, np.ones(tables.shape[1])
        wanted = np.eye(len(_RATIOS))[ratio].T @ rate.sum(axis=2)
        for _ in range(200):  # expectation-maximisation
            weights = weights * np.einsum("qps,qs->p", tables, _ratio(wanted, weights @ tables))
            weights /= weights.sum()
        spins = (weights @ tables)[ratio][:, :, None] * (volume > 0)
        null = rate.sum(axis=1, keepdims=True) * _ratio(spins, spins.sum(axis=1, keepdims=True))
        return np.where(inside, _ratio(null, volume).reshape(density.shape), density)


@dataclass(frozen=True, eq=False)
class Mirrored:
    """In a region's bins: the draw, averaged with its mirror image in chi_eff, so that neither sign is preferred."""

    region: Region

    def __call__(self, density: np.ndarray) -> np.ndarray:
        support = self.region.support
        edges, place = support.grid.edges["chi_eff"], support.grid.axes.index("chi_eff")
        # By (bin, bin): the share of the second whose mirror image lies in the first.
        overlap = np.minimum.outer(-edges[:-1], edges[1:]) - np.maximum.outer(-edges[1:], edges[:-1])
        mirror = overlap.clip(0) / np.diff(edges)
        along = np.moveaxis(density, place, -1)
        # What has no mirror image on the grid cannot be part of a symmetric population.
        symmetric = np.moveaxis(along * mirror.sum(axis=0) + along @ mirror, -1, place)
        before, after = ((values * support.volume).sum(axis=place, keepdims=True) for values in (density, symmetric))
        return np.where(self.region.shares() > 0, symmetric * _ratio(before, after), density)


@dataclass(frozen=True, eq=False)
class Feature:
    """Some consecutive bins of an axis, within a region, between one more bin on each side."""

    region: Region
    axis: str
    first: int
    last: int

    @classmethod
    def over(cls, region: Region, axis: str, limits: tuple[float, float]) -> "Feature":
        """The bins centred in the range, or else the one that holds its middle."""
        grid = region.support.grid
        if axis not in grid.axes:
            raise InputError(f"a peak, gap or cut-off lies along an axis of the grid: {', '.join(grid.axes)}.")
        middles = grid.midpoints(axis)
        bins = np.flatnonzero((middles >= limits[0]) & (middles <= limits[1]))
        bins = bins if len(bins) else np.array([np.abs(middles - np.mean(limits)).argmin()])
        if not (feature := cls(region, axis, int(bins[0]), int(bins[-1]))).usable:
            raise InputError(
                f"{axis}={limits[0]:g}:{limits[1]:g} needs a selected bin on each side, to interpolate between. "
                "Narrow the range, or widen the selection."
            )
        return feature

    @cached_property
    def _volumes(self) -> np.ndarray:
        support = self.region.support
        return support.grid.marginal(support.volume * self.region.shares(), self.axis)

    @property
    def usable(self) -> bool:
        inner = self.first > 0 and self.last < len(self._volumes) - 1
        return inner and bool((self._volumes[self.first - 1 : self.last + 2] > 0).all())

    @property
    def limits(self) -> tuple[float, float]:
        edges = self.region.support.grid.edges[self.axis]
        return float(edges[self.first]), float(edges[self.last + 1])

    @cached_property
    def _selected_bins(self) -> tuple[np.ndarray, np.ndarray]:
        """The middle and the width of each bin's selected part, in the axis's coordinate."""
        found: Any = bin_coordinates(self.region, {self.axis: self.region.support.grid.edges[self.axis]}, True)
        return coordinate(self.axis, found[f"{self.axis}_middle"][1]), found[f"{self.axis}_width"][1]

    @property
    def is_cut(self) -> bool:
        """Whether the region selects only part of one of these bins, or of those beside them."""
        whole = np.diff(coordinate(self.axis, self.region.support.grid.edges[self.axis]))
        return not np.allclose((self._selected_bins[1] / whole)[self.first - 1 : self.last + 2], 1)

    def interpolated(self, rates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From the region's rate in each bin of the axis, last: that in the feature's bins, and that without it."""
        (centres, widths), sides = self._selected_bins, [self.first - 1, self.last + 1]
        own = slice(self.first, self.last + 1)
        along = (centres[own] - centres[sides[0]]) / np.ptp(centres[sides])
        return rates[..., own], np.exp(np.log(rates[..., sides] / widths[sides]) @ [1 - along, along]) * widths[own]

    def __call__(self, density: np.ndarray) -> np.ndarray:
        """The null: each slice is rescaled, so that the log of the region's marginal runs straight across."""
        support, shares = self.region.support, self.region.shares()
        rates, straight = self.interpolated(support.grid.marginal(density * support.volume * shares, self.axis))
        factor = np.ones(len(self._volumes))
        factor[self.first : self.last + 1] = straight / rates
        shape = [-1 if axis == self.axis else 1 for axis in support.grid.axes]
        return density * np.where(shares > 0, factor.reshape(shape), 1)
