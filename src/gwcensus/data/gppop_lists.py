"""gppop's YAML file, which lists events with their labels, and injections with their thresholds."""

from dataclasses import dataclass
from pathlib import Path

from gwcensus.data.column_names import standard_name
from gwcensus.data.tables import read_text
from gwcensus.runtime.errors import InputError
from gwcensus.runtime.files import user_path

_PARAMETERS = ("mass1_source", "mass2_source", "redshift", *(f"spin{body}{d}" for body in "12" for d in "xyz"))


@dataclass(frozen=True)
class GppopLists:
    """`events` maps each name to its label and file."""

    events: dict[str, tuple[str, Path]]
    injections: Path
    statistics: dict[str, float]


def read_gppop_lists(path: Path) -> GppopLists:
    import yaml

    try:
        lists = yaml.safe_load(read_text(path))
        listed = {**(lists.get("event_dict") or {}), **(lists.get("pe_summary_event_dict") or {})}
        events = {
            str(name): (str(label or ""), path.parent / user_path(file)) for name, (label, file) in listed.items()
        }
        columns = {key: str(column).rpartition("/")[2] for key, column in lists["injection_keys"].items()}
        keys, thresholds = (v if isinstance(v, list) else [v] for v in (lists["threshold_keys"], lists["threshold"]))
        statistics = {columns[key]: float(value) for key, value in zip(keys, thresholds, strict=True)}
        injections = path.parent / user_path(lists["injection_file"])
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{path}: no key {error}. Add it, as in gppop's examples.") from error
    except (yaml.YAMLError, ValueError, TypeError, AttributeError) as error:
        reason = " ".join(str(error).split())
        raise InputError(f"{path}: not a gppop configuration ({reason}). Compare it with gppop's examples.") from error
    for key in _PARAMETERS:
        if standard_name(columns.get(key, key)) != standard_name(key):
            raise InputError(f"{path}: injection_keys takes {key} from {columns[key]!r}. Rename that column to {key}.")
    if not statistics or min(statistics.values()) <= 0:
        raise InputError(f"{path}: threshold must list positive numbers, one for each of threshold_keys.")
    return GppopLists(events, injections, statistics)
