"""Mass conversions, and the fixed distributions of masses that are not axes of a grid."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr

# Central values of the GWTC-3 Power Law + Peak fit (arXiv:2111.03634), on the range its injections cover.
REFERENCE_MASS_RANGE = (5.0, 100.0)
_SLOPE, _PEAK_SHARE, _PEAK_MASS, _PEAK_WIDTH = 3.4, 0.04, 34.0, 3.6
_PAIRING_SLOPE = 1.1


def symmetric_mass_ratio(mass_ratio: np.ndarray) -> np.ndarray:
    return mass_ratio / (1 + mass_ratio) ** 2


def chirp_mass(mass_1: np.ndarray, mass_ratio: np.ndarray) -> np.ndarray:
    return mass_1 * mass_ratio**0.6 / (1 + mass_ratio) ** 0.2


MASS_PARAMETERS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "mass_1": lambda mass_1, mass_ratio: mass_1 + 0 * mass_ratio,
    "mass_2": lambda mass_1, mass_ratio: mass_1 * mass_ratio,
    "mass_ratio": lambda mass_1, mass_ratio: mass_ratio + 0 * mass_1,
    "chirp_mass": chirp_mass,
}


def reference_primary_density(mass_1: np.ndarray) -> np.ndarray:
    """p(m1), which integrates to one over `REFERENCE_MASS_RANGE`."""
    low, high = REFERENCE_MASS_RANGE
    power_law = (_SLOPE - 1) * mass_1**-_SLOPE / (low ** (1 - _SLOPE) - high ** (1 - _SLOPE))
    inside = ndtr((high - _PEAK_MASS) / _PEAK_WIDTH) - ndtr((low - _PEAK_MASS) / _PEAK_WIDTH)
    peak = np.exp(-0.5 * ((mass_1 - _PEAK_MASS) / _PEAK_WIDTH) ** 2) / (np.sqrt(2 * np.pi) * _PEAK_WIDTH)
    return (1 - _PEAK_SHARE) * power_law + _PEAK_SHARE * peak / inside


def reference_pairing_density(mass_1: np.ndarray, mass_ratio: np.ndarray, min_secondary_mass: float) -> np.ndarray:
    """p(q | m1), which integrates to one from the lightest secondary to q = 1."""
    power = _PAIRING_SLOPE + 1
    allowed = 1 - (min_secondary_mass / mass_1) ** power
    return power * mass_ratio**_PAIRING_SLOPE / np.where(allowed > 0, allowed, np.inf)


def reference_pairing_quantile(mass_1: np.ndarray, probability: np.ndarray, min_secondary_mass: float) -> np.ndarray:
    power = _PAIRING_SLOPE + 1
    return (probability + (1 - probability) * (min_secondary_mass / mass_1) ** power) ** (1 / power)
