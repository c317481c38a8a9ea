"""Under torch.compile, a write to a part of a large tensor touches only that part."""

import pytest
import torch
import torch.nn.functional as F

import braze
from checks import agree, compile_afresh, fusing, rand, replay


def by_slice(cache, x, position):
    cache[:, :, 3:4] = x * 2
    return cache[:, :, :5].sum(2)


def by_nested_views(cache, x, position):
    cache[1, :3, 5] = x[0, :3, 0].exp()
    cache[:1, :, 4:5].add_(x[:1])
    return cache[:, :, :8] * 2


def by_index(cache, x, position):
    cache.index_copy_(2, position, x.sin())
    cache[1][:, position + 1] = x[0]
    return cache[:, :, :8] * 2


def old_value_is_read_later(cache, x, position):
    new = cache.index_copy(2, position, x)
    change = (new - cache)[:, :, :8]
    cache.copy_(new)
    return change


def new_value_is_returned(cache, x, position):
    new = cache.index_copy(2, position, x)
    cache.copy_(new)
    return new


def source_is_in_the_cache(cache, x, position):
    cache.copy_(cache.slice_scatter(cache[:, :, :4], 2, 1, 5))
    return x + 1


def arguments(device):
    return rand(device, 2, 4, 256, 64), rand(device, 2, 4, 1, 64), torch.tensor([3], device=device)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("fn", [by_slice, by_nested_views, by_index])
def test_no_step_goes_over_the_whole_cache(fn, dynamic, device):
    compiled, args = compile_afresh(fn, dynamic=dynamic), arguments(device)
    agree(compiled, fn, lambda: arguments(device), calls=2)
    report = braze.explain(compiled, *args, timed=False)
    assert report.kernels and all(op.operator.endswith("_") for op in report.unfused)
    assert all("slice_scatter" not in op for kernel in report.kernels for op in kernel.operators)
    assert args[0]._version > 0


@pytest.mark.parametrize(
    "fn", [old_value_is_read_later, new_value_is_returned, source_is_in_the_cache]
)
def test_a_copy_stays_where_it_is_needed(fn, device):
    agree(compile_afresh(fn), fn, lambda: arguments(device), calls=2)


@pytest.fixture
def small_tensors_are_donated():
    before = torch.ops.braze.set_least_donated_bytes(1024)
    yield
    torch.ops.braze.set_least_donated_bytes(before)


@pytest.mark.parametrize("mode", ["off", "always"])
def test_a_gradient_takes_the_memory_of_logits_that_nothing_else_holds(
    mode, device, small_tensors_are_donated
):
    def loss(x, w, target):
        return F.cross_entropy((x @ w).flatten(0, 1), target)

    x, w = rand(device, 2, 8, 8, grad=True), rand(device, 8, 96, grad=True)
    target, compiled = torch.arange(16, device=device), compile_afresh(loss)
    want = torch.autograd.grad(loss(x, w, target), (x, w))
    for retain_graph in (False, False, False, True, False):
        with replay(mode), fusing():
            result = compiled(x, w, target)
            for _ in range(1 + retain_graph):
                torch.testing.assert_close(
                    torch.autograd.grad(result, (x, w), retain_graph=retain_graph), want
                )
    kernels = braze.explain(compiled, x, w, target, timed=False, backward=True).kernels
    assert any("out0" not in kernel.source for kernel in kernels)


def test_a_result_takes_the_memory_of_a_dead_intermediate_but_of_no_argument(
    device, small_tensors_are_donated
):
    def chain(x):
        return (x * 2).sort()[0].sin()

    x, fused = rand(device, 16, 64), braze.script(chain)
    agree(fused, chain, lambda: [rand(device, 16, 64)], calls=3)
    first, last = braze.explain(fused, x, timed=False).kernels
    assert "out0" in first.source and "out0" not in last.source
