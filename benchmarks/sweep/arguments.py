"""Shapes, layouts and the kinds of argument that the sweep's functions take."""

import math
import random
from dataclasses import dataclass

import torch
from torch import Tensor

from benchmarks.workloads import Make

Shape = tuple[int, ...]


def _length(rng: random.Random, least: int, most: int, step: int = 1) -> int:
    """A multiple of `step`: round half of the time, as in models, and otherwise anything."""
    length = 2 ** rng.uniform(math.log2(least), math.log2(max(least, most)))
    if rng.random() < 0.5:
        unit = 2 ** max(int(math.log2(length)) - 1, 0)
        length = length // unit * unit
    return max(int(length) // step, 1) * step


def rows(rng: random.Random, elements: int) -> Shape:
    columns = _length(rng, 8, min(elements // 2, 65536))
    return max(elements // columns, 2), columns


def even_rows(rng: random.Random, elements: int) -> Shape:
    columns = _length(rng, 32, min(elements // 2, 16384), step=32)
    return max(elements // columns, 2), columns


def boxes(rng: random.Random, elements: int) -> Shape:
    return max(elements // 4, 2), 4


def signals(rng: random.Random, elements: int) -> Shape:
    channels = _length(rng, 4, min(math.isqrt(elements), 1024), step=2)
    steps = _length(rng, 8, min(elements // channels, 48000))
    return max(elements // (channels * steps), 1), channels, steps


def images(rng: random.Random, elements: int) -> Shape:
    channels = _length(rng, 8, min(elements // 16, 1024), step=8)
    side = _length(rng, 4, min(math.isqrt(elements // channels), 256), step=2)
    return max(elements // (channels * side * side), 1), channels, side, side


@dataclass(frozen=True)
class Arguments:
    """Each method gives one kind of argument for activations of one shape, dtype and layout."""

    make: Make
    shape: Shape
    dtype: torch.dtype
    layout: str

    def _random(self, *shape: int) -> Tensor:
        return self.make.const(*shape, dtype=self.dtype)

    def data(self) -> Tensor:
        """Like an activation, but with no gradient."""
        *outer, last = self.shape
        if self.layout == "sliced":
            return self._random(*outer, 2 * last + 1)[..., 1 : last + 1]
        axis = {"contiguous": -1, "transposed": -2, "channels_last": 1}[self.layout]
        return self._random(*self.shape).movedim(axis, -1).contiguous().movedim(-1, axis)

    def activation(self) -> Tensor:
        return self.data().detach().requires_grad_(self.make.train)

    def fraction(self) -> Tensor:
        return self.data().uniform_(0.05, 0.95)

    def mask(self) -> Tensor:
        return self.data() > -0.5

    def codes(self) -> Tensor:
        return (self.data() * 30).to(torch.int8)

    def per_column(self) -> Tensor:
        return self.make.param(self.shape[-1], dtype=self.dtype)

    def per_row(self) -> Tensor:
        return self.make.param(*self.shape[:-1], 1, dtype=self.dtype)

    def per_channel(self) -> Tensor:
        return self.make.param(self.shape[1], dtype=self.dtype)

    def per_plane(self) -> Tensor:
        return self.make.param(*self.shape[:2], 1, 1, dtype=self.dtype)

    def classes(self) -> Tensor:
        """One of axis 1 for each place along the others."""
        return self.make.index(self.shape[1], self.shape[0], *self.shape[2:])
