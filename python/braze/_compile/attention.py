"""Gives PyTorch's attention, in Dynamo's graph, the operands that its fused kernels run best on."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import fx
from torch._subclasses import FakeTensor
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.utils._python_dispatch import TorchDispatchMode

_PARAMETERS = "query", "key", "value", "attn_mask", "dropout_p", "is_causal"
_READS_ONLY = (
    "getitem",
    "expand",
    "reshape",
    "flatten",
    "repeat_interleave",
    "unsqueeze",
    "contiguous",
    "to",
    "size",
    "gt",
    "mul",
)


def _example(node: Any) -> Any:
    return node.meta.get("example_value") if isinstance(node, fx.Node) else node


def _calls(node: Any, *names: str) -> bool:
    target = getattr(node, "target", None)
    return getattr(target, "__name__", target) in names and bool(node.args)


def _spell_out_mask(node: fx.Node) -> None:
    """No fused attention takes a mask that is expanded along the keys."""
    mask: Any = node.kwargs.get("attn_mask")
    example = _example(mask)
    if example is not None and example.dim() and statically_known_true(example.stride(-1) == 0):
        copy = node.graph.call_method("contiguous", (mask,))
        copy.meta["example_value"] = example.contiguous()
        node.update_kwarg("attn_mask", copy)


def _repeats_heads(node: Any) -> bool:
    """Whether it copies each head of its operand some times, and goes nowhere but to attention."""
    source = (
        _example(node.args[0]) if _calls(node, "reshape", "flatten", "repeat_interleave") else None
    )
    result = _example(node)
    if not isinstance(source, torch.Tensor) or len(node.users) > 1 or result.dim() != 4:
        return False
    if _calls(node, "repeat_interleave"):
        settings = dict(zip(("self", "repeats", "dim"), node.args, strict=False), **node.kwargs)
        return isinstance(settings.get("repeats"), int) and settings.get("dim") in (1, -3)
    sizes = zip(
        source.shape[:1] + source.shape[3:], result.shape[:1] + result.shape[2:], strict=False
    )
    return (
        source.dim() == 5
        and statically_known_true(source.stride(2) == 0)
        and all(statically_known_true(a == b) for a, b in sizes)
    )


def _first_of_each_group(source: Any) -> Any:
    return (
        source
        if _example(source).dim() == 4
        else source.graph.call_method("select", (source, 2, 0))
    )


def _may_change_between(first: fx.Node, last: fx.Node) -> bool:
    """Dynamo's graph has writes, which must not reach a tensor that is now read later."""
    while (first := first.next) is not last:
        if not _calls(first, *_READS_ONLY):
            return True
    return False


class _FusedKernels(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.seen = False

    def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.seen |= op.name().startswith("aten::_scaled_dot_product") and "math" not in op.name()
        return op(*args, **kwargs or {})


def _group_heads(node: fx.Node) -> None:
    """Grouped heads that the program repeats are passed once, if a fused kernel takes them so."""
    repeated: dict[str, Any] = {name: node.kwargs[name] for name in ("key", "value")}
    if not all(_repeats_heads(x) and not _may_change_between(x, node) for x in repeated.values()):
        return
    examples = {name: _example(x) for name, x in node.kwargs.items()}
    examples["enable_gqa"] = True
    if not all(
        isinstance(examples[x], FakeTensor) and examples[x].dim() == 4 for x in _PARAMETERS[:3]
    ):
        return
    if not statically_known_true(examples["query"].size(-3) == examples["key"].size(1)):
        return
    for name, operand in repeated.items():
        source = _example(operand.args[0])
        examples[name] = source if source.dim() == 4 else source.select(2, 0)
    if not statically_known_true(examples["key"].size(1) == examples["value"].size(1)):
        return
    with examples["query"].fake_mode, _FusedKernels() as kernels:
        F.scaled_dot_product_attention(**examples)
    if kernels.seen:
        grouped = {name: _first_of_each_group(x.args[0]) for name, x in repeated.items()}
        node.kwargs = {**node.kwargs, **grouped, "enable_gqa": True}


def simplify_attention(module: fx.GraphModule) -> None:
    nodes = module.graph.find_nodes(op="call_function", target=F.scaled_dot_product_attention)
    for node in nodes:
        node.kwargs = dict(zip(_PARAMETERS, node.args, strict=False), **node.kwargs)
        node.args = ()
        with module.graph.inserting_before(node):
            _spell_out_mask(node)
            _group_heads(node)
    if nodes:
        module.recompile()
