"""A simulated formation channel, set against a selection of the inferred population."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr

from gwcensus.data.samples import Binaries
from gwcensus.data.synthesis import Channel
from gwcensus.physics.masses import MASS_PARAMETERS
from gwcensus.population import shapes
from gwcensus.population.queries import Population
from gwcensus.population.region import Range, checked_box
from gwcensus.runtime.errors import InputError

_LEAST_BINARIES, _LEAST_P_VALUE = 10, 0.05


@dataclass(frozen=True, eq=False)
class ChannelComparison:
    """Only the channel's binaries inside the fit's support count."""

    population: Population
    channel: Channel

    @cached_property
    def _points(self) -> dict[str, np.ndarray]:
        sources = self.channel.sources
        masses = {name: function(sources.mass_1, sources.mass_ratio) for name, function in MASS_PARAMETERS.items()}
        return masses | {"chi_eff": sources.chi_eff, "chi_p": sources.chi_p}

    @cached_property
    def axes(self) -> list[str]:
        """The fit's axes that the channel gives."""
        return [a for a in self.population.axes if a in self._points and not np.isnan(self._points[a][0])]

    @cached_property
    def _supported(self) -> np.ndarray:
        support, (mass_1, q, *spins) = self.population.support, self.channel.sources
        redshift = np.full(len(q), support.edges("redshift")[0])
        chi_eff, chi_p = (
            np.nan_to_num(s, nan=support.edges(a).mean()) for s, a in zip(spins, ("chi_eff", "chi_p"), strict=True)
        )
        return self.channel.weight * support.contains(Binaries(mass_1, q, redshift, chi_eff, chi_p, q))

    @cached_property
    def _selected(self) -> np.ndarray:
        self._require({name for box in self.population.region.boxes for name in box})
        return self._supported * self.population.region.contains(self._points)

    def _require(self, names: set[str]) -> None:
        for name in (name for name in names if np.isnan(self._points[name][0])):
            raise InputError(f"the channel gives no {name}. Give its spins' components, or use isotropic tilts.")

    @property
    def share_supported(self) -> float:
        """Of all the channel's mergers, those inside the fit's support."""
        return float(self._supported.sum() / self.channel.weight.sum())

    @property
    def share_selected(self) -> float:
        """Of those, the ones inside the selection."""
        return float(self._selected.sum() / self._supported.sum()) if self._selected.any() else 0.0

    def fraction(self, **box: Range) -> float:
        """As `Population.fraction`."""
        self._require(set(checked_box(box, self.population.support.grid)))
        return float(self._normalised() @ self.population.where(**box).region.contains(self._points))

    def pdf(self, axis: str) -> xr.DataArray:
        """As `Population.pdf`, without the draws."""
        like = self.population.rates(axis).isel(chain=0, draw=0, drop=True)
        return shapes.per_unit(like.copy(data=self._histogram(like, self._normalised()))).rename("pdf")

    def consistency(self) -> dict[str, dict[str, float]]:
        """By axis, and over "all" axes, how far the channel is from the median distribution.

        `p` is the share of posterior draws at least as far from it, by Jensen-Shannon divergence. `inside_band`
        is the share of occupied bins where the channel lies inside the 90% band.
        """
        measures = {}
        for axis in self.axes:
            inferred, simulated = self.population.pdf(axis), self.pdf(axis)
            low, median, high = (part.drop_vars("quantile") for part in shapes.credible_band(inferred))
            median = median.assign_coords(simulated.coords)
            held = ((low <= simulated) & (simulated <= high)).to_numpy()[high.to_numpy() > 0]
            measures[axis] = (
                shapes.js_divergence(simulated, median).item(),
                shapes.js_divergence(inferred, median).to_numpy(),
                held,
            )
        own, draws, bins = zip(*measures.values(), strict=True)
        measures["all"] = sum(own), np.sum(draws, axis=0), np.concatenate(bins)
        return {
            name: {"js_divergence": own, "p": float(np.mean(draws >= own)), "inside_band": float(held.mean())}
            for name, (own, draws, held) in measures.items()
        }

    @cached_property
    def rejected(self) -> bool:
        """Whether the channel alone cannot be the selection, at the 5% level over all axes or on any one of them."""
        p_values = {name: measures["p"] for name, measures in self.consistency().items()}
        return min(p_values.pop("all"), min(p_values.values()) * len(p_values)) < _LEAST_P_VALUE

    def rate_bound(self) -> xr.DataArray:
        """The 3-D paper's lower bound: if the selection is all this channel's, the channel has at least its rate.

        It is NaN for a rejected channel, since its premise is then false.
        """
        return (self.population.rate() * (np.nan if self.rejected else 1)).rename("rate_bound")

    def largest_rate(self) -> xr.DataArray:
        """The largest rate, over the fit's support, that keeps the channel under every marginal of the selection.

        Bins of fewer than ten simulated binaries are too noisy to set the limit. If all are, it is infinite.
        A channel that is not rejected may be the whole selection, so its limit is the rate at which it is.
        """
        if not self.rejected:
            return (self.population.rate() / self.share_selected).rename("largest_rate")
        weight, limit = self._normalised() * self.share_selected, self.population.rate() * np.inf
        for rates in map(self.population.rates, self.axes):
            share, squares = self._histogram(rates, weight), self._histogram(rates, weight**2)
            firm = (share > 0) & (share**2 >= _LEAST_BINARIES * self.channel.copies * squares)
            limit = limit.clip(max=(rates.to_numpy()[..., firm] / share[firm]).min(axis=-1, initial=np.inf))
        return limit.rename("largest_rate")

    def _normalised(self) -> np.ndarray:
        if not self._selected.any():
            raise InputError("the channel has no merger in the selection. Widen it.")
        return self._selected / self._selected.sum()

    def _histogram(self, like: xr.DataArray, weight: np.ndarray) -> np.ndarray:
        (axis,) = shapes.bin_axes(like)
        self._require({axis})
        low, high = like[f"{axis}_low"].to_numpy(), like[f"{axis}_high"].to_numpy()
        occupied = np.flatnonzero(high > low)
        index = occupied[np.searchsorted(low[occupied][1:], self._points[axis], "right")]
        return np.bincount(index, weight, len(low))
