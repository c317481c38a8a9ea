"""Runs chains of convolutions channels-last, and leaves their biases to the next kernel.

cuDNN's fast kernels are channels-last, and in any other layout it transposes around each of them.
"""

import operator
from typing import Any

import torch
from torch import Tensor, fx
from torch._dispatch.python import enable_python_dispatcher

from braze._compile.views import memory_order

aten = torch.ops.aten

_CONVOLUTIONS = {aten.convolution.default: (0, 1), aten.convolution_backward.default: (0, 1, 2)}
"""With the positions of the operands whose layout counts."""
# Besides pointwise operators, these take any strides, and give tensors that alias nothing.
_ANY_LAYOUT = "_to_copy", "cat", "constant_pad_nd", "native_dropout", "mean", "sum", "amax"
_FAMILIES = "batch_norm", "pool2d", "upsample"
# On a GPU these take only the default layout. Within a kernel, the copies around them cost nothing.
_GROUP_NORMS = aten.native_group_norm.default, aten.native_group_norm_backward.default


def convolution_without_bias(x: Tensor, weight: Tensor, bias: Tensor | None, *settings: Any) -> Any:
    if bias is None or bias.dtype != x.dtype:
        return NotImplemented
    y = aten.convolution(x, weight, None, *settings)
    return y + bias.view(-1, *[1] * (weight.dim() - 2))


def convolution_backward_without_bias(gradient: Tensor, *arguments: Any) -> Any:
    *others, wanted = arguments
    if not wanted[2]:
        return NotImplemented
    of_x, of_weight, _ = aten.convolution_backward(gradient, *others, [*wanted[:2], False])
    return of_x, of_weight, gradient.sum([0, *range(2, gradient.dim())])


def _is_image(example: Any) -> bool:
    return isinstance(example, Tensor) and example.dim() == 4 and example.layout == torch.strided


def _is_channels_last(example: Tensor) -> bool:
    return torch._prims_common.is_contiguous_for_memory_format_or_false(
        example, memory_format=torch.channels_last
    )


def _gains(node: fx.Node) -> bool:
    """Whether it is a convolution on tensor cores."""
    if node.target not in _CONVOLUTIONS:
        return False
    operand: Any = node.args[0]
    example = operand.meta.get("val")
    if not _is_image(example) or not torch.backends.cudnn.enabled:
        return False
    if example.dtype == torch.float32:
        return torch.backends.cudnn.conv.fp32_precision == "tf32"  # type: ignore[attr-defined,no-any-return]
    return example.dtype in (torch.float16, torch.bfloat16)


def _takes_any_layout(node: fx.Node) -> bool:
    target: Any = node.target
    if target is operator.getitem:
        return True
    if getattr(target, "namespace", None) != "aten" or target.is_view or target._schema.is_mutable:
        return False
    name = target.overloadpacket.__name__
    is_listed = name in _ANY_LAYOUT or any(part in name for part in _FAMILIES)
    return is_listed or (torch.Tag.pointwise in target.tags and name != "clone")


class _Relayout:
    """Every user that might depend on a tensor's strides gets a copy with those that it had."""

    def __init__(self, graph: fx.Graph) -> None:
        self._graph = graph
        self._before: dict[fx.Node, Any] = {}
        """The old example of each value whose strides may have changed."""
        self._channels_last: dict[fx.Node, fx.Node] = {}
        self._restored: dict[fx.Node, fx.Node] = {}

    def run(self) -> None:
        for node in list(self._graph.nodes):
            self._user = node
            changed = [x for x in node.all_input_nodes if x in self._before]
            if _gains(node):
                operands: list[Any] = [node.args[i] for i in _CONVOLUTIONS[node.target]]
                if changed or not all(_is_channels_last(x.meta["val"]) for x in operands):
                    self._convert(node, operands)
            elif changed and _takes_any_layout(node):
                self._convert(node, [x for x in changed if _is_image(x.meta["val"])])
            else:
                for operand in changed:
                    node.replace_input_with(operand, self._restore(operand))
                if changed and node.target in _GROUP_NORMS:
                    self._before[node] = node.meta["val"]

    def _convert(self, node: fx.Node, images: list[fx.Node]) -> None:
        for image in images:
            node.replace_input_with(image, self._to_channels_last(image))
        before = node.meta.get("val")
        self._compute_example(node)
        if isinstance(before, (tuple, list)) or (isinstance(before, Tensor) and before.dim() > 1):
            self._before[node] = before

    def _to_channels_last(self, node: fx.Node) -> fx.Node:
        if node not in self._channels_last and not _is_channels_last(node.meta["val"]):
            self._channels_last[node] = self._after(
                node, aten.clone.default, memory_format=torch.channels_last
            )
        return self._channels_last.get(node, node)

    def _restore(self, node: fx.Node) -> fx.Node:
        if node not in self._restored:
            order = memory_order(self._before[node])
            is_permuted = order != sorted(order)
            copy = self._after(node, aten.permute.default, order) if is_permuted else node
            copy = self._after(copy, aten.clone.default, memory_format=torch.contiguous_format)
            inverse = [order.index(axis) for axis in range(len(order))]
            self._restored[node] = (
                self._after(copy, aten.permute.default, inverse) if is_permuted else copy
            )
        return self._restored[node]

    def _after(self, node: fx.Node, target: Any, *args: Any, **kwargs: Any) -> fx.Node:
        """A call on `node`, which belongs to the same pass and checkpoint."""
        with (
            self._graph.inserting_before(self._user)
            if node.op == "placeholder"
            else self._graph.inserting_after(node)
        ):
            added = self._graph.call_function(target, (node, *args), kwargs)
        source = self._user if node.op == "placeholder" else node
        added.meta = {key: value for key, value in source.meta.items() if key != "tensor_meta"}
        self._compute_example(added)
        return added

    @staticmethod
    def _compute_example(node: fx.Node) -> None:
        args, kwargs = fx.map_arg((node.args, node.kwargs), lambda x: x.meta["val"])
        mode: Any = torch._guards.detect_fake_mode(args)
        with (
            mode,
            enable_python_dispatcher(),
            torch._C._DisableAutocast(),
            torch.no_grad(),
        ):
            node.meta["val"] = node.target(*args, **kwargs)  # type: ignore[operator]


def keep_channels_last(graph: fx.Graph) -> None:
    """For a graph without writes to intermediates. Its results keep their strides."""
    if sum(_gains(node) and node.target is aten.convolution.default for node in graph.nodes) > 1:
        _Relayout(graph).run()
