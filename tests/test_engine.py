"""The Dask engine, and the studies that run on it, against schedulers and workers that the tests start on loopback."""

import json
import operator
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from functools import partial

import numpy as np
import psutil
import pytest
import xarray as xr
from helpers import SMALL_GRID, invoke, squares, write_config

import gwcensus
from gwcensus.runtime.batch import batch_cluster
from gwcensus.runtime.cluster import task_pool
from gwcensus.runtime.errors import GwcensusError
from gwcensus.runtime.output.analysis_folder import AnalysisFolder
from gwcensus.studies.engine import run_tasks


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture(scope="module")
def cluster():
    """A scheduler and two workers, each started as a user would."""
    port, local = free_port(), ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    address = f"tcp://127.0.0.1:{port}"
    commands = [["scheduler", "--port", str(port)], *[["worker", address, "--nthreads", "1", "--no-nanny"]] * 2]
    started = [
        subprocess.Popen([sys.executable, "-m", "dask", *own, *local], stderr=subprocess.DEVNULL) for own in commands
    ]
    yield address, started[1:]
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def fit_folder(small_fit, tmp_path_factory):
    return shutil.copytree(small_fit.path.parent, tmp_path_factory.mktemp("studies") / "fit")


def test_a_local_pool_keeps_to_loopback_counts_failures_and_does_only_what_is_missing(tmp_path):
    tasks = {str(number): number for number in range(-1, 4)}
    folder = AnalysisFolder(tmp_path, "squares", "", ())
    with task_pool(workers=1) as pool, folder.claimed((), False):
        first = run_tasks(pool, partial(squares, tmp_path / "log"), tasks, folder, operator.add)
        processes = [psutil.Process(), *psutil.Process().children()]
        listening = [own.laddr.ip for p in processes for own in p.net_connections() if own.status == "LISTEN"]
        (tmp_path / "tasks/2.npz").write_bytes(b"cut short")
        second = run_tasks(pool, partial(squares, tmp_path / "log"), tasks, folder, operator.add)
        with pytest.raises(GwcensusError, match=r"every task failed.*negative"):
            run_tasks(pool, partial(squares, tmp_path / "other"), {"-1": -1}, folder, operator.add)
    assert len(listening) >= 2 and set(listening) == {"127.0.0.1"}
    assert first.failed == second.failed == {"-1": "ValueError: negative"}
    assert list(first.stacked("square")) == list(second.stacked("square")) == [0, 1, 4, 9]
    assert sorted((tmp_path / "log").read_text().split()) == ["-1", "-1", "0", "1", "2", "2", "3"]


def test_killing_a_worker_half_way_changes_nothing(cluster, fit_folder, tmp_path):
    (address, workers), asked = cluster, {"where": ["heavy"], "scan": True, "mocks": 6, "progress": False}
    calm = gwcensus.significance(fit_folder, "q-chi-eff", workers=1, **asked)

    def kill_one():
        while len(list(tmp_path.glob("tasks/*.npz"))) < 3:
            time.sleep(0.02)
        workers[0].kill()

    threading.Thread(target=kill_one, daemon=True).start()
    disturbed = gwcensus.significance(fit_folder, "correlation q chi_eff", scheduler=address, out=tmp_path, **asked)
    assert workers[0].poll() is not None and not disturbed.summary["failed"]
    xr.testing.assert_identical(*(own.data["nulls"].to_dataset().drop_vars("cpu_s") for own in (calm, disturbed)))
    assert calm.summary["p"] == (calm.summary["as_extreme"] + 1) / 7 <= calm.summary["scan"]["p"]
    assert calm.summary["verdict"] in (fit_folder / "report.html").read_text()
    for own in calm.summary["resemblance"].values():
        assert own["mocks"]["p50"] == pytest.approx(own["real"], rel=0.25, abs=0.1)


def test_calibration_catches_ignored_selection(cluster, tmp_path):
    config = write_config(tmp_path / "a.toml", grid={"mass_1": SMALL_GRID["mass_1"]})
    options = [
        "--mocks",
        5,
        "--samples",
        1000,
        "--injections",
        30_000,
        "--fault",
        "selection",
        "--scheduler",
        cluster[0],
    ]
    run = invoke("calibrate", config, "--out", tmp_path / "out", *options)
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert run.exit_code == 3 and "was caught" in run.stdout and summary["p"] < 0.01
    assert (tmp_path / "out/figures/ranks.pdf").exists()


def test_a_sweep_refits_and_compares(cluster, fit_folder):
    run = invoke("sweep", fit_folder, "--vary", "injections=second-half", "--scheduler", cluster[0])
    half, whole = (gwcensus.open_result(f).summary for f in (fit_folder / "sweep/injections-second-half", fit_folder))
    assert run.exit_code == 0 and "largest shift" in run.stdout and (fit_folder / "sweep/comparison.csv").exists()
    assert half["found_injections"] == pytest.approx(whole["found_injections"] / 2, rel=0.02)
    assert half["rate"]["p50"] == pytest.approx(whole["rate"]["p50"], rel=0.1)


def test_a_separable_model_is_preferred_for_uncorrelated_events(cluster, fit_folder, tmp_path):
    pool = ["--scheduler", cluster[0], "--out"]
    assert invoke("sweep", fit_folder, "--vary", 'independent=[["mass_1"],["q"]]', *pool, tmp_path).exit_code == 0
    (separable,) = tmp_path.glob("independent*")
    assert invoke("compare-models", fit_folder, separable, "--runs", 2, *pool, tmp_path / "models").exit_code == 0
    first, second = gwcensus.open_study(tmp_path / "models").summary["models"].values()
    assert first["log_bayes_factor"] == 0 and second["log_bayes_factor"] > 2 * second["log_bayes_factor_error"] > 0
    halved = invoke("compare-models", fit_folder, fit_folder / "sweep/injections-second-half", "--out", tmp_path / "no")
    assert halved.exit_code == 2 and "differ in data" in halved.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["significance", "corelation", "q", "chi_eff"], "'correlation'"),
        (["significance", "correlation", "chi_p", "chi_eff"], "not an axis"),
        (["significance", "peak", "mass_1=5:20"], "on each side"),
        (["significance", "q-chi-eff", "--null", "isotropic"], "chi_p"),
        (["significance", "--mocks", 0], "mocks is 0"),
        (["significance", "--scheduler", "SILENT"], "no Dask scheduler"),
        (["sweep", "--vary", "kapa=1"], "'kappa'"),
        (["sweep", "--vary", "kernel=matern"], "matern32"),
        (["sweep", "--vary", "drop=mock_9999"], "not among the events"),
        (["sweep", "--vary", "far_threshold=0.25"], "--far-table"),
        (["sweep", "--vary", "bins=[1]"], "give a factor"),
        (["sweep", "--vary", "kappa.x=1"], "no keys of its own"),
        (["sweep", "--vary", "far_threshold=[1]"], "far_threshold"),
        (["sweep", "--vary", "kappa=1", "--workers", 500], "too many"),
        (["significance", "mean", "mass_1"], "no null lacks"),
        (["check", "--statistic", "tilt"], "no statistic"),
    ],
)
def test_bad_requests_are_named(fit_folder, words, message):
    run = invoke(
        words[0], fit_folder, *(f"127.0.0.1:{free_port()}" if word == "SILENT" else word for word in words[1:])
    )
    assert run.exit_code == 2 and message in run.stderr


@pytest.mark.parametrize(
    ("kind", "settings", "lines"),
    [
        (
            "slurm",
            {"queue": "cpu", "account": "gw", "walltime": "2:00:00"},
            ["-p cpu", "-A gw", "-t 2:00:00", "--mem=3G"],
        ),
        (
            "htcondor",
            {"account": "ligo.dev"},
            ["accounting_group = ligo.dev", "MY.DaskWorkerMemory = 3000000000", "getenv = PATH, PYTHONPATH"],
        ),
    ],
)
def test_job_scripts(kind, settings, lines, tmp_path):
    options = {
        "log_directory": str(tmp_path),
        "scheduler_options": {"host": "127.0.0.1"},
        "job_script_prologue": ["module load python"],
    }
    with batch_cluster(kind, memory="3 GB", options=options, **settings) as cluster:
        script = cluster.job_script()
        expected = [
            *lines,
            cluster.scheduler_address,
            "--nthreads 1",
            "OMP_NUM_THREADS=1",
            "JAX_PLATFORMS=cpu",
            "module load python",
            sys.executable,
        ]
    assert [line for line in expected if line not in script] == []


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    """Opens a pool through stand-ins for Slurm's commands, which are given as shell scripts."""

    def pool(sbatch='echo "Submitted batch job 7"', squeue="exit 1", **waits):
        for name, text in {"sbatch": sbatch, "squeue": squeue, "scancel": "true"}.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
            (tmp_path / name).chmod(0o755)
        local = ["--host 127.0.0.1", "--no-dashboard", "--dashboard-address 127.0.0.1:0"]
        options = {"scheduler_options": {"host": "127.0.0.1"}, "nanny": False, "worker_extra_args": local}
        options["log_directory"] = str(tmp_path / "logs")
        return task_pool(kind="slurm", workers=1, memory="2 GB", options=options, **waits)

    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr("gwcensus.runtime.batch._POLL_SECONDS", 0)
    return pool


def test_a_slurm_job_script_really_starts_a_worker(slurm):
    sbatch = 'cp "$1" "$0.job"; bash "$0.job" >/dev/null 2>&1 &\necho "Submitted batch job $!"'
    # The job seems queued, so the short wait does not run out.
    with slurm(sbatch, "echo PENDING", wait_minutes=1e-4) as pool:
        assert dict(pool.map(np.square, [("a", 3)])) == {"a": 9}


@pytest.mark.parametrize(
    ("stand_ins", "reason"),
    [
        ({"sbatch": "echo 'invalid account' >&2; exit 1"}, "refused a job: invalid account"),
        ({"squeue": "true"}, "every job has ended"),
        ({"squeue": "echo RUNNING", "wait_minutes": 0.01}, "no worker has connected"),
        ({"squeue": "echo PENDING", "queue_hours": 1e-4}, "no job left the queue"),
    ],
)
def test_a_study_without_workers_stops_and_says_where_the_logs_are(slurm, tmp_path, stand_ins, reason):
    with pytest.raises(GwcensusError, match=f"{reason}.*{tmp_path / 'logs'}"), slurm(**stand_ins) as pool:
        list(pool.map(np.square, [("a", 3)]))
