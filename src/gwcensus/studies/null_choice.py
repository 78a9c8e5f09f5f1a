"""Which null a statistic is tested against. A null that would keep the statistic's effect is never used."""

from collections.abc import Callable, Iterable
from itertools import combinations
from typing import NamedTuple

from gwcensus.physics.masses import MASS_PARAMETERS
from gwcensus.population.grid import SPIN_AXES
from gwcensus.population.region import Box
from gwcensus.runtime.errors import InputError, suggest
from gwcensus.studies import nulls
from gwcensus.studies.statistics import FEATURES, Statistic

_DEPENDENCES = ("correlation", "broadening")


def _axes_behind(statistic: Statistic, parameters: Iterable[str]) -> set[str]:
    """Return the grid's axes on which some parameters depend. A derived mass depends on both mass axes."""
    axes = statistic.whole.support.grid.axes
    masses = [axis for axis in axes if axis in MASS_PARAMETERS]
    return {axis for name in parameters for axis in ([name] if name in axes else masses)}


def _cutting(statistic: Statistic, box: Box | None) -> set[str]:
    """Return the parameters whose range in a box leaves some possible binaries out."""
    whole = statistic.whole
    return {name for name, limits in (box or {}).items() if whole.without(whole.within({name: limits})).extents}


def _related(statistic: Statistic) -> list[tuple[set[str], set[str]]]:
    """Return the pairs of sets of parameters between which the statistic measures a dependence."""
    measured = set(statistic.parameters)
    if statistic.name in _DEPENDENCES:
        return [({statistic.words[0]}, {statistic.words[1]})]
    if statistic.name == "fraction":
        measured = _cutting(statistic, statistic.box)
    selecting = _cutting(statistic, statistic.where) | _cutting(statistic, statistic.versus)
    if statistic.name == "js":  # a cut in what is compared makes the two sides differ, under any null
        return [(measured, selecting)]
    within = [({first}, {second}) for first, second in combinations(measured, 2)]
    return [*within, *((measured, {name}) for name in selecting)]


def _measures_dependence(statistic: Statistic) -> bool:
    behind = ([_axes_behind(statistic, side) for side in pair] for pair in _related(statistic))
    return statistic.name not in FEATURES and any(first and second and not first & second for first, second in behind)


def _measures_alignment(statistic: Statistic) -> bool:
    """Whether the statistic has a known value if positive and negative chi_eff are equally likely."""
    if statistic.parameters != ["chi_eff"] or "chi_eff" in _cutting(statistic, statistic.where):
        return False
    lowest, highest = statistic.whole.support.edges("chi_eff")[[0, -1]]
    if statistic.name == "fraction":
        low, high = statistic.box["chi_eff"]
        is_odd = (low == 0 and high >= highest) or (high == 0 and low <= lowest)
    else:
        is_odd = statistic.name in ("mean", "skewness", "mode") or statistic.words[1:] == ("0.5",)
    return is_odd and lowest < 0 < highest


def _isotropy_removes(statistic: Statistic) -> bool:
    """This null keeps the masses, and fits the sizes of the spins. It removes only how spins point and vary."""
    if not set(SPIN_AXES) <= set(statistic.whole.support.grid.axes):
        return False
    of_spins = any((first | second) & set(SPIN_AXES) for first, second in _related(statistic) if not first & second)
    return _measures_alignment(statistic) or (_measures_dependence(statistic) and of_spins)


class _Kind(NamedTuple):
    removes: Callable[[Statistic], bool]
    purpose: str


# In order of preference.
NULLS = {
    "interpolated": _Kind(lambda statistic: statistic.name in FEATURES, "a peak, gap or cut-off"),
    "symmetric": _Kind(_measures_alignment, "the mean, median, mode or skewness of chi_eff, or its share below 0"),
    "product": _Kind(_measures_dependence, "a dependence between separate axes, such as a --where on another axis"),
    "isotropic": _Kind(
        _isotropy_removes, "the alignment of spins or their dependence on another axis, with chi_eff and chi_p as axes"
    ),
}


def null_for(statistic: Statistic, kind: str | None = None, scanned: bool = False) -> tuple[str, nulls.Null]:
    """Return the name of the null, and the function that makes it from a posterior draw."""
    if kind is not None and (kind := kind.lower()) not in NULLS:
        raise InputError(f"there is no null {kind!r}. {suggest(kind, NULLS)}")
    usable = [name for name, null in NULLS.items() if null.removes(statistic)]
    if not usable:
        raise InputError(
            f"no null lacks the effect that '{statistic}' measures, so a p-value would mean nothing. A null can remove "
            f"{'; '.join(NULLS[name].purpose for name in ('product', 'symmetric', 'interpolated'))}. "
            "For this number's credible interval, use `gwcensus query`."
        )
    if (kind := kind or usable[0]) not in usable:
        raise InputError(
            f"the {kind} null cannot test '{statistic}': it is for {NULLS[kind].purpose}. Use --null {usable[0]}."
        )
    if kind == "interpolated":
        return kind, statistic.feature()
    # A dependence is removed within the selection. A comparison or a scan needs it removed everywhere.
    where = statistic.where if statistic.name in _DEPENDENCES and not scanned else {}
    if kind == "product":
        return kind, nulls.Product(statistic.whole.within(where))
    # These two move rate between all the spin bins, so only a selection's masses limit them.
    masses = statistic.whole.within({name: limits for name, limits in where.items() if name not in SPIN_AXES})
    return kind, nulls.Mirrored(masses) if kind == "symmetric" else nulls.IsotropicTilts(masses)
