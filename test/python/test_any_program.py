"""The torch.compile backend takes every node, and fuses all around those that it does not know."""

import logging

import pytest
import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import Tensor
from torch._higher_order_ops import map as map_rows
from torch._higher_order_ops import scan, while_loop
from torch.autograd import forward_ad
from torch.nn.attention.flex_attention import flex_attention
from torch.utils.checkpoint import checkpoint

import braze
from checks import agree, compile_afresh, counting, fusing, rand


def unfused(compiled, *args, **settings):
    return [op.operator for op in braze.explain(compiled, *args, timed=False, **settings).unfused]


@pytest.mark.parametrize("grad", [False, True])
def test_the_branches_of_a_condition_are_fused(grad, device):
    def fn(x):
        return torch.cond(x.sum() > 0, lambda x: x.sin() * 2, lambda x: x.cos() + 1, (x,)).tanh()

    compiled = compile_afresh(fn, fullgraph=True)
    for sign in (1, -1):
        with fusing():
            agree(compiled, fn, lambda s=sign: ((rand(device, 8).abs() * s).requires_grad_(grad),))
    assert unfused(compiled, rand(device, 8, grad=grad)) == ["cond"]


def test_the_body_of_a_loop_is_fused(device):
    def fn(i, x):
        return while_loop(lambda i, x: i < 3, lambda i, x: (i + 1, x.sin() * 2), (i, x * 3))[1] + 1

    def args():
        return torch.tensor(0, device=device), rand(device, 8)

    compiled = compile_afresh(fn, fullgraph=True)
    torch.testing.assert_close(
        compiled(*args()), (((args()[1] * 3).sin() * 2).sin() * 2).sin() * 2 + 1
    )
    assert set(unfused(compiled, *args())) <= {"while_loop", "aten::lt", "aten::add"}


def test_scan_and_map(device):
    def fn(x):
        total, sums = scan(lambda c, row: (c + row, (c + row).sin()), torch.zeros_like(x[0]), x)
        return total * 2, map_rows(lambda row: row.softmax(0), sums)

    x = rand(device, 3, 8)
    with fusing():
        got = compile_afresh(fn, fullgraph=True)(x)
    torch.testing.assert_close(got, (x.sum(0) * 2, x.cumsum(0).sin().softmax(1)))


def test_a_nested_region_is_compiled_once(device):
    @torch.compiler.nested_compile_region
    def layer(x, w):
        return F.layer_norm(x * w, [8]).tanh()

    def fn(x, w):
        return layer(layer(layer(x, w), w), w)

    compiled = compile_afresh(fn, fullgraph=True)
    with torch.no_grad(), counting() as counts, fusing(launches=3):
        agree(compiled, fn, lambda: (rand(device, 4, 8), rand(device, 8)))
    assert counts["programs"] == 1
    with fusing():
        agree(compiled, fn, lambda: (rand(device, 4, 8, grad=True), rand(device, 8, grad=True)))


addresses = []


@torch.library.custom_op("braze_test::accumulate", mutates_args=["total"])
def accumulate(total: Tensor, x: Tensor) -> Tensor:
    addresses.append(total.data_ptr())
    return total.add_(x).sum()


accumulate.register_fake(lambda total, x: total.new_empty([]))


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_custom_operator_writes_in_place(dynamic, device):
    def fn(total, x):
        first = accumulate(total, x.sin())
        return (first + accumulate(total[1:], x[1:] * 2)) * total

    compiled = compile_afresh(fn, dynamic=dynamic, fullgraph=True)
    with fusing():
        agree(compiled, fn, lambda: (rand(device, 4, 8), rand(device, 4, 8, seed=1)))
    total = rand(device, 4, 8)
    addresses.clear()
    assert unfused(compiled, total, total + 1) == ["braze_test::accumulate"] * 2
    assert addresses == [total.data_ptr(), total[1:].data_ptr()]


def test_a_value_that_is_read_later_is_not_overwritten(device):
    def fn(x, y):
        first, second = torch.zeros_like(x), torch.zeros_like(x)
        accumulate(first, x.detach())
        accumulate(second, y)
        return first * x, second

    with fusing():
        agree(
            compile_afresh(fn, fullgraph=True),
            fn,
            lambda: (rand(device, 8, grad=True), rand(device, 8, seed=1)),
        )


@triton.jit
def add_one(x, n: tl.constexpr):
    at = x + tl.arange(0, n)
    tl.store(at, tl.load(at) + 1)


@pytest.mark.gpu
def test_a_triton_kernel_writes_in_place():
    def fn(x):
        y = x.sin()
        add_one[(1,)](y, 64)
        add_one[(1,)](x, 64)
        return x * y

    compiled = compile_afresh(fn, fullgraph=True)
    with fusing(launches=2):
        agree(compiled, fn, lambda: (rand("cuda", 64),))
    assert unfused(compiled, rand("cuda", 64)) == ["triton_kernel_wrapper_mutation"] * 2


def test_flex_attention_is_one_step(device):
    def fn(q):
        return flex_attention(q * 2, q, q, lambda score, b, h, i, j: score + (i - j) * 0.01).relu()

    grad = device == "cuda"  # PyTorch has no backward pass of it for a CPU
    compiled = compile_afresh(fn, fullgraph=True)
    with fusing():
        agree(compiled, fn, lambda: (rand(device, 1, 2, 128, 16, grad=grad),))
    assert "flex_attention" in unfused(compiled, rand(device, 1, 2, 128, 16, grad=grad))


def test_checkpointed_dropout_is_fused_in_both_passes(device):
    def fn(x):
        return checkpoint(lambda x: F.dropout(x.exp(), 0.5) * x, x, use_reentrant=False)

    compiled, x = (
        compile_afresh(fn, fullgraph=True),
        torch.ones(256, device=device, requires_grad=True),
    )
    with fusing():
        results = compiled(x), compiled(x)
        for result in results:
            torch.testing.assert_close(torch.autograd.grad(result.sum(), x)[0], 2 * result)
    assert not torch.equal(*results)
    assert unfused(compiled, x, backward=True) == []


SIZE_FORMULAS = [
    lambda n, m: n * m - 7 // n + m % 3,
    lambda n, m: torch.sym_sum([n, m, 1]),
    lambda n, m: round(n / 3) + abs(3 - m) + (n & 6) + (m >> 1) + n**2,
    lambda n, m: max(n, m) * min(n, 5) + int(m * 0.7),
    lambda n, m: (n * 2**61 + m) * 3 % 1000003,
    lambda n, m: -(2**62) * n // (2**61 * m),
]


@pytest.mark.parametrize("formula", SIZE_FORMULAS)
def test_arithmetic_on_sizes_is_pythons(formula, device):
    def fn(x, y):
        return x.cumsum(0) + formula(x.size(0), y.size(0)), formula(y.size(0), x.size(0))

    compiled = compile_afresh(fn, dynamic=True, fullgraph=True)
    for n, m in ((8, 3), (5, 11)):
        with fusing():
            agree(compiled, fn, lambda n=n, m=m: (rand(device, n), rand(device, m)))


def test_an_error_of_a_python_step_reaches_the_caller(device):
    @torch.library.custom_op("braze_test::refuse", mutates_args=())
    def refuse(x: Tensor) -> Tensor:
        raise KeyError("refused")

    refuse.register_fake(torch.empty_like)
    compiled = compile_afresh(lambda x: torch.cond(x.sum() > 0, refuse, torch.cos, (x * 2,)))
    with pytest.raises(KeyError, match="refused"):
        compiled(torch.ones(4, device=device))


def test_jagged_tensors_with_gradients(device):
    def fn(values, offsets, w):
        rows = torch.nested.nested_tensor_from_jagged(values, offsets)
        return F.linear(rows.sin(), w).values().tanh()

    def args():
        offsets = torch.tensor([0, 3, 8], device=device)
        return rand(device, 8, 16, grad=True), offsets, rand(device, 4, 16, grad=True)

    with fusing():
        agree(compile_afresh(fn), fn, args)


def test_every_mode_is_taken_and_an_unknown_option_is_logged_once(device, caplog):
    x = rand(device, 8)
    with caplog.at_level(logging.WARNING, "braze"):
        for mode in torch._inductor.list_mode_options():
            with fusing():
                compile_afresh(lambda x: x * 2 + 1, mode=mode)(x)
        for _ in range(2):
            with fusing():
                compile_afresh(lambda x: x * 2 + 1, options={"no_such_option": 1})(x)
    assert caplog.messages == ["Braze ignores the option 'no_such_option'"]


@pytest.mark.gpu
def test_max_autotune_tunes_before_the_first_result():
    x = rand("cuda", 777, 1234)
    with counting() as counts, fusing():
        got = compile_afresh(lambda x: (x * 1.5).softmax(0), mode="max-autotune")(x)
    assert counts["tuned"] == 1
    torch.testing.assert_close(got, (x * 1.5).softmax(0))


def test_stats_count_what_pytorch_ran(device):
    def fn(x):
        return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x.sort()[0] * 2,))

    compiled = compile_afresh(fn)
    with counting() as counts:
        report = braze.explain(compiled, rand(device, 8), timed=False)
    assert counts["unfused"] == 2 and "2 left to PyTorch" in str(report)


@pytest.mark.parametrize("grad", [False, True])
def test_a_forward_mode_tangent_takes_pytorch(grad, device):
    def fn(x, w):
        return (x * w).sin()

    compiled, x, w = compile_afresh(fn), rand(device, 8), rand(device, 8, grad=grad)
    with fusing():
        compiled(x, w)
    with forward_ad.dual_level(), counting() as counts:
        dual = forward_ad.make_dual(x, torch.ones_like(x))
        got, want = (forward_ad.unpack_dual(f(dual, w)).tangent for f in (compiled, fn))
    torch.testing.assert_close(got, want)
    assert counts["fallbacks"] == 1 and counts["unfused"] == 2


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("used", [[0], [1], [2], [0, 2], [0, 1, 2]])
def test_results_without_a_gradient_add_none(used, dynamic, device):
    def fn(x, w):
        low, high = (x + 1).sqrt().chunk(2)
        return low * 2, high * w, (x * x).sum(0) + x.size(0)

    def gradients(fn):
        x, w = rand(device, 4, 8).abs(), rand(device, 8, grad=True)
        x[0, 0] = -1 if used == [2] else 1
        results = fn(x.requires_grad_(), w)
        sum(results[i].sum() for i in used).backward()
        return x.grad, w.grad

    with fusing():
        got = gradients(compile_afresh(fn, dynamic=dynamic))
    torch.testing.assert_close(got, gradients(fn))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("mode", ["nearest", "nearest-exact", "bilinear", "bicubic"])
def test_resizing_is_eagers(mode, dynamic, device):
    def fn(x):
        return F.interpolate(x * 2, scale_factor=2.0, mode=mode).tanh()

    compiled = compile_afresh(fn, dynamic=dynamic)
    for grad in (False, True):
        with fusing():
            agree(compiled, fn, lambda grad=grad: (rand(device, 2, 3, 4, 5, grad=grad),))
    assert len(unfused(compiled, rand(device, 2, 3, 4, 5))) == 1


@pytest.mark.gpu
@pytest.mark.parametrize("grad", [False, True])
def test_a_stream_inside_the_function_is_followed(grad):
    def fn(x, side):
        with torch.cuda.stream(side):
            y = x * 2
        torch.cuda.current_stream().wait_stream(side)
        return y + 1

    compiled, side = compile_afresh(fn, fullgraph=True), torch.cuda.Stream()
    x = torch.zeros(1024, device="cuda", requires_grad=grad)
    compiled(x, side)
    torch.cuda.synchronize()
    with torch.cuda.stream(side), torch.no_grad():
        torch.cuda._sleep(10**8)
        x.fill_(1.0)
    with fusing():
        result = compiled(x, side)
    assert result.eq(3).all() and torch.cuda.current_stream() == torch.cuda.default_stream()
    if grad:
        assert torch.autograd.grad(result.sum(), x)[0].eq(2).all()
