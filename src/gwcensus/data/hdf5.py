"""Opening HDF5 files, with failures put in the user's terms."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import h5py

from gwcensus.runtime.errors import InputError
from gwcensus.runtime.files import atomic_file
from gwcensus.runtime.signals import signals_deferred


@contextmanager
def read_hdf5(path: Path) -> Iterator[h5py.File]:
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path; in a configuration it is relative to that file.")
    try:
        with h5py.File(path, "r") as file:
            yield file
    except OSError as error:
        raise InputError(f"{path}: not a readable HDF5 file ({error}). Check that it is whole.") from error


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
def write_hdf5(path: Path, opener: Callable[..., Any] = h5py.File) -> Iterator[Any]:
    """An HDF5 file that replaces `path` once it is whole."""
    with signals_deferred(), atomic_file(path) as stream:
        quiet = _QuietStream(stream)
        try:
            with opener(quiet, "w") as file:
                yield file
        finally:
            if quiet.failure:
                raise quiet.failure
