from torch import Tensor


def memory_order(example: Tensor) -> list[int]:
    """The axes of a dense tensor, from the largest stride to the smallest."""

    def first_value(stride: object) -> int:
        return stride if isinstance(stride, int) else stride.node.hint or 0  # type: ignore[attr-defined]

    return sorted(range(example.dim()), key=lambda axis: -first_value(example.stride(axis)))
