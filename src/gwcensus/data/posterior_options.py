"""Settling each event's label, prior and mass frame from what its file records and what the user states."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from gwcensus.data.priors import DistancePrior, MassPrior, RecordedPriors, SamplingPrior, SpinPrior
from gwcensus.data.reduction import Reduction
from gwcensus.data.releases.lists import full_name
from gwcensus.physics.cosmology import DEFAULT_COSMOLOGY
from gwcensus.runtime.errors import InputError


@dataclass(frozen=True)
class Stated:
    """What the user says of some samples."""

    label: str | None = None
    distance_prior: DistancePrior | None = None
    mass_prior: MassPrior | None = None
    mass_frame: str | None = None
    spin_prior: SpinPrior | None = None


@dataclass(frozen=True)
class PosteriorOptions:
    """`general` fills in what a file leaves open. `overrides`, by full event name, overrule the file."""

    labels: tuple[str, ...] = ()
    general: Stated = Stated()
    overrides: Mapping[str, Stated] = field(default_factory=dict)
    cosmology: str = DEFAULT_COSMOLOGY

    def of(self, name: str) -> Stated:
        return self.overrides.get(full_name(name, strict=False), Stated())

    def labels_for(self, name: str) -> tuple[str, ...]:
        return (label,) if (label := self.of(name).label) else self.labels


@dataclass(frozen=True)
class Recorded:
    """What a file says of itself. `published` is a PESummary file's name, which may mark it as the LVK's.

    The LVK's resampled files still record their old distance prior, so a Euclidean record is believed only
    where it is `trusted`. `masses` is the mass prior that the format suggests, which the user may overrule.
    """

    frame: str | None = None
    priors: Mapping[str, str] = field(default_factory=dict)
    trusted: bool = False
    published: str = ""
    distance: DistancePrior | None = None
    masses: MassPrior | None = "components"


def plan_reduction(
    columns: Collection[str], recorded: Recorded, options: PosteriorOptions, name: str, source: str
) -> Reduction:
    own, general = options.of(name), options.general
    frame = own.mass_frame or recorded.frame or general.mass_frame
    if "prior" in columns and recorded.frame is None and own.distance_prior is None:
        return Reduction.plan(columns, source, None, frame, options.cosmology)
    if recorded.frame is not None:  # only a plain table's rows can have unequal weights
        columns = [column for column in columns if column != "weight"]
    priors = RecordedPriors(recorded.priors, source)
    spins = own.spin_prior or priors.spins() or general.spin_prior
    settled = (
        (own.distance_prior, DEFAULT_COSMOLOGY) if own.distance_prior else _settled_distance(recorded, priors, source)
    )
    if settled is None:
        if general.distance_prior is None:
            raise InputError(
                f"{source}: no column 'prior', and nothing else settles the distance prior (an LVK file's does only "
                'under its original name). Set data.distance_prior = "euclidean", "source-frame" or "comoving-volume".'
            )
        settled = general.distance_prior, DEFAULT_COSMOLOGY
    masses = own.mass_prior or priors.masses() or general.mass_prior or recorded.masses
    if masses is None:
        raise InputError(
            f"{source}: the file does not say in which masses its prior was flat. Set data.mass_prior = "
            '"components", "source-components" or "chirp-mass-ratio".'
        )
    if recorded.published.startswith("IGWN-") and masses != "components" and not own.mass_prior:
        raise InputError(
            f"{source}: its mass prior would be {masses!r}, but the LVK's releases are flat in component masses. "
            "State mass_prior for this event under [data.overrides]."
        )
    for key, value in (("distance_prior", settled[0]), ("mass_prior", masses), ("spin_prior", spins)):
        if getattr(own, key) is None and getattr(general, key) not in (None, value):
            raise InputError(
                f"{source}: its {key} is {value!r}, but data.{key} is {getattr(general, key)!r}. "
                "Remove that, and state it under [data.overrides] for the events that need it."
            )
    return Reduction.plan(
        columns, source, SamplingPrior(settled[0], masses, settled[1], spins), frame, options.cosmology
    )


def _settled_distance(recorded: Recorded, priors: RecordedPriors, source: str) -> tuple[DistancePrior, str] | None:
    if recorded.distance:
        return recorded.distance, DEFAULT_COSMOLOGY
    if marker := re.search(r"_(no)?cosmo\.\w+$", recorded.published):
        return "euclidean" if marker[1] else "source-frame", DEFAULT_COSMOLOGY
    found = priors.distance()
    if re.match(r"IGWN-GWTC[45].*combined_PEDataRelease", recorded.published):
        if found and found[0] != "source-frame":
            raise InputError(
                f"{source}: it records a {found[0]} distance prior, but files of its release have a source-frame one. "
                "State distance_prior for this event under [data.overrides]."
            )
        return "source-frame", DEFAULT_COSMOLOGY
    return found if found and (recorded.trusted or found[0] != "euclidean") else None
