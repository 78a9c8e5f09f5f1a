"""Naming the format of a file that could not be read, so that a whole file is never called damaged."""

import gzip
import re
import zlib
from pathlib import Path

from gwcensus.runtime.errors import InputError

_EXPORT = "Save its content as CSV, Parquet or HDF5, with one column for each parameter."
_UNPACK = "Unpack it, and give what it holds."
NETCDF_MEND = f"Open it with xarray. {_EXPORT}"
# Each format's name, its first bytes, and what to do with it.
_FORMATS = (
    ("an HDF5", rb"\x89HDF", "Unpack it if it is compressed; a table or samples in HDF5 need a name that ends in .h5."),
    ("a Parquet", rb"PAR1", "A table in Parquet needs a name that ends in .parquet."),
    (
        "a FITS",
        rb"SIMPLE  =",
        f"Only maps and sky catalogues are read from FITS, under a name that ends in .fits. {_EXPORT}",
    ),
    ("a NetCDF", rb"CDF[\x01\x02\x05]", NETCDF_MEND),
    ("a NumPy .npy", rb"\x93NUMPY", _EXPORT),
    ("a NumPy .npz", rb"PK\x03\x04.{26}[^\x00]{1,100}\.npy", _EXPORT),
    (
        "an Excel or OpenDocument",
        rb"PK\x03\x04.{26}(\[Content_Types|_rels/|xl/|docProps/|mimetype)|\xd0\xcf\x11\xe0",
        "Save it as CSV.",
    ),
    ("a ZIP", rb"PK\x03\x04", _UNPACK),
    ("a tar", rb".{257}ustar", _UNPACK),
    ("a gzip", rb"\x1f\x8b", _UNPACK),
    ("a bzip2", rb"BZh\d", _UNPACK),
    ("an xz", rb"\xfd7zXZ", _UNPACK),
    ("a Zstandard", rb"\x28\xb5\x2f\xfd", _UNPACK),
    ("an Arrow (Feather)", rb"ARROW1", _EXPORT),
    ("a Python pickle", rb"\x80[\x02-\x05]", f"Pickles can run code, so they are never loaded. {_EXPORT}"),
    ("a MATLAB", rb"MATLAB \d", _EXPORT),
    ("an SQLite", rb"SQLite format 3", _EXPORT),
    ("an ASDF", rb"#ASDF", _EXPORT),
    ("a ROOT", rb"root\x00", _EXPORT),
    ("a gravitational-wave frame", rb"IGWD", "It holds strain, not parameters."),
    ("a PDF", rb"%PDF", "Check the path."),
    ("an image", rb"\x89PNG|\xff\xd8\xff", "Check the path."),
    ("a Git LFS pointer", rb"version https://git-lfs", "Run `git lfs pull` to get the file itself."),
    ("an HTML", rb"(?i)\s*<(!doctype html|html)", "A download probably failed. Fetch the file again."),
    ("a LIGO_LW XML", rb"\s*<\?xml.*LIGO_LW", _EXPORT),
    ("an XML", rb"\s*<\?xml", _EXPORT),
    (
        "a JSON",
        rb'\s*(\{\s*"|\[\s*[{\[]\s*["\d])',
        f"Only Bilby's results are read from JSON, under a name that ends in .json. {_EXPORT}",
    ),
    ("a UTF-16 text", rb"\xff\xfe|\xfe\xff", "Save it as UTF-8."),
    ("a text", rb"(\xef\xbb\xbf)?[\t\r\n -~]{20,}\Z", "A table in text needs a name that ends in .csv or .txt."),
)


def suffix(path: Path) -> str:
    return path.suffix.lower()


def unpacked_suffix(path: Path) -> str:
    """Return the suffix that the file would have if it were not gzipped."""
    return suffix(path.with_suffix("") if suffix(path) == ".gz" else path)


def unreadable(path: Path, expected: str, otherwise: str) -> InputError:
    """Return the error for a file that could not be read as `expected`, such as "an HDF5".

    It names the file's real format or, if that is the expected one or unknown, gives the message `otherwise`.
    """
    try:
        with (gzip.open if suffix(path) == ".gz" else open)(path, "rb") as stream:
            start = stream.read(1024)
    except PermissionError as error:
        return InputError(f"{path}: {error.strerror}. Check its permissions.")
    except (OSError, EOFError, zlib.error):
        start = b""
    if start.startswith(b"\x89HDF") and suffix(path) == ".nc" and expected != "an HDF5":  # NetCDF-4 is built on HDF5
        start = b"CDF\x05"
    name, _, mend = next((row for row in _FORMATS if re.match(row[1], start, re.DOTALL)), (expected, b"", ""))
    return InputError(
        f"{path}: {otherwise if name == expected else f'this is {name} file, not {expected} file. {mend}'}"
    )
