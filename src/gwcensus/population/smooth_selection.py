"""A smooth selection function: thousands of bins share a few dozen coefficients (docs/method.md)."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from gwcensus.config.schema import ModelConfig
from gwcensus.data.samples import Binaries, Injections
from gwcensus.physics.cosmology import named_cosmology
from gwcensus.population.grid import MASS_AXES, Grid
from gwcensus.population.selection import CoefficientError, FitTest, Selection
from gwcensus.population.selection_basis import SelectionBasis
from gwcensus.population.support import Support
from gwcensus.population.weights import bin_index, isotropic_weights
from gwcensus.runtime.errors import InputError

LEAST_P_VALUE = 1e-3
_LEVELS = (2, 3, 4, 5, 6, 7, 8, 10, 12, 14)
_FOLDS = 2
_REGION_INJECTIONS, _MOST_REGIONS = 100, 1000
# Injections crowd to one side of a wide spin bin, so the efficiency is fitted on narrower ones.
_WIDEST_SPIN_BIN = {"chi_eff": 0.11, "chi_p": 0.26}
# A weak Gaussian prior keeps coefficients finite where no injection is found.
_COEFFICIENT_SCALE = 3.0


class _Sums(NamedTuple):
    """Per bin: injections, and the sums of their weights and of the squares."""

    found: np.ndarray
    weight: np.ndarray
    square: np.ndarray


@dataclass(frozen=True, eq=False)
class _Regression:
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


def smooth_selection(injections: Injections, found: Binaries, support: Support, model: ModelConfig) -> Selection:
    fine = replace(support, grid=_with_narrow_spin_bins(support.grid))
    matrix = (fine.grid.mass_cells, -1)
    mergers = named_cosmology(model.cosmology).mergers_between(fine.edges("redshift"), model.kappa)
    exposure = injections.analysis_time * mergers
    offset = (fine.isotropic_volume() * exposure).reshape(matrix)

    index = bin_index(found, fine.grid)
    weight = isotropic_weights(found, fine, model) * injections.analysis_time / injections.total_generated
    weight *= offset.ravel()[index] > 0

    def per_bin(values: np.ndarray) -> np.ndarray:
        return np.bincount(index, values, fine.grid.size).reshape(matrix)

    sums = _Sums(per_bin(1.0 * (weight > 0)), per_bin(weight), per_bin(weight**2))
    fold = np.random.default_rng(0).integers(_FOLDS, size=len(found))
    folds = [per_bin(weight * (fold == k)) for k in range(_FOLDS)]
    regression, beta, test = _choose_fit(fine, offset, sums, folds)
    if test.p_value < LEAST_P_VALUE:
        raise InputError(
            f"{injections.source}: no smooth selection function fits these injections (chi-square "
            f"{test.chi_square:.0f} for {test.degrees_of_freedom} degrees of freedom). Check their 'prior' column "
            'and that they were drawn over the whole grid and up to max_redshift, or set model.selection = "raw".'
        )
    fine_vt = (fine.volume * exposure) * regression.efficiency(beta).reshape(fine.grid.shape)
    vt = _coarsen(fine_vt, fine.grid, support.grid, fine.grid.axes)
    error = _coefficient_error(regression, beta, sums, fine.grid, support.grid)
    return Selection(vt, error, injections.total_generated, test)


def _choose_fit(
    support: Support, offset: np.ndarray, sums: _Sums, folds: list[np.ndarray]
) -> tuple[_Regression, np.ndarray, FitTest]:
    """The basis that best predicts held-out injections, refined further if it fails the test."""
    precision = _precision(SelectionBasis.up_to(4, support), sums)
    regions = _regions(sums, support.grid)
    log_efficiency = np.full(offset.shape, np.log(sums.weight.sum() / offset.sum()))
    fits: list[tuple[float, tuple[_Regression, np.ndarray, FitTest]]] = []
    for level in _LEVELS:
        basis = SelectionBasis.up_to(level, support)
        regression = _Regression(basis, offset, precision)
        allowed_bins = np.count_nonzero(basis.mass[:, 0]) * len(basis.other)
        beta = regression.solve(sums.weight, basis.project(log_efficiency) / allowed_bins)
        log_efficiency = basis.expand(beta)
        training = replace(regression, offset=offset * (1 - 1 / _FOLDS))
        held_out = replace(regression, offset=offset / _FOLDS)
        score = sum(held_out.score(training.solve(sums.weight - fold, beta), fold) for fold in folds)
        test = _test(offset * regression.efficiency(beta), sums, regions, basis.size)
        fits.append((score if test.p_value >= LEAST_P_VALUE else -np.inf, (regression, beta, test)))
        if len(fits) > 2 and max(s for s, _ in fits[:-2]) > max(s for s, _ in fits[-2:]):
            break
    return max(reversed(fits), key=lambda fit: fit[0])[1]


def _precision(basis: SelectionBasis, sums: _Sums) -> np.ndarray:
    """One over each bin's typical injection weight, from a least-squares fit of its logarithm."""
    filled = sums.found > 0
    typical = np.log(np.divide(sums.square, sums.weight, out=np.ones(filled.shape), where=filled))
    centre = np.average(typical, weights=sums.found)
    beta = np.linalg.solve(basis.gram(sums.found) + np.eye(basis.size), basis.project(sums.found * (typical - centre)))
    return np.exp(-np.clip(centre + basis.expand(beta), typical[filled].min(), typical[filled].max()))


def _regions(sums: _Sums, grid: Grid) -> np.ndarray:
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
    return labels.ravel()


def _test(mean: np.ndarray, sums: _Sums, regions: np.ndarray, coefficients: int) -> FitTest:
    expected, weight, square = (np.bincount(regions, v.ravel()) for v in (mean, sums.weight, sums.square))
    # The scatter is taken at the expected sum: the observed one would shrink with every downward pull.
    chi_square = float(np.sum((weight - expected) ** 2 / (expected * square / weight)))
    # Fitting to finer bins than the regions removes less than one degree per coefficient.
    freedom = max(len(weight) - coefficients, (len(weight) + 1) // 2)
    return FitTest(coefficients, chi_square, freedom, float(chdtrc(freedom, chi_square)))


def _coefficient_error(
    regression: _Regression, beta: np.ndarray, sums: _Sums, fine: Grid, grid: Grid
) -> CoefficientError:
    basis = regression.basis
    scatter = basis.gram(regression.precision**2 * sums.square) + np.diag(regression.ridge)
    variances, directions = np.linalg.eigh(scatter)
    root = np.zeros((basis.size, basis.used.size))
    scatter_root = directions * np.sqrt(np.maximum(variances, 0))
    root[:, basis.used.ravel()] = np.linalg.solve(regression.curvature(beta), scatter_root).T
    others = tuple(axis for axis in fine.axes if axis not in MASS_AXES)
    fine_other = basis.other.reshape([len(fine.edges[axis]) - 1 for axis in others] + [-1])
    other = _coarsen(fine_other, fine, grid, others) / _coarsen(np.ones_like(fine_other), fine, grid, others)
    return CoefficientError(basis.mass, other.reshape(-1, other.shape[-1]), root)


def _with_narrow_spin_bins(grid: Grid) -> Grid:
    edges = dict(grid.edges)
    for axis in _WIDEST_SPIN_BIN.keys() & edges.keys():
        parts = [np.linspace(a, b, int((b - a) / _WIDEST_SPIN_BIN[axis]) + 2) for a, b in pairwise(edges[axis])]
        edges[axis] = np.unique(np.concatenate(parts))
    return Grid(edges)


def _coarsen(values: np.ndarray, fine: Grid, grid: Grid, axes: tuple[str, ...]) -> np.ndarray:
    for position, axis in enumerate(axes):
        values = np.add.reduceat(values, np.searchsorted(fine.edges[axis], grid.edges[axis][:-1]), axis=position)
    return values
