"""The binned likelihood, its Monte Carlo variance and the penalty on that, in JAX.

Arrays over bins are single precision, and sums over events double.
"""

from collections.abc import Mapping
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gwcensus.config.schema import ModelConfig
from gwcensus.population.binned import BinnedCatalogue
from gwcensus.population.event_sums import EventTiles
from gwcensus.population.selection import CoefficientError
from gwcensus.population.variance import event_variances, injection_variance

_EVENT_STEP = 256
_WALL_START, _WALL_STIFFNESS = 2.0, 100.0
_LEAST_LOG10_EVENT_SAMPLES = 0.6


class Likelihood(NamedTuple):
    tiles: EventTiles
    inverse_samples: Array
    vt: Array
    selection_error: Array | CoefficientError
    inverse_generated: Array
    events: Array
    by_kappa: "KappaTables | None" = None

    @classmethod
    def build(cls, catalogue: BinnedCatalogue, dtype: type = np.float32, rounded: bool = False) -> Self:
        """`rounded` pads the arrays to one of a few sizes, so that similar catalogues share a compilation."""
        events, selection = catalogue.usable_events(), catalogue.selection
        count = len(events.names)
        arrays: tuple = (
            EventTiles.build(events, dtype, rounded),
            np.pad(events.inverse_samples, (0, -count % _EVENT_STEP * rounded)),
            selection.vt.ravel().astype(dtype),
            jax.tree.map(lambda values: values.astype(dtype), selection.error),
            np.asarray(1 / selection.total_generated),
            np.asarray(float(count)),
        )
        by_kappa = KappaTables.build(catalogue.by_kappa, dtype, rounded) if catalogue.by_kappa else None
        return cls(*jax.device_put(arrays))._replace(by_kappa=by_kappa)


class KappaTables(NamedTuple):
    """What depends on kappa, at some values of it. Logs of sums are smooth in kappa, so a polynomial joins them."""

    kappas: Array
    log_scale: Array
    tables: tuple

    @classmethod
    def build(cls, by_kappa: Mapping[float, BinnedCatalogue], dtype: type, rounded: bool) -> Self:
        built = [Likelihood.build(catalogue, dtype, rounded) for catalogue in by_kappa.values()]
        tables = [(own.tiles.weights, own.tiles.squares, own.vt, own.selection_error) for own in built]
        log_scale = np.array([catalogue.events.log_scale for catalogue in by_kappa.values()])
        return cls(jnp.array(list(by_kappa)), jnp.array(log_scale), jax.tree.map(lambda *own: jnp.stack(own), *tables))

    def shares(self, kappa: Array) -> Array:
        """Lagrange's weights."""
        own = jnp.eye(len(self.kappas), dtype=bool)
        return jnp.where(own, 1, (kappa - self.kappas) / (self.kappas[:, None] - self.kappas + own)).prod(axis=1)


class Terms(NamedTuple):
    """ln L = log_events - expected. The variances do not depend on the scale of the rate."""

    log_events: Array
    expected: Array
    event_variances: Array
    injection_variance: Array

    @property
    def variance(self) -> Array:
        return self.event_variances.sum() + self.injection_variance


def likelihood_terms(data: Likelihood, rate: Array, kappa: Array | None = None) -> Terms:
    """From the rate density of every bin, as a flat vector."""
    if data.by_kappa is not None and kappa is not None:

        def at_one_kappa(tables: tuple) -> Terms:
            weights, squares, vt, error = tables
            tiles = data.tiles._replace(weights=weights, squares=squares)
            return likelihood_terms(data._replace(tiles=tiles, vt=vt, selection_error=error), rate)

        # A loop, because the gradient of a batched sum is many times slower.
        each, shares = jax.lax.map(at_one_kappa, data.by_kappa.tables), data.by_kappa.shares(kappa)
        log_events, expected = (
            shares @ (each.log_events + data.by_kappa.log_scale),
            jnp.exp(shares @ jnp.log(each.expected)),
        )
        return Terms(log_events, expected, shares @ each.event_variances, shares @ each.injection_variance)

    sums, squares = data.tiles.sums(rate, len(data.inverse_samples))
    sums = jnp.where(jnp.arange(len(sums)) < data.events, sums, 1)  # padding adds nothing
    return Terms(
        jnp.log(sums).sum(),
        (rate * data.vt).sum().astype(float),
        event_variances(sums, squares, data.inverse_samples),
        injection_variance(rate, data.vt, data.selection_error, data.events, data.inverse_generated),
    )


def log_penalty(terms: Terms, events: Array, model: ModelConfig) -> Array:
    """What is taken from ln L where its Monte Carlo estimate is too noisy."""

    def log(value: Array) -> Array:
        return jnp.log(jnp.maximum(value, 1e-12))

    if not model.penalised:
        return jnp.zeros(())
    if model.penalty == "n_eff":
        injections = jnp.log(events / 2) - log(terms.injection_variance)  # ln(N_eff / 2 events)
        worst_event = log(-log(terms.event_variances.max()) / np.log(10) / _LEAST_LOG10_EVENT_SAMPLES)
        return jax.nn.softplus(-model.penalty_exponent * jnp.stack([injections, worst_event])).sum()
    if model.penalty == "event-variance":
        return jax.nn.softplus(model.penalty_exponent / 2 * log(terms.event_variances.sum() / model.max_variance))
    excess = log(terms.variance / model.max_variance)
    # The papers' term grows only as ln V, so a chain can pay it and fit the noise. The wall stops that.
    wall = _WALL_STIFFNESS * jnp.maximum(excess - np.log(_WALL_START), 0) ** 2
    return jax.nn.softplus(model.penalty_exponent / 2 * excess) + wall
