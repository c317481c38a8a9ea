"""The operators that AOTAutograd takes apart before it chooses what to save for backward."""

from typing import Any

import torch
from torch import Tensor
from torch._decomp import get_decompositions

from braze._compile.convolutions import convolution_backward_without_bias, convolution_without_bias
from braze._compile.products import aligned_addmm, aligned_mm

aten = torch.ops.aten

_MEAN = 1


def _nll_loss_backward(
    gradient: Tensor,
    scores: Tensor,
    target: Tensor,
    weight: Tensor | None,
    reduction: int,
    ignore_index: int,
    total_weight: Tensor,
) -> Any:
    """Takes only the shape of `scores`, which so need not be saved."""
    if weight is not None or scores.dim() != 2:
        return NotImplemented
    each = gradient / total_weight if reduction == _MEAN else gradient
    row = target[:, None]
    chosen = (torch.arange(scores.size(1), device=target.device) == row) & (row != ignore_index)
    return torch.where(chosen, -each.reshape(-1, 1), 0)


DECOMPOSITIONS = {
    aten.nll_loss_backward.default: _nll_loss_backward,
    aten.mm.default: aligned_mm,
    aten.addmm.default: aligned_addmm,
    aten.convolution.default: convolution_without_bias,
    aten.convolution_backward.default: convolution_backward_without_bias,
    # So that a cross entropy saves two numbers for each row, and not its logarithms.
    **get_decompositions([aten._log_softmax, aten._log_softmax_backward_data]),
    # The partitioner never recomputes through this.
    **get_decompositions([aten.detach]),
    # Braze has no translation of these, but has one of their parts.
    **get_decompositions(
        [
            aten._batch_norm_no_update,
            aten._batch_norm_with_update_functional,
            aten.batch_norm_backward,
            aten.binary_cross_entropy_backward,
            aten.cudnn_batch_norm,
            aten.cudnn_batch_norm_backward,
            aten.glu_backward,
            aten.logit_backward,
        ]
    ),
}
