"""Catalogues of galaxies or AGN: Quaia, GLADE+, any table of positions, and the reduced copies of downloads."""

import gzip
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gwcensus.data.column_names import METALLICITY, STANDARD_NAMES, Table, reading_notes, standardised
from gwcensus.data.columns import checked_columns, numeric_columns
from gwcensus.data.fits import FITS_SUFFIXES, fits_table
from gwcensus.data.formats import suffix, unpacked_suffix
from gwcensus.data.hdf5 import HDF5_SUFFIXES, read_hdf5, write_hdf5
from gwcensus.data.localizations import position_columns, positions_in_degrees
from gwcensus.data.tables import read_table
from gwcensus.physics import sphere
from gwcensus.physics.cosmology import MAX_REDSHIFT
from gwcensus.runtime.errors import InputError, check_format_version
from gwcensus.runtime.files import require_file

FORMAT_VERSION = 1
DOWNLOADS = ("quaia", "glade+")
GLADE_FIELDS = 40
# Counted from 1, as GLADE+'s own description does. The redshift is in the frame of the microwave background.
_GLADE_COLUMNS = {"type": 8, "ra_deg": 9, "dec_deg": 10, "redshift": 29, "velocity_error": 31, "measured_error": 32}
_VERSION = "gwcensus_catalog_version"


@dataclass(frozen=True)
class Catalog:
    """Positions are nested HEALPix cells of the finest order, under a milliarcsecond. A redshift may be NaN."""

    cells: np.ndarray
    redshift: np.ndarray
    redshift_error: np.ndarray

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, rows: np.ndarray | slice) -> "Catalog":
        return Catalog(self.cells[rows], self.redshift[rows], self.redshift_error[rows])

    def cells_of(self, order: int) -> np.ndarray:
        return self.cells >> 2 * (sphere.FINEST_ORDER - order)


def catalog_of(table: Table, source: str, notes: list[str] | None = None) -> Catalog:
    """`notes` is told how the columns were read."""
    table = standardised(table, source)
    used, assumed = position_columns(table)
    if "l" in table and "b" in table and not {"ra", "ra_deg"} & set(table):
        angles = positions_in_degrees({"ra": table["l"], "dec": table["b"]}, f"{source} (l and b)").values()
        used, assumed = ["l", "b"], ["l and b are Galactic coordinates, in degrees"]
        ra, dec = sphere.equatorial_angles(*map(np.radians, angles))
    else:
        ra, dec = map(np.radians, positions_in_degrees(table, source).values())
    columns = numeric_columns(table, [name for name in ("redshift", "redshift_error") if name in table], source)
    if notes is not None:
        assumed += ["Z is the redshift"] * (table.spelling.get("redshift") == METALLICITY)
        notes += [f"{Path(source).name}: {note}" for note in reading_notes(table.spelling, [*used, *columns], assumed)]
    redshift, error = (columns.get(name, np.full(len(ra), np.nan)) for name in ("redshift", "redshift_error"))
    # Catalogues mark a missing redshift with -1, -99 or the like; nearby galaxies have slightly negative ones.
    redshift = np.where(redshift > -0.01, redshift, np.nan)
    if (redshift > 0.9 * MAX_REDSHIFT).any():
        checked_columns({"redshift": redshift[redshift > 0]}, ["redshift"], source)
        redshift = np.where(redshift > 0.9 * MAX_REDSHIFT, np.nan, redshift)
    errors = np.where(error > 0, error, 0).astype(np.float32)
    return Catalog(sphere.cells_at(sphere.FINEST_ORDER, ra, dec), redshift.astype(np.float32), errors)


def read_catalog(path: Path, notes: list[str]) -> Catalog:
    require_file(path)
    kind = unpacked_suffix(path)
    if kind in FITS_SUFFIXES:
        with fits_table(path) as (_, columns):
            return catalog_of(columns, str(path), notes)
    if kind in HDF5_SUFFIXES:
        with read_hdf5(path) as file:
            if _VERSION in file.attrs:
                check_format_version(path, file.attrs[_VERSION], FORMAT_VERSION)
                return Catalog(*(file[name][()] for name in Catalog.__annotations__))
    elif (
        (fields := _first_row(path).split())[:1]
        and fields[0].isdigit()
        and (len(fields) > 20 or "glade" in path.name.lower())
    ):
        return read_glade(path, notes)
    return catalog_of(read_table(path, STANDARD_NAMES | {"l", "b"}), str(path), notes)


def write_catalog(path: Path, catalog: Catalog, provenance: Mapping[str, str]) -> None:
    with write_hdf5(path) as file:
        file.attrs.update({_VERSION: FORMAT_VERSION, **provenance})
        for name, values in vars(catalog).items():
            file.create_dataset(name, data=values, fletcher32=True)


def _first_row(path: Path) -> str:
    try:
        with (gzip.open if suffix(path) == ".gz" else open)(path, "rt", encoding="utf-8-sig", errors="replace") as text:
            return text.readline(10_000).rstrip("\n")
    except (OSError, EOFError) as error:
        raise InputError(f"{path}: cannot be read ({error}).") from error


def read_glade(path: Path, notes: list[str]) -> Catalog:
    """The galaxies of GLADE+'s text file, which is streamed. Its quasars are left out."""
    import pyarrow as arrow
    from pyarrow import compute, csv

    trailing = len(first := _first_row(path)) - len(first.rstrip(" "))
    names = [str(number) for number in range(GLADE_FIELDS + trailing)]
    for name, number in _GLADE_COLUMNS.items():
        names[number - 1] = name
    types = {name: arrow.string() if name == "type" else arrow.float64() for name in _GLADE_COLUMNS}
    options = (
        csv.ReadOptions(column_names=names, block_size=4 << 20),
        csv.ParseOptions(
            delimiter=" ", quote_char=False, invalid_row_handler=lambda row: "error" if row.text.strip() else "skip"
        ),
        csv.ConvertOptions(column_types=types, include_columns=list(types), null_values=["null"]),
    )
    columns, kinds = [bytearray() for _ in Catalog.__annotations__], Counter[str]()  # they grow without a copy
    try:
        for block in csv.open_csv(path, *options):
            kinds.update({row["values"]: row["counts"] for row in compute.value_counts(block["type"]).to_pylist()})
            if len(galaxies := block.filter(compute.equal(block["type"], "G"))):
                own = {name: galaxies[name].to_numpy(zero_copy_only=False) for name in list(types)[1:]}
                error = np.hypot(np.nan_to_num(own["velocity_error"]), np.nan_to_num(own["measured_error"]))
                part = vars(catalog_of(own | {"redshift_error": error}, str(path))).values()
                for column, values in zip(columns, part, strict=True):
                    column += values.data
    except (arrow.ArrowException, OSError) as error:
        raise InputError(
            f"{path}: not in the format of GLADE+.txt, which has {GLADE_FIELDS} columns, one space between them and no "
            f"header ({str(error)[:140]}). For another table, add a header that names ra and dec."
        ) from error
    if not kinds["G"]:
        raise InputError(f"{path}: no row has type G in column 8, as GLADE+'s galaxies do.")
    unknown = "".join(
        f", and {count:,} of unknown type {kind[:10]!r}"
        for kind, count in kinds.most_common(6)
        if kind not in ("G", "Q")
    )
    notes.append(f"{path.name}: {kinds['G']:,} galaxies are kept. Removed: {kinds['Q']:,} quasars{unknown}.")
    return Catalog(*(np.frombuffer(column, values.dtype) for column, values in zip(columns, part, strict=True)))
