"""The commands. Each imports its workflow late, so that --help answers at once."""

import json
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

import gwcensus
from gwcensus.report import terminal
from gwcensus.runtime.errors import GwcensusError, Interrupted, UntrustedResultWarning

UNTRUSTED = 3

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

ConfigArgument = Annotated[
    str | None, typer.Argument(help="A TOML file or a preset's name. Default: the bundled GWTC-3 example.")
]
OutOption = Annotated[Path, typer.Option("--out", metavar="DIR", help="The output folder.")]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace what the folder holds.")]


@contextmanager
def _one_message() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore", category=UntrustedResultWarning):  # the summary says it
            yield
    except (GwcensusError, KeyboardInterrupt) as error:
        known = error if isinstance(error, GwcensusError | Interrupted) else Interrupted(signal.SIGINT)
        typer.echo(f"gwcensus: {known}", err=True)
        raise typer.Exit(known.exit_status) from None


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"gwcensus {gwcensus.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Where merging black holes come from: the merger rate over masses, spins and redshift."""


@app.command()
def fit(
    out: OutOption,
    config: ConfigArgument = None,
    seed: Annotated[int | None, typer.Option(help="In place of sampler.seed.")] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Fit the population until converged, or resume an interrupted fit.

    Exit status: 0 done, 2 bad input, 3 finished but not to be trusted.
    """
    with _one_message():
        result = gwcensus.fit(config, out=out, seed=seed, overwrite=overwrite)
    typer.echo(f"{terminal.fit_text(result.summary)}\nReport: {out / 'report.html'}")
    if not result.trusted:
        typer.echo(f"gwcensus: not to be trusted. {' '.join(result.summary['problems'])}", err=True)
        raise typer.Exit(UNTRUSTED)


@app.command()
def inspect(
    config: ConfigArgument = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Read and bin the inputs, and say what would spoil a fit."""
    with _one_message():
        description = gwcensus.inspect(config)
    typer.echo(json.dumps(description, indent=1) if as_json else terminal.inspection_text(description))


@app.command()
def init(
    preset: Annotated[str | None, typer.Argument(help="Default: the bundled GWTC-3 example.")] = None,
) -> None:
    """Print a commented configuration to start from."""
    from gwcensus.config.files import EXAMPLE, preset_text

    with _one_message():
        typer.echo(preset_text(preset or EXAMPLE), nl=False)


@app.command()
def simulate(
    out: OutOption,
    population: Annotated[
        str,
        typer.Option(help="four-subpopulations, uncorrelated, q-chi-eff, or a CSV or HDF5 table of binaries."),
    ] = "four-subpopulations",
    events: Annotated[int, typer.Option(help="Detections.")] = 259,
    samples: Annotated[int, typer.Option(help="Posterior samples for each event.")] = 12_000,
    injections: Annotated[int, typer.Option(help="Found injections.")] = 1_500_000,
    seed: int = 0,
    overwrite: OverwriteOption = False,
) -> None:
    """Write a mock catalogue with known truth, by default of GWTC-5's size."""
    with _one_message():
        sizes = {"events": events, "samples": samples, "injections": injections}
        gwcensus.write_mock(population, out=out, seed=seed, overwrite=overwrite, **sizes)
    typer.echo(
        f"Wrote {events:,} events and {injections:,} found injections. Their configuration is {out / 'analysis.toml'}"
    )
