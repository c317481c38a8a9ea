"""Pads the products that stay with cuBLAS to the alignment that its fast kernels need."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true

from braze._compile.views import traced_size

# cuBLAS is several times slower unless each dense axis has a multiple of this many half floats.
_VECTOR = 8
# Below these, the copies cost more than the faster product saves.
_LEAST_TERMS = 2**32
_LEAST_TERMS_PER_ELEMENT = 256


def _missing(length: int | torch.SymInt) -> int:
    return -length % _VECTOR if isinstance(length, int) else 0


def _is_transposed(matrix: Tensor) -> bool:
    return statically_known_true(matrix.stride(0) == 1)


def _padded(matrix: Tensor, rows: int, columns: int) -> Tensor:
    if rows == columns == 0:
        return matrix
    if _is_transposed(matrix):
        return F.pad(matrix.t(), (0, rows, 0, columns)).t()
    return F.pad(matrix, (0, columns, 0, rows))


def _pays_for_copies(a: Tensor, b: Tensor) -> bool:
    m, k, n = map(traced_size, (*a.shape, b.size(1)))
    return bool(m * k * n >= max(_LEAST_TERMS, _LEAST_TERMS_PER_ELEMENT * (m * k + k * n + m * n)))


def aligned_addmm(addend: Tensor | None, a: Tensor, b: Tensor, **factors: Any) -> Any:
    """Pads a large product with zeros. The kernels around it take in the pads and the slice."""
    if a.dtype not in (torch.float16, torch.bfloat16) or not _pays_for_copies(a, b):
        return NotImplemented
    rows = _missing(a.size(0)) if _is_transposed(a) else 0
    depth = _missing(a.size(1)) if _is_transposed(b) or not _is_transposed(a) else 0
    columns = _missing(b.size(1))
    if rows == depth == columns == 0 or (addend is not None and addend.shape != b.shape[1:]):
        return NotImplemented
    operands = _padded(a, rows, depth), _padded(b, depth, columns)
    if addend is None:
        product = torch.mm(*operands)
    else:
        product = torch.addmm(F.pad(addend, (0, columns)), *operands, **factors)
    return product[: a.size(0), : b.size(1)].clone() if rows or columns else product


def aligned_mm(a: Tensor, b: Tensor) -> Any:
    return aligned_addmm(None, a, b)
