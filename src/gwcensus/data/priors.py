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
MassPrior = Literal["components", "chirp-mass-ratio", "source-components"]
SpinPrior = Literal["isotropic", "uniform-aligned"]

_COSMOLOGICAL: dict[str, DistancePrior] = {
    "UniformSourceFrame": "source-frame",
    "UniformComovingVolume": "comoving-volume",
}
_HUBBLE_CONSTANTS = {67.9: "Planck15_LAL", 67.74: "Planck15", 67.66: "Planck18"}
_FLAT_IN = {
    "components": "detector-frame component masses",
    "chirp-mass-ratio": "detector-frame chirp mass and mass ratio",
    "source-components": "source-frame component masses",
}
# The kind and the range of each spin's prior, if spins are isotropic with uniform magnitudes.
_ISOTROPIC = {"a_#": ("Uniform", 0, 1), "tilt_#": ("Sine", 0, np.pi), "cos_tilt_#": ("Uniform", -1, 1)}
_RANGE_TOLERANCE = 0.05
_NUMBER = r"(?:np\.\w+\()?([-+]?\.?\d[\d.]*(?:e[-+]?\d+)?)\)?"
_AS_A_TABLE = "Give the samples as a table with a 'prior' column."


@dataclass(frozen=True)
class SamplingPrior:
    """If `spins` is None, nobody has said what their prior is, and it is taken to be the usual, isotropic one."""

    distance: DistancePrior
    masses: MassPrior = "components"
    cosmology: str = DEFAULT_COSMOLOGY
    spins: SpinPrior | None = None

    def __str__(self) -> str:
        cosmology = f" ({self.cosmology})" if self.cosmology != DEFAULT_COSMOLOGY else ""
        unusual = [name for name in (self.masses, self.spins) if name not in ("components", "isotropic", None)]
        return ", ".join([self.distance + cosmology, *map(str, unusual)])

    @property
    def in_words(self) -> str:
        spins = (
            "flat in aligned spins" if self.spins == "uniform-aligned" else "isotropic in spin, with magnitudes up to 1"
        )
        return f"the prior was flat in {_FLAT_IN[self.masses]}, {self.distance} in distance, and {spins}"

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
        if self.masses == "chirp-mass-ratio":
            per_mass = chirp_mass(np.ones(1), mass_ratio)
        else:
            per_mass = mass_1 * (1 + redshift) if self.masses == "components" else mass_1 / (1 + redshift)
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
        kind, mend = self._kind(name), _AS_A_TABLE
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
            next(iter(sampled)), f"State mass_prior for this event under [data.overrides]. {_AS_A_TABLE}"
        )

    def spins(self) -> SpinPrior | None:
        """Return the prior on the spins, if one is recorded. Refuse one of another shape, or that leaves spins out."""
        found: set[SpinPrior] = set()
        for body in "12":
            for pattern, (kind, low, high) in _ISOTROPIC.items():
                if self._has_prior(pattern.replace("#", body), [kind], low, high):
                    found.add("isotropic")
            # Bilby's AlignedSpin is what isotropic spins give along the orbit. Its first range is the magnitude's.
            name = f"chi_{body}"
            projected = self._kind(name) == "AlignedSpin" and "Uniform" in self._texts[name]
            if self._has_prior(name, ["AlignedSpin" if projected else "Uniform"], 0 if projected else -1, 1):
                found.add("isotropic" if projected else "uniform-aligned")
        self._has_prior("chi_eff", [], -1, 1)
        self._has_prior("chi_p", [], 0, 1)
        if len(found) > 1:
            raise self._unknown("chi_1", f"The two spins have priors of different kinds. {_AS_A_TABLE}")
        return found.pop() if found else None

    def _has_prior(self, parameter: str, kinds: list[str], low: float, high: float) -> bool:
        """Whether a spin parameter was sampled. Refuse a prior of another kind, or any limit inside the range."""
        if (kind := self._kind(parameter)) is None:
            return False
        if kind not in (*kinds, "Constraint"):
            raise self._unknown(parameter, f"Spins must be isotropic with uniform magnitudes. {_AS_A_TABLE}")
        text, slack = self._texts[parameter], _RANGE_TOLERANCE * (high - low)
        by_place = re.search(rf"\w\(\s*{_NUMBER}\s*,\s*{_NUMBER}", text)
        limits = [*by_place.groups()] if by_place else [str(low), str(high)]
        for end, argument in enumerate(("minimum", "maximum")):
            if by_name := re.search(rf"""{argument}['"]?\s*[=:]\s*{_NUMBER}""", text):
                limits[end] = by_name[1]
        if float(limits[0]) > low + slack or float(limits[1]) < high - slack:
            raise InputError(
                f"{self._source}: the prior on {parameter} runs only from {limits[0]} to {limits[1]}, so the samples "
                f"say nothing about the rest of {low:g} to {high:.3g}. Use an analysis with the full spin prior."
            )
        return kind != "Constraint"
