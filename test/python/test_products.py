"""Matrix products: as Braze kernels when it is told to take them, and who takes them otherwise."""

import pytest
import torch
import torch.nn.functional as F
from torch import Tensor

import braze
from checks import FRONT_ENDS, agree, counting, fusing, rand
from judging import reference_engine


@pytest.fixture
def always():
    torch.ops.braze.take_all_products(True)
    yield
    torch.ops.braze.take_all_products(False)


def products(x: Tensor, w: Tensor, b: Tensor):
    flat = x[0]
    return (
        F.linear(x, w, b).relu(),
        torch.mm(flat.t(), flat),
        torch.bmm(x, x.transpose(1, 2)),
        torch.addmm(b, flat, w.t(), beta=0.5, alpha=2.0),
    )


def layer(x: Tensor, w: Tensor, b: Tensor):
    return torch.tanh(F.linear(x, w, b))


def matmul(a: Tensor, b: Tensor):
    return a @ b


def ignoring_addend(c: Tensor, a: Tensor):
    return torch.addmm(c, a, a, beta=0)


def decode(x: Tensor, n: Tensor, gate: Tensor, up: Tensor):
    h = F.rms_norm(x, [x.size(-1)], n)
    return F.silu(F.linear(h, gate)) * F.linear(h, up)


def stack(x: Tensor, weights: list[Tensor]):
    for w in weights:
        x = torch.tanh(x @ w) * 0.5
    return x


def layer_arguments(device, grad=False):
    shapes = (2, 19, 24), (17, 24), (17,)
    return tuple(rand(device, *shape, dtype=torch.float64, grad=grad) for shape in shapes)


@pytest.mark.parametrize("front_end", ["script", "compile"])
def test_each_product_runs_as_kernels(front_end, device, always):
    fused = FRONT_ENDS[front_end](products)
    with fusing():
        agree(fused, products, lambda: layer_arguments(device))
    assert not braze.explain(fused, *layer_arguments(device), timed=False).unfused


@pytest.mark.parametrize("front_end", ["script", "compile"])
def test_gradients(front_end, device, always):
    with fusing():
        agree(FRONT_ENDS[front_end](layer), layer, lambda: layer_arguments(device, grad=True))


@pytest.mark.parametrize(
    "shapes",
    [
        ((5,), (5,)),
        ((5,), (2, 5, 3)),
        ((2, 3, 5), (5,)),
        ((3, 5), (2, 5, 4)),
        ((2, 1, 3, 1), (4, 1, 2)),
    ],
    ids=str,
)
def test_vectors_and_batches_broadcast(shapes, always):
    def make():
        return [rand("cpu", *shape, seed=i, grad=True) for i, shape in enumerate(shapes)]

    before = torch.ops.braze.reference_runs()
    with reference_engine():
        agree(braze.script(matmul), matmul, make)
    assert torch.ops.braze.reference_runs() > before


def test_a_zero_beta_ignores_nan(device, always):
    def make():
        return torch.full((3,), torch.nan, device=device), rand(device, 3, 3)

    with fusing():
        agree(braze.script(ignoring_addend), ignoring_addend, make)


def test_what_eager_rejects_stays_rejected(device, always):
    x = rand(device, 3, 3)
    rejected = [(x, x.double()), (x, x[:2]), (x > 0, x > 0), (x, x[0, 0])]
    if device == "cuda":
        rejected.append((x.int(), x.int()))
    for args in rejected:
        with pytest.raises(RuntimeError):
            braze.script(matmul)(*args)


@pytest.mark.parametrize("front_end", ["script", "compile"])
def test_a_decoding_step_is_one_kernel(front_end, device):
    def make():
        weights = (rand(device, 256, 256, seed=seed) / 16 for seed in (1, 2))
        return rand(device, 1, 256), rand(device, 256), *weights

    with fusing(launches=1):
        agree(FRONT_ENDS[front_end](decode), decode, make)


def test_products_left_to_cublas_cost_no_fusion(device):
    source = "def f(x, w):\n" + "    x = torch.tanh(x @ w) * 0.5\n" * 40 + "    return x\n"
    fused = braze.script(torch.jit.CompilationUnit(source).f)
    x, w = rand(device, 8, 8), rand(device, 8, 8, seed=1) / 4
    with counting() as counts:
        got = fused(x, w)
    assert (counts["launches"], counts["fallbacks"]) == (40, 0)
    torch.testing.assert_close(got, stack(x, [w] * 40))
    reasons = {op.reason for op in braze.explain(fused, x, w, timed=False).unfused}
    assert reasons == {"cuBLAS is expected to be faster"}
