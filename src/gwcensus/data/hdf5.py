"""Opening HDF5 files, with failures put in the user's terms."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py

from gwcensus.runtime.errors import InputError
from gwcensus.runtime.files import atomic_file


@contextmanager
def read_hdf5(path: Path) -> Iterator[h5py.File]:
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path; in a configuration it is relative to that file.")
    try:
        with h5py.File(path, "r") as file:
            yield file
    except OSError as error:
        raise InputError(f"{path}: not a readable HDF5 file ({error}). Check that it is whole.") from error


@contextmanager
def write_hdf5(path: Path) -> Iterator[h5py.File]:
    with atomic_file(path) as stream, h5py.File(stream, "w") as file:
        yield file
