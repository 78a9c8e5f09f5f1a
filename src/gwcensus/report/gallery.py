"""Every figure that applies to a fit."""

from collections.abc import Callable, Iterator
from functools import partial

from matplotlib.figure import Figure

from gwcensus.population.result import Result
from gwcensus.report import figures

_MAPS = {
    "marginals": (figures.marginals, "Marginal distributions"),
    "planes": (figures.planes, "Pairs of axes, by subpopulation"),
    "spin-planes-by-mass": (figures.spin_planes_by_mass, "Spins of heavy mergers, by mass"),
    "spin-planes-by-ratio": (figures.spin_planes_by_ratio, "Spins by subpopulation and mass ratio"),
}
GALLERY: dict[str, tuple[Callable[..., Figure], str]] = {
    "marginals": _MAPS["marginals"],
    "mass-spectra": (figures.mass_spectra, "Mass spectra"),
    "evolution": (figures.evolution, "Rate against redshift"),
    "conditionals": (figures.conditionals, "Distributions by subpopulation"),
    **_MAPS,
    "ratio-and-spin": (figures.ratio_and_spin, "Mass ratio and effective spin"),
    "fractions": (figures.fractions, "Shares by subpopulation"),
    **{
        f"{name}-uncertainty": (partial(f, uncertainty=True), f"Uncertainty: {t.lower()}")
        for name, (f, t) in _MAPS.items()
    },
    "traces": (figures.traces, "Traces of the chains"),
}


def gallery(result: Result) -> Iterator[tuple[str, str, Figure]]:
    """Names, titles and figures."""
    for name, (draw, title) in GALLERY.items():
        try:
            if name != "marginals-uncertainty" or len(figures.shape_axes(result.population)) > 1:
                yield name, title, draw(result)
        except figures.NotApplicable:
            continue
