"""From words on a command line to a statistic."""

from collections.abc import Sequence
from dataclasses import replace

from gwcensus.population.region import Box, checked_box, checked_parameter
from gwcensus.population.result import Result
from gwcensus.runtime.errors import InputError, suggest
from gwcensus.studies.claims import CLAIMS
from gwcensus.studies.statistics import USAGES, Statistic
from gwcensus.workflows.query import check_usage, parse_probability, parse_ranges, selected_box


def parse_statistic(result: Result, text: str, where: Sequence[str] = (), versus: Sequence[str] = ()) -> Statistic:
    """`text` is a claim's name, or a query such as "correlation mass_ratio chi_eff"."""
    name, *words = text.split() or [""]
    if (name := name.lower()) in CLAIMS and not words:
        (name, *words), where = CLAIMS[name][0].split(), [*CLAIMS[name][1], *where]
    if name not in USAGES:
        raise InputError(
            f"there is no statistic {name!r}. {suggest(name, [*USAGES, *CLAIMS])} `gwcensus significance --help` "
            f"lists them."
        )
    check_usage(name, USAGES[name], words)
    if versus and name != "js":
        raise InputError(f"{name} does not take --versus. Remove it.")
    whole, grid, ranges = result.population, result.support.grid, "RANGE" in USAGES[name]

    def box(selection: Sequence[str]) -> Box:
        if (found := selected_box(result, [selection] if isinstance(selection, str) else selection)) is None:
            raise InputError(f"{' and '.join(selection)} have nothing in common.")
        return found

    if name == "quantile":
        words = [checked_parameter(words[0], grid), str(parse_probability(words[1]))]
    elif not ranges:
        words = [checked_parameter(word, grid) for word in words]
    own = checked_box(parse_ranges(words), grid) if ranges else {}
    return Statistic(
        name, tuple(words), own, replace(whole.region, memo={}), box(where), box(versus) if versus else None
    )
