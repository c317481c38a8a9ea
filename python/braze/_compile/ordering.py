"""Orders the two products of a linear layer's backward pass so that memory is freed early.

Both read the incoming gradient. One reads the weight and gives the input's gradient, and the other
the reverse. Whichever frees more than it allocates goes first.
"""

from collections.abc import Iterator
from itertools import pairwise

import torch
from torch import fx
from torch._functorch.partitioners import _size_of

from braze._compile.views import base_of, is_view


def _growth(product: fx.Node, shared: set[fx.Node]) -> int:
    own = {base_of(x) for x in product.all_input_nodes} - shared
    return int(_size_of(product) - sum(map(_size_of, own)))


def _sources(node: fx.Node) -> Iterator[fx.Node]:
    """The tensors and sizes that its operands are, or are views of."""
    for operand in node.all_input_nodes:
        yield from _sources(operand) if is_view(operand) else [operand]


def _move_before(node: fx.Node, place: fx.Node, position: dict[fx.Node, int]) -> None:
    """With the views that it takes."""
    for operand in node.all_input_nodes:
        if is_view(operand) and position[operand] > position[place]:
            _move_before(operand, place, position)
    place.prepend(node)
    position[node] = position[place]


def free_early(graph: fx.Graph) -> None:
    position = {node: i for i, node in enumerate(graph.nodes)}
    products = [x for x in graph.nodes if x.target is torch.ops.aten.mm.default]
    for first, second in pairwise(products):
        bases = {base_of(x) for x in second.all_input_nodes}
        shared = bases & {base_of(x) for x in first.all_input_nodes}
        is_ready = all(position[x] < position[first] and "val" in x.meta for x in _sources(second))
        is_pair = shared and all("val" in base_of(x).meta for x in first.all_input_nodes)
        if is_ready and is_pair and _growth(second, shared) < _growth(first, shared):
            _move_before(second, first, position)
