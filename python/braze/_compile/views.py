"""How the tensors of a graph lie in memory."""

import operator
from typing import Any

from torch import SymInt, Tensor, fx


def is_view(node: fx.Node) -> bool:
    source: Any = node.args[0] if node.target is operator.getitem else node
    return bool(getattr(source.target, "is_view", False))


def base_of(node: fx.Node) -> fx.Node:
    while is_view(node):
        node = node.args[0]  # type: ignore[assignment]
    return node


def traced_size(size: int | SymInt) -> int:
    """Its value in the call that was traced, or 0 if that depends on data."""
    return size if isinstance(size, int) else size.node.hint or 0


def memory_order(example: Tensor) -> list[int]:
    """The axes of a dense tensor, from the largest stride to the smallest."""
    return sorted(range(example.dim()), key=lambda axis: -traced_size(example.stride()[axis]))
