from functools import partial

import numpy as np
import pytest
from helpers import isotropic_spins
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad

from gwcensus.physics import masses, spin_prior
from gwcensus.physics.cosmology import named_cosmology
from gwcensus.physics.quadrature import piecewise_rule
from gwcensus.physics.spins import effective_spins, largest_chi_eff, precession_factor

# chi_eff, chi_p, q, p(chi_eff, chi_p), p(chi_eff) for spins up to 0.99, as gwpopulation_pipe 0.4.3 gives them.
REFERENCE = [
    (0, 0.02, 1, 2.22179710, 2.02020202),
    (0.01, 0.05, 0.8, 2.37920746, 1.97029502),
    (0.05, 0.4, 0.8, 2.41535130, 1.77201666),
    (0.3, 0.5, 0.5, 0.86176757, 0.67285093),
    (-0.2, 0.9, 0.3, 0.62633705, 0.95066741),
    (0.6, 0.3, 0.9, 0.07515355, 0.06954260),
    (0.1, 0.2, 0.1, 2.12699333, 1.25103254),
    (0.8, 0.5, 0.5, 0.01076687, 0.00774093),
    (0.8, 0.8, 0.5, 0, 0.00774093),
]


@pytest.mark.parametrize(("chi_eff", "chi_p", "q", "joint", "marginal"), REFERENCE)
def test_spin_priors_match_the_reference(chi_eff, chi_p, q, joint, marginal):
    assert spin_prior.joint_density(chi_eff, chi_p, q, 0.99) == pytest.approx(joint, abs=1e-8)
    assert spin_prior.chi_eff_density(chi_eff, q, 0.99) == pytest.approx(marginal, abs=1e-8)


@pytest.mark.parametrize("q", [1, 0.5, 0.01])
def test_spin_priors_are_exact_at_zero(q):
    assert spin_prior.chi_eff_density(0, q) == pytest.approx((1 + q) * (2 - np.log(q)) / 2)
    chi_p = np.array([1e-6, 0.3, float(precession_factor(q)), 1 - 1e-9])
    assert spin_prior.joint_density(0, chi_p, q) == pytest.approx(spin_prior.joint_density(1e-14, chi_p, q), abs=1e-6)


@given(st.floats(-0.95, 0.95), st.floats(0.01, 0.99), st.floats(0.05, 1))
def test_joint_density_equals_its_defining_integral(chi_eff, chi_p, q):
    def at(s, r):
        return np.where(r**2 + s**2 < 1, r / (2 * (r**2 + s**2)), 0)

    def below(s, r):
        return np.where(abs(s) < 1, np.log(np.minimum(r**2 + s**2, 1) / (s**2 + 1e-300)) / 4, 0)

    k, aligned = precession_factor(q), (1 + q) * chi_eff
    reach_1, reach_2 = np.sqrt(1 - chi_p**2), np.sqrt(max(1 - (chi_p / k) ** 2, 0))
    kinks = [-1, 0, 1, reach_2, -reach_2, *((aligned - s) / q for s in (0, 1, -1, reach_1, -reach_1))]
    s_2, weights = piecewise_rule(np.unique(np.clip(kinks, -1, 1)), 300)
    s_1 = aligned - q * s_2
    integrand = at(s_1, chi_p) * below(s_2, chi_p / k) + below(s_1, chi_p) * at(s_2, chi_p / k) / k
    assert spin_prior.joint_density(chi_eff, chi_p, q) == pytest.approx((1 + q) * weights @ integrand, abs=1e-6)


@pytest.mark.parametrize("q", [1, 0.6, 0.1])
def test_spin_priors_integrate_to_one_and_to_each_other(q):
    chi_eff, eff_weights = piecewise_rule(np.linspace(-1, 1, 41), 12)
    chi_p, p_weights = piecewise_rule(np.unique([*np.linspace(0, 1, 21), precession_factor(q)]), 12)
    joint = spin_prior.joint_density(chi_eff[:, None], chi_p, q)
    assert eff_weights @ joint @ p_weights == pytest.approx(1, abs=1e-5)
    assert eff_weights @ spin_prior.chi_eff_density(chi_eff, q) == pytest.approx(1, abs=1e-6)
    assert p_weights @ spin_prior.chi_p_density(chi_p, q) == pytest.approx(1, abs=1e-6)
    assert joint @ p_weights == pytest.approx(spin_prior.chi_eff_density(chi_eff, q), abs=2e-3)
    assert eff_weights @ joint == pytest.approx(spin_prior.chi_p_density(chi_p, q), abs=2e-3)


@pytest.mark.parametrize("q", [1.0, 0.3])
def test_drawn_spins_follow_the_prior_and_respect_the_boundary(q):
    q = np.array(q)
    chi_eff, chi_p = effective_spins(q, **isotropic_spins(np.random.default_rng(0), 1_000_000))
    assert np.all(np.abs(chi_eff) <= largest_chi_eff(chi_p, q))
    for x, p in ((0.1, 0.2), (0.4, 0.7), (1.0, 1.0)):
        share = np.mean((chi_eff > 0) & (chi_eff < x) & (chi_p < p))
        assert spin_prior.probability_below(np.array(x), np.array(p), q) == pytest.approx(share, abs=2e-3)


def test_cosmologies_match_reference_values():
    redshift, lal = np.array([0.1, 0.5, 1.9]), named_cosmology()
    assert lal.luminosity_distance(redshift) == pytest.approx([0.474306, 2.914004, 14.963063], rel=2e-6)
    assert lal.luminosity_distance_slope(redshift) == pytest.approx([5.058842, 6.980902, 9.639612], rel=1e-6)
    assert lal.comoving_volume_slope(redshift) == pytest.approx([9.829, 159.292, 516.807], abs=1e-3)
    assert lal.redshift(lal.luminosity_distance(redshift)) == pytest.approx(redshift)
    astropy_distance = named_cosmology("Planck15").luminosity_distance(redshift)
    assert astropy_distance == pytest.approx([0.475337, 2.918342, 14.966450], rel=2e-6)


def test_reference_mass_densities_integrate_to_one():
    for fixed in (masses.ReferenceMasses(3, False), masses.ReferenceMasses(3, True), masses.ReferenceMasses(7, True)):
        assert quad(fixed.primary_density, *masses.REFERENCE_MASS_RANGE)[0] == pytest.approx(1)
        pairing, lightest = partial(fixed.pairing_density, np.array(12.0)), fixed.min_secondary_mass / 12
        assert quad(pairing, lightest, 1)[0] == pytest.approx(1)
        assert quad(pairing, lightest, fixed.pairing_quantile(np.array(12.0), 0.3))[0] == pytest.approx(0.3)
