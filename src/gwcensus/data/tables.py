"""Tables of any of the usual kinds, as columns under their standard names."""

import gzip
import io
import re
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from gwcensus.data.column_names import STANDARD_NAMES, Columns, standard_name, standard_names, standardised
from gwcensus.data.formats import NETCDF_MEND, suffix, unreadable
from gwcensus.data.hdf5 import HDF5_SUFFIXES, read_hdf5
from gwcensus.runtime.errors import InputError

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
PARQUET_SUFFIXES = (".parquet", ".pq")
PICKLE_SUFFIXES = (".pkl", ".pickle", ".dill")
_MOST_TITLE_LINES = 200
# Not a spreadsheet's #DIV/0! or #N/A, which must be refused, not skipped.
_COMMENT = re.compile(r"(?<![^\s])#(?![A-Z/0]+[!?]|N/A).*")


def read_text(path: Path) -> str:
    try:
        with (gzip.open if suffix(path) == ".gz" else open)(path, "rt", encoding="utf-8-sig") as stream:
            text = stream.read()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: cannot read the table ({error}). Check that it is whole.") from error
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror}. Check the path; in a configuration it is relative to that file."
        ) from error
    except UnicodeDecodeError as error:
        raise unreadable(path, "a text", "not UTF-8 text. Save it as UTF-8.") from error
    if "\0" in text[:1000]:
        raise unreadable(path, "a text", "this is a binary file, or UTF-16 text. Save the table as UTF-8 text.")
    return text


def read_table(path: Path, headings: Collection[str] = STANDARD_NAMES) -> Columns:
    """In text, the header is the first line that names two of `headings`, or else the first to name one."""
    import pandas as pd

    if suffix(path) in PICKLE_SUFFIXES:
        raise InputError(f"{path}: pickles can run code, so they are never loaded. Save the table as Parquet or CSV.")
    if suffix(path) in HDF5_SUFFIXES:
        with read_hdf5(path) as file:
            return standardised(hdf5_columns(file), str(path)).mapped(lambda values: values[()])
    try:
        frame = pd.read_parquet(path) if suffix(path) in PARQUET_SUFFIXES else _read_delimited(path, headings)
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise unreadable(
            path,
            "a Parquet" if suffix(path) in PARQUET_SUFFIXES else "a text",
            f"cannot read the table ({str(error).strip()}). "
            "Check that it is whole, and that each row has the header's columns.",
        ) from error
    return standardised(frame, str(path)).mapped(lambda column: column.to_numpy())


def read_headless(path: Path) -> Columns:
    """Text with no header, whose columns go by their positions from 0. It may be gzipped."""
    import pandas as pd

    text = _COMMENT.sub("", read_text(path))
    try:
        # Only a run of blanks is one separator: an empty cell must not shift the columns after it.
        frame = pd.read_csv(io.StringIO(text), header=None, sep=next((s for s in ";," if s in text), r"\s+"))
    except ValueError as error:
        raise InputError(
            f"{path}: cannot read the table ({error}). Check that it is whole, and has no header."
        ) from error
    return Columns({str(position): frame[position].to_numpy() for position in frame}, {})


def read_numbers(path: Path) -> np.ndarray:
    """Rows of numbers, after any title or header."""
    text = _COMMENT.sub("", read_text(path)).replace("\N{MINUS SIGN}", "-")
    start = re.search(r'(?mi)^([ \t"]*[-+]?\.?\d|.*\de-\d+"?\s*$)', text)
    body = text[start.start() :] if start else ""
    if "." not in body:  # decimal commas, if they are not what separates the columns
        body = re.sub(r"," if re.search(r"\d[;\t ]+\d", body) else r'(?<=\d),(?=\d[\de+-]*")', ".", body)
    rows = [row for line in body.splitlines() if (row := re.sub(r'[,;|"]', " ", line).split())]
    try:
        return np.array(rows, float, ndmin=2)
    except ValueError as error:
        raise InputError(f"{path}: every row must hold numbers only, and as many as the others ({error}).") from error


def hdf5_columns(group: h5py.Group) -> dict[str, Any]:
    """The group's datasets or, if it holds one table, that table's fields."""
    datasets = {name: item for name, item in group.items() if isinstance(item, h5py.Dataset)}
    tables = [item for item in datasets.values() if item.dtype.names]
    if len(tables) == 1:
        return {name: tables[0].fields(name) for name in tables[0].dtype.names}
    # pandas' default layout: blocks of columns of one type, in a group named by the key.
    frames = [item for item in group.values() if "block0_items" in getattr(item, "keys", tuple)()]
    if len(frames) == 1 and not datasets:
        return pandas_columns(frames[0])
    if not any(standard_name(name) in STANDARD_NAMES for name in datasets):
        _refuse_known_layouts(group)
    return datasets


def _refuse_known_layouts(group: h5py.Group) -> None:
    """Name an HDF5 file of a kind that we do not read."""
    source = group.file.filename
    if frames := [name for name, item in group.items() if "pandas_type" in getattr(item, "attrs", ())]:
        raise _unread_pandas(source, frames, "several tables, or a layout other than the default one")
    if "_NCProperties" in group.attrs:
        raise InputError(f"{source}: this is a NetCDF file, and no variable is named as a parameter. {NETCDF_MEND}")
    if "hyperparameters" in group.attrs and "posterior" in group:
        raise InputError(f"{source}: this is a popsummary file. It holds a population's results, not binaries.")


def _unread_pandas(source: str, keys: list[str], reason: str) -> InputError:
    return InputError(
        f"{source}: this is a pandas HDF5 file, of the tables {', '.join(keys)}. It cannot be read, because it has "
        f"{reason}. Export the table that you mean as CSV or Parquet, as with "
        f'pandas.read_hdf(path, "{keys[0]}").to_parquet("table.parquet").'
    )


def pandas_columns(frame: h5py.Group) -> dict[str, Any]:
    """The numeric columns of a table that pandas stored. Its text columns are pickles, and are left unread."""
    columns: dict[str, Any] = {}
    for key in (key for key in frame if re.fullmatch(r"block\d+_values", key)):
        names = frame.get(key.replace("values", "items"))
        if names is None or names.dtype.kind not in "Siu":
            raise _unread_pandas(frame.file.filename, [frame.name.lstrip("/")], "column names that are not plain text")
        if frame[key].dtype.kind in "fiub":
            columns |= dict(zip(names[()].astype(str), frame[key][()].T, strict=True))
        elif "event" in map(standard_name, names[()].astype(str)):
            raise _unread_pandas(
                frame.file.filename, [frame.name.lstrip("/")], "event names that are stored as a pickle"
            )
    return columns


def _read_delimited(path: Path, headings: Collection[str]) -> Any:
    import pandas as pd

    lines = read_text(path).split("\n", _MOST_TITLE_LINES)
    candidates = [_split_header(line) for line in lines[:_MOST_TITLE_LINES]]
    # A comment that mentions some columns is not the header, which names more of them.
    known = [sum(standard_name(name) in headings for name in names) for names, _ in candidates]
    if not max(known):
        raise unreadable(path, "a text", "cannot read the table: no line names its columns. Add a header.")
    best = [index for index, count in enumerate(known) if count == max(known)]
    start = next((index for index in best if not lines[index].lstrip().startswith("#")), best[-1])
    (names, separator), body = candidates[start], "\n".join(lines[start + 1 :])
    body = _COMMENT.sub("", body) if "#" in body else body
    standard_names(names, str(path))  # refuses a column given twice
    decimal_comma = separator != "," and "," in body and "." not in body
    frame = pd.read_csv(
        io.StringIO("0\n" if not body.strip() else body.replace("\N{MINUS SIGN}", "-")),
        header=None,
        sep=separator,
        skipinitialspace=True,
        decimal="," if decimal_comma else ".",
        low_memory=False,
    ).dropna(how="all")
    if not body.strip() or frame.shape[1] < len(names) or frame.iloc[:, len(names) :].notna().any(axis=None):
        raise ValueError(f"the header has {len(names)} columns and the rows have {frame.shape[1] * bool(body.strip())}")
    return frame.iloc[:, : len(names)].set_axis([name or f"unnamed {i}" for i, name in enumerate(names)], axis=1)


def _split_header(line: str) -> tuple[list[str], str]:
    line = line.lstrip("# ").rstrip("\r ")
    separator = max("\t;,|", key=line.count)
    if separator not in line:
        return line.split(), r"\s+"
    return [name.strip().strip('"') for name in line.rstrip(separator).split(separator)], separator
