"""torch.compile(backend="braze"): AOTAutograd's graphs, grouped and run from C++."""

import functools
import logging
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._functorch._aot_autograd.schemas import PlainTensorMeta
from torch.autograd import forward_ad

from braze._compile.decompositions import DECOMPOSITIONS
from braze._compile.graphs import Boxed, compile_graph
from braze._compile.layouts import spell_out_masks
from braze._compile.partition import partition
from braze._compile.resizing import resizing_kept_whole
from braze._compile.unused_results import compile_for_absent_gradients, let_gradients_be_absent
from braze._compile.versions import hide_running_statistics
from braze._library import ops

# Whether each mode tunes.
_MODES = {
    "default": False,
    "lite": False,
    "reduce-overhead": False,
    "max-autotune": True,
    "max-autotune-no-cudagraphs": True,
}


@functools.cache
def _log_once(setting: str) -> None:
    logging.getLogger("braze").warning("Braze ignores the %s", setting)


def _tunes(mode: str, options: dict[str, Any]) -> bool:
    if mode not in _MODES:
        _log_once(f"mode {mode!r}")
    tunes = _MODES.get(mode, False)
    for name, value in options.items():
        if name.replace("-", "_") == "max_autotune":
            tunes = bool(value)
        else:
            _log_once(f"option {name!r}")
    return tunes


def _boxed(run: Boxed) -> Boxed:
    run._boxed_call = True  # type: ignore[attr-defined]
    return run


def _metadata() -> Any:
    """What AOTAutograd knows of the graph that is being compiled."""
    return torch._guards.TracingContext.get().fw_metadata


def _has_subclasses(meta: Any) -> bool:
    every = [*meta.subclass_inp_meta, *meta.subclass_fw_graph_out_meta]
    return not all(isinstance(x, PlainTensorMeta) for x in every)


def _needs_no_wrappers(meta: Any) -> bool:
    """Whether AOTAutograd's wrappers would do nothing to an inference graph."""
    return not (
        any(x.mutates_data or x.mutates_metadata for x in meta.input_info)
        or meta.num_outputs_aliased
        or meta.num_intermediate_bases
        or meta.tokens
        or torch._guards.TracingContext.get().fakify_first_call
        or meta.dynamic_outputs
        or meta.grad_enabled_mutation is not None
        or _has_subclasses(meta)
    )


def _has_tangent(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and forward_ad.unpack_dual(value).tangent is not None


def _run_eagerly(module: fx.GraphModule, inputs: Sequence[Any]) -> Any:
    calls = (node.target for node in module.graph.nodes if node.op.startswith("call"))
    names = [getattr(target, "__name__", str(target)) for target in calls]
    ops.note_fallback(names, "a tensor has a forward-mode gradient")
    return module(*inputs)


class _Compilers:
    """Those that AOTAutograd calls for one of Dynamo's graphs, and what they found."""

    def __init__(self, inputs: int, tunes: bool) -> None:
        self._inputs = inputs
        self._compile = functools.partial(compile_graph, tunes=tunes)
        self.direct: Boxed | None = None
        """The inference graph, if it needs none of AOTAutograd's wrappers."""
        self.takes_absent_gradients = False
        self.meta: Any = None

    def inference(self, module: fx.GraphModule, inputs: Sequence[Any]) -> Boxed:
        run = self._compile_forward(module)
        if len(inputs) == self._inputs and _needs_no_wrappers(_metadata()):
            self.direct = run
        return run

    def forward(self, module: fx.GraphModule, _: Sequence[Any]) -> Boxed:
        meta = self.meta = _metadata()
        self.takes_absent_gradients = (
            len(meta.traced_tangents) > 1
            and not _has_subclasses(meta)
            # Compiled autograd runs the backward graph itself.
            and not torch._dynamo.config.compiled_autograd
            and not torch._dynamo.compiled_autograd.compiled_autograd_enabled
        )
        return self._compile_forward(module)

    def backward(self, module: fx.GraphModule, _: Sequence[Any]) -> Boxed:
        compile_backward = functools.partial(self._compile, is_backward=True)
        if self.takes_absent_gradients:
            return _boxed(compile_for_absent_gradients(module, compile_backward))
        return _boxed(compile_backward(module))

    def _compile_forward(self, module: fx.GraphModule) -> Boxed:
        hide_running_statistics(module.graph, _metadata())
        return _boxed(self._compile(module))


def backend(
    module: fx.GraphModule,
    example_inputs: Sequence[Any],
    mode: str = "default",
    options: dict[str, Any] | None = None,
) -> Callable[..., Any]:
    ops.warm_up()
    spell_out_masks(module)
    compilers = _Compilers(len(example_inputs), _tunes(mode, options or {}))
    with resizing_kept_whole():
        wrapped = aot_autograd(
            inference_compiler=compilers.inference,
            fw_compiler=compilers.forward,
            bw_compiler=compilers.backward,
            partition_fn=partition,
            decompositions=DECOMPOSITIONS,
            keep_inference_input_mutations=True,
        )(module, example_inputs)
    is_flat = not any(isinstance(x, (list, tuple, dict)) for x in example_inputs)
    direct: Any = compilers.direct if is_flat else None

    def call(*inputs: Any) -> Any:
        # Dynamo has no guard on tangents, and AOTAutograd's graphs carry none.
        if forward_ad._current_level >= 0 and any(map(_has_tangent, inputs)):
            return _run_eagerly(module, inputs)
        if direct is not None:
            return direct(inputs)
        results = wrapped(*inputs)
        if compilers.takes_absent_gradients:
            let_gradients_be_absent(results, compilers.meta)
        return results

    return call
