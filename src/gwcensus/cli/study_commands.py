"""Commands that ask whether a fit, or a feature in it, is real."""

from pathlib import Path
from typing import Annotated, Any

import typer

import gwcensus
from gwcensus.cli.common import (
    FitArgument,
    OutOption,
    OverwriteOption,
    SchedulerOption,
    WhereOption,
    WorkersOption,
    app,
    exit_if_untrusted,
    finish_study,
    one_message,
    print_table,
)
from gwcensus.studies.claims import CLAIMS

ClusterOption = Annotated[Path | None, typer.Option(metavar="FILE", help="A TOML file with a [cluster] table.")]
BesideOption = Annotated[Path | None, typer.Option("--out", metavar="DIR", help="Default: inside the fit's folder.")]


@app.command()
def check(
    fit: FitArgument,
    statistic: Annotated[
        list[str] | None, typer.Option(help='Which events drive it? A claim, or words such as "mean chi_eff".')
    ] = None,
    where: WhereOption = None,
) -> None:
    """Check a fit against its own data, with no refit. Writes DIR/checks.json, and adds to the report."""
    import pandas as pd

    from gwcensus.report.check_text import influence_rows, predictive_rows

    with one_message():
        checks = gwcensus.check(result := gwcensus.open_result(fit), statistic or (), where=where or ())
    for rows in (predictive_rows(checks), influence_rows(checks)):
        print_table(pd.DataFrame(rows), as_json=False)
    typer.echo("\n".join([checks["verdict"], *(f"Note: {note}" for note in checks["notes"])]))
    exit_if_untrusted(result)


@app.command(epilog=f"\b\nClaims:\n{chr(10).join(CLAIMS)}")
def significance(
    fit: FitArgument,
    statistic: Annotated[list[str] | None, typer.Argument(help="A claim or a query. Default: q-chi-eff.")] = None,
    where: WhereOption = None,
    versus: Annotated[list[str] | None, typer.Option(metavar="RANGE|NAME", help="The other side of js.")] = None,
    null: Annotated[
        str | None, typer.Option(help="product, symmetric, isotropic or interpolated. Default: by the statistic.")
    ] = None,
    scan: Annotated[bool, typer.Option("--scan", help="Correct for a range that was chosen after looking.")] = False,
    mocks: Annotated[int, typer.Option("--mocks", "--nulls", help="Null catalogues.")] = 99,
    seed: int = 0,
    out: BesideOption = None,
    scheduler: SchedulerOption = None,
    workers: WorkersOption = None,
    cluster: ClusterOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Give a feature's p-value, by refitting catalogues that lack it.

    \b
    correlation, broadening AXIS AXIS | js AXIS... | peak, gap, cut-off RANGE
    mean, std, skewness, mode AXIS | quantile AXIS PROBABILITY | fraction RANGE...
    """
    from gwcensus.report.study_text import significance_rows

    asked: dict[str, Any] = {"where": where or (), "versus": versus or (), "null": null, "scan": scan, "mocks": mocks}
    pool: dict[str, Any] = {"scheduler": scheduler, "workers": workers, "cluster": cluster}
    with one_message():
        text = " ".join(statistic or ["q-chi-eff"])
        study = gwcensus.significance(fit, text, seed=seed, out=out, overwrite=overwrite, **asked, **pool)
    finish_study(study, significance_rows(study.summary))


@app.command()
def calibrate(
    out: OutOption,
    config: Annotated[str | None, typer.Argument(help="A TOML file or a preset. Default: calibration-3d.")] = None,
    mocks: int = 200,
    population: Annotated[str | None, typer.Option(help="A fixed truth, as for simulate. Default: the prior.")] = None,
    events: Annotated[int | None, typer.Option(help="Detections, with --population. Default: 150.")] = None,
    samples: Annotated[int | None, typer.Option(help="For each event. Default: 20,000; 6,000 if fixed.")] = None,
    injections: Annotated[int | None, typer.Option(help="Found. Default: 2 million; 500,000 if fixed.")] = None,
    fault: Annotated[str | None, typer.Option(help="Plant an error: jacobian or selection.")] = None,
    seed: int = 0,
    scheduler: SchedulerOption = None,
    workers: WorkersOption = None,
    cluster: ClusterOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Test the whole analysis on mocks with known truth. Exits with status 3 if the test fails."""
    from gwcensus.report.study_text import calibration_rows

    sizes: dict[str, Any] = {"mocks": mocks, "events": events, "samples": samples, "injections": injections}
    sizes |= {"scheduler": scheduler, "workers": workers, "cluster": cluster, "overwrite": overwrite}
    with one_message():
        study = gwcensus.calibrate(config, out=out, population=population, fault=fault, seed=seed, **sizes)
    finish_study(study, calibration_rows(study.summary))


@app.command()
def sweep(
    fit: FitArgument,
    vary: Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE,...", help="Repeat for more keys.")] = None,
    appendix: Annotated[str | None, typer.Option(help="A paper's own test: 3d-b, 3d-c or 4d-c.")] = None,
    far_table: Annotated[Path | None, typer.Option(metavar="FILE", help="Each event's false-alarm rate.")] = None,
    out: BesideOption = None,
    scheduler: SchedulerOption = None,
    workers: WorkersOption = None,
    cluster: ClusterOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Refit under other choices, and compare.

    \b
    any key of [model], [prior] or [sampler], as in kappa=1.9,3.9 or kernel=matern32
    bins=0.5,2 | grid=PRESET | injections, samples=first-half,second-half | drop=EVENT,EVENT+EVENT
    labels=LABEL | runs=O3a+O3b | far_threshold=0.25 | snr_threshold=11
    """
    from gwcensus.report.sweep_text import variant_rows

    pool: dict[str, Any] = {"scheduler": scheduler, "workers": workers, "cluster": cluster, "overwrite": overwrite}
    with one_message():
        study = gwcensus.sweep(fit, vary or (), appendix=appendix, far_table=far_table, out=out, **pool)
    finish_study(study, variant_rows(study.summary))


@app.command()
def compare_models(
    fits: Annotated[list[Path], typer.Argument(metavar="DIR DIR...", help="Fits that differ only in their priors.")],
    out: OutOption,
    runs: Annotated[int, typer.Option(help="Estimates of each evidence.")] = 6,
    seed: int = 0,
    scheduler: SchedulerOption = None,
    workers: WorkersOption = None,
    cluster: ClusterOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Give Bayes factors and leave-one-out differences between kernels, or separable and correlated models."""
    from gwcensus.report.model_text import model_rows

    pool: dict[str, Any] = {"scheduler": scheduler, "workers": workers, "cluster": cluster, "overwrite": overwrite}
    with one_message():
        study = gwcensus.compare_models(fits, out=out, runs=runs, seed=seed, **pool)
    finish_study(study, model_rows(study.summary))
