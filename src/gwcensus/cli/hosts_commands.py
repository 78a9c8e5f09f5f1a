"""Commands about the mergers' hosts."""

from pathlib import Path
from typing import Annotated

import typer

import gwcensus
from gwcensus.cli.common import (
    OutOption,
    OverwriteOption,
    SchedulerOption,
    WorkersOption,
    app,
    finish_study,
    one_message,
)

hosts = typer.Typer(no_args_is_help=True, help="Localise mergers, and measure or forecast which galaxies host them.")
app.add_typer(hosts, name="hosts")

SeedOption = Annotated[int | None, typer.Option(help="In place of forecast.seed.")]


@hosts.command()
def localize(
    out: OutOption,
    config: Annotated[Path | None, typer.Argument(help="A TOML file. Default: three detectors at A#.")] = None,
    binaries: Annotated[Path | None, typer.Option(metavar="TABLE", help="In place of the population.")] = None,
    events: Annotated[int | None, typer.Option(help="Binaries to draw from the population. Default: 10,000.")] = None,
    seed: SeedOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Write each binary's SNRs, sky ellipse and distance error to DIR/localizations.csv."""
    from gwcensus.report.hosts_text import localization_text

    with one_message():
        found = gwcensus.localize(config, binaries=binaries, events=events, seed=seed, out=out, overwrite=overwrite)
    notes = [f"Note: {note}" for note in found.attrs["notes"]]
    typer.echo("\n".join([localization_text(found.attrs), *notes, f"Table: {out / 'localizations.csv'}"]))


@hosts.command()
def fit(
    config: Annotated[Path, typer.Argument(help="A TOML file that names the tracers and the events.")],
    out: OutOption,
    overwrite: OverwriteOption = False,
) -> None:
    """Measure the fraction of mergers that each tracer hosts."""
    from gwcensus.report.hosts_text import fraction_rows

    with one_message():
        study = gwcensus.fit_hosts(config, out=out, overwrite=overwrite)
    models = [f"For {name}, {model}." for name, model in study.summary["host_model"].items()]
    finish_study(study, fraction_rows(study.summary), *models)


@hosts.command()
def forecast(
    out: OutOption,
    config: Annotated[Path | None, typer.Argument(help="A TOML file. Default: simulated tracers.")] = None,
    seed: SeedOption = None,
    scheduler: SchedulerOption = None,
    workers: WorkersOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Forecast how many events will tell the hosts apart, or resume an interrupted forecast."""
    from gwcensus.report.hosts_text import needed_rows

    with one_message():
        study = gwcensus.forecast_hosts(
            config, out=out, seed=seed, scheduler=scheduler, workers=workers, overwrite=overwrite
        )
    finish_study(study, needed_rows(study.summary))


@hosts.command()
def init() -> None:
    """Print the default forecast's configuration, to start from."""
    from gwcensus.config.hosts import DEFAULT_FORECAST

    typer.echo(DEFAULT_FORECAST.read_text(encoding="utf-8"), nl=False)
