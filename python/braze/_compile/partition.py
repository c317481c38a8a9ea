"""Cuts AOTAutograd's joint graph into a forward and a backward graph."""

import itertools
from collections.abc import Iterator
from typing import Any

import torch
from torch import fx
from torch._functorch import partitioners
from torch._prims.rng_prims import run_and_save_rng_state, run_with_rng_state
from torch.fx.experimental.proxy_tensor import is_sym_node
from torch.utils._pytree import tree_leaves
from torch.utils.checkpoint import CheckpointPolicy

from braze._compile.convolutions import keep_channels_last
from braze._compile.encoder import PINNED
from braze._compile.ordering import free_early
from braze._compile.schemas import by_name
from braze._compile.views import base_of
from braze._library import ops

aten = torch.ops.aten

_SUMS = {aten.sum, aten.mean, aten.var, aten.std, aten.var_mean}
_EXTREMES = {aten.amax, aten.amin, aten.max, aten.min}


def _packet_of(node: fx.Node) -> Any:
    return getattr(node.target, "overloadpacket", None)


def _calls(module: fx.GraphModule) -> list[fx.Node]:
    return [node for node in module.graph.nodes if node.op == "call_function"]


def _keep_sums_consistent(joint: fx.GraphModule) -> None:
    """Two kernels may add in different orders, so a recomputed sum must meet no saved value."""
    partitioners.cleanup_recompute_tags(joint, is_default_partition=False)
    for node in _calls(joint):
        if partitioners.must_recompute(node):
            continue
        if _packet_of(node) in _SUMS:
            node.meta["recompute"] = CheckpointPolicy.MUST_SAVE
        elif _packet_of(node) in _EXTREMES:
            for operand in filter(partitioners.must_recompute, node.all_input_nodes):
                operand.meta["recompute"] = CheckpointPolicy.MUST_SAVE


def _redraw_alike(
    joint: fx.GraphModule,
    forward: fx.GraphModule,
    backward: fx.GraphModule,
    recomputed: set[str],
    results: int,
) -> None:
    """Under a memory budget, the partitioner recomputes random operators with fresh numbers."""
    tag = torch.Tag.nondeterministic_seeded
    draws = [
        x for x in _calls(joint) if x.name in recomputed and tag in getattr(x.target, "tags", ())
    ]
    for node in draws:
        node.meta["recompute"] = CheckpointPolicy.MUST_RECOMPUTE
    if draws:
        saved: Any = forward.graph.output_node().args[0]
        numbers = sum(map(is_sym_node, saved[results:]))
        partitioners.functionalize_rng_ops(joint, forward, backward, numbers)


def _device_of(node: fx.Node) -> torch.device:
    examples = tree_leaves([x.meta.get("val") for x in (node, *node.all_input_nodes)])
    devices = [x.device for x in examples if isinstance(x, torch.Tensor)]
    named = node.kwargs.get("device") or torch.device("cpu")
    return next((x for x in (named, *devices) if x.type != "cpu"), named)  # type: ignore[return-value,union-attr]


def _drops_nothing(op: Any, args: list[Any], kwargs: dict[str, Any]) -> bool:
    """Attention counts as random even without dropout."""
    given = by_name(op._schema, args, kwargs)
    return any(
        x.name == "dropout_p" and given.get(x.name, x.default_value) == 0
        for x in op._schema.arguments
    )


def _unwrap_first_draws(graph: fx.Graph) -> None:
    """`state, y = run_and_save_rng_state(op, x)` becomes two calls, of which `op` can be fused."""
    for node in graph.find_nodes(op="call_function", target=run_and_save_rng_state):
        op, *args = node.args
        with graph.inserting_before(node):
            device = _device_of(node)
            if _drops_nothing(op, args, node.kwargs):
                state = graph.call_function(aten.zeros.default, ([0],), {"device": device})
            else:
                state = graph.call_function(ops.generator_state.default, (device,))
            call = graph.call_function(op, tuple(args), node.kwargs)
        for item in list(node.users):
            part = (state, call)[item.args[1]]
            part.meta = item.meta
            item.replace_all_uses_with(part)
            graph.erase_node(item)
        call.meta[PINNED] = True
        graph.erase_node(node)


def _unwrap_second_draws(graph: fx.Graph) -> None:
    for node in graph.find_nodes(op="call_function", target=run_with_rng_state):
        state, op, *args = node.args
        device = _device_of(node)
        with graph.inserting_before(node):
            call = graph.call_function(op, tuple(args), node.kwargs)
        if not _drops_nothing(op, args, node.kwargs):
            with graph.inserting_before(call):
                before = graph.call_function(ops.generator_state.default, (device,))
                graph.call_function(ops.set_generator_state.default, (state, device))
            with graph.inserting_after(call):
                graph.call_function(ops.set_generator_state.default, (before, device))
        call.meta = {PINNED: True}
        node.replace_all_uses_with(call)
        graph.erase_node(node)


def _inputs_that_eager_saves(joint: fx.GraphModule) -> Iterator[str]:
    """Those that a derivative reads, and those that a checkpoint reads again."""
    for node in _calls(joint):
        is_backward = node.meta.get("partitioner_tag") in ("is_backward", "must_be_in_backward")
        if is_backward or partitioners.must_recompute(node):
            yield from (base_of(x).name for x in node.all_input_nodes)


def _may_change_unseen(node: fx.Node) -> bool:
    """The rule of `mayChangeUnseen` in frontend/call/signature.h."""
    example = node.meta.get("val")
    if not isinstance(example, torch.Tensor):
        return False
    is_small = partitioners._size_of(node) <= ops.most_bytes_copied_for_safety()
    return is_small or not example.requires_grad


def _copy_saved_inputs(graph: fx.Graph, results: int, saved_by_eager: set[str]) -> None:
    """Where eager saves an intermediate, a later write to the input must not reach the gradient."""
    output = graph.output_node()
    values: list[Any] = list(output.args[0])  # type: ignore[arg-type]
    for i, node in itertools.islice(enumerate(values), results, None):
        base = base_of(node)
        if base.op != "placeholder" or base.name in saved_by_eager:
            continue
        if _may_change_unseen(base):
            # It comes before any write of the graph's own, which are last.
            with graph.inserting_before(
                next(x for x in graph.nodes if x is output or x.target is aten.copy_.default)
            ):
                values[i] = graph.call_function(aten.clone.default, (node,))
            values[i].meta["val"] = aten.clone.default(node.meta["val"])
    output.args = (tuple(values),)


def partition(
    joint: fx.GraphModule, inputs: Any, *, num_fwd_outputs: int, **settings: Any
) -> tuple[fx.GraphModule, fx.GraphModule]:
    keep_channels_last(joint.graph)
    _keep_sums_consistent(joint)
    saved_by_eager = set(_inputs_that_eager_saves(joint))
    # The other way to draw again takes generators of its own, which no_grad would not use.
    with torch._functorch.config.patch(graphsafe_rng_functionalization=False):
        forward, backward = partitioners.min_cut_rematerialization_partition(
            joint, inputs, num_fwd_outputs=num_fwd_outputs, **settings
        )
        recomputed = {x.name for x in _calls(forward)} & {x.name for x in _calls(backward)}
        _redraw_alike(joint, forward, backward, recomputed, num_fwd_outputs)
    for node in _calls(forward) + _calls(backward):
        if node.name in recomputed:
            node.meta[PINNED] = True
    free_early(backward.graph)
    _unwrap_first_draws(forward.graph)
    _unwrap_second_draws(backward.graph)
    _copy_saved_inputs(forward.graph, num_fwd_outputs, saved_by_eager)
    forward.recompile()
    backward.recompile()
    return forward, backward
