"""The ways to run a function: Braze's and its peers'."""

import types
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

Call = Callable[..., Any]


def _eager(fn: Call) -> Call:
    return fn


def _compile(fn: Call, **options: Any) -> Call:
    torch.compiler.reset()
    return torch.compile(fn, dynamic=False, fullgraph=True, **options)


def _script(fn: Call) -> Call:
    import braze

    return braze.script(fn)


def _enable(fn: Call) -> Call:
    import braze

    braze.enable()
    return torch.jit.script(fn)


PEERS: dict[str, Callable[[Call], Call]] = {
    "eager": _eager,
    "nnc": torch.jit.script,
    "inductor": _compile,
    "autotune": partial(_compile, mode="max-autotune-no-cudagraphs"),
}
# "first" runs the cost model's first choice. The others are tuned.
WAYS: dict[str, Callable[[Call], Call]] = {
    "first": _script,
    "tuned": _script,
    "enable": _enable,
    "compile": partial(_compile, backend="braze"),
}
INDUCTORS = ("inductor", "autotune")


def prepare(contender: str, fn: Any) -> Call:
    # TorchScript remembers what it has made of a function, and the shapes that it saw.
    copy = types.FunctionType(fn.__code__, fn.__globals__, argdefs=fn.__defaults__)
    return (PEERS | WAYS)[contender](copy)
