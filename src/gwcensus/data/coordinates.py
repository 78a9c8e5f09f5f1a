"""The sets of columns that can describe a binary's masses, spins and distance, and what follows from each."""

from collections.abc import Collection

import numpy as np

from gwcensus.data.column_names import METALLICITY, Columns, Table
from gwcensus.data.columns import checked_columns
from gwcensus.physics.cosmology import Cosmology
from gwcensus.physics.masses import chirp_mass, ratio_of_symmetric
from gwcensus.physics.spins import effective_spins
from gwcensus.runtime.errors import InputError

CARTESIAN_SPINS = tuple(f"spin_{body}{direction}" for body in "12" for direction in "xyz")
ALIGNED_SPINS = ("spin_1z", "spin_2z")
_SPIN_FORMS = (
    ("a_1", "a_2", "cos_tilt_1", "cos_tilt_2"),
    ("a_1", "a_2", "tilt_1", "tilt_2"),
    CARTESIAN_SPINS,
    ("a_1", "a_2", *ALIGNED_SPINS),
)
MASSES = ("mass_1", "chirp_mass", "total_mass", "mass_2")
"""The masses from which the primary's can be had, best first. In a table, each may end in _source or _detector."""
_DISTANCE_TOLERANCE = 0.2  # cosmologies in use differ by a tenth


def spin_columns(present: Collection[str]) -> tuple[str, ...]:
    """Return the best description of the spins among the columns. Part of a set of components counts as that set."""
    for form in _SPIN_FORMS:
        if all(name in present for name in form):
            return form
    if any(name in present for form in _SPIN_FORMS for name in form if name not in ALIGNED_SPINS):
        return max(_SPIN_FORMS, key=lambda form: sum(name in present for name in form))
    effective = tuple(name for name in ("chi_eff", "chi_p") if name in present)
    return effective or (ALIGNED_SPINS if any(name in present for name in ALIGNED_SPINS) else ())


def has_components(columns: Collection[str]) -> bool:
    """Whether the columns that `spin_columns` chose give each spin's magnitude and tilt."""
    return "a_1" in columns or "spin_1x" in columns


def spin_components(c: Table, source: str) -> dict[str, np.ndarray]:
    """a_1, a_2, cos_tilt_1 and cos_tilt_2, from any form of the components."""
    spins: dict[str, np.ndarray] = {}
    for body in "12":
        size = c[f"a_{body}"] if f"a_{body}" in c else np.sqrt(sum(c[f"spin_{body}{axis}"] ** 2 for axis in "xyz"))
        if f"spin_{body}z" in c:
            cosine = np.divide(c[f"spin_{body}z"], size, out=np.ones(len(size)), where=size > 0)
            cosine = np.where(np.abs(cosine) < 1.001, cosine.clip(-1, 1), cosine)  # only rounding is forgiven
        else:
            cosine = c[f"cos_tilt_{body}"] if f"cos_tilt_{body}" in c else np.cos(c[f"tilt_{body}"])
        spins |= {f"a_{body}": size, f"cos_tilt_{body}": cosine}
    return checked_columns(spins, list(spins), source)


def spin_values(c: Table, mass_ratio: np.ndarray, source: str) -> tuple[np.ndarray, np.ndarray]:
    """chi_eff and chi_p, or NaN for one that the columns do not give."""
    if has_components(c):
        return effective_spins(mass_ratio, **spin_components(c, source))
    unknown = np.full(len(mass_ratio), np.nan)
    if "spin_1z" in c:
        return (c["spin_1z"] + mass_ratio * c["spin_2z"]) / (1 + mass_ratio), unknown
    return c.get("chi_eff", unknown), c.get("chi_p", unknown)


def mass_name(present: Collection[str]) -> str:
    """Return the first of `MASSES` that the columns give in any frame."""
    given = (name for name in MASSES if any(name + frame in present for frame in ("", "_source", "_detector")))
    return next(given, "mass_1")


def mass_columns(present: Collection[str], frame: str) -> tuple[str, str]:
    """Return a mass in `frame` (a suffix, possibly empty), and the column that gives the mass ratio with it."""
    mass = mass_name(present)
    partners = {"mass_1": ["mass_2" + frame], "chirp_mass": ["total_mass" + frame]}.get(mass, [])
    ratios = (name for name in ("mass_ratio", *partners, "symmetric_mass_ratio") if name in present)
    return mass + frame, next(ratios, "mass_ratio")


def mass_values(c: Table, names: tuple[str, str], source: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the primary's mass and the mass ratio, from the two columns that `mass_columns` chose."""
    (first, second), (mass, other) = names, (c[name] for name in names)
    if second.startswith("total_mass"):
        second = "symmetric_mass_ratio"
        other = checked_columns({second: (mass / other) ** (5 / 3)}, [second], source)[second]
    ratio = (
        ratio_of_symmetric(other)
        if second == "symmetric_mass_ratio"
        else other
        if second == "mass_ratio"
        else other / mass
    )
    ratio = checked_columns({"mass_ratio": ratio}, ["mass_ratio"], source)["mass_ratio"]
    if first.startswith("mass_1"):
        return mass, ratio
    if first.startswith("chirp_mass"):
        return mass / chirp_mass(np.ones(1), ratio), ratio
    return mass / (ratio if first.startswith("mass_2") else 1 + ratio), ratio


def heavier_first(columns: dict[str, np.ndarray], primary: str) -> dict[str, np.ndarray]:
    """Exchange the two bodies' columns wherever the second is heavier. `primary` names the first one's mass."""
    exchange = str.maketrans("12", "21")
    if (secondary := primary.translate(exchange)) not in columns:
        return columns
    swapped = columns[secondary] > columns[primary]
    return {
        name: np.where(swapped, columns.get(name.translate(exchange), values), values)
        for name, values in columns.items()
    }


def require_consistent_distance(c: Table, cosmology: Cosmology, source: str) -> None:
    """Refuse a redshift that contradicts the distance beside it, if the columns have both."""
    if "redshift" in c and "luminosity_distance" in c:
        implied, stated = 1e3 * cosmology.luminosity_distance(c["redshift"]), c["luminosity_distance"]
        if len(bad := np.flatnonzero(np.abs(np.log(implied / stated)) > _DISTANCE_TOLERANCE)):
            raise InputError(
                f"{source}: redshift {c['redshift'][bad[0]]:.4g} means a distance of {implied[bad[0]]:.4g} Mpc, but "
                f"luminosity_distance is {stated[bad[0]]:.4g} at index {bad[0]} ({len(bad)} in all). "
                "Check the units, and remove the column that is wrong. A column z or Z counts as the redshift."
            )


def as_simulated(table: Columns) -> Columns:
    """Read the names as a simulation means them: a capital Z is the metallicity, and two masses come in any order."""
    if str(table.spelling.get("redshift")).strip() == METALLICITY:
        table = table.renamed({"redshift": METALLICITY})
    components = any(f"mass_1{frame}" in table and f"mass_2{frame}" in table for frame in ("", "_source", "_detector"))
    return table.renamed({"mass_ratio": "unused mass ratio"}) if components and "mass_ratio" in table else table


def simulated_frame(table: Collection[str], frames: tuple[str, ...], source: str) -> str:
    """Return the first of some suffixes that a simulation's masses have. Masses without one are in the source frame."""
    mass = mass_name(table)
    frame = next((frame for frame in frames if mass + frame in table), "")
    if not frame and (f"{mass}_detector" in table or (mass in table and "luminosity_distance" in table)):
        detector = "_detector" if "_detector" in frames else "_source once they are divided by 1 + z"
        raise InputError(
            f"{source}: {mass} may be in the detector frame, as Bilby's is beside a distance. If so, end the masses' "
            f"names in {detector}. If they are in the source frame, end them in _source, as in {mass}_source."
        )
    return frame
