"""The names that columns go by, and tables under the standard ones."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from gwcensus.runtime.errors import InputError

Table = Mapping[str, Any]
"""Columns by name: a dict of arrays, a DataFrame or an HDF5 group."""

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
