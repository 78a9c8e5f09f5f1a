"""Reading and writing configurations."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

import tomli_w
from pydantic import ValidationError

from gwcensus.config import schema
from gwcensus.config.presets import AS_PUBLISHED, EXAMPLE, preset_names, preset_text
from gwcensus.config.schema import Config
from gwcensus.data.releases.lists import RELEASES
from gwcensus.data.tables import read_text
from gwcensus.runtime.errors import InputError, suggest
from gwcensus.runtime.files import user_path

BUNDLED = "bundled:"
"""A data path with this prefix names a file that ships inside the package."""

ConfigSource = str | Path | Mapping[str, Any] | Config | None

Schema = TypeVar("Schema", bound=schema.Section)

_BUNDLED_DATA = Path(__file__).parents[1] / "data"


def locate(path: Path) -> Path:
    """Where a data path of a loaded configuration is on disk."""
    text = path.as_posix()
    return _BUNDLED_DATA / text.removeprefix(BUNDLED) if text.startswith(BUNDLED) else path


def load_config(
    source: ConfigSource = None,
    *,
    grid: Mapping[str, Any] | None = None,
    seed: int | None = None,
    own_data: bool = False,
    as_published: bool = False,
) -> Config:
    """From a TOML file, a preset's name or a mapping, with data paths made absolute.

    No source means the example, unless the caller has its own data, which must not be mixed with the example's.
    """
    folder, name = Path(), "configuration"
    if isinstance(source, Config):
        settings = source.model_dump(exclude_unset=True)
    elif isinstance(source, Mapping) or (source is None and own_data):
        settings = dict(source or {})
    else:
        name = EXAMPLE if source is None else str(source)
        settings, folder = _parse(name), user_path(name).parent
    if grid is not None:
        settings["grid"] = {k: v if isinstance(v, Mapping) else {"edges": list(v)} for k, v in grid.items()}
    config = validate(settings, name)
    if as_published and config.paper is None:
        raise InputError(f'{name}: --as-published needs a paper. Use a paper\'s preset, or set paper = "3d" or "4d".')
    changes = (AS_PUBLISHED[str(config.paper)] if as_published else {}) | (
        {} if seed is None else {"sampler": {"seed": seed}}
    )

    def absolute(path: Path) -> Path:
        return path if path.as_posix().startswith(BUNDLED) else (folder / user_path(path)).resolve()

    paths: dict[str, Any] = {key: absolute(path) for key, path in config.data if isinstance(path, Path)}
    if listed := config.data.event_list:
        paths["event_list"] = listed.lower() if listed.lower() in RELEASES else str(absolute(Path(listed)))
    settings = config.model_dump(exclude_unset=True)
    return validate(settings | {k: settings.get(k, {}) | v for k, v in (changes | {"data": paths}).items()}, name)


def read_subpopulations(path: str | Path) -> dict[str, Any]:
    """The [subpopulations] of a TOML file, whatever else it holds."""
    boxes = {key.lower(): value for key, value in _parse(str(path)).items()}.get("subpopulations")
    if not boxes:
        raise InputError(
            f"{path}: there is no [subpopulations]. Add it, with lines such as heavy = {{ mass_1 = [44, 200] }}."
        )
    return validate(_parse(EXAMPLE) | {"subpopulations": boxes}, str(path)).subpopulations


def files_named(given: object) -> list[Path]:
    """Return every path among some arguments or settings, however deeply they are nested.

    Any text is taken for a path, since an event list's or a noise curve's is text. Other text names no existing file.
    """
    if isinstance(given, str | Path):
        return [locate(Path(os.path.expanduser(str(given).replace("\0", ""))))]  # noqa: PTH111
    if isinstance(given, schema.Section):
        given = dict(given)
    parts = given.values() if isinstance(given, dict) else given if isinstance(given, list | tuple) else ()
    return [path for part in parts for path in files_named(part)]


def _parse(name: str) -> dict[str, Any]:
    path = user_path(name)
    if name in preset_names() and not path.is_file():
        return tomllib.loads(preset_text(name))
    if not path.is_file():
        raise InputError(f"{name}: no such file. Give a TOML file, or a preset: {', '.join(preset_names())}.")
    return _parse_file(path)


def _parse_file(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path}: not valid TOML: {error}. Put text in straight quotes, and write paths with / and "
            "decimals with a point."
        ) from error


def load_as(kind: type[Schema], source: str | Path | Mapping[str, Any] | Schema) -> Schema:
    """From a TOML file or a mapping, for a schema that resolves its own paths."""
    if isinstance(source, schema.Section):
        return source
    if isinstance(source, Mapping):
        return _validated(kind, source, "configuration")
    path = user_path(source)
    return _validated(kind, _parse_file(path), str(source), path.parent)


def validate(settings: Mapping[str, Any], name: str) -> Config:
    return _validated(Config, settings, name)


def _validated(kind: type[Schema], settings: Mapping[str, Any], name: str, folder: Path = Path()) -> Schema:
    try:
        return kind.model_validate(settings, context=folder)
    except ValidationError as failure:
        # A misspelt key is the cause of whatever else is missing, so it is reported first.
        error = min(failure.errors(), key=lambda e: e["type"] != "extra_forbidden")
        place = [str(part) for part in error["loc"] if str(part).strip()]
        if error["type"] == "extra_forbidden":
            problem = f"unknown key. {_nearest_key(kind, place)}"
        elif error["type"] == "value_error":
            problem = f"{error['ctx']['error']}."
        elif error["type"] == "missing":
            problem = "this value is missing. Add it."
        else:
            problem = f"{error['msg'].replace('Input should', 'it should')}, not {error['input']!r}."
        raise InputError(": ".join(filter(None, [name, ".".join(place), problem]))) from None


def _section_in(annotation: Any) -> type[schema.Section] | None:
    if isinstance(annotation, type) and issubclass(annotation, schema.Section):
        return annotation
    return next(filter(None, map(_section_in, get_args(annotation))), None)


def _nearest_key(kind: type[schema.Section], place: list[str]) -> str:
    *parents, key = place
    for name, field in kind.model_fields.items() if len(parents) < 2 else ():
        section = _section_in(field.annotation)
        if section and key in section.model_fields and field.annotation in (section, section | None):
            return f"It belongs under [{name}]."
    for parent in parents:
        if parent in kind.model_fields:
            kind = _section_in(kind.model_fields[parent].annotation) or kind
    return suggest(key, kind.model_fields)


def to_toml(config: Config) -> str:
    """The data, and every other setting with its default filled in, in a form that loads again."""
    settings = config.model_dump(exclude_none=True)
    settings["data"] = config.data.model_dump(mode="json", exclude_defaults=True)
    if config.data.binned:
        settings["model"] = {k: v for k, v in settings["model"].items() if k not in schema.FIXED_BY_BINNING}
        settings["model"]["selection"] = "raw"
    if not config.has_fixed_masses:
        del settings["model"]["mass_taper"]  # it has no effect
    return tomli_w.dumps(settings)
