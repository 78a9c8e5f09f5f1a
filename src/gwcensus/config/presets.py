"""Named configurations: the bundled example, and each paper's analyses."""

import re
from pathlib import Path

from gwcensus.runtime.errors import InputError, suggest

EXAMPLE = "gwtc-3-example"

_UNEVEN_MASSES = [5, 6.5, 7.5, 9, 12.5, 15, 20, 24, 30, 35, 40, 45, 50, 60, 80, 100, 120, 140, 170, 200]
_GPPOP_CHI_EFF = [
    *(-1, -0.85, -0.7, -0.6, -0.5, -0.4, -0.3, -0.2, -0.1, -0.075, -0.05, -0.025),
    *(0, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85, 1),
]
_REDSHIFT = "redshift = { edges = [0, 0.1, 0.2, 0.35, 0.5, 0.7, 1, 1.4, 1.9] }"
# Each variant is a file of this folder with some of its lines replaced.
_VARIANTS = {
    "gwtc-4-3d-uneven": ("gwtc-4-3d", {"mass_1": f"mass_1 = {{ edges = {_UNEVEN_MASSES} }}"}),
    "gwtc-5-4d-x": ("gwtc-5-4d", {"kappa": "kappa = 1.9"}),
    "gwtc-5-4d-y": ("gwtc-5-4d", {"kappa": "kappa = 3.9"}),
    "gwtc-5-4d-z": (
        "gwtc-5-4d",
        {
            "mass_1": "mass_1 = { log = [3, 200], bins = 24 }",
            "mass_ratio": "mass_ratio = { linear = [0.11, 1], bins = 9 }",
            "chi_eff": "chi_eff = { linear = [-1, 1], bins = 14 }",
            "chi_p": "chi_p = { linear = [0, 1], bins = 10 }",
        },
    ),
    "gwtc-5-4d-gppop": (
        "gwtc-5-4d",
        {"mass_1": "mass_1 = { log = [3, 200], bins = 26 }", "chi_eff": f"chi_eff = {{ edges = {_GPPOP_CHI_EFF} }}"},
    ),
    "gwtc-5-4d-redshift": ("gwtc-5-4d", {"chi_p": _REDSHIFT}),
    "gwtc-5-5d": ("gwtc-5-4d", {"chi_p": rf"\g<0>\n{_REDSHIFT}"}),
}
AS_PUBLISHED: dict[str, dict[str, dict]] = {
    "3d": {"model": {"selection": "raw", "penalty": "n_eff", "cosmology": "Planck15"}, "prior": {"mean_scale": 1.0}},
    # As the authors' code runs it: its exponent of 75 acts on the variance, and ours on the standard deviation.
    "4d": {
        "model": {"selection": "raw", "penalty": "event-variance", "penalty_exponent": 150, "cosmology": "Planck15"}
    },
}
_FOLDER = Path(__file__).parent / "preset_files"


def preset_names() -> list[str]:
    return sorted([*(path.stem for path in _FOLDER.glob("*.toml")), *_VARIANTS])


def preset_text(name: str) -> str:
    if name not in preset_names():
        raise InputError(f"there is no preset {name!r}. {suggest(name, preset_names())}")
    base, changes = _VARIANTS.get(name, (name, {}))
    text = (_FOLDER / f"{base}.toml").read_text(encoding="utf-8")
    for key, value in changes.items():
        text = re.sub(rf"(?m)^{key} = .*$", f"{value}    # changed from {base}", text)
    return text
