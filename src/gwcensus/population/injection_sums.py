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
EXTREMES = 31
_BLOCK = 16384  # short enough that NumPy's temporaries stay in the processor's cache
# Injections crowd to one side of a wide spin bin, so the smooth efficiency is fitted on narrower ones.
_WIDEST_SPIN_BIN = {"chi_eff": 0.11, "chi_p": 0.26}


class InjectionSums:
    """Flat arrays over bins.

    `vt` and `vt_squares` are on the model's grid. `count`, `folds` and `squares` are on `fine`, with weights to
    isotropic spins. `extremes` holds each parameter's lowest and highest values, inside the support or not.
    """

    def __init__(self, injections: Injections, support: Support, model: ModelConfig) -> None:
        self.injections, self.support, self.model = injections, support, model
        self.fine = replace(support, grid=_with_narrow_spin_bins(support.grid))
        self.vt, self.vt_squares = np.zeros((2, support.grid.size))
        self.count, self.squares = np.zeros((2, self.fine.grid.size))
        self.folds = np.zeros((FOLDS, self.fine.grid.size))
        self.extremes = {name: np.empty(0) for name in ("mass_1", "mass_2", "mass_ratio", "redshift")}
        self.found, self.rows, self.digest = 0, 0, Digest()
        for chunk in injections.chunks():
            self._add(chunk)
        if not self.rows:
            raise InputError(f"{injections.source}: no injection was found. Check the thresholds and data.runs.")
        injections.check_found(self.rows)

    def _add(self, chunk: Binaries) -> None:
        injections, support, model = self.injections, self.support, self.model
        chunk.require(support.grid.axes, injections.source)
        self.digest.add(chunk)
        self.rows += len(chunk)
        for name, kept in self.extremes.items():
            values = np.sort(np.append(kept, getattr(chunk, name)))
            self.extremes[name] = np.delete(values, slice(EXTREMES, max(len(values) - EXTREMES, EXTREMES)))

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
