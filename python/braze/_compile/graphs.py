"""From one of AOTAutograd's graphs to a function that the library runs."""

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import fx

from braze._compile import streams
from braze._compile.encoder import Encoder
from braze._compile.in_place import write_in_place
from braze._library import bind, calls, ops

Boxed = Callable[[list[Any]], Any]

# These only call the graphs that they take. Others, such as flex_attention, transform theirs.
_CONTROL_FLOW = {
    "cond",
    "while_loop",
    "while_loop_stack_output",
    "map_impl",
    "scan",
    "invoke_subgraph",
}


class _Body(torch.nn.Module):
    """A compiled graph, which control flow can call as it would the plain one."""

    def __init__(self, module: fx.GraphModule, tunes: bool) -> None:
        super().__init__()
        module = copy_of(module)
        output = module.graph.output_node()
        results = output.args[0]
        self._pack: Any = type(results)
        if not isinstance(results, (list, tuple)):
            output.args, self._pack = ((results,),), operator.itemgetter(0)
        elif not isinstance(results, tuple):
            self._pack = list
        self._run = compile_graph(module, tunes=tunes)

    def forward(self, *inputs: Any) -> Any:
        return self._pack(self._run(list(inputs)))


def _compile_bodies(module: fx.GraphModule, tunes: bool) -> None:
    for node in module.graph.find_nodes(op="get_attr"):
        body = getattr(module, node.target, None)
        names = {getattr(user.target, "__name__", None) for user in node.users}
        if isinstance(body, fx.GraphModule) and names <= _CONTROL_FLOW:
            setattr(module, node.target, _Body(body, tunes))


def copy_of(module: fx.GraphModule) -> fx.GraphModule:
    """Compiling changes a graph, so one that is to serve again is copied."""
    graph = fx.Graph()
    graph.output(graph.graph_copy(module.graph, {}))
    return fx.GraphModule(module, graph)


def compile_graph(
    module: fx.GraphModule, *, is_backward: bool = False, tunes: bool = False
) -> Boxed:
    """A function of the list of the graph's inputs. That of a backward graph empties the list."""
    _compile_bodies(module, tunes)
    write_in_place(module.graph)
    if is_backward:
        streams.use_one_stream(module.graph)
    switches_streams = streams.switch_streams(module.graph)
    encoder = Encoder(module)
    call = calls.consume_and_call_graph if is_backward else calls.call_graph
    run = bind(call, ops.load_fx(encoder.graph, tunes), encoder.functions)
    return streams.keeping_stream(run) if switches_streams else run
