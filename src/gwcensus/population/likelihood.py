"""The binned likelihood, its Monte Carlo variance and the penalty on that, in JAX.

Arrays over bins are single precision, and sums over events double.
"""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gwcensus.config.schema import ModelConfig
from gwcensus.population.binned import BinnedCatalogue
from gwcensus.population.selection import CoefficientError
from gwcensus.population.variance import event_variances, injection_variance

_CHUNK = 64
_WALL_START, _WALL_STIFFNESS = 2.0, 100.0
_LEAST_LOG10_EVENT_SAMPLES = 0.6


class Likelihood(NamedTuple):
    """Each event's bins fill whole rows of `_CHUNK` entries, so that summing them is mostly dense work."""

    bins: Array
    weights: Array
    squares: Array
    event_of_row: Array
    inverse_samples: Array
    vt: Array
    selection_error: Array | CoefficientError
    inverse_generated: Array

    @classmethod
    def build(cls, catalogue: BinnedCatalogue, dtype: type = np.float32) -> Self:
        events, selection = catalogue.usable_events(), catalogue.selection
        starts, lengths = events.sums.indptr[:-1], np.diff(events.sums.indptr)
        rows = -(-lengths // _CHUNK)
        place = np.arange(events.sums.nnz) + np.repeat(_CHUNK * (np.cumsum(rows) - rows) - starts, lengths)

        def padded(values: np.ndarray, kind: type) -> np.ndarray:
            table = np.zeros((rows.sum(), _CHUNK), kind)
            table.flat[place] = values
            return table

        arrays: tuple = (
            padded(events.sums.indices, np.int32),
            padded(events.sums.data, dtype),
            padded(events.squares.data, dtype),
            np.repeat(np.arange(len(rows), dtype=np.int32), rows),
            events.inverse_samples,
            selection.vt.ravel().astype(dtype),
            jax.tree.map(lambda values: values.astype(dtype), selection.error),
            np.asarray(1 / selection.total_generated),
        )
        return cls(*jax.device_put(arrays))

    @property
    def events(self) -> int:
        return len(self.inverse_samples)


class Terms(NamedTuple):
    """ln L = log_events - expected. The variances do not depend on the scale of the rate."""

    log_events: Array
    expected: Array
    event_variances: Array
    injection_variance: Array

    @property
    def variance(self) -> Array:
        return self.event_variances.sum() + self.injection_variance


def likelihood_terms(data: Likelihood, rate: Array) -> Terms:
    """From the rate density of every bin, as a flat vector."""

    def per_event(products: Array) -> Array:
        rows = products.sum(axis=1)
        return jax.ops.segment_sum(rows, data.event_of_row, data.events, indices_are_sorted=True).astype(float)

    touched = rate.at[data.bins].get(mode="promise_in_bounds", wrap_negative_indices=False)
    sums, squares = per_event(touched * data.weights), per_event(touched**2 * data.squares)
    return Terms(
        jnp.log(sums).sum(),
        (rate * data.vt).sum().astype(float),
        event_variances(sums, squares, data.inverse_samples),
        injection_variance(rate, data.vt, data.selection_error, data.events, data.inverse_generated),
    )


def log_penalty(terms: Terms, model: ModelConfig) -> Array:
    """What is taken from ln L where its Monte Carlo estimate is too noisy."""

    def log(value: Array) -> Array:
        return jnp.log(jnp.maximum(value, 1e-12))

    if not model.penalised:
        return jnp.zeros(())
    if model.penalty == "n_eff":
        events = len(terms.event_variances)
        injections = np.log(events / 2) - log(terms.injection_variance)  # ln(N_eff / 2 events)
        worst_event = log(-log(terms.event_variances.max()) / np.log(10) / _LEAST_LOG10_EVENT_SAMPLES)
        return jax.nn.softplus(-model.penalty_exponent * jnp.stack([injections, worst_event])).sum()
    excess = log(terms.variance / model.max_variance)
    # The papers' term grows only as ln V, so a chain can pay it and fit the noise. The wall stops that.
    wall = _WALL_STIFFNESS * jnp.maximum(excess - np.log(_WALL_START), 0) ** 2
    return jax.nn.softplus(model.penalty_exponent / 2 * excess) + wall
