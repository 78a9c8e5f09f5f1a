import json

import h5py
import numpy as np
import pytest
from helpers import invoke, isotropic_spins
from scipy import stats

import gwcensus
from gwcensus.data.reduction import with_prior_column
from gwcensus.data.samples import Binaries
from gwcensus.physics.cosmology import named_cosmology
from gwcensus.physics.masses import chirp_mass
from gwcensus.physics.spins import effective_spins
from gwcensus.simulate import detector
from gwcensus.simulate.injections import observed_snr
from gwcensus.simulate.populations import BUILT_IN, possible
from gwcensus.simulate.posteriors import posterior_samples

SMALL = ["--events", 3, "--samples", 50, "--injections", 200]


def test_posteriors_are_calibrated_for_detections_drawn_from_their_prior():
    rng, cosmology, count = np.random.default_rng(0), named_cosmology(), 3_000_000
    # The sampling prior, on a range far wider than the observations kept below.
    mass, q = 400 * rng.random(count) ** 0.5, rng.uniform(0.05, 1, count)
    distance, spins = 11 * rng.random(count) ** (1 / 3), isotropic_spins(rng, count)
    redshift, (chi_eff, chi_p) = cosmology.redshift(distance), effective_spins(q, **spins)
    snr = observed_snr(rng, mass / (1 + redshift), q, chi_eff, redshift, cosmology)
    truth, ranks = Binaries(mass / (1 + redshift), q, redshift, chi_eff, chi_p, snr), []
    for row in np.flatnonzero(snr > detector.THRESHOLD):
        data = detector.observe(rng, snr[row], mass[row], q[row], chi_eff[row], chi_p[row])
        if len(ranks) < 600 and detector.chirp_mass_at(np.array(data.chirp))[0] < 45:
            samples = with_prior_column(posterior_samples(rng, data, 200, cosmology), "")
            ranks.append([np.mean(getattr(samples, k) < v[row]) for k, v in list(truth.columns().items())[:5]])
    assert len(ranks) > 200
    assert min(stats.kstest(column, "uniform").pvalue for column in np.transpose(ranks)) > 0.002


def test_the_prior_column_is_the_sampling_priors_density(mock):
    cosmology, (m, q, z) = named_cosmology(), (mock.posteriors[k][0, :50] for k in ("mass_1", "mass_ratio", "redshift"))

    def flat_coordinates(m, q, z):
        return np.array([m * (1 + z), m * q * (1 + z), cosmology.luminosity_distance(z) ** 3])

    point = np.array([m, q, z])
    slopes = [
        (flat_coordinates(*(point + h)) - flat_coordinates(*(point - h))) / 2e-6 for h in 1e-6 * np.eye(3)[..., None]
    ]
    ratio = mock.posteriors["prior"][0, :50] / np.abs(np.linalg.det(np.transpose(slopes)))
    assert ratio == pytest.approx(ratio[0], rel=1e-5)


def test_errors_grow_with_mass_like_real_events(mock):
    p = mock.posteriors
    log_chirp = np.log(chirp_mass(p["mass_1"], p["mass_ratio"]) * (1 + p["redshift"]))
    light, heavy = log_chirp.mean(axis=1) < np.log(13), log_chirp.mean(axis=1) > np.log(40)
    assert 0.002 < np.median(log_chirp.std(axis=1)[light]) < 0.012
    assert 0.05 < np.median(log_chirp.std(axis=1)[heavy]) < 0.15
    assert all(len(np.unique(row)) > 0.99 * len(row) for row in p["mass_1"])


def test_injections_predict_the_number_of_events_at_the_true_rate():
    from gwcensus.population.grid import Grid
    from gwcensus.simulate.catalogue import RATE, mock_catalogue

    mock = mock_catalogue(BUILT_IN["uncorrelated"], events=50, samples=5, injections=100_000, seed=1)
    found, draws = with_prior_column(mock.injections, ""), mock.fair_draws
    grid = Grid({"mass_1": np.geomspace(5, 200, 60), "mass_ratio": np.linspace(0.1, 1, 19)})
    density, *_ = np.histogram2d(draws.mass_1, draws.mass_ratio, list(grid.edges.values()), density=True)
    at_injections = np.pad(density, 1)[tuple(np.digitize(getattr(found, a), e) for a, e in grid.edges.items())]
    weights = RATE * at_injections * named_cosmology().mergers_per_redshift(found.redshift, 2.7) / found.prior
    # Isotropic spins stand in for the population's, whose mean chi_eff of 0.05 adds about 2%.
    assert weights.sum() * mock.injections["analysis_time"] / mock.injections["total_generated"] == pytest.approx(
        49, rel=0.05
    )


@pytest.mark.parametrize(
    ("name", "correlated"), [("uncorrelated", False), ("q-chi-eff", True), ("four-subpopulations", True)]
)
def test_built_in_populations(name, correlated):
    draws = BUILT_IN[name](np.random.default_rng(0), 100_000)
    assert possible(draws).all()
    assert (abs(np.corrcoef(draws.mass_ratio, draws.chi_eff)[0, 1]) > 0.02) == correlated


def test_simulate_is_seeded_and_replaces_nothing_unasked(tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        assert invoke("simulate", "--out", tmp_path / name, "--seed", seed, *SMALL).exit_code == 0
    a, b, c = ((tmp_path / name / "posteriors.h5").read_bytes() for name in "abc")
    assert a == b != c
    assert invoke("simulate", "--out", tmp_path / "a", *SMALL).exit_code == 2
    truth = json.loads((tmp_path / "a/truth.json").read_text())
    assert [sum(m["rate"]) for m in truth["marginals"].values()] == pytest.approx([truth["rate"]] * 4)


def test_a_mock_comes_with_the_papers_grid(mock, mock_folder):
    assert gwcensus.inspect(mock_folder / "analysis.toml")["bins"] == 57_456


def test_a_users_table_is_resampled_by_weight(tmp_path):
    table = "\ufeffMass_1; mass_ratio;chi_eff;chi_p;weight\r\n30;0.9;0.1;0.2;3\r\n60;0.5;-0.1;0.4;1\r\n;;;;\r\n"
    (tmp_path / "p.csv").write_bytes(table.encode())
    assert invoke("simulate", "--out", tmp_path, "--population", tmp_path / "p.csv", *SMALL).exit_code == 0
    with h5py.File(tmp_path / "truth.h5") as truth:
        assert np.mean(truth["mass_1"][()] == 30) == pytest.approx(0.75, abs=0.01)


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("mass_1,mass_ratio,chi_eff\n30,0.9,0.1\n", "no column 'chi_p'"),
        ("mass_1,mass_ratio,chi_eff,chi_p\n3,0.9,0.1,0.2\n", "outside what mocks cover"),
        ("mass_1,mass_ratio,chi_eff,chi_p\n30,0,9,0,1,0,2\n", "cannot read the table"),
        ("mass_1,mass_ratio,chi_eff,chi_p\n30,0.9,,0.2\n", "chi_eff is NaN"),
        ("", "cannot read the table"),
    ],
)
def test_bad_population_tables_are_refused(tmp_path, table, words):
    (tmp_path / "p.csv").write_text(table)
    run = invoke("simulate", "--out", tmp_path / "mock", "--population", tmp_path / "p.csv", *SMALL)
    assert run.exit_code == 2
    assert words in run.stderr
