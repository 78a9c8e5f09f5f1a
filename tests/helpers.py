import os
import sys
import tarfile
from pathlib import Path

import healpy as hp
import numpy as np
import pytest
import tomli_w
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import gwcensus
from gwcensus.cli import app
from gwcensus.config.files import load_config
from gwcensus.data.binaries import complete_binaries
from gwcensus.physics.cosmology import named_cosmology
from gwcensus.population.grid import Grid
from gwcensus.population.queries import Population
from gwcensus.population.rate_draws import RateDraws
from gwcensus.population.region import Region
from gwcensus.population.support import Support
from gwcensus.runtime.files import sha256
from gwcensus.workflows.analysis import Analysis

COMMAND = [sys.executable, "-m", "gwcensus"]
AXES = {
    "mass_1": {"log": [5, 200], "bins": 6},
    "mass_2": {"edges": [3, 7, 12, 30, 120]},
    "mass_ratio": {"edges": [0.1, 0.5, 0.8, 1]},
    "chi_eff": {"edges": [-1, -0.6, -0.1, 0.1, 0.3, 0.8, 1]},
    "chi_p": {"edges": [0, 0.3, 0.8, 1]},
    "redshift": {"edges": [0, 0.2, 0.6, 1.9]},
}
AXIS_CHOICES = [
    "mass_1",
    "mass_1 mass_ratio chi_eff",
    "mass_1 mass_2 redshift",
    "mass_1 mass_2 chi_eff chi_p",
    "mass_1 mass_ratio chi_eff chi_p redshift",
    "mass_2 chi_p",
    "mass_ratio chi_eff chi_p",
    "chi_eff",
    "redshift",
]


def grid_of(axes):
    return {axis: AXES[axis] for axis in axes.split()}


SMALL_GRID = grid_of("mass_1 mass_ratio chi_eff")


def problem_for(mock, axes, prior=None, **model):
    config = load_config({"grid": grid_of(axes), "model": model, "prior": prior or {}})
    return Analysis.read(config, mock.events, mock.injections).problem


def binned(settings, events=None, injections=None):
    return Analysis.read(load_config(settings), events, injections).problem.catalogue


def assert_same_inputs(first, second):
    for name in ("sums", "squares"):
        assert_allclose(getattr(first.events, name).toarray(), getattr(second.events, name).toarray(), rtol=1e-5)
    assert_allclose(first.selection.vt, second.selection.vt, rtol=1e-5)
    assert_allclose(first.exposure, second.exposure, rtol=1e-5)


def known_population(edges, density, min_secondary_mass=0):
    """One draw of a hand-made rate, which evolves as (1 + z)^2."""
    grid = Grid(edges)
    log_rate = np.log(np.broadcast_to(density, grid.shape) + 1e-30).reshape(1, -1)
    draws = RateDraws(lambda chain, draws: log_rate, grid.size, (1, 1), None)
    return Population(Region(Support(grid, min_secondary_mass, 1.9)), draws, 2.0)


def write_config(path, **sections):
    path.write_text(tomli_w.dumps(sections))
    return path


def invoke(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments])


def shared(name):
    """A file of outside test data, which is not part of the repository."""
    path = Path(os.environ.get("GWCENSUS_TEST_DATA", Path(__file__).parents[2] / "shared")) / name
    if not path.exists():
        pytest.skip(f"the outside test file {name} is absent")
    return path


def isotropic_spins(rng, count):
    return {
        **{name: rng.random(count) for name in ("a_1", "a_2")},
        **{name: rng.uniform(-1, 1, count) for name in ("cos_tilt_1", "cos_tilt_2")},
    }


def quantile_pull(draws, value, probability, reference_ess):
    """How far a reference's quantile is from that of (chain, draw) values, in Monte Carlo errors of both."""
    ess = array_stats.ess(draws, method="quantile", prob=probability)
    error = np.sqrt(probability * (1 - probability) * (1 / ess + 1 / reference_ess))
    return (np.mean(draws <= value) - probability) / error


def random_binaries(count, lowest_spin=0, seed=0):
    """The host paper's population."""
    rng = np.random.default_rng(seed)
    table = {f"mass_{body}": rng.uniform(10, 100, count) for body in "12"} | {"redshift": rng.uniform(0.02, 1, count)}
    table |= {f"spin_{body}z": rng.uniform(lowest_spin, 1, count) for body in "12"}
    return complete_binaries(table, "binaries", named_cosmology(), rng)


def write_flat_map(path, ra, dec, sigma_deg, nside=64, nest=True, total=1, distance=None):
    """A circular sky map. `distance` is DISTMU and DISTSIGMA."""
    cosine = hp.ang2vec(ra, dec, lonlat=True) @ hp.pix2vec(nside, np.arange(12 * nside**2), nest)
    probability = np.exp((cosine - 1) / np.radians(sigma_deg) ** 2)
    layers = [np.full(len(cosine), value) for value in distance or ()]
    names = ["PROB", "DISTMU", "DISTSIGMA"][: 1 + len(layers)]
    hp.write_map(path, [total * probability / probability.sum(), *layers], nest, np.float32, column_names=names)
    return path


def glade_text(types):
    """Rows in the layout of GLADE+. The first has no redshift."""
    rows = [[str(k + 1), *["null"] * 6, kind, str(30 + 7 * k), "-12.5", *["null"] * 30] for k, kind in enumerate(types)]
    for row in rows[1:]:
        row[28] = "0.05"
    return "".join(" ".join(row) + "\n" for row in rows)


def squares(log, number):
    """A task for Dask's workers, which records that it ran."""
    with log.open("a") as stream:
        print(number, file=stream)
    if number < 0:
        raise ValueError("negative")
    return {"square": np.array(number**2)}


def released_folders(folder):
    """Unpack what the first release stored. Its small inputs also serve for quick fits."""
    with tarfile.open(Path(__file__).parent / "released/version-1.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def quick_fit(config, out, **options):
    return gwcensus.fit(config, out=out, in_process=True, progress=False, **options)


def contents(folder):
    """Each file's checksum, by its name in the folder. The hidden record is left out."""
    files = (path for path in folder.rglob("*") if path.is_file() and ".gwcensus" not in path.parts)
    return {path.relative_to(folder).as_posix(): sha256(path) for path in files}
