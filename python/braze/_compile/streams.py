"""Follows `with torch.cuda.stream(s)`, which Dynamo turns into a note on each node inside."""

from collections.abc import Callable
from typing import Any

import torch
from torch import fx
from torch._dynamo.graph_bytecode_inputs import get_external_object_by_index

from braze._compile.encoder import SETS_CONTEXT

_WAITS = "wait_stream", "wait_event", "synchronize"


@torch.library.custom_op("braze_streams::wait", mutates_args=())
def _wait(method: str, objects: list[int]) -> None:
    """Calls a method of the first of Dynamo's streams or events. With none, all work has to end."""
    if not objects:
        return torch.accelerator.synchronize()
    first, *others = map(get_external_object_by_index, objects)
    getattr(first, method)(*others)


_wait.register_fake(lambda method, objects: None)
fx.node.has_side_effect(torch.ops.braze_streams.wait.default)


def keep_waits(module: fx.GraphModule) -> None:
    """In Dynamo's graph. AOTAutograd would call these methods as it traces, and drop them."""
    graph = module.graph
    waits = [x for x in graph.nodes if x.op == "call_method" and x.target in _WAITS]
    for node in waits:
        operands: list[Any] = [*node.args, *node.kwargs.values()]
        are_known = all(x.target is get_external_object_by_index for x in operands)
        objects = [x.args[0] for x in operands] if are_known else []
        with graph.inserting_before(node):
            graph.call_function(
                torch.ops.braze_streams.wait.default, (node.target, objects)
            ).meta = node.meta
        graph.erase_node(node)
    if waits:
        module.recompile()


def _stream_of(node: fx.Node) -> int | None:
    """Its index among the objects that Dynamo keeps for the call. None for the caller's stream."""
    stream: int | None = node.meta.get("custom", {}).get("stream")
    return stream


def _current_stream() -> torch.Stream:
    return torch.accelerator.current_stream()


def _switch_stream(index: int | None, callers: torch.Stream, tensors: list[torch.Tensor]) -> None:
    """`tensors` come from other streams, whose allocator must not reuse them too soon."""
    stream = callers if index is None else get_external_object_by_index(index)
    torch.accelerator.set_stream(stream)
    for tensor in tensors:
        tensor.record_stream(stream)


def _is_on_gpu(node: fx.Node) -> bool:
    example = node.meta.get("val")
    return isinstance(example, torch.Tensor) and example.is_cuda


def switch_streams(graph: fx.Graph) -> bool:
    """Adds a call wherever the stream changes. Returns whether it ever does."""
    if all(_stream_of(node) is None for node in graph.nodes):
        return False

    def add(before: fx.Node, function: Callable[..., Any], *args: Any) -> fx.Node:
        with graph.inserting_before(before):
            added = graph.call_function(function, args)
        added.meta[SETS_CONTEXT] = True
        return added

    nodes = [node for node in graph.nodes if node.op in ("call_function", "output")]
    callers, switch, stream = add(nodes[0], _current_stream), None, None
    for node in nodes:
        if _stream_of(node) != stream:
            stream = _stream_of(node)
            switch = add(node, _switch_stream, stream, callers, [])
        if switch is not None:
            foreign = [x for x in node.all_input_nodes if _is_on_gpu(x) and _stream_of(x) != stream]
            switch.update_arg(2, [*switch.args[2], *foreign])  # type: ignore[misc]
    return True


def keeping_stream(run: Callable[[list[Any]], Any]) -> Callable[[list[Any]], Any]:
    """Puts the caller's stream back after an exception too."""

    def guarded(inputs: list[Any]) -> Any:
        with _current_stream():
            return run(inputs)

    return guarded


def use_one_stream(graph: fx.Graph) -> None:
    """For a backward graph, by whose time Dynamo may have dropped the streams and events."""
    for node in list(graph.nodes):
        node.meta.get("custom", {}).pop("stream", None)
        if getattr(node.target, "namespace", "").endswith("streams") and not node.users:
            graph.erase_node(node)
