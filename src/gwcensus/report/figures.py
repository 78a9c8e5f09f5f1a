"""Figures of a finished fit, as Matplotlib objects. They need neither pyplot nor LaTeX."""

from itertools import combinations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from gwcensus.population.grid import LOGARITHMIC_AXES, Grid, coordinate
from gwcensus.population.result import Result

_SYMBOLS = {
    "mass_1": "m_1",
    "mass_2": "m_2",
    "mass_ratio": "q",
    "chi_eff": r"\chi_\mathrm{eff}",
    "chi_p": r"\chi_p",
    "redshift": "z",
}
_BLUE, _ORANGE = "#0072B2", "#D55E00"
_CONTOURS = {0.95: ":", 0.9: "--", 0.5: "-"}
_DECADES = 4


def _format_axis(panel: Axes, which: str, axis: str, grid: Grid) -> None:
    ticks: Axis = getattr(panel, f"{which}axis")
    if axis in LOGARITHMIC_AXES:
        panel.set(**{f"{which}scale": "log"})
        ticks.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ticks.set_major_formatter(StrMethodFormatter("{x:g}"))
        ticks.set_minor_formatter(NullFormatter())
    unit = r"\ [M_\odot]" if axis in LOGARITHMIC_AXES else ""
    panel.set(**{f"{which}label": f"${_SYMBOLS[axis]}{unit}$", f"{which}lim": tuple(grid.edges[axis][[0, -1]])})


def _draw_band(panel: Axes, result: Result, axis: str) -> None:
    grid, rates = result.population.support.grid, result.trace[f"rate_{axis}"]
    edges, symbol = grid.edges[axis], _SYMBOLS[axis]
    if axis == "redshift":
        values, title = rates.to_numpy(), r"$R(z)\ [\mathrm{Gpc^{-3}\,yr^{-1}}]$"
    else:
        values = (rates / result.trace["rate"]).to_numpy() / np.diff(edges)
        title = f"$p({symbol})$" + (r" $[M_\odot^{-1}]$" if axis in LOGARITHMIC_AXES else "")
    low, median, high = np.quantile(values, [0.05, 0.5, 0.95], axis=(0, 1))
    panel.stairs(high, edges, baseline=low, fill=True, color=_BLUE, alpha=0.25)
    panel.stairs(median, edges, baseline=None, color=_BLUE, linewidth=1.5)
    if axis in (*LOGARITHMIC_AXES, "redshift"):
        panel.set_yscale("log")
    else:
        panel.set_ylim(bottom=0)
    panel.set_title(title, fontsize="medium")
    _format_axis(panel, "x", axis, grid)


def _draw_plane(panel: Axes, result: Result, across: str, up: str) -> None:
    grid = result.population.support.grid
    x, y = grid.edges[across], grid.edges[up]
    share = np.median(result.population.pdf(up, across), axis=(0, 1)) * np.outer(np.diff(y), np.diff(x))
    density = share / np.outer(np.diff(coordinate(up, y)), np.diff(coordinate(across, x)))
    density /= density.max()
    panel.pcolormesh(x, y, np.ma.masked_equal(density, 0), norm=LogNorm(10.0**-_DECADES, 1), cmap="Blues")
    if min(density.shape) > 1:
        order = np.argsort(density, axis=None)[::-1]
        enclosed = np.cumsum(share.flat[order]) / share.sum()
        # Padded to the outer edges, so that contours do not stop at the last centre.
        xs, ys = (np.r_[grid.edges[a][0], grid.midpoints(a), grid.edges[a][-1]] for a in (across, up))
        for probability, style in _CONTOURS.items():
            level = 0.999 * density.flat[order[np.searchsorted(enclosed, probability)]]
            if level > density.min():
                panel.contour(
                    xs,
                    ys,
                    np.pad(density, 1, "edge"),
                    [level],
                    colors=_ORANGE,
                    linestyles=style,
                    linewidths=1.2,
                )
    _format_axis(panel, "x", across, grid)
    _format_axis(panel, "y", up, grid)


def _mark_if_untrusted(figure: Figure, result: Result) -> Figure:
    if not result.trusted:
        figure.suptitle("NOT TO BE TRUSTED", color=_ORANGE, weight="bold")
    return figure


def marginals_figure(result: Result) -> Figure:
    """One-axis distributions with 90% bands, and the median of each pair with 50, 90 and 95% contours."""
    axes = result.population.axes
    side = 2.5 * len(axes) + 0.8
    figure = Figure(figsize=(side, side), layout="constrained")
    cells = figure.add_gridspec(len(axes), len(axes))
    for index, axis in enumerate(axes):
        _draw_band(figure.add_subplot(cells[index, index]), result, axis)
    planes = list(combinations(enumerate(a for a in axes if a != "redshift"), 2))
    for (column, across), (row, up) in planes:
        _draw_plane(panel := figure.add_subplot(cells[row, column]), result, across, up)
    if planes:
        key = figure.add_subplot(cells[0, -1])
        key.set_axis_off()
        label = "median density / its peak\n(per ln mass)"
        figure.colorbar(
            panel.collections[0],
            key.inset_axes((0.05, 0.3, 0.9, 0.07)),
            orientation="horizontal",
            label=label,
        )
        for probability, style in reversed(_CONTOURS.items()):
            key.plot([], [], style, color=_ORANGE, label=f"{probability:.0%} of mergers")
        key.legend(loc="upper center", frameon=False)
    return _mark_if_untrusted(figure, result)


def traces_figure(result: Result) -> Figure:
    """Every chain's hyperparameters, total rate and Monte Carlo variance."""
    names = [*result.summary["hyperparameters"], "rate", "variance"]
    rows = -(-len(names) // 2)
    figure = Figure(figsize=(10.8, 1.5 * rows + 0.4))
    figure.subplots_adjust(0.06, 0.4 / rows, 0.99, 1 - 0.35 / rows, wspace=0.14, hspace=0.65)
    for index, name in enumerate(names):
        panel = figure.add_subplot(rows, 2, index + 1)
        panel.plot(result.trace[name].to_numpy().T, linewidth=0.4, alpha=0.7)
        panel.set_title(name, fontsize="medium")
        panel.set(xmargin=0, xlabel="draw" if index >= len(names) - 2 else "")
    if (limit := result.summary["diagnostics"]["max_variance"]) is not None:
        panel.axhline(limit, color="black", linestyle="--", linewidth=1)
    return _mark_if_untrusted(figure, result)
