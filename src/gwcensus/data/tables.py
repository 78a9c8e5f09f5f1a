"""Small tables of binaries, as delimited text or HDF5."""

import csv
import warnings
from pathlib import Path

from gwcensus.data.columns import HDF5_SUFFIXES
from gwcensus.data.hdf5 import read_hdf5
from gwcensus.data.samples import Table
from gwcensus.runtime.errors import InputError


def read_table(path: Path) -> Table:
    """Column names are taken without regard to case or surrounding spaces."""
    import h5py
    import pandas as pd

    if path.suffix.lower() in HDF5_SUFFIXES:
        with read_hdf5(path) as file:
            return {name: item[()] for name, item in file.items() if isinstance(item, h5py.Dataset)}
    try:
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            # A row longer than the header would otherwise be cut, or shift every column.
            text = pd.read_csv(
                path, sep=None, engine="python", encoding="utf-8-sig", skipinitialspace=True, index_col=False
            )
    except (OSError, ValueError, csv.Error, pd.errors.ParserWarning) as error:
        raise InputError(
            f"{path}: cannot read the table ({error}). Save it as UTF-8 text whose first line names the columns."
        ) from error
    text = text.dropna(how="all")
    return {str(name).strip().lower(): text[name].to_numpy() for name in text}
