"""Which devices a fit's chains run on."""

import os
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

from gwcensus.runtime.errors import InputError

Device = Any
"""A `jax.Device`."""


def batch_devices(choice: str | Sequence[Device], in_process: bool = False) -> tuple[Device, ...]:
    """The devices that advance all chains together, or none if each chain is to run by itself on a core."""
    if not isinstance(choice, str):
        return tuple(choice)
    if choice not in ("auto", "cpu", "gpu"):
        raise InputError(f"device: {choice!r} is not one of auto, cpu and gpu.")
    # JAX would otherwise take three quarters of a GPU that others may share. It reads this when it starts.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    found, reason = [], 'For an NVIDIA one, install gwcensus[cuda]: in a clone, run pip install ".[cuda]"'
    if find_spec("jax_plugins") and (choice != "cpu" or in_process):  # without a plugin, JAX's import is time wasted
        import jax

        try:
            found = [device for device in jax.devices() if device.platform == "gpu"]
        except RuntimeError as error:  # a GPU is visible, but CUDA does not start. JAX goes on with the CPU.
            reason = f"It says: {error} Use --device cpu, or mend the driver."
    if choice == "gpu" and not found:
        raise InputError(f"device: JAX finds no GPU. {reason}")
    return () if choice == "cpu" else tuple(found)


def describe_devices(devices: Sequence[Device], processes: int) -> str:
    if devices:
        return f"{len(devices)} x {devices[0].device_kind}, chains batched"
    return f"CPU, {processes} processes" if processes > 1 else "CPU, 1 process"
