"""Tables of binaries to localise."""

from collections.abc import Collection

import numpy as np

from gwcensus.data.column_names import METALLICITY, Columns, Table, reading_notes, standardised
from gwcensus.data.columns import checked_columns, numeric_columns, require_columns
from gwcensus.data.coordinates import (
    as_simulated,
    heavier_first,
    mass_columns,
    mass_values,
    require_consistent_distance,
    simulated_frame,
)
from gwcensus.physics.cosmology import Cosmology
from gwcensus.runtime.errors import InputError

SOURCE_COLUMNS = (
    *("mass_1_detector", "mass_2_detector", "spin_1z", "spin_2z", "redshift", "luminosity_distance"),
    *("ra", "dec", "iota", "psi", "gmst"),
)
"""Masses are in solar masses, the distance in Mpc and angles in radians; the inclination is LAL's."""


_DIRECT = ("redshift", "luminosity_distance", "ra", "dec", "iota", "psi", "gmst")
_J2000_GPS = 630_763_218  # noon on 1 January 2000, with the five leap seconds since


class _Reader:
    """Takes columns from a table, and remembers which it took and what it assumed."""

    def __init__(self, table: Columns, source: str) -> None:
        self.table, self.source, self.used, self.assumed = table, source, {"event", "name"}, list[str]()

    def take(self, *names: str) -> dict[str, np.ndarray]:
        self.used.update(names)
        return checked_columns(self.table, names, self.source)

    def first(self, *names: str) -> tuple[str, np.ndarray] | None:
        """Take the first of some columns that the table has."""
        return next(((name, self.take(name)[name]) for name in names if name in self.table), None)


def complete_binaries(
    table: Table, source: str, cosmology: Cosmology, rng: np.random.Generator, notes: list[str] | None = None
) -> dict[str, np.ndarray]:
    """Return `SOURCE_COLUMNS`. Missing angles are drawn at random, missing spins are zero, and `notes` is told so."""
    reader = _Reader(as_simulated(standardised(table, source)), source)
    columns = reader.take(*(name for name in _DIRECT if name in reader.table))
    require_consistent_distance(columns, cosmology, source)
    if "luminosity_distance" not in columns:
        if "redshift" not in columns and METALLICITY in reader.table:
            raise InputError(
                f"{source}: no column gives a redshift or a distance, since a capital Z is taken as the metallicity. "
                "Add redshift or luminosity_distance."
            )
        require_columns(reader.table, ["redshift"], source)
        columns["luminosity_distance"] = 1e3 * cosmology.luminosity_distance(columns["redshift"])
    redshift = columns.setdefault("redshift", cosmology.redshift(columns["luminosity_distance"] / 1e3))
    columns |= _detector_masses(reader, redshift) | _angles(reader, columns)
    if ("ra" in columns) != ("dec" in columns):
        raise InputError(f"{source}: give both a right ascension and a declination, or neither.")

    count = len(redshift)
    drawn = dict(zip(("ra", "psi", "gmst"), rng.uniform(0, 2 * np.pi, (3, count)), strict=True))
    drawn |= {"dec": np.arcsin(rng.uniform(-1, 1, count)), "iota": np.arccos(rng.uniform(-1, 1, count))}
    if missing := [name for name in drawn if name not in columns]:
        reader.assumed.append(f"{', '.join(missing)} {'are' if len(missing) > 1 else 'is'} drawn at random")
    columns |= {f"spin_{body}z": _aligned_spin(reader, body, count, rng) for body in "12"}
    if notes is not None:
        notes += reading_notes(reader.table.spelling, reader.used, reader.assumed)
    complete = numeric_columns(drawn | columns, SOURCE_COLUMNS, source)
    return heavier_first(complete, "mass_1_detector")


def _detector_masses(reader: _Reader, redshift: np.ndarray) -> dict[str, np.ndarray]:
    frame = simulated_frame(reader.table, ("_detector", "_source"), reader.source)
    names = mass_columns(reader.table, frame)
    given = reader.take(*names)
    if names[1].startswith("mass_2"):
        masses = np.array(list(given.values()))
    else:
        primary, ratio = mass_values(given, names, reader.source)
        masses = np.array([primary, ratio * primary])
    if not frame:
        reader.assumed.append(f"{names[0]} is in the source frame")
    return dict(zip(SOURCE_COLUMNS, masses * (1 if frame == "_detector" else 1 + redshift), strict=False))


def _angles(reader: _Reader, known: Collection[str]) -> dict[str, np.ndarray]:
    """Return the angles that the table gives in another form."""
    in_degrees = reader.take(*(name for name in ("ra_deg", "dec_deg") if name in reader.table))
    angles = {name.removesuffix("_deg"): np.radians(values) for name, values in in_degrees.items()}
    if "iota" not in known and (found := reader.first("cos_iota", "theta_jn", "cos_theta_jn")):
        angles["iota"] = np.arccos(found[1]) if found[0].startswith("cos") else found[1]
        reader.assumed += ["theta_jn is the inclination, as it is for aligned spins"] * ("theta_jn" in found[0])
    if "gmst" not in known and (found := reader.first("geocent_time")):
        angles["gmst"] = (4.894961212823756 + 6.300388098984957 * (found[1] - _J2000_GPS) / 86400) % (2 * np.pi)
    return angles


def _aligned_spin(reader: _Reader, body: str, count: int, rng: np.random.Generator) -> np.ndarray:
    name, tilts = f"spin_{body}z", (f"cos_tilt_{body}", f"tilt_{body}")
    if found := reader.first(name):
        return found[1]
    has_size = f"a_{body}" in reader.table
    if has_size and (tilt := reader.first(*tilts)):
        return reader.take(f"a_{body}")[f"a_{body}"] * (tilt[1] if tilt[0] == tilts[0] else np.cos(tilt[1]))
    if found := reader.first("chi_eff"):
        reader.assumed.append(f"{name} equals chi_eff")
        return found[1]
    if has_size:
        reader.assumed.append(f"{tilts[0]} is drawn at random")
        return reader.take(f"a_{body}")[f"a_{body}"] * rng.uniform(-1, 1, count)
    reader.assumed.append(f"{name} is 0")
    return np.zeros(count)
