"""Keeps a plain module and the copy that TorchScript makes of it in step."""

from collections.abc import Iterator
from operator import getitem, is_
from typing import Any, NamedTuple

import torch
from torch import nn

# The dicts and sets in which a module keeps its state and hooks.
MODULE_INTERNALS = frozenset(
    name for name, value in vars(nn.Module()).items() if isinstance(value, (dict, set))
)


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

    def update_scripted(self) -> None:
        if all(map(is_, map(getitem, self._stores, self._names), self._seen)):
            return
        for i, (store, name, scripted) in enumerate(self._slots):
            if store[name] is self._seen[i]:
                continue
            if isinstance(self._seen[i], nn.Module):
                raise RuntimeError(f"the submodule '{name}' was replaced: call braze.script again")
            scripted.setattr(name, store[name])
            self._seen[i] = store[name]

    def update_plain(self) -> None:
        """Takes over what the scripted `forward` may have assigned."""
        for i in self._assigned:
            store, name, scripted = self._slots[i]
            store[name] = self._seen[i] = scripted.getattr(name)
