from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import AXIS_CHOICES, problem_for
from scipy.sparse import csr_array

from gwcensus.config.files import load_config
from gwcensus.config.schema import ModelConfig
from gwcensus.data.reduction import with_prior_column
from gwcensus.data.samples import Event
from gwcensus.physics import masses, spin_prior
from gwcensus.physics.cosmology import named_cosmology
from gwcensus.physics.spins import effective_spins
from gwcensus.population.event_sums import EventTiles
from gwcensus.population.likelihood import Likelihood, Terms, likelihood_terms, log_penalty
from gwcensus.population.weights import EventWeights, bin_events, bin_index, flat_weights

pytestmark = pytest.mark.usefixtures("double_precision")


def sample_weights(columns, grid, rate):
    """Population over prior for each row of a file, written out with no binning."""
    m, q, z = (columns[name] for name in ("mass_1", "mass_ratio", "redshift"))
    chi_eff, chi_p = effective_spins(q, *(columns[name] for name in ("a_1", "a_2", "cos_tilt_1", "cos_tilt_2")))
    values = {"mass_1": m, "mass_2": m * q, "mass_ratio": q, "chi_eff": chi_eff, "chi_p": chi_p, "redshift": z}
    density = np.pad(rate, 1)[tuple(np.digitize(values[axis], edges) for axis, edges in grid.edges.items())]
    density = density * (m * q >= 3) * (z <= 1.9) * named_cosmology().comoving_volume_slope(z) * (1 + z) ** 1.7
    density *= (
        1 / m if "mass_1" in grid.axes else masses.ReferenceMasses(3, True).primary_density(m) * (m >= 5) * (m <= 100)
    )
    if "mass_2" in grid.axes:
        density /= q
    elif "mass_ratio" not in grid.axes:
        density *= masses.ReferenceMasses(3, "mass_1" not in grid.axes).pairing_density(m, q)
    spins = {
        (True, True): spin_prior.joint_density(chi_eff, chi_p, q),
        (True, False): spin_prior.chi_eff_density(chi_eff, q),
        (False, True): spin_prior.chi_p_density(chi_p, q),
        (False, False): 1,
    }["chi_eff" in grid.axes, "chi_p" in grid.axes]
    return density / 4 / spins / columns["prior"]


@pytest.mark.parametrize("axes", AXIS_CHOICES)
def test_binned_likelihood_equals_the_per_sample_one(mock, axes):
    catalogue = problem_for(mock, axes, selection="raw").catalogue
    grid, seen = catalogue.grid, catalogue.selection.vt > 0
    rate = np.exp(np.random.default_rng(0).normal(size=grid.shape))
    terms = likelihood_terms(Likelihood.build(catalogue), jnp.asarray(rate.ravel(), np.float32))

    weights, flat = (sample_weights(mock.posteriors, grid, r) for r in (rate * seen, np.ones(grid.shape)))
    assert terms.log_events == pytest.approx(np.log(weights.sum(axis=1) / flat.sum(axis=1)).sum(), abs=1e-4)
    variances = weights.var(axis=1) / weights.mean(axis=1) ** 2 / weights.shape[1]
    assert np.asarray(terms.event_variances) == pytest.approx(variances, rel=1e-3)
    assert catalogue.weight_lost == pytest.approx(
        1 - sample_weights(mock.posteriors, grid, seen).sum(1) / flat.sum(1), abs=1e-9
    )

    found, drawn = sample_weights(mock.injections, grid, rate), mock.injections["total_generated"]
    assert terms.expected == pytest.approx(found.sum() * mock.injections["analysis_time"] / drawn, rel=1e-5)
    assert terms.injection_variance == pytest.approx(40**2 * (found @ found / found.sum() ** 2 - 1 / drawn), rel=1e-4)


@pytest.mark.parametrize(("density", "width"), [(0.02, 1), (0.7, 8)])
@pytest.mark.parametrize("rounded", [False, True])
def test_tiled_sums_and_their_gradient_are_the_dense_ones(density, width, rounded):
    rng = np.random.default_rng(0)
    dense = rng.random((2, 5, 1003)) * (rng.random((5, 1003)) < density)
    events = EventWeights.unlabelled(list("abcde"), np.ones(5), *map(csr_array, dense))
    tiles, rate, pull = (
        jax.device_put(EventTiles.build(events, np.float64, rounded)),
        rng.random(1003),
        rng.random((2, 5)),
    )
    assert tiles.blocks.shape[-1] * width == 8
    found, back = jax.vjp(lambda own: tiles.sums(own, 5), rate)
    assert np.array(found) == pytest.approx(np.array([dense[0] @ rate, dense[1] @ rate**2]))
    assert np.array(back(list(pull))[0]) == pytest.approx(pull[0] @ dense[0] + 2 * rate * (pull[1] @ dense[1]))


def test_event_variance_matches_the_scatter_of_repeated_sample_sets(mock):
    catalogue, _, model = problem_for(mock, "mass_1 mass_ratio chi_eff")
    rng, samples = np.random.default_rng(1), with_prior_column(mock.events["mock_0000"], "")
    rate = np.exp(0.3 * rng.normal(size=catalogue.grid.size))
    samples = samples[catalogue.support.contains(samples)]
    sets = [Event(str(i), lambda r=r: samples[r]) for i, r in enumerate(rng.integers(len(samples), size=(600, 400)))]
    repeated = replace(catalogue, events=bin_events(sets, catalogue.support, model))
    variances = likelihood_terms(Likelihood.build(repeated), jnp.asarray(rate, np.float32)).event_variances

    def log_likelihood(event):
        weights = flat_weights(event.load(), catalogue.support, model, "")
        return np.log(weights @ rate[bin_index(event.load(), catalogue.grid)])

    assert variances.mean() == pytest.approx(np.var([log_likelihood(e) for e in sets]), rel=0.2)


@pytest.mark.parametrize("selection", ["raw", "smooth"])
@pytest.mark.parametrize("penalty", ["variance", "n_eff"])
def test_the_penalty_does_not_pull_on_the_total_rate(mock, selection, penalty):
    catalogue, _, model = problem_for(mock, "mass_1 chi_eff", selection=selection, penalty=penalty, max_variance=0.01)
    data, rate = Likelihood.build(catalogue, np.float64), jnp.exp(3 * np.random.default_rng(0).normal(size=36))
    low, high = (log_penalty(likelihood_terms(data, scale * rate), data.events, model) for scale in (1, 100))
    assert low > 0
    assert high == pytest.approx(low)


def terms_with(event_variances, injection_variance):
    return Terms(0, 0, jnp.asarray(event_variances), jnp.asarray(injection_variance))


def test_variance_penalty_is_the_papers_up_to_twice_the_limit_and_then_a_wall():
    def penalty(variance, **model):
        return log_penalty(terms_with([0.0], variance), 1, ModelConfig(**model))

    for variance in (0.3, 1.0, 1.9):
        assert penalty(variance) == pytest.approx(np.log1p(variance**15))
    assert penalty(4.5, max_variance=3, penalty_exponent=60) == pytest.approx(np.log1p(1.5**30))
    assert penalty(1800.0) > 30 * np.log1p(1800.0**15)
    assert penalty(1800.0, max_variance=np.inf) == 0
    assert np.isfinite(jax.grad(penalty)(0.0))


def test_the_penalty_as_published_is_gppops_and_ignores_the_injections():
    model = load_config("gwtc-5-4d", as_published=True).model
    for variance in (0.9, 1.02, 2.5):
        assert log_penalty(terms_with([variance / 2] * 2, 50.0), 2, model) == pytest.approx(
            np.log1p(variance**75), rel=1e-4
        )


def test_n_eff_penalty_is_the_3d_papers_with_a_rate_dependent_n_eff():
    events, injection_samples = [1 / 4.2, 1 / 50, 1 / 90], 6.3
    terms = terms_with(events, 3**2 / injection_samples)
    expected = np.log1p((injection_samples / 6) ** -30) + np.log1p((np.log10(4.2) / 0.6) ** -30)
    assert log_penalty(terms, len(terms.event_variances), ModelConfig(penalty="n_eff")) == pytest.approx(expected)


@pytest.mark.parametrize(
    "change", [{"kappa": 1.0}, {"max_redshift": 0.9}, {"min_secondary_mass": 5.0}, {"cosmology": "Planck18"}]
)
def test_each_model_setting_reaches_events_and_injections(mock, change):
    default, changed = (problem_for(mock, "mass_1 mass_ratio", **model).catalogue for model in ({}, change))
    assert abs(changed.exposure / default.exposure - 1) > 1e-4
    assert abs(changed.selection.vt.sum() / default.selection.vt.sum() - 1) > 1e-4
    assert abs(changed.events.sums - default.events.sums).max() > 1e-6
