"""What stays with PyTorch gets the layouts that its fast kernels need."""

import pytest
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.profiler import ProfilerActivity, profile

from braze._compile import layouts
from checks import FRONT_ENDS, agree, compile_afresh, fusing, rand


def shapes_given_to(operators, call):
    with profile(activities=[ProfilerActivity.CPU], record_shapes=True) as run:
        call()
    return [event.input_shapes for event in run.events() if event.name in operators]


@pytest.fixture
def small_products_pay(monkeypatch):
    monkeypatch.setattr(layouts, "_LEAST_TERMS", 0)
    monkeypatch.setattr(layouts, "_LEAST_TERMS_PER_ELEMENT", 0)


def head(x, w, b):
    return F.linear(x, w, b).tanh(), F.linear(x * 0.5, w)


def head_arguments(device):
    shapes = (2, 8, 24), (21, 24), (21,)
    return [rand(device, *shape, dtype=torch.bfloat16, grad=True) for shape in shapes]


@pytest.mark.parametrize("dynamic", [False, None])
def test_an_odd_vocabulary_is_padded_forward_and_backward(dynamic, device, small_products_pay):
    def make():
        args = head_arguments(device)
        if dynamic is None:
            torch._dynamo.mark_dynamic(args[0], 0)
        return args

    fused = compile_afresh(head, dynamic=dynamic)
    with fusing():
        agree(fused, head, make)
    calls = shapes_given_to(
        {"aten::mm", "aten::addmm"}, lambda: sum(fused(*make())).sum().backward()
    )
    assert len(calls) == 6
    assert {size % 8 for call in calls for shape in call for size in shape} == {0}


def test_a_small_product_is_not_padded(device):
    fused, args = compile_afresh(head), head_arguments(device)
    fused(*args)
    assert shapes_given_to({"aten::mm"}, lambda: fused(*args)) == [[[16, 24], [24, 21]]]


def attend(q: Tensor, keep: Tensor):
    mask = keep.expand(-1, -1, -1, q.size(2))
    return F.scaled_dot_product_attention(q, q * 0.5, q, attn_mask=mask)


@pytest.mark.parametrize("front_end", ["script", "compile"])
def test_an_expanded_mask_keeps_fused_attention(front_end, device):
    def make():
        keep = torch.ones(2, 1, 16, 1, dtype=torch.bool, device=device)
        return rand(device, 2, 2, 16, 32, dtype=torch.float16, grad=True), keep

    fused = FRONT_ENDS[front_end](attend)
    with fusing():
        agree(fused, attend, make)
    with profile(activities=[ProfilerActivity.CPU]) as run:
        fused(*make())
    kernels = {event.name for event in run.events() if event.name.startswith("aten::_scaled_dot")}
    assert kernels and not any("math" in name for name in kernels)
