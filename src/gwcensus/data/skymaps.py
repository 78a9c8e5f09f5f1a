"""The LVK's sky maps, flat or multi-order."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gwcensus.data.event_choice import matching, name_in
from gwcensus.data.fits import FITS_SUFFIXES, fits_table
from gwcensus.data.healpix_maps import header_setting, whole_sky
from gwcensus.physics import sphere
from gwcensus.runtime.errors import InputError
from gwcensus.runtime.files import digest, user_path

_LAYERS = ("DISTMU", "DISTSIGMA")
_LARGEST_CELL = 1e-4  # in probability: a flat map's pixels are merged up to this
_ALERT = re.compile(r"(?<![A-Za-z0-9])M?S\d{6}[a-z]+")
_MOST_VARIANTS = 8


@dataclass(frozen=True)
class SkyMap:
    """Multi-order cells and their probabilities. `layers` holds DISTMU and DISTSIGMA, in Mpc."""

    name: str
    path: Path
    time: str
    uniq: np.ndarray
    probability: np.ndarray
    layers: np.ndarray | None

    def _areas(self) -> np.ndarray:
        return sphere.cell_area(sphere.split_uniq(self.uniq)[0])

    def credible_area(self, level: float = 0.9) -> float:
        """In square degrees."""
        areas = self._areas()
        densest = np.argsort(-self.probability / areas)
        held, covered = (np.r_[0, np.cumsum(values[densest], dtype=float)] for values in (self.probability, areas))
        return float(np.interp(level, held, covered)) * sphere.SQUARE_DEGREES


def read_skymap(path: str | Path) -> SkyMap:
    """A flat or multi-order FITS file, gzipped or not."""
    with fits_table(path := user_path(path)) as (header, columns):
        if header_setting(header, "frame", path) == "galactic":
            raise InputError(f"{path}: it is in Galactic coordinates. A sky map must be equatorial, as the LVK's are.")
        multi_order = str(header.get("ORDERING", "")).strip().upper() == "NUNIQ"
        uniq, probability, layers = (_multi_order if multi_order else _flat)(header, columns, path)
    alert, stated = _ALERT.search(path.name), str(header.get("OBJECT", "")).strip()
    name = name_in(path) or (alert and alert[0]) or name_in(Path(stated.replace("/", " ")))
    name = name or (stated if _ALERT.fullmatch(stated) else re.sub(r"(\.(multiorder|fits?|fts|gz))+$", "", path.name))
    kept = np.flatnonzero(probability)
    kept = kept[np.argsort(uniq[kept])]
    probability = (probability[kept] / probability.sum()).astype(np.float32)
    distances = np.array(layers, np.float32)[:, kept] if len(layers) == len(_LAYERS) else None
    return SkyMap(name, path, str(header.get("DATE-OBS", ""))[:19], uniq[kept], probability, distances)


def _column(columns: Mapping[str, Any], names: Sequence[str], path: Path) -> np.ndarray:
    for name in names:
        if name in columns:
            return np.ravel(columns[name])
    raise InputError(f"{path}: not a sky map: it has no column {names[0]}, only {', '.join(list(columns)[:10])}.")


def _checked(probability: np.ndarray, column: str, path: Path) -> np.ndarray:
    if not (np.isfinite(probability).all() and probability.min() > -1e-9):
        raise InputError(f"{path}: {column} holds negative or missing values. A sky map is a probability everywhere.")
    if abs((total := probability.sum(dtype=float)) - 1) > 0.01:
        raise InputError(
            f"{path}: the probabilities sum to {total:.4g}, and must sum to one. Normalise the map: PROB is per pixel, "
            "and PROBDENSITY per steradian."
        )
    return probability.clip(0)


def _multi_order(header: Any, columns: Mapping[str, Any], path: Path) -> tuple[np.ndarray, np.ndarray, list]:
    uniq = _column(columns, ["UNIQ"], path).astype(np.int64)
    if uniq.min() < 4 or len(np.unique(uniq)) < len(uniq):
        raise InputError(f"{path}: UNIQ holds repeated or impossible cells.")
    probability = _column(columns, ["PROBDENSITY"], path) * sphere.cell_area(sphere.split_uniq(uniq)[0])
    return uniq, _checked(probability, "PROBDENSITY", path), [np.array(columns[n]) for n in _LAYERS if n in columns]


def _flat(header: Any, columns: Mapping[str, Any], path: Path) -> tuple[np.ndarray, np.ndarray, list]:
    if (ordering := header_setting(header, "ordering", path)) is None:
        raise InputError(f"{path}: its header has no ORDERING. Add it: NESTED, RING or NUNIQ.")
    # healpy calls a column T unless it is given a name.
    pixels = whole_sky(_column(columns, ["PROB", "PROBABILITY", "T"], path), ordering, path)
    below, finest = np.r_[0, np.cumsum(_checked(pixels, "PROB", path), dtype=float)], sphere.order_of(pixels)
    cells, parts = np.arange(sphere.cell_count(min(finest, 4))), []
    for order in range(min(finest, 4), finest + 1):
        size = 4 ** (finest - order)
        before, after = below[cells * size], below[(cells + 1) * size]
        whole = (after - before <= _LARGEST_CELL) | (order == finest)
        parts.append((cells[whole] + (4 << 2 * order), before[whole], after[whole]))
        cells = (4 * cells[~whole, None] + np.arange(4)).ravel()
    uniq, before, after = map(np.concatenate, zip(*parts, strict=True))
    # A merged cell takes the distances of its median pixel.
    median = (np.searchsorted(below, (before + after) / 2) - 1).clip(0)
    return uniq, after - before, [whole_sky(columns[n], ordering, path)[median] for n in _LAYERS if n in columns]


def read_skymaps(patterns: Sequence[Path]) -> list[SkyMap]:
    maps: list[SkyMap] = []
    for pattern in patterns:
        if not (paths := matching(pattern, (*FITS_SUFFIXES, ".gz"))):
            raise InputError(f"{pattern}: no sky map is there. Check events.skymaps, relative to the configuration.")
        maps += map(read_skymap, paths)
    _refuse_repeats(maps)
    return maps


def _refuse_repeats(maps: Sequence[SkyMap]) -> None:
    sharing = defaultdict(list)
    for one in maps:
        content = digest([one.uniq, one.probability])
        for key in (("name", one.name), ("content", content), *([("time", one.time)] if "T" in one.time else [])):
            sharing[key].append(one)
    for (what, _), same in sharing.items():
        # Simulations often stamp one time on all their maps.
        if len(same) > 1 and (what != "time" or len(same) <= _MOST_VARIANTS):
            raise InputError(
                f"{same[0].path} and {same[1].path} are the same event twice ({same[0].name}): they have the same "
                f"{what}. Keep one map of each event, for example with a glob such as *Mixed.fits."
            )
