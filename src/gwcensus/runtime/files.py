"""Files that are either whole or absent."""

import errno
import hashlib
import os
import shutil
import stat
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from gwcensus.runtime.errors import InputError, StorageError


def user_path(given: str | Path) -> Path:
    """Expand a leading ~, and refuse a path that the system cannot look at. The path need not exist."""
    shown = str(given) if len(str(given)) < 300 else f"{str(given)[:100]}..."
    try:
        path = Path(given).expanduser()
        with suppress(FileNotFoundError):
            needed = os.R_OK | os.X_OK if stat.S_ISDIR(path.stat().st_mode) else os.R_OK
            if not os.access(path, needed):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    except RuntimeError:
        raise InputError(f"{shown}: there is no such user. Write the path in full, without the ~.") from None
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"{shown}: {reason}. Check the path and its permissions.") from None
    return path


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Turn the system's refusal to write, such as a full disk, into one clear error."""
    try:
        yield
    except OSError as error:
        if error.errno is None:  # not the system's, but a library's complaint about something being read
            raise
        raise StorageError(
            f"cannot write {path}: {error.strerror}. Everything saved before is intact. "
            "Free some space or mend the permissions, then run the same command again."
        ) from error


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """A stream whose content replaces `path` only once all of it is on disk."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")  # unique, since two processes may write one file
    with writing_to(path):
        try:
            with partial.open("x+b") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def remove_partial_files(folder: Path) -> None:
    """Delete what `atomic_file` left in a folder or its subfolders when a process was killed. Hold its lock first."""
    name = f".{'[0-9a-f]' * 32}.partial"
    for path in (*folder.glob(name), *folder.glob(f"*/{name}")):
        path.unlink()


def require_file(path: Path) -> None:
    if not user_path(path).is_file():
        raise InputError(f"{path}: no such file. Check the path; in a configuration it is relative to that file.")


def make_folder(folder: Path) -> Path:
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def locked(path: Path, if_taken: str | None = None) -> Iterator[None]:
    """Hold a lock file against other processes. The system releases it however this process ends.

    If another holds it, raise an error with the message `if_taken` or, without one, wait.
    """
    from filelock import FileLock, Timeout

    with writing_to(make_folder(path.parent)):
        try:
            lock = FileLock(path).acquire(blocking=if_taken is None)
        except Timeout:
            raise InputError(str(if_taken)) from None
    with lock:
        yield


def move_file(source: Path, target: Path) -> None:
    with writing_to(target):
        shutil.move(source, make_folder(target.parent) / target.name)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_file(path) as stream:
        stream.write(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def digest(parts: Iterable[Any]) -> str:
    """Of texts and arrays."""
    total = hashlib.sha256()
    for part in parts:
        total.update(part.encode() if isinstance(part, str) else part.ravel().view("u1"))
    return total.hexdigest()
