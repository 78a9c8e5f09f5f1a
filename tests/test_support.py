from dataclasses import replace

import numpy as np
import pytest
from helpers import AXIS_CHOICES, grid_of
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import qmc

from gwcensus.config.schema import GridConfig
from gwcensus.data.samples import Binaries
from gwcensus.physics.spins import effective_spins, largest_chi_eff
from gwcensus.population.grid import Grid
from gwcensus.population.support import Support
from gwcensus.population.weights import bin_index


def support_of(axes):
    return Support(Grid.from_config(GridConfig(**grid_of(axes))), 3.5, 1.9)


@pytest.mark.parametrize("axes", [axes for axes in AXIS_CHOICES if "redshift" not in axes])
def test_volumes_and_moments_equal_sums_over_points(axes):
    support = support_of(axes)
    grid, (u, q, x, chi_p, a, c) = support.grid, qmc.Sobol(6, seed=0).random_base2(20).T
    q = q**2  # a mass_2 axis puts much of its volume at small q
    points = Binaries(5 * 40**u, q, np.full(len(q), 0.1), 2 * x - 1, chi_p, np.ones(len(q)))
    measure = (
        np.log(40) * 2 * np.sqrt(q) / len(q) * support.fixed_mass_density(points.mass_1, q) * support.contains(points)
    )

    def total(weights, points=points):
        return np.bincount(bin_index(points, grid), weights, grid.size).reshape(grid.shape)

    spins = dict(zip(("chi_eff", "chi_p"), effective_spins(q, chi_p, a, 2 * x - 1, 2 * c - 1), strict=True))
    isotropic = total(measure, replace(points, **spins))
    assert support.isotropic_volume() == pytest.approx(isotropic, abs=0.01 * isotropic.max())
    measure *= 2 if "chi_eff" in axes else 1
    if "chi_eff chi_p" in axes:
        measure *= np.abs(points.chi_eff) <= largest_chi_eff(chi_p, q)
    assert support.volume == pytest.approx(total(measure), abs=0.01 * support.volume.max())
    assert not total(measure)[support.volume == 0].any()
    for factors in ((grid.axes[0], grid.axes[-1]), (grid.axes[-1],) * 2, (grid.axes[len(grid.axes) // 2],)):
        expected = total(measure * np.prod([getattr(points, name) for name in factors], axis=0))
        assert support.moment(*factors) == pytest.approx(expected, abs=0.02 * np.abs(expected).max())


def test_volumes_equal_closed_forms():
    masses = Support(Grid({"mass_1": [3, 30], "mass_ratio": [0, 1]}), 3, 1.9)
    assert masses.volume.item() == pytest.approx(np.log(10) - 0.9, rel=1e-9)
    triangle = Support(Grid({"mass_1": [3, 30], "mass_2": [3, 30]}), 0, 1.9)
    assert triangle.volume.item() == pytest.approx(np.log(10) ** 2 / 2, rel=1e-9)
    spins = Support(
        Grid({"mass_1": [10, 10 * np.e], "mass_ratio": [0.5, 1], "chi_eff": [-1, 1], "chi_p": [0, 1]}), 0, 1
    )
    assert spins.volume.item() == pytest.approx(1 + (np.pi / 2 - 2) * np.log(4 / 3), rel=1e-9)


@given(st.sampled_from(["mass_1", "mass_ratio", "chi_eff", "chi_p"]), st.floats(0.01, 0.99))
def test_a_cut_anywhere_splits_each_volume_in_two(axis, place):
    support = support_of("mass_1 mass_ratio chi_eff chi_p")
    low, high = support.edges(axis)[[0, -1]]
    cut = low + place * (high - low)
    parts = [support.clipped({axis: limits}).volume for limits in ((low, cut), (cut, high))]
    assert parts[0] + parts[1] == pytest.approx(support.volume, abs=1e-8)
