"""The prior that posterior samples were drawn under: what files record of it, and its density."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gwcensus.physics.cosmology import DEFAULT_COSMOLOGY, Cosmology, named_cosmology
from gwcensus.physics.masses import chirp_mass
from gwcensus.runtime.errors import InputError

DistancePrior = Literal["euclidean", "source-frame", "comoving-volume"]
MassPrior = Literal["components", "chirp-mass-ratio"]

_COSMOLOGICAL: dict[str, DistancePrior] = {
    "UniformSourceFrame": "source-frame",
    "UniformComovingVolume": "comoving-volume",
}
_HUBBLE_CONSTANTS = {67.9: "Planck15_LAL", 67.74: "Planck15", 67.66: "Planck18"}


@dataclass(frozen=True)
class SamplingPrior:
    """Flat in detector-frame masses, with isotropic spins of uniform magnitude."""

    distance: DistancePrior
    masses: MassPrior = "components"
    cosmology: str = DEFAULT_COSMOLOGY

    def __str__(self) -> str:
        cosmology = f" ({self.cosmology})" if self.cosmology != DEFAULT_COSMOLOGY else ""
        return self.distance + cosmology + (", chirp-mass-ratio" if self.masses != "components" else "")

    def density(
        self, mass_1: np.ndarray, mass_ratio: np.ndarray, redshift: np.ndarray, cosmology: Cosmology
    ) -> np.ndarray:
        """In source-frame (mass_1, mass_ratio, redshift) of `cosmology`, up to a constant."""
        distance = cosmology.luminosity_distance(redshift)
        if self.distance == "euclidean":
            per_distance = distance**2
        else:
            own = named_cosmology(self.cosmology)
            z = redshift if own is cosmology else own.redshift(distance)
            per_distance = own.mergers_per_redshift(
                z, int(self.distance == "comoving-volume")
            ) / own.luminosity_distance_slope(z)
        per_mass = mass_1 * (1 + redshift) if self.masses == "components" else chirp_mass(np.ones(1), mass_ratio)
        return per_mass * (1 + redshift) * per_distance * cosmology.luminosity_distance_slope(redshift)


class RecordedPriors:
    """Bilby's descriptions of priors, by parameter. They look like Python, and are only ever matched as text."""

    def __init__(self, texts: Mapping[str, str], source: str) -> None:
        self._texts, self._source = texts, source

    def _kind(self, parameter: str) -> str | None:
        match = re.match(r"[\w.]*?(\w+)\(", self._texts.get(parameter, "").strip())
        return match[1] if match else self._texts.get(parameter)

    def _number(self, parameter: str, argument: str) -> float | None:
        """The first number after an argument's name, whatever wraps it."""
        match = re.search(rf"\b{argument}\b\D*?(-?\d+(?:\.\d+)?)", self._texts[parameter].replace("float64", ""))
        return float(match[1]) if match else None

    def _unknown(self, parameter: str, mend: str) -> InputError:
        recorded = self._texts.get(parameter, "absent")[:120]
        return InputError(f"{self._source}: the prior on {parameter} is {recorded!r}, which is not supported. {mend}")

    def distance(self) -> tuple[DistancePrior, str] | None:
        name = "luminosity_distance"
        kind, mend = self._kind(name), "Give the samples as a table with a 'prior' column."
        if kind is None:
            return None
        if kind == "PowerLaw" and self._number(name, "alpha") == 2:
            return "euclidean", DEFAULT_COSMOLOGY
        if kind not in _COSMOLOGICAL:
            raise self._unknown(name, mend)
        named = re.search(r"Planck15_LAL|Planck15|Planck18", self._texts[name])
        cosmology = _HUBBLE_CONSTANTS.get(round(self._number(name, "H0") or 0, 2), named[0] if named else None)
        if cosmology is None:
            raise self._unknown(name, f"Its cosmology is none of {', '.join(_HUBBLE_CONSTANTS.values())}. {mend}")
        return _COSMOLOGICAL[kind], cosmology

    def masses(self) -> MassPrior | None:
        sampled = {
            p: k
            for p in ("chirp_mass", "mass_ratio", "mass_1", "mass_2")
            if (k := self._kind(p)) not in (None, "Constraint")
        }
        if not sampled:
            return None
        if sampled == {"chirp_mass": "Uniform", "mass_ratio": "Uniform"}:
            return "chirp-mass-ratio"
        flat = {"chirp_mass": "UniformInComponentsChirpMass", "mass_ratio": "UniformInComponentsMassRatio"}
        if sampled in (flat, {"mass_1": "Uniform", "mass_2": "Uniform"}):
            return "components"
        raise self._unknown(
            next(iter(sampled)), "Set mass_prior for this event, or give a table with a 'prior' column."
        )

    def check_spins(self) -> None:
        expected = {"a_#": "Uniform", "tilt_#": "Sine", "cos_tilt_#": "Uniform", "chi_#": None}
        for name, kind in ((name.replace("#", body), kind) for name, kind in expected.items() for body in "12"):
            if self._kind(name) not in (None, "Constraint", kind):
                raise self._unknown(
                    name, "Spins must be isotropic with uniform magnitudes, or come with a 'prior' column."
                )
