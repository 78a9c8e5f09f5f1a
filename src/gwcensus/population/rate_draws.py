"""Draws of the rate density in every bin, and sums over them."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

import numpy as np
import xarray as xr
from scipy.sparse import csr_array

from gwcensus.population.kronecker import kronecker_product
from gwcensus.population.prior import Prior
from gwcensus.runtime.machine import map_threads

_MOST_HELD, _BLOCK_VALUES = 250_000_000, 8_000_000
_RUN = 256  # single-precision sums stay this short
_UNINFORMED_NATS = 0.05

LogRates = Callable[[int, slice], np.ndarray]


class RateDraws:
    """`log_rates` gives some draws of one chain, by (draw, bin). Up to a gigabyte is held; more is read each time.

    `mean` and `amplitude` are the Gaussian process's, by (chain, draw).
    """

    def __init__(self, log_rates: LogRates, bins: int, mean: np.ndarray, amplitude: np.ndarray) -> None:
        chains, draws = mean.shape
        self.coordinates = xr.Coordinates({"chain": np.arange(chains), "draw": np.arange(draws)})
        self._log_rates, self._mean, self._amplitude = log_rates, mean, amplitude
        length = min(max(_BLOCK_VALUES // bins, 1), draws)
        self._pieces = [
            (chain, slice(start, start + length)) for chain in range(chains) for start in range(0, draws, length)
        ]
        self._held = map_threads(self._block, self._pieces) if bins * mean.size <= _MOST_HELD else None

    def _block(self, piece: tuple[int, slice]) -> np.ndarray:
        return np.ascontiguousarray(np.exp(self._log_rates(*piece), dtype=np.float32).T)

    def blocks(self) -> Iterable[np.ndarray]:
        """Rate densities by (bin, draw), some draws at a time."""
        return self._held or map(self._block, self._pieces)

    def sums(self, matrix: csr_array) -> np.ndarray:
        """matrix @ density, by (chain, draw, row)."""
        starts = np.union1d(matrix.indptr, np.arange(0, matrix.nnz, _RUN)).astype(matrix.indices.dtype)
        runs = csr_array(
            (matrix.data.astype(np.float32), matrix.indices, starts), shape=(len(starts) - 1, matrix.shape[1])
        )
        row_of_run = np.searchsorted(matrix.indptr, starts[:-1], "right") - 1
        join = csr_array(
            (np.ones(len(row_of_run)), (row_of_run, np.arange(len(row_of_run)))),
            shape=(matrix.shape[0], len(row_of_run)),
        )

        def add_up(block: np.ndarray) -> np.ndarray:
            return join @ (runs @ block)

        parts = map_threads(add_up, self._held) if self._held else [add_up(block) for block in self.blocks()]
        return np.hstack(parts).T.reshape(*self._mean.shape, -1)

    @cached_property
    def uninformed(self) -> np.ndarray:
        """Bins where the data moved (ln rate - mean) / amplitude, a unit normal under the prior, hardly at all."""
        moments = np.zeros((2, 1))
        for piece, block in zip(self._pieces, self.blocks(), strict=True):
            white = (np.log(block) - self._mean[piece].astype(np.float32)) / self._amplitude[piece].astype(np.float32)
            moments = moments + np.array([white.sum(axis=1), np.einsum("bd,bd->b", white, white)]) / self._mean.size
        variance = np.maximum(moments[1] - moments[0] ** 2, 1e-12)
        return (moments[1] - 1 - np.log(variance)) / 2 < _UNINFORMED_NATS


def prior_draws(prior: Prior, kernel: str, shape: tuple[int, int], seed: int) -> RateDraws:
    from scipy.special import ndtr, ndtri

    rng, bins = np.random.default_rng(seed), int(np.prod([len(modes) for modes in prior.modes]))
    low, high = ndtr((prior.mean_bounds - prior.mean_location) / prior.mean_scale)
    mean = (prior.mean_location + prior.mean_scale * ndtri(rng.uniform(low, high, shape))).clip(*prior.mean_bounds)
    amplitude = np.abs(rng.normal(0, prior.amplitude_scale, shape))
    lengths = rng.normal(prior.log_length_location, prior.log_length_scale, (*shape, len(prior.modes)))

    def fields(chain: int, draws: slice) -> Iterator[np.ndarray]:
        for draw in range(shape[1])[draws]:
            factors = prior.factors(kernel, np.append(0, lengths[chain, draw]))
            white = np.random.default_rng([seed, chain, draw]).standard_normal(bins, np.float32)
            yield float(mean[chain, draw]) + float(amplitude[chain, draw]) * kronecker_product(factors, white)

    return RateDraws(lambda chain, draws: np.array(list(fields(chain, draws))).clip(-65, 65), bins, mean, amplitude)
