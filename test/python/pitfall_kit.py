"""Runs small programs that have broken other fusers, and compares each with eager PyTorch.

A case passes when, on every call, dtypes, shapes, strides, values, gradients, writes to the inputs
and aliasing all agree with eager, and Braze did the work: it launched a kernel and, overlapping
arguments aside, never fell back.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from checks import FRONT_ENDS, compare, compare_all, counting, observe

NAN, INF = float("nan"), float("inf")
CALLS = 4  # TorchScript optimises on the second or third call


@dataclass(frozen=True)
class Case:
    source: str
    kind: str
    fn: Callable[..., Any]
    args: Callable[[str], list[tuple[Any, ...]]] | None  # builds equal, fresh tensors each time
    big: bool  # needs gigabytes: GPU only


CASES: list[Case] = []


def case(source: str, kind: str, args: Callable[[str], list[Any]] | None, big: bool = False) -> Any:
    def register(fn: Callable[..., Any]) -> Callable[..., Any]:
        CASES.append(Case(source, kind, fn, args, big))
        return fn

    return register


def scenario(source: str, kind: str) -> Any:
    """For faults that show only across calls: a function of (compile, device) that asserts."""
    return case(source, kind, None)


def same(name: str, got: Any, want: Any) -> None:
    assert (got is None) == (want is None), f"{name}: {got}, eager {want}"
    if want is not None:
        compare(name, got, want)


def ints(d: str, lo: int, hi: int, *shape: int, dtype: Any = torch.int64, seed: int = 0) -> Tensor:
    """Integers in [lo, hi) that depend only on shape and seed."""
    g = torch.Generator().manual_seed(hash((seed, *shape)) % 2**31)
    return torch.randint(lo, hi, shape, generator=g).to(d, dtype)


def vals(d: str, data: Any, dtype: Any = torch.float32) -> Tensor:
    return torch.tensor(data, dtype=dtype, device=d)


def check_agreement(c: Case, fuse: Callable[[Any], Any], device: str) -> None:
    if c.args is None:
        c.fn(fuse, device)
        return
    fused = fuse(c.fn)
    for i in [*range(len(c.args(device))), 0]:  # ends by going back to the first arguments
        for call in range(CALLS):
            want, got = observe(c.fn, c.args(device)[i]), observe(fused, c.args(device)[i])
            compare_all(got, want, f"arguments {i}, call {call}, ")


def check(c: Case, backend: str, device: str) -> None:
    with counting() as counts:
        check_agreement(c, FRONT_ENDS[backend], device)
    if backend == "jit" and c.kind == "gradient":
        return  # TorchScript's own autodiff may hide the operators from every fuser
    assert counts["launches"], "agrees with eager, but nothing was fused"
    may_fall_back = c.args is None or c.kind == "aliasing"
    assert may_fall_back or not counts["fallbacks"], "agrees with eager, but fell back"
