import io
import os
import subprocess
import sys
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from arviz_stats.base import array_stats
from helpers import invoke, quantile_pull

import gwcensus
from gwcensus.config.files import load_config
from gwcensus.population import checkpoint
from gwcensus.population.chain import ChainRunner
from gwcensus.population.segments import ChainState, Point, Stage, Task
from gwcensus.population.surrogate import fit_surrogate
from gwcensus.runtime import devices, machine
from gwcensus.workflows.analysis import Analysis


def compare_batch_with_single_chains(config):
    """Three chains, so that two devices need padding. Rounding has no time to grow in a few draws."""
    assert len(jax.devices()) == 2
    problem, rng = Analysis.read(load_config(config)).problem, np.random.default_rng(0)
    (catalogue, prior, _), guess = problem, problem.prior.first_guess()[0]
    stage = Stage(0, fit_surrogate(catalogue, prior, [np.zeros(prior.size)], guess[None]), 0.05, 0.5, True)
    points = (Point(np.log(40), guess, rng.standard_normal(prior.size, np.float32)) for _ in range(3))
    states = {chain: ChainState(0, point, np.zeros(5)) for chain, point in enumerate(points)}
    together = ChainRunner((problem, tuple(jax.devices("cpu"))))(Task(1, states, stage, 0, 4, 1))
    for chain, state in states.items():
        (_, alone), (_, batched) = (
            ChainRunner((problem, ()))(Task(1, {chain: state}, stage, 0, 4, 1))[chain],
            together[chain],
        )
        assert np.ptp(alone["rate"]) > 0
        for name in ("rate_mass_1", "hyperparameters", "gradients", "step_size"):
            assert batched[name] == pytest.approx(alone[name], rel=2e-3, abs=1e-4)


def test_chains_spread_over_two_devices_make_the_draws_of_single_chains(small_config):
    script = "import sys, test_devices; test_devices.compare_batch_with_single_chains(sys.argv[1])"
    environment = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2", "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", script, small_config], env=os.environ | environment, check=True)


@pytest.mark.usefixtures("no_report")
def test_a_batched_fit_resumes_single_chains_and_gives_their_posterior(small_config, small_fit, tmp_path, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    calls = iter([checkpoint.Checkpoint._write] * 2 * 7 + [stop])  # leaves one chain behind the others
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoint.Checkpoint, "_write", lambda *arguments: next(calls)(*arguments))
        gwcensus.fit(small_config, out=tmp_path, in_process=True, device="cpu", progress=False)
    batched = gwcensus.fit(small_config, out=tmp_path, device=jax.devices()[:1], progress=False)
    assert batched.trusted
    assert batched.summary["timing"]["resumed_from_step"] > 0
    assert batched.summary["timing"]["device"] == f"1 x {jax.devices()[0].device_kind}, chains batched"
    for name in ("rate", "amplitude", "length_scale_mass_1"):
        single = small_fit.trace[name].to_numpy()
        for p in (0.05, 0.5, 0.95):
            ess = array_stats.ess(single, method="quantile", prob=p)
            assert abs(quantile_pull(batched.trace[name].to_numpy(), np.quantile(single, p), p, ess)) < 4


def test_gpus_are_used_if_found_and_their_absence_is_explained(tmp_path, monkeypatch):
    found = [SimpleNamespace(platform="cpu")]
    monkeypatch.setattr(devices, "find_spec", lambda name: True)
    monkeypatch.setattr(jax, "devices", lambda: found)
    assert devices.batch_devices("auto") == ()
    for choice, words in (("gpu", "gwcensus[cuda]"), ("cuda", "auto, cpu and gpu")):
        refused = invoke("fit", "--out", tmp_path, "--device", choice)
        assert refused.exit_code == 2
        assert words in refused.stderr
    found[:] = [SimpleNamespace(platform="gpu")] * 2
    assert [len(devices.batch_devices(choice)) for choice in ("auto", "gpu", "cpu")] == [2, 2, 0]


def test_a_gpu_that_does_not_start_leaves_the_cpu_and_none_is_filled(monkeypatch):
    def fail():
        raise RuntimeError("Unable to initialize backend 'cuda'.")

    monkeypatch.setattr(devices, "find_spec", lambda name: True)
    monkeypatch.setattr(jax, "devices", fail)
    monkeypatch.delenv("XLA_PYTHON_CLIENT_PREALLOCATE", raising=False)
    assert devices.batch_devices("auto") == ()
    assert os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"
    with pytest.raises(gwcensus.InputError, match="Unable to initialize"):
        devices.batch_devices("gpu")


def test_cores_and_memory_keep_to_a_cgroups_limits(monkeypatch):
    limits = {"cpu.cfs_quota_us": "100000", "cpu.cfs_period_us": "100000", "memory.max": "3000000000"}
    real_open = open

    def cgroup_open(path, *arguments, **options):
        stated = limits.get(str(path).rpartition("/")[2])
        return io.StringIO(stated) if stated else real_open(path, *arguments, **options)

    if sys.platform != "linux":
        pytest.skip("only Linux has cgroups")
    monkeypatch.setattr("builtins.open", cgroup_open)
    assert (machine.available_cores(), machine.total_memory()) == (1, 3e9)
