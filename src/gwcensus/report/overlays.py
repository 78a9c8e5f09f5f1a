"""Figures that set a fit beside something else: other fits, simulated channels, or a mock's truth."""

from collections.abc import Mapping
from itertools import combinations

from matplotlib.figure import Figure

from gwcensus.data.synthesis import Channel
from gwcensus.population.channels import ChannelComparison
from gwcensus.population.headlines import usable_fractions
from gwcensus.population.result import Result
from gwcensus.report.figures import NotApplicable, Parts, plane_sheet, shape_axes
from gwcensus.report.panels import Sheet, colour, draw_bands, draw_histogram, draw_line, plain, share_label

Variants = Mapping[str, Parts]
"""By fit, the same named selections of each."""


def _shared_axes(variants: Variants) -> list[str]:
    first, *others = (next(iter(parts.values())) for parts in variants.values())
    if not (axes := [axis for axis in shape_axes(first) if all(axis in other.parameters for other in others)]):
        raise NotApplicable("the fits share no axis.")
    return axes


def variant_marginals(variants: Variants, *, trusted: bool = True) -> Figure:
    """Each selection's distributions, with one band for each fit."""
    axes, names = _shared_axes(variants), list(next(iter(variants.values())))
    sheet = Sheet(len(names), len(axes), trusted=trusted)
    for row, name in enumerate(names):
        for column, axis in enumerate(axes):
            draw_bands(sheet.panel(row, column, plain(name)), [parts[name] for parts in variants.values()], axis)
    for index, fit in enumerate(variants):
        sheet.key(plain(fit), color=colour(index))
    return sheet.finish()


def variant_planes(variants: Variants, axes: tuple[str, str], *, trusted: bool = True) -> Figure:
    """One pair of axes, with a row for each fit and a column for each selection."""
    rows = [[(plain(f"{fit}: {name}"), part, axes) for name, part in parts.items()] for fit, parts in variants.items()]
    return plane_sheet(rows, trusted, False)


def variant_pairs(variants: Variants) -> list[tuple[str, str]]:
    return list(combinations([axis for axis in _shared_axes(variants) if axis != "mass_1"], 2))


def _selections(result: Result, parts: Parts | None) -> Parts:
    return parts or result.whole_and_subpopulations


def channels(result: Result, simulated: Mapping[str, Channel], parts: Parts | None = None) -> Figure:
    """Each channel's distributions and shares, over each selection's. A mock's truth is one such channel."""
    chosen, axes, boxes = _selections(result, parts), shape_axes(result.population), usable_fractions(result.population)
    sheet = Sheet(len(chosen), len(axes) + len(boxes), trusted=result.trusted)
    styles: dict[str, dict] = {
        name: {"color": colour(i + 1), "linestyle": ("-", "--", ":")[i // 6 % 3]} for i, name in enumerate(simulated)
    }
    for row, (name, part) in enumerate(chosen.items()):
        compared = {n: c for n, channel in simulated.items() if (c := ChannelComparison(part, channel)).share_selected}
        for column, axis in enumerate(axes):
            draw_bands(panel := sheet.panel(row, column, plain(name)), [part], axis)
            for variant, comparison in (item for item in compared.items() if axis in item[1].axes):
                draw_line(panel, comparison.pdf(axis), linewidth=1.2, **styles[variant])
        for column, (label, box) in enumerate(boxes.items(), len(axes)):
            panel = sheet.panel(row, column, plain(name))
            draw_histogram(panel, part.fraction(**box), (0, 1), share_label(label), color=colour(0))
            for variant, comparison in (
                item for item in compared.items() if "chi_eff" not in box or "chi_eff" in item[1].axes
            ):
                panel.axvline(comparison.fraction(**box), linewidth=1.2, **styles[variant])
    sheet.key("inferred", color=colour(0))
    for variant, style in styles.items():
        sheet.key(plain(variant), **style)
    return sheet.finish()
