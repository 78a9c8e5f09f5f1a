"""Make the bundled GWTC-3 example from examples/data in the source distribution of pixelpop 0.3.4.

    python scripts/make_example.py POSTERIORS.h5 INJECTIONS.h5

Every row is kept. The derived columns are dropped, and the rest are rounded to single precision.
"""

import argparse
from pathlib import Path

import h5py
import numpy as np

from gwcensus.data.columns import COLUMNS
from gwcensus.data.hdf5 import write_columns
from gwcensus.data.injection_files import O3_BBH_LIMITS

DESTINATION = Path(__file__).parents[1] / "src/gwcensus/data/gwtc3"


def reduce(source: Path, name: str, scalars: tuple[str, ...], stated: dict[str, float]) -> None:
    with h5py.File(source, "r") as file:
        columns = {column: file[column][()].astype(np.float32) for column in COLUMNS}
        columns |= {scalar: file[scalar][()] for scalar in scalars}
    write_columns(DESTINATION / name, columns | stated, compress=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("posteriors", type=Path)
    parser.add_argument("injections", type=Path)
    arguments = parser.parse_args()
    reduce(arguments.posteriors, "posteriors.h5", (), {})
    reduce(arguments.injections, "injections.h5", ("total_generated", "analysis_time"), O3_BBH_LIMITS)
