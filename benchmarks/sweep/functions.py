"""Pieces of real models, as their authors write them."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.sweep.arguments import Arguments as A
from benchmarks.sweep.arguments import Shape, boxes, even_rows, images, rows, signals


@dataclass(frozen=True)
class Function:
    fn: Callable[..., Any]
    family: str
    shape: Callable[[random.Random, int], Shape]
    arguments: tuple[Callable[[A], Tensor], ...]

    @property
    def differentiable(self) -> bool:
        return A.activation in self.arguments


FUNCTIONS: list[Function] = []


def takes(family: str, shape: Any, *arguments: Callable[[A], Tensor]) -> Callable[[Any], Any]:
    def register(fn: Any) -> Any:
        FUNCTIONS.append(Function(fn, family, shape, arguments))
        return fn

    return register


@takes("optimizer", rows, A.data, A.data, A.data)
def sgd_momentum(p: Tensor, g: Tensor, m: Tensor) -> tuple[Tensor, Tensor]:
    m = 0.9 * m + g + 1e-4 * p
    return p - 0.1 * m, m


@takes("optimizer", rows, A.data, A.data, A.data, A.fraction)
def adamw(p: Tensor, g: Tensor, m: Tensor, v: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    m = torch.lerp(m, g, 0.1)
    v = 0.99 * v + 0.01 * g * g
    return p * 0.99 - 0.01 * m / (v.sqrt() + 1e-8), m, v


@takes("optimizer", rows, A.data, A.data, A.fraction)
def rmsprop(p: Tensor, g: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
    v = torch.addcmul(v * 0.99, g, g, value=0.01)
    return torch.addcdiv(p, g, v.sqrt() + 1e-8, value=-0.01), v


@takes("optimizer", rows, A.data, A.data)
def lars(p: Tensor, g: Tensor) -> Tensor:
    trust = p.float().norm() / (g.float().norm() + 1e-6)
    return p - 0.1 * trust.to(p.dtype) * g


@takes("optimizer", rows, A.data, A.data)
def adafactor(p: Tensor, g: Tensor) -> Tensor:
    square = g.float() * g.float() + 1e-30
    row, column = square.mean(1, keepdim=True), square.mean(0, keepdim=True)
    return p - (0.01 * g * torch.rsqrt(row * column / row.mean())).to(p.dtype)


@takes("optimizer", rows, A.data)
def clip_by_norm(g: Tensor) -> Tensor:
    return g * (1.0 / (g.float().pow(2).sum().sqrt() + 1e-6)).clamp(max=1.0).to(g.dtype)


@takes("loss", rows, A.activation, A.data)
def huber(x: Tensor, y: Tensor) -> Tensor:
    return F.smooth_l1_loss(x.float(), y.float())


@takes("loss", rows, A.activation, A.fraction)
def binary_cross_entropy(x: Tensor, y: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(x.float(), y.float())


@takes("loss", rows, A.activation, A.fraction)
def focal(x: Tensor, y: Tensor) -> Tensor:
    p = torch.sigmoid(x)
    miss = 1 - (p * y + (1 - p) * (1 - y))
    return ((F.softplus(x) - x * y) * miss.pow(2)).float().mean()


@takes("loss", rows, A.activation, A.classes)
def smoothed_cross_entropy(x: Tensor, target: Tensor) -> Tensor:
    return F.cross_entropy(x.float(), target, label_smoothing=0.1)


@takes("loss", rows, A.activation, A.data)
def distillation(student: Tensor, teacher: Tensor) -> Tensor:
    p, q = F.log_softmax(teacher.float() / 2, -1), F.log_softmax(student.float() / 2, -1)
    return (p.exp() * (p - q)).sum(-1).mean()


@takes("loss", rows, A.activation)
def z_loss(x: Tensor) -> Tensor:
    return torch.logsumexp(x.float(), -1).pow(2).mean()


@takes("loss", rows, A.activation, A.activation, A.activation)
def triplet(anchor: Tensor, near: Tensor, far: Tensor) -> Tensor:
    gap = (anchor - near).pow(2).mean(-1) - (anchor - far).pow(2).mean(-1)
    return F.softplus(gap + 0.2).mean()


@takes("loss", images, A.activation, A.fraction)
def dice(x: Tensor, y: Tensor) -> Tensor:
    p = torch.sigmoid(x.float())
    return (1 - 2 * (p * y).sum([2, 3]) / ((p + y).sum([2, 3]) + 1)).mean()


@takes("loss", images, A.activation, A.classes)
def pixel_cross_entropy(x: Tensor, target: Tensor) -> Tensor:
    return F.cross_entropy(x.float(), target)


@takes("loss", rows, A.activation, A.activation)
def gaussian_divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    return -0.5 * (1 + log_variance - mean * mean - log_variance.exp()).float().sum(-1)


@takes("pooling", images, A.activation)
def global_average(x: Tensor) -> Tensor:
    return F.hardswish(x).mean([2, 3])


@takes("pooling", images, A.activation)
def generalised_mean(x: Tensor) -> Tensor:
    return x.float().clamp(min=1e-3).pow(3).mean([2, 3]).pow(1 / 3)


@takes("pooling", images, A.activation)
def average_2x2(x: Tensor) -> Tensor:
    n, c, h, w = x.shape
    return F.silu(x).reshape(n, c, h // 2, 2, w // 2, 2).mean([3, 5])


@takes("pooling", signals, A.activation, A.mask)
def masked_mean(x: Tensor, keep: Tensor) -> Tensor:
    return (x.float() * keep).sum(1) / keep.sum(1).clamp(min=1)


@takes("pooling", signals, A.activation, A.activation)
def attentive_statistics(x: Tensor, score: Tensor) -> tuple[Tensor, Tensor]:
    weight = torch.softmax(score, -1)
    mean = (weight * x).sum(-1)
    return mean, (weight * (x - mean[:, :, None]).pow(2)).sum(-1).sqrt()


@takes("norm", rows, A.activation)
def unit_length(x: Tensor) -> Tensor:
    return x / x.pow(2).sum(-1, keepdim=True).sqrt().clamp(min=1e-6)


@takes("norm", rows, A.activation, A.activation, A.per_column)
def offset_rms_norm(x: Tensor, r: Tensor, w: Tensor) -> tuple[Tensor, Tensor]:
    h = (x + r).float()
    h = h * torch.rsqrt((h * h).mean(-1, keepdim=True) + 1e-6)
    return (h * (1 + w.float())).to(x.dtype), x + r


@takes("norm", rows, A.activation, A.per_column, A.per_column)
def modulated_layer_norm(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return F.layer_norm(x, [x.size(-1)]) * (1 + scale) + shift


@takes("norm", rows, A.activation, A.per_row)
def weight_norm(v: Tensor, g: Tensor) -> Tensor:
    return g * v * torch.rsqrt((v * v).sum(1, keepdim=True))


@takes("norm", rows, A.activation)
def standardise_columns(x: Tensor) -> Tensor:
    return (x - x.mean(0)) / (x.std(0) + 1e-3)


@takes("norm", images, A.activation, A.per_plane, A.per_plane)
def adaptive_instance_norm(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    variance, mean = torch.var_mean(x, [2, 3], keepdim=True)
    return (x - mean) * torch.rsqrt(variance + 1e-5) * scale + shift


@takes("norm", images, A.activation)
def pixel_norm(x: Tensor) -> Tensor:
    return x * torch.rsqrt((x * x).mean(1, keepdim=True) + 1e-4)


@takes("norm", images, A.activation, A.per_channel)
def response_norm(x: Tensor, gain: Tensor) -> Tensor:
    size = x.float().pow(2).sum([2, 3], keepdim=True).sqrt()
    share = (size / (size.mean(1, keepdim=True) + 1e-6)).to(x.dtype)
    return gain[:, None, None] * (x * share) + x


@takes("norm", images, A.activation, A.activation, A.per_channel, A.per_channel)
def residual_batch_norm(x: Tensor, r: Tensor, w: Tensor, b: Tensor) -> Tensor:
    return F.silu(F.batch_norm(x, None, None, w, b, training=True) + r)


@takes("quantisation", rows, A.codes, A.per_row, A.per_column)
def dequantise(codes: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
    return (codes.to(scale.dtype) - zero) * scale


@takes("quantisation", rows, A.data)
def quantise_rows(x: Tensor) -> tuple[Tensor, Tensor]:
    scale = x.abs().amax(-1, keepdim=True).float() / 127
    return (x / scale).round().clamp(-127, 127).to(torch.int8), scale


@takes("quantisation", even_rows, A.data)
def scale_blocks(x: Tensor) -> tuple[Tensor, Tensor]:
    blocks = x.float().reshape(x.size(0), -1, 32)
    scale = blocks.abs().amax(-1, keepdim=True) / 6
    return (blocks / scale).to(x.dtype).flatten(1), scale


@takes("quantisation", rows, A.data)
def fake_quantise(x: Tensor) -> Tensor:
    return ((x * 16).round().clamp(-128, 127) / 16 - x) * 0.5 + x


@takes("quantisation", images, A.data)
def observe_range(x: Tensor) -> tuple[Tensor, Tensor]:
    return x.amin([0, 2, 3]) * 1.1, x.amax([0, 2, 3]) * 1.1


@takes("vision", images, A.activation, A.per_plane, A.activation)
def excite(x: Tensor, gate: Tensor, r: Tensor) -> Tensor:
    return F.silu(x * torch.sigmoid(gate) + r)


@takes("vision", images, A.activation)
def space_to_depth(x: Tensor) -> Tensor:
    parts = [x[:, :, ::2, ::2], x[:, :, 1::2, ::2], x[:, :, ::2, 1::2], x[:, :, 1::2, 1::2]]
    return torch.cat(parts, 1) * 0.5


@takes("vision", images, A.activation)
def shuffle_channels(x: Tensor) -> Tensor:
    n, c, h, w = x.shape
    return F.mish(x).reshape(n, 4, c // 4, h, w).transpose(1, 2).reshape(n, c, h, w)


@takes("vision", images, A.activation, A.activation)
def shift_windows(x: Tensor, r: Tensor) -> Tensor:
    return torch.roll(x, [2, 2], [2, 3]) + r


@takes("vision", images, A.activation)
def total_variation(x: Tensor) -> Tensor:
    down, across = x[:, :, 1:] - x[:, :, :-1], x[:, :, :, 1:] - x[:, :, :, :-1]
    return down.float().abs().mean() + across.float().abs().mean()


@takes("vision", boxes, A.activation, A.fraction)
def decode_boxes(delta: Tensor, anchor: Tensor) -> Tensor:
    centre = anchor[:, :2] + delta[:, :2] * anchor[:, 2:]
    half = 0.5 * anchor[:, 2:] * delta[:, 2:].clamp(max=4.0).exp()
    return torch.cat([centre - half, centre + half], 1)


@takes("audio", signals, A.activation, A.per_channel)
def snake(x: Tensor, alpha: Tensor) -> Tensor:
    a = alpha.exp()[:, None]
    return x + torch.sin(a * x).pow(2) / (a + 1e-4)


@takes("audio", signals, A.activation, A.activation)
def gated_tanh(x: Tensor, condition: Tensor) -> Tensor:
    value, gate = (x + condition).chunk(2, 1)
    return torch.tanh(value) * torch.sigmoid(gate)


@takes("audio", signals, A.data, A.data)
def log_spectrum(real: Tensor, imaginary: Tensor) -> Tensor:
    level = torch.log10((real * real + imaginary * imaginary).clamp(min=1e-4))
    return (torch.maximum(level, level.amax([1, 2], keepdim=True) - 3) + 4) / 4


@takes("audio", signals, A.activation)
def pre_emphasis(x: Tensor) -> Tensor:
    return x - 0.97 * F.pad(x[:, :, :-1], [1, 0])


@takes("audio", signals, A.data)
def mu_law(x: Tensor) -> Tensor:
    return torch.sign(x) * torch.log1p(255 * x.abs()) / 5.545


@takes("language", even_rows, A.activation, A.per_column)
def geglu(x: Tensor, b: Tensor) -> Tensor:
    gate, value = (x + b).chunk(2, -1)
    return F.gelu(gate) * value


@takes("language", rows, A.activation, A.mask)
def capped_softmax(x: Tensor, keep: Tensor) -> Tensor:
    return torch.softmax((30 * torch.tanh(x / 30)).masked_fill(~keep, -1e4), -1)


@takes("language", rows, A.activation, A.classes)
def token_log_probability(x: Tensor, token: Tensor) -> Tensor:
    return F.log_softmax(x.float() / 0.7, -1).gather(1, token[:, None])


@takes("reduction", rows, A.activation, A.activation)
def cosine_similarity(x: Tensor, y: Tensor) -> Tensor:
    x, y = x.float(), y.float()
    return (x * y).sum(-1) * torch.rsqrt((x * x).sum(-1) * (y * y).sum(-1))


@takes("reduction", rows, A.data, A.classes)
def accuracy(x: Tensor, target: Tensor) -> Tensor:
    return (x.argmax(-1) == target).float().mean()


@takes("reduction", rows, A.activation)
def expert_load(x: Tensor) -> Tensor:
    return torch.softmax(x.float(), -1).mean(0).pow(2).sum()


@takes("reduction", rows, A.fraction)
def cumulative_share(x: Tensor) -> Tensor:
    return x.float().cumsum(-1) / x.float().sum(-1, keepdim=True)


@takes("language", even_rows, A.activation, A.per_column)
def rotate_pairs(x: Tensor, angle: Tensor) -> Tensor:
    even, odd, cos, sin = x[:, ::2], x[:, 1::2], angle[::2].cos(), angle[::2].sin()
    return torch.stack([even * cos - odd * sin, even * sin + odd * cos], -1).flatten(1)


@takes("language", even_rows, A.activation)
def interleaved_gate(x: Tensor) -> Tensor:
    gate, value = x[:, ::2].clamp(max=7.0), x[:, 1::2].clamp(-7.0, 7.0)
    return (value + 1) * gate * torch.sigmoid(1.702 * gate)


@takes("language", rows, A.activation)
def entropy(x: Tensor) -> Tensor:
    logarithms = F.log_softmax(x.float(), -1)
    return -(logarithms.exp() * logarithms).sum(-1)


@takes("quantisation", even_rows, A.data)
def quantise_to_float8(x: Tensor) -> tuple[Tensor, Tensor]:
    scale = x.abs().amax(-1, keepdim=True).float().clamp(min=1e-4) / 448
    return (x / scale).clamp(-448, 448).to(torch.float8_e4m3fn), scale


@takes("quantisation", rows, A.codes, A.per_row)
def unpack_nibbles(codes: Tensor, scale: Tensor) -> Tensor:
    return torch.stack([codes & 15, codes >> 4], -1).flatten(1).to(scale.dtype) * scale


@takes("norm", images, A.activation, A.per_plane, A.per_plane)
def modulate_by_sample(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    tokens = x.flatten(2).transpose(1, 2)
    normal = F.layer_norm(tokens, [x.size(1)])
    return normal * (1 + scale.flatten(1)[:, None]) + shift.flatten(1)[:, None]
