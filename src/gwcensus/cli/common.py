"""What the commands share: the application, common options, and how failures and tables are shown."""

import signal
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import gwcensus
from gwcensus.runtime.errors import GwcensusError, InputError, Interrupted, UntrustedResultWarning

if TYPE_CHECKING:
    import pandas as pd

UNTRUSTED = 3

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

ConfigArgument = Annotated[
    str | None, typer.Argument(help="A TOML file or a preset's name. Default: the bundled GWTC-3 example.")
]
OutOption = Annotated[Path, typer.Option("--out", metavar="DIR", help="The output folder.")]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace another analysis that the folder holds.")]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A running Dask scheduler. Default: a local cluster.")
]
WorkersOption = Annotated[int | None, typer.Option(help="Workers to start. Default: one for each core.")]
FitArgument = Annotated[Path, typer.Argument(metavar="DIR", help="A fit's folder.")]
WhereOption = Annotated[
    list[str] | None,
    typer.Option("--where", "-w", metavar="RANGE|NAME", help="mass_1=44:200, or a subpopulation. Repeat to narrow."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@contextmanager
def one_message() -> Iterator[None]:
    """End with one line and an exit status, in place of a traceback."""
    try:
        with warnings.catch_warnings(action="ignore", category=UntrustedResultWarning):  # `exit_if_untrusted` says it
            warnings.showwarning = lambda message, *_, **__: typer.echo(f"Warning: {message}", err=True)
            yield
    except BrokenPipeError:  # the reader, such as `head`, has seen enough. Typer ends quietly.
        raise
    except (GwcensusError, KeyboardInterrupt, OSError, MemoryError) as error:
        known = _explained(error)
        typer.echo(f"gwcensus: {known}", err=True)
        raise typer.Exit(known.exit_status) from None


def _explained(error: BaseException) -> GwcensusError | Interrupted:
    if isinstance(error, GwcensusError | Interrupted):
        return error
    if isinstance(error, MemoryError):
        return GwcensusError("memory ran out. What was saved is intact. Ask for less, or use a larger machine.")
    if isinstance(error, OSError) and error.filename:
        return InputError(f"{str(error.filename)[:300]}: {error.strerror}. Check the path and its permissions.")
    return GwcensusError(str(error)) if isinstance(error, OSError) else Interrupted(signal.SIGINT)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"gwcensus {gwcensus.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Where merging black holes come from: their rate over masses, spins and redshift, and their hosts."""


def exit_if_untrusted(*results: "gwcensus.Result") -> None:
    untrusted = [result for result in results if not result.trusted]
    for result in untrusted:
        typer.echo(
            f"gwcensus: {result.path.parent} is not to be trusted. {' '.join(result.summary['problems'])}", err=True
        )
    if untrusted:
        raise typer.Exit(UNTRUSTED)


def print_table(table: "pd.DataFrame | Iterable[pd.DataFrame]", as_json: bool, as_csv: bool = False) -> None:
    """Print a table, which may come in pieces."""
    from gwcensus.report.table_text import table_text

    for text in table_text(table, "json" if as_json else "csv" if as_csv else "plain"):
        typer.echo(text, nl=False)


def print_notes(notes: Iterable[str]) -> None:
    for note in dict.fromkeys(notes):
        typer.echo(f"Note: {note}", err=True)


def finish_study(study: "gwcensus.Study", rows: Sequence[Mapping[str, object]], *remarks: str) -> None:
    import pandas as pd

    summary = study.summary
    print_table(pd.DataFrame(rows), as_json=False)
    notes = [f"Note: {note}" for note in summary["notes"]]
    typer.echo("\n".join([summary["verdict"], *remarks, *notes, f"Report: {study.folder / 'report.html'}"]))
    if not summary["trusted"]:
        typer.echo(f"gwcensus: {study.folder} is not to be trusted. {' '.join(summary['problems'][:5])}", err=True)
        raise typer.Exit(UNTRUSTED)
