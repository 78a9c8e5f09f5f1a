"""From the columns that a file has to `Binaries`: frames, spin coordinates, priors and their Jacobians."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from gwcensus.data.column_names import Table, standardised
from gwcensus.data.columns import checked_columns, require_columns
from gwcensus.data.coordinates import (
    ALIGNED_SPINS,
    has_components,
    mass_columns,
    mass_name,
    mass_values,
    require_consistent_distance,
    spin_columns,
    spin_values,
)
from gwcensus.data.priors import SamplingPrior
from gwcensus.data.samples import Binaries
from gwcensus.physics import spin_prior
from gwcensus.physics.cosmology import named_cosmology
from gwcensus.runtime.errors import InputError

ISOTROPIC_SPIN_DENSITY = 0.25


@dataclass(frozen=True)
class Reduction:
    """Which columns a table's samples come from, and what they mean.

    With no `prior`, the table has gwpopulation's conventions: source-frame masses, and a column `prior`
    that is a density in the other columns used. `checked` names a column that is read only to test `distance`.
    """

    masses: tuple[str, str]
    detector_frame: bool
    distance: str
    spins: tuple[str, ...]
    weighted: bool
    prior: SamplingPrior | None
    cosmology: str
    checked: tuple[str, ...] = ()

    @classmethod
    def plan(
        cls, present: Collection[str], source: str, prior: SamplingPrior | None, frame: str | None, cosmology: str
    ) -> "Reduction":
        """`frame` is that of a plain `mass_1`, where the format or the user settles it."""
        mass = "mass_1" if prior is None else mass_name(present)
        implied = "detector" if f"{mass}_source" in present else "source" if f"{mass}_detector" in present else None
        plain = implied or frame or ("source" if prior is None else None)
        by_frame = {name: f"_{name}" for name in ("source", "detector") if f"{mass}_{name}" in present}
        if mass in present and plain:
            by_frame.setdefault(plain, "")
        if not by_frame:
            require_columns(present, [mass], source)
            raise InputError(
                f'{source}: nothing says in which frame {mass} is. Set data.mass_frame = "source" or "detector", '
                f"or name the column {mass}_source or {mass}_detector."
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
        distance, other = ("luminosity_distance", "redshift")[:: 1 if measured else -1]
        checked = (other,) if prior is not None and other in present else ()
        spins = _spins_to_use(present, prior, source)
        plan = cls(masses, detector, distance, spins, "weight" in present, prior, cosmology, checked)
        if prior is None and masses[1] == "symmetric_mass_ratio":  # the density would be in an unknown coordinate
            require_columns(present, ["mass_ratio"], source)
        require_columns(present, plan.columns, source)
        return plan

    @property
    def columns(self) -> list[str]:
        return [
            *self.masses,
            self.distance,
            *self.checked,
            *self.spins,
            *["weight"] * self.weighted,
            *["prior"] * (self.prior is None),
        ]

    @property
    def prior_description(self) -> str:
        return str(self.prior or "column")

    @property
    def assumptions(self) -> list[str]:
        """What the numbers are taken to mean."""
        frame = "detector" if self.detector_frame else "source"
        assumed = [] if self.masses[0].endswith(frame) else [f"{self.masses[0]} is in the {frame} frame"]
        if self.prior is not None:
            return [*assumed, self.prior.in_words]
        spins = ("a_1", "a_2", "cos_tilt_1", "cos_tilt_2") if has_components(self.spins) else self.spins
        assumed.append(f"prior is a density in {', '.join([*self.masses, 'redshift', *spins])}")
        return assumed + ([] if has_components(self.spins) else ["in all else, spins were drawn isotropically"])

    def __call__(self, table: Table, source: str) -> Binaries:
        c = checked_columns(table, self.columns, source)
        mass_1, q = mass_values(c, self.masses, source)
        chi_eff, chi_p = spin_values(c, q, source)
        if self.prior is None:
            redshift, density = c["redshift"], c["prior"] * (1 if self.masses[1] == "mass_ratio" else mass_1)
            density = density / self._isotropic_spin_density(c, chi_eff, chi_p, q, source)
        else:
            cosmology = named_cosmology(self.cosmology)
            require_consistent_distance(c, cosmology, source)
            redshift = c["redshift"] if self.distance == "redshift" else cosmology.redshift(c[self.distance] / 1000)
            mass_1 = mass_1 / (1 + redshift) if self.detector_frame else mass_1
            density = self.prior.density(mass_1, q, redshift, cosmology)
            if self.prior.spins == "uniform-aligned":
                density = density / self._isotropic_spin_density(c, chi_eff, chi_p, q, source)
        samples = Binaries(mass_1, q, redshift, chi_eff, chi_p, density)
        if not self.weighted:
            return samples
        samples = samples[c["weight"] > 0]
        return replace(samples, prior=samples.prior / c["weight"][c["weight"] > 0])

    def _isotropic_spin_density(
        self, c: Table, chi_eff: np.ndarray, chi_p: np.ndarray, q: np.ndarray, source: str
    ) -> np.ndarray | float:
        """The density of isotropic spins, in the coordinates that the table's spin columns stand for."""
        if has_components(self.spins):
            return ISOTROPIC_SPIN_DENSITY
        if self.spins == ALIGNED_SPINS:
            first, second = (-np.log(np.abs(c[name]).clip(1e-12, 1 - 1e-6)) / 2 for name in ALIGNED_SPINS)
            return first * second
        return isotropic_density(chi_eff, chi_p, q, self.spins, source)


def _spins_to_use(present: Collection[str], prior: SamplingPrior | None, source: str) -> tuple[str, ...]:
    spins = spin_columns(present)
    if prior is None:
        if "spin_1z" in present and not has_components(spins) and spins != ALIGNED_SPINS:
            raise InputError(
                f"{source}: 'prior' could be a density in spin_1z and spin_2z, or in {spins[0]}. Keep one."
            )
        return spins
    if prior.spins == "uniform-aligned":
        return ALIGNED_SPINS
    # Aligned analyses use two different priors, so their spins are of no use until one is named.
    return () if spins == ALIGNED_SPINS and prior.spins is None else spins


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
