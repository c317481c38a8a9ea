"""torch.compile(backend="braze"): AOTAutograd's graphs, grouped and run from C++."""

import functools
import logging
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch.autograd import forward_ad

from braze._compile import direct
from braze._compile.attention import simplify_attention
from braze._compile.convolutions import keep_channels_last
from braze._compile.decompositions import DECOMPOSITIONS
from braze._compile.graphs import Boxed, compile_graph
from braze._compile.partition import partition
from braze._compile.resizing import resizing_kept_whole
from braze._compile.streams import keep_waits
from braze._compile.unused_results import (
    let_gradients_be_absent,
    taking_absent_gradients,
    variants_of,
)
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


def _uses_compiled_autograd() -> bool:
    """It runs the backward graph itself."""
    return bool(
        torch._dynamo.config.compiled_autograd
        or torch._dynamo.compiled_autograd.compiled_autograd_enabled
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

    def __init__(self, module: fx.GraphModule, inputs: int, tunes: bool) -> None:
        self._inputs = inputs
        self._has_subclasses = direct.has_subclasses(module)
        self._compile = functools.partial(compile_graph, tunes=tunes)
        self._compile_backward = functools.partial(self._compile, is_backward=True)
        self.direct: Boxed | None = None
        """What to call in place of AOTAutograd's wrappers, if they are not needed."""
        self.takes_absent_gradients = False
        self.meta: Any = None

    def partition(self, *args: Any, **settings: Any) -> tuple[fx.GraphModule, fx.GraphModule]:
        forward, self._backward = partition(*args, **settings)
        return forward, self._backward

    def inference(self, module: fx.GraphModule, inputs: Sequence[Any]) -> Boxed:
        keep_channels_last(module.graph)
        run = self._compile_forward(module)
        if self._may_call_directly(inputs):
            self.direct = direct.inference(run, self.meta)
        return run

    def forward(self, module: fx.GraphModule, inputs: Sequence[Any]) -> Boxed:
        run = self._compile_forward(module)
        if _uses_compiled_autograd() or self._has_subclasses:
            return run
        self.takes_absent_gradients = len(self.meta.traced_tangents) > 1
        # AOTAutograd would have compiled such hooks into the graphs.
        hooks = torch._C._autograd._top_saved_tensors_default_hooks(True) or ()
        if self._may_call_directly(inputs) and not any(
            isinstance(x, fx.GraphModule) for x in hooks
        ):
            outputs: Any = module.graph.output_node().args[0]
            variants = variants_of(self._backward, self._compile_backward)
            self.direct = direct.training(
                run, len(outputs), self._backward.graph, variants, self.meta
            )
        return run

    def backward(self, module: fx.GraphModule, _: Sequence[Any]) -> Boxed:
        if self.takes_absent_gradients:
            return _boxed(
                taking_absent_gradients(module.graph, variants_of(module, self._compile_backward))
            )
        return _boxed(self._compile_backward(module))

    def _compile_forward(self, module: fx.GraphModule) -> Boxed:
        self.meta = torch._guards.TracingContext.get().fw_metadata
        hide_running_statistics(module.graph, self.meta)
        return _boxed(self._compile(module))

    def _may_call_directly(self, inputs: Sequence[Any]) -> bool:
        return (
            len(inputs) == self._inputs
            and not self._has_subclasses
            and direct.needs_no_wrappers(self.meta)
        )


def backend(
    module: fx.GraphModule,
    example_inputs: Sequence[Any],
    mode: str = "default",
    options: dict[str, Any] | None = None,
) -> Callable[..., Any]:
    ops.warm_up()
    simplify_attention(module)
    keep_waits(module)
    compilers = _Compilers(module, len(example_inputs), _tunes(mode, options or {}))
    with resizing_kept_whole():
        wrapped = aot_autograd(
            inference_compiler=compilers.inference,
            fw_compiler=compilers.forward,
            bw_compiler=compilers.backward,
            partition_fn=compilers.partition,
            decompositions=DECOMPOSITIONS,
            keep_inference_input_mutations=True,
        )(module, example_inputs)
    is_flat = not any(isinstance(x, (list, tuple, dict)) for x in example_inputs)
    unwrapped: Any = compilers.direct if is_flat else None

    def call(*inputs: Any) -> Any:
        # Dynamo has no guard on tangents, and AOTAutograd's graphs carry none.
        if forward_ad._current_level >= 0 and any(map(_has_tangent, inputs)):
            return _run_eagerly(module, inputs)
        if unwrapped is not None:
            return unwrapped(inputs)
        results = wrapped(*inputs)
        if compilers.takes_absent_gradients:
            let_gradients_be_absent(results, compilers.meta)
        return results

    return call
