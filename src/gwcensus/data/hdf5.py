"""Opening HDF5 files, with failures put in the user's terms."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np

from gwcensus.data.formats import unreadable
from gwcensus.runtime.files import atomic_file, require_file
from gwcensus.runtime.signals import signals_deferred

HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf")


@contextmanager
def read_hdf5(path: Path) -> Iterator[h5py.File]:
    require_file(path)
    try:
        with h5py.File(path, "r") as file:
            yield file
    except (OSError, KeyError, RuntimeError) as error:  # h5py raises all three for a broken file
        raise unreadable(path, "an HDF5", f"damaged ({error}). Check that it is whole.") from error


class _QuietStream:
    """Holds back the first failure to write. HDF5 crashes the interpreter if a write fails under it."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self.failure: OSError | None = None

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method = getattr(self._stream, name)

        def quietly(*arguments: Any) -> Any:
            try:
                return method(*arguments)
            except OSError as error:
                self.failure = self.failure or error
                return 0

        return quietly


@contextmanager
def write_hdf5(path: Path, opener: Callable[..., Any] = h5py.File, **options: Any) -> Iterator[Any]:
    """An HDF5 file that replaces `path` once it is whole."""
    with signals_deferred(), atomic_file(path) as stream:
        quiet = _QuietStream(stream)
        try:
            with opener(quiet, "w", **options) as file:
                yield file
        finally:
            if quiet.failure:
                raise quiet.failure


def write_columns(path: Path, columns: Mapping[str, Any], *, compress: bool = False) -> None:
    with write_hdf5(path) as file:
        for name, values in columns.items():
            packed = {"compression": "gzip", "shuffle": True} if compress and np.ndim(values) else {}
            file.create_dataset(name, data=values, **packed)


def append_rows(file: h5py.File, name: str, values: np.ndarray) -> None:
    if name not in file:
        file.create_dataset(name, (0,), values.dtype, maxshape=(None,), chunks=(16384,), fletcher32=True)
    dataset = file[name]
    dataset.resize((len(dataset) + len(values),))
    dataset[len(dataset) - len(values) :] = values


def text_of(dataset: h5py.Dataset) -> str:
    """A string stored alone or in an array of one."""
    values = np.ravel(dataset[()])
    return "".join(v.decode(errors="replace") if isinstance(v, bytes) else str(v) for v in values[:1])
