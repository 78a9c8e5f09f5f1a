"""Refuse a grid that reaches where no injection was drawn: nothing there says what would be detected."""

import numpy as np

from gwcensus.population.grid import MASS_AXES
from gwcensus.population.injection_sums import EXTREMES, InjectionSums
from gwcensus.population.support import Support
from gwcensus.runtime.errors import InputError

_MENDS = {
    "mass_2": "Raise model.min_secondary_mass, or narrow [grid]",
    "redshift": "Lower model.max_redshift",
}


def check_coverage(sums: InjectionSums) -> None:
    injections, support = sums.injections, sums.support
    reach, grid = _reach(support), support.grid

    def refuse(axis: str, reason: str) -> InputError:
        values = sums.extremes[axis]
        return InputError(
            f"{injections.source}: the model reaches {axis} = {reach[axis][0]:.4g} to {reach[axis][1]:.4g}, but "
            f"{reason}; found injections cover {axis} = {values.min():.4g} to {values.max():.4g}. "
            f"{_MENDS.get(axis, f'Narrow grid.{axis}')}, or use injections that cover it."
        )

    for name, limit in injections.draw_limits.items():
        side, axis = name.split("_", 1)
        if reach[axis][0] < limit * (1 - 1e-9) if side == "min" else reach[axis][1] > limit * (1 + 1e-9):
            raise refuse(axis, f"injections were drawn only {'down' if side == 'min' else 'up'} to {limit:g}")
    if not sums.found:
        raise refuse("mass_1", "no found injection lies inside it")
    for axis in (axis for axis in MASS_AXES if axis in grid.axes):
        edges = grid.edges[axis]
        allowed = np.flatnonzero(grid.marginal(support.volume, axis))
        counts = grid.marginal(sums.vt.reshape(grid.shape), axis)
        for outer in (allowed[0], allowed[-1]):
            if not counts[outer]:
                raise refuse(axis, f"its bin from {edges[outer]:.4g} to {edges[outer + 1]:.4g} has no injection")
    # The draw may also stop part-way through an outer bin, in a file that states no limit. The sign
    # is an empty strip that, at the density beside it, would hold about a hundred injections.
    for axis, end in (("mass_1", 0), ("mass_1", 1), ("mass_2", 0)):
        outermost = np.log(sums.extremes[axis][-EXTREMES:] if end else sums.extremes[axis][:EXTREMES])
        gaps = (np.log(max(reach[axis][end], 1e-9)) - outermost) * (1 if end else -1)
        if sums.rows > 10 * EXTREMES and gaps.min() > 3 * np.ptp(outermost):
            raise refuse(axis, "the injections stop short of that")


def _reach(support: Support) -> dict[str, tuple[float, float]]:
    """The range of each parameter over the allowed region."""
    primary, ratio = support.edges("mass_1"), support.edges("mass_ratio")
    secondary = support.grid.edges.get("mass_2", np.array([0, np.inf]))
    lightest = max(support.min_secondary_mass, secondary[0], primary[0] * ratio[0])
    return {
        "mass_1": (max(primary[0], lightest / ratio[-1]), primary[-1]),
        "mass_2": (lightest, min(secondary[-1], primary[-1] * ratio[-1])),
        "mass_ratio": (max(ratio[0], lightest / primary[-1]), ratio[-1]),
        "redshift": (support.edges("redshift")[0], support.edges("redshift")[-1]),
    }
