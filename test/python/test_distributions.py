"""Braze's random numbers are not eager's, so they are tested by distribution."""

import math

import pytest
import torch
import torch.nn.functional as F

import braze
from checks import fusing
from judging import FLOATS, short

COUNT = 60_000
# A right generator strays this many standard deviations once in 10^6 times; the seed is fixed.
DEVIATIONS = 5


def draws(x):
    return torch.rand_like(x), torch.rand_like(x), torch.randn_like(x)


def dropped(x, p: float):
    return F.dropout(x, p), x.clone().bernoulli_(p)


def assert_share(hits, probability, slack=0.0):
    deviation = math.sqrt(probability * (1 - probability) / hits.numel())
    assert abs(hits.double().mean().item() - probability) < DEVIATIONS * deviation + slack


@pytest.mark.parametrize("dtype", FLOATS, ids=short)
def test_uniform_and_normal_numbers(dtype, device):
    with fusing():
        first, second, normal = braze.script(draws)(torch.empty(COUNT, dtype=dtype, device=device))
    rounding = torch.finfo(dtype).eps
    assert first.dtype == normal.dtype == dtype
    assert first.min() >= 0 and first.max() < 1
    for bound in (0.0625, 0.25, 0.5, 0.875):
        assert_share(first < bound, bound, rounding)
    for bound in (-2, -0.5, 0, 1):
        assert_share(normal < bound, (1 + math.erf(bound / math.sqrt(2))) / 2, rounding)
    for other in (second, first.roll(1), first.roll(4)):
        assert_share((first < 0.5) & (other < 0.5), 0.25, rounding)


@pytest.mark.parametrize("p", [0.1, 0.5, 0.9])
def test_dropout_and_coin_flips(p, device):
    with fusing():
        kept, flips = braze.script(dropped)(torch.ones(COUNT, device=device), p)
    assert_share(kept == 0, p)
    torch.testing.assert_close(kept.unique().cpu(), torch.tensor([0, 1 / (1 - p)]))
    assert_share(flips == 1, p)


def test_channel_dropout_drops_whole_planes(device):
    def dropped_planes(x):
        return F.dropout2d(x, 0.25)

    with fusing():
        y = braze.script(dropped_planes)(torch.ones(100, 100, 2, 3, device=device))
    assert torch.equal(y, y[..., :1, :1].expand_as(y))
    assert_share(y[..., 0, 0] == 0, 0.25)
    torch.testing.assert_close(y.max().item(), 4 / 3)


@pytest.mark.parametrize("shape", [(7, 9), (3, 4100), (2, 70_001), (5000, 6)])
@pytest.mark.parametrize("axis", [0, 1])
def test_both_passes_use_one_mask_whatever_their_schedules(shape, axis, device):
    def dropped_sum(x, axis: int):
        y = F.dropout(x, 0.5)
        return y, y.sum(axis)

    x = torch.ones(shape, device=device, requires_grad=True)
    with fusing():
        y, total = braze.script(dropped_sum)(x, axis)
        [gradient] = torch.autograd.grad(total, x, torch.ones_like(total))
    assert 0 < y.count_nonzero() < y.numel()
    assert torch.equal(gradient, y) and torch.equal(total, y.sum(axis))
