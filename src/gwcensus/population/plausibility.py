"""Slips in the inputs that the data themselves expose, such as wrong units or a wrong frame.

What is certainly wrong is refused. What is only likely to be wrong is a doubt, which marks a fit as not to be trusted.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.special import pdtr, pdtrc

from gwcensus.data.releases.lists import is_population_event
from gwcensus.physics.cosmology import named_cosmology
from gwcensus.physics.masses import REFERENCE_MASS_RANGE, ReferenceMasses
from gwcensus.population.coverage import has_sharp_top
from gwcensus.population.grid import SPIN_AXES, Grid
from gwcensus.population.injection_sums import InjectionSums
from gwcensus.population.weights import EventWeights
from gwcensus.runtime.errors import InputError

_LEAST_RATIO, _MASS_BINS, _LEAST_EFFECTIVE = 0.6, 4, 30
_MOST_EFFICIENCY, _LEAST_EFFICIENCY = 1.15, 0.1
_FRAME_CONTRAST = 3
_MASS_WINDOW, _LEAST_NEIGHBOURS = 1.5, 100
# The LVK's GWTC-3 Power Law + Peak fit (arXiv:2111.03634), at z = 0.
_PUBLISHED_RATE, _PUBLISHED_KAPPA = 17.0, 2.9
_MODEL_MARGIN, _WIDE_MARGIN, _LEAST_P_VALUE = 1.7, 4, 1e-3
_OUTSIDE_BELOW, _MOST_OUTSIDE = 0.1, 0.1  # an event's share of samples inside; the share of such events
_LONGEST_YEARS, _DAYS_MARGIN = 30, 30


def efficiencies(sums: InjectionSums) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return, for a few ranges of mass, the share of sources found within ever larger redshifts, and its error.

    Each is a sum of weights that would integrate to one if every source were found.
    """
    sample, drawn = sums.sample, sums.injections.total_generated * sums.sampled_share
    edges, found = np.geomspace(*(sums.support.extent() or {})["mass_1"], _MASS_BINS + 1), []
    for low, high in pairwise(edges):
        part = sample[(sample.mass_1 >= low) & (sample.mass_1 < high) & (sample.mass_ratio >= _LEAST_RATIO)]
        part = part[np.argsort(part.redshift)]
        weights = part.redshift**2 / part.mass_1 / part.prior
        volumes = drawn * np.log(high / low) * (1 - _LEAST_RATIO) * part.redshift**3 / 3
        totals, errors = np.cumsum(weights), np.sqrt(np.cumsum(weights**2))
        if (firm := totals**2 >= _LEAST_EFFECTIVE * errors**2).any():
            found.append(((totals / volumes)[firm], (errors / volumes)[firm]))
    return found


def doubts_about_injections(sums: InjectionSums) -> list[str]:
    """Refuse injections that cannot be right, and return the doubts about those that may not be."""
    doubts, sample = _check_efficiency(sums), sums.sample
    if sums.injections.total_generated < 1.001 * sums.rows:
        doubts.append(
            "Every injection that was drawn counts as found. If the table holds the missed ones too, remove them or "
            "add a column found. Otherwise give the number drawn as total_generated."
        )
    # A draw has its limit in the source frame, so only there do the masses stop abruptly.
    if has_sharp_top(sample.mass_1 / (1 + sample.redshift)) and not has_sharp_top(sample.mass_1):
        doubts.append(
            "The injections' masses end sharply only once they are divided by 1 + z, so they are probably in the "
            "detector frame. Give source-frame masses, with a density in those."
        )
    return doubts


def _check_efficiency(sums: InjectionSums) -> list[str]:
    """Refuse injections of which more than all were found. Doubt them if even the nearest were seldom found."""
    injections, measured = sums.injections, efficiencies(sums)
    if too_high := [share.max() for share, error in measured if (share - 5 * error).max() > _MOST_EFFICIENCY]:
        cause = (
            "total_generated equals the number found. Give the number drawn, found or not"
            if injections.total_generated < 1.001 * sums.rows
            else "Check that total_generated counts every injection drawn, and that 'prior' is a normalised density in "
            "source-frame mass_1, mass_ratio, redshift and the spins. One in mass_1 and mass_2 must be multiplied by "
            "mass_1 if there is a column mass_ratio"
        )
        raise InputError(
            f"{injections.source}: the injections' weights give a detection efficiency of {max(too_high):.3g}, which "
            f"cannot pass 1. {cause}."
        )
    # In the LVK's files, keeping some of the runs rightly lowers the efficiency.
    best = np.median([(share + 2 * error).max() for share, error in measured]) if measured else 1
    if best > _LEAST_EFFICIENCY or injections.runs is not None:
        return []
    return [
        f"The injections' weights say that at most {best:.2g} of even the nearest sources were found, where nearly all "
        "should be. Probably total_generated is too large, or 'prior' is not normalised, or it is a density in "
        "mass_ratio while the table has only mass_2."
    ]


def doubts_about_events(events: EventWeights, sums: InjectionSums) -> list[str]:
    """Refuse events that cannot belong with the injections, and return the doubts about those that may not."""
    return [*_unseen_events(events, sums), *_wrong_frame(events), *_outside(events), *_unpublished_rate(events, sums)]


def _some(names: Sequence[str], chosen: np.ndarray) -> str:
    picked = [name for name, is_chosen in zip(names, chosen, strict=True) if is_chosen]
    return f"{len(picked)} of the {len(names)} events ({', '.join(picked[:3])}{', ...' * (len(picked) > 3)})"


def _unseen_events(events: EventWeights, sums: InjectionSums) -> list[str]:
    sample, highest_redshift = sums.sample[np.argsort(sums.sample.mass_1)], sums.support.edges("redshift")[-1]

    def is_unseen(mass_1: float, nearest: float, furthest: float) -> bool:
        alike = sample.redshift[slice(*np.searchsorted(sample.mass_1, [mass_1 / _MASS_WINDOW, mass_1 * _MASS_WINDOW]))]
        if len(alike) < _LEAST_NEIGHBOURS:
            return False
        # One source in millions is thirty times nearer than the nearest hundredth.
        return furthest < np.quantile(alike, 0.01) / 30 or 1.2 * alike.max() < min(nearest, highest_redshift)

    unseen = np.array([is_unseen(sketch.mass_1, *sketch.redshifts) for sketch in events.sketches])
    if not unseen.any():
        return []
    text = (
        f"{_some(events.names, unseen)} lie at redshifts where no injection of their mass was found. Check the units "
        "of their distances, which must be Mpc, and that the injections are of the same searches."
    )
    if unseen.mean() > 0.5:
        raise InputError(text)
    return [text]


def _wrong_frame(events: EventWeights) -> list[str]:
    """A detector measures the redshifted chirp mass, so for a light binary no other is measured nearly as well."""
    source, detector, twice = np.array([sketch.chirp_spreads for sketch in events.sketches]).T
    slips = {
        "detector-frame masses were given as source-frame": source,
        "source-frame masses were given as detector-frame": twice,
    }
    return [
        f"For {_some(events.names, wrong)}, the detector-frame chirp mass is far less precise than that in "
        f"another frame, which no real measurement gives. Probably {slip} ones. Check data.mass_frame and the columns' "
        "names."
        for slip, spread in slips.items()
        if (wrong := _FRAME_CONTRAST * spread + 1e-9 < detector).any()
    ]


def _outside(events: EventWeights) -> list[str]:
    """Every event counts as a detection inside the model, however few of its samples lie there."""
    outside = events.inside < _OUTSIDE_BELOW
    if outside.sum() <= max(_MOST_OUTSIDE * len(outside), 2):
        return []
    return [
        f"{_some(events.names, outside)} lie almost wholly outside the grid or the model's limits, but each counts as "
        "a detection inside, so the rate will be too high. Widen the model, and select a range afterwards with --where."
    ]


def published_detections(sums: InjectionSums) -> tuple[float, float]:
    """Return the detections that the published population gives within the model's masses and redshifts, and in all."""
    injections, support, sample = sums.injections, sums.support, sums.sample
    sample = sample[(sample.mass_1 > REFERENCE_MASS_RANGE[0]) & (sample.mass_1 < REFERENCE_MASS_RANGE[1])]
    masses = ReferenceMasses(0, tapered=True)
    density = masses.primary_density(sample.mass_1) * masses.pairing_density(sample.mass_1, sample.mass_ratio)
    density *= named_cosmology().mergers_per_redshift(sample.redshift, _PUBLISHED_KAPPA)
    scale = _PUBLISHED_RATE * injections.analysis_time / (injections.total_generated * sums.sampled_share)
    any_spin = replace(support, grid=Grid({a: e for a, e in support.grid.edges.items() if a not in SPIN_AXES}))
    weights = scale * density / sample.prior
    return float(weights[any_spin.contains(sample)].sum()), float(weights.sum())


def _unpublished_rate(events: EventWeights, sums: InjectionSums) -> list[str]:
    count, years = len(events.names), sums.injections.analysis_time
    real = 2 * sum(map(is_population_event, events.names)) > count
    if not real and years <= _LONGEST_YEARS:
        return []
    expected, overall = published_detections(sums)
    # The published model is firm in its bulk, and less so in a corner of it. A mock may have any rate.
    margin = _DAYS_MARGIN if not real else _MODEL_MARGIN if 2 * expected > overall else _WIDE_MARGIN
    too_few = count * margin < expected and pdtr(count, expected) < _LEAST_P_VALUE
    too_many = real and 1e-3 * overall < expected < count / margin and pdtrc(count - 1, expected) < _LEAST_P_VALUE
    if too_few and years > _LONGEST_YEARS:
        cause = f"analysis_time is {years:g}, which seems to be in days or a smaller unit. Give it in years"
    elif too_few:
        cause = "Probably events are missing, or analysis_time is too long, or total_generated too small"
    elif too_many:
        cause = "Probably the injections lack some runs, or analysis_time is too short, or total_generated too large"
    else:
        return []
    return [
        f"There are {count} events, where the LVK's published rate would give {expected:,.0f} with these injections, "
        f"so the rate will be about {count / expected:.2g} times the published one. {cause}."
    ]
