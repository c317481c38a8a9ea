"""A value, a mask and a saved tensor are the same in every pass of a program."""

import pytest
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.checkpoint import checkpoint

import braze
from checks import FRONT_ENDS, compare, fusing, rand
from faults import check_confident_loss
from judging import reference_engine

NAN = float("nan")
FLOATS = [torch.float32, torch.bfloat16, torch.half]


@pytest.fixture(params=["script", "compile"])
def fuse(request):
    return FRONT_ENDS[request.param]


def capped_in_float32(x: Tensor, target: Tensor) -> Tensor:
    wide = x if x.dtype == torch.float64 else x.float()
    return F.cross_entropy(30.0 * torch.tanh(wide / 30.0), target, reduction="sum")


def test_a_half_gradient_recomputes_float32_logits_exactly(fuse, device):
    with fusing():
        check_confident_loss(capped_in_float32, fuse, device)


def at_edges(a: Tensor, b: Tensor, square: Tensor) -> list[Tensor]:
    return [
        (a * a - square).sqrt(),
        (square - a * b).pow(1.5),
        torch.log1p(a * b - square - 1.0).exp(),
        torch.acos(a.abs() / b.abs()),
        torch.asin((a * a).sqrt() / b.abs()),
    ]


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_edge_of_a_domain_gives_no_nan_that_eager_lacks(dtype, fuse, device):
    a = rand(device, 1000, dtype=dtype).abs() + 0.1
    with fusing():
        results = fuse(at_edges)(a, a.clone(), a * a)
    for got, want in zip(results, at_edges(a, a, a * a), strict=True):
        assert torch.equal(got.isnan(), want.isnan())


def shifted_by_its_maximum(x: Tensor, scale: Tensor) -> Tensor:
    return (x * scale - (x * scale).amax(-1, keepdim=True)).exp()


def test_a_product_cancels_its_own_maximum(fuse, device):
    x, scale = rand(device, 8, 64) * 1e30, rand(device, 64)
    with fusing():
        compare("result", fuse(shifted_by_its_maximum)(x, scale), shifted_by_its_maximum(x, scale))


def spreads(x: Tensor) -> list[Tensor]:
    return [x.var(0), x.var(1), x.std(), F.layer_norm(x, [x.size(1)])]


@pytest.mark.parametrize("shape", [(3, 7), (50, 1000), (2, 70001)])
@pytest.mark.parametrize("dtype", [*FLOATS, torch.float64])
def test_a_constant_has_no_variance(dtype, shape, device):
    fused, highest = braze.script(spreads), torch.finfo(dtype).max
    for level in (0.1, -1234.567, highest**0.5 * 0.77, highest * -0.9):
        with fusing():
            results = fused(torch.full(shape, level, dtype=dtype, device=device))
        assert [float(x.abs().max()) for x in results] == [0] * 4, level


KINKED = """
    F.relu6(x) | F.hardtanh(x, -0.7, 0.1) | F.leaky_relu(x, 0.1) | F.prelu(x, x[:1].detach())
    F.hardswish(x) | F.hardsigmoid(x) | F.threshold(x, 0.1, 0.1) | F.hardshrink(x, 0.3) | x.relu()
    x.clamp(-0.7, 0.3) | x.max() | x.min() | x.amax() | x.max(0)[0] | x.norm(float('inf'))
"""


@pytest.mark.parametrize("dtype", FLOATS)
def test_gradients_at_bounds_and_at_nan(dtype, device):
    """There are too few values for the CPU's vector code, which treats NaN in another way."""
    values = [0.1, -0.7, 0.3, NAN, 3.0, -3.0, 6.0]
    formulas = [each for line in KINKED.strip().splitlines() for each in line.split("|")]
    fn = eval(
        f"lambda xs: ({', '.join(f'(lambda x: {f})(xs[{i}])' for i, f in enumerate(formulas))})"
    )

    def gradients(fn):
        xs = [
            torch.tensor(values, dtype=dtype, device=device, requires_grad=True) for _ in formulas
        ]
        results = fn(xs)
        return torch.autograd.grad(results, xs, [torch.ones_like(y) for y in results])

    examples = [torch.ones(len(values), dtype=dtype, device=device) for _ in formulas]
    with fusing():
        got = gradients(braze.script(torch.jit.trace(fn, (examples,), check_trace=False)))
    for formula, ours, eagers in zip(formulas, got, gradients(fn), strict=True):
        compare(formula, ours, eagers)


def two_masks(x: Tensor, w: Tensor) -> Tensor:
    first = F.dropout(x @ w, 0.5)
    noise = torch.rand_like(x)
    return first * F.dropout(x + 1.0, 0.25, True, True) * (noise > 0.1)


def test_draws_do_not_depend_on_the_grad_mode(fuse, device):
    fused, results = fuse(two_masks), []
    for grad in (False, True):
        torch.manual_seed(3)
        x, w = torch.ones(4, 256, device=device), torch.eye(256, device=device)
        with fusing():
            results += [fused(x.requires_grad_(grad), w).detach(), torch.rand(4, device=device)]
    torch.testing.assert_close(results[:2], results[2:])


def test_draws_do_not_depend_on_grouping(device):
    def together(x: Tensor) -> tuple[Tensor, Tensor]:
        return F.dropout(x, 0.5), torch.rand_like(x)

    def apart(x: Tensor) -> tuple[Tensor, Tensor]:
        first = F.dropout(x, 0.5)
        return first, torch.rand_like(first.sort()[0])

    results = []
    for fn, launches in ((together, 1), (apart, 2)):
        torch.manual_seed(3)
        with fusing(launches):
            results.append(braze.script(fn)(torch.ones(256, device=device)))
    torch.testing.assert_close(*results)


def test_a_checkpoint_inside_a_checkpoint(device):
    def fn(x):
        return checkpoint(lambda x: F.dropout(x, 0.5) * x, x, use_reentrant=False)

    x = torch.ones(256, device=device, requires_grad=True)
    with fusing():
        result = checkpoint(FRONT_ENDS["compile"](fn), x, use_reentrant=True)
        result.sum().backward()
    torch.testing.assert_close(x.grad, 2 * result)


@pytest.mark.gpu
def test_passes_captured_apart_have_one_mask():
    def drop(x: Tensor) -> Tensor:
        return F.dropout(x, 0.5) * 3.0

    fused, x = braze.script(drop), torch.ones(4096, device="cuda", requires_grad=True)
    with fusing():
        graphed = torch.cuda.make_graphed_callables(fused, (x,))
    for _ in range(2):
        result = graphed(x)
        torch.testing.assert_close(torch.autograd.grad(result.sum(), x)[0], result)


def from_intermediates(x: Tensor, shift: Tensor, w: Tensor) -> Tensor:
    return torch.sin(x + shift) * w.clone() * 2.0


CHANGES = {
    "in place": lambda t: t.detach().add_(1.0),
    "through data": lambda t: t.data.add_(1.0),
    "new data": lambda t: setattr(t, "data", t.data + 1.0),
}


@pytest.mark.parametrize("hooked", [False, True])
@pytest.mark.parametrize("change", CHANGES)
def test_arguments_that_eager_does_not_save_may_change(change, hooked, fuse, device):
    def gradients(fn):
        args = rand(device, 4, 8, grad=True), rand(device, 8), rand(device, 8, grad=True)
        with torch.autograd.graph.saved_tensors_hooks(torch.detach, torch.detach):
            hooked_result = fn(*args)
        result = hooked_result if hooked else fn(*args)
        for argument in args:
            CHANGES[change](argument)
        return torch.autograd.grad(result.sum(), (args[0], args[2]))

    with fusing():
        got = gradients(fuse(from_intermediates))
    torch.testing.assert_close(got, gradients(from_intermediates))


COMPOSITES = [
    (lambda x: torch.linalg.norm(x), torch.float32),
    (lambda x: torch.linalg.norm(x, 1, 1), torch.float32),
    (lambda x: x.sum_to_size(1, 8), torch.float32),
    (lambda x: x.sum_to_size(64, 8), torch.half),
]


@pytest.mark.parametrize(("fn", "dtype"), COMPOSITES)
def test_cuda_autocast_reaches_into_composites(fn, dtype):
    x = torch.full((64, 8), 3000.0, dtype=torch.half)
    fused = braze.script(torch.jit.trace(lambda x: fn(x * 2), x, check_trace=False))
    torch.set_autocast_enabled("cuda", True)
    try:
        with reference_engine(as_cuda=True):
            got = fused(x)
    finally:
        torch.set_autocast_enabled("cuda", False)
    torch.testing.assert_close(got, fn(x.float() * 2).to(dtype))
