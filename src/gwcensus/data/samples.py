"""Validated posterior samples and found injections."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from gwcensus.physics.cosmology import MAX_REDSHIFT
from gwcensus.physics.spins import effective_spins
from gwcensus.runtime.errors import InputError

Table = Mapping[str, Any]
"""Columns by name: a dict of arrays, a DataFrame or an HDF5 group."""

SPIN_COLUMNS = ("a_1", "a_2", "cos_tilt_1", "cos_tilt_2")
COLUMNS = ("mass_1", "mass_ratio", "redshift", *SPIN_COLUMNS, "prior")
DRAW_LIMITS = ("min_mass_1", "max_mass_1", "min_mass_2", "min_mass_ratio", "max_redshift")
ISOTROPIC_SPIN_DENSITY = 0.25

_SMALLEST = np.finfo(float).tiny
_LARGEST = np.finfo(float).max
_MAGNITUDE = (0.0, 1.0, "Spin magnitudes are dimensionless, from 0 to 1.")
_COSINE = (-1.0, 1.0, "Give the cosine of the tilt, from -1 to 1, not the angle.")
_RANGES = {
    "mass_1": (_SMALLEST, 1e6, "Give the heavier mass in the source frame, in solar masses."),
    "mass_ratio": (_SMALLEST, 1.0, "It is mass_2 / mass_1, in (0, 1]: swap the two bodies and their spins."),
    "redshift": (_SMALLEST, MAX_REDSHIFT, f"Give a redshift in (0, {MAX_REDSHIFT:g}], not a distance."),
    "a_1": _MAGNITUDE,
    "a_2": _MAGNITUDE,
    "cos_tilt_1": _COSINE,
    "cos_tilt_2": _COSINE,
    "chi_eff": (-1.0, 1.0, "It lies between -1 and 1."),
    "chi_p": (0.0, 1.0, "It lies between 0 and 1."),
    "prior": (_SMALLEST, _LARGEST, "Give a positive, finite density, not its logarithm."),
    "weight": (0.0, _LARGEST, "Weights cannot be negative."),
}


def numeric_columns(table: Table, names: Sequence[str], source: str) -> dict[str, np.ndarray]:
    """The named columns as floats of one shape."""
    missing = [name for name in names if name not in table]
    if missing:
        raise InputError(
            f"{source}: no column {', '.join(map(repr, missing))}. Add it; the columns needed are "
            f"{', '.join(names)}, and those found are {', '.join(map(str, list(table)[:20])) or 'none'}."
        )
    columns = {}
    for name in names:
        try:
            columns[name] = np.asarray(table[name], dtype=float)
        except (TypeError, ValueError) as error:
            raise InputError(f"{source}: column {name!r} must hold only numbers ({error}).") from error
        if columns[name].shape != columns[names[0]].shape:
            raise InputError(
                f"{source}: column {name!r} has shape {columns[name].shape} but {names[0]!r} has "
                f"{columns[names[0]].shape}. Give every column the same rows."
            )
    return columns


def checked_columns(table: Table, names: Sequence[str], source: str) -> dict[str, np.ndarray]:
    """The named columns, each one-dimensional and inside its physical range."""
    columns = numeric_columns(table, names, source)
    for name, values in columns.items():
        if values.ndim != 1 or not len(values):
            raise InputError(f"{source}: column {name!r} has shape {values.shape}. Give one or more rows.")
        low, high, mend = _RANGES[name]
        bad = np.flatnonzero(~((values >= low) & (values <= high)))
        if len(bad):
            value = values[bad[0]]
            shown, mend = ("NaN", "Mend or remove such rows.") if np.isnan(value) else (f"{value:.10g}", mend)
            raise InputError(f"{source}: {name} is {shown} at index {bad[0]} ({len(bad)} in all). {mend}")
    return columns


@dataclass(frozen=True)
class Binaries:
    """Samples reduced to what any grid needs.

    `prior` is the density they were drawn from in (mass_1, mass_ratio, redshift), times the ratio of
    their spin density to the isotropic, uniform-magnitude one.
    """

    mass_1: np.ndarray
    mass_ratio: np.ndarray
    redshift: np.ndarray
    chi_eff: np.ndarray
    chi_p: np.ndarray
    prior: np.ndarray

    @classmethod
    def from_table(cls, table: Table, source: str) -> Self:
        """From `COLUMNS`, where `prior` is a density in the other seven."""
        c = checked_columns(table, COLUMNS, source)
        chi_eff, chi_p = effective_spins(c["mass_ratio"], *(c[name] for name in SPIN_COLUMNS))
        prior = c["prior"] / ISOTROPIC_SPIN_DENSITY
        return cls(c["mass_1"], c["mass_ratio"], c["redshift"], chi_eff, chi_p, prior)

    @classmethod
    def concatenate(cls, parts: Sequence["Binaries"]) -> Self:
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in REDUCED_COLUMNS))

    @property
    def mass_2(self) -> np.ndarray:
        return self.mass_1 * self.mass_ratio

    def columns(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in REDUCED_COLUMNS}

    def __len__(self) -> int:
        return len(self.mass_1)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(**{name: values[rows] for name, values in self.columns().items()})


REDUCED_COLUMNS = tuple(f.name for f in fields(Binaries))


@dataclass(frozen=True)
class Event:
    """One detection's posterior samples. `label` names the analysis they come from, where that is known."""

    name: str
    samples: Binaries
    label: str = ""


@dataclass(frozen=True)
class Events:
    """A catalogue of detections, whose sample counts may differ."""

    members: tuple[Event, ...]
    source: str = "events"

    def __post_init__(self) -> None:
        if not self.members:
            raise InputError(f"{self.source}: there are no events. Give at least one.")
        name, count = Counter(self.names).most_common(1)[0]
        if count > 1:
            raise InputError(f"{self.source}: event {name} is given {count} times. Keep one copy.")

    @classmethod
    def from_tables(cls, tables: Mapping[str, Table] | Sequence[Table], source: str = "events") -> Self:
        """From one table of `COLUMNS` per event, in a list or by name."""
        named = tables if isinstance(tables, Mapping) else {f"event_{i}": t for i, t in enumerate(tables)}
        events = (Event(str(n), Binaries.from_table(t, f"{source}, event {n}")) for n, t in named.items())
        return cls(tuple(events), source)

    @property
    def names(self) -> list[str]:
        return [event.name for event in self.members]

    def __len__(self) -> int:
        return len(self.members)


@dataclass(frozen=True)
class Injections:
    """Found injections. `analysis_time` is in years; `draw_limits` holds any of `DRAW_LIMITS`."""

    samples: Binaries
    total_generated: float
    analysis_time: float
    draw_limits: Mapping[str, float] = field(default_factory=dict)
    source: str = "injections"

    def __post_init__(self) -> None:
        if not len(self.samples) <= self.total_generated < np.inf:
            raise InputError(
                f"{self.source}: total_generated is {self.total_generated:g}, with {len(self.samples)} "
                "injections found. Give the number drawn, found or not."
            )
        if not 0 < self.analysis_time < 1e4:
            raise InputError(
                f"{self.source}: analysis_time is {self.analysis_time:g}. "
                "Give a positive time in years, not in seconds."
            )

    @classmethod
    def from_table(cls, table: Table, source: str = "injections", **scalars: float) -> Self:
        """From `COLUMNS`. `total_generated` and `analysis_time` come from the table or from keywords."""
        values = {}
        for name in ("total_generated", "analysis_time", *DRAW_LIMITS):
            holder = scalars if name in scalars else table
            if name in holder:
                value = np.unique(numeric_columns(holder, [name], source)[name])
                if value.size != 1:
                    raise InputError(f"{source}: {name} holds {value.size} values. Give one number.")
                values[name] = value.item()
            elif name not in DRAW_LIMITS:
                raise InputError(f"{source}: no {name!r}. Add it, as one number.")
        total, time = values.pop("total_generated"), values.pop("analysis_time")
        return cls(Binaries.from_table(table, source), total, time, values, source)
