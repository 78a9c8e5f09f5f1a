"""A selected part of the support, and the sparse matrices that integrate a binned rate over it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, pairwise
from typing import Any, Self, TypeVar

import numpy as np
from scipy.sparse import csr_array

from gwcensus.data.column_names import standard_name
from gwcensus.physics.masses import MASS_PARAMETERS
from gwcensus.population.grid import MASS_AXES, Grid
from gwcensus.population.mass_cells import Lines
from gwcensus.population.support import Support
from gwcensus.runtime.errors import InputError

Range = tuple[float | None, float | None]
Box = dict[str, tuple[float, float]]
_DERIVED_BINS = 24
_OPEN = (-math.inf, math.inf)
Answer = TypeVar("Answer")


def parameter_edges(grid: Grid) -> dict[str, np.ndarray]:
    """Default bins of every parameter that the grid determines: its axes, and the masses derived from two."""
    edges = {axis: values for axis, values in grid.edges.items() if axis != "redshift"}
    masses = [axis for axis in MASS_AXES if axis in edges]
    if len(masses) < 2:
        return edges
    primary, second = (edges[axis][[0, -1]] for axis in masses)
    ratio = second if masses[1] == "mass_ratio" else np.minimum(second / primary[::-1], 1)
    step = np.log(primary[1] / primary[0]) / _DERIVED_BINS
    for name, function in MASS_PARAMETERS.items():
        low, high = function(primary, ratio.clip(0.01))
        if name == "mass_ratio":
            edges.setdefault(name, np.linspace(0, 1, 11))
        else:  # steps like mass_1's keep the crossings of the two sets of edges few
            edges.setdefault(name, high * np.exp(step * np.arange(-math.ceil(np.log(high / low) / step - 1e-9), 1)))
    return edges


def checked_parameter(name: str, grid: Grid) -> str:
    standard, valid = standard_name(name), parameter_edges(grid)
    if standard == "redshift":
        raise InputError("answers refer to one redshift: pass it to the query, as in rate(redshift=0.2).")
    if standard not in valid:
        raise InputError(f"{name!r} is not an axis of this fit. Choose from: {', '.join(valid)}.")
    return standard


def checked_box(stated: Mapping[str, Any], grid: Grid) -> Box:
    box = {}
    for name, limits in stated.items():
        edges = parameter_edges(grid)[parameter := checked_parameter(name, grid)]
        try:
            low, high = (float(end if v is None else v) for v, end in zip(limits, (-np.inf, np.inf), strict=True))
        except (TypeError, ValueError) as error:
            raise InputError(f"{name}={limits!r}: give a range as (low, high).") from error
        if not (low < high and low < edges[-1] and high > edges[0]):
            raise InputError(
                f"{name}=({low:g}, {high:g}) selects nothing. Give (low, high), in that order, "
                f"overlapping {edges[0]:.4g} to {edges[-1]:.4g}."
            )
        box[parameter] = (low, high)
    return box


def intersection(first: Box, second: Box) -> Box | None:
    both = (
        first
        | second
        | {n: (max(first[n][0], second[n][0]), min(first[n][1], second[n][1])) for n in first.keys() & second}
    )
    return both if all(low < high for low, high in both.values()) else None


def _disjoint_boxes(inside: Sequence[Box], outside: Sequence[Box] = ()) -> tuple[Box, ...]:
    """Cover what lies in some box of `inside` and in none of `outside`, with boxes that do not overlap.

    The space is cut into slabs along one parameter after another, and equal neighbours are joined. So the boxes depend
    only on the set that they cover, and not on how it was described.
    """
    if not inside or {} in outside:
        return ()
    if not any(boxes := (*inside, *outside)):
        return ({},)
    name, slabs = min(name for box in boxes for name in box), []
    for low, high in pairwise(sorted({end for box in boxes for end in box.get(name, ())} | set(_OPEN))):
        crossing = (
            [_apart_from(name, box) for box in group if box.get(name, _OPEN)[0] <= low < box.get(name, _OPEN)[1]]
            for group in (inside, outside)
        )
        slabs.append((low, high, _disjoint_boxes(*crossing)))
    found = []
    for section, equal in groupby(slabs, key=lambda slab: slab[2]):
        joined = list(equal)
        limits = joined[0][0], joined[-1][1]
        found += [({} if limits == _OPEN else {name: limits}) | box for box in section]
    return tuple(found)


def _apart_from(name: str, box: Box) -> Box:
    return {other: limits for other, limits in box.items() if other != name}


@dataclass(frozen=True, eq=False)
class Region:
    """A union of boxes that do not overlap. `memo` keeps matrices, for asking many fits the same."""

    support: Support
    boxes: tuple[Box, ...] = ({},)
    memo: dict[str, Any] | None = None

    def within(self, box: Box) -> Self:
        parts = (intersection(mine, box) for mine in self.boxes)
        return replace(self, boxes=_disjoint_boxes([part for part in parts if part is not None]))

    def without(self, other: "Region") -> Self:
        return replace(self, boxes=_disjoint_boxes(self.boxes, other.boxes))

    @cached_property
    def extents(self) -> list[Box]:
        """For each box that holds possible binaries, the range of every mass and spin over them."""
        return self._remembered(lambda: list(filter(None, map(self.support.extent, self.boxes))))

    def limits(self, parameter: str) -> tuple[float, float]:
        """The range of a parameter over the possible binaries of the region."""
        ends = np.array([extent[parameter] for extent in self.extents] or [(0, 0)])
        return ends[:, 0].min(), ends[:, 1].max()

    def contains(self, points: Mapping[str, np.ndarray]) -> np.ndarray:
        """Whether each point of the support is selected. One on a cut belongs to the part above it."""
        selected, whole = np.zeros(len(next(iter(points.values()))), bool), self.support.extent() or {}
        for box in filter(self.support.extent, self.boxes):
            inside = np.ones(len(selected), bool)
            for name, (low, high) in box.items():
                inside &= (points[name] >= low) & ((points[name] < high) | (high >= whole[name][1]))
            selected |= inside
        return selected

    def matrix(self, bins: Mapping[str, np.ndarray] = {}, factors: Sequence[str] = ()) -> csr_array:
        """By (output bin, grid bin): the integral of a product of parameters over the selected, allowed part.

        Output bins are in C order over `bins`, whose edges need not be the grid's.
        """
        edges = {name: values.tolist() for name, values in bins.items()}
        return self._remembered(lambda: self._integrals(bins, factors), edges, list(factors))

    def _remembered(self, work: Callable[[], Answer], *question: object) -> Answer:
        if self.memo is None:
            return work()
        if (key := repr((self.boxes, question))) not in self.memo:
            self.memo[key] = work()
        return self.memo[key]

    def shares(self) -> np.ndarray:
        """The selected share of each bin's allowed volume, on the grid."""
        volume = self.support.volume
        return np.divide(self.matrix().toarray().reshape(volume.shape), volume, out=0 * volume, where=volume > 0)

    def _integrals(self, bins: Mapping[str, np.ndarray], factors: Sequence[str]) -> csr_array:
        grid, derived = self.support.grid, [Lines(n, e) for n, e in bins.items() if n not in self.support.grid.axes]
        if len(derived) > 1:
            raise InputError(f"{derived[0].parameter} and {derived[1].parameter} are both derived. Give one at a time.")
        fine = Grid({a: np.union1d(e, np.clip(bins.get(a, e), e[0], e[-1])) for a, e in grid.edges.items()})
        centres = np.meshgrid(*map(fine.midpoints, fine.axes), indexing="ij", sparse=True)
        points = dict(zip(fine.axes, centres, strict=True))
        parent, row = grid.flat_index(points), np.zeros((1, *fine.shape), int)
        for name, edges in bins.items():
            index = (
                np.searchsorted(edges[1:-1], points[name])
                if name in points
                else np.arange(len(edges) - 1).reshape(-1, *[1] * len(points))
            )
            row = row * (len(edges) - 1) + index

        total, reach = np.zeros(row.shape), {name: (edges[0], edges[-1]) for name, edges in bins.items()}
        for box in filter(self.support.extent, self.within(reach).boxes):
            total = total + replace(self.support, grid=fine, kept_cells=None).clipped(box).moment(*factors, by=derived)
        # Differences of areas leave rounding noise where nothing is possible.
        kept = (np.abs(total) > 1e-13 * np.abs(total).max()) & (self.support.volume.ravel()[parent] > 0)
        shape = math.prod(len(edges) - 1 for edges in bins.values()), grid.size
        return csr_array((total[kept], (row[kept], np.broadcast_to(parent, row.shape)[kept])), shape=shape)
