"""Encodes an FX graph for the library; frontend/fx/lower.h has the format.

An operator that the dispatcher can call on tensors and numbers is a step of its own kind. Any other
node is one call of a Python function.
"""

import operator
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import fx
from torch._ops import OpOverload

from braze._compile.schemas import by_name
from braze._library import calls

Encoded = tuple[Any, ...]

PINNED = "braze_pinned"
"""In the `meta` of a node that both the forward and the backward graph compute."""
UNFUSED = "braze_unfused"
"""In the `meta` of a write to a view, which a kernel would make to all of the view's base."""
SETS_CONTEXT = "braze_sets_context"
"""In the `meta` of a node that changes the thread's state, so that nothing may move across it."""

_MEMORY_FORMATS = (
    torch.contiguous_format,
    torch.preserve_format,
    torch.channels_last,
    torch.channels_last_3d,
)
_LITERALS = (type(None), bool, float, complex, str, torch.dtype, torch.layout, torch.device)
_NUMBERS = (int, float, torch.SymInt, torch.SymFloat, torch.SymBool)
_INT64 = range(-(2**63), 2**63)


def _first_value(number: Any) -> Any:
    """In the call that was traced. None if it depends on data, or is no number of 64 bits."""
    value = number if isinstance(number, (int, float)) else getattr(number.node, "hint", None)
    return (
        value if isinstance(value, float) or (isinstance(value, int) and value in _INT64) else None
    )


def _example(value: Any) -> Encoded | None:
    if isinstance(value, _NUMBERS):
        return (_first_value(value),)
    if not isinstance(value, torch.Tensor) or value.layout != torch.strided:
        return None
    sizes, strides = (tuple(map(_first_value, x)) for x in (value.shape, value.stride()))
    offset = _first_value(value.storage_offset())
    known = None not in (*sizes, *strides, offset)
    return (value.dtype, value.device, sizes, strides, offset) if known else None


def _is_plain(argument: Any) -> bool:
    """Whether the library can hold it as itself, and not just as a Python object."""
    if isinstance(argument, fx.Node):
        example = argument.meta.get("val")
        return isinstance(example, (torch.Tensor, *_NUMBERS, type(None), list, tuple))
    if isinstance(argument, (list, tuple)):
        return all(map(_is_plain, argument))
    if isinstance(argument, int):
        return argument in _INT64
    return isinstance(argument, (*_LITERALS, torch.memory_format))


def _is_number(argument: Any) -> bool:
    return isinstance(
        argument.meta.get("val") if isinstance(argument, fx.Node) else argument, _NUMBERS
    )


def _name_of(target: Any) -> str:
    if isinstance(target, OpOverload):
        return target._schema.name
    return str(getattr(target, "__name__", target))


class Encoder:
    def __init__(self, module: fx.GraphModule) -> None:
        inputs = module.graph.find_nodes(op="placeholder")
        self._values: dict[fx.Node, Any] = {node: ("value", n) for n, node in enumerate(inputs)}
        self._count = len(inputs)
        self._steps: list[Encoded] = []
        self.functions: list[Callable[..., Any]] = []
        """What the graph refers to by its address."""
        self._objects: dict[fx.Node, Any] = {}
        for node in module.graph.nodes:
            if node.op == "get_attr":
                self._add_attribute(node, operator.attrgetter(node.target)(module))
            elif node.op in ("call_function", "call_method"):
                self._add_call(node)
        results = tuple(map(self._result, module.graph.output_node().args[0]))  # type: ignore[arg-type]
        examples = tuple(self._examples())
        self.graph: Encoded = len(inputs), tuple(self._steps), results, examples, calls.CALL_PYTHON

    def _examples(self) -> Iterator[Encoded]:
        for node, value in self._values.items():
            if not isinstance(value, list) and (example := _example(node.meta.get("val"))):
                yield value[1], *example

    def _step(self, kind: str, operands: Any, results: int, *details: Any) -> list[Encoded]:
        self._steps.append((kind, tuple(operands), results, *details))
        self._count += results
        return [("value", n) for n in range(self._count - results, self._count)]

    def _python_step(
        self,
        kind: str,
        name: str,
        function: Callable[[list[Any]], Any],
        operands: Any,
        results: int,
    ) -> list[Encoded]:
        self.functions.append(function)
        return self._step(kind, operands, results, name, id(function))

    def _add_attribute(self, node: fx.Node, value: Any) -> None:
        if isinstance(value, torch.Tensor):
            [self._values[node]] = self._step("constant", [("literal", value)], 1)
        else:
            self._objects[node] = value

    def _add_call(self, node: fx.Node) -> None:
        target: Any = node.target
        operands = *node.args, *node.kwargs.values()
        if node in self._values:
            return  # it is a result of a Python step
        if target is operator.getitem and isinstance(self._values.get(operands[0]), list):  # type: ignore[arg-type]
            self._values[node] = self._values[operands[0]][operands[1]]  # type: ignore[index]
        elif target is torch.ops.prims.convert_element_type.default:
            # Dynamo adds these after the decompositions, and only Python implements them.
            source, dtype = operands
            self._add_operator(node, torch.ops.aten._to_copy.default, [source], {"dtype": dtype})
        elif isinstance(target, OpOverload) and self._are_plain(node, operands):
            self._add_operator(node, target, node.args, node.kwargs)
        elif target is torch.sym_sum and _is_plain(operands):
            self._add_sum(node, *operands)
        elif (
            _is_number(node)
            and not node.kwargs
            and all(map(_is_number, operands))
            and _is_plain(operands)
        ):
            self._values[node] = self._number_step(target, map(self._operand, operands))
        else:
            self._add_python_call(node)

    def _are_plain(self, node: fx.Node, operands: Any) -> bool:
        return _is_plain(operands) and not any(x in self._objects for x in node.all_input_nodes)

    def _number_step(self, target: Any, operands: Any) -> Encoded:
        name = _name_of(target)
        return self._python_step("number", name, lambda xs: (target(*xs),), operands, 1)[0]

    def _add_sum(self, node: fx.Node, terms: Any) -> None:
        total: Encoded = ("literal", 0)
        for term in terms:
            total = self._number_step(operator.add, [total, self._operand(term)])
        self._values[node] = total

    def _add_operator(self, node: fx.Node, target: Any, args: Any, kwargs: Any) -> None:
        schema, example = target._schema, node.meta.get("val")
        given = by_name(schema, args, kwargs)
        operands = [
            self._operand(given[a.name]) if a.name in given else ("default",)
            for a in schema.arguments
        ]
        details = schema.name, schema.overload_name, PINNED in node.meta, UNFUSED in node.meta
        results = self._step("operator", operands, len(schema.returns), *details)
        if len(results) != 1:
            self._values[node] = list(
                map(self._unpacked, results, example or [None] * len(results))
            )
        else:
            self._values[node] = self._unpacked(results[0], example)

    def _unpacked(self, value: Encoded, example: Any) -> Any:
        is_list = isinstance(example, (list, tuple))
        return self._step("unpack", [value], len(example)) if is_list else value

    def _add_python_call(self, node: fx.Node) -> None:
        """The function is generated from a graph of the node and of those that index its result."""
        inputs = [x for x in node.all_input_nodes if x not in self._objects]
        graph, parts, results = fx.Graph(), [node], []
        given = graph.placeholder("given")
        copies = {
            x: graph.call_function(operator.getitem, (given, i)) for i, x in enumerate(inputs)
        }
        root = torch.nn.Module()
        for i, x in enumerate(x for x in node.all_input_nodes if x in self._objects):
            setattr(root, f"object_{i}", self._objects[x])
            copies[x] = graph.get_attr(f"object_{i}")
        for part in parts:
            copies[part] = graph.node_copy(part, copies.__getitem__)
            items = [
                x
                for x in part.users
                if x.target is operator.getitem and x.all_input_nodes == [part]
            ]
            parts += items
            if len(items) < len(part.users):
                results.append(part)
        graph.output(tuple(map(copies.get, results)))
        kind = "context" if SETS_CONTEXT in node.meta else "python"
        is_arithmetic = results == [node] and all(map(_is_number, (node, *inputs)))
        name = _name_of(node.target)
        function = fx.GraphModule(root, graph).forward
        operands = map(self._operand, inputs)
        if is_arithmetic:
            kind, name = "number", "python"
        values = self._python_step(kind, name, function, operands, len(results))
        self._values |= {part: [] for part in parts} | dict(zip(results, values, strict=True))

    def _result(self, argument: Any) -> Encoded:
        if isinstance(argument, fx.Node) and argument in self._objects:
            argument = self._objects[argument]
        elif isinstance(argument, fx.Node) or (
            _is_plain(argument) and argument.__class__ in (bool, int, float, type(None))
        ):
            return self._operand(argument)
        return self._python_step("context", "constant", lambda _: (argument,), [], 1)[0]

    def _operand(self, argument: Any) -> Encoded:
        if isinstance(argument, fx.Node):
            return self._encoded(self._values[argument])
        if isinstance(argument, (list, tuple)):
            return ("list", tuple(map(self._operand, argument)))
        if isinstance(argument, torch.memory_format):
            return ("literal", _MEMORY_FORMATS.index(argument))
        return ("literal", argument)

    def _encoded(self, value: Any) -> Encoded:
        return ("list", tuple(map(self._encoded, value))) if isinstance(value, list) else value
