"""HEALPix maps of counts, completeness or masks, in either ordering and frame."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gwcensus.data.fits import fits_table
from gwcensus.data.formats import suffix, unreadable
from gwcensus.physics import sphere
from gwcensus.runtime.errors import InputError
from gwcensus.runtime.files import require_file

MAX_ORDER = 12
_UNSEEN = -1e30
_MEANINGS = {
    "ordering": ("ORDERING", {"RING": "ring", "NEST": "nested", "NESTED": "nested"}),
    "frame": (
        "COORDSYS",
        dict.fromkeys(("C", "Q", "CEL", "CELESTIAL", "EQU", "EQUATORIAL", "ICRS", "FK5"), "equatorial")
        | dict.fromkeys(("G", "GAL", "GALACTIC"), "galactic"),
    ),
}


@dataclass(frozen=True)
class HealpixMap:
    """In nested order, with NaN where the file is masked."""

    values: np.ndarray
    galactic: bool = False

    @property
    def order(self) -> int:
        return sphere.order_of(self.values)

    def own_cells(self, order: int, cells: np.ndarray) -> np.ndarray:
        """The cells of this map that hold the centres of some equatorial ones."""
        vectors = sphere.galactic_vectors(order, cells) if self.galactic else sphere.healpix(order).pix2vec(cells)
        return sphere.healpix(self.order).vec2pix(vectors)

    def equatorial(self, order: int) -> np.ndarray:
        """Means over equatorial cells. A cell that touches a masked one is masked."""
        if not self.galactic:
            return sphere.regrade(self.values, order)
        quarters = np.arange(sphere.cell_count(order) // 3)  # of one base cell at a time
        return np.concatenate(
            [
                self.values[self.own_cells(order + 1, quarters + base * len(quarters))].reshape(-1, 4).mean(axis=1)
                for base in range(12)
            ]
        )


def header_setting(header: Mapping[str, Any], setting: str, path: Path) -> str | None:
    """The ordering or frame that a header states."""
    key, meanings = _MEANINGS[setting]
    stated = str(header.get(key) or "").strip().upper()
    if stated not in ("", "UNKNOWN", *meanings):
        raise InputError(
            f"{path}: {key} is {stated!r}. Convert the map to {' or '.join(sorted(set(meanings.values())))}."
        )
    return meanings.get(stated)


def whole_sky(values: Any, ordering: str, path: Path) -> np.ndarray:
    """One value for every pixel, in nested order."""
    values = np.ravel(values)
    if values.dtype.kind not in "biuf" or len(values) != sphere.cell_count(sphere.order_of(values)):
        raise InputError(
            f"{path}: {len(values):,} values are not a HEALPix map, which has 12 nside^2 numbers, nside a power of two."
        )
    if sphere.order_of(values) > MAX_ORDER:
        raise InputError(f"{path}: its nside passes the limit of {2**MAX_ORDER}. Coarsen it.")
    return sphere.nested(values) if ordering == "ring" else values


def read_map(
    path: Path, stated: Mapping[str, str | None], if_silent: Mapping[str, str | None], notes: list[str]
) -> HealpixMap:
    """`stated` is the ordering and frame given for this file, which a header must not contradict."""
    header: Mapping[str, Any] = {}
    if bare := suffix(path) == ".npy":
        require_file(path)
        try:
            values = np.load(path, allow_pickle=False)
        except (ValueError, OSError, EOFError) as error:
            raise unreadable(path, "a NumPy .npy", f"not an array of numbers ({error}).") from error
        if not isinstance(values, np.ndarray):
            raise InputError(f"{path}: this is a NumPy .npz file. Save the one map with numpy.save.")
        if values.ndim != 1:
            raise InputError(f"{path}: its shape is {values.shape}. Save one HEALPix map, as a flat array.")
    else:
        with fits_table(path) as (header, columns):
            values = _fits_values(header, columns, path)
    known = {"frame": "equatorial"} if path.name.startswith("selection_function_NSIDE") else {}  # Quaia's
    settings = {}
    for name in _MEANINGS:
        found = header_setting(header, name, path)
        if found and stated.get(name) not in (None, found):
            raise InputError(
                f"{path}: its header says {found}, but {name} is set to {stated[name]}. Remove or mend that."
            )
        settings[name] = found or stated.get(name) or known.get(name) or if_silent.get(name)
        if not settings[name] and (bare or name == "ordering"):
            raise InputError(
                f'{path}: the file does not state its {name}. Set ordering = "ring" or "nested"'
                + (', and frame = "equatorial" or "galactic".' if bare else ".")
            )
        if name == "frame" and not (found or stated.get(name)):
            notes.append(f"{path.name} states no frame, and is taken as {settings[name] or 'equatorial'}.")
    values = whole_sky(values, str(settings["ordering"]), path).astype(float)
    values[(values < _UNSEEN) & np.isfinite(values)] = np.nan
    return HealpixMap(values, settings["frame"] == "galactic")


def _fits_values(header: Mapping[str, Any], columns: dict[str, Any], path: Path) -> np.ndarray:
    if str(header.get("INDXSCHM", "")).strip() != "EXPLICIT" or "PIXEL" not in columns:
        return np.array(next(iter(columns.values())))
    pixels, nside = np.ravel(columns.pop("PIXEL")), int(header.get("NSIDE", 0))
    if not (columns and nside <= 2**MAX_ORDER and pixels.min() >= 0 and pixels.max() < 12 * nside**2):
        raise InputError(f"{path}: its PIXEL column does not fit its NSIDE of {nside}, or that passes {2**MAX_ORDER}.")
    values = np.full(12 * nside**2, np.nan)
    values[pixels] = np.ravel(next(iter(columns.values())))
    return values
