"""What passes between the sampler and its chains: a short run of draws, and the state after it."""

from typing import NamedTuple

import numpy as np

from gwcensus.config.schema import ModelConfig
from gwcensus.population.binned import BinnedCatalogue
from gwcensus.population.kronecker import Array
from gwcensus.population.prior import Prior
from gwcensus.population.surrogate import Surrogate

LOG_RATE_STEP = 0.002
"""The log rate is stored as int16 in these steps: to 0.1% in the rate, between e^-65 and e^65."""

SEGMENT_DRAWS = 25
"""A chain saves its draws and its state this often."""

Draws = dict[str, np.ndarray]


def pack(log_rate: np.ndarray) -> np.ndarray:
    return np.rint(log_rate / LOG_RATE_STEP).clip(-32766, 32766).astype(np.int16)


def unpack(packed: np.ndarray) -> np.ndarray:
    return packed * LOG_RATE_STEP


class Problem(NamedTuple):
    catalogue: BinnedCatalogue
    prior: Prior
    model: ModelConfig


class Point(NamedTuple):
    """The model's own parameters, which mean the same under any surrogate."""

    log_expected: Array
    hyperparameters: Array
    coefficients: Array


class ChainState(NamedTuple):
    """`adaptation` is BlackJAX's dual-averaging state, as a vector."""

    step: int
    point: Point
    adaptation: np.ndarray


class Stage(NamedTuple):
    """A stretch of every chain under one surrogate, from step `start`."""

    start: int
    surrogate: Surrogate
    step_size: float
    duration: float
    adapting: bool
    most_steps: int = 200


class Task(NamedTuple):
    """Advance some chains from step `start` to `stop`, keeping the log rate at every `stride`-th draw of the stage."""

    seed: int
    states: dict[int, ChainState]
    stage: Stage
    start: int
    stop: int
    stride: int


class Sampling(NamedTuple):
    """The stage whose draws are kept, how often the sampler was tuned again, and the gradients spent before it."""

    stage: Stage
    retunes: int
    earlier_gradients: int
