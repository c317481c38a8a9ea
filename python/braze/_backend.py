"""torch.compile(backend="braze"): AOTAutograd's graphs, grouped and run from C++."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._functorch._aot_autograd.schemas import PlainTensorMeta
from torch._functorch.partitioners import min_cut_rematerialization_partition

from braze._decompositions import DECOMPOSITIONS
from braze._fx import Encoder, UnsupportedGraph
from braze._layouts import spell_out_masks
from braze._library import bind, calls, ops

Boxed = Callable[[list[Any]], Any]


def _compile(module: fx.GraphModule, frees_inputs: bool) -> Boxed:
    """A function of the list of the graph's inputs."""
    try:
        encoder = Encoder(module)
    except UnsupportedGraph as reason:
        warnings.warn(f"Braze leaves a graph to PyTorch, because {reason}", stacklevel=1)

        def run_in_python(inputs: list[Any]) -> Any:
            return module(*inputs)

        return run_in_python

    call = calls.consume_and_call_graph if frees_inputs else calls.call_graph
    return bind(call, ops.load_fx(encoder.graph))


def _boxed(run: Boxed) -> Boxed:
    run._boxed_call = True  # type: ignore[attr-defined]
    return run


def _needs_no_wrappers() -> bool:
    """Whether AOTAutograd's wrappers would do nothing to the inference graph being compiled."""
    context = torch._guards.TracingContext.get()
    meta: Any = context.fw_metadata
    plain = [*meta.subclass_inp_meta, *meta.subclass_fw_graph_out_meta]
    return not (
        any(x.mutates_data or x.mutates_metadata for x in meta.input_info)
        or meta.num_outputs_aliased
        or meta.num_intermediate_bases
        or meta.tokens
        or context.fakify_first_call
        or meta.dynamic_outputs
        or meta.grad_enabled_mutation is not None
        or not all(isinstance(x, PlainTensorMeta) for x in plain)
    )


def backend(module: fx.GraphModule, example_inputs: Sequence[Any]) -> Callable[..., Any]:
    ops.warm_up()
    spell_out_masks(module)
    direct: list[Boxed] = []

    def compile_inference(graph: fx.GraphModule, inputs: Sequence[Any]) -> Boxed:
        run = _compile(graph, frees_inputs=False)
        if len(inputs) == len(example_inputs) and _needs_no_wrappers():
            direct.append(run)
        return _boxed(run)

    wrapped = aot_autograd(
        inference_compiler=compile_inference,
        fw_compiler=lambda graph, _: _boxed(_compile(graph, frees_inputs=False)),
        bw_compiler=lambda graph, _: _boxed(_compile(graph, frees_inputs=True)),
        partition_fn=min_cut_rematerialization_partition,
        decompositions=DECOMPOSITIONS,
        keep_inference_input_mutations=True,
    )(module, example_inputs)
    if not direct or any(isinstance(x, (list, tuple, dict)) for x in example_inputs):
        return wrapped
    [run] = direct
    return lambda *inputs: run(inputs)  # type: ignore[arg-type]
