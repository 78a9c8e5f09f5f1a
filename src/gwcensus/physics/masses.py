"""Mass conversions, and the fixed distributions of masses that are not axes of a grid."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import expit, ndtr

# Central values of the GWTC-3 Power Law + Peak fit (arXiv:2111.03634), on the range its injections cover.
REFERENCE_MASS_RANGE = (5.0, 100.0)
_SLOPE, _PEAK_SHARE, _PEAK_MASS, _PEAK_WIDTH = 3.4, 0.04, 34.0, 3.6
_PAIRING_SLOPE = 1.1
_TAPER_START, _TAPER_WIDTH = 5.08, 4.83


def symmetric_mass_ratio(mass_ratio: np.ndarray) -> np.ndarray:
    return mass_ratio / (1 + mass_ratio) ** 2


def ratio_of_symmetric(symmetric: np.ndarray) -> np.ndarray:
    """Invert `symmetric_mass_ratio`."""
    return (
        2 * np.minimum(symmetric, 0.25) / (1 - 2 * np.minimum(symmetric, 0.25) + np.sqrt((1 - 4 * symmetric).clip(0)))
    )


def chirp_mass(mass_1: np.ndarray, mass_ratio: np.ndarray) -> np.ndarray:
    return mass_1 * mass_ratio**0.6 / (1 + mass_ratio) ** 0.2


MASS_PARAMETERS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "mass_1": lambda mass_1, mass_ratio: mass_1 + 0 * mass_ratio,
    "mass_2": lambda mass_1, mass_ratio: mass_1 * mass_ratio,
    "mass_ratio": lambda mass_1, mass_ratio: mass_ratio + 0 * mass_1,
    "chirp_mass": chirp_mass,
}


def low_mass_taper(mass: np.ndarray) -> np.ndarray:
    """Return the LVK's smoothing factor, which rises from 0 to 1 between about 5 and 10 solar masses."""
    along = np.clip((mass - _TAPER_START) / _TAPER_WIDTH, 1e-3, 1 - 1e-3)
    return expit(1 / (1 - along) - 1 / along)


@dataclass(frozen=True)
class ReferenceMasses:
    """The fixed distributions of the primary mass and the mass ratio. The taper acts on both bodies' masses."""

    min_secondary_mass: float
    tapered: bool

    def primary_density(self, mass_1: np.ndarray) -> np.ndarray:
        """Return p(m1), which integrates to one over `REFERENCE_MASS_RANGE`."""
        density = _power_law_and_peak(mass_1)
        return density * low_mass_taper(mass_1) / _share_left_by_taper() if self.tapered else density

    def pairing_density(self, mass_1: np.ndarray, mass_ratio: np.ndarray) -> np.ndarray:
        """Return p(q | m1), which integrates to one from the lightest secondary to q = 1."""
        mass_2, allowed = mass_1 * mass_ratio, self._secondaries_below(mass_1) - self._too_light
        density = mass_1 * mass_2**_PAIRING_SLOPE * (low_mass_taper(mass_2) if self.tapered else 1)
        return density / np.where(allowed > 1e-12, allowed, np.inf)

    def pairing_quantile(self, mass_1: np.ndarray, probability: np.ndarray) -> np.ndarray:
        below = probability * self._secondaries_below(mass_1) + (1 - probability) * self._too_light
        if self.tapered:
            masses, integrals = _tapered_secondaries()
            return np.interp(below, integrals, masses) / mass_1
        return ((_PAIRING_SLOPE + 1) * below) ** (1 / (_PAIRING_SLOPE + 1)) / mass_1

    @property
    def _too_light(self) -> np.ndarray:
        return self._secondaries_below(np.array(self.min_secondary_mass))

    def _secondaries_below(self, mass: np.ndarray) -> np.ndarray:
        """Return the integral of the secondary mass's unnormalised density, up to `mass`."""
        if self.tapered:
            return np.interp(mass, *_tapered_secondaries())
        return mass ** (_PAIRING_SLOPE + 1) / (_PAIRING_SLOPE + 1)


def _power_law_and_peak(mass_1: np.ndarray) -> np.ndarray:
    low, high = REFERENCE_MASS_RANGE
    power_law = (_SLOPE - 1) * mass_1**-_SLOPE / (low ** (1 - _SLOPE) - high ** (1 - _SLOPE))
    inside = ndtr((high - _PEAK_MASS) / _PEAK_WIDTH) - ndtr((low - _PEAK_MASS) / _PEAK_WIDTH)
    peak = np.exp(-0.5 * ((mass_1 - _PEAK_MASS) / _PEAK_WIDTH) ** 2) / (np.sqrt(2 * np.pi) * _PEAK_WIDTH)
    return (1 - _PEAK_SHARE) * power_law + _PEAK_SHARE * peak / inside


@cache
def _share_left_by_taper() -> float:
    masses = np.geomspace(*REFERENCE_MASS_RANGE, 10_000)
    return float(np.trapezoid(_power_law_and_peak(masses) * low_mass_taper(masses), masses))


@cache
def _tapered_secondaries() -> tuple[np.ndarray, np.ndarray]:
    """Return some masses, and the integral of m^slope times the taper up to each."""
    masses = np.geomspace(*REFERENCE_MASS_RANGE, 10_000)
    density = masses**_PAIRING_SLOPE * low_mass_taper(masses)
    return masses, np.append(0, np.cumsum(np.diff(masses) * (density[1:] + density[:-1]) / 2))
