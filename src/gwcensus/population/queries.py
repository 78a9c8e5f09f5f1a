"""Questions put to the posterior. The rate is constant in a bin, so every answer is an exact integral."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import xarray as xr

from gwcensus.population.rates import at_redshift
from gwcensus.population.support import Support
from gwcensus.runtime.errors import InputError

Range = tuple[float | None, float | None]


@dataclass(frozen=True, eq=False, repr=False)
class Population:
    """The inferred merger rate, or a part of it. Every answer is a DataArray over (chain, draw).

    On a grid with a redshift axis, distributions refer to the redshift given, by default zero.
    """

    support: Support
    kappa: float
    densities: Callable[[], Iterator[np.ndarray]]
    draws: xr.Coordinates

    def __repr__(self) -> str:
        ranges = ", ".join(f"{axis}=({e[0]:g}, {e[-1]:g})" for axis, e in self.support.grid.edges.items())
        return f"<Population {ranges}>"

    @property
    def axes(self) -> tuple[str, ...]:
        return self.support.grid.axes

    def where(self, **box: Range) -> Self:
        """The part inside a box, such as `mass_1=(44, 200)`. Limits may lie anywhere; None is open."""
        self._check_axes(list(box))
        limits = {}
        for axis, stated in box.items():
            edges = self.support.grid.edges[axis]
            try:
                low, high = (float(end if v is None else v) for v, end in zip(stated, edges[[0, -1]], strict=True))
            except (TypeError, ValueError) as error:
                raise InputError(f"{axis}={stated!r}: give a range as (low, high).") from error
            if not (low < high and low < edges[-1] and high > edges[0]):
                raise InputError(
                    f"{axis}=({low:g}, {high:g}) selects nothing. Give (low, high), overlapping "
                    f"{edges[0]:g} to {edges[-1]:g}."
                )
            limits[axis] = (low, high)
        return replace(self, support=self.support.clipped(limits))

    def rate(self, redshift: float = 0.0) -> xr.DataArray:
        """Mergers per Gpc^3 and year."""
        (rate,) = self._integrals([self.support.volume], redshift)
        return rate.rename("rate").assign_attrs(units="Gpc^-3 yr^-1", redshift=redshift)

    def fraction(self, *, redshift: float = 0.0, **box: Range) -> xr.DataArray:
        """The share of this population that lies inside a box."""
        part, whole = self._integrals([self.where(**box).support.volume, self._occupied_volume()], redshift)
        return (part / whole).rename("fraction")

    def pdf(self, *axes: str, redshift: float = 0.0) -> xr.DataArray:
        """The probability per unit of each axis (per solar mass, for masses), averaged over each bin.

        The coordinates `<axis>_width` hold the widths of the bins' selected parts.
        """
        self._check_axes(axes)
        if not axes or len(set(axes)) < len(axes):
            raise InputError(f"pdf takes one or more different axes of {', '.join(self.axes)}.")
        grid, weights = self.support.grid, self._at(self._occupied_volume(), redshift)
        kept = [axis for axis in grid.axes if axis in axes]
        weights = weights.astype(np.float32)
        rates = self._label([grid.marginal(block * weights, *kept) for block in self.densities()], kept)
        density = rates / rates.sum(kept)
        for axis in kept:
            width = xr.DataArray(np.diff(grid.edges[axis]), dims=axis)
            density = (density / width.where(width > 0, 1)).assign_coords(
                {axis: grid.midpoints(axis), f"{axis}_width": width}
            )
        return density.transpose("chain", "draw", *axes).rename("pdf")

    def mean(self, axis: str, *, redshift: float = 0.0) -> xr.DataArray:
        return self._averages([(axis,)], redshift)[0].rename("mean")

    def std(self, axis: str, *, redshift: float = 0.0) -> xr.DataArray:
        """The standard deviation over binaries, the spread within bins included."""
        mean, square = self._averages([(axis,), (axis, axis)], redshift)
        return ((square - mean**2) ** 0.5).rename("std")

    def correlation(self, first: str, second: str, *, redshift: float = 0.0) -> xr.DataArray:
        """Pearson's coefficient over binaries."""
        products = [(first,), (second,), (first, first), (second, second), (first, second)]
        x, y, xx, yy, xy = self._averages(products, redshift)
        return ((xy - x * y) / ((xx - x**2) * (yy - y**2)) ** 0.5).rename("correlation")

    def _averages(self, products: Sequence[tuple[str, ...]], redshift: float) -> list[xr.DataArray]:
        self._check_axes([axis for product in products for axis in product])
        volume = self._occupied_volume()
        moments = [self.support.moment(*product) * (volume > 0) for product in products]
        whole, *integrals = self._integrals([volume, *moments], redshift)
        return [integral / whole for integral in integrals]

    def _integrals(self, weights: Sequence[np.ndarray], redshift: float) -> list[xr.DataArray]:
        matrix = np.array([self._at(w, redshift).ravel() for w in weights]).T
        integrals = self._label([block.reshape(len(block), -1) @ matrix for block in self.densities()], ["integral"])
        return [integrals.isel(integral=index) for index in range(len(weights))]

    def _label(self, blocks: list[np.ndarray], dimensions: list[str]) -> xr.DataArray:
        values = np.concatenate(blocks, dtype=float)
        shape = (self.draws.sizes["chain"], self.draws.sizes["draw"], *values.shape[1:])
        return xr.DataArray(values.reshape(shape), self.draws, ("chain", "draw", *dimensions))

    def _at(self, weights: np.ndarray, redshift: float) -> np.ndarray:
        furthest = self.support.edges("redshift")[-1]
        if not 0 <= redshift <= furthest:
            raise InputError(f"redshift={redshift:g} is outside the model. Give one from 0 to {furthest:g}.")
        return at_redshift(weights, self.support.grid, self.kappa, redshift)

    def _occupied_volume(self) -> np.ndarray:
        if not self.support.volume.any():
            raise InputError(f"{self!r} holds no possible binary, so it has no distribution. Widen the selection.")
        return self.support.volume

    def _check_axes(self, axes: Sequence[str]) -> None:
        for axis in axes:
            if axis == "redshift":
                raise InputError("rates refer to one redshift: pass it to the query, as in rate(redshift=0.2).")
            if axis not in self.axes:
                raise InputError(f"{axis!r} is not an axis of this fit, whose axes are {', '.join(self.axes)}.")
