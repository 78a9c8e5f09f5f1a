"""Times opening a result, every kind of query, and the report:  python benchmarks/queries.py DIR"""

import sys
import tempfile
import time
from pathlib import Path

from measure import run_command

import gwcensus

QUERIES = {
    "rate": lambda p: p.rate(0.2),
    "rate in a box": lambda p: p.where(mass_1=(8.3, 44.1), chi_eff=(-0.13, 0.37)).rate(),
    "rate of a complement": lambda p: p.where(chirp_mass=(20, 33), chi_p=(0.33, 1)).complement().rate(),
    "fraction": lambda p: p.fraction(mass_ratio=(0.72, 1)),
    "pdf of one axis": lambda p: p.pdf("chi_p"),
    "pdf of two axes": lambda p: p.pdf("chi_eff", "chi_p"),
    "pdf of three axes": lambda p: p.pdf("mass_1", "chi_eff", "chi_p"),
    "pdf of mass_2": lambda p: p.pdf("mass_2"),
    "pdf of chirp mass": lambda p: p.pdf("chirp_mass"),
    "mean": lambda p: p.mean("chi_eff"),
    "mode": lambda p: p.mode("mass_1"),
    "skewness": lambda p: p.skewness("chi_eff"),
    "quantile": lambda p: p.quantile("chi_eff", 0.9),
    "quantile of chirp mass": lambda p: p.quantile("chirp_mass", 0.99),
    "peak": lambda p: p.peak(mass_1=(30, 40)),
    "exceeds": lambda p: p.where(mass_ratio=(0.8, 1)).exceeds(p, mass_1=(30, 40)),
    "correlation": lambda p: p.correlation("mass_ratio", "chi_eff"),
    "broadening": lambda p: p.broadening("chi_eff", "chi_p"),
    "JS divergence": lambda p: gwcensus.js_divergence(p.where(mass_1=(44, 200)).pdf("chi_p"), p.pdf("chi_p")),
    "credible band": lambda p: gwcensus.credible_band(p.density("mass_1", "mass_ratio")),
    "1,000 fair draws": lambda p: p.sample(),
}


def timed(name, function):
    start = time.perf_counter()
    outcome = function()
    print(f"{name}: {time.perf_counter() - start:.2f} s")
    return outcome


def main(folder):
    result = timed("import, and open the result", lambda: gwcensus.open_result(folder))
    population = timed("load its draws", lambda: result.population)
    for name, ask in QUERIES.items():
        timed(name, lambda ask=ask: ask(population))
    timed("draw from the prior", lambda: result.prior)
    timed("one event's samples", lambda: result.event_samples(result.summary["per_event"][0]["name"]))
    timed("membership of every event", result.membership)
    print("gwcensus query:", run_command("query", folder, "correlation", "mass_ratio", "chi_eff"))
    with tempfile.TemporaryDirectory() as out:
        print("gwcensus report:", run_command("report", folder, "--out", out))
        print(f"report.html: {(Path(out) / 'report.html').stat().st_size / 1e6:.1f} MB")
        print("gwcensus export:", run_command("export", folder, "--out", out))


if __name__ == "__main__":
    main(sys.argv[1])
