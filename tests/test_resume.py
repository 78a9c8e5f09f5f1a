import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
import xarray as xr
from helpers import COMMAND, invoke

import gwcensus
from gwcensus.population import checkpoint
from gwcensus.runtime.output.analysis_folder import AnalysisFolder
from gwcensus.workflows import fit as workflow


def assert_same_draws(first, second):
    for group in ("posterior", "trace"):
        xr.testing.assert_identical(*(xr.load_dataset(r.path, group=group) for r in (first, second)))


def snapshot(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.iterdir()}


def stop_at(command, marker, number):
    """Signal a fit once `marker` exists, and return its status and standard error once no process is left."""
    process = psutil.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)
    while not marker.exists():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)
    workers = process.children()
    # A terminal and a scheduler signal every process; kill -9 takes the parent alone.
    (os.kill if number == signal.SIGKILL else os.killpg)(process.pid, number)
    _, errors = process.communicate(timeout=60)  # the workers hold this pipe too
    assert workers
    return process.returncode, errors


def test_a_fit_stopped_again_and_again_ends_with_the_same_draws(small_config, small_fit, tmp_path):
    command = [*COMMAND, "fit", small_config, "--out", tmp_path, "--seed", "1"]
    saved = tmp_path / "checkpoint"
    assert stop_at(command, saved / "analysis.json", signal.SIGKILL)[0] == -9
    assert stop_at(command, saved / "draws-1-00000020.npz", signal.SIGKILL)[0] == -9
    for step, number in ((90, signal.SIGINT), (175, signal.SIGTERM)):
        status, errors = stop_at(command, saved / f"draws-2-{step:08d}.npz", number)
        assert status == 128 + number
        assert "run the same command again" in errors
        assert "Traceback" not in errors

    for blocks, victim in ((8, "draws-"), (200, "result.nc")):  # a limit on file size stands in for a full disk
        limited = ["sh", "-c", f'ulimit -f {blocks} && exec "$@"', "sh", *command]
        full = subprocess.run(limited, capture_output=True, text=True, check=False)
        assert full.returncode == 1
        assert "cannot write" in full.stderr
        assert victim in full.stderr
        assert "Traceback" not in full.stderr
        assert set(snapshot(tmp_path)) == {".gwcensus", "checkpoint", "config.toml", "inputs.h5"}

    subprocess.run(command, check=True, capture_output=True)
    resumed = gwcensus.open_result(tmp_path)
    assert resumed.summary["timing"]["resumed_from_step"] > 175
    assert resumed.summary["diagnostics"] == small_fit.summary["diagnostics"]
    assert_same_draws(resumed, small_fit)


@pytest.mark.usefixtures("no_report")
def test_a_stop_between_any_two_writes_loses_nothing(small_config, tmp_path, monkeypatch):
    def fit(out):
        return gwcensus.fit(small_config, out=out, in_process=True, progress=False)

    whole, write = fit(tmp_path / "whole"), checkpoint.Checkpoint._write

    def stop(*_, **__):
        raise KeyboardInterrupt

    for writes in (1, 4, 9, 22, 31):  # odd counts leave a chain's draws without its state
        calls = iter([write] * writes + [stop])
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(checkpoint.Checkpoint, "_write", lambda *arguments, calls=calls: next(calls)(*arguments))
            fit(tmp_path / "stopped")
    assert invoke("fit", small_config, "--out", tmp_path / "stopped", "--seed", 7).exit_code == 2
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(workflow, "stage_report", stop)
        fit(tmp_path / "stopped")
    assert_same_draws(fit(tmp_path / "stopped"), whole)
    assert set(snapshot(tmp_path / "stopped")) == set(snapshot(tmp_path / "whole"))


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="the cores cannot be limited here")
def test_an_unguarded_script_on_one_core_gives_the_same_draws(small_config, small_fit, tmp_path):
    (tmp_path / "script.py").write_text(
        "import os, sys\nos.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
        "import gwcensus\ngwcensus.fit(sys.argv[1], out=sys.argv[2], seed=1)\n"
        "import jax\nassert not jax.config.jax_enable_x64\n"
    )
    subprocess.run([sys.executable, tmp_path / "script.py", small_config, tmp_path / "run"], check=True)
    assert_same_draws(gwcensus.open_result(tmp_path / "run"), small_fit)


def test_a_finished_folder_is_left_alone(small_config, small_fit):
    folder = small_fit.path.parent
    before = snapshot(folder)
    assert invoke("fit", small_config, "--out", folder, "--seed", 1).exit_code == 0
    assert invoke("fit", folder / "config.toml", "--out", folder).exit_code == 0
    other = invoke("fit", small_config, "--out", folder, "--seed", 2)
    assert other.exit_code == 2
    assert "different analysis" in other.stderr
    assert snapshot(folder) == before


@pytest.mark.usefixtures("no_report")
def test_overwrite_replaces_an_analysis_and_the_seed_changes_the_draws(small_config, tmp_path):
    gwcensus.fit(small_config, out=tmp_path, seed=1, in_process=True, progress=False)
    first = gwcensus.open_result(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    second = gwcensus.fit(small_config, out=tmp_path, seed=2, overwrite=True, in_process=True, progress=False)
    assert (
        json.loads((tmp_path / "summary.json").read_text())["rate"] == second.summary["rate"] != first.summary["rate"]
    )
    assert (tmp_path / "notes.txt").read_text() == "mine"
    with pytest.raises(gwcensus.InputError, match="replaced by another fit"):
        first.population.rate()


def test_a_users_own_files_and_a_running_fit_are_protected(small_config, tmp_path):
    (tmp_path / "config.toml").write_text("mine")
    assert "holds config.toml" in invoke("fit", small_config, "--out", tmp_path).stderr
    assert (tmp_path / "config.toml").read_text() == "mine"
    with AnalysisFolder(tmp_path / "run", "fit", "another", ()).claimed((), False):
        assert "another command is running" in invoke("fit", small_config, "--out", tmp_path / "run").stderr
