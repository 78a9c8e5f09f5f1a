"""Observing runs, and what an event's name says."""

import re
from datetime import date, timedelta

import numpy as np

# GPS start and end.
RUNS = {
    "O1": (1126051217, 1137254417),
    "O2": (1164556817, 1187733618),
    "O3a": (1238166018, 1253977218),
    "O3b": (1256655618, 1269363618),
    "O4a": (1368975618, 1389456018),
    "O4b": (1396969218, 1422118818),
}
EVENT_NAME = re.compile(r"GW\d{6}(?:_\d{6})?", re.IGNORECASE)
NO_RUN = "no known observing run"


def runs_named(prefix: str) -> tuple[str, ...]:
    """The runs meant by a name such as o3 or O4a."""
    return tuple(run for run in RUNS if run.lower().startswith(prefix.lower()))


def during(runs: tuple[str, ...], gps_time: np.ndarray) -> np.ndarray:
    return np.any([(gps_time >= RUNS[run][0]) & (gps_time <= RUNS[run][1]) for run in runs], axis=0)


def run_of(name: str) -> str | None:
    """From the date in a name such as GW150914 or S190408an; None if there is no date."""
    if not (match := re.match(r"(?i)(?:GW|S)(\d{6})(?!\d)", name)):
        return None
    days = {run: [f"{date(1980, 1, 6) + timedelta(seconds=t):%y%m%d}" for t in span] for run, span in RUNS.items()}
    return next((run for run, (first, last) in days.items() if first <= match[1] <= last), NO_RUN)
