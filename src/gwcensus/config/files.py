"""Reading and writing configurations, and finding presets."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import ValidationError

from gwcensus.config import schema
from gwcensus.config.schema import Config
from gwcensus.runtime.errors import InputError, suggest

EXAMPLE = "gwtc-3-example"
BUNDLED = "bundled:"
"""A data path with this prefix names a file that ships inside the package."""

ConfigSource = str | Path | Mapping[str, Any] | Config | None

_PRESETS = Path(__file__).parent / "presets"
_BUNDLED_DATA = Path(__file__).parents[1] / "data"
_SECTIONS: dict[str, type[schema.Section]] = {
    "data": schema.DataConfig,
    "grid": schema.GridConfig,
    "model": schema.ModelConfig,
    "prior": schema.PriorConfig,
    "sampler": schema.SamplerConfig,
}


def preset_names() -> list[str]:
    return sorted(path.stem for path in _PRESETS.glob("*.toml"))


def preset_text(name: str) -> str:
    if name not in preset_names():
        raise InputError(f"there is no preset {name!r}. {suggest(name, preset_names())}")
    return (_PRESETS / f"{name}.toml").read_text(encoding="utf-8")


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
        settings, folder = _parse(name), Path(name).expanduser().parent
    if grid is not None:
        settings["grid"] = {k: v if isinstance(v, Mapping) else {"edges": list(v)} for k, v in grid.items()}
    if seed is not None and isinstance(sampler := settings.get("sampler", {}), Mapping):
        settings["sampler"] = {**sampler, "seed": seed}
    config = validate(settings, name)
    paths = {
        key: path if path.as_posix().startswith(BUNDLED) else (folder / path.expanduser()).resolve()
        for key, path in config.data
        if path is not None
    }
    return config.model_copy(update={"data": schema.DataConfig(**paths)})


def _parse(name: str) -> dict[str, Any]:
    path = Path(name).expanduser()
    if name in preset_names() and not path.is_file():
        return tomllib.loads(preset_text(name))
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"{name}: {error.strerror}. Give a TOML file, or a preset: {', '.join(preset_names())}."
        ) from error
    except UnicodeDecodeError as error:
        raise InputError(f"{name}: not UTF-8 text. Give a TOML file, saved as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{name}: not valid TOML: {error}. Put text in straight quotes, and write paths with / and "
            "decimals with a point."
        ) from error


def validate(settings: Mapping[str, Any], name: str) -> Config:
    try:
        return Config.model_validate(settings)
    except ValidationError as failure:
        # A misspelt key is the cause of whatever else is missing, so it is reported first.
        error = min(failure.errors(), key=lambda e: e["type"] != "extra_forbidden")
        place = [str(part) for part in error["loc"]]
        if error["type"] == "extra_forbidden":
            problem = f"unknown key. {_nearest_key(place)}"
        elif error["type"] == "value_error":
            problem = f"{error['ctx']['error']}."
        elif error["type"] == "missing":
            problem = "this value is missing. Add it."
        else:
            problem = f"{error['msg'].replace('Input should', 'it should')}, not {error['input']!r}."
        raise InputError(": ".join(filter(None, [name, ".".join(place), problem]))) from None


def _nearest_key(place: list[str]) -> str:
    *parents, key = place
    if len(parents) > 1:
        return suggest(key, (schema.AxisConfig if parents[0] == "grid" else schema.LogNormalConfig).model_fields)
    for name, section in _SECTIONS.items():
        if key in section.model_fields:
            return f"It belongs under [{name}]."
    return suggest(key, _SECTIONS[parents[0]].model_fields if parents else _SECTIONS)


def to_toml(config: Config) -> str:
    """Every setting, defaults included, in a form that loads again."""
    settings = config.model_dump(exclude_none=True)
    settings["data"] = {key: path.as_posix() for key, path in settings["data"].items()}
    if config.data.binned:
        settings["model"] = {k: v for k, v in settings["model"].items() if k not in schema.FIXED_BY_BINNING}
        settings["model"]["selection"] = "raw"
    return tomli_w.dumps(settings)
