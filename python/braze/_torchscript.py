"""Compiles Python to TorchScript."""

import ast
import re
import threading
import warnings
from typing import Any
from unittest import mock

from torch.jit._script import script  # torch.jit lacks it from 2.16 on
from torch.jit.frontend import StmtBuilder

_WRITES_A_LIST = re.compile(r"_(amp_)?(foreach|fused)_\w+_")
_KEEPS_THE_LIST = """
if True:
    written_tensors = list(...)
    ...
    assert len(written_tensors) >= 0
"""

_build_expression = StmtBuilder.build_Expr
_patching = threading.RLock()


def _build_keeping_lists(context: Any, statement: ast.Expr) -> Any:
    """TorchScript drops `_foreach_add_([a, b], 1)` unless something reads that list afterward."""
    call = statement.value
    if not (
        isinstance(call, ast.Call)
        and call.args
        and _WRITES_A_LIST.fullmatch(ast.unparse(call.func).removesuffix(".default").split(".")[-1])
        and ast.unparse(call.args[0]) != "written_tensors"
    ):
        return _build_expression(context, statement)
    block: Any = ast.parse(_KEEPS_THE_LIST).body[0]
    for node in ast.walk(block):
        ast.copy_location(node, statement)
    assignment = block.body[0]
    assignment.value.args[0] = call.args[0]
    call.args[0] = ast.copy_location(ast.Name("written_tensors", ast.Load()), call.args[0])
    block.body[1] = statement
    return StmtBuilder.build_If(context, block)


def to_torchscript(target: Any) -> Any:
    keeping_lists = mock.patch.object(StmtBuilder, "build_Expr", staticmethod(_build_keeping_lists))
    with _patching, keeping_lists, warnings.catch_warnings():
        # That TorchScript is deprecated is nothing that the caller of braze.script can act on.
        warnings.filterwarnings("ignore", ".*torch.jit.script.*")
        return script(target)
