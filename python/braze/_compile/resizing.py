"""Keeps PyTorch's resizing operators whole while AOTAutograd traces.

It would turn them into indexing. That picks other pixels than eager for some scales, and its
gradient is many times slower than the operator's own.
"""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch._C import DispatchKey
from torch._decomp.decompositions import upsample_compute_output_size

_OPERATORS = [
    getattr(torch.ops.aten, name)
    for name in (
        *(f"{kind}{n}d" for kind in ("upsample_nearest", "_upsample_nearest_exact") for n in "123"),
        "upsample_linear1d",
        "upsample_bilinear2d",
        "upsample_bicubic2d",
        "upsample_trilinear3d",
    )
]
_KEYS = DispatchKey.Autograd, DispatchKey.CompositeImplicitAutograd


def _resize(op: Any, take_apart: Callable[..., Any], x: Tensor, size: Any, *rest: Any) -> Any:
    """What `op.vec` does in eager, for symbolic sizes too."""
    *align_corners, scales = rest
    sizes = upsample_compute_output_size(x.shape, size, scales)
    # The operators of the gradients cannot be traced with symbolic sizes.
    if x.requires_grad and not all(isinstance(n, int) for n in (*x.shape, *sizes)):
        return take_apart(x, size, *rest)
    return op.default(x, sizes, *align_corners, *(scales or [None] * len(sizes)))


def _set_kernels(overload: Any, kernels: dict[Any, Any]) -> None:
    overload.py_kernels = kernels
    overload._dispatch_cache.clear()


@contextmanager
def resizing_kept_whole() -> Iterator[None]:
    before = {x: x.py_kernels for op in _OPERATORS for x in (op.default, op.vec)}
    try:
        for op in _OPERATORS:
            kept = {key: kernel for key, kernel in before[op.default].items() if key not in _KEYS}
            _set_kernels(op.default, kept)
            if take_apart := before[op.vec].get(DispatchKey.Autograd):
                resize = functools.partial(_resize, op, take_apart)
                _set_kernels(op.vec, before[op.vec] | dict.fromkeys(_KEYS, resize))
        yield
    finally:
        for overload, kernels in before.items():
            _set_kernels(overload, kernels)
