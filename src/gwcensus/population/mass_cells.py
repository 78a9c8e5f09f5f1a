"""Integrals over the plane of the two masses, cut by lines of constant mass_1, mass_2, ratio or chirp mass.

At one mass ratio, each such line is a point on the ln mass_1 axis, so the pieces between them are exact.
"""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from gwcensus.physics.masses import MASS_PARAMETERS

LEAST_MASS_RATIO = 1e-4  # keeps logarithms finite on a grid that starts at q = 0
MassFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]

_RATIOS = np.geomspace(LEAST_MASS_RATIO, 1, 20_000)
_ONE = np.ones(1)


class Lines(NamedTuple):
    """Bin edges of one mass parameter. Whatever lies beyond the outer two is left out."""

    parameter: str
    edges: np.ndarray

    @property
    def finite(self) -> np.ndarray:
        return self.edges[(self.edges > 0) & np.isfinite(self.edges)]


def ratio_breaks(lines: Sequence[Lines]) -> np.ndarray:
    """Every mass ratio at which two lines cross."""
    breaks = [np.geomspace(LEAST_MASS_RATIO, 1, 24), *(s.edges for s in lines if s.parameter == "mass_ratio")]
    for first, second in combinations((s for s in lines if s.parameter != "mass_ratio"), 2):
        if first.parameter != second.parameter:
            curve = np.log(
                MASS_PARAMETERS[first.parameter](_ONE, _RATIOS) / MASS_PARAMETERS[second.parameter](_ONE, _RATIOS)
            )
            sign, crossings = (
                np.sign(curve[-1] - curve[0]),
                np.log(np.divide.outer(first.finite, second.finite)).ravel(),
            )
            breaks.append(np.exp(np.interp(sign * crossings, sign * curve, np.log(_RATIOS))))
    return np.concatenate(breaks).clip(LEAST_MASS_RATIO, 1)


def cell_integrals(lines: Sequence[Lines], function: MassFunction, ratio: np.ndarray, finer: np.ndarray) -> csr_array:
    """The integral over ln mass_1 in each cell, by (cell, mass ratio). Cells are in C order over `lines`.

    `finer` holds further values of mass_1 at which to split the quadrature.
    """
    primary = next(s for s in lines if s.parameter == "mass_1").edges
    parts = [np.tile(finer, (len(ratio), 1))]
    for s in (s for s in lines if s.parameter != "mass_ratio"):
        parts.append(s.finite / MASS_PARAMETERS[s.parameter](np.ones((len(ratio), 1)), ratio[:, None]))
    points = np.log(np.sort(np.hstack(parts).clip(primary[0], primary[-1])))
    node, piece = np.nonzero(np.diff(points) > 1e-13)
    ends = np.column_stack([points[node, piece], points[node, piece + 1]])

    middle, cell, inside = np.exp(ends.mean(axis=1)), np.zeros(len(node), int), np.ones(len(node), bool)
    for parameter, edges in lines:
        value = MASS_PARAMETERS[parameter](middle, ratio[node])
        inside &= (value > edges[0]) & (value < edges[-1])
        cell = cell * (len(edges) - 1) + np.searchsorted(edges[1:-1], value)
    node, cell, ends = node[inside], cell[inside], ends[inside]
    nodes, weights = np.polynomial.legendre.leggauss(6 if np.diff(ends).max(initial=0) < 0.5 else 20)
    half = np.diff(ends) / 2
    integral = half[:, 0] * (function(np.exp(ends[:, :1] + half * (nodes + 1)), ratio[node, None]) @ weights)
    return csr_array((integral, (cell, node)), shape=(np.prod([len(s.edges) - 1 for s in lines]), len(ratio)))
