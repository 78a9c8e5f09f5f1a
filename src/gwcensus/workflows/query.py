"""One query, given in words, answered as a table."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from gwcensus.population import shapes
from gwcensus.population.queries import Population
from gwcensus.population.region import Box, Range, checked_box, intersection
from gwcensus.population.result import Result
from gwcensus.runtime.errors import InputError, suggest

Tables: TypeAlias = pd.DataFrame | Iterator[pd.DataFrame]
"""One table, whole or in pieces."""


def parse_ranges(words: Sequence[str]) -> dict[str, Range]:
    """From words such as mass_1=44:200. Either limit may be left out."""
    box: dict[str, Range] = {}
    for word in words:
        try:
            axis, limits = word.split("=")
            low, high = (float(limit) if limit.strip() else None for limit in limits.split(":"))
        except ValueError as error:
            raise InputError(f"{word!r}: write a range as AXIS=LOW:HIGH, such as mass_1=44:200.") from error
        if box.setdefault(axis.strip(), (low, high)) != (low, high):
            raise InputError(f"{axis} is given two ranges. Keep one.")
    return box


def parse_probability(word: str) -> float:
    try:
        return float(word)
    except ValueError as error:
        raise InputError(f"{word!r} is not a probability. Give one such as 0.99.") from error


def check_usage(statistic: str, usage: str, words: Sequence[str]) -> None:
    if not (words if usage.endswith("...") else len(words) == len(usage.split())):
        raise InputError(f"give the query as: {statistic} {usage}".strip() + ". Select with --where.")


def selected_box(result: Result, words: Sequence[str]) -> Box | None:
    """Return the box that lies in every range and named subpopulation, or None if they have nothing in common."""
    named, boxes = result.config.subpopulations, []
    for word in words:
        if word not in named and "=" not in word:
            advice = suggest(word, named) if named else "This fit names none."
            raise InputError(f"{word!r} is neither a range, such as mass_1=44:200, nor a subpopulation. {advice}")
        boxes.append(checked_box(named[word] if word in named else parse_ranges([word]), result.support.grid))
    common: Box | None = {}
    for box in boxes:
        common = None if common is None else intersection(common, box)
    return common


def select(result: Result, whole: Population, words: Sequence[str]) -> Population:
    """The part of `whole` that is in every range and named subpopulation."""
    box = selected_box(result, words)
    return whole.excluding() if box is None else whole.where(**box)


@dataclass(frozen=True)
class Question:
    result: Result
    part: Population
    other: Population | None
    words: Sequence[str]
    count: int | None
    seed: int
    per_log_mass: bool

    @property
    def box(self) -> dict:
        return parse_ranges(self.words)

    @property
    def versus(self) -> Population:
        return self.other or self.part.complement()

    def pdf(self, part: Population) -> xr.DataArray:
        return part.pdf(*self.words, per_log_mass=self.per_log_mass)

    def sample(self) -> Iterator[pd.DataFrame]:
        """Yield fair draws in pieces, so that millions of them need little memory."""
        count, draws, start = 1 if self.count is None else self.count, self.result.posterior.sizes["draw"], 0
        for batch in self.part.sample_batches(count, self.seed):
            rows = np.arange(start, start := start + batch.shape[1])
            places = {"chain": rows // (count * draws), "draw": rows // count % draws, "binary": rows % count}
            yield pd.DataFrame(places | dict(zip(self.part.parameters, batch, strict=True)))


# Each statistic's words, and how it is answered.
STATISTICS: dict[str, tuple[str, Callable[[Question], xr.DataArray | Tables]]] = {
    "rate": ("", lambda q: q.part.rate()),
    "evolution": ("", lambda q: q.part.evolution()),
    "fraction": ("RANGE...", lambda q: q.part.fraction(**q.box)),
    "rates": ("AXIS...", lambda q: q.part.rates(*q.words)),
    "density": ("AXIS...", lambda q: q.part.density(*q.words, per_log_mass=q.per_log_mass)),
    "pdf": ("AXIS...", lambda q: q.pdf(q.part)),
    "information": ("AXIS...", lambda q: q.part.information(*q.words)),
    "mean": ("AXIS", lambda q: q.part.mean(*q.words)),
    "mode": ("AXIS", lambda q: q.part.mode(*q.words, per_log_mass=q.per_log_mass)),
    "std": ("AXIS", lambda q: q.part.std(*q.words)),
    "skewness": ("AXIS", lambda q: q.part.skewness(*q.words)),
    "quantile": ("AXIS PROBABILITY", lambda q: q.part.quantile(q.words[0], parse_probability(q.words[1]))),
    "peak": ("RANGE", lambda q: q.part.peak(per_log_mass=q.per_log_mass, **q.box)),
    "dip": ("RANGE", lambda q: q.part.dip(per_log_mass=q.per_log_mass, **q.box)),
    "exceeds": ("RANGE...", lambda q: q.part.exceeds(q.versus, **q.box)),
    "correlation": ("AXIS AXIS", lambda q: q.part.correlation(*q.words)),
    "broadening": ("AXIS AXIS", lambda q: q.part.broadening(*q.words)),
    "js": ("AXIS...", lambda q: shapes.js_divergence(q.pdf(q.part), q.pdf(q.versus))),
    "sample": ("", Question.sample),
    "membership": (
        "",
        lambda q: q.result.membership({"selection": q.part} if q.part.region.boxes != ({},) else None).reset_index(),
    ),
    "event": ("NAME", lambda q: q.result.event_samples(q.words[0], q.count, seed=q.seed)),
}


def query(
    result: Result,
    statistic: str,
    words: Sequence[str] = (),
    *,
    where: Sequence[str] = (),
    complement: bool = False,
    versus: Sequence[str] = (),
    redshift: float = 0.0,
    prior: bool = False,
    per_log_mass: bool = False,
    count: int | None = None,
    seed: int = 0,
) -> Tables:
    if statistic not in STATISTICS:
        raise InputError(f"there is no statistic {statistic!r}. Choose from: {', '.join(STATISTICS)}.")
    usage, answer_of = STATISTICS[statistic]
    check_usage(statistic, usage, words)
    for option, given, takers in (
        ("--versus", versus, ("js", "exceeds")),
        ("--count", count is not None, ("sample", "event")),
        ("--per-log-mass", per_log_mass, ("density", "pdf", "mode", "peak", "dip")),
        ("--where", where or complement, STATISTICS.keys() - {"event"}),
        ("--prior or --redshift", prior or redshift, STATISTICS.keys() - {"event", "membership"}),
    ):
        if given and statistic not in takers:
            raise InputError(f"{statistic} does not take {option}. Remove it.")
    whole = (result.prior if prior else result.population).at(redshift)
    part = select(result, whole, where)
    other = select(result, whole, versus) if versus else None
    answer = answer_of(
        Question(result, part.complement() if complement else part, other, words, count, seed, per_log_mass)
    )
    return _summarised(answer) if isinstance(answer, xr.DataArray) else answer


def _summarised(answer: xr.DataArray) -> pd.DataFrame:
    if answer.dtype == bool:
        return pd.DataFrame({"probability": [answer.mean().item()]})
    columns, axes = xr.Dataset({"nats": answer}), shapes.bin_axes(answer)
    if "draw" in answer.dims:
        bands = zip(("p05", "p50", "p95"), shapes.credible_band(answer), strict=True)
        columns = xr.Dataset({name: values.drop_vars("quantile") for name, values in bands})
        if not axes:
            return pd.DataFrame([{name: values.item() for name, values in columns.items()}])
        columns["fractional_uncertainty"] = shapes.fractional_uncertainty(answer)
    ends = {f"{axis}_{end}": answer[f"{axis}_{end}"].variable for axis in axes for end in ("low", "high")}
    table = columns.assign_coords(ends).to_dataframe(axes).reset_index()[[*ends, *columns]]
    return table[pd.concat([table[f"{axis}_high"] > table[f"{axis}_low"] for axis in axes], axis=1).all(axis=1)]
