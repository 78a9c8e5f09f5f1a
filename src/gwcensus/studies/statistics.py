"""A statistic whose significance is asked, and how it is measured on any fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from gwcensus.population import shapes
from gwcensus.population.queries import Population
from gwcensus.population.region import Box, Region, checked_parameter, parameter_edges
from gwcensus.runtime.errors import InputError
from gwcensus.studies import nulls

USAGES = {
    **dict.fromkeys(("correlation", "broadening"), "AXIS AXIS"),
    "js": "AXIS...",
    **dict.fromkeys(("peak", "gap", "dip", "cut-off"), "RANGE"),
    **dict.fromkeys(("mean", "std", "skewness", "mode"), "AXIS"),
    "quantile": "AXIS PROBABILITY",
    "fraction": "RANGE...",
}
FEATURES = ("peak", "gap", "dip", "cut-off")
_SCANNED_EDGES = 10


def box_text(box: Box) -> str:
    return (
        " ".join(f"{name}={low:.4g}:{high:.4g}" for name, (low, high) in box.items())
        .replace("-inf", "")
        .replace("inf", "")
    )


@dataclass(frozen=True, eq=False)
class Statistic:
    """`box` is the range of a feature or a fraction. `versus` is the other side of js; by default, the rest."""

    name: str
    words: tuple[str, ...]
    box: Box
    whole: Region
    where: Box
    versus: Box | None = None

    def __str__(self) -> str:
        parts = [self.name, box_text(self.box) or " ".join(self.words), self.where and f"where {box_text(self.where)}"]
        return " ".join(filter(None, [*parts, self.versus and f"versus {box_text(self.versus)}"]))  # type: ignore[list-item]

    @property
    def two_sided(self) -> bool:
        return self.name not in (*FEATURES, "js")

    def feature(self) -> nulls.Feature:
        ((axis, limits),) = self.box.items()
        feature = nulls.Feature.over(self.whole.within(self.where), axis, limits)
        if self.name == "cut-off" and feature.first == feature.last:
            raise InputError("a cut-off needs a range of at least two bins, with the cut in its middle. Widen it.")
        return feature

    def draws(self, population: Population) -> np.ndarray:
        """By (chain, draw)."""
        whole = replace(population, region=self.whole)
        part = whole.where(**self.where)
        if self.name in FEATURES:
            feature = self.feature()
            rates, straight = feature.interpolated(part.rates(feature.axis).to_numpy())
            if self.name == "cut-off":  # the fall from the lower half to the upper, beyond that of a straight line
                half = rates.shape[-1] // 2
                return (np.log(rates / straight)[..., :half] - np.log(rates / straight)[..., -half:]).mean(axis=-1)
            return np.log(rates.sum(axis=-1) / straight.sum(axis=-1)) * (1 if self.name == "peak" else -1)
        if self.name == "js":
            other = part.complement() if self.versus is None else whole.where(**self.versus)
            return shapes.js_divergence(part.pdf(*self.words), other.pdf(*self.words)).to_numpy()
        if self.name == "quantile":
            return part.quantile(self.words[0], float(self.words[1])).to_numpy()
        return (
            part.fraction(**self.box) if self.name == "fraction" else getattr(part, self.name)(*self.words)
        ).to_numpy()

    @property
    def parameters(self) -> list[str]:
        """Those that the statistic measures."""
        return list(self.box) or list(self.words[:1] if self.name == "quantile" else self.words)

    def scan(self) -> list["Statistic"]:
        """The same statistic over the ranges that might have been chosen instead."""
        grid = self.whole.support.grid
        if self.name in FEATURES:
            own = self.feature()
            widths = range(1 + (self.name == "cut-off"), own.last - own.first + 3)
            starts = range(len(grid.edges[own.axis]))
            features = (replace(own, first=first, last=first + width - 1) for width in widths for first in starts)
            return [replace(self, box={own.axis: feature.limits}) for feature in features if feature.usable]
        if not self.where:
            raise InputError("--scan moves the range of a feature, or the first range of --where. Give one.")
        axis = checked_parameter(next(iter(self.where)), grid)
        edges = parameter_edges(grid)[axis]
        chosen = np.unique(np.linspace(0, len(edges) - 1, _SCANNED_EDGES).round().astype(int))
        ranges = [(float(edges[a]), float(edges[b])) for a, b in combinations(chosen, 2) if 2 <= b - a < len(edges) - 1]
        return [replace(self, where=self.where | {axis: limits}) for limits in ranges]


def measurable(statistics: Sequence[Statistic], population: Population) -> list[Statistic]:
    """Those that have a value on this grid."""

    def has_value(statistic: Statistic) -> bool:
        try:
            return bool(np.isfinite(statistic.draws(population)).all())
        except InputError:
            return False

    with np.errstate(all="ignore"):
        return list(filter(has_value, statistics))
