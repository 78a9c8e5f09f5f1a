"""Single panels, and the sheet that holds them. Neither pyplot nor LaTeX is needed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from gwcensus.population import shapes
from gwcensus.population.grid import LOGARITHMIC_AXES, coordinate
from gwcensus.population.queries import Population

# Okabe and Ito's colours, which every kind of colour blindness tells apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000")
CONTOURS = {0.5: "-", 0.9: "--", 0.95: ":"}
RATE_UNIT = r"\mathrm{Gpc^{-3}\,yr^{-1}}"
SYMBOLS = {
    "mass_1": "m_1",
    "mass_2": "m_2",
    "mass_ratio": "q",
    "chirp_mass": r"\mathcal{M}",
    "chi_eff": r"\chi_\mathrm{eff}",
    "chi_p": r"\chi_p",
    "redshift": "z",
}
_CONTOUR_COLOUR = "#D55E00"
_PRIOR_SHADE: dict[str, Any] = {"facecolor": "0.45", "alpha": 0.25, "linewidth": 0}
_SCALES = {False: ("Blues", LogNorm(1e-3, 1)), True: ("YlGnBu", LogNorm(0.3, 100))}
_DECADES, _LEAST_NATS = 6, 0.1
_PANEL, _GAP, _TOP = (2.1, 1.75), (0.78, 0.8), 0.75


FRACTION_LABELS = {"chi_eff < 0": r"$\chi_\mathrm{eff}<0$", "q > 0.7": "$q>0.7$"}


def share_label(name: str) -> str:
    return f"share with {FRACTION_LABELS.get(name, plain(name))}"


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def plain(text: str) -> str:
    """A user's text, which Matplotlib must not read as mathematics."""
    return text.replace("$", r"\$")


class Sheet:
    """Panels of one size, under a strip for the key. Fixed geometry draws far faster than a fitted layout."""

    def __init__(self, rows: int, columns: int, *, trusted: bool = True, stretch: float = 1.0) -> None:
        self._panel = _PANEL[0] * stretch, _PANEL[1]
        self._size = max(columns * (self._panel[0] + _GAP[0]) + 0.25, 6.2), rows * (_PANEL[1] + _GAP[1]) + _TOP - 0.2
        self._left = (self._size[0] - columns * (self._panel[0] + _GAP[0]) - 0.25) / 2 + _GAP[0]
        self.figure = Figure(figsize=self._size)
        self._keys: dict[str, Any] = {}
        if not trusted:
            self.figure.text(
                0.5, 0.5, "NOT TO BE TRUSTED", color="#D55E00", size=30, alpha=0.5, ha="center", rotation=20
            )

    def _place(self, left: float, top: float, width: float, height: float) -> Axes:
        across, up = self._size
        return self.figure.add_axes((left / across, 1 - (top + height) / up, width / across, height / up))

    def panel(self, row: int, column: int, title: str = "") -> Axes:
        panel = self._place(
            self._left + column * (self._panel[0] + _GAP[0]), _TOP + row * (_PANEL[1] + _GAP[1]), *self._panel
        )
        panel.tick_params(labelsize=9)
        panel.set_title(title, fontsize=10, y=1.0, pad=4)
        # Fixed positions spare Matplotlib from measuring every tick label.
        panel.xaxis.set_label_coords(0.5, -0.16)
        panel.yaxis.set_label_coords(-0.47 / self._panel[0], 0.5)
        return panel

    def key(self, label: str, **style: Any) -> None:
        self._keys[label] = Line2D([], [], **style)

    def finish(self, planes: bool = False, uncertainty: bool = False, shaded: bool = True) -> Figure:
        if planes:
            for probability, style in CONTOURS.items():
                self.key(f"{probability:.0%}", color=_CONTOUR_COLOUR, linestyle=style)
            colours, norm = _SCALES[uncertainty]
            bar = self._place(self._size[0] - 2.15, 0.25, 1.8, 0.09)
            self.figure.colorbar(ScalarMappable(norm, colours), bar, orientation="horizontal").ax.tick_params(
                labelsize=7, pad=1, length=2
            )
            bar.minorticks_off()
            bar.set_title(
                "90% width / median" if uncertainty else "median density / its peak", fontsize=8, y=1.0, pad=3
            )
        keys = self._keys | ({"repeats the prior": Patch(**_PRIOR_SHADE)} if shaded else {})
        columns = max(int((self._size[0] - 2.3 * planes) / (0.55 + 0.07 * max(map(len, keys), default=1))), 1)
        self.figure.legend(
            keys.values(), keys, loc="upper left", ncols=min(columns, 8), frameon=False, fontsize=9, labelspacing=0.2
        )
        return self.figure


def label_axis(panel: Axes, which: str, axis: str, limits: Sequence[float] | np.ndarray) -> None:
    ticks, logarithmic = getattr(panel, f"{which}axis"), axis in LOGARITHMIC_AXES
    if logarithmic and limits[1] > 3 * limits[0]:
        panel.set(**{f"{which}scale": "log"})
        ticks.set_major_locator(LogLocator(subs=(1, 2, 5) if limits[1] < 45 * limits[0] else (1, 3)))
        ticks.set_minor_locator(NullLocator())
    else:
        ticks.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
    ticks.set_major_formatter("{x:g}")
    unit = r"\ [M_\odot]" if logarithmic else ""
    panel.set(**{f"{which}label": f"${SYMBOLS[axis]}{unit}$", f"{which}lim": tuple(limits)})


def _selected(answer: xr.DataArray, empty: float = 0) -> xr.DataArray:
    """The bins that the selection reaches, with an empty one added wherever it leaves a gap between two."""
    for axis in shapes.bin_axes(answer):
        answer = answer.isel({axis: answer[f"{axis}_width"].to_numpy() > 0})
        low, high = (answer[f"{axis}_{end}"].to_numpy() for end in ("low", "high"))
        if len(gaps := np.flatnonzero(low[1:] > high[:-1]) + 1):
            rows, real = np.insert(np.arange(len(low)), gaps, gaps), np.insert(np.ones(len(low)), gaps, 0)
            ends = {"low": np.insert(low, gaps, high[gaps - 1]), "high": np.insert(high, gaps, low[gaps])}
            answer = answer.isel({axis: rows}).where(xr.Variable(axis, real > 0), empty)
            answer = answer.assign_coords({f"{axis}_{end}": (axis, values) for end, values in ends.items()})
    return answer


def _edges(answer: xr.DataArray, axis: str) -> np.ndarray:
    return np.append(answer[f"{axis}_low"], answer[f"{axis}_high"][-1])


def _repeats_prior(population: Population, *axes: str) -> np.ndarray:
    return _selected(population.information(*axes), np.nan).to_numpy() < _LEAST_NATS


def draw_line(panel: Axes, pdf: xr.DataArray, **style: Any) -> None:
    """A distribution without draws, such as a simulation's."""
    pdf = _selected(pdf)
    panel.stairs(pdf, _edges(pdf, str(pdf.dims[0])), baseline=None, **style)


def draw_bands(
    panel: Axes, parts: Sequence[Population], axis: str, *, rate: bool = False, colours: Sequence[str] = COLOURS
) -> None:
    """Each part's median and 90% band. The band is grey and the median dotted where they repeat the prior."""
    tops, floors, ends = list[float](), list[float](), list[float]()
    for index, part in enumerate(parts):
        answer, tint = _selected(part.density(axis) if rate else part.pdf(axis)), colours[index % len(colours)]
        edges, (low, median, high) = _edges(answer, axis), np.quantile(answer, [0.05, 0.5, 0.95], axis=(0, 1))
        repeats = _repeats_prior(part, axis)
        for shown, style in ((~repeats, _PRIOR_SHADE | {"facecolor": tint}), (repeats, _PRIOR_SHADE)):
            panel.stairs(np.where(shown, high, low), edges, baseline=low, fill=True, **style)
        panel.stairs(median, edges, baseline=None, color=tint, linewidth=1, linestyle=":")
        panel.stairs(np.where(repeats, np.nan, median), edges, baseline=None, color=tint, linewidth=1.5)
        tops.append(high.max())
        floors.append(low[low > 0].min())
        ends += [edges[:-1][high > 0][0], edges[1:][high > 0][-1]]
    symbol, mass = SYMBOLS[axis], axis in LOGARITHMIC_AXES
    if mass:
        panel.set(yscale="log", ylim=(max(min(floors), max(tops) / 10**_DECADES), 2 * max(tops)))
        if max(tops) < 30 * min(floors):  # too short a range to carry two decades' labels
            panel.set(yscale="linear", ylim=(0, 1.08 * max(tops)))
        panel.yaxis.set_minor_locator(NullLocator())
    else:
        panel.set_ylim(0, 1.08 * max(tops))
        panel.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    unit = (RATE_UNIT if rate else "") + (r"\,M_\odot^{-1}" if mass else "")
    panel.set_ylabel(
        (f"$dR/d{symbol}$" if rate else f"$p({symbol})$") + (f" $[{unit}]$" if unit else ""), fontsize=8 if rate else 10
    )
    label_axis(panel, "x", axis, (min(ends), max(ends)))


def draw_plane(panel: Axes, population: Population, across: str, up: str, *, uncertainty: bool = False) -> None:
    """The median density, per ln mass, or its fractional uncertainty; with contours of the median."""
    pdf = _selected(population.pdf(up, across, per_log_mass=True))
    x, y = _edges(pdf, across), _edges(pdf, up)
    low, median, high = np.quantile(pdf, [0.05, 0.5, 0.95], axis=(0, 1))
    occupied = np.ma.masked_equal(median, 0)
    colours, norm = _SCALES[uncertainty]
    panel.pcolormesh(
        x,
        y,
        (high - low) / occupied if uncertainty else occupied / median.max(),
        norm=norm,
        cmap=colours,
        rasterized=True,
    )
    cells = np.argwhere(_repeats_prior(population, up, across))
    corners = [[(x[j], y[i]), (x[j + 1], y[i]), (x[j + 1], y[i + 1]), (x[j], y[i + 1])] for i, j in cells]
    panel.add_collection(PolyCollection(corners, antialiased=False, **_PRIOR_SHADE))
    if min(median.shape) > 1:
        share, order = (
            median * np.outer(np.diff(coordinate(up, y)), np.diff(coordinate(across, x))),
            np.argsort(-median, axis=None),
        )
        ranks = np.searchsorted(np.cumsum(share.flat[order]) / share.sum(), list(CONTOURS))
        levels = {0.999 * median.flat[order[rank]]: style for rank, style in zip(ranks, CONTOURS.values(), strict=True)}
        # Padded to the outer edges, so that contours do not stop at the last centre.
        xs, ys = (np.r_[e[0], (e[1:] + e[:-1]) / 2, e[-1]] for e in (x, y))
        styles = [levels[level] for level in sorted(levels)]
        panel.contour(
            xs, ys, np.pad(median, 1, "edge"), sorted(levels), colors=_CONTOUR_COLOUR, linestyles=styles, linewidths=1.1
        )
    label_axis(panel, "x", across, x[[0, -1]])
    label_axis(panel, "y", up, y[[0, -1]])


def draw_histogram(panel: Axes, draws: xr.DataArray, limits: tuple[float, float], label: str, **style: Any) -> None:
    heights, edges = np.histogram(draws, 40, limits, density=True)
    panel.stairs(heights, edges, **{"linewidth": 1.4, **style})
    panel.set(xlabel=label, ylabel="probability density", xlim=limits, yticks=[])
    panel.yaxis.set_label_coords(-0.04, 0.5)
    panel.xaxis.set_major_locator(MaxNLocator(4))
