"""Commands that use finished fits. Each exits with status 3 if one of them is not to be trusted."""

from pathlib import Path
from typing import Annotated, Any

import typer

import gwcensus
from gwcensus.cli.common import (
    FitArgument,
    JsonOption,
    WhereOption,
    app,
    exit_if_untrusted,
    one_message,
    print_notes,
    print_table,
)
from gwcensus.runtime.errors import InputError

ElsewhereOption = Annotated[Path | None, typer.Option("--out", metavar="DIR", help="Where to write files.")]


@app.command()
def query(
    fit: FitArgument,
    statistic: Annotated[str, typer.Argument()] = "rate",
    words: Annotated[list[str] | None, typer.Argument(metavar="[AXIS|RANGE]...")] = None,
    where: WhereOption = None,
    complement: Annotated[bool, typer.Option("--complement", help="Select everything else.")] = False,
    versus: Annotated[
        list[str] | None,
        typer.Option(metavar="RANGE|NAME", help="The other side of js and exceeds. Default: the rest."),
    ] = None,
    redshift: float = 0.0,
    prior: Annotated[bool, typer.Option("--prior", help="Ask the prior instead.")] = False,
    per_log_mass: Annotated[bool, typer.Option("--per-log-mass", help="Densities per ln mass.")] = False,
    count: Annotated[int | None, typer.Option(help="Binaries per draw, or samples of an event.")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    as_json: JsonOption = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
) -> None:
    """Answer one question, with a median and a 90% interval.

    \b
    rate, evolution | fraction RANGE... | rates, density, pdf, information AXIS...
    mean, mode, std, skewness AXIS | quantile AXIS PROBABILITY
    peak, dip RANGE | exceeds RANGE... | js AXIS...
    correlation, broadening AXIS AXIS | sample | membership | event NAME
    """
    from gwcensus.workflows.query import query as answer

    with one_message():
        result = gwcensus.open_result(fit)
        selection: dict[str, Any] = {
            "where": where or (),
            "complement": complement,
            "versus": versus or (),
            "prior": prior,
        }
        table = answer(
            result,
            statistic,
            words or (),
            redshift=redshift,
            per_log_mass=per_log_mass,
            count=count,
            seed=seed,
            **selection,
        )
        print_table(table, as_json, as_csv)
    exit_if_untrusted(result)


@app.command()
def report(
    fit: FitArgument,
    out: ElsewhereOption = None,
    subpopulations: Annotated[
        Path | None, typer.Option(metavar="TOML", help="Use this file's [subpopulations].")
    ] = None,
    truth: Annotated[Path | None, typer.Option(metavar="FILE", help="A mock's truth.h5, to draw over the fit.")] = None,
) -> None:
    """Write report.html again, and every figure as PDF and PNG."""
    with one_message():
        result = gwcensus.open_result(fit)
        typer.echo(gwcensus.write_report(result, out=out, subpopulations=subpopulations, truth=truth))
    exit_if_untrusted(result)


@app.command()
def export(fit: FitArgument, out: ElsewhereOption = None) -> None:
    """Write the LVK's popsummary format and CSV tables."""
    with one_message():
        result = gwcensus.open_result(fit)
        typer.echo("\n".join(map(str, gwcensus.export(result, out=out))))
    exit_if_untrusted(result)


@app.command()
def compare(
    fits: Annotated[list[Path], typer.Argument(metavar="DIR DIR...", help="The first is the reference.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the table and the figures.")] = Path(
        "comparison"
    ),
    as_json: JsonOption = False,
) -> None:
    """Overlay fits, and tabulate how each headline number moves, in units of its uncertainty."""
    with one_message():
        results = [gwcensus.open_result(fit) for fit in fits]
        print_table(gwcensus.compare(results, out=out), as_json)
    typer.echo(f"Figures: {out}", err=True)
    exit_if_untrusted(*results)


@app.command()
def channels(
    fit: FitArgument,
    table: Annotated[Path, typer.Argument(help="Simulated binaries, or the file of Zevin et al.")],
    column: Annotated[
        list[str] | None, typer.Option(metavar="OURS=THEIRS", help="A column's name, or its position from 0.")
    ] = None,
    weights: Annotated[str | None, typer.Option(metavar="equal|rate|observer", help="What the weights mean.")] = None,
    by: Annotated[str | None, typer.Option(metavar="COLUMN", help="One variant for each of its values.")] = None,
    only: Annotated[
        str, typer.Option(metavar="PREFIX", help="Keep the variants whose names start so, such as GC/.")
    ] = "",
    isotropic_tilts: Annotated[bool, typer.Option("--isotropic-tilts", help="Draw tilts for spin magnitudes.")] = False,
    max_redshift: Annotated[float, typer.Option(help="Of the simulated mergers that count.")] = 1.0,
    where: WhereOption = None,
    out: ElsewhereOption = None,
    as_json: JsonOption = False,
) -> None:
    """Compare a fit with simulated formation channels, and bound their rates."""
    from gwcensus.workflows.query import select

    with one_message():
        result, pairs = gwcensus.open_result(fit), [pair.partition("=") for pair in column or ()]
        columns = {ours: int(theirs) if theirs.isdecimal() else theirs for ours, _, theirs in pairs}
        options: dict[str, Any] = {"columns": columns, "weights": weights, "by": by, "isotropic_tilts": isotropic_tilts}
        variants = gwcensus.read_channels(table, redshifts=(0, max_redshift), **options)
        if not (chosen := {name: variant for name, variant in variants.items() if name.startswith(only)}):
            raise InputError(f"{table}: no variant starts with {only!r}. It holds {', '.join(variants)}.")
        print_notes(note for channel in chosen.values() for note in channel.notes)
        parts = {" ".join(where): select(result, result.population, where)} if where else None
        print_table(gwcensus.compare_channels(result, chosen, parts, out=out), as_json)
    exit_if_untrusted(result)
