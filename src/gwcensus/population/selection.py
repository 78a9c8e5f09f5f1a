"""The selection function: detections expected from each bin, and their Monte Carlo error."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gwcensus.population.injection_sums import InjectionSums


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


def raw_selection(sums: InjectionSums) -> Selection:
    allowed = sums.support.volume > 0
    vt, squares = (values.reshape(allowed.shape) * allowed for values in (sums.vt, sums.vt_squares))
    return Selection(vt, squares, sums.injections.total_generated)
