"""From the columns that a file has to `Binaries`: frames, spin coordinates, priors and their Jacobians."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from gwcensus.data.columns import Table, checked_columns, require_columns, standardised
from gwcensus.data.priors import SamplingPrior
from gwcensus.data.samples import Binaries
from gwcensus.physics import spin_prior
from gwcensus.physics.cosmology import named_cosmology
from gwcensus.physics.spins import effective_spins
from gwcensus.runtime.errors import InputError

ISOTROPIC_SPIN_DENSITY = 0.25
CARTESIAN_SPINS = tuple(f"spin_{body}{direction}" for body in "12" for direction in "xyz")
_SPIN_FORMS = (("a_1", "a_2", "cos_tilt_1", "cos_tilt_2"), ("a_1", "a_2", "tilt_1", "tilt_2"), CARTESIAN_SPINS)


def spin_columns(present: Collection[str]) -> tuple[str, ...]:
    """The best description of the spins among the columns. Part of a set of components counts as that set."""
    for form in _SPIN_FORMS:
        if all(name in present for name in form):
            return form
    partial = max(_SPIN_FORMS, key=lambda form: sum(name in present for name in form))
    if any(name in present for name in partial):
        return partial
    return tuple(name for name in ("chi_eff", "chi_p") if name in present)


def spin_components(c: Table, source: str) -> dict[str, np.ndarray]:
    """a_1, a_2, cos_tilt_1 and cos_tilt_2, from any form of the components."""
    spins: dict[str, np.ndarray] = {}
    for body in "12":
        if f"spin_{body}x" in c:
            size = np.sqrt(sum(c[f"spin_{body}{direction}"] ** 2 for direction in "xyz"))
            cosine = np.divide(c[f"spin_{body}z"], size, out=np.ones(len(size)), where=size > 0).clip(-1, 1)
        else:
            size = c[f"a_{body}"]
            cosine = c[f"cos_tilt_{body}"] if f"cos_tilt_{body}" in c else np.cos(c[f"tilt_{body}"])
        spins |= {f"a_{body}": size, f"cos_tilt_{body}": cosine}
    return checked_columns(spins, list(spins), source)


def spin_values(c: Table, mass_ratio: np.ndarray, source: str) -> tuple[np.ndarray, np.ndarray]:
    """chi_eff and chi_p, or NaN for one that the columns do not give."""
    if "a_1" in c or "spin_1x" in c:
        return effective_spins(mass_ratio, **spin_components(c, source))
    unknown = np.full(len(mass_ratio), np.nan)
    return c.get("chi_eff", unknown), c.get("chi_p", unknown)


def mass_columns(present: Collection[str], frame: str) -> tuple[str, str]:
    """The primary's mass in `frame` (a suffix, possibly empty), and the secondary's or the ratio."""
    return (
        f"mass_1{frame}",
        f"mass_2{frame}" if f"mass_2{frame}" in present and "mass_ratio" not in present else "mass_ratio",
    )


def mass_values(c: Table, names: tuple[str, str], source: str) -> tuple[np.ndarray, np.ndarray]:
    primary, second = names
    ratio = c[second] if second == "mass_ratio" else c[second] / c[primary]
    return c[primary], checked_columns({"mass_ratio": ratio}, ["mass_ratio"], source)["mass_ratio"]


@dataclass(frozen=True)
class Reduction:
    """Which columns a table's samples come from, and what they mean.

    With no `prior`, the table has gwpopulation's conventions: source-frame masses, and a column `prior`
    that is a density in the other columns used.
    """

    masses: tuple[str, str]
    detector_frame: bool
    distance: str
    spins: tuple[str, ...]
    weighted: bool
    prior: SamplingPrior | None
    cosmology: str

    @classmethod
    def plan(
        cls, present: Collection[str], source: str, prior: SamplingPrior | None, frame: str | None, cosmology: str
    ) -> "Reduction":
        """`frame` is that of a plain `mass_1`, where the format or the user settles it."""
        implied = "detector" if "mass_1_source" in present else "source" if "mass_1_detector" in present else None
        plain = implied or frame or ("source" if prior is None else None)
        by_frame = {name: f"_{name}" for name in ("source", "detector") if f"mass_1_{name}" in present}
        if "mass_1" in present and plain:
            by_frame.setdefault(plain, "")
        if not by_frame:
            require_columns(present, ["mass_1"], source)
            raise InputError(
                f'{source}: nothing says in which frame mass_1 is. Set data.mass_frame = "source" or "detector", '
                "or name the column mass_1_source or mass_1_detector."
            )
        if prior is None and "source" not in by_frame:
            raise InputError(
                f"{source}: a 'prior' column must be a density in source-frame masses, and there are none."
            )
        # What was measured is preferred, so that the redshift follows one cosmology.
        measured = (
            prior is not None
            and "luminosity_distance" in present
            and ("detector" in by_frame or "redshift" not in present)
        )
        detector = "source" not in by_frame or (measured and "detector" in by_frame)
        masses = mass_columns(present, by_frame["detector" if detector else "source"])
        plan = cls(
            masses,
            detector,
            "luminosity_distance" if measured else "redshift",
            spin_columns(present),
            "weight" in present,
            prior,
            cosmology,
        )
        require_columns(present, plan.columns, source)
        return plan

    @property
    def columns(self) -> list[str]:
        return [
            *self.masses,
            self.distance,
            *self.spins,
            *["weight"] * self.weighted,
            *["prior"] * (self.prior is None),
        ]

    @property
    def prior_description(self) -> str:
        return str(self.prior or "column")

    def __call__(self, table: Table, source: str) -> Binaries:
        c = checked_columns(table, self.columns, source)
        mass_1, q = mass_values(c, self.masses, source)
        chi_eff, chi_p = spin_values(c, q, source)
        if self.prior is None:
            redshift, density = c["redshift"], c["prior"] * (1 if self.masses[1] == "mass_ratio" else mass_1)
            density = density / (
                ISOTROPIC_SPIN_DENSITY
                if len(self.spins) > 2
                else isotropic_density(chi_eff, chi_p, q, self.spins, source)
            )
        else:
            cosmology = named_cosmology(self.cosmology)
            redshift = c["redshift"] if self.distance == "redshift" else cosmology.redshift(c[self.distance] / 1000)
            mass_1 = mass_1 / (1 + redshift) if self.detector_frame else mass_1
            density = self.prior.density(mass_1, q, redshift, cosmology)
        samples = Binaries(mass_1, q, redshift, chi_eff, chi_p, density)
        if not self.weighted:
            return samples
        samples = samples[c["weight"] > 0]
        return replace(samples, prior=samples.prior / c["weight"][c["weight"] > 0])


def isotropic_density(
    chi_eff: np.ndarray, chi_p: np.ndarray, q: np.ndarray, axes: Collection[str], source: str
) -> np.ndarray:
    """The density of isotropic spins in whichever effective spins are among `axes`."""
    if "chi_eff" in axes:
        density = (
            spin_prior.joint_density(chi_eff, chi_p, q) if "chi_p" in axes else spin_prior.chi_eff_density(chi_eff, q)
        )
    else:
        density = spin_prior.chi_p_density(chi_p, q) if "chi_p" in axes else np.ones(len(q))
    if not np.all(density > 0):
        row = np.argmin(density)
        raise InputError(
            f"{source}: a sample has chi_eff = {chi_eff[row]:g} and chi_p = {chi_p[row]:g}, where isotropic spins "
            "have no density. Use samples from a precessing analysis, or drop that row."
        )
    return density


def with_prior_column(table: Table, source: str) -> Binaries:
    """From a table in gwpopulation's conventions."""
    columns = standardised(table, source)
    return Reduction.plan(columns, source, None, None, "")(columns, source)
