"""A workload with its seeded arguments, the bytes that it must move and its right results."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from benchmarks.workloads import Make, Workload

SECTOR_BYTES = 32
# Inputs and results of all rotating sets together, so that the L2 cache does not flatter.
ROTATED_BYTES = 400_000_000
MOST_SETS = 128

Call = Callable[..., Any]


def tensors_in(value: Any) -> list[Tensor]:
    return [value] if isinstance(value, Tensor) else [x for x in value if isinstance(x, Tensor)]


def distinct_bytes(tensor: Tensor) -> int:
    """Of the 32-byte sectors that hold its elements, unless they lie side by side."""
    axes = [(s, n) for s, n in zip(tensor.stride(), tensor.shape, strict=True) if s > 0 and n > 1]
    strides, sizes = [stride for stride, _ in axes], [size for _, size in axes]
    span = 1 + sum(stride * (size - 1) for stride, size in axes)
    if span == torch.Size(sizes).numel():
        return span * tensor.itemsize
    per_sector = SECTOR_BYTES // tensor.itemsize
    first = int(tensor.storage_offset()) % per_sector
    used = tensor.new_zeros((first + span) // per_sector + 1, per_sector, dtype=torch.bool)
    used.as_strided(sizes, strides, first).fill_(True)
    return int(used.any(1).count_nonzero()) * SECTOR_BYTES


def relative_error(actual: Tensor, expected: Tensor) -> float:
    size = expected.double().norm().clamp(min=1e-300)
    return float((actual.double() - expected.double()).norm() / size)


def widened(value: Any) -> Any:
    if not isinstance(value, Tensor) or not value.is_floating_point():
        return value
    return value.detach().double().requires_grad_(value.requires_grad)


class StayWide(TorchFunctionMode):
    """Keeps a workload's own `.float()` from rounding the float64 reference."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (Tensor.double if func is Tensor.float else func)(*args, **kwargs or {})


@dataclass
class Problem:
    workload: Workload
    device: str = "cuda"

    def timed_call(self, fn: Call) -> Call:
        """`fn`, or its forward and backward, with the incoming gradients as the first argument."""
        if not self.workload.train:
            return fn

        def step(incoming: list[Tensor], *args: Any) -> list[Tensor]:
            results = tensors_in(fn(*args))
            leaves = [x for x in tensors_in(args) if x.requires_grad]
            gradients = torch.autograd.grad(
                [y for y in results if y.requires_grad], leaves, incoming
            )
            return [*(y.detach() for y in results), *gradients]

        return step

    def arguments(self, seed: int) -> tuple[Any, ...]:
        torch.manual_seed(seed)
        args = self.workload.args(Make(self.device, self.workload.train))
        if not self.workload.train:
            return args
        results = tensors_in(self.workload.fn(*args))
        return [torch.randn_like(y) for y in results if y.requires_grad], *args

    @cached_property
    def floor_bytes(self) -> int:
        """Inputs and results; in training also the gradients, and the first input once more."""
        args = self.arguments(0)
        moved = tensors_in(args) + tensors_in(self.timed_call(self.workload.fn)(*args))
        if self.workload.train:
            moved += [*args[0], args[1]]
        return sum(map(distinct_bytes, moved))

    @cached_property
    def sets(self) -> list[tuple[Any, ...]]:
        count = min(max(-(-ROTATED_BYTES // self.floor_bytes), 2), MOST_SETS)
        return [self.arguments(seed) for seed in range(count)]

    @cached_property
    def _exact(self) -> list[Tensor]:
        args = [
            [*map(widened, x)] if isinstance(x, list) else widened(x) for x in self.arguments(0)
        ]
        with StayWide():
            return tensors_in(self.timed_call(self.workload.fn)(*args))

    def errors(self, results: Any) -> list[float]:
        """Of each result for the first set, against eager in float64."""
        return [
            relative_error(*pair) for pair in zip(tensors_in(results), self._exact, strict=True)
        ]
