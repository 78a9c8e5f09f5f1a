"""The posterior files of PyCBC Inference."""

from pathlib import Path

import h5py
import numpy as np

from gwcensus.data.column_names import standardised
from gwcensus.data.coordinates import heavier_first
from gwcensus.data.posterior_options import Recorded
from gwcensus.data.priors import MassPrior
from gwcensus.runtime.errors import InputError


def is_pycbc(file: h5py.File) -> bool:
    return "filetype" in file.attrs and isinstance(file.get("samples"), h5py.Group)


def read_pycbc(file: h5py.File, path: Path) -> tuple[dict[str, np.ndarray], Recorded]:
    """Return the samples, with the heavier body first, and what the sampled parameters say of the prior."""
    if (kind := np.asarray(file.attrs["filetype"]).astype(str).item()) != "posterior_file":
        raise InputError(
            f"{path}: this is a PyCBC Inference {kind}, whose samples are not yet a posterior. "
            "Make a posterior file with pycbc_inference_extract_samples."
        )
    datasets = {name: item for name, item in file["samples"].items() if isinstance(item, h5py.Dataset)}
    columns = {name: np.ravel(values[()]) for name, values in standardised(datasets, str(path)).items()}
    if primary := next((name for name in ("mass_1", "mass_1_source") if name in columns), None):
        columns = heavier_first(columns, primary)
    if "mass_ratio" in columns:  # PyCBC's is mass1 / mass2
        columns["mass_ratio"] = np.minimum(columns["mass_ratio"], 1 / columns["mass_ratio"])

    sampled = set(np.atleast_1d(file.attrs.get("variable_params", [])).astype(str))
    masses: MassPrior | None = None
    if {"srcmass1", "srcmass2"} <= sampled or {"mass1", "mass2"} <= sampled:
        masses = "source-components" if "srcmass1" in sampled else "components"
    return columns, Recorded(distance="comoving-volume" if "comoving_volume" in sampled else None, masses=masses)
