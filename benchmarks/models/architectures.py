"""The models that neither transformers nor timm has."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def _convolutions(inputs: int, outputs: int) -> nn.Module:
    layers: list[nn.Module] = []
    for channels in (inputs, outputs):
        layers += nn.Conv2d(channels, outputs, 3, padding=1), nn.GroupNorm(8, outputs), nn.SiLU()
    return nn.Sequential(*layers)


def _perceptron(*widths: int) -> nn.Module:
    layers = [x for pair in pairwise(widths) for x in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


class UNet(nn.Module):
    def __init__(self, widths: tuple[int, ...] = (32, 64, 128, 256), num_classes: int = 21) -> None:
        super().__init__()
        self.num_classes = num_classes
        self.down = nn.ModuleList(_convolutions(a, b) for a, b in pairwise((3, *widths)))
        self.up = nn.ModuleList(_convolutions(a + b, b) for a, b in pairwise(widths[::-1]))
        self.head = nn.Conv2d(widths[0], num_classes, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for block in self.down:
            x = block(F.max_pool2d(x, 2) if skips else x)
            skips.append(x)
        for block, skip in zip(self.up, skips[-2::-1], strict=True):
            x = block(torch.cat([F.interpolate(x, scale_factor=2.0, mode="bilinear"), skip], 1))
        return self.head(x)


class MessagePassing(nn.Module):
    def __init__(self, width: int = 128, layers: int = 6, num_classes: int = 16) -> None:
        super().__init__()
        self.width, self.num_classes = width, num_classes
        self.messages = nn.ModuleList(_perceptron(2 * width, width, width) for _ in range(layers))
        self.updates = nn.ModuleList(_perceptron(2 * width, width, width) for _ in range(layers))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(layers))
        self.head = nn.Linear(width, num_classes)

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        source, target = edges[0], edges[1]
        for message, update, norm in zip(self.messages, self.updates, self.norms, strict=True):
            sent = message(torch.cat([x[source], x[target]], 1))
            received = torch.zeros_like(x).index_add(0, target, sent.to(x.dtype))
            x = norm(x + update(torch.cat([x, received], 1)))
        return self.head(x)


class Recommender(nn.Module):
    def __init__(self, tables: int = 16, rows: int = 100_000, width: int = 64) -> None:
        super().__init__()
        self.bags = nn.ModuleList(nn.EmbeddingBag(rows, width) for _ in range(tables))
        self.bottom = _perceptron(13, 8 * width, 4 * width, width)
        self.top = _perceptron(width + (tables + 1) ** 2, 8 * width, 4 * width, 2)

    def forward(self, dense: Tensor, sparse: Tensor) -> Tensor:
        x = self.bottom(dense)
        features = torch.stack([x, *(bag(sparse[i]).to(x) for i, bag in enumerate(self.bags))], 1)
        return self.top(torch.cat([x, (features @ features.mT).flatten(1)], 1))
