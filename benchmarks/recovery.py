"""Do the 90% bands hold the truth on GWTC-5-size mocks, and is a mock with too few injections refused?"""

import json
import tempfile
from pathlib import Path

import h5py
import numpy as np
from measure import describe, run_command, run_fit

import gwcensus
from gwcensus.data.hdf5 import write_columns

POPULATIONS = ("four-subpopulations", "uncorrelated", "four-subpopulations", "q-chi-eff", "uncorrelated")
LEAST_SHARE, THINNING = 0.002, 30


def held(summary, truth):
    """By axis, whether the band holds the truth in each marginal bin that carries enough of the rate."""
    outcome = {}
    for axis, band in summary["marginals"].items():
        true = np.array(truth["marginals"][axis]["rate"])
        outcome[axis] = ((band["p05"] <= true) & (true <= band["p95"]))[true > LEAST_SHARE * truth["rate"]]
    return outcome


def subpopulations(fit, truth):
    """How each subpopulation's numbers differ from the light one's: the truth, and the posterior's 90% interval."""
    (channel,), parts = gwcensus.read_channels(truth).values(), gwcensus.open_result(fit).subpopulations
    numbers = {}
    for name, part in parts.items():
        true = channel.sources.take(part.region.contains(channel.sources._asdict()))
        numbers[name] = {f"median {a}": (np.median(getattr(true, a)), part.quantile(a, 0.5)) for a in part.axes[1:]}
        half = part.quantile("chi_eff", 0.75) - part.quantile("chi_eff", 0.25)
        numbers[name]["chi_eff IQR"] = np.ptp(np.quantile(true.chi_eff, [0.25, 0.75])), half
    light = numbers.pop("light")
    for name, own in numbers.items():
        for key, (true, draws) in own.items():
            low, _, high = gwcensus.credible_band(draws - light[key][1]).to_numpy()
            yield f"{name} - light, {key}", true - light[key][0], low, high


def thin(path):
    with h5py.File(path) as file:
        columns = {name: values[::THINNING] if values.ndim else values[()] for name, values in file.items()}
    write_columns(path, columns | {"total_generated": columns["total_generated"] / THINNING})


def main(folder):
    mock, bins = folder / "mock", []
    for seed, population in enumerate(POPULATIONS, 1):
        made = run_command("simulate", "--out", mock, "--population", population, "--seed", seed, "--overwrite")
        run, summary = run_fit(mock / "analysis.toml", folder / "fit")
        outcome = held(summary, json.loads((mock / "truth.json").read_text()))
        bins += outcome.values()
        counts = ", ".join(f"{axis} {hits.sum()}/{len(hits)}" for axis, hits in outcome.items())
        print(f"{population}, seed {seed}: simulate {made}\n  fit {describe(run, summary)}\n  held: {counts}")
        differences = list(subpopulations(folder / "fit", mock / "truth.h5"))
        inside = sum(low <= true <= high for _, true, low, high in differences)
        print(f"  differences between subpopulations: truth held in {inside} of {len(differences)}; not zero:")
        for label, true, low, high in (row for row in differences if row[2] * row[3] > 0):
            print(f"    {label}: {low:+.3f} to {high:+.3f}, truth {true:+.3f}")
    hits = np.concatenate(bins)
    print(f"truth held in {hits.sum()} of {len(hits)} bins: {hits.mean():.0%}")
    thin(mock / "injections.h5")
    run, summary = run_fit(mock / "analysis.toml", folder / "fit")
    print(f"injections thinned {THINNING}-fold: {describe(run, summary)}", *summary["problems"], sep="\n  ")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
