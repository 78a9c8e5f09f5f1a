"""Effective spins, and the part of their plane that two black holes can reach."""

import numpy as np


def precession_factor(mass_ratio: np.ndarray) -> np.ndarray:
    """The weight of the secondary's in-plane spin in chi_p."""
    return mass_ratio * (3 + 4 * mass_ratio) / (4 + 3 * mass_ratio)


def effective_spins(
    mass_ratio: np.ndarray, a_1: np.ndarray, a_2: np.ndarray, cos_tilt_1: np.ndarray, cos_tilt_2: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """chi_eff and chi_p."""
    chi_eff = (a_1 * cos_tilt_1 + mass_ratio * a_2 * cos_tilt_2) / (1 + mass_ratio)
    in_plane_1, in_plane_2 = a_1 * np.sqrt(1 - cos_tilt_1**2), a_2 * np.sqrt(1 - cos_tilt_2**2)
    return chi_eff, np.maximum(in_plane_1, precession_factor(mass_ratio) * in_plane_2)


def largest_chi_eff(chi_p: np.ndarray, mass_ratio: np.ndarray) -> np.ndarray:
    """The bound on |chi_eff| for spin magnitudes up to 1."""
    return (mass_ratio + np.sqrt(1 - chi_p**2)) / (1 + mass_ratio)


def allowed_area_below(chi_eff: np.ndarray, chi_p: np.ndarray, mass_ratio: np.ndarray) -> np.ndarray:
    """The allowed area of the rectangle from the origin to (chi_eff, chi_p), with the sign of chi_eff."""

    def under_circle(x: np.ndarray) -> np.ndarray:
        return (x * np.sqrt(1 - x**2) + np.arcsin(x)) / 2

    # Below this chi_p the whole width of the rectangle is allowed.
    aligned = np.clip((1 + mass_ratio) * np.abs(chi_eff) - mass_ratio, 0, 1)
    corner = np.minimum(np.sqrt(1 - aligned**2), chi_p)
    beyond = (mass_ratio * (chi_p - corner) + under_circle(chi_p) - under_circle(corner)) / (1 + mass_ratio)
    return chi_eff * corner + np.sign(chi_eff) * beyond
