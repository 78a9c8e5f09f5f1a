"""Everything the likelihood needs from the data, summed per bin."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from gwcensus.config.schema import ModelConfig
from gwcensus.data.gppop import GppopInput
from gwcensus.data.samples import Event, Injections
from gwcensus.physics.cosmology import MAX_REDSHIFT
from gwcensus.population.coverage import check_coverage
from gwcensus.population.grid import MASS_AXES, SPIN_AXES, Grid
from gwcensus.population.injection_sums import InjectionSums
from gwcensus.population.plausibility import doubts_about_events, doubts_about_injections
from gwcensus.population.selection import Selection, raw_selection
from gwcensus.population.smooth_selection import smooth_selection
from gwcensus.population.support import Support
from gwcensus.population.weights import EventWeights, bin_events
from gwcensus.runtime.errors import InputError

_KAPPAS_PER_UNIT, _LEAST_KAPPAS = 0.5, 3


@dataclass(frozen=True, eq=False)
class BinnedCatalogue:
    """`exposure` is the sum of the raw VT, whichever selection function the fit uses.

    `prior_dominated` marks the allowed bins where the searches showed no sensitivity. `digest`
    identifies the data before binning. If kappa is inferred, `by_kappa` holds the same data binned at several values.
    `doubts` are the reasons to think that the inputs hold a slip.
    """

    support: Support
    events: EventWeights
    selection: Selection
    found_injections: int | None
    exposure: float
    prior_dominated: np.ndarray
    digest: str
    by_kappa: "Mapping[float, BinnedCatalogue] | None" = None
    doubts: Sequence[str] = ()

    @property
    def grid(self) -> Grid:
        return self.support.grid

    @property
    def bins(self) -> int:
        """Those of the grid, less the cells that gppop drops."""
        kept = self.support.kept_cells
        return self.grid.size if kept is None else int(kept.sum()) * self.grid.size // kept.size

    @property
    def weight_lost(self) -> np.ndarray:
        """Each event's share of weight in bins without sensitivity, which leave the likelihood."""
        return self.events.sums @ (self.selection.vt.ravel() == 0).astype(float)

    def usable_events(self) -> EventWeights:
        """The event weights without the bins that have no sensitivity: kept, they would have no upper limit."""
        sums, squares = self.events.sums, self.events.squares
        keep = (self.selection.vt.ravel()[sums.indices] > 0) & (sums.data > 0)
        pattern = sums.indices[keep], np.append(0, np.cumsum(keep))[sums.indptr]
        sums, squares = (csr_array((m.data[keep], *pattern), shape=m.shape) for m in (sums, squares))
        return replace(self.events, sums=sums, squares=squares)

    def __post_init__(self) -> None:
        lost = np.flatnonzero(np.diff(self.usable_events().sums.indptr) == 0)
        if len(lost):
            raise InputError(
                f"event {self.events.names[lost[0]]} lies only in bins that hold no found injection. "
                'Use model.selection = "smooth", wider bins or more injections.'
            )


def bin_catalogue(events: Sequence[Event], injections: Injections, grid: Grid, model: ModelConfig) -> BinnedCatalogue:
    support = Support(grid, model.min_secondary_mass, model.max_redshift, mass_taper=model.mass_taper)
    if "redshift" in grid.axes and grid.edges["redshift"][-2] >= model.max_redshift:
        raise InputError(
            f"grid.redshift has bins wholly above model.max_redshift = {model.max_redshift:g}. "
            "Remove them, or raise max_redshift as far as the injections were drawn."
        )
    if not support.volume.any():
        raise InputError("no bin of [grid] is physically possible. Check it against model.min_secondary_mass.")
    sums = InjectionSums(injections, support, model)
    check_coverage(sums)
    doubts = doubts_about_injections(sums)
    weights, raw = bin_events(events, support, model), raw_selection(sums)
    doubts += doubts_about_events(weights, sums)
    selection = raw if model.selection == "raw" else smooth_selection(sums)
    unseen = (support.volume > 0) & ((selection.vt == 0) | _without_injections(raw.vt, grid))
    scalars = (float(value).hex() for value in (injections.total_generated, injections.analysis_time))
    digest = hashlib.sha256("\n".join([*weights.names, *weights.digests, str(sums.digest), *scalars]).encode())
    exposure = float(raw.vt.sum())
    return BinnedCatalogue(support, weights, selection, sums.found, exposure, unseen, digest.hexdigest(), doubts=doubts)


def with_kappas(
    catalogue: BinnedCatalogue,
    events: Sequence[Event],
    injections: Injections,
    model: ModelConfig,
    bounds: tuple[float, float],
) -> BinnedCatalogue:
    """Also binned at Chebyshev's points between the bounds, with the same form of selection function."""
    count, by_kappa = math.ceil(_KAPPAS_PER_UNIT * (bounds[1] - bounds[0])) + _LEAST_KAPPAS, {}
    for kappa in np.interp(np.polynomial.chebyshev.chebpts1(count), [-1, 1], bounds).tolist():
        own = model.model_copy(update={"kappa": kappa})
        sums = InjectionSums(injections, catalogue.support, own)
        selection = raw_selection(sums) if model.selection == "raw" else smooth_selection(sums, catalogue.selection)
        by_kappa[kappa] = replace(catalogue, events=bin_events(events, catalogue.support, own), selection=selection)
    return replace(catalogue, by_kappa=by_kappa)


def _without_injections(raw_vt: np.ndarray, grid: Grid) -> np.ndarray:
    """Bins with no found injection at their masses and redshift, or at their value of either spin."""
    empty = np.zeros(grid.shape, bool)
    for group in ((*MASS_AXES, "redshift"), *((axis,) for axis in SPIN_AXES)):
        empty |= raw_vt.sum(axis=tuple(i for i, a in enumerate(grid.axes) if a not in group), keepdims=True) == 0
    return empty


def from_gppop(binned: GppopInput, model: ModelConfig, digest: str) -> tuple[BinnedCatalogue, ModelConfig]:
    """gppop's bins at their whole volumes, and the model that they imply."""
    fixed = {"kappa": binned.kappa, "cosmology": "Planck15", "min_secondary_mass": 0.0, "max_redshift": MAX_REDSHIFT}
    model = model.model_copy(update={**fixed, "selection": "raw"})
    grid = Grid(binned.edges)
    support = Support(grid, model.min_secondary_mass, model.max_redshift, binned.kept_cells)
    bins = binned.bins
    vt, vt_squares = np.zeros(grid.shape), np.zeros(grid.shape)
    vt.flat[bins], vt_squares.flat[bins] = binned.vt, binned.vt_errors**2

    count = len(binned.weights)
    event, column = np.nonzero(binned.weights)
    total = binned.weights.sum(axis=1)[event]
    pattern = bins[column], np.searchsorted(event, np.arange(count + 1))
    sums, squares = (
        csr_array((values, *pattern), shape=(count, grid.size))
        for values in (
            binned.weights[event, column] / total,
            (binned.weight_errors[event, column] / total) ** 2,
        )
    )
    events = EventWeights.unlabelled([f"event_{i}" for i in range(count)], np.full(count, np.nan), sums, squares)
    selection, unseen = Selection(vt, vt_squares, np.inf), (support.volume > 0) & (vt == 0)
    return BinnedCatalogue(support, events, selection, None, float(vt.sum()), unseen, digest), model
