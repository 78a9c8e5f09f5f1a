"""Times official-layout files of GWTC-5's size into binned weights: directly, from the cache, and tenfold.

With --pipe PYTHON, it also times gwpopulation_pipe on the same files, in that interpreter.
"""

import argparse
import csv
import os
import subprocess
import tempfile
import time
from pathlib import Path

import official_layouts as official
import tomli_w
from measure import run_command

import gwcensus
from gwcensus.config.files import load_config
from gwcensus.data.releases import lists

SAMPLES, POSTERIOR_COLUMNS, INJECTION_COLUMNS = 17_000, 100, 57
FOUND, MISSED, RUNS = 1_578_148, 926_505, ("o1", "o2", "o3", "o4a", "o4b")
INJECTIONS = "mixture-semi_o1_o2-real_o3_o4a_o4b-cartesian_spins_20260410130052UTC-clipped.hdf"

PIPE = """
import sys, types
from pathlib import Path
import gwpopulation
from gwpopulation_pipe import data_collection, vt_helper
gwpopulation.set_backend(sys.argv[2])
folder, names = Path(sys.argv[1]), ["mass_1", "mass_ratio", "redshift", "chi_eff", "chi_p"]
found = vt_helper.load_injection_data(str(next(folder.glob("mixture*"))))
vt_helper.apply_injection_prior(found, names)
mapping = dict(mass_1="mass_1_source", **{name: name for name in names[1:]})
posts = {p.name: data_collection.load_posterior_from_meta_file(str(p), ["C01:Mixed", "C00:NRSur7dq4"], mapping)[0]
         for p in folder.glob("IGWN*")}
settings = types.SimpleNamespace(parameters=names, distance_prior={"all": "comoving"},
                                 mass_prior={"all": "flat-detector-components"}, spin_prior={"all": "component"})
data_collection.evaluate_prior(posts, settings, "all", {})
"""


def write_config(folder, **data):
    settings = load_config("gwtc-5-4d").model_dump(include={"grid"}, exclude_none=True)
    (folder / "a.toml").write_text(tomli_w.dumps(settings | {"data": data}))
    return folder / "a.toml"


def main(scratch, options):
    mock = gwcensus.write_mock(out=scratch / "mock", samples=SAMPLES, injections=FOUND, seed=21)
    listed = csv.DictReader((Path(lists.__file__).parent / "events.csv").read_text().splitlines())
    (folder := scratch / "release").mkdir()
    for row, table in zip((row for row in listed if "gwtc-5" in row["lists"]), mock.events.values(), strict=True):
        path = folder / official.release_file_name(row["event"], row["catalog"])
        official.write_pesummary(
            path, {row["label"] or "C00:NRSur7dq4": table}, official.SOURCE_FRAME, POSTERIOR_COLUMNS
        )
    official.write_injections(folder / INJECTIONS, mock.injections, "C", RUNS, MISSED, INJECTION_COLUMNS)
    os.sync()
    print(f"{sum(path.stat().st_size for path in folder.iterdir()) / 1e9:.1f} GB of files")
    direct = run_command("inspect", write_config(scratch, events="release", injections=f"release/{INJECTIONS}"))
    print("from the files:", direct)
    os.environ["GWCENSUS_CACHE"] = str(scratch / "cache")
    print("into the cache:", run_command("download", "gwtc-5", "--from", folder))
    print(f"cache: {sum(path.stat().st_size for path in (scratch / 'cache').iterdir()) / 1e6:.0f} MB")
    print("from the cache:", run_command("inspect", "gwtc-5-4d"))
    if options.pipe:
        start, bound = time.perf_counter(), ""
        try:
            command = [options.pipe, "-c", PIPE, folder, options.pipe_backend]
            subprocess.run(command, check=True, capture_output=True, timeout=options.pipe_seconds)
        except subprocess.TimeoutExpired:
            bound = "over "
        seconds = time.perf_counter() - start
        print(f"gwpopulation_pipe: {bound}{seconds:.0f} s, {bound}{seconds / direct.seconds:.0f} times ours")
    if options.tenfold:
        for path in folder.iterdir():
            path.unlink()
        for index, table in enumerate(list(mock.events.values()) * 10):
            table = table | {"mass_1": table["mass_1"] * (1 + 1e-6 * index)}  # or it would be the same event twice
            official.write_pesummary(folder / f"{index}_cosmo.h5", {"C01:Mixed": table}, width=POSTERIOR_COLUMNS // 4)
        # Repeated rows would fail the smooth selection's test, which takes them for independent.
        official.write_injections(
            folder / INJECTIONS, mock.injections, "C", RUNS, MISSED, INJECTION_COLUMNS, repeats=10
        )
        os.sync()
        config = write_config(scratch, events="release", injections=f"release/{INJECTIONS}")
        config.write_text(config.read_text() + '\n[model]\nselection = "raw"\n')
        print(
            f"ten times the size, {sum(p.stat().st_size for p in folder.iterdir()) / 1e9:.0f} GB:",
            run_command("inspect", config),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pipe", metavar="PYTHON", help="an interpreter that has gwpopulation_pipe and JAX")
    parser.add_argument("--pipe-backend", choices=["jax", "numpy"], default="jax")
    parser.add_argument("--pipe-seconds", type=float, default=1800, help="after this, the ratio is a bound")
    parser.add_argument("--tenfold", action="store_true", help="needs 25 GB of disk")
    with tempfile.TemporaryDirectory() as directory:
        main(Path(directory), parser.parse_args())
