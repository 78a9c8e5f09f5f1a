"""Tables of Gaussian localisations, and of the events' probabilities of belonging to a subpopulation."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gwcensus.data.column_names import Table, reading_notes, standard_name, standardised
from gwcensus.data.columns import checked_columns, numeric_columns, row_labels
from gwcensus.data.releases.lists import full_name
from gwcensus.data.tables import read_table
from gwcensus.physics.sphere import local_frame
from gwcensus.runtime.errors import InputError, suggest

_AREA_90 = 2 * np.pi * np.log(10)
_ELLIPSE = ("sigma_major_deg", "sigma_minor_deg", "position_angle_deg")
_DISTANCE = ("luminosity_distance", "luminosity_distance_error")


def area_90(major: np.ndarray, minor: np.ndarray) -> np.ndarray:
    return _AREA_90 * major * minor


@dataclass(frozen=True)
class Ellipses:
    """Gaussians in the equal-area projection about each centre, in radians. `angle` runs from north through east."""

    ra: np.ndarray
    dec: np.ndarray
    major: np.ndarray
    minor: np.ndarray
    angle: np.ndarray

    def __len__(self) -> int:
        return len(self.ra)

    def __getitem__(self, rows: np.ndarray | slice) -> "Ellipses":
        return Ellipses(*(values[rows] for values in vars(self).values()))

    @classmethod
    def from_degrees(cls, columns: Table) -> "Ellipses":
        return cls(*(np.radians(np.asarray(columns[name])) for name in ("ra_deg", "dec_deg", *_ELLIPSE)))

    def scattered(self, rng: np.random.Generator) -> "Ellipses":
        """As measured: each centre is displaced by its own error, so that the ellipse is a posterior."""
        up, north, east = (vector.T for vector in local_frame(self.ra, self.dec))
        cos, sin = np.cos(self.angle), np.sin(self.angle)
        long, short = cos * north + sin * east, cos * east - sin * north
        along, across = rng.normal(size=(2, len(self))) * (self.major, self.minor)
        height = 1 - (along**2 + across**2) / 2
        shift = (along * long + across * short) * np.sqrt(np.maximum(1 + height, 0) / 2)
        x, y, z = centre = np.maximum(height, -1) * up + shift
        carried = long - (long * centre).sum(axis=0) / np.maximum(1 + height, 1e-12) * (up + centre)
        angle = np.arctan2(x * carried[1] - y * carried[0], carried[2])
        return Ellipses(np.arctan2(y, x) % (2 * np.pi), np.arctan2(z, np.hypot(x, y)), self.major, self.minor, angle)


@dataclass(frozen=True)
class LocalizationTable:
    """`distances` holds a mean and a standard deviation for each event, in Mpc."""

    names: list[str]
    ellipses: Ellipses
    distances: np.ndarray | None
    notes: list[str]


def positions_in_degrees(table: Table, source: str) -> dict[str, np.ndarray]:
    """ra_deg and dec_deg, from those columns or from ra and dec."""
    columns = {**{f"{name}_deg": table[name] for name in ("ra", "dec") if name in table}, **table}
    positions = checked_columns(columns, ("ra_deg", "dec_deg"), source)
    ra, dec = np.abs(positions["ra_deg"]), np.abs(positions["dec_deg"])
    if len(ra) >= 3 and ra.max() <= 24 and ("ra_deg" not in table or (ra.max() > 5 and len(ra) >= 50)):
        radians = ra.max() < 6.284 and dec.max() < 1.571
        if radians or (dec.max() > 24 and len(ra) >= 10):
            raise InputError(
                f"{source}: the positions seem to be in {'radians' if radians else 'hours'}. Give degrees."
            )
    return positions


def position_columns(table: Table) -> tuple[list[str], list[str]]:
    """Return the columns that `positions_in_degrees` takes, and what it assumes of them."""
    used = [f"{name}_deg" if f"{name}_deg" in table else name for name in ("ra", "dec")]
    return used, [f"{name} is in degrees" for name in used if not name.endswith("_deg")]


def _event_names(table: Table, source: str) -> list[str] | None:
    column = next((name for name in ("event", "name") if name in table), None)
    if column is None:
        return None
    return [
        full_name(text.removeprefix("'"), strict=False) for text in row_labels(table[column], column, source).tolist()
    ]


def _repeated(values: Iterable[Hashable]) -> Hashable | None:
    return next((value for value, count in Counter(values).items() if count > 1), None)


def read_localizations(source: Path | Table) -> LocalizationTable:
    name = str(source) if isinstance(source, Path) else "localizations"
    table = read_table(source) if isinstance(source, Path) else standardised(source, name)
    if "kept" in table:
        words = np.char.lower(np.char.strip(np.asarray(table["kept"], str)))
        kept = np.isin(words, ("true", "1", "1.0"))
        if not kept.any() or not (kept | np.isin(words, ("false", "0", "0.0"))).all():
            raise InputError(f"{name}: the column kept must be true or false in every row, and true in some.")
        table = table.mapped(lambda values: np.asarray(values)[kept])
    columns, (used, assumed) = positions_in_degrees(table, name), position_columns(table)
    used += ["kept", "event", "name"]
    if any(key in table for key in _ELLIPSE):
        used += _ELLIPSE
        columns |= checked_columns(table, _ELLIPSE, name)
    elif size := next((key for key in ("sigma_deg", "area90_deg2") if key in table), None):
        values = checked_columns(table, [size], name)[size]
        used.append(size)
        sigma = values if size == "sigma_deg" else np.sqrt(values / _AREA_90)
        columns |= dict(zip(_ELLIPSE, (sigma, sigma, 0 * sigma), strict=True))
    else:
        raise InputError(
            f"{name}: no column gives the errors. Add sigma_deg, or area90_deg2, or {', '.join(_ELLIPSE)}."
        )
    distances = None
    if all(key in table for key in _DISTANCE):
        used += _DISTANCE
        distances = np.array(list(checked_columns(table, _DISTANCE, name).values()))
    names = _event_names(table, name)
    if names and (twice := _repeated(names)) is not None:
        raise InputError(f"{name}: it lists the same event twice, {twice}. Keep one row for each.")
    # Mergers in one host may share a position only if that is exact.
    rows = np.array(list(columns.values())).T[columns["sigma_minor_deg"] > 0]
    if isinstance(row := _repeated(map(tuple, rows.tolist())), tuple):
        raise InputError(f"{name}: it lists the same event twice, at ({row[0]:g}, {row[1]:g}). Keep one row for each.")
    names = names or [f"row {index + 1}" for index in range(len(columns["ra_deg"]))]
    notes = [f"{Path(name).name}: {note}" for note in reading_notes(table.spelling, used, assumed)]
    return LocalizationTable(names, Ellipses.from_degrees(columns), distances, notes)


def read_membership(path: Path, subpopulation: str | None, events: Sequence[str]) -> tuple[str, np.ndarray]:
    """The subpopulation's name, and each event's probability of belonging to it."""
    headings = {"event", "name", standard_name(subpopulation)}
    table = read_table(path, headings)
    table = table.renamed({name: name.removeprefix("'") for name in table})
    if (names := _event_names(table, str(path))) is None:
        raise InputError(f"{path}: no column 'event'. Add one that names the events.")
    if (twice := _repeated(names)) is not None:
        raise InputError(f"{path}: it lists the same event twice, {twice}. Keep one row for each.")
    choices = [name for name in table if name not in ("event", "name") and not name.startswith("unnamed ")]
    column = table.key_of(subpopulation) if subpopulation else choices[0] if len(choices) == 1 else ""
    if column not in choices:
        raise InputError(f"{path}: events.subpopulation must name one of its columns. {suggest(column, choices)}")
    values = numeric_columns(table, [column], str(path))[column]
    if not ((values >= 0) & (values <= 1 + 1e-6)).all():
        raise InputError(f"{path}: {column} must be a probability, from 0 to 1, in every row.")
    probability = dict(zip(names, values.clip(0, 1), strict=True))
    if absent := [event for event in events if event not in probability]:
        raise InputError(
            f"{path}: no row for {', '.join(absent[:3])} ({len(absent)} in all). Add the rows, or leave those events "
            f"out."
        )
    return subpopulation or column, np.array([probability[event] for event in events])
