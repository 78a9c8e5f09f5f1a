"""Write a finished fit's page and figures."""

from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

from gwcensus.config.files import read_subpopulations
from gwcensus.data.synthesis import read_channels
from gwcensus.population.result import Result, as_result
from gwcensus.report import overlays
from gwcensus.report.gallery import gallery, png_of, save_figure
from gwcensus.report.page import page_content, render_report
from gwcensus.runtime.files import make_folder, write_text


def write_report(
    fit: Result | str | Path,
    *,
    out: str | Path | None = None,
    figures: bool = True,
    subpopulations: str | Path | None = None,
    truth: str | Path | None = None,
) -> Path:
    """Write report.html, and each figure as PDF and PNG under figures/, in `out` or else the fit's folder.

    `subpopulations` is a TOML file whose [subpopulations] replace the fit's. `truth` is a mock's truth.h5.
    """
    result = as_result(fit)
    if subpopulations is not None:
        result = result.with_subpopulations(read_subpopulations(subpopulations))
    true = {"truth": next(iter(read_channels(truth).values()))} if truth else None
    folder, pictures = make_folder(Path(out) if out else result.path.parent), {}
    result.population.rate()  # loads the draws before two threads ask for them
    with ThreadPoolExecutor(1) as aside:  # drawing holds one core, so the tables take another
        content = aside.submit(page_content, result)
        extra = [("truth", "Recovery of the mock's truth", overlays.channels(result, true))] if true else []
        for name, title, figure in chain(extra, gallery(result)):
            pictures[name] = title, png_of(figure)
            if figures:
                save_figure(figure, make_folder(folder / "figures") / name, pictures[name][1])
    write_text(folder / "report.html", render_report(content.result(), pictures))
    return folder / "report.html"
