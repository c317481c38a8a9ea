"""Entropies, divergences and pooling take short cuts, and lose no digits by them."""

import math

import pytest
import torch
import torch.nn.functional as F

import braze
from checks import agree, fusing, rand


def by_logarithms(x, y):
    p, q = F.log_softmax(x, -1), F.log_softmax(y, -1)
    return (p.exp() * (p - q)).sum(-1)


def by_kl_div(x, y):
    return F.kl_div(F.log_softmax(y / 2, -1), F.softmax(x / 2, -1), reduction="none").sum(-1)


def batch_mean(x, y):
    return F.kl_div(F.log_softmax(y, -1), F.log_softmax(x, -1), None, None, "batchmean", True)


def entropy(x, y):
    return -(F.softmax(x, -1) * F.log_softmax(x, -1)).sum(-1)


def pooled(x, y):
    return (F.softmax(x, -1) * y).sum(-1)


def pooled_down(x, y):
    return (F.softmax(x.t(), 0) * y.t()).mean(0)


each_function = pytest.mark.parametrize(
    "fn", [by_logarithms, by_kl_div, batch_mean, entropy, pooled, pooled_down]
)


@each_function
@pytest.mark.parametrize(("length", "spread", "offset"), [(8192, 1, 0), (20_011, 8, 1000)])
def test_one_pass_is_as_exact_as_eager(fn, length, spread, offset, device):
    x = rand(device, 16, length) * spread + offset
    y = x - offset + rand(device, 16, length, seed=1) / spread
    with fusing():
        kernels = braze.explain(fn, x, y, timed=False).kernels
        got = braze.script(fn)(x, y)
    assert sum(kernel.bytes_moved >= x.nbytes for kernel in kernels) == 1
    assert any("double" in kernel.source for kernel in kernels), "the sums are joined in float64"
    exact = fn(x.double(), y.double())
    assert torch.dist(got, exact) <= max(1.5 * torch.dist(fn(x, y), exact), 1e-6 * exact.norm())


@each_function
@pytest.mark.parametrize("length", [6000, 9000])
def test_masks_and_infinities(fn, length, device):
    x, y = rand(device, 12, length), rand(device, 12, length, seed=1)
    for row, mask in enumerate([-1e9, torch.finfo(x.dtype).min, -math.inf]):
        x[row, 100:5000] = mask
        x[row + 3, 100:5000] = y[row + 3, 1000:4000:3] = mask
    y[6, 7], x[7, 7], y[8, 7], x[9, 7], x[10] = -math.inf, math.inf, math.inf, math.nan, -math.inf
    with fusing():
        agree(braze.script(fn), fn, lambda: (x, y))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_gradients(dtype, device):
    def args():
        return [rand(device, 3, 8200, dtype=dtype, seed=i, grad=True) for i in range(2)]

    with fusing():
        agree(braze.script(by_logarithms), by_logarithms, args)


def test_a_difference_of_large_values_is_taken_term_by_term(device):
    def shortfall(x, y):
        return (F.softmax(x, -1) * (y - y.amax(-1, keepdim=True))).sum(-1)

    x, y = rand(device, 4, 9000), rand(device, 4, 9000, seed=1) + 1e5
    with fusing():
        agree(braze.script(shortfall), shortfall, lambda: (x, y))


def load_by_column(x, y):
    return F.softmax(x, -1).mean(0)


@pytest.mark.parametrize("fn", [by_logarithms, entropy, pooled, load_by_column])
@pytest.mark.parametrize("spread", [1, 8])
def test_quick_weights_of_short_rows_are_as_exact_as_eager(fn, spread, device):
    x, y = rand(device, 64, 300) * spread, rand(device, 64, 300, seed=1)
    with fusing():
        sources = [kernel.source for kernel in braze.explain(fn, x, y, timed=False).kernels]
        got = braze.script(fn)(x, y)
    assert any("= quickExp(" in source for source in sources)
    assert not any("= exp(" in source for source in sources)
    exact = fn(x.double(), y.double())
    assert torch.dist(got, exact) <= max(1.5 * torch.dist(fn(x, y), exact), 1e-6 * exact.norm())


def test_probabilities_that_are_more_than_weights_keep_their_tiny_values(device):
    def with_logarithm(x):
        p = F.softmax(x, -1)
        return (p * x).sum(-1), p.log()

    x = rand(device, 4, 300)
    x[:, 7] = -90
    with fusing():
        assert braze.script(with_logarithm)(x)[1].isfinite().all()
