"""Calls AOTAutograd's graphs without its wrappers, where the library can do all that they would."""

import operator
from typing import Any

import torch
from torch import fx
from torch._functorch._aot_autograd.schemas import OutputType
from torch.utils._python_dispatch import is_traceable_wrapper_subclass
from torch.utils._pytree import tree_leaves

from braze._compile.graphs import Boxed
from braze._compile.unused_results import Variants, tangents_of
from braze._compile.views import memory_order
from braze._library import address_of, bind, calls, ops


def has_subclasses(module: fx.GraphModule) -> bool:
    """Whether Dynamo's graph takes or gives tensors that AOTAutograd takes apart."""
    ends = *module.graph.find_nodes(op="placeholder"), *module.graph.output_node().all_input_nodes
    examples = tree_leaves([node.meta.get("example_value") for node in ends])
    return any(map(is_traceable_wrapper_subclass, examples))


def needs_no_wrappers(meta: Any) -> bool:
    """`meta` is what AOTAutograd knows of a graph that is being compiled."""
    return not (
        meta.num_mutated_inp_runtime_indices
        or any(x.mutates_metadata or x.mutates_storage_metadata for x in meta.input_info)
        or meta.num_outputs_aliased
        or meta.num_intermediate_bases
        or meta.tokens
        or meta.is_rng_op_functionalized
        or torch._guards.TracingContext.get().fakify_first_call
        or meta.dynamic_outputs
        or meta.grad_enabled_mutation is not None
    )


def inference(graph: Boxed, meta: Any) -> Boxed | None:
    if not (written := meta.mutated_graph_handled_indices_seen_by_autograd):
        return graph
    address = address_of(graph)
    return (
        bind(calls.call_graph, ops.with_versions_bumped(address, written), graph)
        if address
        else None
    )


def _runs_python(graph: fx.Graph) -> bool:
    """Dynamo would trace such steps, if `backward` is called in a compiled function."""
    return any(
        isinstance(node.meta.get("val"), (torch.Tensor, tuple, list))
        and not isinstance(node.target, torch._ops.OpOverload)
        and node.target is not operator.getitem
        for node in graph.nodes
        if node.op.startswith("call")
    )


def _is_plain(backward: fx.Graph, meta: Any, saved: int, tangents: int) -> bool:
    inputs = [node.meta.get("val") for node in backward.find_nodes(op="placeholder")]
    return (
        tangents_of(backward) == list(range(saved, saved + tangents))
        and len(inputs) == saved + tangents
        and all(map(torch._prims_common.is_non_overlapping_and_dense_or_false, inputs[saved:]))
        and not getattr(meta, "num_tensors_saved_with_no_vc_check", 0)
        and not getattr(meta, "num_opaque_objects_saved_for_bw", 0)
        and not meta.indices_of_inputs_that_requires_grad_with_mutations_in_bw
        and all(x.output_type != OutputType.custom_function_view for x in meta.output_info)
        and not _runs_python(backward)
    )


def training(
    forward: Boxed, outputs: int, backward: fx.Graph, variants: Variants, meta: Any
) -> Boxed | None:
    """`outputs` counts the forward graph's results and all that it saves."""
    results = [
        i
        for i, x in enumerate(meta.output_info)
        if issubclass(x.raw_type, torch.Tensor) and x.requires_grad
    ]
    saved = outputs - meta.num_outputs
    graph = inference(forward, meta)
    address = graph and address_of(graph)
    if not address or not _is_plain(backward, meta, saved, len(results)):
        return None
    tangents = backward.find_nodes(op="placeholder")[saved:]
    gradients: Any = backward.output_node().args[0]

    @torch._dynamo.disable  # type: ignore[untyped-decorator]
    def compile_backward(absent: list[int]) -> tuple[int | None]:
        return (address_of(variants(tuple(saved + i for i in absent))),)

    callee = ops.with_autograd_node(
        address,
        meta.num_outputs,
        results,
        [memory_order(node.meta["val"]) for node in tangents],
        [i for i, gradient in enumerate(gradients) if gradient is not None],
        calls.CALL_PYTHON,
        id(compile_backward),
    )
    run = bind(calls.call_graph, callee, graph)
    return lambda inputs: run([*inputs, compile_backward])
