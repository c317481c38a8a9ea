"""braze.script on functions and modules."""

import copy
import io
from typing import NamedTuple

import pytest
import torch
import torch.nn.functional as F
from torch import Tensor, nn

import braze
from checks import agree, counting, fusing, rand


class Pair(NamedTuple):
    low: Tensor
    high: Tensor


def scale(x: Tensor, factor: float = 2.0, shift: Tensor | None = None) -> Tensor:
    y = x * factor
    return y if shift is None else y + shift


def soften(x: Tensor) -> Tensor:
    return torch.tanh(x) * 0.5


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.norm = nn.Linear(8, 8), nn.BatchNorm1d(8)

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.norm(self.linear(x)))


def test_fuses_from_the_first_call_with_defaults_and_keywords(device):
    fused, x = braze.script(scale), rand(device, 4, 8)
    with fusing(launches=3):
        torch.testing.assert_close(fused(x), x * 2)
        torch.testing.assert_close(fused(x, factor=3.0), x * 3)
        torch.testing.assert_close(fused(shift=x, x=x), x * 3)


def test_takes_what_is_scripted_traced_or_fused_already(device):
    x = rand(device, 4, 8)
    fused = braze.script(torch.jit.script(scale))
    assert braze.script(fused) is fused
    traced = braze.script(torch.jit.trace(lambda x: x * 2.0, x, check_trace=False))
    with fusing(launches=2):
        torch.testing.assert_close(fused(x), traced(x))


def test_refuses_what_is_no_function():
    with pytest.raises(TypeError, match="a function or a module, not int"):
        braze.script(3)


def test_containers_go_in_and_out(device):
    def split(xs: list[Tensor], bounds: tuple[float, float]) -> tuple[Pair, list[Tensor], int]:
        joined = torch.cat(xs).clamp(bounds[0], bounds[1])
        return Pair(joined * 2.0, xs[0]), list(joined.chunk(2)), joined.size(0) + len(xs)

    fused = braze.script(split)
    with fusing():
        for count in (2, 3):
            agree(
                fused,
                split,
                lambda n=count: ([rand(device, 4, seed=i) for i in range(n)], (-1.0, 0.5)),
            )
    assert fused([rand(device, 4)], (0.0, 1.0))[0].low.shape == (4,)


def test_lists_and_dicts_that_change(device):
    def collect(x: Tensor, steps: int) -> dict[str, Tensor]:
        kept: list[Tensor] = []
        for _ in range(steps):
            x = torch.tanh(x) + 1.0
            kept.append(x)
        results = {"all": torch.stack(kept) * 2.0}
        results["last"] = kept.pop()
        results["count"] = x * len(kept)
        return results

    with fusing():
        agree(braze.script(collect), collect, lambda: (rand(device, 8), 3), calls=2)


def test_with_statements(device):
    def partly(x: Tensor) -> tuple[Tensor, Tensor]:
        with torch.no_grad():
            frozen = x * 2.0
        return frozen, x * frozen

    with fusing():
        agree(braze.script(partly), partly, lambda: (rand(device, 8, grad=True),))


def test_an_exception_leaves_open_contexts(device):
    def failing(x: Tensor) -> Tensor:
        with torch.no_grad():
            y = x + x[:3]
        return y

    with pytest.raises(RuntimeError, match="must match"):
        braze.script(failing)(rand(device, 8))
    assert torch.is_grad_enabled()


def test_autocast_inside_the_function(device):
    def on_cpu(x: Tensor) -> tuple[Tensor, Tensor]:
        with torch.autocast("cpu", dtype=torch.bfloat16):
            y = torch.softmax(torch.mm(x, x) * 2.0, -1)
        return y, torch.mm(x, x) * 2.0

    def on_gpu(x: Tensor) -> tuple[Tensor, Tensor]:
        with torch.autocast("cuda", dtype=torch.bfloat16):
            y = torch.softmax(torch.mm(x, x) * 2.0, -1)
        return y, torch.mm(x, x) * 2.0

    fn = on_cpu if device == "cpu" else on_gpu
    with fusing():
        agree(braze.script(fn), fn, lambda: (rand(device, 8, 8),))


@pytest.mark.parametrize("prepare", [lambda m: m, torch.jit.script], ids=["plain", "scripted"])
def test_a_module_shares_its_state_and_mode(prepare, device):
    twin = Net().to(device)
    source = prepare(copy.deepcopy(twin))
    fused = braze.script(source)
    assert list(fused.state_dict()) == list(twin.state_dict())
    assert fused.linear.weight is source.linear.weight

    def args():
        return (rand(device, 6, 8),)

    with fusing():
        agree(fused, twin, args, calls=2)
        torch.testing.assert_close(source.state_dict(), twin.state_dict())
        source.eval(), twin.eval()
        agree(fused, twin, args)
        fused.train(), twin.train()
        assert source.training
        fused.double(), twin.double()
        agree(fused, twin, lambda: (rand(device, 6, 8, dtype=torch.double),))


def test_an_attribute_that_changes_reaches_the_fused_module(device):
    class Scaled(nn.Module):
        def __init__(self):
            super().__init__()
            self.factor = 2.0

        def forward(self, x: Tensor) -> Tensor:
            return x * self.factor

    source, x = Scaled(), rand(device, 4, 8)
    fused = braze.script(source)
    for owner, factor in ((source, 3.0), (fused, 4.0)):
        owner.factor = factor
        with fusing():
            torch.testing.assert_close(fused(x), x * factor)


def test_what_forward_assigns_reaches_the_source(device):
    class Running(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros(8))
            self.calls = 0

        def forward(self, x: Tensor) -> Tensor:
            self.total = self.total + x
            self.calls += 1
            return self.total * 2.0

    source, x = nn.Sequential(Running()).to(device), rand(device, 8)
    fused = braze.script(source)
    with fusing():
        fused(x), fused(x)
    assert source[0].calls == 2
    torch.testing.assert_close(fused.state_dict(), {"0.total": 2 * x})


def test_a_change_that_cannot_be_followed_is_an_error(device):
    source = nn.Sequential(nn.Dropout(0.5))
    fused = braze.script(source)
    source[0].p = 0.25
    for _ in range(2):
        with pytest.raises(RuntimeError, match="constant 'p'"):
            fused(rand(device, 8))
    source[0] = nn.ReLU()
    with pytest.raises(RuntimeError, match=r"call braze\.script again"):
        fused(rand(device, 8))


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model.append(nn.Tanh()),
        lambda model: model.pop(1),
        lambda model: model[0].register_forward_hook(lambda module, args, result: result * 2),
        lambda model: model[1].register_forward_pre_hook(lambda module, args: None),
        lambda model: model[0].register_full_backward_hook(lambda module, inputs, outputs: None),
    ],
)
def test_a_new_layer_or_hook_is_an_error(change, device):
    source = nn.Sequential(nn.Sigmoid(), nn.ReLU())
    fused = braze.script(source)
    change(source)
    with pytest.raises(RuntimeError, match=r"have changed: call braze\.script again"):
        fused(rand(device, 8))


def test_a_list_that_changes_in_place_is_followed(device):
    class Scaled(nn.Module):
        def __init__(self):
            super().__init__()
            self.factors = [2.0]

        def forward(self, x: Tensor) -> Tensor:
            return x * self.factors[-1]

    source, x = Scaled(), rand(device, 8)
    fused = braze.script(source)
    source.factors.append(3.0)
    with fusing():
        torch.testing.assert_close(fused(x), x * 3)


def test_a_foreach_on_a_temporary_list_writes(device):
    def step(a: Tensor, b: Tensor) -> Tensor:
        torch._foreach_mul_([a, b], 2.0)
        torch._foreach_add_([a[:4], b[4:]], 1.0)
        return a * 3.0

    with fusing():
        agree(braze.script(step), step, lambda: (rand(device, 8), rand(device, 8, seed=1)))


def test_a_tensor_that_comes_twice_is_written_and_read_in_one_kernel(device):
    def step(total: Tensor, same: Tensor, x: Tensor) -> Tensor:
        total.add_(x)
        return x * 2.0 + same

    def args():
        total = rand(device, 8)
        return total, total, rand(device, 8, seed=1)

    with fusing(launches=1):
        agree(braze.script(step), step, args)


def test_hooks_run_once(device):
    source, calls = Net().to(device), []
    fused = braze.script(source)
    fused.register_forward_hook(lambda module, args, result: calls.append(result.shape))
    fused.register_full_backward_hook(lambda module, inputs, outputs: calls.append("backward"))
    fused(rand(device, 6, 8, grad=True)).sum().backward()
    assert calls == [(6, 8), "backward"]


def test_a_copy_is_fused_and_has_its_own_parameters(device):
    fused = braze.script(Net().to(device))
    clone = copy.deepcopy(fused)
    assert clone.linear.weight is not fused.linear.weight
    with fusing():
        torch.testing.assert_close(clone(rand(device, 6, 8)), fused(rand(device, 6, 8)))


@pytest.mark.parametrize(
    "make", [lambda d: soften, lambda d: Net().to(d)], ids=["function", "module"]
)
def test_what_is_saved_runs_in_stock_pytorch(make, device):
    fused, file = braze.script(make(device)), io.BytesIO()
    want = fused(rand(device, 6, 8))
    torch.jit.save(fused, file)
    file.seek(0)
    braze.disable()
    with counting() as counts:
        torch.testing.assert_close(torch.jit.load(file)(rand(device, 6, 8)), want)
    assert counts["launches"] == counts["fallbacks"] == 0


def test_scripts_and_traces_can_call_a_fused_function(device):
    fused, x = braze.script(scale), rand(device, 4, 8)

    def outer(x: Tensor) -> Tensor:
        return fused(x) + 1.0

    for caller in (braze.script(outer), torch.jit.trace(outer, x, check_trace=False)):
        torch.testing.assert_close(caller(x * 3), x * 6 + 1)
