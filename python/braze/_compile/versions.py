"""Keeps AOTAutograd from bumping the version of a batch norm's running statistics.

Eager does not, so a norm may run again while an earlier call's backward pass is pending.
"""

import operator
from typing import Any

import torch
from torch import fx

from braze._compile.schemas import by_name

_RUNNING = "running_mean", "running_var"


def _before_update(value: Any) -> Any:
    """The statistic that a batch norm made `value` from, or None."""
    if getattr(value, "target", None) is not operator.getitem:
        return None
    norm, position = value.args
    schema = getattr(norm.target, "_schema", None)
    if schema is None or "batch_norm" not in schema.name or "functional" not in schema.name:
        return None
    names = dict(enumerate(_RUNNING, len(schema.returns) - len(_RUNNING)))
    given = by_name(schema, norm.args, {})
    return given.get(names.get(position, ""))


def hide_running_statistics(graph: fx.Graph, meta: Any) -> None:
    """`meta` is what AOTAutograd's wrapper will know of the forward graph."""
    inputs = graph.find_nodes(op="placeholder")
    seen = meta.mutated_graph_handled_indices_seen_by_autograd
    if len(inputs) != len(meta.input_info):
        return
    for copy in graph.find_nodes(op="call_function", target=torch.ops.aten.copy_.default):
        target, value = copy.args[:2]
        while (value := _before_update(value)) not in (None, target):
            pass
        if value is target and inputs.index(target) in seen:
            seen.remove(inputs.index(target))
