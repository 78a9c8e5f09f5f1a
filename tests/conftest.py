import jax
import pytest
from helpers import SMALL_GRID, write_config
from hypothesis import settings

import gwcensus

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def mock_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("mock")


@pytest.fixture(scope="session")
def mock(mock_folder):
    return gwcensus.write_mock("uncorrelated", out=mock_folder, events=40, samples=1500, injections=60_000, seed=3)


@pytest.fixture(scope="session")
def small_config(mock, mock_folder):
    data = {"events": "posteriors.h5", "injections": "injections.h5"}
    return write_config(mock_folder / "small.toml", data=data, grid=SMALL_GRID)


@pytest.fixture(scope="session")
def small_fit(small_config, tmp_path_factory):
    return gwcensus.fit(small_config, out=tmp_path_factory.mktemp("small"), seed=1, progress=False)


@pytest.fixture
def double_precision():
    with jax.enable_x64(True):
        yield
