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


def allowed_moment_below(
    chi_eff: np.ndarray, chi_p: np.ndarray, mass_ratio: np.ndarray, powers: tuple[int, int] = (0, 0)
) -> np.ndarray:
    """The integral of chi_eff^i chi_p^j over the allowed part of the rectangle from the origin to a point."""
    i, j = powers
    nodes, weights = np.polynomial.legendre.leggauss(12)

    def along_boundary(top: np.ndarray) -> np.ndarray:
        """Up to chi_p = sin(top), an angle in which the boundary is smooth."""
        angle, q = top[..., None] * (nodes + 1) / 2, mass_ratio[..., None]
        height, cosine = np.sin(angle), np.cos(angle)
        return (((q + cosine) / (1 + q)) ** (i + 1) * (height**j * cosine)) @ weights * top / 2

    # Below `corner`, the rectangle's whole width is allowed.
    corner, top = np.arccos(np.clip((1 + mass_ratio) * np.abs(chi_eff) - mass_ratio, 0, 1)), np.arcsin(chi_p)
    inside = np.abs(chi_eff) ** (i + 1) * np.minimum(np.sin(corner) ** (j + 1), chi_p ** (j + 1)) / (j + 1)
    beyond = np.maximum(along_boundary(top) - along_boundary(corner), 0)
    return np.sign(chi_eff) ** (i + 1) / (i + 1) * (inside + beyond)
