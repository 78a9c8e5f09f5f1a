"""Every figure that applies to a fit, and the files that figures go to."""

import io
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from gwcensus.population.result import Result
from gwcensus.report import figures
from gwcensus.runtime.files import atomic_file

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
_DOTS_PER_INCH = 130


def gallery(result: Result) -> Iterator[tuple[str, str, Figure]]:
    """Names, titles and figures."""
    for name, (draw, title) in GALLERY.items():
        try:
            if name != "marginals-uncertainty" or len(figures.shape_axes(result.population)) > 1:
                yield name, title, draw(result)
        except figures.NotApplicable:
            continue


def png_of(figure: Figure) -> bytes:
    figure.savefig(stream := io.BytesIO(), format="png", dpi=_DOTS_PER_INCH, pil_kwargs={"compress_level": 3})
    return stream.getvalue()


def save_figure(figure: Figure, stem: Path, png: bytes | None = None) -> None:
    """As PNG and as PDF, whose text is embedded as journals ask."""
    with atomic_file(stem.with_name(f"{stem.name}.png")) as stream:
        stream.write(png or png_of(figure))
    with atomic_file(stem.with_name(f"{stem.name}.pdf")) as stream, rc_context({"pdf.fonttype": 42}):
        figure.savefig(stream, format="pdf", dpi=300)
