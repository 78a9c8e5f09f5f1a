"""Folders for what is made from a finished fit. Inside the fit's folder, it goes when the fit is replaced."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from gwcensus.population.result import Result
from gwcensus.runtime.output.folder import OutputFolder
from gwcensus.runtime.output.view_folder import ViewFolder


@contextmanager
def view_folder(
    result: Result,
    command: str,
    out: str | Path,
    names: Collection[str],
    inputs: Iterable[Path] = (),
    complete: bool = True,
) -> Iterator[ViewFolder]:
    """Publish in `out` what the block stages. `names` are checked at once, and `inputs` are other files being read."""
    folder = ViewFolder(out, command, result.attributes["analysis"], [*result.input_files, *inputs])
    with folder.claimed(names, complete):
        mark_as_derived(result, folder)
        yield folder
        result.require_unchanged()


def mark_as_derived(result: Result, folder: OutputFolder) -> None:
    """If `folder` lies inside the fit's folder, enter it in the fit's record."""
    if result.path.parent.resolve() in folder.path.resolve().parents:
        home = OutputFolder(result.path.parent, "fit", result.attributes["analysis"], ())
        home.add_subfolder(folder.path, "derived", folder.command)
