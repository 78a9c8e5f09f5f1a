"""Gauss-Legendre rules for piecewise-smooth integrands."""

import numpy as np


def piecewise_rule(breaks: np.ndarray, order: int) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and weights between sorted `breaks`, along their last axis.

    Nodes crowd towards each break, which tames the roots and logarithms found there.
    """
    nodes, weights = np.polynomial.legendre.leggauss(order)
    position, slope = (2 + 3 * nodes - nodes**3) / 4, 3 * (1 - nodes**2) / 4
    start, width = breaks[..., :-1, None], np.diff(breaks)[..., None]
    shape = (*breaks.shape[:-1], -1)
    return (start + width * position).reshape(shape), (width * slope * weights).reshape(shape)
