"""report.html: one self-contained page."""

import base64
import io
import json
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from matplotlib.figure import Figure

from gwcensus.population.result import Result
from gwcensus.report import terminal
from gwcensus.report.figures import marginals_figure, traces_figure


def _png(figure: Figure) -> str:
    figure.savefig(stream := io.BytesIO(), format="png", dpi=110)
    return base64.b64encode(stream.getvalue()).decode()


def render_report(result: Result) -> str:
    pages = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined)
    return pages.get_template("report.html.jinja").render(
        summary=result.summary,
        text=terminal,
        marginals=_png(marginals_figure(result)),
        traces=_png(traces_figure(result)),
        configuration=result.attributes["configuration"],
        versions=json.loads(result.attributes["versions"]),
        checksums=json.loads(result.attributes["input_checksums"]),
    )
