"""The Gaussian-process prior on the log rate: a product kernel on bin centres, and its hyperpriors.

Hyperparameters travel as one vector: ln(amplitude), then ln(length scale) for each axis.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from gwcensus.config.schema import PriorConfig
from gwcensus.population.grid import Grid
from gwcensus.runtime.errors import InputError, suggest

Array = Any
"""A NumPy or a JAX array."""

JITTER = 1e-6
# That of three even bins. Two bins have one separation, which would give a prior of no width.
_NARROWEST_LOG_LENGTH_PRIOR = np.log(2) / 4


def correlation(kernel: str, separation: Array, log_length: Array) -> Array:
    """One axis's kernel matrix, in whichever array library `log_length` is from."""
    xp = log_length.__array_namespace__()
    distance = separation * xp.exp(-log_length)
    if kernel == "squared-exponential":
        matrix = xp.exp(-0.5 * distance**2)
    elif kernel == "matern32":
        matrix = (1 + 3**0.5 * distance) * xp.exp(-(3**0.5) * distance)
    else:
        matrix = (1 + 5**0.5 * distance + 5 / 3 * distance**2) * xp.exp(-(5**0.5) * distance)
    return matrix + JITTER * np.eye(len(separation))


class Prior(NamedTuple):
    """`modes` holds, per axis, a fixed orthonormal basis that runs from smooth to rough."""

    separations: tuple[Array, ...]
    modes: tuple[Array, ...]
    log_length_location: Array
    log_length_scale: Array
    amplitude_scale: Array
    mean_location: Array
    mean_scale: Array
    mean_bounds: Array

    @classmethod
    def build(cls, grid: Grid, config: PriorConfig, kernel: str, stated: Mapping[str, np.ndarray] = {}) -> Self:
        """`stated` gives the mean and width of ln(length scale) for axes that the configuration leaves open."""
        for axis in config.length_scale.keys() - grid.axes:
            raise InputError(f"prior.length_scale.{axis}: not an axis of the grid. {suggest(axis, grid.axes)}")
        chosen = {**stated, **{a: (np.log(p.median), p.log_sd) for a, p in config.length_scale.items()}}
        location, scale = np.array([chosen.get(a, _default_log_length(grid.centres(a))) for a in grid.axes]).T
        separations = tuple(np.abs(np.subtract.outer(grid.centres(a), grid.centres(a))) for a in grid.axes)
        modes = tuple(
            np.linalg.eigh(correlation(kernel, separation, np.asarray(log_length - 0.7)))[1][:, ::-1].copy()
            for separation, log_length in zip(separations, location, strict=True)
        )
        scalars = config.amplitude_scale, config.mean_location, config.mean_scale, config.mean_bounds
        return cls(separations, modes, location, scale, *map(np.asarray, scalars))

    def correlations(self, kernel: str, hyperparameters: Array) -> list[Array]:
        return [correlation(kernel, s, hyperparameters[1 + i, ...]) for i, s in enumerate(self.separations)]

    def factors(self, kernel: str, hyperparameters: Array) -> list[Array]:
        """Per axis, an L with L L' = K exactly, whose columns change smoothly with the length scale."""
        cholesky = hyperparameters.__array_namespace__().linalg.cholesky
        pairs = zip(self.modes, self.correlations(kernel, hyperparameters), strict=True)
        return [modes @ cholesky(modes.T @ matrix @ modes) for modes, matrix in pairs]

    def log_density(self, mean: Array, hyperparameters: Array) -> Array:
        """Of the mean and the hyperparameter vector, up to a constant and without the mean's bounds."""
        amplitude = hyperparameters.__array_namespace__().exp(hyperparameters[0])
        lengths = (hyperparameters[1:] - self.log_length_location) / self.log_length_scale
        squares = ((mean - self.mean_location) / self.mean_scale) ** 2 + (amplitude / self.amplitude_scale) ** 2
        return hyperparameters[0] - 0.5 * (squares + lengths @ lengths)

    def beyond_bounds(self, mean: Array) -> Array:
        """How far the mean is outside its bounds."""
        return (self.mean_bounds[0] - mean).clip(min=0) + (mean - self.mean_bounds[1]).clip(min=0)


def _default_log_length(centres: np.ndarray) -> tuple[float, float]:
    """The nearest and the furthest separations lie at -2 and +2 standard deviations."""
    if len(centres) == 1:
        return 0.0, 1.0
    nearest, furthest = np.log(np.diff(centres).min()), np.log(np.ptp(centres))
    return (nearest + furthest) / 2, max((furthest - nearest) / 4, _NARROWEST_LOG_LENGTH_PRIOR)
