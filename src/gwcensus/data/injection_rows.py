"""Which rows of an injection table were found, and the density they were drawn from."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from gwcensus.data import coordinates, reduction, runs
from gwcensus.data.column_names import Table, standard_name
from gwcensus.data.columns import checked_columns, numeric_columns, require_columns
from gwcensus.data.samples import Binaries
from gwcensus.physics.spins import effective_spins
from gwcensus.runtime.errors import InputError

_CARTESIAN = "lnpdraw_mass1_source_mass2_source_redshift_spin1x_spin1y_spin1z_spin2x_spin2y_spin2z"
_POLAR = "lnpdraw_mass1_source_mass2_source_redshift_" + "_".join(
    f"spin{body}_{part}" for body in "12" for part in ("magnitude", "polar_angle", "azimuthal_angle")
)
_FACTORS = (
    *(f"lnpdraw_{name}" for name in ("mass1_source", "mass2_source_given_mass1_source", "z")),
    *(f"lnpdraw_spin{body}_{part}" for body in "12" for part in ("magnitude", "polar_angle")),
)
_SEMIANALYTIC = "semianalytic_observed_phase_maximized_snr_net"
_TIMES = ("time_geocenter", "gps_time", "geocent_time")


@dataclass(frozen=True)
class InjectionOptions:
    """`statistics` replaces the two thresholds: a row is found if any named column reaches its value.

    For a false-alarm rate, that value applies to its inverse, as in gppop.
    """

    far_threshold: float = 1.0
    snr_threshold: float = 10.0
    runs: tuple[str, ...] | None = None
    total_generated: float | None = None
    analysis_time: float | None = None
    statistics: Mapping[str, float] = field(default_factory=dict)


def _is_far(name: str) -> bool:
    return bool(re.search(r"^far_|(^|_)far$", name))


class InjectionRows:
    """Made from a table's column names; `columns` are the ones that `found` needs."""

    def __init__(self, present: Collection[str], options: InjectionOptions, source: str) -> None:
        self._options, self._source = options, source
        self._density = next(((n,) for n in ("prior", "sampling_pdf", _CARTESIAN, _POLAR) if n in present), _FACTORS)
        if self._density == _FACTORS and _FACTORS[0] not in present:
            raise InputError(
                f"{source}: no column 'prior', 'sampling_pdf' or 'lnpdraw_...'. Give the density of the draw."
            )
        if self._density == ("prior",):
            if "weight" in present:
                raise InputError(
                    f"{source}: it has both 'prior' and weights, and gwpopulation's prior is already divided by them. "
                    "Divide it if it is not, and remove the weights."
                )
            self._reduction = reduction.Reduction.plan(present, source, None, None, "")
            self._parameters = self._reduction.columns
        else:
            polar = self._density in (_FACTORS, (_POLAR,))
            spins = ("a_1", "a_2", "tilt_1", "tilt_2") if polar else coordinates.CARTESIAN_SPINS
            self._parameters = ["mass_1_source", "mass_2_source", "redshift", *spins, *self._density]
            self._parameters += ["weight"] if "weight" in present or self._density != ("sampling_pdf",) else []

        inverse = [name for name in present if re.search(r"^ifar_|(^|_)ifar$", name)]
        self.searches = inverse or [name for name in present if _is_far(name)]
        self._least = dict.fromkeys(self.searches, 1 / options.far_threshold)
        self._least |= {_SEMIANALYTIC: options.snr_threshold} if _SEMIANALYTIC in present else {}
        self._named_runs = "name" in present and self._density == ("sampling_pdf",)
        self._least |= {"optimal_snr_net": options.snr_threshold} if self._named_runs else {}
        if options.statistics:
            self._least = {standard_name(name): value for name, value in options.statistics.items()}
        if not self._least and self._density != ("prior",):
            raise InputError(f"{source}: no false-alarm rate or semianalytic SNR says which rows were found. Add one.")
        if not self._least and (options.far_threshold, options.snr_threshold) != (1, 10):
            raise InputError(f"{source}: every row is found already, so a threshold cannot be applied. Do not set one.")

        if not self._least and "found" in present:
            self._least = {"found": 0.5}
        # The O4 files start before their run does, so their rows are always held to it.
        self._kept_runs = options.runs or (tuple(runs.RUNS) if self._density == _FACTORS else None)
        self._time = next((name for name in _TIMES if name in present), None)
        if options.runs and self._time is None:
            raise InputError(f"{source}: no column {_TIMES[0]!r}, so data.runs cannot be applied. Add the GPS times.")
        timing = [self._time] if self._kept_runs and self._time else []
        self.columns = [*self._parameters, *self._least, *["name"] * self._named_runs, *timing]
        require_columns(present, self.columns, source)

        prefixes = [name.split("_")[0] for name in self.searches if re.match(r"o\d[a-z]?_", name)]
        self._runs = {
            run for prefix in prefixes + ["o1", "o2"] * (_SEMIANALYTIC in present) for run in runs.runs_named(prefix)
        }
        self.run_columns = ["name"] if self._named_runs else [self._time] if self._time and not prefixes else []
        if self._density == ("sampling_pdf",) and not self.run_columns and "ifar_pycbc_hyperbank" in present:
            self._runs = set(runs.runs_named("o3"))

    def runs_covered(self, pieces: Iterable[Table]) -> tuple[str, ...] | None:
        """From the searches' names, or else from pieces of `run_columns`."""
        covered = set(self._runs)
        for piece in pieces:
            values = np.asarray(piece[self.run_columns[0]])
            if self._named_runs:
                covered |= {run for name in np.unique(values).astype(str) for run in runs.runs_named(name)}
            else:
                covered |= {run for run in runs.RUNS if runs.during((run,), values).any()}
        return tuple(run for run in self._options.runs or runs.RUNS if run in covered) if covered else None

    def found(self, piece: Table, span: slice) -> Binaries | None:
        source = self._source if span.start == 0 else f"{self._source}, rows from {span.start}"
        keep = np.full(span.stop - span.start, not self._least)
        for name, values in numeric_columns(piece, list(self._least), source).items():
            least = self._least[name]
            passed = (values >= 0) & (values < 1 / least) if _is_far(name) else values > least
            if name == "optimal_snr_net" and self._named_runs:  # it stands in for the searches only in O1 and O2
                passed &= np.isin(np.asarray(piece["name"]).astype(str), ("o1", "o2"))
            keep |= passed
        if self._kept_runs and self._time:
            keep &= runs.during(self._kept_runs, numeric_columns(piece, [self._time], source)[self._time])
        if not keep.any():
            return None
        columns = {name: np.asarray(piece[name])[keep] for name in self._parameters}
        source += "" if keep.all() else " (found rows)"
        if self._density != ("prior",):
            return self._convert(columns, source)
        found, spins = self._reduction(columns, source), self._reduction.spins
        if not coordinates.has_components(spins):
            return found
        return replace(found, components=coordinates.spin_components(numeric_columns(columns, spins, source), source))

    @property
    def assumptions(self) -> list[str]:
        assumed = self._reduction.assumptions if self._density == ("prior",) else []
        return assumed + ([] if self._least else ["every row was found"])

    def _convert(self, columns: Table, source: str) -> Binaries:
        """From the LVK's densities, which are in both masses and in three coordinates of each spin."""
        c = checked_columns(columns, self._parameters, source)
        mass_1, q = coordinates.mass_values(c, ("mass_1_source", "mass_2_source"), source)
        spins = coordinates.spin_components(c, source)
        density = c["sampling_pdf"] if "sampling_pdf" in c else np.exp(sum(c[name] for name in self._density))
        if "tilt_1" in c:
            azimuths = (2 * np.pi) ** 2 if _POLAR in c else 1
            density = density * azimuths / (np.sin(c["tilt_1"]) * np.sin(c["tilt_2"]))
        else:
            density = density * (2 * np.pi * spins["a_1"] * spins["a_2"]) ** 2
        prior = checked_columns({"prior": density * mass_1 / reduction.ISOTROPIC_SPIN_DENSITY}, ["prior"], source)[
            "prior"
        ]
        weight = c.get("weight", np.ones(len(q)))
        found = Binaries(mass_1, q, c["redshift"], *effective_spins(q, **spins), prior, spins)[weight > 0]
        return replace(found, prior=found.prior / weight[weight > 0])
