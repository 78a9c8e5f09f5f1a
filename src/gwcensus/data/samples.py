"""Validated posterior samples and found injections. Both are read piece by piece, so memory stays bounded."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Self

import numpy as np

from gwcensus.runtime.errors import InputError

DRAW_LIMITS = ("min_mass_1", "max_mass_1", "min_mass_2", "min_mass_ratio", "max_redshift")
CHUNK_ROWS = 1 << 17


@dataclass(frozen=True)
class Binaries:
    """Samples reduced to what any grid needs. An effective spin that the input lacks is NaN.

    `prior` is the density they were drawn from in (mass_1, mass_ratio, redshift), times the ratio of
    their spin density to the isotropic, uniform-magnitude one. `components` holds injections' spin magnitudes and
    tilts, where they are known, only so that their coverage can be checked.
    """

    mass_1: np.ndarray
    mass_ratio: np.ndarray
    redshift: np.ndarray
    chi_eff: np.ndarray
    chi_p: np.ndarray
    prior: np.ndarray
    components: Mapping[str, np.ndarray] = field(default_factory=dict)

    @property
    def mass_2(self) -> np.ndarray:
        return self.mass_1 * self.mass_ratio

    def columns(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in REDUCED_COLUMNS}

    def require(self, axes: Sequence[str], source: str) -> None:
        for axis in ("chi_eff", "chi_p"):
            if axis in axes and np.isnan(getattr(self, axis)[:1]).any():
                raise InputError(
                    f"{source}: no column {axis!r}, which is an axis of the grid. "
                    "Give a_1, a_2, cos_tilt_1 and cos_tilt_2, or remove the axis."
                    + " With only spin_1z and spin_2z, set data.spin_prior."
                    * (axis == "chi_eff")
                )

    @classmethod
    def joined(cls, parts: Sequence["Binaries"]) -> Self:
        columns = {name: np.concatenate([getattr(part, name) for part in parts]) for name in REDUCED_COLUMNS}
        components = {name: np.concatenate([part.components[name] for part in parts]) for name in parts[0].components}
        return cls(**columns, components=components)

    def __len__(self) -> int:
        return len(self.mass_1)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        components = {name: values[rows] for name, values in self.components.items()}
        return type(self)(**{name: values[rows] for name, values in self.columns().items()}, components=components)


REDUCED_COLUMNS = tuple(f.name for f in fields(Binaries) if f.name != "components")


class Digest:
    """A SHA-256 of samples that does not depend on how they were split into chunks."""

    def __init__(self) -> None:
        self._columns = {name: hashlib.sha256() for name in REDUCED_COLUMNS}

    def add(self, samples: Binaries) -> Self:
        for name, values in samples.columns().items():
            self._columns[name].update(np.ascontiguousarray(values).data)
        return self

    def __str__(self) -> str:
        return hashlib.sha256(b"".join(column.digest() for column in self._columns.values())).hexdigest()


@dataclass(frozen=True)
class Event:
    """One detection. `label` names the analysis that its samples come from, and `prior` describes their prior.

    `notes` say how its columns were read.
    """

    name: str
    load: Callable[[], Binaries]
    file: str = ""
    label: str = ""
    prior: str = ""
    notes: Sequence[str] = ()

    @property
    def source(self) -> str:
        return ", ".join(filter(None, [self.file, f"event {self.name}"]))


@dataclass(frozen=True)
class Injections:
    """Found injections. `analysis_time` is in years.

    `draw_limits` holds any of `DRAW_LIMITS`. `runs` names the observing runs covered, if that is known.
    `notes` say how their columns were read.
    """

    chunks: Callable[[], Iterable[Binaries]]
    total_generated: float
    analysis_time: float
    draw_limits: Mapping[str, float] = field(default_factory=dict)
    runs: tuple[str, ...] | None = None
    source: str = "injections"
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        self.check_found(1)
        if not 0 < self.analysis_time < 1e4:
            raise InputError(
                f"{self.source}: analysis_time is {self.analysis_time:g}. Give it in years, not in seconds."
            )

    def check_found(self, found: int) -> None:
        if not found <= self.total_generated < np.inf:
            raise InputError(
                f"{self.source}: total_generated is {self.total_generated:g}. Give the number drawn, found or not."
            )


def row_slices(rows: int, length: int = CHUNK_ROWS) -> Iterator[slice]:
    return (slice(start, min(start + length, rows)) for start in range(0, rows, length))
