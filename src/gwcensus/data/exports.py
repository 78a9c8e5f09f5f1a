"""Writing tables for spreadsheets, and the LVK's popsummary format."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gwcensus.data.hdf5 import write_hdf5


class RateGrid(NamedTuple):
    """`positions` is by (parameter, point), and `rates` by (draw, point)."""

    parameters: list[str]
    positions: np.ndarray
    rates: np.ndarray
    attributes: Mapping[str, Any]


def csv_text(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value

    text = {name: table[name].map(inert) for name in table if not pd.api.types.is_numeric_dtype(table[name])}
    return table.assign(**text).rename(columns=inert).to_csv(index=False, lineterminator="\n")


def write_popsummary(
    path: Path, hyperparameters: pd.DataFrame, grids: Mapping[str, RateGrid], metadata: Mapping[str, list[str]]
) -> None:
    with write_hdf5(path, libver=("v108", "latest")) as file:  # the oldest layout limits an attribute to 64 kB
        file.create_group("prior")
        file.attrs.update({"hyperparameters": list(hyperparameters), **metadata})
        file["posterior/hyperparameter_samples"] = hyperparameters.to_numpy()
        for key, grid in grids.items():
            group = file.create_group(f"posterior/rates_on_grids/{key}")
            group["positions"], group["rates"] = grid.positions, grid.rates
            group.attrs.update({"parameters": grid.parameters, **grid.attributes})
