"""Simulated populations: tables of binaries, and the release of Zevin et al. (arXiv:2011.10057)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from operator import itemgetter
from pathlib import Path
from typing import Literal, NamedTuple, cast

import h5py
import numpy as np

from gwcensus.data import coordinates, tables
from gwcensus.data.column_names import METALLICITY, Columns, Table, reading_notes, standard_name, standardised
from gwcensus.data.columns import checked_columns, numeric_columns, require_columns, row_labels
from gwcensus.data.formats import suffix
from gwcensus.data.hdf5 import HDF5_SUFFIXES, read_hdf5
from gwcensus.physics.cosmology import named_cosmology
from gwcensus.runtime.errors import InputError
from gwcensus.runtime.files import user_path

WeightMeaning = Literal["equal", "rate", "observer"]
WEIGHT_MEANINGS = ("equal", "rate", "observer")
_TILT_DRAWS = 200_000
_MOST_METALS = 0.1  # as a share of the mass


class Sources(NamedTuple):
    """Source-frame masses and effective spins. A spin that is unknown is NaN."""

    mass_1: np.ndarray
    mass_ratio: np.ndarray
    chi_eff: np.ndarray
    chi_p: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Sources":
        return Sources(*(values[rows] for values in self))


@dataclass(frozen=True, eq=False)
class Channel:
    """One variant of a formation channel. `weight` is a relative rate per comoving volume.

    `copies` rows stand for each simulated binary, where tilts were drawn. `notes` say how its `file` was read.
    """

    sources: Sources
    weight: np.ndarray
    copies: int = 1
    notes: tuple[str, ...] = ()
    file: Path | None = None


def source_columns(table: Table, source: str) -> list[str]:
    """Return the columns that `read_sources` takes: source-frame masses, spins and any weight."""
    masses = coordinates.mass_columns(table, coordinates.simulated_frame(table, ("_source",), source))
    return [*masses, *coordinates.spin_columns(table), *["weight"] * ("weight" in table)]


def read_sources(columns: Table, source: str) -> tuple[Sources, np.ndarray]:
    """From columns under their standard names, with the `weight` column or equal weights."""
    names = source_columns(columns, source)
    # Simulations number the bodies by their birth, not by their final mass.
    c = coordinates.heavier_first(checked_columns(columns, names, source), names[0])
    mass_1, q = coordinates.mass_values(c, (names[0], names[1]), source)
    if not (weight := c.get("weight", np.ones(len(q)))).any():
        raise InputError(f"{source}: every weight is zero. Give positive weights, or remove the column.")
    return Sources(mass_1, q, *coordinates.spin_values(c, q, source)), weight


def read_channels(
    source: str | Path | Table,
    *,
    columns: Mapping[str, str | int] | None = None,
    weights: WeightMeaning | None = None,
    by: str | None = None,
    isotropic_tilts: bool = False,
    redshifts: tuple[float, float] = (0.0, 1.0),
    seed: int = 0,
) -> dict[str, Channel]:
    """The variants in a table, one for each value of the column `by`, or in the Zevin et al. file.

    `columns` maps our names to the table's, or to positions from 0 in a file without a header. `weights` says
    what a weight column means: a "rate" per comoving volume, or mergers per "observer" time, which include
    (dVc/dz) / (1 + z); "equal" ignores it. Where there is a redshift column, only rows in `redshifts` are kept.
    """
    if weights not in (None, *WEIGHT_MEANINGS):
        raise InputError(f"weights={weights!r}: choose from {', '.join(WEIGHT_MEANINGS)}.")
    mapping, label = dict(columns or {}), str(source) if isinstance(source, str | Path) else "table"
    path = user_path(source) if isinstance(source, str | Path) else None
    if path and (released := _zevin_tables(path)):
        variants, weights = released, weights or "observer"
    else:
        given = _read(path, mapping) if path else standardised(cast(Table, source), label)
        table = _with_stated_names(given, mapping, label)
        variants = _split(table, by, label) if by is not None else {Path(label).name.partition(".")[0]: table}
    rng = np.random.default_rng(seed)
    return {
        name: replace(_channel(table, weights, isotropic_tilts, redshifts, rng, f"{label}, {name}"), file=path)
        for name, table in variants.items()
    }


def _find(table: Columns, name: str | int, source: str) -> str:
    require_columns(table, [key := table.key_of(name)], source)
    return key


def _with_stated_names(table: Columns, mapping: Mapping[str, str | int], source: str) -> Columns:
    stated = {standard_name(ours): _find(table, theirs, source) for ours, theirs in mapping.items()}
    others = table.without(*stated, *stated.values(), *(f"{ours}_source" for ours in stated))
    columns = others | {ours: table[key] for ours, key in stated.items()}
    return coordinates.as_simulated(Columns(columns, others.spelling))


def _split(table: Columns, by: str, source: str) -> dict[str, Columns]:
    key = _find(table, by, source)
    values, rest = row_labels(table[key], by, source), table.without(key).mapped(np.asarray)
    if len(names := np.unique(values)) > 100:
        raise InputError(f"{source}: column {by!r} has {len(names)} values. Give one that names up to 100 variants.")
    # A parameter that names the variants, such as a birth spin, is still needed as a parameter.
    kept = table.mapped(np.asarray) if key in tables.STANDARD_NAMES else rest
    return {f"{by} {name}": kept.mapped(itemgetter(values == name)) for name in names}


def _read(path: Path, mapping: Mapping[str, str | int]) -> Columns:
    if mapping and all(isinstance(place, int) for place in mapping.values()):
        return tables.read_headless(path)
    return tables.read_table(path, {*tables.STANDARD_NAMES, *map(standard_name, mapping.values())})


def _zevin_tables(path: Path) -> dict[str, Columns]:
    found: dict[str, Columns] = {}

    def visit(name: str, node: object) -> None:
        if isinstance(node, h5py.Group) and "block0_items" in node and "/" in name:
            found[name] = coordinates.as_simulated(standardised(tables.pandas_columns(node), f"{path}, {name}"))

    if suffix(path) in HDF5_SUFFIXES:
        with read_hdf5(path) as file:
            file.visititems(visit)
    return found


def _channel(
    table: Columns,
    weights: str | None,
    isotropic: bool,
    redshifts: tuple[float, float],
    rng: np.random.Generator,
    source: str,
) -> Channel:
    if "weight" in table and weights is None:
        raise InputError(f"{source}: say what its weights mean: {', '.join(WEIGHT_MEANINGS)}.")
    if (
        "redshift" not in table
        and METALLICITY in table
        and np.max(numeric_columns(table, [METALLICITY], source)[METALLICITY]) > _MOST_METALS
    ):
        raise InputError(
            f"{source}: Z could be a redshift or a metallicity. Name the redshift's column, as in --column redshift=Z, "
            "or call this one metallicity."
        )
    require_columns(table, {"rate": ["weight"], "observer": ["redshift"]}.get(str(weights), []), source)
    names = source_columns(table.without("weight") if weights == "equal" else table, source)
    if not isotropic and {"a_1", "a_2"} == table.keys() & set(names[2:]) - {"weight"}:
        raise InputError(f"{source}: the spins have no tilts. Add cos_tilt_1 and cos_tilt_2, or use --isotropic-tilts.")
    if isotropic:
        names = [*names[:2], "a_1", "a_2", *["weight"] * ("weight" in names)]
    c = numeric_columns(table, [*names, *["redshift"] * ("redshift" in table)], source)
    assumed = [f"{names[0]} is in the source frame"] * (not names[0].endswith("_source"))
    assumed += ["the tilts are drawn at random"] * isotropic
    assumed += ["every merger counts, since there is no redshift"] * ("redshift" not in c)
    notes = tuple(reading_notes(table.spelling, c, assumed))
    if "redshift" in c:
        if np.isnan(c["redshift"]).any():
            raise InputError(
                f"{source}: redshift is NaN at index {np.isnan(c['redshift']).argmax()}. Mend or remove such rows."
            )
        c = {n: values[(c["redshift"] > redshifts[0]) & (c["redshift"] <= redshifts[1])] for n, values in c.items()}
        if not len(c["redshift"]):
            raise InputError(
                f"{source}: no merger has a redshift from {redshifts[0]:g} to {redshifts[1]:g}. Widen that range."
            )
    copies = max(_TILT_DRAWS // max(len(c[names[0]]), 1), 1) if isotropic else 1
    c = {name: np.tile(values, copies) for name, values in c.items()}
    c |= {f"cos_tilt_{body}": rng.uniform(-1, 1, len(c[names[0]])) for body in "12" if isotropic}
    sources, weight = read_sources(c, source)
    # Binaries without spin sit on the edge at chi_eff = 0, and belong equally to both sides of it.
    sides = np.where(np.cumsum(sources.chi_eff == 0) % 2, 1e-12, -1e-12)
    sources = sources._replace(chi_eff=np.where(sources.chi_eff == 0, sides, sources.chi_eff))
    if weights == "observer":
        weight = weight / named_cosmology().mergers_per_redshift(c["redshift"], 0)
    return Channel(sources, weight, copies, notes)
