"""Commands that prepare and run a fit. Each imports its workflow late, so that --help answers at once."""

import json
from pathlib import Path
from typing import Annotated

import typer

import gwcensus
from gwcensus.cli.common import (
    ConfigArgument,
    JsonOption,
    OutOption,
    OverwriteOption,
    app,
    exit_if_untrusted,
    one_message,
    print_notes,
)
from gwcensus.report import terminal

AsPublishedOption = Annotated[bool, typer.Option("--as-published", help="Restore the choices of the preset's paper.")]


@app.command()
def fit(
    out: OutOption,
    config: ConfigArgument = None,
    seed: Annotated[int | None, typer.Option(help="In place of sampler.seed.")] = None,
    as_published: AsPublishedOption = False,
    overwrite: OverwriteOption = False,
    device: Annotated[str, typer.Option(help="cpu, gpu, or auto for any GPUs that JAX finds.")] = "auto",
) -> None:
    """Fit the population until converged, or resume an interrupted fit.

    Exit status: 0 done, 2 bad input, 3 finished but not to be trusted.
    """
    with one_message():
        result = gwcensus.fit(config, out=out, seed=seed, as_published=as_published, overwrite=overwrite, device=device)
    typer.echo(f"{terminal.fit_text(result.summary)}\nReport: {out / 'report.html'}")
    exit_if_untrusted(result)


@app.command()
def inspect(
    config: ConfigArgument = None,
    as_json: JsonOption = False,
    as_published: AsPublishedOption = False,
) -> None:
    """Read and bin the inputs, and say what would spoil a fit."""
    with one_message():
        description = gwcensus.inspect(config, as_published=as_published)
    typer.echo(json.dumps(description, indent=1) if as_json else terminal.inspection_text(description))


@app.command()
def init(
    preset: Annotated[str | None, typer.Argument(help="Default: the bundled GWTC-3 example.")] = None,
) -> None:
    """Print a commented configuration to start from."""
    from gwcensus.config.presets import EXAMPLE, preset_text

    with one_message():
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
    with one_message():
        sizes = {"events": events, "samples": samples, "injections": injections}
        mock = gwcensus.write_mock(population, out=out, seed=seed, overwrite=overwrite, **sizes)
    print_notes(mock.notes)
    typer.echo(
        f"Wrote {events:,} events and {injections:,} found injections. Their configuration is {out / 'analysis.toml'}"
    )


@app.command()
def download(
    release: Annotated[str, typer.Argument(help="gwtc-3, gwtc-4, gwtc-5, quaia or glade+.")],
    source: Annotated[
        Path | None, typer.Option("--from", metavar="DIR", help="Reduce files that are on disk already.")
    ] = None,
    mirror: Annotated[str | None, typer.Option(metavar="URL", help="A server to use in place of Zenodo.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="State the size, and stop.")] = False,
) -> None:
    """Get a public release and reduce it into the cache, which GWCENSUS_CACHE can move. Prints that folder."""
    with one_message():
        typer.echo(gwcensus.download(release, source=source, mirror=mirror, dry_run=dry_run))
