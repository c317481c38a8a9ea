"""Lets custom operators, Triton kernels and writes to part of a tensor work in place, as in eager.

AOTAutograd turns `op(out)` into a call that clones `out`, writes the clone and returns it. If `out`
is an input of the graph, a `copy_` at the end puts the clone back. Where nothing reads the old
value any more, both copies can go.
"""

import operator
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import fx
from torch._functorch.partitioners import _size_of
from torch._higher_order_ops.auto_functionalize import (
    get_mutable_args,
    read_view_information_from_args,
)
from torch._higher_order_ops.triton_kernel_wrap import triton_kernel_wrapper_mutation
from torch._prims_common import clone_preserve_strides
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._pytree import tree_map

from braze._compile.encoder import UNFUSED

aten, higher_order = torch.ops.aten, torch.ops.higher_order

_INDEXED_WRITES = {
    aten.index_copy.default: aten.index_copy_.default,
    aten.index_put.default: aten.index_put_.default,
    aten.index_add.default: aten.index_add_.default,
    aten.scatter.src: aten.scatter_.src,
    aten.scatter_add.default: aten.scatter_add_.default,
}
_VIEW_WRITES = {
    aten.slice_scatter.default: aten.slice.Tensor,
    aten.select_scatter.default: aten.select.int,
}
# A kernel that writes all of a smaller tensor is quicker than one more launch.
_LEAST_BYTES_SPARED = 2**18


def _storage_of(node: Any) -> StorageWeakRef | None:
    value = node.meta.get("val") if isinstance(node, fx.Node) else None
    is_dense = isinstance(value, torch.Tensor) and value.layout == torch.strided
    return StorageWeakRef(value.untyped_storage()) if is_dense else None  # type: ignore[union-attr]


def _items_of(node: fx.Node) -> list[tuple[Any, fx.Node]]:
    return [(user.args[1], user) for user in node.users if user.target is operator.getitem]


def _have_one_layout(a: fx.Node, b: fx.Node) -> bool:
    x, y = a.meta["val"], b.meta["val"]
    return torch._prims_common.is_non_overlapping_and_dense_or_false(x) and statically_known_true(
        sym_eq((*x.stride(), x.storage_offset()), (*y.stride(), y.storage_offset()))
    )


def _spares_enough(base: fx.Node, write: Any) -> bool:
    return bool(_size_of(base) - 2 * _size_of(write.args[1]) >= _LEAST_BYTES_SPARED)


def _path_of(view: Any) -> tuple[Any, ...]:
    """Equal for two chains of slices and selections that give the same view."""
    if view.target in _VIEW_WRITES.values():
        return *_path_of(view.args[0]), (view.target, view.args[1:], view.kwargs)
    return (view,)


def _nested_writes(node: fx.Node) -> list[fx.Node]:
    """`x[i][j] = y` becomes a write of `y` to a copy of `x[i]`, and one of that to `x`."""
    inner: Any = node.args[1]
    if node.target not in _VIEW_WRITES or not _is_write(inner) or len(inner.users) > 1:
        return [node]
    path = *_path_of(node.args[0]), (_VIEW_WRITES[node.target], node.args[2:], node.kwargs)
    return [node, *_nested_writes(inner)] if _path_of(inner.args[0]) == path else [node]


def _is_write(node: fx.Node) -> bool:
    is_known = node.target in _INDEXED_WRITES or node.target in _VIEW_WRITES
    return is_known and all(_storage_of(x) for x in (node, node.args[0]))


class _Rewriter:
    def __init__(self, graph: fx.Graph) -> None:
        self._graph = graph
        self._tracer = fx.proxy.GraphAppendingTracer(graph)
        self._position = {node: i for i, node in enumerate(graph.nodes)}
        by_storage = defaultdict(list)
        for node in graph.nodes:
            by_storage[_storage_of(node) or node].append(node)
        self._aliases = {node: nodes for nodes in by_storage.values() for node in nodes}
        """For each node, one list that all in the same memory share."""

    def rewrite(self, node: fx.Node) -> None:
        if _is_write(node):
            return self._rewrite_write(node)
        with self._graph.inserting_before(node):
            if node.target is higher_order.triton_kernel_wrapper_functional:
                self._rewrite_kernel(node)
            else:
                self._rewrite_operator(node)
        for _, item in _items_of(node):
            self._graph.erase_node(item)
        self._graph.erase_node(node)

    def _rewrite_write(self, node: fx.Node) -> None:
        writes: list[Any] = _nested_writes(node)
        *outer, write = writes
        base: Any = node.args[0]
        operands = [base]
        fx.map_arg((write.args[1:], write.kwargs), operands.append)
        is_input = min(self._aliases[base], key=self._position.__getitem__).op == "placeholder"
        if is_input and self._is_returned(node):
            return
        if write.target in _VIEW_WRITES and not (is_input and _spares_enough(base, write)):
            return
        if not _have_one_layout(base, node) or not self._may_overwrite(
            base, node, operands, [node]
        ):
            return
        with self._graph.inserting_before(node):
            if write.target in _INDEXED_WRITES:
                self._add(
                    node,
                    _INDEXED_WRITES[write.target],
                    (self._view(node, outer), *write.args[1:]),
                    write.kwargs,
                )
            else:
                arguments = self._view(node, [*outer, write]), write.args[1]
                self._add(node, aten.copy_.default, arguments, {}).meta[UNFUSED] = True
        self._replace(node, base)
        for dead in (*outer, write):
            self._graph.erase_node(dead)

    def _view(self, node: fx.Node, writes: list[Any]) -> Any:
        view: Any = node.args[0]
        for write in writes:
            view = self._add(
                node, _VIEW_WRITES[write.target], (view, *write.args[2:]), write.kwargs
            )
        return view

    def _is_returned(self, value: fx.Node) -> bool:
        return any(user.op == "output" for alias in self._aliases[value] for user in alias.users)

    def _rewrite_operator(self, node: fx.Node) -> None:
        op: Any = node.args[0]
        kwargs: dict[str, Any] = dict(node.kwargs)
        returns = len(op._schema.returns)
        bases = kwargs.pop("_all_bases")
        written = self._writable(node, {max(returns, 1) + i: x for i, x in enumerate(bases)})
        proxies: Any = [x and self._proxy(x) for x in written.values()]
        views = read_view_information_from_args(*get_mutable_args(op), kwargs, proxies)
        kwargs |= tree_map(lambda view: view and self._regenerate(view, proxies), views)
        call = self._add(node, op, (), kwargs)
        examples = node.meta["val"][:returns]
        call.meta["val"] = examples[0] if returns == 1 else examples
        for key, item in _items_of(node):
            if key >= returns:
                continue
            result = call if returns == 1 else self._add(node, operator.getitem, (call, key), {})
            result.meta["val"] = examples[key]
            self._replace(item, result)

    def _proxy(self, node: fx.Node) -> fx.Proxy:
        return fx.Proxy(node, self._tracer)

    def _regenerate(self, view: Any, bases: list[Any]) -> fx.Node:
        """The view's numbers may be nodes, which only a proxy can record."""
        for name, field in vars(view).items():
            setattr(view, name, fx.map_arg(field, self._proxy))  # type: ignore[arg-type]
        node: fx.Node = view.regenerate_view(bases).node
        return node

    def _rewrite_kernel(self, node: fx.Node) -> None:
        settings: dict[str, Any] = dict(node.kwargs)
        arguments = dict(settings["kwargs"])
        names = settings.pop("tensors_to_clone")
        arguments |= self._writable(node, {name: arguments[name] for name in names})
        self._add(node, triton_kernel_wrapper_mutation, (), settings | {"kwargs": arguments})

    def _add(self, node: fx.Node, target: Any, args: Any, kwargs: Any) -> fx.Node:
        """A call in the place of `node`."""
        added = self._graph.call_function(target, args, kwargs)
        added.meta = {key: value for key, value in node.meta.items() if key != "val"}
        self._position[added] = self._position[node]
        self._aliases[added] = [added]
        return added

    def _writable(self, node: fx.Node, bases: dict[Any, Any]) -> dict[Any, Any]:
        """Each of the `bases`, or a clone of it, made to stand for that item of the result."""
        operands: list[fx.Node] = []
        fx.map_arg((node.args, node.kwargs), operands.append)
        written = {}
        for key, base in bases.items():
            items = [item for its_key, item in _items_of(node) if its_key == key]
            if base is not None and not self._may_overwrite(base, node, operands, items):
                base = self._clone(base, node)
            for item in items:
                self._replace(item, base)
            written[key] = base
        return written

    def _may_overwrite(
        self, base: fx.Node, node: fx.Node, operands: list[fx.Node], items: list[fx.Node]
    ) -> bool:
        aliases = self._aliases[base]
        if _storage_of(base) is None or sum(x in aliases for x in operands) > 1:
            return False
        owner = min(aliases, key=self._position.__getitem__)
        after = self._position[node]
        later = {x for alias in aliases for x in alias.users if self._position.get(x, 0) > after}
        if owner.op != "placeholder":
            return owner.op != "get_attr" and not later
        copies = [x for x in later if x.target is aten.copy_.default and x.args[0] is owner]
        if len(copies) != 1 or len(later) != 1:
            return False
        # The input's last value lands in its memory, so no earlier one may be needed after that.
        end = self._position[copies[0]]
        return all(
            copies[0].args[1] is item
            or all(
                self._position.get(x, 0) <= end
                for alias in self._aliases[item]
                for x in alias.users
            )
            for item in items
        )

    def _clone(self, base: fx.Node, node: fx.Node) -> fx.Node:
        example = base.meta["val"]
        clone: Callable[..., Any] = aten.clone.default
        if (
            not torch._prims_common.is_non_overlapping_and_dense_or_false(example)
            or example._is_view()
        ):
            clone = clone_preserve_strides
        added = self._add(node, clone, (base,), {})
        added.meta["val"] = example
        return added

    def _replace(self, old: fx.Node, new: fx.Node) -> None:
        old.replace_all_uses_with(new)
        merged = self._aliases[new]
        merged += (x for x in self._aliases[old] if x not in merged)
        self._aliases.update(dict.fromkeys(merged, merged))


def _is_functionalized(node: fx.Node) -> bool:
    if node.target is higher_order.auto_functionalized_v2:
        return isinstance(node.args[0], torch._ops.OpOverload)
    return node.target is higher_order.triton_kernel_wrapper_functional or _is_write(node)


def write_in_place(graph: fx.Graph) -> None:
    if not (nodes := list(filter(_is_functionalized, graph.nodes))):
        return
    rewriter = _Rewriter(graph)
    for node in nodes:
        rewriter.rewrite(node)
    for copy in graph.find_nodes(op="call_function", target=aten.copy_.default):
        if copy.args[0] is copy.args[1]:
            copy.replace_all_uses_with(copy.args[0])
            graph.erase_node(copy)
    for view in reversed(graph.nodes):
        if view.target in _VIEW_WRITES.values() and not view.users:
            graph.erase_node(view)
