"""One pass over the injections, keeping only what the selection functions and their checks need."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from gwcensus.config.schema import ModelConfig
from gwcensus.data.samples import Binaries, Digest, Injections, row_slices
from gwcensus.population.grid import Grid
from gwcensus.population.support import Support
from gwcensus.population.weights import bin_index, flat_weights, isotropic_weights
from gwcensus.runtime.errors import InputError
from gwcensus.runtime.machine import map_threads

FOLDS = 2
_MOST_SAMPLED = 150_000
_GOLDEN = (5**0.5 - 1) / 2
_BLOCK = 16384  # short enough that NumPy's temporaries stay in the processor's cache
# Injections crowd to one side of a wide spin bin, so the smooth efficiency is fitted on narrower ones.
_WIDEST_SPIN_BIN = {"chi_eff": 0.11, "chi_p": 0.26}


class InjectionSums:
    """Flat arrays over bins.

    `vt` and `vt_squares` are on the model's grid. `count`, `folds` and `squares` are on `fine`, with weights to
    isotropic spins. `sample` holds the share `sampled_share` of all the rows, inside the support or not.
    """

    def __init__(self, injections: Injections, support: Support, model: ModelConfig) -> None:
        self.injections, self.support, self.model = injections, support, model
        self.fine = replace(support, grid=_with_narrow_spin_bins(support.grid))
        self.vt, self.vt_squares = np.zeros((2, support.grid.size))
        self.count, self.squares = np.zeros((2, self.fine.grid.size))
        self.folds = np.zeros((FOLDS, self.fine.grid.size))
        self.sampled_share, self._sampled = 1.0, list[tuple[np.ndarray, Binaries]]()
        self.found, self.rows, self.digest = 0, 0, Digest()
        for chunk in injections.chunks():
            self._add(chunk)
        if not self.rows:
            raise InputError(f"{injections.source}: no injection was found. Check the thresholds and data.runs.")
        injections.check_found(self.rows)
        self.sample = Binaries.joined([part for _, part in self._sampled])

    def _add_to_sample(self, chunk: Binaries) -> None:
        """Keep an even share of the rows. The golden ratio spreads them, whatever pattern the file's order has."""
        while (self.rows + len(chunk)) * self.sampled_share > _MOST_SAMPLED:
            self.sampled_share /= 2
        tickets = (self.rows + np.arange(len(chunk))) * _GOLDEN % 1
        parts = ((held, part, held < self.sampled_share) for held, part in [*self._sampled, (tickets, chunk)])
        self._sampled = [(held[kept], part[kept]) for held, part, kept in parts]

    def _add(self, chunk: Binaries) -> None:
        injections, support, model = self.injections, self.support, self.model
        chunk.require(support.grid.axes, injections.source)
        self.digest.add(chunk)
        self._add_to_sample(chunk)
        self.rows += len(chunk)
        chunk = replace(chunk, components={})

        def weigh(rows: slice) -> tuple[np.ndarray, ...]:
            found = chunk[rows][support.contains(chunk[rows])]
            flat = flat_weights(found, support, model, injections.source)
            return (
                bin_index(found, support.grid),
                flat,
                bin_index(found, self.fine.grid),
                isotropic_weights(found, support, model),
            )

        blocks = map_threads(weigh, row_slices(max(len(chunk), 1), _BLOCK))
        index, flat, fine_index, isotropic = map(np.concatenate, zip(*blocks, strict=True))
        scale = injections.analysis_time / injections.total_generated
        np.add.at(self.vt, index, scale * flat)
        np.add.at(self.vt_squares, index, (scale * flat) ** 2)
        np.add.at(self.count, fine_index, 1.0)
        np.add.at(self.squares, fine_index, (scale * isotropic) ** 2)
        fold = (self.found + np.arange(len(index))) % FOLDS
        np.add.at(self.folds.ravel(), fold * self.fine.grid.size + fine_index, scale * isotropic)
        self.found += len(index)


def _with_narrow_spin_bins(grid: Grid) -> Grid:
    edges = dict(grid.edges)
    for axis in _WIDEST_SPIN_BIN.keys() & edges.keys():
        parts = [np.linspace(a, b, int((b - a) / _WIDEST_SPIN_BIN[axis]) + 2) for a, b in pairwise(edges[axis])]
        edges[axis] = np.unique(np.concatenate(parts))
    return Grid(edges)
