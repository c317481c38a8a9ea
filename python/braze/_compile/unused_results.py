"""Backward graphs for calls in which some results get no gradient.

AOTAutograd would make zeros for those. That costs time and memory, gives zeros where eager gives
None, and gives NaN where a zero meets an infinite slope.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

from braze._compile.graphs import Boxed, copy_of

aten = torch.ops.aten

Variants = Callable[[tuple[int, ...]], Boxed]
"""Gives the backward function for the positions of the tangents that are absent."""


def tangents_of(graph: fx.Graph) -> list[int]:
    inputs = graph.find_nodes(op="placeholder")
    return [i for i, node in enumerate(inputs) if node.name.startswith("tangents")]


def let_gradients_be_absent(results: Sequence[Any], meta: Any) -> None:
    """`meta` tells the autograd node of this call from those of results that it only passed on."""
    for result in results:
        node: Any = getattr(result, "grad_fn", None)
        if getattr(getattr(node, "_forward_cls", None), "metadata", None) is meta:
            node.set_materialize_grads(False)
            return


class _Pruner:
    """A gradient is linear in those that it comes from, so it is absent if they all are."""

    def __init__(self, graph: fx.Graph, absent: Sequence[int]) -> None:
        self._graph = graph
        inputs = graph.find_nodes(op="placeholder")
        self._absent = {inputs[i] for i in absent}
        self._present = {inputs[i] for i in tangents_of(graph)} - self._absent
        tracer = fx.proxy.GraphAppendingTracer(graph)
        self._symbols = {
            node.meta["val"].node.expr: fx.Proxy(node, tracer)
            for node in inputs
            if isinstance(node.meta.get("val"), torch.SymInt)
        }

    def prune(self) -> None:
        for node in list(self._graph.nodes):
            missing = self._absent.intersection(node.all_input_nodes)
            meets_gradient = not self._present.isdisjoint(node.all_input_nodes)
            gives_tensors = isinstance(node.meta.get("val"), (torch.Tensor, tuple, list))
            if node.op == "output":
                node.args = fx.map_arg(node.args, lambda x: None if x in self._absent else x)
                continue
            if missing and gives_tensors and not meets_gradient and not node.is_impure():
                self._absent.add(node)
                continue
            if meets_gradient and gives_tensors:
                self._present.add(node)
            for operand in missing:
                with self._graph.inserting_before(node):
                    node.replace_input_with(operand, self._zeros_like(operand))
        for node in reversed(self._graph.nodes):
            if not node.users and not node.is_impure():
                self._graph.erase_node(node)

    def _zeros_like(self, node: fx.Node) -> fx.Node:
        example = node.meta["val"]
        options = {"dtype": example.dtype, "device": example.device}
        zeros = self._graph.call_function(
            aten.zeros.default, (list(map(self._size, example.shape)),), options
        )
        zeros.meta["val"] = example.new_zeros(example.shape)
        return zeros

    def _size(self, size: Any) -> Any:
        if isinstance(size, int):
            return size
        value = sympy_interp(PythonReferenceAnalysis, self._symbols, size.node.expr)
        if not isinstance(value, fx.Proxy):
            return value
        value.node.meta["val"] = size
        return value.node


def variants_of(
    module: fx.GraphModule, compile_graph: Callable[[fx.GraphModule], Boxed]
) -> Variants:
    compiled: dict[tuple[int, ...], Boxed] = {}

    def without(absent: tuple[int, ...]) -> Boxed:
        if absent not in compiled:
            variant = copy_of(module)
            if absent:
                _Pruner(variant.graph, absent).prune()
            compiled.setdefault(absent, compile_graph(variant))
        return compiled[absent]

    return without


def taking_absent_gradients(graph: fx.Graph, variants: Variants) -> Boxed:
    """A backward function that takes None for any gradient."""
    tangents = tangents_of(graph)
    return lambda inputs: variants(tuple(i for i in tangents if inputs[i] is None))(inputs)
