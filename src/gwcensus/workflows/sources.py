"""From the [data] section to events and injections."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from gwcensus.config.files import locate
from gwcensus.config.schema import Config, DataConfig
from gwcensus.data import event_choice
from gwcensus.data.column_names import Table
from gwcensus.data.gppop_lists import read_gppop_lists
from gwcensus.data.injection_files import injections_from_table, read_injections
from gwcensus.data.injection_rows import InjectionOptions
from gwcensus.data.posterior_files import event_from_table, read_posterior_file
from gwcensus.data.posterior_options import PosteriorOptions, Stated
from gwcensus.data.releases import cache
from gwcensus.data.releases.lists import RELEASES, full_name
from gwcensus.data.samples import Event, Injections
from gwcensus.runtime.errors import InputError
from gwcensus.runtime.machine import map_threads

EventsSource = Mapping[str, Table] | Sequence[Table] | Sequence[Event] | None
InjectionsSource = Injections | Table | None


@dataclass(frozen=True, eq=False)
class Sources:
    """`left_out` names the files or events not chosen. `mismatches` are faults that would spoil a fit.

    `dropped` reads each event that was left out although the injections stand for it. `notes` say how all was read.
    """

    events: list[Event]
    injections: Injections
    files: list[Path]
    left_out: list[str]
    mismatches: list[str]
    dropped: list[Callable[[], list[Event]]]
    notes: list[str]


def read_sources(config: Config, events: EventsSource = None, injections: InjectionsSource = None) -> Sources:
    """Data given in memory take the place of the configuration's files."""
    data = config.data
    overrides = {full_name(name): Stated(**stated.model_dump()) for name, stated in data.overrides.items()}
    mentioned = [*overrides, *map(full_name, data.exclude)]
    injection_path = locate(data.injections) if data.injections else None
    list_name, statistics, named_files = data.event_list or data.release, {}, None
    if data.release:
        paths, injection_path = cache.cached_release(data.release)
        named_files = [(event_choice.name_in(path), path) for path in paths]
    elif data.gppop:
        lists = read_gppop_lists(data.gppop)
        named_files = [
            (event_choice.name_in(path) or full_name(name), path) for name, (_, path) in lists.events.items()
        ]
        for (name, _), (label, _) in zip(named_files, lists.events.values(), strict=True):
            overrides.setdefault(str(name), Stated(label or None))
        injection_path, statistics = injection_path or lists.injections, lists.statistics
    elif data.events and events is None:
        others = [path for path in (injection_path, Path(data.event_list or ".")) if path]
        named_files = [
            (event_choice.name_in(path), path) for path in event_choice.event_files(locate(data.events), others)
        ]
    for key, given, path in (("events", events, named_files), ("injections", injections, injection_path)):
        if given is None and path is None:
            raise InputError(f"data.{key} is missing. Give its path under [data].")

    listed = event_choice.read_event_list(list_name) if list_name else None
    if data.gppop and listed is None:
        listed = [str(name) for name, _ in named_files or ()]
    if listed is None and isinstance(events, list) and events and isinstance(events[0], Event):
        listed = [full_name(event.name, strict=False) for event in events]  # a fit's own, which were chosen already
    choice = event_choice.EventChoice(listed, set(map(full_name, data.exclude)), data.runs)
    general = Stated(None, data.distance_prior, data.mass_prior, data.mass_frame, data.spin_prior)
    options = PosteriorOptions(data.labels, general, overrides, config.model.cosmology)
    if events is None:
        skipped = {name: path for name, path in named_files or () if name and not choice.wants(name)}
        wanted = [(name or path.stem, path) for name, path in named_files or () if name not in skipped]
        offered = [
            event
            for part in map_threads(lambda pair: read_posterior_file(pair[1], pair[0], options), wanted)
            for event in part
        ]
        files = [path for _, path in wanted]
    else:
        offered, files, skipped = _in_memory(events, options), [], {}
    chosen = [event for event in offered if choice.wants(event.name)]
    choice.check(chosen, [*skipped, *(event.name for event in offered)], mentioned)
    left_out = [*(path.name for path in skipped.values()), *(e.name for e in offered if not choice.wants(e.name))]

    found = _injections(data, injections, injection_path, statistics)
    files += [injection_path] if injections is None and injection_path else []
    mismatches = event_choice.check_runs(chosen, found)
    if list_name in RELEASES and data.far_threshold != 1 and not data.exclude:
        mismatches.append(
            f"The {list_name} list was cut at a false-alarm rate of 1 per year, but data.far_threshold is "
            f"{data.far_threshold:g}. Give data.event_list or data.exclude to match it."
        )
    readers: dict[str, Callable[[], list[Event]]] = {
        name: partial(read_posterior_file, path, name, options) for name, path in skipped.items()
    }
    readers |= {event.name: partial(list, [event]) for event in offered if not choice.wants(event.name)}
    # With another threshold, events are left out to match the injections.
    as_usual = (data.far_threshold, data.snr_threshold) == (1, 10)
    dropped = [read for name, read in readers.items() if as_usual and choice.drops_a_detection(name, chosen, found)]
    notes = _reading_notes(chosen, found)
    if data.events and events is None and (ignored := event_choice.passed_over(locate(data.events), files)):
        notes.append(f"Files among the events that are of no kind that is read: {', '.join(ignored)}.")
    lists_read = [data.gppop, Path(data.event_list) if data.event_list and data.event_list not in RELEASES else None]
    return Sources(chosen, found, files + [path for path in lists_read if path], left_out, mismatches, dropped, notes)


def _reading_notes(events: Sequence[Event], injections: Injections) -> list[str]:
    """Say each thing once, for all the events that it holds for."""
    sharing = defaultdict(list)
    for event in events:
        for note in event.notes:
            sharing[note].append(event.name)

    def whose(names: list[str]) -> str:
        return "Events" if len(names) == len(events) else names[0] + f" and {len(names) - 1} more" * (len(names) > 1)

    return [f"{whose(names)}: {note}" for note, names in sharing.items()] + [
        f"Injections: {note}" for note in injections.notes
    ]


def _in_memory(events: EventsSource, options: PosteriorOptions) -> list[Event]:
    if hasattr(events, "columns") or isinstance(events, str | Path):
        raise InputError("events: give a list or dict with one table per event. A path belongs under [data].")
    named: Mapping[str, Any] = (
        events if isinstance(events, Mapping) else {f"event_{i}": table for i, table in enumerate(events or ())}
    )
    return [t if isinstance(t, Event) else event_from_table(str(name), t, options) for name, t in named.items()]


def _injections(
    data: DataConfig, given: InjectionsSource, path: Path | None, statistics: dict[str, float]
) -> Injections:
    options = InjectionOptions(
        data.far_threshold, data.snr_threshold, data.runs, data.total_generated, data.analysis_time, statistics
    )
    if isinstance(given, Injections):
        return given
    if given is not None:
        return injections_from_table(given, options)
    assert path is not None
    return read_injections(path, options)
