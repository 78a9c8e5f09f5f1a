"""Write a finished fit's page and figures."""

import warnings
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from gwcensus.config.files import read_subpopulations
from gwcensus.data.synthesis import Channel, read_channels
from gwcensus.population.result import Result, as_result
from gwcensus.report import overlays
from gwcensus.report.gallery import gallery
from gwcensus.report.html import render_page, with_sections
from gwcensus.report.images import RENDERER, save_images
from gwcensus.report.page import page_content
from gwcensus.runtime.errors import OutputWarning
from gwcensus.runtime.files import make_folder, user_path, write_text
from gwcensus.runtime.output.view_folder import ViewFolder
from gwcensus.runtime.workers import Workers
from gwcensus.workflows.views import view_folder

_PAGE = "report.html"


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
    inputs = [user_path(path) for path in (subpopulations, truth) if path]
    with view_folder(result, "report", out or result.path.parent, [_PAGE], inputs, complete=figures) as folder:
        stage_report(result, folder.staging, figures, true)
    return folder.path / _PAGE


def stage_report(result: Result, folder: Path, figures: bool, true: Mapping[str, Channel] | None = None) -> None:
    """Write the page, and the figures if asked, in a staging folder. `true` is a mock's truth, to draw over the fit."""
    # One process works out each figure while another renders the last.
    with threadpool_limits(1), Workers(RENDERER, 1) as workers:
        extra = [("truth", "Recovery of the mock's truth", overlays.channels(result, true))] if true else []
        result.population.rate()  # loads the draws while the worker starts
        workers.set_up(("png", "pdf") if figures else ("png",))
        drawn = {name: (title, workers.submit(figure)) for name, title, figure in chain(extra, gallery(result))}
        content = page_content(result)
        images = {name: future.result() for name, (_, future) in drawn.items()}
    for name, own in images.items() if figures else ():
        save_images(own, make_folder(folder / "figures") / name)
    pictures = {name: (title, images[name]["png"]) for name, (title, _) in drawn.items()}
    page = render_page("report.html.jinja", content, pictures)
    write_text(folder / _PAGE, with_sections(page, _joined(_stored_sections(result))))


def _section_name(result: Result, name: str) -> str:
    return f"sections/{result.attributes['analysis'][:12]}-{name}.html"


def _stored_sections(result: Result) -> dict[str, str]:
    """Return the text of each section that a study has added to this fit's page, by its file's name."""
    paths = result.path.parent.glob(_section_name(result, "*"))
    return {path.name: path.read_text(encoding="utf-8") for path in paths}


def _joined(sections: Mapping[str, str]) -> str:
    return "".join(sections[name] for name in sorted(sections))


def stage_section(
    result: Result, folder: ViewFolder, name: str, content: Mapping[str, Any], pictures: Mapping[str, tuple[str, bytes]]
) -> None:
    """Add a study's findings to the fit's page, and keep them for whenever that is written again."""
    path, section = folder.staging / _section_name(result, name), render_page("section.html.jinja", content, pictures)
    make_folder(path.parent)
    write_text(path, section)
    if obstacle := folder.obstacle(_PAGE):
        message = f"{folder.path}: {obstacle}, so nothing was added to it. Move it, and run `gwcensus report`."
        warnings.warn(message, OutputWarning, stacklevel=1)
    elif (page := folder.path / _PAGE).exists():
        sections = _joined(_stored_sections(result) | {path.name: section})
        write_text(folder.staging / _PAGE, with_sections(page.read_text(encoding="utf-8"), sections))
