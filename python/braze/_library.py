"""Loads libbraze.so, which holds the whole compiler and registers itself with PyTorch."""

import functools
import importlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

_FOLDER = Path(__file__).parent / "lib"


def _load() -> None:
    # Before loading: against another PyTorch that would fail on a missing symbol, or crash.
    built_for = (_FOLDER / "torch_version.txt").read_text().strip()
    installed = ".".join(re.findall(r"\d+", torch.__version__)[:3])
    if installed != built_for:
        raise ImportError(
            f"this Braze was built for PyTorch {built_for}, but {installed} is installed: "
            f"install torch=={built_for}, or build Braze again"
        )
    if torch.version.cuda is None:
        raise ImportError(f"Braze needs a CUDA build of PyTorch, not {torch.__version__}")
    torch.ops.load_library(str(_FOLDER / "libbraze.so"))


_load()
ops: Any = torch.ops.braze
calls: Any = importlib.import_module("braze.lib.calls")
ops.set_interrupt_source(calls.IS_INTERRUPTED)
ops.set_thread_pause(calls.PAUSE_OTHER_THREADS)


def bind(call: Callable[..., Any], callee: tuple[Any, int], *kept: Any) -> Callable[[Any], Any]:
    """One of `calls`, for a callee that `ops` gave and that refers to the objects `kept`."""
    owner, address = callee
    bound = functools.partial(call, address)
    vars(bound).update(owner=owner, kept=kept)
    return bound


def address_of(function: object) -> int | None:
    """That of its callee, if `bind` gave it."""
    return function.args[0] if isinstance(function, functools.partial) else None
