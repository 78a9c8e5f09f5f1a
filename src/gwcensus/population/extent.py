"""The smallest box around the binaries that lie within some limits on their masses and spins."""

from collections.abc import Mapping

import numpy as np

from gwcensus.physics.masses import MASS_PARAMETERS
from gwcensus.physics.spins import largest_chi_eff
from gwcensus.population.mass_cells import LEAST_MASS_RATIO, Lines, ratio_breaks

THINNEST = 1e-7
"""Limits closer than this, relative to their size, count as equal. It is the precision of `ratio_breaks`."""


def tightest_box(limits: Mapping[str, tuple[float, float]]) -> dict[str, tuple[float, float]] | None:
    """Return the range of each mass and spin, or None if no binary fits. `limits` may lack only the chirp mass."""
    if any(high - low <= 1e-12 * abs(low) for low, high in limits.values()):
        return None
    (least_chi_eff, most_chi_eff), (least_chi_p, most_chi_p) = limits["chi_eff"], limits["chi_p"]
    # A large |chi_eff| together with a large chi_p is possible only at a high mass ratio.
    aligned = max(least_chi_eff, -most_chi_eff, 0)
    least_ratio = max(
        (aligned - np.sqrt(1 - least_chi_p**2)) / (1 - aligned), limits["mass_ratio"][0], LEAST_MASS_RATIO
    )
    found = _mass_ranges({**limits, "mass_ratio": (least_ratio, limits["mass_ratio"][1])})
    if found is None:
        return None
    ratio = found["mass_ratio"][1]
    reach = float(largest_chi_eff(np.array(least_chi_p), np.array(ratio)))
    found["chi_eff"] = max(least_chi_eff, -reach), min(most_chi_eff, reach)
    found["chi_p"] = least_chi_p, min(most_chi_p, float(np.sqrt(1 - max(aligned * (1 + ratio) - ratio, 0) ** 2)))
    return {name: _snapped(ends, limits.get(name, ())) for name, ends in found.items()}


def _mass_ranges(limits: Mapping[str, tuple[float, float]]) -> dict[str, tuple[float, float]] | None:
    """At one mass ratio every limit is one on mass_1, and each extreme lies where two limits cross."""
    lines = [Lines(name, np.array(limits[name])) for name in MASS_PARAMETERS if name in limits]
    if limits["mass_ratio"][0] >= limits["mass_ratio"][1]:
        return None
    ratio = np.unique(ratio_breaks(lines).clip(*limits["mass_ratio"]))
    ratio = np.append(ratio, (ratio[1:] + ratio[:-1]) / 2)
    on_mass_1 = np.array(
        [
            edges[:, None] / MASS_PARAMETERS[name](np.ones(len(ratio)), ratio)
            for name, edges in lines
            if name != "mass_ratio"
        ]
    )
    lightest, heaviest = on_mass_1[:, 0].max(axis=0), on_mass_1[:, 1].min(axis=0)
    if not (heaviest > lightest * (1 + THINNEST)).any():
        return None
    possible = heaviest > lightest * (1 - THINNEST)
    return {
        name: (float(value(lightest, ratio)[possible].min()), float(value(heaviest, ratio)[possible].max()))
        for name, value in MASS_PARAMETERS.items()
    }


def _snapped(ends: tuple[float, float], stated: tuple[float, ...]) -> tuple[float, float]:
    """Give back a stated limit exactly, where rounding alone has moved it."""
    low, high = (next((limit for limit in stated if abs(limit - end) <= THINNEST * abs(end)), end) for end in ends)
    return low, high
