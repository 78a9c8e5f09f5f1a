"""No command loses a user's file or an earlier result, and nothing stale passes for current."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tomli_w
import xarray as xr
from helpers import contents, invoke, quick_fit, released_folders
from hypothesis import given
from hypothesis import strategies as st

import gwcensus
from gwcensus.population.checkpoint import Checkpoint
from gwcensus.population.sampler import _nearest_distinct
from gwcensus.runtime.output import folder as output
from gwcensus.runtime.output.analysis_folder import AnalysisFolder
from gwcensus.workflows import fit as fit_workflow
from gwcensus.workflows.variants import variants_of

pytestmark = [pytest.mark.usefixtures("no_report"), pytest.mark.filterwarnings("ignore:Files of the earlier result")]


def settings(**sampler):
    grid = {"mass_1": {"log": [5, 150], "bins": 4}, "chi_eff": {"edges": [-1, -0.2, 0.2, 1]}}
    data = {"events": "posteriors.h5", "injections": "injections.h5"}
    return {"data": data, "grid": grid, "sampler": {"target_ess": 100, "chains": 2, **sampler}}


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    home = released_folders(tmp_path_factory.mktemp("fitted"))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        patch.setattr(fit_workflow, "stage_report", lambda *_, **__: None)
        quick_fit(settings(), "run")
    return home


@pytest.fixture(autouse=True)
def here(fitted, tmp_path, monkeypatch):
    """A working folder with the inputs and a finished fit, run."""
    shutil.copytree(fitted / "run", tmp_path / "run")
    for name in ("posteriors.h5", "injections.h5"):
        shutil.copy(fitted / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def plant(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("mine")
    return names


def all_intact(names):
    return all(Path(name).read_text() == "mine" for name in names)


def interrupt(*_, **__):
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("fit a.toml --overwrite", "summary.json"),
        ("fit a.toml --overwrite", "checkpoint"),
        ("fit a.toml --overwrite", "config.toml"),
        ("export run", "events.csv"),
        ("report run", "report.html"),
        ("compare run other", "comparison.csv"),
        ("channels run channel.csv", "channels.csv"),
        ("simulate --events 2 --samples 10 --injections 100 --overwrite", "posteriors.h5"),
        ("hosts localize --events 5 --overwrite", "localizations.csv"),
        ("significance run mean chi_eff --overwrite --workers 1", "result.nc"),
    ],
)
def test_a_users_file_in_the_way_is_refused_and_leaves_no_trace(here, command, name):
    Path("a.toml").write_text(tomli_w.dumps(settings()))
    Path("channel.csv").write_text("mass_1,mass_ratio,chi_eff\n" + "30,0.9,0.1\n" * 20)
    shutil.copytree("run", "other")
    mine = plant(f"out/{name}")
    refused = invoke(*command.split(), "--out", "out")
    assert refused.exit_code == 2 and name in refused.stderr
    assert all_intact(mine) and os.listdir("out") == [name]  # noqa: PTH208


def test_an_overwrite_removes_what_was_derived_and_nothing_of_the_users(here):
    gwcensus.check("run")
    for out in (None, "run/paper/tables", "elsewhere"):
        gwcensus.export("run", out=out)
    mine = plant("run/checkpoint/x/file", "run/checkpoint/a.npz", "run/figures/thesis.pdf", "run/export/marginals.csv")
    quick_fit(settings(seed=1), "run", overwrite=True)
    left = {f"run/{name}" for name in contents(here / "run")} - set(mine)
    assert all_intact(mine) and Path("elsewhere/events.csv").exists() and not Path("run/paper").exists()
    assert left == {f"run/{name}" for name in ("chains.npz", "config.toml", "inputs.h5", "result.nc", "summary.json")}


def test_exports_do_not_outlive_a_result_that_the_user_deleted(here):
    gwcensus.export("run")
    for path in here.glob("run/*.*"):
        if path.is_file():
            path.unlink()
    quick_fit(settings(seed=1), "run")
    assert not Path("run/export").exists() and list(here.glob("run/superseded/*/export/events.csv"))


def test_the_old_result_stays_whole_until_the_new_one_is(here, monkeypatch):
    gwcensus.export("run")
    before = contents(here / "run")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(fit_workflow, "stage_report", interrupt)
        quick_fit(settings(seed=1), "run", overwrite=True)
    assert {name: value for name, value in contents(here / "run").items() if "checkpoint" not in name} == before
    assert quick_fit(settings(), "run").config.sampler.seed == 0
    assert quick_fit(settings(seed=1), "run", overwrite=True).summary["timing"]["resumed_from_step"] > 0


@pytest.mark.parametrize("moves", [0, 2, 4])
def test_a_stop_while_the_files_are_moved_is_mended_by_the_same_command(here, monkeypatch, moves):
    move, published = output.move_file, []

    def move_or_stop(source, target):
        if target.parent.name != "checkpoint" and len(published) == moves:
            raise KeyboardInterrupt
        published.extend([target] * (target.parent.name != "checkpoint"))
        move(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(output, "move_file", move_or_stop)
        quick_fit(settings(seed=1), "run", overwrite=True)
    result = quick_fit(settings(seed=1), "run", overwrite=True)
    assert result.summary["timing"]["resumed_from_step"] > 0 and result.stored_inputs()
    assert Path("run/summary.json").read_text().strip() == result.attributes["summary"]


def test_an_input_is_never_removed_or_replaced(here):
    assert invoke("hosts", "localize", "--events", 5, "--out", "sky").exit_code == 0
    table = Path("sky/localizations.csv").read_bytes()
    own = AnalysisFolder("sky", "hosts fit", "new", [here / "sky/localizations.csv"])
    with own.claimed(["summary.json"], overwrite=True):
        (own.staging / "summary.json").write_text("{}")
        own.finish()
    assert Path("sky/localizations.csv").read_bytes() == table and Path("sky/summary.json").read_text() == "{}"

    stored, reduced = contents(here / "run"), {"events": "run/inputs.h5", "injections": "run/inputs.h5"}
    with pytest.raises(gwcensus.InputError, match=r"inputs\.h5, which is an input"):
        quick_fit(settings() | {"data": reduced | {"exclude": ["posteriors_3"]}}, "run", overwrite=True)
    with pytest.raises(gwcensus.InputError, match=r"config\.toml, which is an input"):
        quick_fit("run/config.toml", "run", seed=4, overwrite=True)
    assert contents(here / "run") == stored
    refit = quick_fit(settings(seed=2) | {"data": reduced}, "run", overwrite=True)
    assert contents(here / "run")["inputs.h5"] == stored["inputs.h5"] and len(refit.stored_inputs()[0]) == 12


def test_one_fits_files_cannot_replace_anothers(here):
    quick_fit(settings(seed=1), "other")
    gwcensus.write_report("run", figures=False)
    assert "from another run" in invoke("report", "other", "--out", "run").stderr
    assert "population fit" in invoke("hosts", "localize", "--events", 5, "--out", "run", "--overwrite").stderr


def test_a_larger_target_goes_on_from_the_draws(here):
    first = gwcensus.open_result("run").trace
    gwcensus.export("run")
    config = Path("run/config.toml")
    config.write_text(config.read_text().replace("target_ess = 100", "target_ess = 2000") + "# edited\n")
    longer, direct = quick_fit(config, "run"), quick_fit(settings(target_ess=2000), "direct")
    xr.testing.assert_identical(longer.trace, direct.trace)
    assert longer.trace.sizes["draw"] > first.sizes["draw"]
    assert longer.summary["timing"]["resumed_from_step"] == 125 + first.sizes["draw"]
    assert longer.summary["diagnostics"] == direct.summary["diagnostics"]
    # Each stored field is that of its own draw.
    assert longer.population.rate().to_numpy() == pytest.approx(longer.posterior["rate"].to_numpy(), rel=2e-3)
    assert longer.posterior.sizes == direct.posterior.sizes and longer.stored_inputs()
    assert config.read_text().endswith("# edited\n") and not Path("run/export").exists()
    assert len(list(Path("run/superseded").glob("*/export/marginals.csv"))) == 1
    before = contents(here / "run")
    assert quick_fit(settings(target_ess=500), "run").attributes == longer.attributes
    assert contents(here / "run") == before
    # The edited configuration is the fit's now, but it is still never lost.
    quick_fit(settings(seed=1), "run", overwrite=True)
    assert [path.read_text()[-9:] for path in Path("run/superseded").glob("*/config.toml")] == ["# edited\n"]


def test_raising_the_budget_mends_a_fit_that_ran_out_even_if_it_is_interrupted(here, monkeypatch):
    with pytest.warns(UserWarning, match=r"raise sampler\.max_gradients"):
        short = quick_fit(settings(target_ess=2000, max_gradients=10), "short").trace
    calls = iter([Checkpoint._write] * 7 + [interrupt])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Checkpoint, "_write", lambda *arguments: next(calls)(*arguments))
        quick_fit(settings(target_ess=2000), "short")
    mended = quick_fit(settings(target_ess=2000), "short")
    assert mended.trusted and mended.summary["timing"]["resumed_from_step"] > 125
    xr.testing.assert_identical(mended.trace.isel(draw=slice(short.sizes["draw"])), short)


@given(st.sets(st.integers(0, 60), min_size=1), st.sets(st.integers(0, 60), min_size=1))
def test_stored_draws_are_distinct_and_as_wanted_where_possible(available, wanted):
    chosen = _nearest_distinct(np.array(sorted(available)), np.array(sorted(wanted))).tolist()
    assert chosen == sorted(set(chosen) & available) and len(chosen) == min(len(available), len(wanted))
    assert not wanted <= available or chosen == sorted(wanted)


def test_exports_at_the_same_time_all_succeed(here):
    with ThreadPoolExecutor(3) as threads:
        written = list(threads.map(gwcensus.export, ["run"] * 3))
    assert set(contents(here / "run/export")) == {path.name for path in written[0]}
    assert len(pd.read_csv("run/export/events.csv")) == 12


def test_a_sweep_refuses_files_that_have_changed(here):
    events = pd.concat(
        pd.DataFrame(event.load().columns()).assign(event=event.name)
        for event in gwcensus.open_result("run").stored_inputs()[0]
    )
    events.drop(columns="prior").to_csv("events.csv", index=False)
    data = {
        "events": "events.csv",
        "injections": "injections.h5",
        "distance_prior": "euclidean",
        "mass_frame": "source",
    }
    result = quick_fit(settings() | {"data": data}, "table")
    (variant,) = variants_of(result, ["cosmology=Planck18"], None)
    assert (
        variant.reads_files
        and not variants_of(gwcensus.open_result("run"), ["cosmology=Planck18"], None)[0].reads_files
    )
    reduced = {"data": {"events": "table/inputs.h5", "injections": "injections.h5"}, "model": {"cosmology": "Planck18"}}
    with pytest.raises(gwcensus.InputError, match="worked out in Planck15_LAL"):
        gwcensus.inspect(settings() | reduced)
    events.drop(columns="prior")[:-5].to_csv("events.csv", index=False)
    with pytest.raises(gwcensus.InputError, match=r"events\.csv has changed"):
        gwcensus.sweep(result, ["cosmology=Planck18"])


def test_variants_that_differ_have_different_names(here):
    words = ["kappa=-1,1", 'independent=[["mass_1"],["chi_eff"]],[["mass_1","chi_eff"]]', "mean_bounds=[-5,7],[5,7]"]
    names = [variant.name for variant in variants_of(gwcensus.open_result("run"), words, None)]
    assert len(set(names)) == 6 and names[:2] == ["kappa--1", "kappa-1"]


@pytest.mark.parametrize("path", ["~nosuchuser/a", "x" * 300, "posteriors.h5/a", "locked"])
@pytest.mark.parametrize(
    "command",
    [
        "inspect {}",
        "query {} rate",
        "export run --out {}",
        "channels run {}",
        "hosts localize --binaries {} --out o",
        "download gwtc-3 --from {}",
        "simulate --population {} --out o",
    ],
)
def test_a_path_that_cannot_be_used_is_named(here, monkeypatch, command, path):
    Path("locked").mkdir()
    monkeypatch.setenv("GWCENSUS_CACHE", "cache")
    monkeypatch.setattr(os, "access", lambda name, _: Path(name).name != "locked")  # root can read anything
    refused = invoke(*command.format(path).split())
    assert refused.exit_code == 2 and path[:50] in refused.stderr.splitlines()[-1]
