"""A fit's state on disk: every chain's draws, in segments, and the state after its last one."""

import io
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from gwcensus.population.segments import SEGMENT_DRAWS, ChainState, Draws, Point, Sampling, Stage
from gwcensus.population.surrogate import Surrogate
from gwcensus.runtime.errors import InputError
from gwcensus.runtime.output.analysis_folder import AnalysisFolder

CHECKPOINT_FOLDER = "checkpoint"
_STAGE_FILE = "stage.npz"


class Checkpoint:
    def __init__(self, folder: AnalysisFolder) -> None:
        self._folder = folder

    def save(self, chain: int, start: int, state: ChainState, draws: Draws) -> None:
        """The draws go first. Until the state follows them they do not count, and are made again."""
        self._write(_segment_file(chain, start), draws)
        self._write(_state_file(chain), _state_arrays(state))

    def state(self, chain: int) -> ChainState | None:
        if not self._holds(_state_file(chain)):
            return None
        saved = self._read(_state_file(chain))
        return ChainState(int(saved["step"]), Point(*(saved[name] for name in Point._fields)), saved["adaptation"])

    def save_sampling(self, sampling: Sampling) -> None:
        self._write(_STAGE_FILE, _sampling_arrays(sampling))

    def sampling(self) -> Sampling | None:
        """Return None during the warm-up, and for a checkpoint of format 1, which does not record the stage."""
        return _sampling_from(self._read(_STAGE_FILE)) if self._holds(_STAGE_FILE) else None

    def segments(self, chain: int, start: int, stop: int, *, log_rates: bool = False) -> Iterator[Draws]:
        """Those from step `start` to step `stop`, with or without their large array."""
        while start < stop:
            draws = self._read(_segment_file(chain, start), skip=None if log_rates else "log_rate")
            start += len(draws["mean"])
            yield draws

    def restore(self, chain_ends: Path, log_rates: Callable[[int, slice], np.ndarray]) -> None:
        """Rebuild the checkpoint of a finished fit, from `packed_chain_ends` and the packed fields of its result."""
        saved = _read_arrays(chain_ends)
        stage, draws, states = (_under(prefix, saved) for prefix in ("stage", "draws", "states"))
        first, (chains, count) = int(stage["start"]), draws["mean"].shape
        for chain in range(chains):
            for start in range(0, count, SEGMENT_DRAWS):
                stored = slice(*np.searchsorted(saved["thinned"], [start, start + SEGMENT_DRAWS]))
                segment = {name: values[chain, start : start + SEGMENT_DRAWS] for name, values in draws.items()}
                segment |= {"log_rate": log_rates(chain, stored), "log_rate_step": first + saved["thinned"][stored]}
                self._write(_segment_file(chain, first + start), segment)
            self._write(_state_file(chain), {name: values[chain] for name, values in states.items()})
        self._write(_STAGE_FILE, stage)

    def _holds(self, name: str) -> bool:
        return self._folder.holds(f"{CHECKPOINT_FOLDER}/{name}")

    def _write(self, name: str, arrays: dict) -> None:
        self._folder.save_work(f"{CHECKPOINT_FOLDER}/{name}", _packed(arrays))

    def _read(self, name: str, skip: str | None = None) -> Draws:
        return _read_arrays(self._folder.path / CHECKPOINT_FOLDER / name, skip)


class MemoryCheckpoint(Checkpoint):
    """For a fit too short to be worth resuming."""

    def __init__(self) -> None:
        self._saved: dict[str, dict] = {}

    def _holds(self, name: str) -> bool:
        return name in self._saved

    def _write(self, name: str, arrays: dict) -> None:
        self._saved[name] = arrays

    def _read(self, name: str, skip: str | None = None) -> Draws:
        return {key: values for key, values in self._saved[name].items() if key != skip}


def packed_chain_ends(sampling: Sampling, states: list[ChainState], draws: Draws, thinned: np.ndarray) -> bytes:
    """Return what a finished fit needs to go on sampling, apart from the fields, which its result holds."""
    by_chain = [_state_arrays(state) for state in states]
    parts = {
        "stage": _sampling_arrays(sampling),
        "states": {name: np.array([state[name] for state in by_chain]) for name in by_chain[0]},
        "draws": {name: values for name, values in draws.items() if name != "log_rate_step"},
    }
    arrays = {f"{prefix}.{name}": values for prefix, part in parts.items() for name, values in part.items()}
    return _packed(arrays | {"thinned": thinned})


def _segment_file(chain: int, start: int) -> str:
    return f"draws-{chain}-{start:08d}.npz"


def _state_file(chain: int) -> str:
    return f"state-{chain}.npz"


def _state_arrays(state: ChainState) -> dict:
    return {"step": state.step, "adaptation": state.adaptation, **state.point._asdict()}


def _sampling_arrays(sampling: Sampling) -> dict:
    arrays = sampling._asdict() | sampling.stage._asdict() | sampling.stage.surrogate._asdict()
    averages = {f"averages.{axis}": values for axis, values in enumerate(arrays["averages"])}
    return {name: values for name, values in arrays.items() if not isinstance(values, tuple)} | averages


def _sampling_from(saved: Draws) -> Sampling:
    averages = tuple(_under("averages", saved).values())
    surrogate = Surrogate(averages, *(saved[name] for name in Surrogate._fields[1:]))
    stage = Stage(surrogate=surrogate, **{name: saved[name].item() for name in Stage._fields if name != "surrogate"})
    return Sampling(stage, int(saved["retunes"]), int(saved["earlier_gradients"]))


def _under(prefix: str, arrays: Draws) -> Draws:
    return {name.removeprefix(f"{prefix}."): values for name, values in arrays.items() if name.startswith(f"{prefix}.")}


def _packed(arrays: dict) -> bytes:
    np.savez(content := io.BytesIO(), **arrays)
    return content.getvalue()


def _read_arrays(path: Path, skip: str | None = None) -> Draws:
    try:
        with np.load(path) as saved:
            return {key: saved[key] for key in saved if key != skip}
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path}: this part of the checkpoint is missing or damaged ({error}). "
            f"Restore it, or delete the folder {CHECKPOINT_FOLDER} to sample again."
        ) from error
