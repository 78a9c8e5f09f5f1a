"""Named subpopulations, and the published numbers that a paper's preset is set beside."""

from collections.abc import Mapping
from typing import NamedTuple

from gwcensus.population.grid import Grid
from gwcensus.population.region import Box, checked_box
from gwcensus.runtime.errors import InputError


class Published(NamedTuple):
    """A rate in `where` or, with `part`, the percentage of it there: a median, and the 90% interval's offsets."""

    description: str
    where: Box
    part: Box | None
    value: tuple[float, float, float]


PUBLISHED = {
    "3d": [
        Published(
            "Cluster rate bound: 30 to 40 solar masses, in Gpc^-3 yr^-1", {"mass_1": (30, 40)}, None, (0.69, 0.23, 0.33)
        )
    ],
    "4d": [
        Published(
            "chi_eff < 0 at 8 to 15 solar masses, in %", {"mass_1": (8, 15)}, {"chi_eff": (-1, 0)}, (22.4, 11.5, 9.7)
        ),
        Published(
            "q > 0.7 above 44 solar masses, in %", {"mass_1": (44, 200)}, {"mass_ratio": (0.7, 1)}, (30.6, 21.2, 15.4)
        ),
    ],
}


def usable_subpopulations(boxes: Mapping[str, Box], grid: Grid) -> tuple[dict[str, Box], list[str]]:
    """Those that the grid can express, and why each other one is left out."""
    usable, reasons = {}, []
    for name, box in boxes.items():
        try:
            usable[name] = checked_box(box, grid)
        except InputError as error:
            reasons.append(f"Subpopulation {name} is left out: {error}")
    return usable, reasons
