"""Keeps a plain module and the copy that TorchScript makes of it in step."""

from collections.abc import Iterator
from operator import eq, getitem, is_
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.utils._pytree import tree_leaves

# The dicts and sets in which a module keeps its state and hooks.
MODULE_INTERNALS = frozenset(
    name for name, value in vars(nn.Module()).items() if isinstance(value, (dict, set))
)

_HOOKS = "_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks"


class _Slot(NamedTuple):
    store: dict[str, Any]
    """Where the plain module keeps the value."""
    name: str
    scripted: Any


def _slots(plain: nn.Module, scripted: Any) -> Iterator[_Slot]:
    if isinstance(plain, torch.jit.ScriptModule):
        return
    for store in (plain._modules, plain._parameters, plain._buffers, vars(plain)):
        for name in store:
            if name not in MODULE_INTERNALS and scripted.hasattr(name):
                yield _Slot(store, name, scripted)
    for name, child in plain._modules.items():
        if child is not None and scripted.hasattr(name):
            yield from _slots(child, scripted.getattr(name))


def _compiled_in(plain: nn.Module) -> Iterator[tuple[str, dict[Any, Any]]]:
    """The dicts whose entries became code, and what each is called in a message."""
    for path, module in plain.named_modules():
        if isinstance(module, torch.jit.ScriptModule):
            continue
        name = f"'{path}'" if path else "the module"
        yield f"the submodules of {name}", module._modules
        if isinstance(module, (nn.ParameterList, nn.ParameterDict)):
            yield f"the parameters of {name}", module._parameters
        if path:  # the hooks of the outermost module run in Python
            yield from ((f"the hooks of {name}", getattr(module, hooks)) for hooks in _HOOKS)


def _are_same(a: list[Any], b: list[Any]) -> bool:
    return len(a) == len(b) and all(map(is_, a, b))


def _assigned_names(scripted: Any) -> set[str]:
    graph = scripted.inlined_graph
    return {node.s("name") for node in graph.findAllNodes("prim::SetAttr")}


class Mirror:
    """Tensors are shared anyway. This follows assignments, as `eval()` and `to()` make them."""

    def __init__(self, plain: nn.Module, scripted: Any) -> None:
        self._slots = list(_slots(plain, scripted._c))
        self._stores = [slot.store for slot in self._slots]
        self._names = [slot.name for slot in self._slots]
        self._seen = list(map(getitem, self._stores, self._names))
        assigned = _assigned_names(scripted) if self._slots else set()
        self._assigned = [i for i, name in enumerate(self._names) if name in assigned]
        self._contents = {
            i: tree_leaves(value)
            for i, value in enumerate(self._seen)
            if isinstance(value, (list, dict))
        }
        """Of the containers, which TorchScript copies."""
        compiled_in = list(_compiled_in(plain))
        self._subjects = [subject for subject, _ in compiled_in]
        self._dicts = [entries for _, entries in compiled_in]
        self._keys = list(map(tuple, self._dicts))

    def update_scripted(self) -> None:
        if (keys := list(map(tuple, self._dicts))) != self._keys:
            subject = self._subjects[list(map(eq, keys, self._keys)).index(False)]
            raise RuntimeError(f"{subject} have changed: call braze.script again")
        for i, contents in self._contents.items():
            if not _are_same(tree_leaves(self._seen[i]), contents):
                self._assign(i, self._seen[i])
        if all(map(is_, map(getitem, self._stores, self._names), self._seen)):
            return
        for i, (store, name, _) in enumerate(self._slots):
            if store[name] is self._seen[i]:
                continue
            if isinstance(self._seen[i], nn.Module):
                raise RuntimeError(f"the submodule '{name}' was replaced: call braze.script again")
            self._assign(i, store[name])

    def _assign(self, i: int, value: Any) -> None:
        _, name, scripted = self._slots[i]
        scripted.setattr(name, value)
        self._note(i, value)

    def _note(self, i: int, value: Any) -> None:
        self._seen[i] = value
        if i in self._contents:
            self._contents[i] = tree_leaves(value)

    def update_plain(self) -> None:
        """Takes over what the scripted `forward` may have assigned."""
        for i in self._assigned:
            store, name, scripted = self._slots[i]
            store[name] = scripted.getattr(name)
            self._note(i, store[name])
