"""Runs a gwcensus command as a user would, and measures it."""

import json
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil


@dataclass(frozen=True)
class Run:
    status: int
    seconds: float
    gigabytes: float

    def __str__(self):
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB, exit {self.status}"


def run_command(*arguments):
    """The wall time, and the peak of the resident memory summed over all its processes."""
    command = [sys.executable, "-m", "gwcensus", *map(str, arguments)]
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children()]))
        with suppress(psutil.TimeoutExpired):
            process.wait(0.2)
    return Run(process.returncode, time.perf_counter() - start, peak / 1e9)


def run_fit(config, out, seed=0):
    run = run_command("fit", config, "--out", out, "--seed", seed, "--overwrite")
    return run, json.loads((out / "summary.json").read_text())


def cpu_per_sample(summary):
    """CPU seconds of kept draws per effective sample."""
    return summary["timing"]["sampling_cpu_s"] / summary["diagnostics"]["min_ess_bulk"]


def describe(run, summary):
    diagnostics = summary["diagnostics"]
    return (
        f"{run}; ESS {diagnostics['min_ess_bulk']:.0f}, {cpu_per_sample(summary):.3f} CPU s and "
        f"{diagnostics['sampling_gradient_evaluations'] / diagnostics['min_ess_bulk']:.0f} gradients per effective "
        f"sample; variance {diagnostics['variance']['p50']:.2f}; {diagnostics['divergences']} divergent"
    )
