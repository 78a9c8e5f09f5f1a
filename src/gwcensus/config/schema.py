"""The population configuration. Every key is described in docs/configuration.md."""

import math
from collections.abc import Callable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    Tag,
    ValidationInfo,
    model_validator,
)

from gwcensus.data.column_names import standard_name
from gwcensus.data.priors import DistancePrior, MassPrior, SpinPrior
from gwcensus.data.runs import RUNS
from gwcensus.runtime.files import user_path

AXES = ("mass_1", "mass_2", "mass_ratio", "chi_eff", "chi_p", "redshift")
MAX_BINS_PER_AXIS, MAX_WORKERS = 300, 10_000
WHOLE_POPULATION = "all mergers"
RENAMED = " (subpopulation)"
"""This is added to a subpopulation's name if tables use that name for something else."""
_LIMITS = {
    "mass_1": (0.01, 1e6),
    "mass_2": (0.01, 1e6),
    "mass_ratio": (0.0, 1.0),
    "chi_eff": (-1.0, 1.0),
    "chi_p": (0.0, 1.0),
    "redshift": (0.0, 100.0),
}

Finite = Annotated[StrictFloat, Field(allow_inf_nan=False)]
Positive = Annotated[Finite, Field(gt=0)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _standard_keys(cls, given: object) -> object:
        """Keys may be in any case, and parameters may go by their usual aliases."""
        if not isinstance(given, Mapping):
            return given
        keys = [
            next((k for k in (str(key).lower(), standard_name(key)) if k in cls.model_fields), key) for key in given
        ]
        if len(set(keys)) < len(keys):
            raise ValueError(f"{max(keys, key=keys.count)} is given twice, in different spellings. Keep one")
        return dict(zip(keys, given.values(), strict=True))


def _lower_case(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _listed(value: object) -> object:
    return (value,) if isinstance(value, str | Path) else value


def relative_to_file(path: Path, info: ValidationInfo) -> Path:
    return ((info.context or Path()) / user_path(path)).resolve()


def spelt_as(*names: str) -> BeforeValidator:
    return BeforeValidator(lambda value: {name.lower(): name for name in names}.get(str(value).lower(), value))


AnyCase, OneOrMore = BeforeValidator(_lower_case), BeforeValidator(_listed)
Run = Annotated[Literal["O1", "O2", "O3a", "O3b", "O4a", "O4b"], spelt_as(*RUNS)]
CosmologyName = Annotated[
    Literal["Planck15_LAL", "Planck15", "Planck18"], spelt_as("Planck15_LAL", "Planck15", "Planck18")
]
Seed = Annotated[StrictInt, Field(ge=0, lt=2**63)]
Location = Annotated[Path, AfterValidator(relative_to_file)]


class SamplesConfig(Section):
    distance_prior: Annotated[DistancePrior, AnyCase] | None = None
    mass_prior: Annotated[MassPrior, AnyCase] | None = None
    mass_frame: Annotated[Literal["source", "detector"], AnyCase] | None = None
    spin_prior: Annotated[SpinPrior, AnyCase] | None = None


class OverrideConfig(SamplesConfig):
    label: str | None = None


class DataConfig(SamplesConfig):
    events: Path | None = None
    injections: Path | None = None
    release: Annotated[Literal["gwtc-3", "gwtc-4", "gwtc-5"], AnyCase] | None = None
    gppop: Path | None = None
    binned: Path | None = None
    event_list: str | None = None
    exclude: Annotated[tuple[str, ...], OneOrMore] = ()
    runs: Annotated[tuple[Run, ...], OneOrMore, Field(min_length=1)] | None = None
    labels: Annotated[tuple[str, ...], OneOrMore] = ()
    overrides: dict[str, OverrideConfig] = {}
    far_threshold: Positive = 1.0
    snr_threshold: Positive = 10.0
    total_generated: Positive | None = None
    analysis_time: Positive | None = None
    check_plausibility: StrictBool = True

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        given = self.model_dump(exclude_defaults=True).keys()
        for key, replaced in (
            ("binned", given - {"binned"}),
            ("release", {"events", "injections", "gppop"}),
            ("gppop", {"events", "far_threshold", "snr_threshold", "labels"}),
        ):
            if key in given and (both := given & replaced):
                raise ValueError(f"data.{key} replaces data.{min(both)}. Remove one")
        return self


class AxisConfig(Section):
    log: tuple[Positive, Positive] | None = None
    linear: tuple[Finite, Finite] | None = None
    bins: Annotated[StrictInt, Field(ge=1)] | None = None
    edges: Annotated[list[Finite], Field(min_length=2)] | None = None

    @model_validator(mode="after")
    def _one_way_to_give_edges(self) -> Self:
        ways = sum(way is not None for way in (self.log, self.linear, self.edges))
        if ways != 1 or (self.bins is None) == (self.edges is None):
            raise ValueError("give { edges = [...] }, or { log = [low, high], bins = N }, or the same with linear")
        for low, high in pairwise(self.stated):
            if high <= low:
                raise ValueError(f"edges must increase, but {high:g} follows {low:g}. Sort them, without repeats")
        bins = self.bins or len(self.stated) - 1
        if bins > MAX_BINS_PER_AXIS:
            raise ValueError(f"{bins:,} bins pass the limit of {MAX_BINS_PER_AXIS:,} an axis. Use fewer")
        return self

    @property
    def stated(self) -> list[float]:
        """The edges, or the two ends of an even axis."""
        return list(self.edges or self.log or self.linear or ())


class GridConfig(Section):
    mass_1: AxisConfig | None = None
    mass_2: AxisConfig | None = None
    mass_ratio: AxisConfig | None = None
    chi_eff: AxisConfig | None = None
    chi_p: AxisConfig | None = None
    redshift: AxisConfig | None = None

    @property
    def axes(self) -> dict[str, AxisConfig]:
        return {name: axis for name in AXES if (axis := getattr(self, name)) is not None}

    @model_validator(mode="after")
    def _physical(self) -> Self:
        if not self.axes:
            raise ValueError(f"there is no axis. Give any of {', '.join(AXES)}")
        if self.mass_2 and self.mass_ratio:
            raise ValueError("mass_2 and mass_ratio are alternatives. Keep one")
        for name, axis in self.axes.items():
            (low, high), first, last = _LIMITS[name], axis.stated[0], axis.stated[-1]
            if first < low or last > high:
                raise ValueError(f"{name} runs from {first:g} to {last:g}. Keep it within {low:g} to {high:g}")
        return self


Kernel = Annotated[Literal["squared-exponential", "matern32", "matern52"], AnyCase]
Kappa = Annotated[Finite, Field(ge=-20, le=20)]
REFERENCE_KAPPA = 2.7


class KernelsConfig(Section):
    mass_1: Kernel = "squared-exponential"
    mass_2: Kernel = "squared-exponential"
    mass_ratio: Kernel = "squared-exponential"
    chi_eff: Kernel = "squared-exponential"
    chi_p: Kernel = "squared-exponential"
    redshift: Kernel = "squared-exponential"


def _either(is_first: Callable[[object], bool], first: Any, second: Any) -> Any:
    """A union whose errors are those of the one member that was meant."""
    tagged = Annotated[first, Tag("")] | Annotated[second, Tag(" ")]
    return Annotated[tagged, Discriminator(lambda value: "" if is_first(value) else " ")]


if TYPE_CHECKING:
    KappaSetting = Literal["infer"] | float
    KernelSetting = str | KernelsConfig
else:
    KappaSetting = _either(lambda value: isinstance(value, str), Annotated[Literal["infer"], AnyCase], Kappa)
    KernelSetting = _either(lambda value: isinstance(value, Mapping | Section), KernelsConfig, Kernel)
AxisGroup = Annotated[tuple[Annotated[str, AfterValidator(standard_name)], ...], OneOrMore, Field(min_length=1)]


class ModelConfig(Section):
    kappa: KappaSetting = REFERENCE_KAPPA
    min_secondary_mass: Annotated[Finite, Field(ge=0)] = 3.0
    max_redshift: Annotated[Positive, Field(le=100)] = 1.9
    cosmology: CosmologyName = "Planck15_LAL"
    kernel: KernelSetting = "squared-exponential"
    independent: Annotated[tuple[AxisGroup, ...], OneOrMore] = ()
    selection: Annotated[Literal["smooth", "raw"], AnyCase] = "smooth"
    max_variance: Annotated[StrictFloat, Field(gt=0)] = 1.0
    penalty: Annotated[Literal["variance", "event-variance", "n_eff"], AnyCase] = "variance"
    penalty_exponent: Positive = 30.0
    mass_taper: StrictBool = True

    @property
    def penalised(self) -> bool:
        return math.isfinite(self.max_variance)

    @property
    def fixed_kappa(self) -> float:
        """The value at which the data are binned. An inferred kappa is also binned at others."""
        return REFERENCE_KAPPA if self.kappa == "infer" else self.kappa

    def kernel_of(self, axis: str) -> str:
        return self.kernel if isinstance(self.kernel, str) else getattr(self.kernel, axis)


class LogNormalConfig(Section):
    median: Positive
    log_sd: Positive


class PriorConfig(Section):
    mean_location: Finite = 0.0
    mean_scale: Positive = 10.0
    mean_bounds: tuple[StrictFloat, StrictFloat] = (-15.0, 15.0)
    amplitude_scale: Positive = 1.0
    kappa_bounds: tuple[Kappa, Kappa] = (-3.0, 9.0)
    amplitude: LogNormalConfig | None = None
    expected_detections: LogNormalConfig | None = None
    length_scale: dict[str, LogNormalConfig] = {}

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        for name in ("mean_bounds", "kappa_bounds"):
            if not getattr(self, name)[0] < getattr(self, name)[1]:
                raise ValueError(f"{name} must be [low, high], in that order")
        given = self.model_dump(exclude_defaults=True).keys()
        for key, prefix in (("amplitude", "amplitude_"), ("expected_detections", "mean_")):
            if key in given and (both := [other for other in given if other.startswith(prefix)]):
                raise ValueError(f"{key} replaces {both[0]}. Remove one")
        return self


class SamplerConfig(Section):
    target_ess: Annotated[StrictInt, Field(ge=10)] = 400
    chains: Annotated[StrictInt, Field(ge=2, le=250)] = 4
    max_gradients: Annotated[StrictInt, Field(ge=1)] = 1_000_000
    seed: Seed = 0


class ClusterConfig(Section):
    kind: Annotated[Literal["local", "slurm", "htcondor"], AnyCase] = "local"
    workers: Annotated[StrictInt, Field(ge=1, le=MAX_WORKERS)] | None = None
    wait_minutes: Positive = 2.0
    queue_hours: Positive = 24.0
    memory: str = "4 GB"
    queue: str | None = None
    account: str | None = None
    walltime: str | None = None
    options: dict[str, Any] = {}

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if self.kind == "local" and (
            extra := self.model_dump(exclude_defaults=True).keys() - {"workers", "wait_minutes"}
        ):
            raise ValueError(f'{min(extra)} is for a batch system. Set kind = "slurm" or "htcondor"')
        if self.kind != "local" and self.workers is None:
            raise ValueError("say how many jobs to submit, as workers")
        if self.kind == "htcondor" and (self.queue or self.walltime):
            raise ValueError("queue and walltime are Slurm's. Give HTCondor's under options.job_extra_directives")
        return self


def _increasing(limits: tuple[float, float]) -> tuple[float, float]:
    if not limits[0] < limits[1]:
        raise ValueError("give [low, high], in that order")
    return limits


def _parameter(name: str) -> str:
    choices = [*AXES[:-1], "chirp_mass"]
    if standard_name(name) not in choices:
        raise ValueError(f"a subpopulation is a box in {', '.join(choices)}")
    return standard_name(name)


def _free_names(boxes: dict[str, Any]) -> dict[str, Any]:
    taken = (WHOLE_POPULATION, "event", "name")
    renamed = {name + RENAMED * (name.strip().lower() in taken): box for name, box in boxes.items()}
    if len(renamed) < len(boxes):
        raise ValueError(f"the names {', '.join(taken)} are used by tables. Choose others")
    return renamed


Limits = Annotated[tuple[StrictFloat, StrictFloat], AfterValidator(_increasing)]
Box = dict[Annotated[str, AfterValidator(_parameter)], Limits]


class Config(Section):
    paper: Annotated[Literal["3d", "4d"], AnyCase] | None = None
    data: DataConfig = DataConfig()
    grid: GridConfig | None = None
    model: ModelConfig = ModelConfig()
    prior: PriorConfig = PriorConfig()
    sampler: SamplerConfig = SamplerConfig()
    cluster: ClusterConfig | None = None
    subpopulations: Annotated[dict[str, Box], Field(max_length=12), AfterValidator(_free_names)] = {}

    @property
    def has_fixed_masses(self) -> bool:
        """Whether the primary mass is not an axis, and so follows a fixed distribution."""
        return self.grid is not None and self.grid.mass_1 is None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.data.binned is None:
            if self.grid is None:
                raise ValueError("there is no [grid]. Add one; `gwcensus init` prints an example")
            if self.model.kappa == "infer" and self.grid.redshift:
                raise ValueError(
                    'with a redshift axis the bins describe the evolution, so kappa cannot be "infer". Fix it'
                )
        elif self.grid:
            raise ValueError("data.binned replaces [grid]. Remove it")
        elif self.model.selection == "smooth" and "selection" in self.model.model_fields_set:
            raise ValueError('data.binned holds only per-bin sums. Set model.selection = "raw", or remove it')
        elif fixed := self.model.model_fields_set & set(FIXED_BY_BINNING):
            raise ValueError(f"model.{min(fixed)} was fixed when data.binned was made. Remove it")
        return self


FIXED_BY_BINNING = ("kappa", "cosmology", "min_secondary_mass", "max_redshift")
