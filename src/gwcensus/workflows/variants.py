"""The variants of a fit that a sweep's words ask for."""

import json
import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from gwcensus.config import schema
from gwcensus.config.files import load_config, validate
from gwcensus.data.columns import numeric_columns, require_columns, row_labels
from gwcensus.data.releases.lists import full_name
from gwcensus.data.samples import Binaries, Event, Injections
from gwcensus.data.tables import read_table
from gwcensus.population.result import INPUTS_FILE, Result
from gwcensus.runtime.errors import InputError, suggest
from gwcensus.runtime.files import digest, sha256
from gwcensus.workflows.sources import read_sources

APPENDICES = {
    "3d-b": ["grid=gwtc-4-3d-uneven"],
    "3d-c": [],
    "4d-c": ["kappa=1.9,3.9", "grid=gwtc-5-4d-z"],
}
HALVES = ("first", "second")
_SPECIAL = ("bins", "grid", "injections", "samples", "drop")
_FROM_FILES = ("labels", "far_threshold", "snr_threshold", "runs")
_SECTIONS: dict[str, type[schema.Section]] = {
    "model": schema.ModelConfig,
    "prior": schema.PriorConfig,
    "sampler": schema.SamplerConfig,
}


@dataclass(frozen=True)
class Variant:
    """`half` is what is halved, samples or injections, and which half is kept. `truth` is a mock's truth.h5."""

    name: str
    config: schema.Config
    half: tuple[str, int] | None = None
    truth: Path | None = None

    @property
    def reads_files(self) -> bool:
        return bool(self.config.data.model_dump(exclude_defaults=True).keys() - {"exclude", "check_plausibility"})

    def inputs(self, base: Path) -> tuple[list[Event] | None, Injections | None]:
        """From the base fit, unless this variant reads files. A half is alternate rows, so a sorted file is no harm."""
        if self.reads_files:
            return None, None
        events, injections = Result(base).stored_inputs()
        if self.half is None:
            return events, injections
        what, first = self.half

        def chunks() -> Iterator[Binaries]:
            seen = first
            for chunk in injections.chunks():
                yield chunk[seen % 2 :: 2]
                seen += len(chunk)

        def load(event: Event) -> Binaries:
            return event.load()[first::2]

        if what == "samples":
            return [replace(event, load=partial(load, event)) for event in events], injections
        return events, replace(injections, chunks=chunks, total_generated=injections.total_generated / 2)


def _value(word: str) -> Any:
    try:
        return tomllib.loads(f"value = {word}")["value"]
    except tomllib.TOMLDecodeError:
        return word


def _rebinned(axis: dict[str, Any], factor: float) -> dict[str, Any]:
    if "bins" in axis:
        return axis | {"bins": max(round(axis["bins"] * factor), 1)}
    count = len(axis["edges"]) - 1
    return {
        "edges": np.interp(
            np.linspace(0, count, max(round(count * factor), 1) + 1), range(count + 1), axis["edges"]
        ).tolist()
    }


def other_grid(result: Result, source: str) -> dict[str, Any]:
    """A preset's or a file's bins for this fit's axes. Masses stop where this fit's do, since its injections may."""
    other, grid = load_config(source).grid, {}
    assert result.config.grid
    for name, own in result.config.grid.axes.items():
        axis, top = (other.axes if other else {}).get(name, own).model_dump(exclude_none=True), own.stated[-1]
        if name in ("mass_1", "mass_2"):
            ((way, stated),) = ((key, values) for key, values in axis.items() if key != "bins")
            axis[way] = [*(edge for edge in stated[:-1] if edge < top), min(stated[-1], top)]
        grid[name] = axis
    return grid


def _above_threshold(result: Result, threshold: float, far_table: Path | None) -> list[str]:
    if far_table is None or threshold > result.config.data.far_threshold:
        raise InputError(
            "far_threshold must cut the events as well as the injections. Give --far-table, a table with the columns "
            "event "
            f"and far (per year), and thresholds below this fit's {result.config.data.far_threshold:g}."
        )
    require_columns(table := read_table(far_table, ("event", "far")), ("event", "far"), str(far_table))
    names = (full_name(name, strict=False) for name in row_labels(table["event"], "event", str(far_table)).tolist())
    rates = dict(zip(names, numeric_columns(table, ["far"], str(far_table))["far"], strict=True))
    events = [full_name(event["name"], strict=False) for event in result.summary["per_event"]]
    if absent := [name for name in events if not rates.get(name, -1) >= 0]:
        raise InputError(f"{far_table}: no false-alarm rate for {absent[0]} ({len(absent)} in all). Add it.")
    return [name for name in events if rates[name] > threshold]


def base_settings(result: Result) -> dict[str, Any]:
    """With no data, which stands for the fit's own."""
    data = result.config.data.model_dump(include={"check_plausibility"}, exclude_defaults=True)
    return result.config.model_dump(exclude_none=True, exclude={"cluster"}) | {"data": data}


def _original_data(result: Result, key: str) -> dict[str, Any]:
    if result.config.data.events == Path(INPUTS_FILE):
        raise InputError(f"{key} needs the original files, and this fit was of data in memory or already reduced.")
    return result.config.data.model_dump(exclude_defaults=True)


def require_unchanged_sources(result: Result) -> None:
    """Refuse to read a fit's files again if they have changed: the sweep would blame the change on its setting."""
    sources, then = read_sources(result.config), json.loads(result.attributes["input_checksums"])
    now = {str(path): sha256(path) for path in sources.files}
    changed = [name for name, checksum in then.items() if now.get(name) != checksum]
    chosen = [(event["name"], event["label"]) for event in result.summary["per_event"]]
    if changed or chosen != [(event.name, event.label) for event in sources.events]:
        raise InputError(
            f"{changed[0] if changed else 'The choice of events'} has changed since {result.path.parent} was fitted, "
            "so a variant would differ in more than its setting. Restore it, or fit again and sweep that fit."
        )


def _set_key(settings: dict[str, Any], key: str, value: object) -> None:
    """Set a key of [model], [prior] or [sampler], which may be nested, as in length_scale.chi_eff.median."""
    *path, last = key.split(".")
    homes = {name: section for section, kind in _SECTIONS.items() for name in kind.model_fields}
    if (first := [*path, last][0]) not in homes:
        raise InputError(f"a sweep cannot vary {key!r}. {suggest(key, [*_SPECIAL, *_FROM_FILES, *homes])}")
    table = settings[homes[first]]
    if path == ["kernel"] and isinstance(table["kernel"], str):
        table["kernel"] = dict.fromkeys(settings["grid"], table["kernel"])
    for part in path:
        if not isinstance(table := table.setdefault(part, {}), dict):
            raise InputError(f"a sweep cannot vary {key!r}: {part} is one value, with no keys of its own.")
    table[last] = value


def _folder_name(key: str, word: str) -> str:
    """Return a readable name. Where that loses part of the value, some digits keep two variants apart."""
    label = Path(word).stem if key == "grid" else word
    name = re.sub(r"[^\w.+-]+", "-", f"{key}-{label}".encode("ascii", "replace").decode()).strip("-")
    return (
        name if name == f"{key}-{word}".replace(":", "-") and len(name) <= 150 else f"{name[:140]}-{digest([word])[:6]}"
    )


def _variant(result: Result, key: str, word: str, far_table: Path | None) -> Variant:
    settings, value, half = base_settings(result), _value(word), None
    if key in ("injections", "samples"):
        if (which := word.lower().removesuffix("-half")) not in HALVES:
            raise InputError(f"{key}={word}: give first-half or second-half.")
        half = key, HALVES.index(which)
    elif key == "drop":
        known = [full_name(event["name"], strict=False) for event in result.summary["per_event"]]
        for name in (name for name in word.split("+") if full_name(name, strict=False) not in known):
            raise InputError(f"drop={name}: it is not among the events. {suggest(name, known)}")
        settings["data"]["exclude"] = word.split("+")
    elif key == "bins":
        if type(value) not in (int, float) or not 0 < value <= 100:
            raise InputError(f"bins={word}: give a factor for the number of bins on every axis, such as 0.5 or 2.")
        settings["grid"] = {name: _rebinned(axis, value) for name, axis in settings["grid"].items()}
    elif key == "grid":
        settings["grid"] = other_grid(result, word)
    elif key in _FROM_FILES:
        settings["data"] = _original_data(result, key) | {key: word.split("+") if key in ("labels", "runs") else value}
        if key == "far_threshold" and type(value) in (int, float):
            settings["data"]["exclude"] = [*result.config.data.exclude, *_above_threshold(result, value, far_table)]
    else:
        _set_key(settings, key, value)
        # Redshifts, source masses and priors were worked out in the fit's cosmology, unless the files gave them all.
        if key == "cosmology" and any(event["prior"] != "column" for event in result.summary["per_event"]):
            settings["data"] = _original_data(result, key)
    return Variant(_folder_name(key, word), validate(settings, f"{key}={word}"), half)


def _split(values: str) -> list[str]:
    """At commas that are outside any brackets."""
    depths = accumulate((letter in "[{") - (letter in "]}") for letter in values)
    marked = "".join(
        "\n" if letter == "," and not depth else letter for letter, depth in zip(values, depths, strict=True)
    )
    return [word.strip() for word in marked.splitlines() if word.strip()]


def variants_of(result: Result, vary: Sequence[str], far_table: Path | None) -> list[Variant]:
    """From words such as kappa=1.9,3.9. Each value is one variant."""
    variants = []
    for text in vary:
        key, _, values = text.partition("=")
        key = re.sub(r"^(model|prior|sampler|data)\.", "", key.strip().lower())
        if not (words := _split(values)):
            raise InputError(f"{text!r}: write what to vary as KEY=VALUE,VALUE, such as kappa=1.9,3.9.")
        variants += [_variant(result, key, word, far_table) for word in words]
    names = [variant.name for variant in variants]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"the variant {repeated[0]} is asked for twice.")
    return variants
