"""Fit a population, from inputs to report."""

import json
import os
import platform
import time
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from gwcensus.config.files import ConfigSource, files_named, load_config
from gwcensus.data import reduced
from gwcensus.population.checkpoint import packed_chain_ends
from gwcensus.population.result import RESULT_FILE, Result
from gwcensus.population.result_file import write_result
from gwcensus.population.sampler import CHAIN_RUNNER, Sampler, Samples
from gwcensus.population.segments import Problem
from gwcensus.population.summary import describe_fit
from gwcensus.report.progress import fit_progress
from gwcensus.runtime.devices import Device, batch_devices, describe_devices
from gwcensus.runtime.errors import InputError
from gwcensus.runtime.files import write_bytes, write_text
from gwcensus.runtime.signals import interruptible
from gwcensus.runtime.workers import Workers
from gwcensus.workflows.analysis import Analysis, chain_processes
from gwcensus.workflows.report import stage_report
from gwcensus.workflows.run_folder import CHAINS_FILE, SUMMARY_FILE, RunFolder, as_it_was_started
from gwcensus.workflows.sources import EventsSource, InjectionsSource

_LIBRARIES = ("gwcensus", "jax", "jaxlib", "blackjax", "numpy", "scipy", "astropy", "arviz-stats", "h5netcdf")


def fit(
    config: ConfigSource = None,
    *,
    out: str | Path,
    seed: int | None = None,
    events: EventsSource = None,
    injections: InjectionsSource = None,
    grid: Mapping[str, Any] | None = None,
    as_published: bool = False,
    overwrite: bool = False,
    progress: bool = True,
    in_process: bool = False,
    device: str | Sequence[Device] = "auto",
) -> Result:
    """Sample until converged, write the outputs to the folder `out`, and return the result.

    `config` is a TOML file, a preset's name or a mapping; by default, the bundled GWTC-3 example.
    `events`, `injections` and `grid` take the place of the configuration's. `as_published` restores
    the choices of a preset's paper. An interrupted fit resumes, and a finished one is returned as it is, or goes on
    from its draws if its target or budget has grown. `in_process` runs the chains here, without worker processes.
    `device` is "cpu", "gpu" or a list of JAX's devices; by default, any GPUs that JAX finds.
    A result that is not to be trusted comes with a warning.
    """
    start, start_cpu = time.perf_counter(), _cpu_seconds()
    in_memory = events is not None or injections is not None
    settings = load_config(config, grid=grid, seed=seed, own_data=in_memory, as_published=as_published)
    settings = settings if overwrite else as_it_was_started(settings, out)
    # Workers start first, so that they import JAX while the data are read. One BLAS thread keeps every sum
    # in one order on any number of cores.
    devices = batch_devices(device, in_process)[: settings.sampler.chains]
    processes = 0 if in_process or devices else chain_processes(settings)
    hardware = describe_devices(devices, processes)
    with interruptible(), threadpool_limits(1), Workers(CHAIN_RUNNER, processes) as workers:
        analysis = Analysis.read(settings, events, injections)
        inputs = analysis.describe()
        if inputs["problems"]:
            raise InputError(inputs["problems"][0])
        files = [*analysis.files, *files_named(settings), *files_named(config)]
        folder = RunFolder(out, analysis, files, in_memory)
        if (result := None if overwrite else folder.finished(inputs["doubts"])) is None:
            with folder.claimed(overwrite) as checkpoint:
                attributes = _provenance(analysis, folder)
                with fit_progress(settings.sampler.target_ess, hardware, progress) as watch:
                    samples = Sampler(
                        analysis.problem, settings.sampler, checkpoint, workers, watch, devices=devices
                    ).run()
                workers.close()
                summary = describe_fit(analysis.problem, samples, settings.sampler, inputs)
                summary["timing"] = {
                    "device": hardware,
                    "wall_s": time.perf_counter() - start,
                    "cpu_s": _cpu_seconds() - start_cpu,
                    "sampling_cpu_s": samples.sampling_cpu_s,
                    "resumed_from_step": samples.resumed_from_step,
                }
                _stage_outputs(folder, analysis.problem, samples, summary, attributes)
            result = Result(folder.output.path / RESULT_FILE)
    result.warn_if_untrusted()
    return result


def _cpu_seconds() -> float:
    """Of this process and the children that it has waited for."""
    return sum(os.times()[:4])


def _provenance(analysis: Analysis, folder: RunFolder) -> dict[str, Any]:
    return {
        "analysis": folder.fingerprint,
        "inputs": reduced.stamp_of(folder.inputs_file) if analysis.sources else "",
        "seed": analysis.config.sampler.seed,
        "configuration": folder.config_text,
        "versions": json.dumps({"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}}),
        "input_checksums": json.dumps(analysis.checksums()),
    }


def _stage_outputs(
    folder: RunFolder, problem: Problem, samples: Samples, summary: dict[str, Any], provenance: dict[str, Any]
) -> None:
    staging, text = folder.output.staging, json.dumps(summary, indent=1, allow_nan=False)
    attributes = provenance | {"trusted": int(summary["trusted"]), "summary": text}
    write_result(staging / RESULT_FILE, problem, samples, attributes)
    chain_ends = packed_chain_ends(samples.sampling, samples.states, samples.draws, samples.thinned)
    write_bytes(staging / CHAINS_FILE, chain_ends)
    write_text(staging / SUMMARY_FILE, text + "\n")
    stage_report(Result(staging / RESULT_FILE, folder.inputs_file), staging, figures=False)
