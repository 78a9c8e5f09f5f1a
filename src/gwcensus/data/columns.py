"""Reading the values of columns, and the ranges that they must keep to."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gwcensus.data.column_names import Table
from gwcensus.physics.cosmology import MAX_REDSHIFT
from gwcensus.runtime.errors import InputError

SPIN_COLUMNS = ("a_1", "a_2", "cos_tilt_1", "cos_tilt_2")
COLUMNS = ("mass_1", "mass_ratio", "redshift", *SPIN_COLUMNS, "prior")

_SMALLEST, _LARGEST = np.finfo(float).tiny, np.finfo(float).max
_LEAST_TYPICAL_DISTANCE = 20  # in Mpc; GW170817 was at 40
_MASS = (_SMALLEST, 1e6, "Give a positive mass, in solar masses.")
_RANGES = {
    **{
        mass + frame: _MASS for mass in ("mass_#", "chirp_mass", "total_mass") for frame in ("", "_source", "_detector")
    },
    "symmetric_mass_ratio": (_SMALLEST, 0.25 + 1e-6, "It lies between 0 and 1/4."),
    **dict.fromkeys(("spin_#x", "spin_#y", "spin_#z", "chi_eff"), (-1, 1, "It lies between -1 and 1.")),
    "mass_ratio": (_SMALLEST, 1, "It is mass_2 / mass_1, in (0, 1]: swap the two bodies and their spins."),
    "redshift": (_SMALLEST, MAX_REDSHIFT, f"Give a redshift in (0, {MAX_REDSHIFT:g}], not a distance."),
    "luminosity_distance": (_SMALLEST, 1e6, "Give a positive distance, in Mpc."),
    "a_#": (0, 1, "Spin magnitudes are dimensionless, from 0 to 1."),
    "cos_tilt_#": (-1, 1, "Give the cosine of the tilt, from -1 to 1, not the angle."),
    "tilt_#": (0, np.pi + 1e-6, "Give the tilt in radians, from 0 to pi."),
    "chi_p": (0, 1, "It lies between 0 and 1."),
    **dict.fromkeys(
        ("prior", "sampling_pdf"), (_SMALLEST, _LARGEST, "Give a positive, finite density, not its logarithm.")
    ),
    "ra_deg": (-360, 360, "Give the right ascension in degrees."),
    "dec_deg": (-90, 90, "Give the declination in degrees, from -90 to 90."),
    "ra": (-2 * np.pi, 2 * np.pi + 1e-6, "Here ra is in radians; for degrees, call the column ra_deg."),
    "dec": (-np.pi / 2 - 1e-6, np.pi / 2 + 1e-6, "Here dec is in radians; for degrees, call the column dec_deg."),
    **dict.fromkeys(("iota", "theta_jn"), (0, np.pi + 1e-6, "Give the inclination in radians, from 0 to pi.")),
    **dict.fromkeys(("cos_iota", "cos_theta_jn"), (-1, 1, "Give the cosine of the inclination, not the angle.")),
    **dict.fromkeys(
        ("sigma_deg", "sigma_major_deg", "sigma_minor_deg"), (0, 180, "Give a standard deviation, in degrees.")
    ),
    "area90_deg#": (0, 41253, "Give an area in square degrees, up to the whole sky's."),
    "luminosity_distance_error": (_SMALLEST, _LARGEST, "Give a positive standard deviation, in Mpc."),
    "weight": (0, _LARGEST, "Weights are finite and not negative."),
}


def row_labels(values: Iterable[Any], column: str, source: str) -> np.ndarray:
    """Return a column of names as text. Names that differ only in case or a full stop take their commonest spelling."""
    import pandas as pd

    codes, distinct = pd.factorize(np.asarray(values, object))
    texts = [(name.decode(errors="replace") if isinstance(name, bytes) else str(name)).strip() for name in distinct]
    if len(blank := np.flatnonzero(np.array([*texts, ""])[codes] == "")):
        raise InputError(f"{source}: {column} is blank at index {blank[0]} ({len(blank)} in all). Fill in every row.")
    keys, commonest = [unicodedata.normalize("NFKC", text).casefold().rstrip(".") for text in texts], dict[str, str]()
    for index in np.argsort(-np.bincount(codes), kind="stable"):
        commonest.setdefault(keys[index], texts[index])
    return np.array([commonest[key] for key in keys], str)[codes]


def require_columns(present: Iterable[str], names: Sequence[str], source: str) -> None:
    present = list(present)
    if missing := [name for name in names if name not in present]:
        raise InputError(
            f"{source}: no column {', '.join(map(repr, missing))}. Add it; the columns needed are "
            f"{', '.join(names)}, and those found are {', '.join(map(str, present[:20])) or 'none'}."
        )


def numeric_columns(table: Table, names: Sequence[str], source: str) -> dict[str, np.ndarray]:
    """The named columns as floats of one shape."""
    require_columns(table, names, source)
    columns = {}
    for name in names:
        try:
            columns[name] = np.asarray(table[name], dtype=float)
        except (TypeError, ValueError) as error:
            raise InputError(f"{source}: column {name!r} must hold only numbers ({error}).") from error
        if columns[name].shape != columns[names[0]].shape:
            raise InputError(
                f"{source}: column {name!r} has shape {columns[name].shape} but {names[0]!r} has "
                f"{columns[names[0]].shape}. Give every column the same rows."
            )
    return columns


def checked_columns(table: Table, names: Sequence[str], source: str) -> dict[str, np.ndarray]:
    """The named columns, each one-dimensional and inside its physical range."""
    columns = numeric_columns(table, names, source)
    for name, values in columns.items():
        if values.ndim != 1 or not len(values):
            raise InputError(f"{source}: column {name!r} has shape {values.shape}. Give one or more rows.")
        low, high, mend = _RANGES.get(re.sub("[12]", "#", name), (-_LARGEST, _LARGEST, "Give a finite number."))
        if not (values.min() >= low and values.max() <= high):
            bad = np.flatnonzero(~((values >= low) & (values <= high)))
            value = values[bad[0]]
            shown, mend = ("NaN", "Mend or remove such rows.") if np.isnan(value) else (f"{value:.10g}", mend)
            raise InputError(f"{source}: {name} is {shown} at index {bad[0]} ({len(bad)} in all). {mend}")
        if name == "luminosity_distance" and np.median(values) < _LEAST_TYPICAL_DISTANCE:
            raise InputError(
                f"{source}: luminosity_distance has a median of {np.median(values):.3g}, nearer than any merger has "
                "been seen, so it seems to be in Gpc. Give it in Mpc; for sources that near, give redshift instead."
            )
    return columns
