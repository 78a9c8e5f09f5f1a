"""Questions put to the posterior. The rate is constant in a bin, so every answer is an integral over bins."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, vstack

from gwcensus.population import shapes
from gwcensus.population.extent import THINNEST
from gwcensus.population.fair_draws import MAX_BINARIES, fair_draws
from gwcensus.population.grid import LOGARITHMIC_AXES, coordinate, subdivided
from gwcensus.population.rate_draws import RateDraws
from gwcensus.population.rates import RATE_UNITS, at_redshift
from gwcensus.population.region import Range, Region, checked_box, checked_parameter, parameter_edges
from gwcensus.population.selected_bins import bin_coordinates
from gwcensus.population.support import Support
from gwcensus.runtime.errors import InputError

Edges = Mapping[str, ArrayLike] | None
_MOST_OUTPUTS = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class Population:
    """The inferred merger rate, or a part of it. Every answer is a DataArray over (chain, draw).

    Answers refer to `redshift`, which `at` sets; only a rate changes with it, unless redshift is an axis.
    """

    region: Region
    draws: RateDraws
    kappa: float | np.ndarray  # by (chain, draw), if it was inferred
    redshift: float = 0.0

    def __repr__(self) -> str:
        boxes = " or ".join(str(box or "everything") for box in self.region.boxes)
        return f"<Population {boxes or 'nothing'}, at z = {self.redshift:g}>"

    @property
    def support(self) -> Support:
        return self.region.support

    @property
    def axes(self) -> tuple[str, ...]:
        return self.support.grid.axes

    @property
    def parameters(self) -> tuple[str, ...]:
        """What can be selected on and asked about: the mass and spin axes, and the masses derived from them."""
        return tuple(parameter_edges(self.support.grid))

    def where(self, **box: Range) -> Self:
        """The part inside a box, such as `mass_1=(44, 200)`. Limits may lie anywhere; None is open."""
        return replace(self, region=self.region.within(checked_box(box, self.support.grid)))

    def excluding(self, **box: Range) -> Self:
        """The part outside a box."""
        return replace(self, region=self.region.without(self.where(**box).region))

    def complement(self) -> Self:
        """The rest of the whole population."""
        return replace(self, region=Region(self.support).without(self.region))

    def select(self, like: "Population") -> Self:
        """Another population's selection and redshift, applied to these draws: for asking the prior the same."""
        return replace(self, region=replace(like.region, support=self.support), redshift=like.redshift)

    def at(self, redshift: float) -> Self:
        return replace(self, redshift=self._checked_redshift(redshift))

    def rate(self, redshift: float | None = None) -> xr.DataArray:
        """Mergers per Gpc^3 and year."""
        there = self if redshift is None else self.at(redshift)
        return self._label(there._sums(self.region.matrix())[..., 0], "rate", units=RATE_UNITS, redshift=there.redshift)

    def evolution(self) -> xr.DataArray:
        """The rate at the centre of each redshift bin or, without that axis, of ten."""
        edges = self.support.edges("redshift")
        edges = edges if "redshift" in self.axes else np.linspace(edges[0], edges[-1], 11)
        rates = self.rates_at((edges[1:] + edges[:-1]) / 2)
        return self._on_bins(rates, {"redshift": edges}, "evolution", units=RATE_UNITS)

    def rates_at(self, redshifts: ArrayLike) -> np.ndarray:
        """Return the rate at many redshifts, with shape (chains, draws, redshifts)."""
        redshifts = np.array([self._checked_redshift(redshift) for redshift in np.ravel(redshifts)])
        matrix, edges = self.region.matrix(), self.support.grid.edges.get("redshift", np.zeros(2))
        by_bin = self.draws.sums(vstack([self._at(matrix, low) for low in edges[:-1]], "csr"))
        trend = (1 + redshifts) ** np.asarray(self.kappa)[..., None]
        return by_bin[..., np.searchsorted(edges[1:-1], redshifts, "right")] * trend

    def fraction(self, **box: Range) -> xr.DataArray:
        """The share of this population that lies inside a box."""
        return (self.where(**box).rate() / self._whole()).rename("fraction").drop_attrs()

    def rates(self, *axes: str, edges: Edges = None) -> xr.DataArray:
        """The rate in each bin of some axes: the grid's bins, or those that `edges` gives by axis.

        Coordinates hold each bin's centre, the ends `<axis>_low` and `<axis>_high` of its selected part, and that
        part's `<axis>_width`.
        """
        bins = self._bins(axes, edges)
        return self._on_bins(self._sums(self.region.matrix(bins)), bins, "rates", units=RATE_UNITS)

    def density(self, *axes: str, edges: Edges = None, per_log_mass: bool = False) -> xr.DataArray:
        """The rate per unit of each axis, averaged over each bin's selected part. Masses are in solar masses."""
        rates = self.rates(*axes, edges=edges)
        if per_log_mass:
            rates = rates.assign_coords(bin_coordinates(self.region, self._bins(axes, edges), per_log_mass))
        return shapes.per_unit(rates).rename("density")

    def pdf(self, *axes: str, edges: Edges = None, per_log_mass: bool = False) -> xr.DataArray:
        """`density`, as a share of this population's whole rate."""
        return (self.density(*axes, edges=edges, per_log_mass=per_log_mass) / self._whole()).rename("pdf").drop_attrs()

    def information(self, *axes: str) -> xr.DataArray:
        """How far the data moved each bin's rate from the prior at the fitted hyperparameters, in nats.

        It is one number a bin, not one a draw. Near zero, the posterior only repeats the prior.
        """
        bins = self._bins(axes, None) if axes else {}
        matrix = self._at(self.region.matrix(bins), self.redshift)
        nats = shapes.log_normal_divergence(self.draws.sums(matrix), self.draws.replica.sums(matrix))
        spread = np.broadcast_to(nats, (*self.draws.coordinates.sizes.values(), len(nats)))
        return self._on_bins(spread, bins, "information").isel(chain=0, draw=0, drop=True)

    def mean(self, axis: str) -> xr.DataArray:
        return self._label(self._averages((axis,))[0], "mean")

    def std(self, axis: str) -> xr.DataArray:
        """The standard deviation over binaries, the spread within bins included."""
        mean, square = self._averages((axis,), (axis,) * 2)
        return self._label(np.sqrt(np.maximum(square - mean**2, 0)), "std")

    def skewness(self, axis: str) -> xr.DataArray:
        mean, square, cube = self._averages((axis,), (axis,) * 2, (axis,) * 3)
        return self._label((cube - 3 * mean * square + 2 * mean**3) / (square - mean**2) ** 1.5, "skewness")

    def correlation(self, first: str, second: str) -> xr.DataArray:
        """Pearson's coefficient over binaries."""
        x, y, xx, yy, xy = self._averages((first,), (second,), (first,) * 2, (second,) * 2, (first, second))
        return self._label((xy - x * y) / np.sqrt((xx - x**2) * (yy - y**2)), "correlation")

    def broadening(self, axis: str, against: str) -> xr.DataArray:
        """The slope of `axis`'s standard deviation against another parameter, over its bins, weighted by rate."""
        (name, other), bins = self._bins((axis, against), None), self._bins((against,), None)
        self._whole()
        moments = [self._sums(self.region.matrix(bins, factors)) for factors in ((), (name,), (name, name), (other,))]
        if np.count_nonzero(moments[0][0, 0]) < 2:
            raise InputError(f"the selection spans one bin of {other}, so nothing can change with it. Widen it.")
        return self._label(shapes.width_slope(*moments), "broadening")

    def mode(self, axis: str, *, per_log_mass: bool = False) -> xr.DataArray:
        """The middle of the selected part of the densest bin."""
        pdf = self.pdf(axis, per_log_mass=per_log_mass)
        return self._label(shapes.midpoints(pdf)[pdf.to_numpy().argmax(axis=-1)], "mode")

    def quantile(self, axis: str, probability: float) -> xr.DataArray:
        """The value below which this share of mergers lie. Where a boundary cuts a bin, it is interpolated."""
        if not 0 < probability < 1:
            raise InputError(f"probability={probability:g}: give one between 0 and 1.")
        ((name, edges),) = self._bins((axis,), None).items()
        self._whole()
        cuts = [end for extent in self.region.extents for end in extent[name]]
        ends = np.unique(np.clip([*edges, *cuts], *self.region.limits(name)))
        ends = ends[np.append(True, np.diff(ends) > THINNEST * np.abs(ends[1:]))]
        fine = subdivided(name, ends, 4 if name in self.axes else 2)  # a derived mass costs far more for each edge
        found = shapes.inverse_cdf(self._sums(self.region.matrix({name: fine})), coordinate(name, fine), probability)
        return self._label(np.exp(found) if name in LOGARITHMIC_AXES else found, "quantile")

    def peak(self, *, contrast: float = 1.0, per_log_mass: bool = False, **box: Range) -> xr.DataArray:
        """Whether the density of one axis has a local maximum in a range. Its mean is the probability."""
        return self._extremum("peak", contrast, per_log_mass, box)

    def dip(self, *, contrast: float = 1.0, per_log_mass: bool = False, **box: Range) -> xr.DataArray:
        """Whether the density of one axis has a local minimum in a range."""
        return self._extremum("dip", contrast, per_log_mass, box)

    def exceeds(self, other: "Population", *, normalised: bool = True, **box: Range) -> xr.DataArray:
        """Whether a larger share of this population than of `other` lies in a box, or else a larger rate."""
        own, theirs = (p.fraction(**box) if normalised else p.where(**box).rate() for p in (self, other))
        return (own > theirs).rename("exceeds")

    def sample(self, binaries: int = 1, *, seed: int = 0) -> xr.Dataset:
        """Fair draws: this many binaries from each posterior draw."""
        batches, shape = self.sample_batches(binaries, seed), (*self.draws.coordinates.sizes.values(), binaries)
        values, start = np.empty((len(self.parameters), math.prod(shape))), 0
        for batch in batches:
            values[:, start : (start := start + batch.shape[1])] = batch
        variables = zip(self.parameters, values.reshape(-1, *shape), strict=True)
        return xr.Dataset({name: (("chain", "draw", "binary"), v) for name, v in variables}, self.draws.coordinates)

    def sample_batches(self, binaries: int, seed: int) -> Iterator[np.ndarray]:
        """Yield the binaries of `sample` in order, a few draws at a time, with shape (parameters, binaries)."""
        self._whole()
        most = MAX_BINARIES // math.prod(self.draws.coordinates.sizes.values())
        if not 1 <= binaries <= most:
            raise InputError(f"give from 1 to {most:,} binaries for each draw, not {binaries}.")
        weights = at_redshift(np.ones(self.support.grid.shape), self.support.grid, self.redshift).ravel()
        return fair_draws(self.region, self.draws, weights, binaries, np.random.default_rng(seed))

    def _extremum(self, kind: str, contrast: float, per_log_mass: bool, stated: Mapping[str, Range]) -> xr.DataArray:
        box = checked_box(stated, self.support.grid)
        if len(box) != 1 or not contrast >= 1:
            raise InputError(f"{kind} takes one range, such as mass_1=(30, 40), and a contrast of at least 1.")
        ((axis, limits),) = box.items()
        return self._label(shapes.has_extremum(self.pdf(axis, per_log_mass=per_log_mass), limits, kind, contrast), kind)

    def _bins(self, axes: Sequence[str], edges: Edges) -> dict[str, np.ndarray]:
        grid, defaults = self.support.grid, parameter_edges(self.support.grid)
        stated = {checked_parameter(name, grid): np.asarray(values, float) for name, values in (edges or {}).items()}
        bins = {name: stated.get(name, defaults[name]) for name in (checked_parameter(axis, grid) for axis in axes)}
        if not axes or len(bins) < len(axes) or stated.keys() - bins.keys():
            raise InputError(f"give one or more different axes of {', '.join(defaults)}, and edges only for those.")
        for name, values in bins.items():
            increasing = (
                values.ndim == 1 and len(values) > 1 and np.isfinite(values).all() and np.all(np.diff(values) > 0)
            )
            if not increasing or len(values) > 1001 or (name in LOGARITHMIC_AXES and values[0] <= 0):
                raise InputError(
                    f"the edges of {name} must be from 2 to 1,001 increasing numbers, positive for a mass."
                )
        if math.prod(len(values) - 1 for values in bins.values()) > _MOST_OUTPUTS:
            raise InputError(f"that answer would have over {_MOST_OUTPUTS:,} bins a draw. Ask for fewer axes or bins.")
        return bins

    def _checked_redshift(self, redshift: float) -> float:
        furthest = self.support.edges("redshift")[-1]
        if not 0 <= redshift <= furthest:
            raise InputError(f"redshift={redshift:g} is outside the model. Give one from 0 to {furthest:g}.")
        return float(redshift)

    def _at(self, matrix: csr_array, redshift: float) -> csr_array:
        grid, matrix = self.support.grid, matrix.copy()
        matrix.data *= at_redshift(np.ones(grid.shape), grid, redshift).ravel()[matrix.indices]
        matrix.eliminate_zeros()
        return matrix

    def _sums(self, matrix: csr_array) -> np.ndarray:
        return (
            self.draws.sums(self._at(matrix, self.redshift)) * (1 + self.redshift) ** np.asarray(self.kappa)[..., None]
        )

    def _whole(self) -> xr.DataArray:
        if not (rate := self.rate()).any():
            raise InputError(f"{self!r} holds no possible binary, so it has no distribution. Widen the selection.")
        return rate

    def _averages(self, *products: tuple[str, ...]) -> np.ndarray:
        names = [[checked_parameter(axis, self.support.grid) for axis in product] for product in products]
        sums = self._sums(vstack([self.region.matrix({}, factors) for factors in names], "csr"))
        return np.moveaxis(sums, -1, 0) / self._whole().to_numpy()

    def _label(self, values: np.ndarray, name: str, **attributes: object) -> xr.DataArray:
        return xr.DataArray(values, self.draws.coordinates, ("chain", "draw"), name, attributes)

    def _on_bins(
        self, values: np.ndarray, bins: Mapping[str, np.ndarray], name: str, **attributes: object
    ) -> xr.DataArray:
        coordinates: dict[str, object] = {str(key): v for key, v in self.draws.coordinates.items()}
        coordinates |= bin_coordinates(self.region, bins)
        values = values.reshape(*values.shape[:2], *(len(edges) - 1 for edges in bins.values()))
        return xr.DataArray(values, coordinates, ("chain", "draw", *bins), name, attributes)
