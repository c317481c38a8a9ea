"""braze.script: TorchScript that is fused from its first call, backward too."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, overload

import torch
from torch import nn
from torch.overrides import has_torch_function

from braze._library import bind, calls, ops
from braze._mirror import MODULE_INTERNALS, Mirror
from braze._torchscript import to_torchscript

P = ParamSpec("P")
R = TypeVar("R")


def _fuse(source: Any) -> tuple[Callable[[tuple[Any, ...]], Any], Any]:
    """Two ways to call a ScriptFunction fused, or the `forward` of a ScriptModule.

    The first is quick, and gives NotImplemented unless it gets plain tensors and numbers. The
    second is a ScriptFunction.
    """
    ops.warm_up()
    unit: Any = torch._C.CompilationUnit()
    carrier = torch._C.ScriptModule("braze.Carrier", unit, False)  # type: ignore[call-arg]
    if isinstance(source, torch.jit.ScriptModule):
        name, callee = ops.fuse(carrier, source._c)
    else:
        graph: Any = torch._C.Graph()
        node = graph.insertNode(graph.create("prim::Constant", 1))
        node.ty_("function", torch._C._jit_try_infer_type(source).type())
        unit.create_function("source", graph)
        name, callee = ops.fuse(carrier, None)
    return bind(calls.call_function, callee), unit.find_function(name)


def _has_subclass(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """TorchScript would pass over the __torch_function__ of a subclass."""
    given = (*args, *kwargs.values())
    tensors = (x for x in given if isinstance(x, torch.Tensor))
    return has_torch_function(given) and any(
        type(x) not in (torch.Tensor, nn.Parameter) for x in tensors
    )


def _fuse_function(target: Any, scripted: Any) -> Any:
    call_plainly, call = _fuse(scripted)

    @functools.wraps(target, updated=())
    def fused(*args: Any, **kwargs: Any) -> Any:
        if not kwargs and (result := call_plainly(args)) is not NotImplemented:
            return result
        return (target if _has_subclass(args, kwargs) else call)(*args, **kwargs)

    vars(fused).update(
        braze_source=scripted,  # owns the types and functions that the graph refers to
        save=scripted.save,
        save_to_buffer=scripted.save_to_buffer,
        __prepare_scriptable__=lambda: target,
        _torchdynamo_inline=target,
    )
    return fused


class FusedModule(nn.Module):
    """What `braze.script` makes of a module.

    It shares the parameters, buffers, children, hooks and mode of its source, which is not altered.
    Saving it saves plain TorchScript.
    """

    def __init__(self, source: nn.Module) -> None:
        scripted = to_torchscript(source)
        call_plainly, call = _fuse(scripted)
        vars(self).update(
            {name: getattr(source, name) for name in MODULE_INTERNALS},
            _source=source,
            _scripted=scripted,
            _call_plainly=call_plainly,
            _call=call,
            _mirror=Mirror(source, scripted),
        )

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        self._mirror.update_scripted()
        if kwargs or (result := self._call_plainly(args)) is NotImplemented:
            if _has_subclass(args, kwargs):
                return self._source.forward(*args, **kwargs)
            result = self._call(self._scripted._c, *args, **kwargs)
        self._mirror.update_plain()
        return result

    def save(self, *args: Any, **kwargs: Any) -> None:
        self._mirror.update_scripted()
        self._scripted.save(*args, **kwargs)

    def save_to_buffer(self, *args: Any, **kwargs: Any) -> Any:
        self._mirror.update_scripted()
        return self._scripted.save_to_buffer(*args, **kwargs)

    def train(self, mode: bool = True) -> "FusedModule":
        self._source.train(mode)
        return self

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self)["_source"], name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._source, name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return FusedModule, (self._source,)


@overload
def script(target: nn.Module) -> FusedModule: ...
@overload
def script(target: Callable[P, R]) -> Callable[P, R]: ...
def script(target: Any) -> Any:
    """Fuses a function or a module, plain or already scripted, traced or loaded."""
    if isinstance(target, FusedModule) or hasattr(target, "braze_source"):
        return target
    if isinstance(target, nn.Module):
        return FusedModule(target)
    source = to_torchscript(target) if callable(target) else target
    if not isinstance(source, torch.jit.ScriptFunction):
        raise TypeError(f"braze.script takes a function or a module, not {type(target).__name__}")
    return _fuse_function(target, source)
