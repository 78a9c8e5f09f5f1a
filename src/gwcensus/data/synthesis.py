"""Simulated populations: tables of binaries, and the release of Zevin et al. (arXiv:2011.10057)."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import h5py
import numpy as np

from gwcensus.data import reduction, tables
from gwcensus.data.columns import Table, checked_columns, numeric_columns, require_columns, standard_name, standardised
from gwcensus.data.hdf5 import HDF5_SUFFIXES, read_hdf5
from gwcensus.physics.cosmology import named_cosmology
from gwcensus.physics.masses import chirp_mass
from gwcensus.runtime.errors import InputError

WeightMeaning = Literal["equal", "rate", "observer"]
WEIGHT_MEANINGS = ("equal", "rate", "observer")
_TILT_DRAWS = 200_000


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

    `copies` rows stand for each simulated binary, where tilts were drawn.
    """

    sources: Sources
    weight: np.ndarray
    copies: int = 1


def read_sources(columns: Table, source: str) -> tuple[Sources, np.ndarray]:
    """From columns under their standard names, with the `weight` column or equal weights."""
    masses = reduction.mass_columns(columns, "_source" if "mass_1_source" in columns else "")
    c = checked_columns(
        columns, [*masses, *reduction.spin_columns(columns), *["weight"] * ("weight" in columns)], source
    )
    mass_1, q = reduction.mass_values(c, masses, source)
    if not (weight := c.get("weight", np.ones(len(q)))).any():
        raise InputError(f"{source}: every weight is zero. Give positive weights, or remove the column.")
    return Sources(mass_1, q, *reduction.spin_values(c, q, source)), weight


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
    if isinstance(source, str | Path) and (released := _zevin_tables(Path(source))):
        variants, weights = released, weights or "observer"
    else:
        table = _read(Path(source), mapping) if isinstance(source, str | Path) else standardised(source, label)
        require_columns(table, [standard_name(name) for name in mapping.values()], label)
        table = table | {standard_name(ours): table[standard_name(theirs)] for ours, theirs in mapping.items()}
        variants = {Path(label).name.partition(".")[0]: table}
        if by is not None:
            require_columns(table, [standard_name(by)], label)
            values = np.asarray(table[standard_name(by)]).astype(str)
            if len(names := np.unique(values)) > 100:
                raise InputError(
                    f"{label}: column {by!r} has {len(names)} values. Give one that names up to 100 variants."
                )
            variants = {f"{by} {v}": {k: np.asarray(c)[values == v] for k, c in table.items()} for v in names}
    rng = np.random.default_rng(seed)
    return {
        n: _channel(dict(t), weights, isotropic_tilts, redshifts, rng, f"{label}, {n}") for n, t in variants.items()
    }


def _read(path: Path, mapping: Mapping[str, str | int]) -> dict[str, np.ndarray]:
    if mapping and all(isinstance(place, int) for place in mapping.values()):
        return tables.read_headless(path)
    return tables.read_table(path, {*tables.STANDARD_NAMES, *map(standard_name, mapping.values())})


def _zevin_tables(path: Path) -> dict[str, Table]:
    found: dict[str, Table] = {}

    def visit(name: str, node: object) -> None:
        if isinstance(node, h5py.Group) and "block0_items" in node and "/" in name:
            table = standardised(tables.pandas_columns(node), f"{path}, {name}")
            found[name] = {k: v for k, v in table.items() if not k.startswith(("pdet", "snropt"))}

    if tables.suffix(path) in HDF5_SUFFIXES:
        with read_hdf5(path) as file:
            file.visititems(visit)
    return found


def _channel(
    c: dict[str, np.ndarray],
    weights: str | None,
    isotropic: bool,
    redshifts: tuple[float, float],
    rng: np.random.Generator,
    source: str,
) -> Channel:
    if "weight" in c and weights is None:
        raise InputError(f"{source}: say what its weights mean: {', '.join(WEIGHT_MEANINGS)}.")
    if weights == "equal":
        c.pop("weight", None)
    require_columns(c, {"rate": ["weight"], "observer": ["redshift"]}.get(str(weights), []), source)
    c |= {name.removesuffix("_source"): c.pop(name) for name in ("mass_1_source", "mass_2_source") if name in c}
    if "mass_1" not in c and "chirp_mass" in c:
        given = checked_columns(c, ["chirp_mass", "mass_ratio"], source)
        c["mass_1"] = given["chirp_mass"] / chirp_mass(np.ones(1), given["mass_ratio"])
    spins = ("a_1", "a_2") if isotropic else reduction.spin_columns(c)
    masses = ("mass_1", "mass_2" if "mass_2" in c else "mass_ratio")
    c = numeric_columns(c, [*masses, *spins, *(name for name in ("redshift", "weight") if name in c)], source)
    if "mass_2" in c:  # simulations number the bodies by their birth, not by their final mass
        swapped = c["mass_2"] > c["mass_1"]
        c = {n: np.where(swapped, c[n.translate(str.maketrans("12", "21"))], values) for n, values in c.items()}
    if "redshift" in c:
        c = {n: values[(c["redshift"] > redshifts[0]) & (c["redshift"] <= redshifts[1])] for n, values in c.items()}
        if not len(c["redshift"]):
            raise InputError(
                f"{source}: no merger has a redshift from {redshifts[0]:g} to {redshifts[1]:g}. Widen that range."
            )
    copies = max(_TILT_DRAWS // max(len(c["mass_1"]), 1), 1) if isotropic else 1
    c = {name: np.tile(values, copies) for name, values in c.items()}
    c |= {f"cos_tilt_{body}": rng.uniform(-1, 1, len(c["mass_1"])) for body in "12" if isotropic}
    sources, weight = read_sources(c, source)
    # Binaries without spin sit on the edge at chi_eff = 0, and belong equally to both sides of it.
    sides = np.where(np.cumsum(sources.chi_eff == 0) % 2, 1e-12, -1e-12)
    sources = sources._replace(chi_eff=np.where(sources.chi_eff == 0, sides, sources.chi_eff))
    if weights == "observer":
        weight = weight / named_cosmology().mergers_per_redshift(c["redshift"], 0)
    return Channel(sources, weight, copies)
