"""The output folder of a study or a hosts command: whose it is, and the files that all of them write."""

import io
import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import xarray as xr

from gwcensus import __version__
from gwcensus.runtime.errors import InputError, check_format_version
from gwcensus.runtime.files import require_file, user_path, write_bytes, write_text
from gwcensus.runtime.output.analysis_folder import AnalysisFolder

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT_VERSION = 1
_OUTPUTS = ("summary.json", "result.nc", "report.html")

Gallery = Iterable[tuple[str, str, "Figure"]]


@dataclass(frozen=True)
class Study:
    """`summary` is the content of summary.json, and `data` that of result.nc."""

    folder: Path
    summary: dict[str, Any]
    data: xr.DataTree


def open_study(folder: str | Path) -> Study:
    """What a hosts command or a study wrote."""
    require_file(path := user_path(folder) / "result.nc")
    try:
        with xr.open_datatree(path, engine="h5netcdf") as stored:
            if "study" not in stored.attrs:
                raise InputError(f"{folder}: this is a population fit. Open it with open_result.")
            check_format_version(path, stored.attrs["format_version"], FORMAT_VERSION)
            return Study(path.parent, json.loads(stored.attrs["summary"]), stored.load())
    except OSError as error:
        raise InputError(f"{path}: damaged ({error}). Delete it, and run its command again.") from error


class StudyFolder(AnalysisFolder):
    """Adds the files that every study writes. They are staged, and published when the study's block ends."""

    def write_summary(self, summary: Mapping[str, Any]) -> None:
        write_text(self.staging / "summary.json", json.dumps(summary, indent=1, allow_nan=False) + "\n")

    def write(
        self,
        summary: dict[str, Any],
        groups: Mapping[str, xr.Dataset],
        content: Mapping[str, Any],
        gallery: Gallery,
    ) -> Study:
        from gwcensus.report.html import render_page
        from gwcensus.report.images import save_gallery

        data = xr.DataTree.from_dict(dict(groups))
        owner = {"format_version": FORMAT_VERSION, "study": self.command, "analysis": self.identity}
        data.attrs = {**owner, "gwcensus": __version__, "summary": json.dumps(summary, allow_nan=False)}
        data.to_netcdf(stream := io.BytesIO(), engine="h5netcdf")
        write_bytes(self.staging / "result.nc", stream.getvalue())
        pictures = save_gallery(gallery, self.staging / "figures")
        write_text(
            self.staging / "report.html", render_page("study.html.jinja", {"summary": summary, **content}, pictures)
        )
        self.write_summary(summary)
        return Study(self.path, summary, data)


@contextmanager
def study_folder(
    out: str | Path,
    study: str,
    fingerprint: str,
    overwrite: bool,
    inputs: Iterable[Path] = (),
    names: Collection[str] = _OUTPUTS,
) -> Iterator[StudyFolder]:
    """Hold a folder for one study, and publish what the block writes. `inputs` are the files that the study reads."""
    folder = StudyFolder(out, study, fingerprint, inputs)
    with folder.claimed(names, overwrite):
        yield folder
        folder.finish()
