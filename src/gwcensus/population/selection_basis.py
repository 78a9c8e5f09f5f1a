"""The polynomial basis in which the log of the detection efficiency is expanded."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.sparse import csr_array

from gwcensus.physics.masses import chirp_mass
from gwcensus.population.grid import MASS_AXES
from gwcensus.population.support import Support

# What one degree in each variable spends of a basis's level. Efficiency is steep in mass and redshift, and
# gentle in spin, where few injections reach the corners.
_COST = {"chirp_mass": 1.0, "mass_ratio": 1.5, "chi_eff": 2.0, "chi_p": 3.0, "redshift": 1.0}


def _polynomials(values: np.ndarray, degree: int) -> np.ndarray:
    span = np.ptp(values)
    return legvander(2 * (values - values.min()) / span - 1 if span > 1e-9 else 0 * values, degree)


def _independent(columns: np.ndarray, costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Orthogonal columns of unit mean square, cheapest first, without those that add nothing."""
    kept, kept_costs = np.empty((len(columns), 0)), list[float]()
    for index in np.argsort(costs, kind="stable"):
        column = columns[:, index]
        for _ in range(2):
            column = column - kept @ (kept.T @ column) / len(columns)
        if (size := np.sqrt(np.mean(column**2))) > 1e-5:
            kept, kept_costs = np.column_stack([kept, column / size]), [*kept_costs, costs[index]]
    return kept, np.array(kept_costs)


@dataclass(frozen=True, eq=False)
class SelectionBasis:
    """Products of a function of the mass cell and a function of the other axes.

    Values over bins are (mass cell, other axes) matrices, so the full design matrix is never built.
    """

    mass: np.ndarray
    other: np.ndarray
    cost: np.ndarray
    used: np.ndarray

    @classmethod
    def up_to(cls, level: float, support: Support) -> Self:
        grid = support.grid
        # Centroids, since the lightest secondary cuts some cells.
        log_chirp = support.cell_average(lambda m, q: np.log(chirp_mass(m, q)))
        log_ratio = support.cell_average(lambda m, q: np.log(q / (1 + q)))
        allowed = np.isfinite(log_chirp)
        degrees = {name: np.arange(int(level / cost) + 1) for name, cost in _COST.items()}
        chirp = _polynomials(log_chirp[allowed], degrees["chirp_mass"][-1])
        ratio = _polynomials(log_ratio[allowed], degrees["mass_ratio"][-1])
        costs = np.add.outer(*(_COST[name] * degrees[name] for name in ("chirp_mass", "mass_ratio"))).ravel()
        products = (chirp[:, :, None] * ratio[:, None, :]).reshape(len(chirp), -1)
        columns, mass_cost = _independent(products[:, costs <= level], costs[costs <= level])
        mass = np.zeros((grid.mass_cells, len(mass_cost)))
        mass[allowed] = columns

        other, other_cost = np.ones((1, 1)), np.zeros(1)
        for axis in (axis for axis in grid.axes if axis not in MASS_AXES):
            values = np.sqrt(grid.centres(axis)) if axis == "redshift" else grid.centres(axis)
            columns, costs = _independent(_polynomials(values, degrees[axis][-1]), _COST[axis] * degrees[axis])
            old, new = np.nonzero(np.add.outer(other_cost, costs) <= level)
            other = (other[:, None, old] * columns[:, new]).reshape(-1, len(old))
            other_cost = other_cost[old] + costs[new]
        cost = np.add.outer(mass_cost, other_cost)
        return cls(mass, other, cost, cost <= level)

    @property
    def size(self) -> int:
        return int(self.used.sum())

    def expand(self, coefficients: np.ndarray) -> np.ndarray:
        """X beta."""
        table = np.zeros(self.used.shape)
        table[self.used] = coefficients
        return self.mass @ table @ self.other.T

    def project(self, values: np.ndarray) -> np.ndarray:
        """X' v."""
        return (self.mass.T @ values @ self.other)[self.used]

    def project_by(self, values: np.ndarray, regions: np.ndarray) -> np.ndarray:
        """X' v over the bins of each region, one region to a row."""
        cells, others = values.shape
        pairs, pair = np.unique(regions * cells + np.arange(cells)[:, None], return_inverse=True)
        by_pair = csr_array((values.ravel(), (pair.ravel(), np.tile(np.arange(others), cells)))) @ self.other
        region, mass = pairs // cells, self.mass[pairs % cells]
        return np.array([np.bincount(region, mass[:, m] * by_pair[:, o]) for m, o in np.argwhere(self.used)]).T

    def gram(self, weights: np.ndarray) -> np.ndarray:
        """X' diag(w) X."""
        mass_index, other_index = np.nonzero(self.used)
        gram = np.empty((self.size, self.size))
        mass = self.mass[:, mass_index]
        for column in range(self.other.shape[1]):
            paired = weights @ (self.other * self.other[:, [column]])
            rows = other_index == column
            gram[rows] = mass[:, rows].T @ (mass * paired[:, other_index])
        return gram
