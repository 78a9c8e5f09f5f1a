"""Write a mock catalogue, its truth, and a configuration that fits it."""

import json
import uuid
from dataclasses import replace
from pathlib import Path

import tomli_w

from gwcensus.config.files import files_named, load_config
from gwcensus.data.column_names import Table
from gwcensus.data.hdf5 import write_columns
from gwcensus.population.grid import Grid
from gwcensus.runtime.errors import InputError
from gwcensus.runtime.files import write_text
from gwcensus.runtime.output.analysis_folder import AnalysisFolder
from gwcensus.simulate import populations
from gwcensus.simulate.catalogue import KAPPA, RATE, MockCatalogue, mock_catalogue

MAX_EVENTS, MAX_ROWS = 100_000, 50_000_000
_FILES = ("posteriors.h5", "injections.h5", "truth.h5", "truth.json", "analysis.toml")


def write_mock(
    population: str | Path | Table = "four-subpopulations",
    *,
    out: str | Path,
    events: int = 259,
    samples: int = 12_000,
    injections: int = 1_500_000,
    seed: int = 0,
    overwrite: bool = False,
) -> MockCatalogue:
    """`population` is a built-in's name, or a file or table of binaries to resample. Sizes default to GWTC-5's."""
    for name, value, least, most in (
        ("events", events, 1, MAX_EVENTS),
        ("samples", samples, 1, MAX_ROWS // max(events, 1)),
        ("injections", injections, 1, MAX_ROWS),
        ("seed", seed, 0, 2**63 - 1),
    ):
        if not least <= value <= most:
            raise InputError(f"{name} is {value:,}. Give a number from {least} to {most:,}.")
    # Every mock counts as a different analysis, so that one is replaced only when the user asks.
    folder = AnalysisFolder(out, "simulate", uuid.uuid4().hex, files_named(population))
    source = populations.named_population(population, notes := list[str]())
    with folder.claimed(_FILES, overwrite, difference="Every mock counts as a new one. "):
        mock = mock_catalogue(source, events=events, samples=samples, injections=injections, seed=seed)
        _write_files(folder.staging, mock, str(population) if isinstance(population, str | Path) else "table", seed)
        folder.finish()
    return replace(mock, notes=tuple(notes))


def _write_files(folder: Path, mock: MockCatalogue, population: str, seed: int) -> None:
    settings = load_config("gwtc-5-4d").model_dump(include={"grid", "subpopulations"}, exclude_none=True)
    settings = {"data": {"events": _FILES[0], "injections": _FILES[1]}, **settings, "model": {"kappa": KAPPA}}
    grid_config = load_config(settings).grid
    assert grid_config is not None
    grid = Grid.from_config(grid_config)
    marginals = {a: {"edges": grid.edges[a].tolist(), "rate": r.tolist()} for a, r in mock.true_marginals(grid).items()}
    truth = {"population": population, "seed": seed, "rate": RATE, "kappa": KAPPA}

    posteriors, found, truth_table, truth_summary, analysis = (folder / name for name in _FILES)
    write_columns(posteriors, {**mock.posteriors, "event_names": mock.names})
    write_columns(found, mock.injections)
    write_columns(truth_table, {**mock.fair_draws._asdict(), **{f"events/{k}": v for k, v in mock.detected.items()}})
    write_text(truth_summary, json.dumps(truth | {"marginals": marginals}, indent=1) + "\n")
    write_text(analysis, tomli_w.dumps(settings))
