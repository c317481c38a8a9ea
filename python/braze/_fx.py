"""Encodes an FX graph of ATen operators for the library; frontend/fx/lower.h has the format."""

import math
import operator
from collections.abc import Iterator
from typing import Any

import torch
from torch import fx

Encoded = tuple[Any, ...]

# The operators that take either ints or floats, for what FX computes from symbolic sizes.
_NUMBER_OPERATORS = {
    operator.add: ("aten::add", ""),
    operator.sub: ("aten::sub", ""),
    operator.mul: ("aten::mul", ""),
    operator.truediv: ("aten::div", ""),
    operator.floordiv: ("aten::floordiv", ""),
    operator.mod: ("aten::remainder", ""),
    operator.neg: ("aten::neg", "Scalar"),
    operator.eq: ("aten::eq", ""),
    operator.ne: ("aten::ne", ""),
    operator.lt: ("aten::lt", ""),
    operator.le: ("aten::le", ""),
    operator.gt: ("aten::gt", ""),
    operator.ge: ("aten::ge", ""),
    operator.pow: ("aten::pow", "Scalar_Scalar"),
    math.floor: ("aten::floor", "Scalar"),
    math.ceil: ("aten::ceil", "Scalar"),
    math.trunc: ("aten::Int", "Scalar"),
    torch.sym_int: ("aten::Int", "Scalar"),
    torch.sym_float: ("aten::Float", "Scalar"),
    torch.sym_max: ("prim::max", ""),
    torch.sym_min: ("prim::min", ""),
    torch.sym_sqrt: ("aten::sqrt", "Scalar"),
}

_MEMORY_FORMATS = (
    torch.contiguous_format,
    torch.preserve_format,
    torch.channels_last,
    torch.channels_last_3d,
)
_LITERALS = (type(None), bool, int, float, complex, str, torch.dtype, torch.layout, torch.device)
_NUMBERS = (int, float, torch.SymInt, torch.SymFloat, torch.SymBool)


class UnsupportedGraph(Exception):
    """The graph has a node that only Python can run."""


def _first_value(number: Any) -> Any:
    """In the call that was traced. None if it depends on data."""
    return number if isinstance(number, (int, float)) else number.node.hint


def _example(value: Any) -> Encoded | None:
    if isinstance(value, _NUMBERS):
        return (_first_value(value),)
    if not isinstance(value, torch.Tensor) or value.layout != torch.strided:
        return None
    sizes, strides = (tuple(map(_first_value, x)) for x in (value.shape, value.stride()))
    offset = _first_value(value.storage_offset())
    known = None not in (*sizes, *strides, offset)
    return (value.dtype, value.device, sizes, strides, offset) if known else None


class Encoder:
    def __init__(self, module: fx.GraphModule) -> None:
        inputs = list(module.graph.find_nodes(op="placeholder"))
        self._values: dict[fx.Node, Any] = {
            node: ("value", n)
            for n, node in enumerate(inputs)
            if isinstance(node.meta.get("val"), (torch.Tensor, *_NUMBERS))
        }
        self._count = len(inputs)
        self._steps: list[Encoded] = []
        for node in module.graph.nodes:
            if node.op == "get_attr":
                self._add_constant(node, operator.attrgetter(node.target)(module))
            elif node.op == "call_function":
                self._add_call(node)
        results = tuple(map(self._operand, module.graph.output_node().args[0]))  # type: ignore[arg-type]
        self.graph: Encoded = (len(inputs), tuple(self._steps), results, tuple(self._examples()))

    def _examples(self) -> Iterator[Encoded]:
        for node, value in self._values.items():
            if not isinstance(value, list) and (example := _example(node.meta.get("val"))):
                yield value[1], *example

    def _step(self, name: str, overload: str, operands: Any, results: int) -> list[Encoded]:
        self._steps.append((name, overload, tuple(operands), results))
        self._count += results
        return [("value", n) for n in range(self._count - results, self._count)]

    def _add_constant(self, node: fx.Node, value: Any) -> None:
        if not isinstance(value, torch.Tensor):
            raise UnsupportedGraph(f"it holds a {type(value).__name__}")
        [self._values[node]] = self._step("constant", "", [("literal", value)], 1)

    def _add_call(self, node: fx.Node) -> None:
        target: Any = node.target
        example = node.meta.get("val")
        if target is operator.getitem:
            self._values[node] = self._values[node.args[0]][node.args[1]]  # type: ignore[index]
        elif target is torch.ops.prims.convert_element_type.default:
            # Dynamo adds these after the decompositions, and only Python implements them.
            source, dtype = node.args
            self._add_operator(node, torch.ops.aten._to_copy.default, [source], {"dtype": dtype})
        elif isinstance(target, torch._ops.OpOverload):
            self._add_operator(node, target, node.args, node.kwargs)
        elif target in _NUMBER_OPERATORS:
            name, overload = _NUMBER_OPERATORS[target]
            if target is operator.pow and isinstance(example, (int, torch.SymInt)):
                overload = "int_to_int"
            [self._values[node]] = self._step(name, overload, map(self._operand, node.args), 1)
        else:
            raise UnsupportedGraph(f"it calls {target}")

    def _add_operator(self, node: fx.Node, target: Any, args: Any, kwargs: Any) -> None:
        schema, example = target._schema, node.meta.get("val")
        given = dict(zip((a.name for a in schema.arguments), args, strict=False), **kwargs)
        operands = [
            self._operand(given[a.name]) if a.name in given else ("default",)
            for a in schema.arguments
        ]
        results = self._step(schema.name, schema.overload_name, operands, len(schema.returns))
        if len(results) != 1:
            self._values[node] = list(
                map(self._unpacked, results, example or [None] * len(results))
            )
        else:
            self._values[node] = self._unpacked(results[0], example)

    def _unpacked(self, value: Encoded, example: Any) -> Any:
        is_list = isinstance(example, (list, tuple))
        return self._step("unpack", "", [value], len(example)) if is_list else value

    def _operand(self, argument: Any) -> Encoded:
        if isinstance(argument, fx.Node):
            if argument not in self._values:
                raise UnsupportedGraph("an input is neither a tensor nor a number")
            value = self._values[argument]
            return ("list", tuple(value)) if isinstance(value, list) else value
        if isinstance(argument, (list, tuple)):
            return ("list", tuple(map(self._operand, argument)))
        if isinstance(argument, torch.memory_format):
            return ("literal", _MEMORY_FORMATS.index(argument))
        if isinstance(argument, _LITERALS):
            return ("literal", argument)
        raise UnsupportedGraph(f"an operator takes a {type(argument).__name__}")
