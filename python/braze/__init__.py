"""Braze: a just-in-time fusion compiler for PyTorch."""

from braze._explain import Kernel, Report, Unfused, explain
from braze._library import ops as _ops
from braze._script import FusedModule, script
from braze._tune import TuningSummary, tune

__all__ = [
    "FusedModule",
    "Kernel",
    "Report",
    "TuningSummary",
    "Unfused",
    "disable",
    "enable",
    "explain",
    "script",
    "stats",
    "tune",
]


def enable(emulate: bool = False) -> None:
    """Makes Braze the fuser of all TorchScript in this process: scripted, traced and loaded.

    With `emulate`, Braze takes CPU tensors too, and runs their CUDA source on its emulator.
    """
    _ops.enable(emulate)


def disable() -> None:
    """Goes back to PyTorch's own fuser, for the graphs that TorchScript optimises from now on."""
    _ops.disable()


def stats() -> dict[str, int]:
    """Counts since import: "launches", "compiles", "disk_hits", "fallbacks" and more."""
    return dict(_ops.stats())
