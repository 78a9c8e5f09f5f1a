"""Nulls, mocks, tests and checks, each against a known truth."""

import json
import shutil
from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from helpers import AXES, SMALL_GRID, grid_of, invoke, known_population, problem_for
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import kstest

import gwcensus
from gwcensus.config.files import load_config
from gwcensus.physics.spins import effective_spins
from gwcensus.population.grid import Grid
from gwcensus.population.likelihood import Likelihood, likelihood_terms
from gwcensus.population.rate_draws import RateDraws
from gwcensus.simulate import binned_truth
from gwcensus.simulate.resembling import Resembling, matched_precision
from gwcensus.studies import nulls, rank_tests
from gwcensus.studies.claims import CLAIMS
from gwcensus.studies.leave_one_out import LeaveOneOut
from gwcensus.studies.monte_carlo import MonteCarloError, prior_cuts
from gwcensus.studies.null_choice import null_for
from gwcensus.studies.predictive import predictive_checks
from gwcensus.studies.significance import p_values
from gwcensus.studies.statistics import Statistic
from gwcensus.workflows.analysis import Analysis
from gwcensus.workflows.statistic import parse_statistic
from gwcensus.workflows.variants import APPENDICES, variants_of

EDGES = Grid.from_config(load_config({"grid": grid_of("mass_1 mass_ratio chi_eff chi_p")}).grid).edges
ROUGH = np.exp(np.random.default_rng(0).normal(size=Grid(EDGES).shape))


def test_the_product_null_keeps_the_marginals_and_only_the_boundarys_dependence():
    population = known_population(EDGES, ROUGH, 3)
    heavy = population.where(mass_1=(EDGES["mass_1"][2], None))
    density = nulls.Product(heavy.region)(ROUGH)
    null = known_population(EDGES, density, 3).select(heavy)
    for axis in EDGES:
        assert_allclose(null.rates(axis), heavy.rates(axis), rtol=1e-4)
    assert_allclose(density[:2], ROUGH[:2])
    for axis in range(4):
        steps = np.diff(np.log(np.where(population.support.volume > 0, density, np.nan)[2:]), axis=axis)
        assert np.nanstd(np.moveaxis(steps, axis, 0).reshape(steps.shape[axis], -1), axis=1).max() < 1e-9


def test_the_isotropic_null_keeps_isotropic_spins_and_removes_alignment():
    edges = EDGES | {"chi_eff": np.linspace(-1, 1, 9), "chi_p": np.linspace(0, 1, 6)}
    population = known_population(edges, 1.0)
    volume, null = population.support.volume, nulls.IsotropicTilts(population.region)
    isotropic = population.support.isotropic_volume() / np.maximum(volume, 1e-300)
    assert np.abs((null(isotropic) - isotropic) * volume).sum() < 0.06 * (isotropic * volume).sum()
    aligned = known_population(edges, isotropic * np.exp(3 * Grid(edges).centres("chi_eff"))[:, None])
    removed = known_population(edges, null(np.hstack(aligned.draws.blocks()).reshape(volume.shape)))
    assert aligned.mean("chi_eff") > 0.15 and abs(removed.mean("chi_eff")) < 0.01
    assert_allclose(removed.rates("mass_1"), aligned.rates("mass_1"), rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "factors", "value"), [("peak", (3, 3), 3), ("gap", (0.5, 0.5), 2), ("cut-off", (2, 0.5), 4)]
)
def test_features_are_measured_against_a_power_law_and_removed_by_their_null(name, factors, value):
    density = (np.exp(-np.arange(6.0)) * [1, 1, *factors, 1, 1])[:, None, None, None] * ROUGH[0]
    population = known_population(EDGES, density)
    statistic = Statistic(name, (), {"mass_1": (18, 55)}, population.region, {"chi_eff": (0, 1)})
    assert_allclose(statistic.draws(population), np.log(value), rtol=1e-4)
    assert_allclose(statistic.draws(known_population(EDGES, null_for(statistic)[1](density))), 0, atol=1e-4)
    assert len(statistic.scan()) == (5 if name == "cut-off" else 9)


def test_every_claim_has_a_value_and_a_null_in_the_example(example):
    density = np.exp(example.log_rates(0, slice(1))).reshape(example.support.grid.shape)
    for name in CLAIMS:
        statistic = parse_statistic(example, name)
        assert statistic.draws(example.population).std() > 0
        null = null_for(statistic)[1](density)
        assert np.isfinite(null).all() and (null != density).any()


def test_p_values_are_uniform_and_a_scan_undoes_a_choice_after_looking():
    rng, found = np.random.default_rng(0), []
    for _ in range(2000):
        values = 3 + rng.gamma(2, size=(20, 6))
        best = np.argsort(-np.abs((values - values.mean(axis=0)) / values.std(axis=0))[0])
        blind, chosen = (p_values(own[0], own[1:], True, 0) for own in (values, values[:, best]))
        found.append([blind["p"], chosen["scan"]["p"], chosen["p"]])
    assert_allclose(np.mean(np.array(found) <= 0.1, axis=0), [0.1, 0.1, 0.47], atol=0.035)
    assert p_values(np.array([9.0]), np.zeros((17, 1)), False, failed=2)["p"] == 3 / 20


def test_the_rank_test_keeps_its_level_and_has_power():
    rng = np.random.default_rng(0)
    assert np.mean(rank_tests.uniformity(rng.integers(20, size=(60, 4000)), 20) < 0.05) == pytest.approx(
        0.05, abs=0.012
    )
    assert np.median(rank_tests.uniformity((20 * rng.beta(0.4, 0.4, (60, 50))).astype(int).clip(0, 19), 20)) < 0.01


def test_a_matched_precision_is_the_likelihoods_and_not_the_posteriors():
    rng = np.random.default_rng(0)
    cloud, prior_draws = rng.random((100_000, 2)).astype(np.float32), rng.random((100_000, 2))
    weights = np.exp(
        -(((prior_draws[:, 0] - 0.95) / 0.1) ** 2) / 2
    )  # cut by a bound in one, and unmeasured in the other
    assert_allclose(
        matched_precision(prior_draws, weights / weights.sum(), cloud, np.ones(100_000)), [[100, 0], [0, 0]], atol=5
    )


def test_resembling_mocks_obey_bayes_theorem(small_fit):
    """Averaged over mock events, the posterior under the true population is the detected population."""
    mocks, rng = Resembling(small_fit.problem, small_fit.stored_inputs()[0]), np.random.default_rng(0)
    density, grid = np.exp(small_fit.log_rates(0, slice(1))[0] + rng.normal(size=108)), small_fit.support.grid
    informed = np.vstack([mocks.catalogue_from(density, rng).events.sums.toarray() * density for _ in range(100)])
    informed, detected = (
        informed / informed.sum(axis=1, keepdims=True),
        density * small_fit.bins["vt"].to_numpy().ravel(),
    )
    for axis in grid.axes:
        found, expected = (
            grid.marginal(own.reshape(grid.shape), axis) / own.sum() for own in (informed.sum(axis=0), detected)
        )
        assert_allclose(found, expected, atol=0.015)


@pytest.mark.parametrize("axes", ["mass_1", "mass_1 mass_2 redshift", "mass_1 mass_ratio chi_eff chi_p"])
def test_mergers_from_a_binned_rate_are_detected_as_the_injections_say(mock, axes):
    catalogue, _, model = problem_for(mock, axes)
    grid, vt, rng = catalogue.grid, catalogue.selection.vt, np.random.default_rng(0)
    density = np.exp(0.5 * rng.normal(size=grid.shape))
    density *= 2500 / (density * vt).sum()
    found = binned_truth.detections(density.ravel(), catalogue.support, model, mock.injections["analysis_time"], rng)
    for axis in grid.axes:
        expected = grid.marginal(density * vt, axis)
        assert (
            np.abs(np.histogram(found[axis], grid.edges[axis])[0] - expected) < 4 * expected**0.5 + 0.05 * expected + 2
        ).all()


def test_chi_p_given_chi_eff_is_that_of_isotropic_spins():
    rng = np.random.default_rng(0)
    q = rng.uniform(0.2, 1, 20_000)
    chi_eff, chi_p = effective_spins(q, *rng.random((2, 20_000)), *rng.uniform(-1, 1, (2, 20_000)))
    large = np.abs(chi_eff) > 0.35
    assert kstest(binned_truth.isotropic_chi_p(chi_eff[large], q[large], rng), chi_p[large]).pvalue > 0.01


def test_padding_changes_no_term(small_fit, double_precision):
    rate = jnp.exp(small_fit.log_rates(0, slice(1))[0])
    plain, padded = (
        likelihood_terms(Likelihood.build(small_fit.problem.catalogue, rounded=r), rate) for r in (False, True)
    )
    assert len(padded.event_variances) == 256
    assert_allclose([padded.log_events, padded.variance], [plain.log_events, plain.variance], rtol=1e-6)


def test_a_result_gives_back_the_problem_that_was_fitted(small_fit, small_config):
    stored, fresh = small_fit.problem.catalogue, Analysis.read(load_config(small_config)).problem.catalogue
    assert (stored.events.sums != fresh.events.sums).nnz == (stored.events.squares != fresh.events.squares).nnz == 0
    for own, theirs in zip(stored.selection.error, fresh.selection.error, strict=True):
        assert_allclose(own, theirs)


def test_the_calibration_priors_draws_follow_its_density(mock):
    lognormals = {"amplitude": {"median": 3, "log_sd": 0.2}, "expected_detections": {"median": 100, "log_sd": 0.3}}
    prior = problem_for(mock, "mass_1", prior=lognormals).prior
    level, hyperparameters = prior.draw((4000,), np.random.default_rng(0))
    assert_allclose([np.exp(np.median(level)), np.exp(np.median(hyperparameters[:, 0]))], [100, 3], rtol=0.02)
    peak = prior.log_density(99, np.log(100), prior.first_guess()[0])
    falls = [2 * (peak - prior.log_density(99, *own)) for own in zip(level, hyperparameters, strict=True)]
    assert kstest(falls, "chi2", (3,)).pvalue > 0.01


def draws_of(log_rates):
    return RateDraws(lambda _, rows: log_rates[rows], log_rates.shape[1], (1, len(log_rates)), None)


def test_leaving_out_matches_the_exact_answer_for_counts_in_bins(mock):
    """Perfectly measured events under a Dirichlet prior."""
    catalogue, rng = problem_for(mock, "mass_1").catalogue, np.random.default_rng(0)
    bins, vt = rng.choice(6, 40), catalogue.selection.vt
    exact = type(catalogue.events.sums)(np.eye(6)[bins])
    catalogue, counts = (
        replace(catalogue, events=replace(catalogue.events, sums=exact, squares=exact)),
        np.bincount(bins) + 1,
    )
    shares = rng.dirichlet(counts, 8000)
    found = LeaveOneOut.of(catalogue, draws_of(np.log(shares / vt)))
    assert_allclose(found.elpd, np.log((counts[bins] - 1) / 45 * vt.sum() / vt[bins]), atol=0.02)
    expected = (counts[0] / 46 - (counts[0] - (bins == 0)) / 45) / shares[:, 0].std()
    assert_allclose(found.influence(shares[:, 0]), expected, atol=0.03)
    assert found.pareto_k.max() < 0.5


def test_predictive_checks_pass_a_fit_and_fail_a_wrong_population(small_fit):
    catalogue, log_rates, grid = (
        small_fit.problem.catalogue,
        small_fit.log_rates(0, slice(None)),
        small_fit.support.grid,
    )
    tilted = log_rates + 2 * np.repeat(np.arange(6), 18)
    right, wrong = (
        predictive_checks(catalogue, draws_of(own), {"all": np.ones(grid.shape)}, np.random.default_rng(0))["all"]
        for own in (log_rates, tilted)
    )
    assert min(own.p for own in right.values()) > 0.2 and wrong["mass_1"].p < 0.01
    assert (right["chi_eff"].observed[:, -1] == 40).all()


@pytest.mark.parametrize("selection", ["raw", "smooth"])
def test_monte_carlo_errors_match_the_fit_and_a_sum_over_pairs(mock, small_fit, selection, double_precision):
    catalogue, log_rates = (
        problem_for(mock, " ".join(SMALL_GRID), selection=selection).catalogue,
        small_fit.log_rates(0, slice(30)),
    )
    found, data = MonteCarloError.of(catalogue, draws_of(log_rates)), Likelihood.build(catalogue, np.float64)
    rates = np.exp(log_rates - logsumexp(log_rates, axis=1, b=catalogue.selection.vt.ravel(), keepdims=True))
    terms = [likelihood_terms(data, jnp.array(rate)) for rate in rates]
    assert_allclose(found.event_variances.T, [own.event_variances for own in terms], rtol=1e-3, atol=1e-7)
    assert_allclose(found.injection_variance, [own.injection_variance for own in terms], rtol=1e-3)
    # The variance is a quadratic form, so that of a sum gives the covariance.
    own = np.array([own.injection_variance for own in terms])
    pairs = np.array([[likelihood_terms(data, jnp.array(a + b)).injection_variance for b in rates] for a in rates[:3]])
    events = catalogue.usable_events()
    shapes = rates[:, None] / (events.sums @ rates.T).T[:, :, None]
    expected = (
        np.einsum("aeb,eb,eb->a", shapes[:3], events.squares.toarray(), shapes.mean(axis=0))
        - events.inverse_samples.sum()
    )
    assert_allclose(found.covariance[:3], expected + (4 * pairs - own[:3, None] - own).mean(axis=1) / 2, rtol=1e-3)
    quiet = replace(found, injection_variance=0 * own)
    limit = np.median(found.event_variances.sum(axis=0)) / 2
    shrunk = events.samples / (events.samples + quiet.samples_needed(events.samples, limit))
    assert np.quantile(shrunk @ found.event_variances, 0.95) == pytest.approx(limit, rel=0.01)


def test_a_prior_that_cuts_an_event_is_flagged(small_fit):
    events = [event.load() for event in small_fit.stored_inputs()[0]]
    assert sum(bool(prior_cuts(own, small_fit.support)) for own in events) <= 1
    cut = events[0][events[0].mass_ratio > np.quantile(events[0].mass_ratio, 0.3)]
    assert "mass ratio below" in " ".join(prior_cuts(cut, small_fit.support))


def test_a_planted_outlier_tops_the_influence_table(mock, tmp_path):
    rng, events = np.random.default_rng(0), mock.events
    spins = {f"a_{b}": rng.uniform(0.85, 1, 1500) for b in "12"} | {
        f"cos_tilt_{b}": rng.uniform(-1, -0.85, 1500) for b in "12"
    }
    events["<outlier>"] = events.pop(min(events, key=lambda name: events[name]["mass_1"].mean())) | spins
    grid = {"mass_1": AXES["mass_1"], "chi_eff": AXES["chi_eff"]}
    settings = {"grid": grid, "subpopulations": {"light": {"mass_1": [5, 20]}}}
    gwcensus.fit(settings, events=events, injections=mock.injections, out=tmp_path, in_process=True, progress=False)
    for _ in range(2):
        assert invoke("check", tmp_path, "--statistic", "std chi_eff").exit_code == 0
    checks, page = json.loads((tmp_path / "checks.json").read_text()), (tmp_path / "report.html").read_text()
    assert checks["influence"]["std chi_eff"][0]["name"] == checks["loo"]["events"][0]["name"] == "<outlier>"
    assert checks["influence"]["std chi_eff"][0]["shift"] > 0.5 and set(checks["predictive"]) == set(grid)
    assert page.count("<h2>Checks") == 1 and "<outlier>" not in page
    assert "<h2>Checks" in gwcensus.write_report(tmp_path, figures=False).read_text()


def test_each_kind_of_variant_changes_what_it_names(small_fit, example, tmp_path):
    def catalogue(word):
        (variant,) = variants_of(small_fit, [word], None)
        return Analysis.read(variant.config, *variant.inputs(small_fit.path)).problem

    assert catalogue("drop=mock_0003+mock_0007").catalogue.events.names[3] == "mock_0004"
    assert catalogue("bins=2").catalogue.grid.shape == (12, 6, 12)
    assert catalogue("samples=first-half").catalogue.events.samples[0] == 750
    assert catalogue("model.max_variance=inf").model.max_variance == np.inf
    assert catalogue("length_scale.chi_eff={median=0.3, log_sd=0.1}").prior.log_length_scale[-1] == 0.1
    for words, shape in ((APPENDICES["3d-b"], (15, 9, 15, 14)), (APPENDICES["4d-c"], (24, 9, 14, 10))):
        assert Grid.from_config(variants_of(example, words, None)[-1].config.grid).shape == shape
    names = [event["name"] for event in example.summary["per_event"]]
    pd.DataFrame({"event": names, "FAR": np.r_[0.5, np.zeros(68)]}).to_csv(tmp_path / "far.csv", index=False)
    strict, runs = variants_of(example, ["far_threshold=0.25", "runs=O3a+O3b"], tmp_path / "far.csv")
    assert (len(strict.config.data.exclude), strict.config.data.far_threshold, runs.config.data.runs) == (
        1,
        0.25,
        ("O3a", "O3b"),
    )


def test_a_fit_without_its_inputs_says_so(small_fit, tmp_path):
    shutil.copy(small_fit.path, tmp_path)
    for command in (["check"], ["significance"], ["sweep", "--vary", "kappa=1"]):
        run = invoke(*command, tmp_path)
        assert run.exit_code == 2 and "inputs.h5 is missing" in run.stderr


def test_a_redshift_axis_and_an_axis_of_one_bin_can_be_checked_and_imitated(odd_fit, tmp_path):
    checks = gwcensus.check(shutil.copytree(odd_fit.path.parent, tmp_path / "fit"))
    assert set(checks["predictive"]) == {"mass_1", "chi_p", "redshift"} and min(checks["predictive"].values()) > 0.1
    mocks = Resembling(odd_fit.problem, odd_fit.stored_inputs()[0])
    imitated = mocks.catalogue_from(np.exp(odd_fit.log_rates(0, slice(1))[0]), np.random.default_rng(0))
    real, own = (mocks.event_shapes(catalogue) for catalogue in (odd_fit.problem.catalogue, imitated))
    assert own["width of redshift"].mean() == pytest.approx(real["width of redshift"].mean(), rel=0.4)
