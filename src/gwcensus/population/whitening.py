"""The change of variables that makes the field's posterior close to a unit normal (docs/method.md).

The field is amplitude * (L_1 x L_2 x ...) z, with z a unit normal under the prior. The sampler moves e:

1. z = e + G' v, the surrogate's posterior at the present hyperparameters, with G its observation matrix.
2. The coefficients that tilt whole slices of the first axis are then sheared, because the data fix the log
   of a slice's summed rate, while the surrogate fixes the average of its log.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.lax import optimization_barrier
from jax.scipy.linalg import solve_triangular

from gwcensus.population.kronecker import kronecker_product, row_products
from gwcensus.population.surrogate import Surrogate


class Field(NamedTuple):
    """`log_weight` is ln(prior density of z * Jacobian) + |e|^2 / 2."""

    values: Array
    coefficients: Array
    log_weight: Array


class Whitening:
    """The map at one value of the hyperparameters. Vectors over bins are flat, in `dtype`."""

    def __init__(self, surrogate: Surrogate, factors: list[Array], amplitude: Array, dtype: jnp.dtype) -> None:
        self._surrogate, self._dtype = surrogate, dtype
        self._factors = [amplitude * factors[0], *factors[1:]]
        self._rows = [a @ factor for a, factor in zip(surrogate.averages, self._factors, strict=True)]
        half, ones = (len(factors) + 1) // 2, jnp.ones(len(surrogate.contrast), dtype)
        self._left, self._right = row_products(self._rows[:half], ones), row_products(self._rows[half:], ones)
        self._gram = surrogate.contrast @ math.prod(r @ r.T for r in self._rows) @ surrogate.contrast.T
        self._identity = jnp.eye(len(ones))
        self._root = jnp.linalg.cholesky(self._identity + self._gram)
        self._centre = self._unsolve(solve_triangular(self._root, surrogate.observed, lower=True))

    def _unsolve(self, vector: Array) -> Array:
        return solve_triangular(self._root, vector, lower=True, trans="T")

    def _observe(self, vector: Array) -> Array:
        """G @ vector."""
        averages = (self._left @ vector.reshape(self._left.shape[1], -1) * self._right).sum(axis=1)
        return self._surrogate.contrast @ averages

    def _spread(self, vector: Array) -> Array:
        """G' @ vector."""
        weights = (self._surrogate.contrast.T @ vector).astype(self._dtype)
        return ((self._left * weights[:, None]).T @ self._right).ravel()

    def _slice_coefficients(self, coefficients: Array) -> Array:
        """Those of every first-axis mode times the smoothest mode of each other axis."""
        return coefficients.reshape(len(self._factors[0]), -1)[:, 0].astype(float)

    def _add_to_slices(self, coefficients: Array, shift: Array) -> Array:
        return coefficients.reshape(len(shift), -1).at[:, 0].add(shift.astype(self._dtype)).ravel()

    def _shear(self, coefficients: Array) -> tuple[Array, Array]:
        """The shift of the slice coefficients, which does not depend on them, and the shifted field."""
        surrogate, leading = self._surrogate, self._factors[0]
        profile = row_products([factor[None, :, 0] for factor in self._factors[1:]], jnp.ones(1, self._dtype))
        field = kronecker_product(self._factors, coefficients).reshape(len(leading), -1)
        weights = surrogate.contrast.T @ self._centre * math.prod(rows[:, 0] for rows in self._rows[1:])
        to_centre = leading @ (self._rows[0].T @ weights - self._slice_coefficients(coefficients))

        def tilted(heights: Array) -> Array:
            # Without the barrier, XLA recomputes these small vectors in every bin.
            heights, shape = optimization_barrier((heights.astype(self._dtype), profile))
            return field + heights[:, None] * shape

        centred = tilted(to_centre)
        summed = (surrogate.exposure * jnp.exp(centred)).sum(axis=1)
        gap = jnp.log(summed) - (surrogate.shares * centred).sum(axis=1)

        response, counts = (
            (surrogate.shares * profile).sum(axis=1, keepdims=True) * leading,
            surrogate.detections,
        )
        pull = response.T @ (jnp.diag(counts) - jnp.outer(counts, counts) / counts.sum())
        root = jnp.linalg.cholesky(pull @ response + jnp.eye(len(leading)))
        shift = -solve_triangular(root, solve_triangular(root, pull @ gap, lower=True), lower=True, trans="T")
        return shift, tilted(leading @ shift).ravel()

    def field(self, white: Array) -> Field:
        seen = self._observe(white)
        v = self._centre - self._unsolve(solve_triangular(self._root + self._identity, seen, lower=True))
        unsheared = white + self._spread(v)
        shift, values = self._shear(unsheared)
        # |z|^2 - |e|^2, from the small matrices alone.
        growth = v @ (2 * seen + self._gram @ v) + shift @ (2 * self._slice_coefficients(unsheared) + shift)
        log_jacobian = -jnp.log(jnp.diag(self._root)).sum()
        return Field(values, self._add_to_slices(unsheared, shift), log_jacobian - growth / 2)

    def white(self, coefficients: Array) -> Array:
        """The inverse map."""
        shift, _ = self._shear(coefficients)
        centred = self._add_to_slices(coefficients, -shift) - self._spread(self._centre)
        root = self._root + self._identity
        return centred + self._spread(solve_triangular(root, self._observe(centred), lower=True, trans="T"))
