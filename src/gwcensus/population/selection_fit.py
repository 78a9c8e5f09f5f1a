"""The regression behind the smooth selection function, and its goodness of fit."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from gwcensus.population.grid import Grid
from gwcensus.population.selection import FitTest
from gwcensus.population.selection_basis import SelectionBasis

_REGION_INJECTIONS, _MOST_REGIONS = 100, 1000
# A weak Gaussian prior keeps coefficients finite where no injection is found.
_COEFFICIENT_SCALE = 3.0


class Sums(NamedTuple):
    """Per bin: injections, and the sums of their weights and of the squares."""

    found: np.ndarray
    weight: np.ndarray
    square: np.ndarray


@dataclass(frozen=True, eq=False)
class Regression:
    """The quasi-Poisson model E[weight] = offset * exp(X beta), with variance mean / precision."""

    basis: SelectionBasis
    offset: np.ndarray
    precision: np.ndarray

    @property
    def ridge(self) -> np.ndarray:
        return np.where(self.basis.cost[self.basis.used] > 0, _COEFFICIENT_SCALE**-2, 0)

    def efficiency(self, beta: np.ndarray) -> np.ndarray:
        return np.exp(np.clip(self.basis.expand(beta), -80, 40))

    def score(self, beta: np.ndarray, weight: np.ndarray) -> float:
        efficiency = self.efficiency(beta)
        return float(np.sum(self.precision * (weight * np.log(efficiency) - self.offset * efficiency)))

    def curvature(self, beta: np.ndarray) -> np.ndarray:
        return self.basis.gram(self.precision * self.offset * self.efficiency(beta)) + np.diag(self.ridge)

    def solve(self, weight: np.ndarray, beta: np.ndarray) -> np.ndarray:
        """Newton's method, halving steps that overshoot."""

        def objective(trial: np.ndarray) -> float:
            return self.score(trial, weight) - self.ridge @ trial**2 / 2

        best = objective(beta)
        for _ in range(200):
            residual = self.precision * (weight - self.offset * self.efficiency(beta))
            slope = self.basis.project(residual) - self.ridge * beta
            step = np.linalg.solve(self.curvature(beta), slope)
            if slope @ step < 1e-5:
                return beta + step
            while (value := objective(beta + step)) < best and np.abs(step).max() > 1e-12:
                step /= 2
            beta, best = beta + step, value
        return beta


def split_into_regions(sums: Sums, grid: Grid) -> np.ndarray:
    """Labels of boxes of bins, halved along each axis in turn while both halves hold enough injections."""
    count, weight, square = (values.reshape(grid.shape) for values in sums)
    least = max(_REGION_INJECTIONS, count.sum() / _MOST_REGIONS)
    labels, made = np.zeros(grid.shape, int), 0
    pending = [(tuple(slice(0, n) for n in grid.shape), 0)]
    while pending:
        box, turn = pending.pop()
        for axis in np.roll(np.arange(len(box)), -turn):
            below = np.cumsum(grid.marginal(count[box], grid.axes[axis]))
            cut = box[axis].start + 1 + int(np.argmin(np.abs(below - below[-1] / 2)))
            parts = slice(box[axis].start, cut), slice(cut, box[axis].stop)
            halves = [(*box[:axis], part, *box[axis + 1 :]) for part in parts]
            # A sum ruled by a few heavy weights is far from Gaussian, so the effective number counts too.
            if all(
                count[h].sum() >= least and weight[h].sum() ** 2 >= _REGION_INJECTIONS * square[h].sum() / 2
                for h in halves
            ):
                pending += [(half, int(axis) + 1) for half in halves]
                break
        else:
            labels[box], made = made, made + 1
    return labels.reshape(sums.found.shape)


def chi_square_test(regression: Regression, beta: np.ndarray, sums: Sums, regions: np.ndarray) -> FitTest:
    """The fit against the injections' sums over regions."""
    basis, mean = regression.basis, regression.offset * regression.efficiency(beta)
    expected, weight, square = (np.bincount(regions.ravel(), v.ravel()) for v in (mean, sums.weight, sums.square))
    # The scatter is taken at the expected sum: the observed one would shrink with every downward pull.
    variance = mean * (square / weight)[regions]
    error = np.sqrt(expected * square / weight)[:, None]
    chi_square = np.sum(((weight - expected) / error[:, 0]) ** 2)

    # A fit to bins removes less than one degree of freedom per coefficient from sums over regions. So the
    # pulls' covariance is worked out, and a scaled chi-square is matched to its first two moments.
    response = np.linalg.solve(regression.curvature(beta), (basis.project_by(mean, regions) / error).T).T
    shared = response @ (basis.project_by(regression.precision * variance, regions) / error).T
    fitted = response @ basis.gram(regression.precision**2 * variance) @ response.T
    covariance = np.eye(len(weight)) - shared - shared.T + fitted
    first, second = max(np.trace(covariance), 1), max(np.sum(covariance**2), 1)
    chi_square, freedom = float(chi_square * first / second), float(first**2 / second)
    return FitTest(basis.size, chi_square, freedom, float(chdtrc(freedom, chi_square)))
