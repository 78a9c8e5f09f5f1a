"""Columns of samples: the names they go by, and the ranges they must keep to."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from gwcensus.physics.cosmology import MAX_REDSHIFT
from gwcensus.runtime.errors import InputError

Table = Mapping[str, Any]
"""Columns by name: a dict of arrays, a DataFrame or an HDF5 group."""

SPIN_COLUMNS = ("a_1", "a_2", "cos_tilt_1", "cos_tilt_2")
COLUMNS = ("mass_1", "mass_ratio", "redshift", *SPIN_COLUMNS, "prior")

# Aliases are written as `_bare` leaves them; # stands for either body's number.
_NAMES = {
    "mass_#": "m#",
    "mass_#_source": "m#source m#src mass#src srcmass# m#sourceframe mass#sourceframe",
    "mass_#_detector": "m#detector m#det mass#det m#detectorframe mass#detectorframe",
    "a_#": "spin# spin#magnitude spin#a",
    "cos_tilt_#": "costheta#",
    "tilt_#": "spin#polarangle spin#polar theta#",
    "spin_#x": "s#x",
    "spin_#y": "s#y",
    "spin_#z": "s#z chi#z",
    "mass_ratio": "q",
    "symmetric_mass_ratio": "eta",
    "chirp_mass": "mchirp mc",
    "chirp_mass_source": "mchirpsource srcmchirp",
    "chirp_mass_detector": "mchirpdetector",
    "total_mass": "mtotal",
    "total_mass_source": "mtotalsource",
    "total_mass_detector": "mtotaldetector",
    "redshift": "z redshiftquaia",
    "luminosity_distance": "distance dl",
    "chi_eff": "xeff",
    "chi_p": "",
    "prior": "",
    "weight": "weights mixtureweight",
    "event": "eventname eventid",
    "found": "detected",
    "row": "",
    "sampling_pdf": "",
    "total_generated": "",
    "analysis_time": "",
    "ra": "rightascension raj2000 raicrs",
    "dec": "declination dej2000 decj2000 deicrs decicrs",
    "ra_deg": "radegrees",
    "dec_deg": "decdegrees dedeg",
    "redshift_error": "zerr zerror redshifterr redshiftquaiaerr",
    "luminosity_distance_error": "distanceerror distanceerr dlerr",
    "iota": "inclination",
    **dict.fromkeys(("theta_jn", "cos_theta_jn", "cos_iota", "geocent_time"), ""),
    "psi": "polarization polarisation",
    **dict.fromkeys(("sigma_deg", "sigma_major_deg", "sigma_minor_deg", "position_angle_deg", "area90_deg2"), ""),
}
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


def _bare(name: str) -> str:
    """Without case, separators, or one of the units that we expect."""
    return re.sub(r"(msun|mpc)$", "", re.sub(r"[\W_]", "", name.lower()))


_STANDARD = {
    alias.replace("#", body): name.replace("#", body)
    for name, aliases in _NAMES.items()
    for alias in (name.replace("_", ""), *aliases.split())
    for body in "12"
}
STANDARD_NAMES = frozenset(_STANDARD.values())


# Only with the underscore: simulations call a spin's magnitude chi1.
_BILBY_ALIGNED_SPINS = {"chi_1": "spin_1z", "chi_2": "spin_2z"}
METALLICITY = "Z"


def standard_name(name: object) -> str:
    plain = str(name).strip().lower()
    return _BILBY_ALIGNED_SPINS.get(plain) or _STANDARD.get(_bare(plain), plain)


def standard_names(names: Iterable[Any], source: str) -> dict[str, Any]:
    """Return each column's name in the table, by its standard name. One that another outranks keeps its own name."""

    def rank(name: object) -> int:
        return 0 if name == standard_name(name) else 2 if str(name).strip() == METALLICITY else 1

    found: dict[str, Any] = {}
    for name in sorted(names := list(names), key=rank):
        standard = standard_name(name)
        if standard in found and standard in STANDARD_NAMES and rank(name) == rank(found[standard]):
            raise InputError(f"{source}: columns {found[standard]!r} and {name!r} both mean {standard}. Keep one.")
        found.setdefault(str(name).strip() if standard in found else standard, name)
    return dict(sorted(found.items(), key=lambda item: names.index(item[1])))


class Columns(dict[str, Any]):
    """Columns under their standard names. `spelling` gives the name that each had in its table."""

    def __init__(self, columns: Mapping[str, Any], spelling: Mapping[str, Any]) -> None:
        super().__init__(columns)
        self.spelling = {name: spelling.get(name, name) for name in columns}

    def mapped(self, change: Callable[[Any], Any]) -> "Columns":
        return Columns({name: change(values) for name, values in self.items()}, self.spelling)

    def key_of(self, name: object) -> str:
        """Return the key of a column that a user names. Its exact spelling comes first, so that z and Z stay apart."""
        return next((key for key, spelt in self.spelling.items() if str(spelt) == str(name)), standard_name(name))

    def without(self, *names: str) -> "Columns":
        return Columns({name: values for name, values in self.items() if name not in names}, self.spelling)

    def renamed(self, names: Mapping[str, str]) -> "Columns":
        """Give some columns other names. Each takes the place of any column that had its new name."""
        staying = {name: name for name in self if name not in names and name not in names.values()}
        moves = (staying | dict(names)).items()
        return Columns({new: self[old] for old, new in moves}, {new: self.spelling[old] for old, new in moves})


def standardised(table: Table, source: str) -> Columns:
    """The same columns, not yet read, under their standard names."""
    if isinstance(table, Columns):
        return Columns(table, table.spelling)
    spelling = standard_names(table, source)
    return Columns({standard: table[name] for standard, name in spelling.items()}, spelling)


def reading_notes(spelling: Mapping[str, Any], used: Collection[str], assumed: Sequence[str] = ()) -> list[str]:
    """Return sentences that name the columns which a reader did not use, and whatever it assumed."""
    unused = [str(spelt) for name, spelt in spelling.items() if name not in used and not name.startswith("unnamed ")]
    notes = [f"Columns not used: {', '.join(unused)}."] if unused else []
    return notes + ([f"Assumed: {'; '.join(assumed)}."] if assumed else [])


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
