"""What the first release stored still opens and resumes. scripts/make_released_fixtures.py makes the folders."""

import json
import shutil

import numpy as np
import pytest
import xarray as xr
from helpers import contents, invoke, quick_fit, released_folders

import gwcensus
from gwcensus.config.schema import ModelConfig
from gwcensus.data.posterior_files import read_posterior_file
from gwcensus.data.posterior_options import PosteriorOptions
from gwcensus.data.releases import cache
from gwcensus.runtime.errors import OutdatedModelWarning
from gwcensus.runtime.output.record import Record

pytestmark = pytest.mark.filterwarnings("ignore::gwcensus.runtime.errors.OutdatedModelWarning", "ignore:Files of the")


@pytest.fixture(autouse=True)
def old(tmp_path, monkeypatch):
    monkeypatch.chdir(released_folders(tmp_path))
    return tmp_path


@pytest.mark.parametrize("name", ["masses", "spins"])
def test_a_result_gives_the_answers_that_it_gave(old, name):
    result, then = gwcensus.open_result(name), json.loads((old / "answers.json").read_text())[name]
    event = result.event_samples("posteriors_0")
    assert result.population.rate().median().item() == pytest.approx(then["rate"], rel=1e-5)
    assert result.population.mean("chi_eff").median().item() == pytest.approx(then["mean chi_eff"], rel=1e-4)
    assert event["mass_1"] @ event["weight"] == pytest.approx(then["event mass"], rel=1e-5)


def test_every_file_is_recognised_and_no_other(old):
    for name in ("export/events.csv", "figures/planes.pdf", "config.toml"):
        (old / "masses" / name).write_text("mine")
    known = {entry.name for entry in Record(old / "masses")} | {
        f"export/{e.name}" for e in Record(old / "masses/export")
    }
    files = {name for name in contents(old / "masses") if not name.startswith(("sweep", "significance"))}
    assert files - known == {"export/events.csv", "figures/planes.pdf", "config.toml"}


def test_a_finished_fit_is_left_alone(old):
    before = contents(old)
    assert invoke("fit", "masses.toml", "--out", "masses").exit_code == 0
    assert invoke("fit", "masses.toml", "--out", "masses", "--seed", 5).exit_code == 2
    assert contents(old) == before


@pytest.mark.usefixtures("no_report")
@pytest.mark.parametrize("name", ["masses", "spins"])
def test_a_checkpoint_resumes_under_the_model_that_it_began_with(old, name):
    saved = np.load(old / f"{name}-interrupted/checkpoint/draws-0-00000125.npz")["rate"]
    resumed, whole = quick_fit(f"{name}.toml", f"{name}-interrupted"), gwcensus.open_result(name)
    assert resumed.summary["timing"]["resumed_from_step"] == 175
    assert np.array_equal(resumed.trace["rate"][0, :25], saved)
    assert resumed.summary["rate"]["p50"] == pytest.approx(whole.summary["rate"]["p50"], rel=0.1)
    assert resumed.bins["vt"].to_numpy() == pytest.approx(whole.bins["vt"].to_numpy(), rel=1e-4)
    assert len(resumed.membership({"all": resumed.population})) == 12
    assert not (old / f"{name}-interrupted/checkpoint").exists()


@pytest.mark.usefixtures("no_report")
def test_a_checkpoint_resumes_with_a_larger_budget(old):
    config = old / "masses.toml"
    config.write_text(config.read_text().replace("[sampler]", "[sampler]\nmax_gradients = 2000000"))
    assert quick_fit(config, "masses-interrupted").summary["timing"]["resumed_from_step"] == 175


def test_a_changed_default_never_returns_the_old_answer(old, monkeypatch):
    refused = invoke("fit", "spins.toml", "--out", "spins")
    assert refused.exit_code == 2 and "model.mass_taper = false (here true)" in refused.stderr
    with pytest.warns(OutdatedModelWarning, match="taper"):
        assert list(gwcensus.open_result("spins").subpopulations) == ["all mergers (subpopulation)"]
    monkeypatch.setattr("gwcensus.workflows.fit.as_it_was_started", lambda settings, _: _with_default_kappa(settings))
    assert "model.kappa = 2.7 (here 3.0)" in invoke("fit", "masses.toml", "--out", "masses").stderr


def _with_default_kappa(settings):
    """The settings that a release with another default would load: the value differs, but is not stated."""
    return settings.model_copy(update={"model": ModelConfig.model_construct(set(), kappa=3.0)})


def test_studies_open_and_do_only_what_is_missing(old):
    (folder,) = (old / "masses/significance").iterdir()
    before = gwcensus.open_study(folder)
    again = gwcensus.significance("masses", "correlation mass_1 chi_eff", mocks=2, workers=1, progress=False)
    xr.testing.assert_identical(again.data["nulls"]["cpu_s"], before.data["nulls"]["cpu_s"])
    assert again.summary["p"] == before.summary["p"]
    assert again.folder == folder
    variant = contents(old / "masses/sweep/kappa-2")
    assert list(gwcensus.sweep("masses", ["kappa=2"], workers=1, progress=False).summary["variants"]) == ["kappa-2"]
    assert contents(old / "masses/sweep/kappa-2") == variant
    assert invoke("hosts", "localize", "--events", 20, "--out", "localized").exit_code == 0


@pytest.mark.usefixtures("no_report")
def test_exports_are_renewed_and_an_overwrite_clears_all_that_was_derived(old):
    with (old / "masses/export/events.csv").open("a") as table:
        table.write("my edit")
    with pytest.warns(UserWarning, match="were moved to"):
        gwcensus.export("masses")
    assert next(old.glob("masses/export/superseded/*/events.csv")).read_text().endswith("my edit")
    assert "kappa" in (old / "masses/export/hyperparameters.csv").read_text()
    shutil.copy("masses.toml", "masses/figures/thesis.pdf")
    quick_fit("masses.toml", "masses", seed=3, overwrite=True)
    assert {name for name in contents(old / "masses") if "superseded" not in name} == {
        *("chains.npz", "config.toml", "inputs.h5", "result.nc", "summary.json"),
        "figures/thesis.pdf",
    }


def test_the_download_cache_is_read(old, real):
    (path,) = (old / "cache").glob("*.h5")
    (event,) = read_posterior_file(path, "GW150914_095045", PosteriorOptions())
    assert cache.provenance(path)["gwcensus"] == "0.1.0"
    assert event.load().mass_1 == pytest.approx(real[0]["GW150914_095045"]["mass_1"][:300], rel=1e-5)
