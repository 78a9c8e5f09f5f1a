"""Configurations that were stored with a result, by this release or an earlier one."""

import tomllib
from collections.abc import Mapping
from typing import Any

from gwcensus.config.files import validate
from gwcensus.config.schema import AXES, RENAMED, Config

LACKED_BY_VERSION_1 = {"mass_taper": False}
"""Keys of [model] that the first release did not have, with the value that gives its behaviour."""

# These are the first release's defaults, and must never change: its fingerprints left out every setting at them.
_VERSION_1_DEFAULTS: dict[str, Any] = {
    "model": {
        "kappa": 2.7,
        "min_secondary_mass": 3.0,
        "max_redshift": 1.9,
        "cosmology": "Planck15_LAL",
        "kernel": "squared-exponential",
        "independent": [],
        "max_variance": 1.0,
        "penalty": "variance",
        "penalty_exponent": 30.0,
        **LACKED_BY_VERSION_1,
    },
    "prior": {
        "mean_location": 0.0,
        "mean_scale": 10.0,
        "mean_bounds": [-15.0, 15.0],
        "amplitude_scale": 1.0,
        "kappa_bounds": [-3.0, 9.0],
        "length_scale": {},
    },
    "sampler": {"target_ess": 400, "chains": 4, "max_gradients": 1_000_000, "seed": 0},
}
VERSION_1_SAMPLER = _VERSION_1_DEFAULTS["sampler"]


def stored_config(text: str, source: str) -> Config:
    """Read a stored configuration, so that it means what it meant when it was stored."""
    settings = tomllib.loads(text)
    if "mass_1" not in settings.get("grid", {"mass_1": None}):
        settings["model"] = LACKED_BY_VERSION_1 | settings.get("model", {})
    return validate(settings, source)


def as_version_1_changes(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings, as TOML gives them, that differ from the first release's defaults."""
    changes = dict(settings)
    for section, defaults in _VERSION_1_DEFAULTS.items():
        changes[section] = {key: value for key, value in settings[section].items() if value != defaults.get(key)}
    changes["subpopulations"] = {name.removesuffix(RENAMED): box for name, box in settings["subpopulations"].items()}
    model = changes["model"]
    del model["selection"]
    if isinstance(kernels := model.get("kernel"), Mapping):
        model["kernel"] = {axis: kernels[axis] for axis in AXES if kernels[axis] != "squared-exponential"}
    return {section: values for section, values in changes.items() if values}
