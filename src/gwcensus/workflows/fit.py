"""Fit a population, from inputs to report."""

import json
import os
import platform
import time
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from gwcensus.config.files import ConfigSource, load_config, to_toml
from gwcensus.config.schema import Config, DataConfig
from gwcensus.data.gppop import GppopInput
from gwcensus.data.reduced import write_inputs
from gwcensus.population.checkpoint import Checkpoint
from gwcensus.population.result import Result
from gwcensus.population.result_file import write_result
from gwcensus.population.sampler import CHAIN_RUNNER, Sampler
from gwcensus.population.summary import describe_fit
from gwcensus.report.page import render_report
from gwcensus.report.progress import fit_progress
from gwcensus.runtime.files import write_text
from gwcensus.runtime.signals import interruptible
from gwcensus.runtime.workers import Workers
from gwcensus.workflows.analysis import Analysis, EventsSource, InjectionsSource, chain_processes
from gwcensus.workflows.run_folder import RunFolder

_LIBRARIES = ("gwcensus", "jax", "jaxlib", "blackjax", "numpy", "scipy", "astropy", "arviz-stats", "h5netcdf")


def fit(
    config: ConfigSource = None,
    *,
    out: str | Path,
    seed: int | None = None,
    events: EventsSource = None,
    injections: InjectionsSource = None,
    grid: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    progress: bool = True,
    in_process: bool = False,
) -> Result:
    """Sample until converged, write the outputs to the folder `out`, and return the result.

    `config` is a TOML file, a preset's name or a mapping; by default, the bundled GWTC-3 example.
    `events`, `injections` and `grid` take the place of the configuration's. An interrupted fit resumes,
    and a finished one is returned as it is. `in_process` runs the chains here, without worker processes.
    A result that is not to be trusted comes with a warning.
    """
    start, start_cpu = time.perf_counter(), _cpu_seconds()
    settings = load_config(config, grid=grid, seed=seed, own_data=events is not None or injections is not None)
    # Workers start first, so that they import JAX while the data are read. One BLAS thread keeps every sum
    # in one order on any number of cores.
    with (
        interruptible(),
        threadpool_limits(1),
        Workers(CHAIN_RUNNER, 0 if in_process else chain_processes(settings)) as workers,
    ):
        analysis = Analysis.read(settings, events, injections)
        fingerprint = analysis.fingerprint()
        folder = RunFolder(Path(out).expanduser(), fingerprint)
        if (result := folder.finished(overwrite)) is None:
            problem = analysis.problem()
            with folder.claimed(overwrite) as resuming:
                text = to_toml(_with_stored_inputs(settings, folder, events is not None, injections is not None))
                checksums = analysis.checksums()
                if isinstance(analysis.data, GppopInput):
                    folder.inputs.unlink(missing_ok=True)  # an overwritten analysis's
                elif not resuming:
                    write_inputs(folder.inputs, *analysis.data)
                write_text(folder.config, text)
                del analysis  # the samples are most of the memory
                with fit_progress(settings.sampler.target_ess, progress) as watch:
                    samples = Sampler(problem, settings.sampler, Checkpoint(folder.checkpoint), workers, watch).run()
                workers.close()

                summary = describe_fit(problem, samples, settings.sampler)
                summary["timing"] = {
                    "wall_s": time.perf_counter() - start,
                    "cpu_s": _cpu_seconds() - start_cpu,
                    "sampling_cpu_s": samples.sampling_cpu_s,
                    "resumed_from_step": samples.resumed_from_step,
                }
                attributes: dict[str, Any] = {
                    "analysis": fingerprint,
                    "trusted": int(summary["trusted"]),
                    "seed": settings.sampler.seed,
                    "configuration": text,
                    "versions": json.dumps(
                        {"python": platform.python_version(), **{n: version(n) for n in _LIBRARIES}}
                    ),
                    "input_checksums": json.dumps(checksums),
                    "summary": json.dumps(summary, indent=1, allow_nan=False),
                }
                write_result(folder.result, problem, samples, attributes)
                result = Result(folder.result)
                write_text(folder.report, render_report(result))
                write_text(folder.summary, attributes["summary"] + "\n")
    result.warn_if_untrusted()
    return result


def _cpu_seconds() -> float:
    """Of this process and the children that it has waited for."""
    return sum(os.times()[:4])


def _with_stored_inputs(config: Config, folder: RunFolder, events: bool, injections: bool) -> Config:
    """Data given in memory have no path of their own, so the resolved configuration names their stored copy."""
    stored = {key: Path(folder.inputs.name) for key, given in (("events", events), ("injections", injections)) if given}
    return config.model_copy(update={"data": DataConfig(**dict(config.data) | stored)})
