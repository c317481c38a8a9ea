"""How the tensors of a graph lie in memory."""

import operator
from typing import Any

from torch import Tensor, fx


def is_view(node: fx.Node) -> bool:
    source: Any = node.args[0] if node.target is operator.getitem else node
    return bool(getattr(source.target, "is_view", False))


def base_of(node: fx.Node) -> fx.Node:
    while is_view(node):
        node = node.args[0]  # type: ignore[assignment]
    return node


def memory_order(example: Tensor) -> list[int]:
    """The axes of a dense tensor, from the largest stride to the smallest."""

    def first_value(stride: object) -> int:
        return stride if isinstance(stride, int) else stride.node.hint or 0  # type: ignore[attr-defined]

    return sorted(range(example.dim()), key=lambda axis: -first_value(example.stride(axis)))
