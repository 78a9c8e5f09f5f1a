"""Measure the fraction of mergers that each tracer hosts."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from gwcensus.config.files import files_named, load_as
from gwcensus.config.hosts import MAX_EVENTS, HostsConfig
from gwcensus.data.catalogs import Catalog
from gwcensus.data.column_names import Table
from gwcensus.data.healpix_maps import HealpixMap
from gwcensus.data.localizations import area_90, read_localizations, read_membership
from gwcensus.data.skymaps import read_skymaps
from gwcensus.data.tracers import Tracer
from gwcensus.hosts.distances import EventDistances
from gwcensus.hosts.events import Events
from gwcensus.hosts.footprints import paint
from gwcensus.hosts.host_fields import host_fields
from gwcensus.hosts.measurement import Observed, measure_hosts
from gwcensus.hosts.sky import observe
from gwcensus.hosts.spectra import Bands
from gwcensus.physics.cosmology import named_cosmology
from gwcensus.physics.sphere import SQUARE_DEGREES
from gwcensus.report import hosts_figures, hosts_text
from gwcensus.runtime.errors import InputError
from gwcensus.runtime.files import digest
from gwcensus.runtime.signals import interruptible
from gwcensus.workflows import tracers as setup
from gwcensus.workflows.study_folder import Study, study_folder


def fit_hosts(
    config: setup.HostsSource, *, out: str | Path, localizations: Table | None = None, overwrite: bool = False
) -> Study:
    """Write the fractions by both estimators, the spectra and a report to the folder `out`.

    `config` is a TOML file or a mapping. `localizations` is a table in memory, in place of the configuration's events.
    """
    settings, notes = load_as(HostsConfig, config), list[str]()
    _require_real_inputs(settings, localizations)
    with interruptible():
        tracers = {name: setup.read_tracer(name, own, notes) for name, own in settings.tracers.items()}
        edges, shares = setup.spectrum_edges(settings, tracers), _catalogue_shares(settings, tracers)
        found = _read_events(settings, tracers, localizations, int(edges[-1]) - 1, notes)
        if settings.events.membership:
            name, chance = read_membership(settings.events.membership, settings.events.subpopulation, found.names)
            found = replace(found, subpopulation=name, chance=chance)
        detected = (found.distances.detected, named_cosmology(settings.model.cosmology)) if found.distances else None
        sky, cells = observe(tracers, found.events.ell_max, notes, detected), found.events.footprints
        text = setup.configuration_text(settings, "tracers", "events", "spectrum", "model")
        arrays = (own for own in (cells.indices, cells.data, found.chance, detected and detected[0]) if own is not None)
        fingerprint = digest([text, *setup.tracer_arrays(tracers), *arrays])
        del tracers
        with study_folder(out, "hosts fit", fingerprint, overwrite, files_named([config, settings])) as folder:
            fields, bands = host_fields(sky, shares, edges[0]), Bands(sky, edges)
            summary, groups = measure_hosts(found, fields, bands, settings.model)
            summary |= setup.describe_sky(settings, sky, edges)
            summary |= hosts_text.fit_statements(summary, notes)
            gallery = hosts_figures.fit_gallery(
                sky, paint(cells, hosts_figures.MAP_ORDER), groups, settings.model.concentration
            )
            content = hosts_text.fit_page(summary, groups["events"]) | {"configuration": text}
            return folder.write(summary, groups, content, gallery)


def _require_real_inputs(config: HostsConfig, localizations: Table | None) -> None:
    if not config.tracers:
        raise InputError("there is no tracer. Add a table such as [tracers.agn], with catalog or counts.")
    if simulated := [name for name, tracer in config.tracers.items() if tracer.simulated]:
        raise InputError(f"tracers.{simulated[0]} is simulated, which only a forecast can use. Give catalog or counts.")
    if localizations is None and not (config.events.skymaps or config.events.localizations):
        raise InputError("there are no events. Under [events], give skymaps or localizations.")
    if config.model.paper_likelihood and config.events.membership:
        raise InputError(
            "the paper's likelihood has no subpopulations. Remove model.paper_likelihood or the membership."
        )


def _catalogue_shares(config: HostsConfig, tracers: dict[str, Tracer]) -> np.ndarray:
    default = float(config.model.hosts == "members")
    shares = np.array([default if own.in_catalog is None else own.in_catalog for own in config.tracers.values()])
    for name, tracer in tracers.items() if (shares < 1).any() else ():
        if (
            isinstance(tracer.objects, HealpixMap)
            and (tracer.objects.values[np.isfinite(tracer.objects.values)] % 1).any()
        ):
            raise InputError(
                f"tracers.{name}: its map is not of whole counts, so its shot noise is unknown, and hosts that only "
                "trace it cannot be modelled. Give the raw counts, with a selection function."
            )
    return shares


def _read_events(
    config: HostsConfig, tracers: dict[str, Tracer], given: Table | None, ell_max: int, notes: list[str]
) -> Observed:
    own, cosmology = config.events, named_cosmology(config.model.cosmology)
    catalogs = [tracer.objects for tracer in tracers.values() if isinstance(tracer.objects, Catalog)]
    in_depth = own.distances and any(np.isfinite(catalog.redshift).any() for catalog in catalogs)
    if (source := own.localizations if given is None else given) is not None:
        table = read_localizations(source)
        notes += table.notes
        if len(table.names) > MAX_EVENTS:
            raise InputError(f"{len(table.names):,} events pass the limit of {MAX_EVENTS:,}.")
        along = EventDistances(table.distances, None, cosmology) if in_depth and table.distances is not None else None
        areas = area_90(table.ellipses.major, table.ellipses.minor) * SQUARE_DEGREES
        return Observed(table.names, areas, Events.from_ellipses(table.ellipses, ell_max), along)
    maps, along = read_skymaps(own.skymaps), None
    if in_depth and (layered := [one for one in maps if one.layers is not None]):
        along = EventDistances(maps, own.distance_prior, cosmology)
        priors = [along.prior_of(one) for one in layered]
        counts = " and ".join(f"{priors.count(prior)} as {prior}" for prior in sorted(set(priors)))
        notes.append(f"{len(layered)} of the {len(maps)} sky maps have distances. Their priors are taken: {counts}.")
    areas = np.array([one.credible_area() for one in maps])
    return Observed([one.name for one in maps], areas, Events.from_maps(maps, ell_max), along)
