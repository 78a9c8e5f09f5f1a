"""Runs the chains through warm-up and on to convergence.

Every decision is a function of draws already on disk, made at fixed step counts. A resumed run replays the
decisions and skips the sampling, so it ends as an uninterrupted one would, on any number of cores. If its target or
its budget has changed, the decisions already made stand.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gwcensus.config.schema import SamplerConfig
from gwcensus.population.checkpoint import Checkpoint
from gwcensus.population.diagnostics import (
    FULL,
    Convergence,
    Standard,
    VarianceCheck,
    check_variance,
    measure_convergence,
)
from gwcensus.population.segments import SEGMENT_DRAWS, ChainState, Draws, Point, Problem, Sampling, Stage, Task, unpack
from gwcensus.population.surrogate import Surrogate, fit_surrogate
from gwcensus.runtime.devices import Device
from gwcensus.runtime.workers import Workers

CHAIN_RUNNER = "gwcensus.population.chain:ChainRunner"

# The draws and the longest trajectory of each pilot stage. Many short ones shed a poor start's energy soonest.
# The surrogate is fitted anew after each, and the last stage tunes only the step size.
_PILOT_STAGES, _TUNING_STAGE = ((20, 10), (20, 15), (20, 25), (30, 30)), 35
_PILOT_DURATION, _DURATION = 1.5, 2.4  # of a trajectory, in radians of the unit normal's rotation
_FIRST_STEP_SIZE, _FIRST_LENGTH_PACE, _PILOT_FIELDS = 0.05, 0.1, 16
_LEAST_DRAWS, _CHECK_GROWTH = 100, 1.12
_MOST_STORED_VALUES, _LEAST_STORED = 200_000_000, 400  # a large grid keeps fewer fields, so that queries stay quick
_MOST_RETUNES, _RETUNE_RHAT, _RETUNE_SHRINK = 3, 1.15, 0.7


class Progress(NamedTuple):
    """`steps` is per chain. `expected_steps` is a forecast of where it will end."""

    steps: int
    expected_steps: int
    convergence: Convergence | None
    warming_up: bool


@dataclass(frozen=True, eq=False)
class Samples:
    """`draws` has every kept draw, by chain. `log_rates` streams a chain's packed fields at `thinned`."""

    draws: Draws
    thinned: np.ndarray
    log_rates: Callable[[int], Iterator[np.ndarray]]
    convergence: Convergence
    variance: VarianceCheck
    gradients: int
    sampling_cpu_s: float
    resumed_from_step: int
    sampling: Sampling
    states: list[ChainState]


class Sampler:
    def __init__(
        self,
        problem: Problem,
        config: SamplerConfig,
        checkpoint: Checkpoint,
        workers: Workers,
        watch: Callable[[Progress], None] = lambda progress: None,
        standard: Standard = FULL,
        devices: tuple[Device, ...] = (),
    ) -> None:
        self._problem, self._config, self._checkpoint = problem, config, checkpoint
        self._workers, self._watch, self._standard = workers, watch, standard
        self._devices = devices
        self._states = [checkpoint.state(chain) or self._start(chain) for chain in range(config.chains)]
        affordable = max(_MOST_STORED_VALUES // problem.catalogue.grid.size, _LEAST_STORED)
        self._stored = math.ceil(min(standard.stored_draws, affordable) / config.chains)
        self._first_check = _whole_segments(max(self._stored, _LEAST_DRAWS))
        self._expected_steps = sum(length for length, _ in _PILOT_STAGES) + _TUNING_STAGE + 4 * self._first_check
        self._convergence: Convergence | None = None
        self._gradients = 0

    def run(self) -> Samples:
        resumed_from = max(state.step for state in self._states)
        self._workers.set_up((self._problem, self._devices))
        saved = self._checkpoint.sampling()
        sampling = saved or self._begin(self._warm_up(), retunes=0)
        self._gradients = sampling.earlier_gradients
        while True:
            clock, stage = time.process_time(), sampling.stage
            for draws, convergence, variance in self._checks(stage):
                # If an earlier run went on from this check, it did not stop here, nor retune if it saved this stage.
                passed = any(state.step > stage.start + draws["mean"].shape[1] for state in self._states)
                if not passed and self._should_stop(convergence, variance):
                    cpu_s = float(draws["cpu_s"].sum()) + (time.process_time() - clock) * self._workers.remote
                    thinned, log_rates = self._thin(stage, draws, self._stored)
                    measured = convergence, variance, self._gradients, cpu_s, resumed_from
                    return Samples(draws, thinned, log_rates, *measured, sampling, self._states)
                may_retune = sampling.retunes < _MOST_RETUNES and not (passed and saved)
                if may_retune and _poorly_tuned(convergence, self._config.target_ess, self._standard):
                    break
            # The tuning was poor: these draws become a longer pilot.
            step_size = stage.step_size * (_RETUNE_SHRINK if convergence.divergent(self._standard) else 0.9)
            stage = Stage(stage.start + draws["mean"].shape[1], self._refit(stage, draws), step_size, _DURATION, False)
            sampling = self._begin(stage, sampling.retunes + 1)

    def _should_stop(self, convergence: Convergence, variance: VarianceCheck) -> bool:
        converged = not convergence.shortfalls(self._config.target_ess, self._standard)
        return converged or variance.hopeless or self._gradients >= self._config.max_gradients

    def _begin(self, stage: Stage, retunes: int) -> Sampling:
        """Start a stage of kept draws. It is saved unless a checkpoint of format 1 is being replayed."""
        sampling = Sampling(stage, retunes, self._gradients)
        if all(state.step == stage.start for state in self._states):
            self._checkpoint.save_sampling(sampling)
        return sampling

    def _start(self, chain: int) -> ChainState:
        """A weak random field, with scattered hyperparameters."""
        rng, (catalogue, prior, _) = np.random.default_rng([self._config.seed, chain, 2**40]), self._problem
        centre, widths = prior.first_guess()
        hyperparameters = centre + rng.normal(size=len(centre)) * np.r_[widths[0], widths[1:] / 2]
        coefficients = rng.standard_normal(prior.size, np.float32)
        return ChainState(0, Point(np.log(len(catalogue.events.names)), hyperparameters, coefficients), np.zeros(5))

    def _warm_up(self) -> Stage:
        catalogue, prior, _ = self._problem
        flat = fit_surrogate(catalogue, prior, [np.zeros(catalogue.grid.size)], prior.first_guess()[0][None])
        # While the field is far from the data, it would fling the length scales to where they take long to return.
        held = np.where(np.arange(len(flat.hyper_mean)) > 0, _FIRST_LENGTH_PACE, 1)
        stage = Stage(0, flat._replace(hyper_root=flat.hyper_root * held), _FIRST_STEP_SIZE, _PILOT_DURATION, True)
        for length, most_steps in _PILOT_STAGES:
            draws = self._advance(stage._replace(most_steps=most_steps), 0, length)
            stage = Stage(stage.start + length, self._refit(stage, draws), _tuned_step(draws), _PILOT_DURATION, True)
        stage = stage._replace(duration=_DURATION)
        draws = self._advance(stage, 0, _TUNING_STAGE)
        return stage._replace(start=stage.start + _TUNING_STAGE, step_size=_tuned_step(draws), adapting=False)

    def _refit(self, stage: Stage, draws: Draws) -> Surrogate:
        """From the later two thirds of a stage. Gaps between chains that have yet to meet are not counted as width."""
        (catalogue, prior, _), settled = self._problem, draws["mean"].shape[1] // 3
        _, log_rates = self._thin(stage, draws, _PILOT_FIELDS, settled)
        fields = (row for chain in range(self._config.chains) for block in log_rates(chain) for row in block)
        late = draws["hyperparameters"][:, settled:]
        centred = late - late.mean(axis=1, keepdims=True) + late.mean(axis=(0, 1))
        return fit_surrogate(catalogue, prior, map(unpack, fields), np.concatenate(centred))

    def _checks(self, stage: Stage) -> Iterator[tuple[Draws, Convergence, VarianceCheck]]:
        """Ever longer runs of kept draws, each with its diagnostics."""
        count, draws = self._first_check, self._advance(stage, 0, self._first_check)
        while True:
            self._convergence = convergence = measure_convergence(draws, self._problem.catalogue.grid)
            # Both 1 / ESS and R-hat - 1 fall as one over the number of draws.
            ratios = (
                self._config.target_ess / max(convergence.min_ess_bulk, 1),
                (convergence.max_rhat - 1) / (self._standard.max_rhat - 1),
            )
            self._expected_steps = stage.start + math.ceil(count * min(max(*ratios, _CHECK_GROWTH), 100))
            yield draws, convergence, check_variance(draws, self._problem.model)
            more = self._advance(stage, count, count := _whole_segments(count * _CHECK_GROWTH))
            draws = {name: np.concatenate([draws[name], more[name]], axis=1) for name in draws}

    def _stride(self, count: int) -> int:
        """The thinning of `count` draws. It only ever doubles, so later needs are among the fields kept."""
        return 1 << max(count // self._stored, 1).bit_length() - 1

    def _advance(self, stage: Stage, begin: int, end: int) -> Draws:
        """Bring every chain to draw `end` of the stage, and return the draws from `begin`."""
        stop, running, every = stage.start + end, dict[Future, Sequence[int]](), range(self._config.chains)

        def submit(batch: Sequence[int]) -> None:
            if (start := min(self._states[chain].step for chain in batch)) < stop:
                behind = {chain: self._states[chain] for chain in batch if self._states[chain].step == start}
                task = Task(
                    self._config.seed, behind, stage, start, min(start + SEGMENT_DRAWS, stop), self._stride(end)
                )
                running[self._workers.submit(task)] = batch

        for batch in [every] if self._devices else [[chain] for chain in every]:
            submit(batch)
        while running:
            steps = sum(state.step for state in self._states) // self._config.chains
            self._watch(Progress(steps, self._expected_steps, self._convergence, stage.adapting))
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                for chain, (state, segment) in future.result().items():
                    self._checkpoint.save(chain, self._states[chain].step, state, segment)
                    self._states[chain] = state
                submit(running.pop(future))

        chains = [list(self._checkpoint.segments(c, stage.start + begin, stop)) for c in every]
        draws = {name: np.array([np.concatenate([s[name] for s in c]) for c in chains]) for name in chains[0][0]}
        self._gradients += int(draws["gradients"].sum())
        return draws

    def _thin(
        self, stage: Stage, draws: Draws, most: int, first: int = 0
    ) -> tuple[np.ndarray, Callable[[int], Iterator[np.ndarray]]]:
        """Up to `most` evenly spread draws whose field was kept, and a reader of one chain's fields."""
        count = draws["mean"].shape[1]
        kept = np.arange(0, count, self._stride(count))
        kept = kept[kept >= first]
        wanted = kept[np.unique(np.linspace(0, len(kept) - 1, most).round().astype(int))]
        chosen = _nearest_distinct(draws["log_rate_step"][0] - stage.start, wanted)

        def log_rates(chain: int) -> Iterator[np.ndarray]:
            for segment in self._checkpoint.segments(chain, stage.start, stage.start + count, log_rates=True):
                if (rows := np.isin(segment["log_rate_step"], stage.start + chosen)).any():
                    yield segment["log_rate"][rows]

        return chosen, log_rates


def _nearest_distinct(available: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return a different available draw at or near each wanted one. A continued fit lacks some early fields."""
    order = np.arange(min(len(wanted), len(available)))
    skipped = np.maximum.accumulate(np.searchsorted(available, wanted[order]) - order)
    return available[np.minimum(skipped, len(available) - len(order)) + order]


def _poorly_tuned(convergence: Convergence, target_ess: int, standard: Standard) -> bool:
    """The chains disagree, or diverge too often. A marginal excess is given some time to wash out."""
    allowed = standard.max_divergent_share * convergence.draws
    lasting = convergence.divergences > allowed + math.sqrt(allowed) or convergence.min_ess_bulk > 1.5 * target_ess
    return (convergence.divergent(standard) and lasting) or convergence.max_rhat > _RETUNE_RHAT


def _whole_segments(draws: float) -> int:
    return SEGMENT_DRAWS * math.ceil(draws / SEGMENT_DRAWS)


def _tuned_step(draws: Draws) -> float:
    return float(np.exp(np.median(np.log(draws["step_size"][:, -1]))))
