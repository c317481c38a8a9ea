"""braze.explain: what became of each operator of one call."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from braze import _render
from braze._library import ops
from braze._script import script


@dataclass(frozen=True)
class Kernel:
    group: int
    """Kernels of one group compute its `operators` between them."""
    operators: tuple[str, ...]
    name: str
    strategy: str
    schedule: str
    source: str
    ptx: str
    blocks: int
    threads: int
    cluster_blocks: int
    shared_bytes: int
    registers: int
    spilled_bytes: int
    bytes_moved: int
    microseconds: float | None
    """On a GPU."""
    floor_microseconds: float | None
    """What moving `bytes_moved` takes at the speed of a large copy."""


@dataclass(frozen=True)
class Unfused:
    operator: str
    reason: str


@dataclass(frozen=True)
class Report:
    kernels: tuple[Kernel, ...]
    unfused: tuple[Unfused, ...]

    def __str__(self) -> str:
        return _render.text(self)

    def html(self) -> str:
        """A page that needs nothing else."""
        return _render.page(self)

    def save(self, path: str | Path) -> None:
        """Writes `html()`."""
        Path(path).write_text(self.html(), encoding="utf-8")

    def _repr_html_(self) -> str:
        return _render.fragment(self)


def _differentiate(result: Any) -> None:
    """Runs the backward pass on this thread, and leaves every `.grad` as it is."""
    outputs = [x for x in tree_leaves(result) if isinstance(x, torch.Tensor) and x.requires_grad]
    pending: list[Any] = [x.grad_fn for x in outputs]
    nodes = {}
    while pending:
        if (node := pending.pop()) is not None and node not in nodes:
            nodes[node] = getattr(node, "variable", None)
            pending += (following for following, _ in node.next_functions)
    leaves = [leaf for leaf in nodes.values() if leaf is not None]
    if not leaves:
        raise ValueError("no result of the call has a gradient")
    with torch.autograd.set_multithreading_enabled(False):
        torch.autograd.grad(outputs, leaves, [*map(torch.ones_like, outputs)], allow_unused=True)


def explain(
    target: Callable[..., Any],
    *args: Any,
    timed: bool = True,
    backward: bool = False,
    **kwargs: Any,
) -> Report:
    """Calls `target` once, and reports the kernels that ran and what was left to PyTorch.

    `target` comes from `torch.compile`, or is anything that `braze.script` takes or gives. With
    `backward`, the kernels of the backward pass follow. Unless `timed` is false, kernels on a GPU
    are then timed on inputs of their own.
    """
    compiled = hasattr(target, "_torchdynamo_orig_callable") or hasattr(target, "_orig_mod")
    fused = target if compiled else script(target)
    ops.start_log()
    try:
        result = fused(*args, **kwargs)
        if backward:
            _differentiate(result)
    except BaseException:
        ops.finish_log(False)
        raise
    groups, unfused = ops.finish_log(timed)
    return Report(
        tuple(
            Kernel(group, tuple(operators), *fields)
            for group, (operators, kernels) in enumerate(groups)
            for fields in kernels
        ),
        tuple(Unfused(*fields) for fields in unfused),
    )
