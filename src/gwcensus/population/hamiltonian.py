"""BlackJAX's Hamiltonian Monte Carlo, with an integrator that is exact for the unit normal."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from blackjax.mcmc import hmc, metrics
from blackjax.mcmc.integrators import IntegratorState
from jax import Array

from gwcensus.population.posterior import Position, Posterior


def _half_square(vector: Position, position: Position | None = None) -> Array:
    """In double precision: energies of order the number of bins must differ by less than one."""
    return sum(jnp.sum(part.astype(float) ** 2) for part in vector) / jnp.array(2.0)


def _unit_normal(key: Array, like: Position) -> Position:
    values = jax.random.normal(key, (like.scalars.size + like.white.size,), like.white.dtype)
    return Position(values[: like.scalars.size].astype(float), values[like.scalars.size :])


def rotating_integrator(remainder: Callable[[Position], Array], kinetic_energy: object) -> Callable:
    """Half a kick from the remainder, a rotation by the step size, and half a kick.

    The state's gradient is the remainder's. The rotation is made of three shears, so that rounding its
    coefficients cannot change volumes.
    """

    def step(state: IntegratorState, angle: Array) -> IntegratorState:
        def kick(momentum: Array, position: Array, force: Array) -> Array:
            return (
                momentum + (angle / 2).astype(force.dtype) * force - jnp.tan(angle / 2).astype(force.dtype) * position
            )

        momentum = jax.tree.map(kick, state.momentum, state.position, state.logdensity_grad)
        position = jax.tree.map(lambda x, p: x + jnp.sin(angle).astype(x.dtype) * p, state.position, momentum)
        value, force = jax.value_and_grad(remainder)(position)
        return IntegratorState(position, jax.tree.map(kick, momentum, position, force), value, force)

    return step


def _proposal(integrator: Callable, kinetic_energy: Callable, step_size: Array, steps: Array, limit: float) -> Callable:
    """BlackJAX's proposal, with the unit normal's share of the density added once, at the trajectory's end."""

    def trajectory(state: IntegratorState, angle: Array) -> IntegratorState:
        end = jax.lax.fori_loop(0, steps, lambda _, s: integrator(s, angle), state)
        return end._replace(logdensity=end.logdensity - _half_square(end.position))

    return hmc.hmc_proposal(trajectory, kinetic_energy, step_size, 1, limit)


@jax.jit
def transition(
    posterior: Posterior, state: hmc.HMCState, seed: Array, step_size: Array, steps: Array
) -> tuple[hmc.HMCState, Array, Array]:
    """The next state, the acceptance probability, and whether the trajectory diverged."""
    metric = metrics.default_metric(jnp.ones(1))._replace(sample_momentum=_unit_normal, kinetic_energy=_half_square)
    kernel = hmc.build_kernel(rotating_integrator, build_proposal=_proposal)
    key = jax.random.wrap_key_data(seed, impl="threefry2x32")
    state, info = kernel(key, state, lambda x: posterior.evaluate(x).remainder, step_size, metric, steps)
    return state, info.acceptance_rate, info.is_divergent
