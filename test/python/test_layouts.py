"""What stays with PyTorch gets the layouts that its fast kernels need."""

import pytest
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.profiler import ProfilerActivity, profile
from torch.utils._python_dispatch import TorchDispatchMode

import braze
from braze._compile import products
from checks import FRONT_ENDS, agree, compile_afresh, fusing, observe, rand


def shapes_given_to(operators, call):
    with profile(activities=[ProfilerActivity.CPU], record_shapes=True) as run:
        call()
    return [event.input_shapes for event in run.events() if event.name in operators]


@pytest.fixture
def small_products_pay(monkeypatch):
    monkeypatch.setattr(products, "_LEAST_TERMS", 0)
    monkeypatch.setattr(products, "_LEAST_TERMS_PER_ELEMENT", 0)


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


class Convolutions(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = torch.nn.Conv2d(3, 8, 3), torch.nn.Conv2d(8, 8, 3, padding=1)
        self.norm, self.groups = torch.nn.BatchNorm2d(8), torch.nn.GroupNorm(2, 8)

    def forward(self, x):
        a = self.norm(self.first(x)).relu()
        b = self.groups(self.second(F.max_pool2d(a, 2))) + a[:, :, :4, :4]
        c = self.second(b)
        return c, c.view(len(x), -1) * 2, torch.cat([b, c], 1).mT.sin(), a.mean((2, 3))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("train", [False, True])
def test_convolutions_run_channels_last_and_results_keep_their_strides(train, dynamic, device):
    model, layouts = Convolutions().to(device).train(train), []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, op, _, args=(), kwargs=None):
            if "convolution" in op.name():
                layouts.append(args[0].is_contiguous(memory_format=torch.channels_last))
                assert op is not torch.ops.aten.convolution.default or args[2] is None
            return op(*args, **kwargs or {})

        @classmethod
        def ignore_compile_internals(cls):
            return True

    compiled = compile_afresh(model, dynamic=dynamic)
    x = rand(device, 2, 3, 10, 10, grad=train)
    with torch.set_grad_enabled(train), fusing():
        with Watch():
            got = observe(compiled, [x])
        want = observe(model, [x])
    assert len(layouts) == (6 if train else 3) and all(layouts)
    for name, value in want.items():
        if isinstance(value, torch.Tensor):
            assert got[name].stride() == value.stride()
            # On a GPU, both use TF32.
            assert torch.dist(got[name], value) <= 5e-3 * value.norm()


@pytest.mark.parametrize("way", ["expand", "repeat_interleave"])
def test_attention_takes_grouped_heads_as_they_are(way, device):
    def repeated(x):
        if way == "expand":
            return x[:, :, None].expand(-1, -1, 2, -1, -1).reshape(2, 4, 16, 64)
        return x.repeat_interleave(2, dim=1)

    def attend(q, k, v):
        return F.scaled_dot_product_attention(q * 0.5, repeated(k), repeated(v), is_causal=True)

    def arguments(grad):
        shapes = [(2, heads, 16, 64) for heads in (4, 2, 2)]
        return [
            rand(device, *x, dtype=torch.bfloat16, seed=i, grad=grad) for i, x in enumerate(shapes)
        ]

    compiled = compile_afresh(attend)
    agree(compiled, attend, lambda: arguments(grad=True))
    [kernel] = braze.explain(compiled, *arguments(grad=False), timed=False).kernels
    assert kernel.operators == ("aten::mul",)


def test_constants_groups_and_transposed_convolutions_take_the_new_layout(device):
    def fn(x, w, b):
        h = F.conv2d(x, w, b, groups=2) * torch.tensor([1.0, 2.0, 3.0, 4.0]).to(x)
        h = F.interpolate(torch.where(h > 0, h, h.mean()), scale_factor=2.0)
        return F.conv_transpose2d(F.pad(h, (1, 0)), w, b, groups=2).softmax(1)

    def arguments():
        shapes = (2, 4, 6, 6), (4, 2, 3, 3), (4,)
        return [(rand(device, *x) / 4).half().requires_grad_() for x in shapes]

    with fusing():
        got, want = (observe(f, arguments()) for f in (compile_afresh(fn), fn))
    for name, value in want.items():
        if isinstance(value, torch.Tensor):
            assert got[name].stride() == value.stride()
            assert torch.dist(got[name].float(), value.float()) <= 2e-2 * value.float().norm()
