"""From rate densities to rates, through each bin's allowed volume."""

import numpy as np

from gwcensus.population.support import Support


def rate_weights(support: Support, kappa: float, redshift: float = 0.0) -> np.ndarray:
    """What multiplies each bin's rate density in the rate at `redshift`.

    Below a redshift axis, its first bin is continued along the trend.
    """
    weights, grid = support.volume * (1 + redshift) ** kappa, support.grid
    if "redshift" not in grid.axes:
        return weights
    holder = np.searchsorted(grid.edges["redshift"][1:-1], redshift, "right")
    return weights * (np.arange(grid.shape[-1]) == holder)


def total_rate(density: np.ndarray, support: Support, kappa: float) -> np.ndarray:
    """At z = 0."""
    return support.grid.marginal(density * rate_weights(support, kappa))


def marginal_rates(density: np.ndarray, support: Support, kappa: float) -> dict[str, np.ndarray]:
    """The rate in each bin of each axis at z = 0; for the redshift axis, the whole rate at each bin's centre."""
    grid, local = support.grid, density * rate_weights(support, kappa)
    marginals = {axis: grid.marginal(local, axis) for axis in grid.axes}
    if "redshift" in grid.axes:
        trend = (1 + grid.centres("redshift")) ** kappa
        marginals["redshift"] = grid.marginal(density * support.volume, "redshift") * trend
    return marginals
