"""Times the commands, and compares the sampler with the papers' recipe and with gppop. Run it on an idle machine."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import tomli_w
from measure import cpu_per_sample, describe, run_command, run_fit

from gwcensus.config.files import load_config
from gwcensus.config.presets import EXAMPLE
from gwcensus.population.diagnostics import measure_convergence
from gwcensus.runtime.workers import Workers
from gwcensus.workflows.analysis import Analysis


def example(folder, options):
    print("inspect the example:", run_command("inspect"))
    for seed in range(options.seeds):
        print(f"fit the example, seed {seed}:", describe(*run_fit(EXAMPLE, folder / "example", seed)))


def gppop(folder, options):
    if options.gppop_input is None:
        print("gppop: skipped, without --gppop-input")
        return
    settings = {"data": {"binned": str(options.gppop_input.resolve())}, "model": {"max_variance": np.inf}}
    (folder / "gppop.toml").write_text(tomli_w.dumps(settings))
    for seed in range(options.seeds):
        run, summary = run_fit(folder / "gppop.toml", folder / "gppop", seed)
        ratio = options.gppop_cpu_per_sample / cpu_per_sample(summary)
        print(f"fit gppop's input, seed {seed}: {describe(run, summary)}; {ratio:.0f} times gppop")


def mock(folder, options):
    config = folder / "mock/analysis.toml"
    print("simulate a mock:", run_command("simulate", "--out", config.parent, "--seed", 11))
    print("inspect the mock:", run_command("inspect", config))
    costs = []
    for seed in range(options.seeds):
        run, summary = run_fit(config, folder / "fit", seed)
        costs.append(cpu_per_sample(summary))
        print(f"fit the mock, seed {seed}:", describe(run, summary))
    print(f"result.nc: {(folder / 'fit/result.nc').stat().st_size / 1e6:.0f} MB")
    if options.recipe_minutes:
        cost = recipe(config, options.recipe_minutes, summary)
        print(f"gwcensus is {cost / max(costs):.0f} to {cost / min(costs):.0f} times the papers' recipe")


def recipe(config, minutes, ours):
    problem = Analysis.read(load_config(config)).problem
    with Workers("paper_recipe:RecipeRunner", 2) as workers:
        workers.set_up(problem)
        futures = [workers.submit((seed, 500, np.inf, 30 * minutes)) for seed in range(2)]
        chains = [future.result() for future in futures]
    count = min(len(chain["mean"]) for chain in chains)
    draws = {name: np.array([chain[name][:count] for chain in chains]) for name in chains[0]}
    convergence = measure_convergence(draws, problem.catalogue.grid)
    cpu, gradients = draws["elapsed_cpu_s"][:, -1].sum(), draws["gradients"].sum()
    print(f"papers' recipe: {convergence}; {cpu:.0f} CPU s, {gradients} gradients")
    print(f"  {cpu / convergence.min_ess_bulk:.1f} CPU s per effective sample")
    medians = [draws["rate"], draws["mean"], *np.exp(draws["hyperparameters"]).T]
    for values, (name, own) in zip(medians, {"rate": ours["rate"], **ours["hyperparameters"]}.items(), strict=True):
        print(f"  median {name}: {np.median(values):.3g}; gwcensus {json.dumps(own)}")
    return cpu / convergence.min_ess_bulk


if __name__ == "__main__":
    parts = {"example": example, "gppop": gppop, "mock": mock}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--recipe-minutes", type=float, default=30, help="CPU minutes of kept draws; 0 skips it")
    parser.add_argument("--gppop-input", type=Path, help="a binned input of gppop")
    parser.add_argument("--gppop-cpu-per-sample", type=float, help="gppop's CPU seconds per effective sample on it")
    arguments = parser.parse_args()
    if (arguments.gppop_input is None) != (arguments.gppop_cpu_per_sample is None):
        parser.error("--gppop-input and --gppop-cpu-per-sample go together")
    with tempfile.TemporaryDirectory() as scratch:
        for part in arguments.only:
            parts[part](Path(scratch), arguments)
