"""Make tests/released/version-1.tar.xz: small folders exactly as the first release stored them.

Run it with that release first on the path, so that none of today's code writes them:

    git worktree add ../released 1e07052
    PYTHONPATH=../released/src:../released/benchmarks python scripts/make_released_fixtures.py
"""

import json
import os
import shutil
import tarfile
import tempfile
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import h5py
import numpy as np
import official_layouts
import tomli_w

import gwcensus
from gwcensus.config.files import locate
from gwcensus.data.hdf5 import write_columns
from gwcensus.population.checkpoint import Checkpoint

ARCHIVE = Path(__file__).absolute().parents[1] / "tests/released/version-1.tar.xz"
MASSES, SPINS = {"mass_1": {"log": [5, 150], "bins": 4}}, {"chi_eff": {"edges": [-1, -0.2, 0.2, 1]}}
ANALYSES = {
    "masses": {"grid": MASSES | SPINS, "subpopulations": {"heavy": {"mass_1": [25, 150]}}},
    "spins": {"grid": SPINS, "subpopulations": {"all mergers": {"chi_eff": [0, 1]}}},
}
QUIET = {"progress": False}


def write_inputs() -> None:
    mock = gwcensus.write_mock("uncorrelated", out="mock", events=12, samples=300, injections=6000, seed=1)
    shutil.rmtree("mock")
    write_columns(Path("posteriors.h5"), {name: values.astype("f4") for name, values in mock.posteriors.items()})
    single = {name: values.astype("f4") if np.ndim(values) else values for name, values in mock.injections.items()}
    write_columns(Path("injections.h5"), single)
    for name, sections in ANALYSES.items():
        data = {"events": "posteriors.h5", "injections": "injections.h5"}
        settings = {"data": data, "sampler": {"target_ess": 100, "chains": 2}, **sections}
        Path(f"{name}.toml").write_text(tomli_w.dumps(settings))


def interrupted_fit(config: str, out: str) -> None:
    """Stopped after the warm-up, with some draws kept."""
    save = Checkpoint.save

    def save_or_stop(checkpoint, chain, start, *rest):
        if start >= 175:
            raise KeyboardInterrupt
        save(checkpoint, chain, start, *rest)

    with patch.object(Checkpoint, "save", save_or_stop), suppress(KeyboardInterrupt):
        gwcensus.fit(config, out=out, in_process=True, **QUIET)


def write_cache() -> None:
    """One event of GWTC-3, from a file in the release's layout."""
    with h5py.File(locate(Path("bundled:gwtc3/posteriors.h5"))) as file:
        samples = {name: values[0, :300].astype(float) for name, values in file.items()}
    Path("release").mkdir()
    name = official_layouts.release_file_name("GW150914_095045", "GWTC-2.1")
    official_layouts.write_pesummary(Path("release", name), {"C01:Mixed": samples}, width=60)
    with patch.dict(os.environ, GWCENSUS_CACHE="cache"), suppress(gwcensus.InputError):  # the other files are absent
        gwcensus.download("gwtc-3", source="release", **QUIET)
    shutil.rmtree("release")


def shrink_pictures() -> None:
    """Keep each page's beginning, and one figure. The rest would make the archive ten times larger."""
    for page in Path().rglob("report.html"):
        page.write_text(page.read_text()[:400] + "\n</body>\n</html>\n")
    for figure in [*Path().rglob("*.png"), *Path().rglob("*.pdf")]:
        if figure != Path("masses/figures/marginals.pdf"):
            figure.unlink()


def main() -> None:
    write_inputs()
    answers = {}
    for name in ANALYSES:
        interrupted_fit(f"{name}.toml", f"{name}-interrupted")
        population = gwcensus.fit(f"{name}.toml", out=name, in_process=True, **QUIET).population
        numbers = {"rate": population.rate(), "mean chi_eff": population.mean("chi_eff")}
        answers[name] = {key: draws.median().item() for key, draws in numbers.items()}
        event = gwcensus.open_result(name).event_samples("posteriors_0")
        answers[name]["event mass"] = float(event["mass_1"] @ event["weight"])
    Path("answers.json").write_text(json.dumps(answers, indent=1))
    gwcensus.write_report("masses")
    gwcensus.check("masses")
    gwcensus.export("masses")
    Path("masses/export/popsummary.h5").unlink()
    gwcensus.significance("masses", "correlation mass_1 chi_eff", mocks=2, workers=1, **QUIET)
    gwcensus.sweep("masses", ["kappa=2"], workers=1, **QUIET)
    gwcensus.localize(events=20, out="localized")
    write_cache()
    shrink_pictures()
    ARCHIVE.parent.mkdir(exist_ok=True)
    with tarfile.open(ARCHIVE, "w:xz") as archive:
        for path in sorted(Path().iterdir()):
            archive.add(path)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
