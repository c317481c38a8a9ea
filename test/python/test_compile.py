"""torch.compile(backend="braze")."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import braze
from checks import agree, compile_afresh, counting, fusing, rand
from judging import reference_engine


def attend(x, w):
    h = F.layer_norm(x, x.shape[-1:], w)
    heads = h.view(x.shape[0], 2, -1).transpose(0, 1)
    scores = torch.softmax(heads @ heads.transpose(1, 2) / heads.shape[-1] ** 0.5, -1)
    return (scores @ heads).transpose(0, 1).reshape(x.shape) + x, x.shape[0] * 2


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("grad", [False, True])
def test_agrees_with_eager(grad, dynamic, device):
    compiled = compile_afresh(attend, dynamic=dynamic, fullgraph=True)
    with fusing():
        for rows in (4, 6):
            agree(
                compiled,
                attend,
                lambda n=rows: (rand(device, n, 8, grad=grad), rand(device, 8, grad=grad)),
            )


def scaled(x, factor):
    """With dynamic shapes, Dynamo computes both numbers as 0-dim tensors on the host."""
    return torch.softmax(x / x.shape[-1] ** 0.5, -1) * factor


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_numbers_computed_on_the_host_are_arguments_of_one_kernel(dtype, device):
    compiled = compile_afresh(scaled, dynamic=True, fullgraph=True)
    x = rand(device, 4, 8, dtype=dtype)
    with counting() as counts, fusing(launches=3):
        for factor in (0.3, 0.7, 1.1):
            agree(compiled, scaled, lambda factor=factor: (x, factor))
    assert counts["programs"] == 1


@pytest.mark.parametrize("grad", [False, True])
def test_numbers_computed_on_the_host_cause_no_fallback_under_cudas_rules(grad):
    compiled = compile_afresh(attend, dynamic=True, fullgraph=True)
    before = torch.ops.braze.reference_runs()
    with reference_engine(as_cuda=True), counting() as counts:
        for rows, width in ((4, 8), (6, 12)):
            args = rand("cpu", rows, width, grad=grad), rand("cpu", width, grad=grad)
            agree(compiled, attend, lambda args=args: args)
    assert counts["fallbacks"] == 0 and torch.ops.braze.reference_runs() > before


def test_arithmetic_on_host_tensors_is_no_fallback():
    def root(x):
        return x.sqrt() + 1

    braze.enable(emulate=False)
    with fusing(launches=0):
        agree(compile_afresh(root), root, lambda: (torch.tensor(4.0),))


def test_only_matmuls_are_left(device):
    compiled, args = compile_afresh(attend), (rand(device, 4, 8), rand(device, 8))
    report = braze.explain(compiled, *args, timed=False)
    assert {op.operator for op in report.unfused} == {"aten::bmm"}


def test_writes_and_views(device):
    def update(x, y):
        x.mul_(0.5).add_(y)
        return x[1:], (x * y).t()

    with fusing():
        agree(compile_afresh(update), update, lambda: (rand(device, 4, 8), rand(device, 8)), 2)


def test_autocast_is_applied_once(device):
    def mixed(x):
        with torch.autocast(device, enabled=False):
            exact = x @ x
        return exact * 2, (x @ x) * 2

    with torch.autocast(device, torch.bfloat16), fusing():
        agree(compile_afresh(mixed), mixed, lambda: (rand(device, 8, 8),))


def test_a_model_with_buffers_trains_as_in_eager(device):
    layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(inplace=True), nn.GroupNorm(2, 4)
    eager = nn.Sequential(*layers, nn.Flatten(), nn.Linear(64, 5)).to(device).double()
    ours = copy.deepcopy(eager)
    x, target = rand(device, 6, 3, 6, 6, dtype=torch.double), torch.arange(6, device=device) % 5
    for model, wrap in ((eager, lambda fn: fn), (ours, compile_afresh)):
        loss = wrap(lambda model=model: F.cross_entropy(model(x), target))
        optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
        with counting() as counts:
            for _ in range(3):
                optimizer.zero_grad()
                loss().backward()
                optimizer.step()
    assert counts["launches"] > 0 and counts["fallbacks"] == 0
    torch.testing.assert_close(ours.state_dict(), eager.state_dict())


def test_dropout_has_one_mask(device):
    x = torch.ones(256, device=device, requires_grad=True)
    with fusing():
        result = compile_afresh(lambda x: F.dropout(x, 0.5) * 3.0)(x)
        result.sum().backward()
    assert 0 < result.count_nonzero() < 256
    torch.testing.assert_close(x.grad, result)


@torch.library.custom_op("braze_test::reverse", mutates_args=())
def reverse(x: torch.Tensor) -> torch.Tensor:
    return x.flip(0)


reverse.register_fake(torch.empty_like)


def test_custom_operators_constants_and_graph_breaks(device):
    def fn(x):
        y = reverse(x * 2) + torch.tensor([1.0, 2.0, 3.0, 4.0], device=x.device)
        return y.sin() if y.sum() > 0 else y.cos()

    with fusing():
        agree(compile_afresh(fn), fn, lambda: (rand(device, 4),))


@pytest.mark.parametrize("reduction", ["mean", "none"])
def test_cross_entropy_saves_no_logarithms(reduction, device):
    def loss(logits, target):
        return F.cross_entropy(logits.float(), target, ignore_index=2, reduction=reduction)

    def args():
        return rand(device, 6, 40, dtype=torch.half, grad=True), torch.arange(6, device=device)

    compiled, saved = compile_afresh(loss), []
    with fusing():
        agree(compiled, loss, args)
    with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda _: None):
        compiled(*args())
    assert [tensor.dtype for tensor in saved if tensor.numel() > 6] == [torch.half]


def test_groups_compiled_ahead_are_the_ones_that_run(device):
    compiled = compile_afresh(lambda x: (torch.mm(x.sin(), x).cos() @ x).tanh())
    with counting() as counts, fusing(launches=3):
        compiled(rand(device, 4, 4))
    assert counts["programs"] == 3
