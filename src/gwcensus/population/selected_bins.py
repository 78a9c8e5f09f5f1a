"""How much of each bin of an answer a region selects. A density is a bin's rate over the size of that part."""

from collections.abc import Mapping

import numpy as np

from gwcensus.population.extent import THINNEST
from gwcensus.population.grid import LOGARITHMIC_AXES, coordinate
from gwcensus.population.region import Box, Region

_OPEN = (-np.inf, np.inf)


class _Pieces:
    """One axis's bins, split wherever one of a region's boxes begins or ends.

    `covered` says, by (box, piece), whether the box spans the piece. Sizes are logarithmic for a mass if asked.
    """

    def __init__(self, axis: str, edges: np.ndarray, spans: np.ndarray, per_log_mass: bool) -> None:
        known, spans = list(edges), spans.clip(edges[0], edges[-1])
        for index, end in np.ndenumerate(spans):  # ends that differ only by rounding must not leave a sliver
            spans[index] = next((other for other in known if abs(other - end) <= 3 * THINNEST * abs(end)), end)
            known.append(spans[index])
        self.axis, self.edges, self.cuts = axis, edges, np.unique(known)
        self.covered = (spans[:, :1] <= self.cuts[:-1]) & (self.cuts[1:] <= spans[:, 1:])
        self.sizes = np.diff(coordinate(axis, self.cuts) if per_log_mass else self.cuts)
        self.starts = np.searchsorted(self.cuts, edges[:-1])
        self.selected = self.covered.any(axis=0)
        self.selected_widths = np.add.reduceat(self.sizes * self.selected, self.starts)

    def coordinates(self) -> dict[str, np.ndarray]:
        """A bin in a hole of the region keeps its whole width. One beyond the region's ends has none."""
        chosen = np.flatnonzero(self.selected)
        first, last = (chosen[0], chosen[-1] + 1) if len(chosen) else (0, 0)
        ends = self.edges.clip(self.cuts[first], self.cuts[last])
        low, high = ends[:-1].copy(), ends[1:].copy()
        occupied = self.selected_widths > 0
        low[occupied] = np.minimum.reduceat(np.where(self.selected, self.cuts[:-1], np.inf), self.starts)[occupied]
        high[occupied] = np.maximum.reduceat(np.where(self.selected, self.cuts[1:], -np.inf), self.starts)[occupied]
        whole_widths = np.add.reduceat(self.sizes, self.starts) * (high > low)
        width = np.where(occupied, self.selected_widths, whole_widths)
        return {"low": low, "high": high, "width": width, "middle": np.where(occupied, self._medians(), low)}

    def _medians(self) -> np.ndarray:
        """The value that halves each bin's selected part, which therefore is never in a hole."""
        positions = coordinate(self.axis, self.cuts)
        below = np.append(0, np.cumsum(np.diff(positions) * self.selected))
        halves = (below[self.starts] + below[[*self.starts[1:], -1]]) / 2
        piece = (np.searchsorted(below, halves) - 1).clip(0)
        medians = positions[piece] + halves - below[piece]
        return np.exp(medians) if self.axis in LOGARITHMIC_AXES else medians


def _spans(region: Region, axis: str) -> np.ndarray:
    """Each box's range along an axis. One that reaches the end of the support is taken to fill the bins there."""
    if axis == "redshift":
        return np.array([_OPEN])
    whole: Box = region.support.extent() or {}
    spans = np.array([extent[axis] for extent in region.extents], float).reshape(-1, 2)
    at_end = np.isclose(spans, whole[axis], rtol=3 * THINNEST, atol=0)
    return np.where(at_end, _OPEN, spans)


def bin_coordinates(region: Region, bins: Mapping[str, np.ndarray], per_log_mass: bool = False) -> dict[str, object]:
    """Return a binned answer's coordinates: each bin's centre, and the ends, width and middle of its selected part.

    On several axes, `selected_share` is the part of the product of those widths that is selected.
    """
    pieces = {axis: _Pieces(axis, edges, _spans(region, axis), per_log_mass) for axis, edges in bins.items()}
    coordinates: dict[str, object] = {}
    for axis, edges in bins.items():
        low, high = edges[:-1], edges[1:]
        coordinates[axis] = np.sqrt(low * high) if axis in LOGARITHMIC_AXES else (low + high) / 2
        coordinates |= {f"{axis}_{key}": (axis, values) for key, values in pieces[axis].coordinates().items()}
    if len(bins) > 1:
        coordinates["selected_share"] = tuple(bins), _selected_shares(list(pieces.values()))
    return coordinates


def _selected_shares(axes: list[_Pieces]) -> np.ndarray:
    size = np.zeros([len(pieces.sizes) for pieces in axes])
    for box in zip(*(pieces.covered for pieces in axes), strict=True):
        size[np.ix_(*box)] = 1
    for position, pieces in enumerate(axes):
        widths = np.where(pieces.selected_widths > 0, pieces.selected_widths, 1)
        summed = np.add.reduceat(np.moveaxis(size, position, -1) * pieces.sizes, pieces.starts, axis=-1)
        size = np.moveaxis(summed / widths, -1, position)
    return size
