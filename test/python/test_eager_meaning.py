"""Views, writes, errors, random numbers and tensors that kernels do not take."""

import pytest
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils._python_dispatch import TorchDispatchMode

import braze
from checks import agree, counting, fusing, rand, run_python


def double_and_add(x: Tensor, y: Tensor) -> Tensor:
    return x * 2.0 + y


def halve(x: Tensor) -> Tensor:
    return x.mul_(0.5)


def views_of_an_input(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    return x[1:, ::2], x.t().contiguous(), x.contiguous().float() + 1.0


def views_of_a_result(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    y = x * 2.0
    return y.view(2, 2, 6).transpose(0, 2), y[2], y.unsqueeze(0).expand(3, 4, 6)


def write_through_a_view(x: Tensor) -> Tensor:
    x[1:3, ::2].mul_(2.0)
    x[0] = x[3] + 1.0
    return x.sum(0)


def write_between_opaque_reads(x: Tensor) -> tuple[Tensor, Tensor]:
    before = torch.mm(x, x.t())
    x.add_(1.0)
    return before * 2.0, torch.mm(x, x.t()) * 2.0


def opaque_write_between_reads(x: Tensor) -> tuple[Tensor, Tensor]:
    before = x * 2.0
    x.addmm_(x[:, :4].clone(), x.clone())
    return before, x * 2.0


def sizes_change_in_place(x: Tensor) -> tuple[Tensor, int]:
    y = x * 2.0
    y.unsqueeze_(0)
    return y + 1.0, y.dim()


@pytest.mark.parametrize(
    "fn",
    [
        views_of_an_input,
        views_of_a_result,
        write_through_a_view,
        write_between_opaque_reads,
        opaque_write_between_reads,
        sizes_change_in_place,
    ],
)
def test_views_and_writes(fn, device):
    with fusing():
        agree(braze.script(fn), fn, lambda: (rand(device, 5, 6)[1:],))


def test_a_write_bumps_the_version(device):
    x = rand(device, 8)
    with fusing():
        assert braze.script(halve)(x) is x
    assert x._version > 0


def test_inference_mode(device):
    with torch.inference_mode(), fusing():
        agree(braze.script(halve), halve, lambda: (rand(device, 8),))
        assert braze.script(double_and_add)(rand(device, 8), rand(device, 8)).is_inference()


def test_the_default_dtype_is_part_of_the_key(device):
    fused, x = braze.script(double_and_add), torch.arange(8, device=device)
    assert fused(x, x).dtype == torch.float32
    torch.set_default_dtype(torch.float64)
    try:
        assert fused(x, x).dtype == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


class Tagged(Tensor):
    pass


@pytest.mark.filterwarnings("ignore:.*(beta state|prototype stage|quantize)")
@pytest.mark.parametrize(
    ("convert", "back"),
    [
        (Tensor.to_sparse, Tensor.to_dense),
        (Tensor.to_sparse_csr, Tensor.to_dense),
        (lambda x: torch.complex(x, x).conj(), Tensor.resolve_conj),
        (lambda x: torch.complex(x, x).conj().imag, Tensor.resolve_neg),
        (lambda x: torch.nested.nested_tensor(list(x)), lambda x: x.to_padded_tensor(0)),
        (lambda x: x.to("meta"), lambda x: x),
        (lambda x: TwoTensor(x, x + 1), lambda x: x.b),
    ],
    ids=["coo", "csr", "complex", "negated", "nested", "meta", "subclass"],
)
def test_other_kinds_of_tensor_stay_with_pytorch(convert, back, device):
    fused, x = braze.script(double_and_add), rand(device, 4, 6)
    fused(x, x)
    with counting() as counts:
        got = fused(convert(x), convert(x))
    want = double_and_add(convert(x), convert(x))
    assert (type(got), got.layout) == (type(want), want.layout)
    torch.testing.assert_close(back(got), back(want))
    assert counts["launches"] == 0 and counts["fallbacks"] > 0


@pytest.mark.filterwarnings("ignore:.*quantize")
def test_fusion_resumes_after_a_quantized_tensor(device):
    def fn(q: Tensor) -> Tensor:
        return torch.relu(q).dequantize() * 2.0 + 1.0

    q = torch.quantize_per_tensor(rand(device, 8), 0.1, 0, torch.qint8)
    with counting() as counts:
        torch.testing.assert_close(braze.script(fn)(q), fn(q))
    assert counts["launches"] == 1


def test_a_subclass_keeps_its_type(device):
    x = rand(device, 4, 6).as_subclass(Tagged)
    got = braze.script(double_and_add)(x, x)
    assert type(got) is Tagged
    torch.testing.assert_close(got, double_and_add(x, x))


def test_dispatch_modes_and_transforms_see_each_operator(device):
    class Record(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            seen.append(func.overloadpacket)
            return func(*args, **(kwargs or {}))

    fused, x, seen = braze.script(double_and_add), rand(device, 4, 6), []
    want = fused(x, x)
    with Record():
        fused(x, x)
    assert seen == [torch.ops.aten.mul, torch.ops.aten.add]
    torch.testing.assert_close(torch.vmap(fused)(x, x), want)


def sum_along(x: Tensor, axis: int) -> Tensor:
    return (x * 2.0).sum(axis)


def view_as_rows(x: Tensor, rows: int) -> Tensor:
    return (x * 2.0).t().view(rows, -1) + 1.0


def fill(x: Tensor, value: int) -> Tensor:
    return x.masked_fill(x > 0, value)


def normalize(x: Tensor) -> Tensor:
    return F.batch_norm(x * 2.0, None, None, training=True)


def inference_tensor(device):
    with torch.inference_mode():
        return rand(device, 8)


@pytest.mark.parametrize(
    ("fn", "good", "bad"),
    [
        (double_and_add, lambda d: (rand(d, 4), rand(d, 4)), lambda d: (rand(d, 4), rand(d, 5))),
        (sum_along, lambda d: (rand(d, 4, 6), 1), lambda d: (rand(d, 4, 6), 2)),
        (view_as_rows, lambda d: (rand(d, 4, 6), 6), lambda d: (rand(d, 4, 6), 2)),
        (fill, lambda d: (rand(d, 8).char(), 100), lambda d: (rand(d, 8).char(), 1000)),
        (halve, lambda d: (rand(d, 8),), lambda d: (rand(d, 8).long(),)),
        (halve, lambda d: (rand(d, 8),), lambda d: (rand(d, 1).expand(8),)),
        (halve, lambda d: (rand(d, 8),), lambda d: (rand(d, 8, grad=True),)),
        (halve, lambda d: (rand(d, 8),), lambda d: (inference_tensor(d),)),
    ],
    ids=["shapes", "axis", "view", "overflow", "cast", "overlap", "leaf", "inference"],
)
def test_errors_are_eagers(fn, good, bad, device):
    fused = braze.script(fn)
    with fusing():
        agree(fused, fn, lambda: good(device))
    with pytest.raises((RuntimeError, IndexError)) as want:
        fn(*bad(device))
    with pytest.raises(want.type) as got:
        fused(*bad(device))
    assert str(got.value).splitlines()[0] == str(want.value).splitlines()[0]
    with fusing():
        agree(fused, fn, lambda: good(device))


def test_pythons_size_checks_neither_split_a_group_nor_get_lost(device):
    fused = braze.script(normalize)
    with fusing(launches=1):
        fused(rand(device, 6, 4))
    with pytest.raises(ValueError, match="more than 1 value per channel"):
        fused(rand(device, 1, 4))


def test_a_bad_index_is_never_read(device):
    if device == "cuda":
        source = (
            "import torch, braze\n"
            "unit = torch.jit.CompilationUnit('def f(x, i): return x.index_select(0, i) * 2\\n')\n"
            "print(braze.script(unit.f)(torch.ones(4).cuda(), torch.tensor([1, 4]).cuda()))"
        )
        assert "device-side assert" in run_python("-c", source, check=False).stderr
        return

    def pick(x: Tensor, index: Tensor) -> Tensor:
        return x.index_select(0, index) * 2.0

    for index in (4, -1):
        with pytest.raises(IndexError):
            braze.script(pick)(rand(device, 4), torch.tensor([1, index]))


def test_random_numbers_follow_the_seed(device):
    def noisy(x: Tensor) -> Tensor:
        return F.dropout(x, 0.5) + torch.rand_like(x)

    fused, x = braze.script(noisy), torch.ones(512, device=device)
    with fusing(launches=3):
        torch.manual_seed(1)
        first, second = fused(x), fused(x)
        torch.manual_seed(1)
        assert torch.equal(fused(x), first)
    assert not torch.equal(first, second)
