"""The selection function: detections expected from each bin, and their Monte Carlo error."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gwcensus.config.schema import ModelConfig
from gwcensus.data.samples import Binaries, Injections
from gwcensus.population.support import Support
from gwcensus.population.weights import bin_index, flat_weights
from gwcensus.runtime.machine import map_threads

_BLOCK = 16384  # short enough that NumPy's temporaries stay in the processor's cache


class CoefficientError(NamedTuple):
    """The error of a smooth selection function, through the covariance of its coefficients.

    With d the detections per bin as a (mass cell, other axes) matrix, the variance of their sum is
    |root @ (mass_basis.T @ d @ other_basis).ravel()|^2.
    """

    mass_basis: np.ndarray
    other_basis: np.ndarray
    root: np.ndarray


@dataclass(frozen=True)
class FitTest:
    """The chi-square test of a smooth selection function against the injections."""

    coefficients: int
    chi_square: float
    degrees_of_freedom: float
    p_value: float


@dataclass(frozen=True, eq=False)
class Selection:
    """`vt` is the number of detections that a rate density of 1 gives in each bin.

    `error` is each bin's sum of squared weights if `vt` is raw. `total_generated` is infinite if unknown.
    """

    vt: np.ndarray
    error: np.ndarray | CoefficientError
    total_generated: float
    test: FitTest | None = None


def raw_selection(injections: Injections, found: Binaries, support: Support, model: ModelConfig) -> Selection:
    """Per-bin sums over `found`, the injections inside the support."""
    blocks = [found[start : start + _BLOCK] for start in range(0, len(found), _BLOCK)]
    weights = np.concatenate(map_threads(lambda b: flat_weights(b, support, model, injections.source), blocks))
    weights *= injections.analysis_time / injections.total_generated
    grid, index = support.grid, bin_index(found, support.grid)
    vt, squares = (
        np.bincount(index, w, grid.size).reshape(grid.shape) * (support.volume > 0) for w in (weights, weights**2)
    )
    return Selection(vt, squares, injections.total_generated)
