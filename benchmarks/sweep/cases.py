"""Draws a size, a dtype, a layout and a direction for a function."""

import math
import random

import torch
from torch import Tensor

from benchmarks.sweep.arguments import Arguments
from benchmarks.sweep.functions import FUNCTIONS
from benchmarks.workloads import Make, Workload

DTYPES = {"bf16": torch.bfloat16, "f16": torch.float16, "f32": torch.float32}
LAYOUTS = ("contiguous", "contiguous", "transposed", "sliced")
FULL_SIZE = (Arguments.activation, Arguments.data, Arguments.fraction, Arguments.codes)


def draw(seed: int, position: int, least_bytes: float, most_bytes: float) -> Workload:
    """The functions take turns. The bytes are those of the inputs, even on a logarithmic scale."""
    function = FUNCTIONS[position % len(FUNCTIONS)]
    rng = random.Random(f"{seed} {position}")
    dtype = rng.choice(list(DTYPES))
    size = math.exp(rng.uniform(math.log(least_bytes), math.log(most_bytes)))
    tensors = sum(argument in FULL_SIZE for argument in function.arguments)
    shape = function.shape(rng, max(int(size / tensors / DTYPES[dtype].itemsize), 64))
    layout = rng.choice(LAYOUTS + ("channels_last",) * 2 * (len(shape) > 2))
    train = function.differentiable and rng.random() < 0.4

    def arguments(make: Make) -> tuple[Tensor, ...]:
        return tuple(
            kind(Arguments(make, shape, DTYPES[dtype], layout)) for kind in function.arguments
        )

    sizes = "x".join(map(str, shape))
    name = f"{'train_' * train}{function.fn.__name__} {dtype} {sizes} {layout}"
    return Workload(name, function.family, function.fn, arguments, train)
