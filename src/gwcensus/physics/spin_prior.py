"""Exact densities of the effective spins, for isotropic spins with uniform magnitudes.

For one spin of at most 1, the aligned part s and the in-plane magnitude r have the joint density
r / 2(r^2 + s^2). The effective spins' densities are convolutions of it, integrated here in closed form.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import spence, xlogy, zeta

from gwcensus.physics.quadrature import piecewise_rule
from gwcensus.physics.spins import precession_factor

_ORDERS = np.arange(1, 19)
_CLAUSEN_SERIES = zeta(2 * _ORDERS) / (_ORDERS * (2 * _ORDERS + 1) * (2 * np.pi) ** (2 * _ORDERS))
_TINY = 1e-150


def _clausen(angle: np.ndarray) -> np.ndarray:
    """Cl_2, to 1e-13. SciPy's complex dilogarithm would do, at twenty times the cost."""
    angle = angle - 2 * np.pi * np.rint(angle / (2 * np.pi))
    square = angle * angle
    series = np.zeros_like(square)
    for coefficient in _CLAUSEN_SERIES[::-1]:
        series += coefficient
        series *= square
    return angle * (1 + series - 0.5 * np.log(square + _TINY))


def _log_distance_integral(
    limits: np.ndarray, radius: np.ndarray, centre: np.ndarray, offset: np.ndarray | None = None
) -> np.ndarray:
    """The integral of r / (r^2 + s^2) ln((s - centre)^2 + offset^2) over s between two limits."""
    angle = np.arctan2(limits, radius)
    height = 0.0 if offset is None else offset
    far, near = centre**2 + (height + radius) ** 2, centre**2 + (height - radius) ** 2
    phase = np.arctan2(height - radius, centre) - np.arctan2(height + radius, centre) + np.pi - 2 * angle
    if offset is None:
        dilogarithm = _clausen(phase)
    else:  # Kummer's formula for Im Li_2(modulus * exp(i phase)).
        modulus = np.sqrt(near / far)
        turn = np.arctan2(modulus * np.sin(phase), 1 - modulus * np.cos(phase))
        dilogarithm = turn * np.log(modulus + _TINY)
        dilogarithm += (_clausen(2 * turn) + _clausen(2 * phase) - _clausen(2 * (turn + phase))) / 2
    antiderivative = angle * np.log(far) + dilogarithm - _clausen(np.pi - 2 * angle)
    return antiderivative[1] - antiderivative[0]


def _one_spin_sets_chi_p(
    radius: np.ndarray, other_radius: np.ndarray, centre: np.ndarray, scale: np.ndarray
) -> np.ndarray:
    """The density that one in-plane spin equals `radius` while the other is below `other_radius`.

    It is integrated over the first's aligned part s; the other's is then (centre - s) / scale.
    """
    reach = np.sqrt(np.maximum(1 - radius**2, 0))

    def limits(other_reach: np.ndarray) -> np.ndarray:
        return np.clip(np.stack([centre - other_reach, centre + other_reach]), -reach, reach)

    def constant_integral(ends: np.ndarray) -> np.ndarray:
        return 2 * np.log(scale) * (np.arctan2(ends[1], radius) - np.arctan2(ends[0], radius))

    whole = limits(scale)
    inner = limits(scale * np.sqrt(np.maximum(1 - other_radius**2, 0)))
    total = _log_distance_integral(inner, radius, centre, scale * other_radius) - constant_integral(inner)
    total -= _log_distance_integral(whole, radius, centre) - constant_integral(whole)
    return total / 8


def _in_units_of(max_spin: float, mass_ratio: ArrayLike, *spins: ArrayLike) -> tuple[np.ndarray, ...]:
    return tuple(np.broadcast_arrays(np.asarray(mass_ratio, float), *(np.divide(s, max_spin) for s in spins)))


def joint_density(chi_eff: ArrayLike, chi_p: ArrayLike, mass_ratio: ArrayLike, max_spin: float = 1.0) -> np.ndarray:
    """p(chi_eff, chi_p | q)."""
    q, chi_eff, chi_p = _in_units_of(max_spin, mass_ratio, chi_eff, chi_p)
    possible = (chi_p > 0) & (chi_p < 1)
    chi_p = np.where(possible, chi_p, 0.5)
    aligned, factor = (1 + q) * chi_eff, precession_factor(q)
    primary = _one_spin_sets_chi_p(chi_p, chi_p / factor, aligned, q) / q
    secondary = _one_spin_sets_chi_p(chi_p / factor, chi_p, aligned / q, 1 / q) / factor
    return np.where(possible, np.maximum((1 + q) * (primary + secondary), 0), 0) / max_spin**2


def chi_eff_density(chi_eff: ArrayLike, mass_ratio: ArrayLike, max_spin: float = 1.0) -> np.ndarray:
    """p(chi_eff | q)."""
    q, chi_eff = _in_units_of(max_spin, mass_ratio, chi_eff)
    aligned = np.maximum((1 + q) * np.abs(chi_eff), _TINY)
    x = np.stack([np.clip(aligned - 1, -q, q), q])  # the range of q times the secondary's aligned spin
    x_log_x, rest, ratio = xlogy(x, np.abs(x)), aligned - x, x / aligned
    above_one = 1 + np.abs(ratio)
    dilogarithm = np.where(
        ratio >= 0,
        spence(np.abs(ratio)),
        np.pi**2 / 3 - np.log(above_one) ** 2 / 2 - spence(1 - 1 / above_one),
    )
    log_rest = np.log(np.abs(rest) + _TINY)
    antiderivative = (x_log_x + rest - xlogy(aligned, aligned)) * log_rest - x_log_x + 2 * x
    antiderivative += aligned * dilogarithm + np.log(q) * rest * (log_rest - 1)
    return np.maximum((1 + q) / (4 * q) * (antiderivative[1] - antiderivative[0]), 0) / max_spin


def chi_p_density(chi_p: ArrayLike, mass_ratio: ArrayLike, max_spin: float = 1.0) -> np.ndarray:
    """p(chi_p | q)."""
    q, chi_p = _in_units_of(max_spin, mass_ratio, chi_p)
    factor = precession_factor(q)
    radii = np.clip(np.stack([chi_p, chi_p / factor]), 0, 1)
    density = np.arccos(radii)
    below = 1 - np.sqrt(1 - radii**2) + radii * density
    return (density[0] * below[1] + below[0] * density[1] / factor) / max_spin


def _aligned_share(aligned: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """For one spin, the signed probability of an aligned part between 0 and `aligned`, with r < `radius`."""
    outer = np.minimum(np.abs(aligned), 1)
    inner = np.minimum(outer, np.sqrt(1 - radius**2))
    share = xlogy(inner, radius**2 + inner**2) + 2 * radius * np.arctan2(inner, radius)
    return np.sign(aligned) * (share - 2 * xlogy(outer, outer) + 2 * (outer - inner)) / 4


def probability_below(chi_eff: np.ndarray, chi_p: np.ndarray, mass_ratio: np.ndarray) -> np.ndarray:
    """The probability of the rectangle from the origin to (chi_eff, chi_p), with the sign of chi_eff."""
    chi_eff, chi_p, q = (a[..., None] for a in np.broadcast_arrays(chi_eff, chi_p, mass_ratio))
    aligned, radius_2 = (1 + q) * chi_eff, np.minimum(chi_p / precession_factor(q), 1)
    reach_1, reach_2 = np.sqrt(1 - chi_p**2), np.sqrt(1 - radius_2**2)
    kinks = [(aligned - s) / q for s in (0, 1, -1, reach_1, -reach_1)]
    kinks += [reach_2, -reach_2, *(np.full_like(q, s) for s in (0, 1, -1))]
    aligned_2, weights = piecewise_rule(np.sort(np.clip(np.concatenate(kinks, axis=-1), -1, 1)), 20)
    square = aligned_2**2 + _TINY
    density_2 = np.log(np.minimum(radius_2**2 + square, 1) / square) / 4
    return (weights * density_2 * _aligned_share(aligned - q * aligned_2, chi_p)).sum(axis=-1)
