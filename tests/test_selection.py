from dataclasses import replace

import numpy as np
import pytest
from helpers import AXIS_CHOICES, grid_of, problem_for
from scipy.special import ndtr
from scipy.stats import beta, qmc

from gwcensus import InputError
from gwcensus.config.schema import GridConfig, ModelConfig
from gwcensus.data.reduction import with_prior_column
from gwcensus.data.samples import Binaries, Injections
from gwcensus.physics.cosmology import named_cosmology
from gwcensus.physics.spins import effective_spins, largest_chi_eff
from gwcensus.population.grid import Grid
from gwcensus.population.injection_sums import InjectionSums
from gwcensus.population.selection import raw_selection
from gwcensus.population.selection_basis import SelectionBasis
from gwcensus.population.smooth_selection import smooth_selection
from gwcensus.population.support import Support
from gwcensus.population.variance import injection_variance
from gwcensus.population.weights import bin_index
from gwcensus.simulate import detector
from gwcensus.simulate.injections import found_injections


def summed(samples, total_generated, support):
    return InjectionSums(Injections(lambda: [samples], total_generated, 1), support, ModelConfig())


def true_vt(support, analysis_time):
    """Each bin's VT, by integrating the mock detector's detection probability. No injection is used."""
    axes, cosmology = support.grid.axes, named_cosmology()
    u, q, z, a_1, a_2, c_1, c_2 = qmc.Sobol(7, seed=0).random_base2(20).T
    mass, redshift = 5 * 40**u, 1.9 * z**2
    chi_eff, chi_p = effective_spins(q, a_1, a_2, 2 * c_1 - 1, 2 * c_2 - 1)
    measure = np.log(40) * 3.8 * z * support.fixed_mass_density(mass, q) / len(q)
    if "chi_eff" in axes:
        chi_eff, chi_p, measure = 2 * a_1 - 1, a_2, 2 * measure
        measure *= np.abs(chi_eff) <= largest_chi_eff(chi_p, q) if "chi_p" in axes else 1
    points = Binaries(mass, q, redshift, chi_eff, chi_p, measure)
    loudest = detector.snr_at_one_gpc(mass * (1 + redshift), q, chi_eff) / cosmology.luminosity_distance(redshift)
    table, projections = np.geomspace(1, 1e4, 500), beta(*detector.PROJECTION_SHAPE).ppf(np.arange(0.5, 2000) / 2000)
    probability = np.interp(loudest, table, ndtr(table[:, None] * projections - detector.THRESHOLD).mean(axis=1))
    measure *= probability * support.contains(points) * cosmology.mergers_per_redshift(redshift, 2.7) * analysis_time
    return np.bincount(bin_index(points, support.grid), measure, support.grid.size).reshape(support.grid.shape)


@pytest.mark.parametrize("axes", [axes for axes in AXIS_CHOICES if axes != "mass_2 chi_p"])
def test_smooth_selection_recovers_the_true_sensitivity(mock, axes):
    catalogue = problem_for(mock, axes).catalogue
    grid, vt, truth = (
        catalogue.grid,
        catalogue.selection.vt,
        true_vt(catalogue.support, mock.injections["analysis_time"]),
    )
    assert np.array_equal(vt > 0, catalogue.support.volume > 0)
    assert vt.sum() == pytest.approx(truth.sum(), rel=0.08)
    for axis in grid.axes:
        # Almost no injection has |chi_eff| > 0.6, so the outer bins rest on the fit's extrapolation.
        tolerance = np.where(np.abs(grid.centres(axis)) > 0.6, 0.3, 0.12) if axis == "chi_eff" else 0.12
        assert np.all(np.abs(grid.marginal(vt, axis) / grid.marginal(truth, axis) - 1) < tolerance)


@pytest.mark.parametrize("select", [raw_selection, smooth_selection])
def test_injection_variance_matches_the_scatter_of_repeated_sets(select):
    support = Support(Grid.from_config(GridConfig(**grid_of("mass_1 mass_ratio chi_eff"))), 3, 1.9)
    rate = (
        np.array([9, 4, 1, 0.3, 0.01, 1e-3])[:, None, None] * [1e-3, 0.02, 1, 0.5, 0.02, 1e-3] * np.ones((3, 1))
    ).ravel()
    found = found_injections(np.random.default_rng(5), 400_000, named_cosmology())
    pool, sets = with_prior_column(found, ""), 80
    # Assigning rows at random gives every set the same number of draws, and its own number found.
    member, expected, variances = np.random.default_rng(0).integers(sets, size=400_000), [], []
    p_values = []
    for index in range(sets):
        drawn = found["total_generated"] / sets
        selection = select(summed(pool[member == index], drawn, support))
        p_values += [selection.test.p_value] if selection.test else []
        expected.append(rate @ selection.vt.ravel())
        variances.append(injection_variance(rate, selection.vt.ravel(), selection.error, 1, 1 / drawn))
    assert np.mean(variances) ** 0.5 == pytest.approx(np.std(np.log(expected)), rel=0.25)
    if select is smooth_selection:  # the test of the fit neither cries wolf nor passes everything
        assert np.mean(np.array(p_values) < 0.05) < 0.15
        assert 0.3 < np.median(p_values) < 0.7


def test_smooth_selection_is_far_less_noisy_than_raw_on_a_fine_grid(mock):
    grid = Grid({"mass_1": np.geomspace(5, 200, 13), "chi_eff": np.linspace(-1, 1, 21), "chi_p": np.linspace(0, 1, 11)})
    support, drawn = Support(grid, 3, 1.9), mock.injections["total_generated"]
    found = with_prior_column(mock.injections, "")
    rate = np.broadcast_to(grid.centres("chi_p") < 0.1, grid.shape) * (np.abs(grid.centres("chi_eff")) < 0.3)[:, None]
    raw, smooth = (
        injection_variance(1.0 * rate.ravel(), s.vt.ravel(), s.error, 40, 0)
        for s in (select(summed(found, drawn, support)) for select in (raw_selection, smooth_selection))
    )
    assert smooth < raw / 3


def test_a_sensitivity_that_is_not_smooth_is_refused(mock):
    grid = Grid({"mass_1": np.geomspace(5, 200, 41)})
    support, drawn = Support(grid, 3, 1.9), mock.injections["total_generated"]
    found = with_prior_column(mock.injections, "")
    striped = replace(found, prior=found.prior * (1 + bin_index(found, grid) % 2))
    with pytest.raises(InputError, match="no smooth selection function fits"):
        smooth_selection(summed(striped, drawn, support))


def test_structured_products_equal_the_dense_design_matrix():
    grid = Grid.from_config(GridConfig(**grid_of("mass_1 mass_ratio chi_eff redshift")))
    basis, rng = SelectionBasis.up_to(4, Support(grid, 3, 1.9)), np.random.default_rng(0)
    design = np.kron(basis.mass, basis.other)[:, basis.used.ravel()]
    values, coefficients = rng.random((grid.mass_cells, len(basis.other))), rng.normal(size=basis.size)
    assert basis.expand(coefficients).ravel() == pytest.approx(design @ coefficients)
    assert basis.project(values) == pytest.approx(design.T @ values.ravel())
    regions = rng.integers(4, size=values.shape)
    assert basis.project_by(values, regions) == pytest.approx(np.eye(4)[regions.ravel()].T * values.ravel() @ design)
    assert basis.gram(values) == pytest.approx(design.T @ (design * values.reshape(-1, 1)))


def test_bins_beyond_the_horizon_are_insensitive_and_marked(mock):
    catalogue = problem_for(mock, "mass_1 mass_ratio redshift").catalogue
    vt, marked = catalogue.selection.vt, catalogue.prior_dominated
    assert marked[0, :, -1].all()
    assert not marked[2, -1, :].any()
    assert np.all(vt[0, :, -1] < 0.05 * vt[0, :, 0])
