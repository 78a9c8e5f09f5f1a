from contextlib import contextmanager

import h5py
import jax
import numpy as np
import pandas as pd
import pytest
from filelock import FileLock
from helpers import SMALL_GRID, grid_of, invoke, write_config
from hypothesis import settings

import gwcensus
from gwcensus.config.files import load_config, locate
from gwcensus.data.releases.lists import full_name

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def fit_once(tmp_path_factory, worker_id):
    """Holds a folder that the test processes share. The second to come finds the fit finished."""
    root = tmp_path_factory.getbasetemp() if worker_id == "master" else tmp_path_factory.getbasetemp().parent

    @contextmanager
    def held(name):
        with FileLock(root / f"{name}.lock"):
            yield root / name

    return held


@pytest.fixture(scope="session")
def mock_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("mock")


@pytest.fixture(scope="session")
def mock(mock_folder):
    return gwcensus.write_mock("uncorrelated", out=mock_folder, events=40, samples=1500, injections=60_000, seed=3)


@pytest.fixture(scope="session")
def small_config(mock, mock_folder):
    data = {"events": "posteriors.h5", "injections": "injections.h5"}
    parts = {"light": {"mass_1": [5, 22]}, "heavy": {"mass_1": [22, 200]}}
    return write_config(mock_folder / "small.toml", paper="4d", data=data, grid=SMALL_GRID, subpopulations=parts)


@pytest.fixture(scope="session")
def small_fit(small_config, fit_once):
    with fit_once("small") as out:
        return gwcensus.fit(small_config, out=out, seed=1, progress=False)


@pytest.fixture
def no_report(monkeypatch):
    """Saves the seconds that a fit spends on its page."""
    monkeypatch.setattr("gwcensus.workflows.fit.stage_report", lambda *_, **__: None)


@pytest.fixture
def double_precision():
    with jax.enable_x64(True):
        yield


@pytest.fixture(scope="session")
def example(fit_once):
    with fit_once("example") as out:
        assert invoke("fit", "--out", out).exit_code == 0
    return gwcensus.open_result(out)


@pytest.fixture(scope="session")
def odd_fit(mock, tmp_path_factory):
    """From tables in memory, of unequal lengths and awkward names, on a grid with redshift and an axis of one bin."""
    names = ["<script>alert(1)</script>", "=1+1", *mock.names[2:]]
    tables = {
        n: pd.DataFrame(t)[: 1500 - 10 * i] for i, (n, t) in enumerate(zip(names, mock.events.values(), strict=True))
    }
    grid = {"mass_1": np.geomspace(5, 150, 6), "chi_p": [0, 1], **grid_of("redshift")}
    settings, out = {"subpopulations": {"-$odd_{$": {"mass_1": [5, 20]}}}, tmp_path_factory.mktemp("odd")
    return gwcensus.fit(
        settings, events=tables, injections=mock.injections, grid=grid, out=out, in_process=True, progress=False
    )


@pytest.fixture(scope="session")
def real():
    """The bundled GWTC-3 rows: a table for each event, by name, and one of injections."""
    events, injections = (locate(path) for path in (load_config().data.events, load_config().data.injections))
    names = map(full_name, pd.read_csv(events.with_name("event_names.csv"))["event"])
    with h5py.File(events) as posteriors, h5py.File(injections) as found:
        tables = {name: {k: v[row].astype(float) for k, v in posteriors.items()} for row, name in enumerate(names)}
        return tables, {name: values[()].astype(float) for name, values in found.items()}
