"""Named axes and their bins."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from gwcensus.config.schema import AXES, GridConfig

LOGARITHMIC_AXES = ("mass_1", "mass_2", "chirp_mass")
MASS_AXES = ("mass_1", "mass_2", "mass_ratio")
SPIN_AXES = ("chi_eff", "chi_p")


def coordinate(axis: str, values: np.ndarray) -> np.ndarray:
    """The coordinate in which the rate is a density and the kernel measures distance."""
    return np.log(values) if axis in LOGARITHMIC_AXES else values


@dataclass(frozen=True, eq=False)
class Grid:
    """Bin edges by axis. Axes are always in the order of `AXES`, so the mass axes lead."""

    edges: Mapping[str, np.ndarray]

    def __post_init__(self) -> None:
        ordered = {axis: np.asarray(self.edges[axis], float) for axis in AXES if axis in self.edges}
        object.__setattr__(self, "edges", ordered)

    @classmethod
    def from_config(cls, config: GridConfig) -> Self:
        edges = {}
        for name, axis in config.axes.items():
            if axis.bins is None:
                edges[name] = np.array(axis.stated)
            else:
                spacing = np.geomspace if axis.log else np.linspace
                edges[name] = spacing(axis.stated[0], axis.stated[1], axis.bins + 1)
        return cls(edges)

    @property
    def axes(self) -> tuple[str, ...]:
        return tuple(self.edges)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(edges) - 1 for edges in self.edges.values())

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def mass_cells(self) -> int:
        """The number of bins in the plane of the mass axes."""
        return math.prod(len(edges) - 1 for axis, edges in self.edges.items() if axis in MASS_AXES)

    def centres(self, axis: str) -> np.ndarray:
        """Bin centres in the axis's `coordinate`."""
        edges = coordinate(axis, self.edges[axis])
        return (edges[1:] + edges[:-1]) / 2

    def midpoints(self, axis: str) -> np.ndarray:
        """Bin centres as values of the parameter."""
        return np.exp(self.centres(axis)) if axis in LOGARITHMIC_AXES else self.centres(axis)

    def marginal(self, values: np.ndarray, *keep: str) -> np.ndarray:
        """The sum over the grid's other axes, which are the trailing dimensions of `values`."""
        return values.sum(axis=tuple(i - len(self.axes) for i, a in enumerate(self.axes) if a not in keep))

    def flat_index(self, values: Mapping[str, np.ndarray]) -> np.ndarray:
        """The bin of each point, in C order. Points must lie inside; the top edge is in the last bin."""
        bins = [np.searchsorted(edges[1:-1], values[axis], "right") for axis, edges in self.edges.items()]
        return np.asarray(np.ravel_multi_index(bins, self.shape))


def subdivided(axis: str, edges: np.ndarray, parts: int) -> np.ndarray:
    """Return these edges, with each bin split into equal parts of the axis's `coordinate`."""
    spacing = np.geomspace if axis in LOGARITHMIC_AXES else np.linspace
    return np.append(spacing(edges[:-1], edges[1:], parts + 1, axis=1)[:, :-1], edges[-1])
