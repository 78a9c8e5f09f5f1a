"""True populations for mock catalogues. Each draws source-frame masses and effective spins."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gwcensus.data.column_names import Table, reading_notes, standardised
from gwcensus.data.coordinates import as_simulated
from gwcensus.data.synthesis import Sources, read_sources, source_columns
from gwcensus.data.tables import read_table
from gwcensus.physics.spins import largest_chi_eff
from gwcensus.runtime.errors import InputError, suggest
from gwcensus.runtime.files import user_path

MASS_RANGE, MIN_SECONDARY_MASS, MIN_MASS_RATIO = (5.0, 200.0), 3.0, 0.1


def possible(sources: Sources) -> np.ndarray:
    """Which rows are physical, and inside the region that mock injections and grids cover."""
    m, q, chi_eff, chi_p = sources
    inside = (m >= MASS_RANGE[0]) & (m <= MASS_RANGE[1]) & (m * q >= MIN_SECONDARY_MASS)
    inside &= (q >= MIN_MASS_RATIO) & (q <= 1) & (chi_p >= 0) & (chi_p <= 1)
    return inside & (np.abs(chi_eff) <= largest_chi_eff(chi_p.clip(0, 1), q.clip(MIN_MASS_RATIO)) + 1e-12)


Population = Callable[[np.random.Generator, int], Sources]
Normal = tuple[float, float]


class _Component(NamedTuple):
    """Independent normals in (ln mass_1, q, chi_eff, chi_p), cut to the possible region."""

    share: float
    mass_1: Normal
    mass_ratio: Normal
    chi_eff: Normal
    chi_p: Normal
    chi_eff_slope: float = 0.0  # the change of mean chi_eff with q


def _mixture(*components: _Component) -> Population:
    shares = np.array([c.share for c in components])
    normals = np.array([[c.mass_1, c.mass_ratio, c.chi_eff, c.chi_p] for c in components])
    normals[:, 0, 0] = np.log(normals[:, 0, 0])
    slopes = np.array([c.chi_eff_slope for c in components])

    def draw(rng: np.random.Generator, count: int) -> Sources:
        member = rng.choice(len(shares), count, p=shares / shares.sum())
        columns, missing = np.empty((4, count)), np.arange(count)
        while len(missing):
            chosen = normals[member[missing]]
            log_mass, q, chi_eff, chi_p = rng.normal(chosen[..., 0], chosen[..., 1]).T
            trial = Sources(np.exp(log_mass), q, chi_eff + slopes[member[missing]] * (q - 1), chi_p)
            columns[:, missing] = trial
            missing = missing[~possible(trial)]
        return Sources(*columns)

    return draw


# Shares and (median mass, width in its logarithm): peaks at 10 and 35 solar masses on a falling continuum.
_MASSES = ((0.73, (9.8, 0.2)), (0.18, (18.0, 0.3)), (0.07, (33.0, 0.16)), (0.02, (52.0, 0.3)))

BUILT_IN: dict[str, Population] = {
    "uncorrelated": _mixture(*(_Component(*m, (0.85, 0.22), (0.05, 0.12), (0.3, 0.2)) for m in _MASSES)),
    "q-chi-eff": _mixture(*(_Component(*m, (0.85, 0.22), (-0.03, 0.09), (0.3, 0.2), -0.5) for m in _MASSES)),
    "four-subpopulations": _mixture(
        _Component(*_MASSES[0], (0.78, 0.2), (0.06, 0.08), (0.22, 0.15)),
        _Component(*_MASSES[1], (0.55, 0.2), (0.13, 0.15), (0.35, 0.18)),
        _Component(*_MASSES[2], (1.0, 0.2), (0.0, 0.1), (0.4, 0.2)),
        _Component(*_MASSES[3], (0.6, 0.22), (0.0, 0.28), (0.6, 0.2)),
    ),
}


def from_samples(table: Table, source: str, notes: list[str] | None = None) -> Population:
    """Resample a user's binaries, by their `weight` column if there is one. `notes` is told how they were read."""
    columns = as_simulated(standardised(table, source))
    sources, weight = read_sources(columns, source)
    if notes is not None:
        used = source_columns(columns, source)
        assumed = [f"{used[0]} is in the source frame"] * (not used[0].endswith("_source"))
        notes += [f"{Path(source).name}: {note}" for note in reading_notes(columns.spelling, used, assumed)]
    if missing := [name for name in ("chi_eff", "chi_p") if np.isnan(getattr(sources, name)[0])]:
        raise InputError(
            f"{source}: no column {missing[0]!r}. A mock needs both chi_eff and chi_p, or else a_1, a_2, cos_tilt_1 "
            "and cos_tilt_2."
        )
    outside = np.flatnonzero(~possible(sources))
    if len(outside):
        raise InputError(
            f"{source}: the binary at index {outside[0]} ({len(outside)} in all) is outside what mocks cover: mass_1 "
            f"from {MASS_RANGE[0]:g} to {MASS_RANGE[1]:g}, mass_2 from {MIN_SECONDARY_MASS:g}, mass_ratio from "
            f"{MIN_MASS_RATIO:g}, and spins that two black holes can have. Remove such rows."
        )
    return lambda rng, count: sources.take(rng.choice(len(weight), count, p=weight / weight.sum()))


def named_population(source: str | Path | Table, notes: list[str] | None = None) -> Population:
    if not isinstance(source, str | Path):
        return from_samples(source, "population", notes)
    if source in BUILT_IN:
        return BUILT_IN[str(source)]
    if not user_path(source).is_file():
        raise InputError(f"{source}: neither a file nor a built-in population. {suggest(str(source), BUILT_IN)}")
    return from_samples(read_table(user_path(source)), str(source), notes)
