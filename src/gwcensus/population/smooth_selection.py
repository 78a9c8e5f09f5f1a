"""A smooth selection function: thousands of bins share a few dozen coefficients (docs/model.md)."""

from dataclasses import replace

import numpy as np

from gwcensus.physics.cosmology import named_cosmology
from gwcensus.population.grid import MASS_AXES, Grid
from gwcensus.population.injection_sums import FOLDS, InjectionSums
from gwcensus.population.selection import CoefficientError, FitTest, Selection
from gwcensus.population.selection_basis import SelectionBasis
from gwcensus.population.selection_fit import Regression, Sums, chi_square_test, split_into_regions
from gwcensus.population.support import Support
from gwcensus.runtime.errors import InputError

LEAST_P_VALUE = 1e-3
_LEVELS = (2, 3, 4, 5, 6, 7, 8, 10, 12, 14)


def smooth_selection(summed: InjectionSums, like: Selection | None = None) -> Selection:
    """With `like`, it has that one's basis, which has passed the test already."""
    injections, support, fine, model = summed.injections, summed.support, summed.fine, summed.model
    mergers = named_cosmology(model.cosmology).mergers_between(fine.edges("redshift"), model.fixed_kappa)
    exposure = injections.analysis_time * mergers
    offset = (fine.isotropic_volume() * exposure).reshape(fine.grid.mass_cells, -1)
    count, squares, *folds = (
        v.reshape(offset.shape) * (offset > 0) for v in (summed.count, summed.squares, *summed.folds)
    )
    sums = Sums(count, np.sum(folds, axis=0), squares)
    regression, beta, test = _choose_fit(fine, offset, sums, folds, like.test if like else None)
    if like is None and test.p_value < LEAST_P_VALUE:
        raise InputError(
            f"{injections.source}: no smooth selection function fits these injections (chi-square "
            f"{test.chi_square:.0f} for {test.degrees_of_freedom:.0f} degrees of freedom). Check their 'prior' column "
            'and that they were drawn over the whole grid and up to max_redshift, or set model.selection = "raw".'
        )
    fine_vt = (fine.volume * exposure) * regression.efficiency(beta).reshape(fine.grid.shape)
    vt = _coarsen(fine_vt, fine.grid, support.grid, fine.grid.axes)
    error = _coefficient_error(regression, beta, sums, fine.grid, support.grid)
    return Selection(vt, error, injections.total_generated, test)


def _choose_fit(
    support: Support, offset: np.ndarray, sums: Sums, folds: list[np.ndarray], like: FitTest | None
) -> tuple[Regression, np.ndarray, FitTest]:
    """The basis that best predicts held-out injections, refined further if it fails the test."""
    precision = _precision(SelectionBasis.up_to(4, support), sums)
    regions = split_into_regions(sums, support.grid)
    log_efficiency = np.full(offset.shape, np.log(sums.weight.sum() / offset.sum()))
    fits: list[tuple[float, tuple[Regression, np.ndarray, FitTest]]] = []
    for level in _LEVELS:
        basis = SelectionBasis.up_to(level, support)
        regression = Regression(basis, offset, precision)
        allowed_bins = np.count_nonzero(basis.mass[:, 0]) * len(basis.other)
        beta = regression.solve(sums.weight, basis.project(log_efficiency) / allowed_bins)
        log_efficiency = basis.expand(beta)
        if like is not None:
            if basis.size == like.coefficients:
                return regression, beta, like
            continue
        training = replace(regression, offset=offset * (1 - 1 / FOLDS))
        held_out = replace(regression, offset=offset / FOLDS)
        score = sum(held_out.score(training.solve(sums.weight - fold, beta), fold) for fold in folds)
        test = chi_square_test(regression, beta, sums, regions)
        fits.append((score if test.p_value >= LEAST_P_VALUE else -np.inf, (regression, beta, test)))
        if len(fits) > 2 and max(s for s, _ in fits[:-2]) > max(s for s, _ in fits[-2:]):
            break
    return max(reversed(fits), key=lambda fit: fit[0])[1]


def _precision(basis: SelectionBasis, sums: Sums) -> np.ndarray:
    """One over each bin's typical injection weight, from a least-squares fit of its logarithm."""
    filled = sums.square > 0  # the taper gives some injections no weight
    typical = np.log(np.divide(sums.square, sums.weight, out=np.ones(filled.shape), where=filled))
    found = sums.found * filled
    centre = np.average(typical, weights=found)
    beta = np.linalg.solve(basis.gram(found) + np.eye(basis.size), basis.project(found * (typical - centre)))
    return np.exp(-np.clip(centre + basis.expand(beta), typical[filled].min(), typical[filled].max()))


def _coefficient_error(
    regression: Regression, beta: np.ndarray, sums: Sums, fine: Grid, grid: Grid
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


def _coarsen(values: np.ndarray, fine: Grid, grid: Grid, axes: tuple[str, ...]) -> np.ndarray:
    for position, axis in enumerate(axes):
        values = np.add.reduceat(values, np.searchsorted(fine.edges[axis], grid.edges[axis][:-1]), axis=position)
    return values
