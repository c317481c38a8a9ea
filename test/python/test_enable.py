"""braze.enable: the pass in TorchScript's own executor."""

import io

import pytest
import torch
import torch.nn.functional as F
from torch import Tensor, nn

import braze
from checks import agree, counting, fusing, jit_script, rand


def gated(x: Tensor, y: Tensor) -> Tensor:
    return torch.sigmoid(x) * y + 1.0


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.norm = nn.Linear(8, 8), nn.LayerNorm(8)

    def forward(self, x: Tensor) -> Tensor:
        h = self.norm(F.gelu(self.linear(x)) + x)
        return h.view(h.size(0) * 2, h.size(1) // 2) * 2.0


def reloaded(module):
    file = io.BytesIO()
    torch.jit.save(module, file)
    file.seek(0)
    return torch.jit.load(file)


def test_fuses_from_the_second_call_for_any_number_of_shapes(device):
    scripted = jit_script(gated)
    scripted(rand(device, 4, 8), rand(device, 8))
    for rows in range(2, 40):
        with fusing(launches=1):
            agree(scripted, gated, lambda rows=rows: (rand(device, rows, 8), rand(device, 8)))


@pytest.mark.parametrize(
    "convert",
    [
        lambda module, x: torch.jit.script(module),
        lambda module, x: torch.jit.trace(module, x, check_trace=False),
        lambda module, x: reloaded(torch.jit.trace(module, x, check_trace=False)),
        lambda module, x: torch.jit.freeze(torch.jit.script(module)),
    ],
    ids=["scripted", "traced", "loaded", "frozen"],
)
@torch.no_grad()
def test_modules(convert, device):
    module = Block().to(device).eval()
    converted = convert(module, rand(device, 4, 8))
    converted(rand(device, 4, 8))
    for rows in (4, 6):
        with fusing(launches=1):
            agree(converted, module, lambda rows=rows: (rand(device, rows, 8),))
    reloaded(converted)  # what is saved holds no group


def test_fuses_the_forward_and_backward_graphs_of_training(device):
    scripted = jit_script(gated)

    def args():
        return rand(device, 4, 8, grad=True), rand(device, 8, grad=True)

    agree(scripted, gated, args, calls=4)
    with fusing():
        result = scripted(*args())
    with fusing():
        result.backward(torch.ones_like(result))


def test_fuses_inside_loops_and_branches(device):
    def repeat(x: Tensor, steps: int) -> Tensor:
        for _ in range(steps):
            x = torch.tanh(x) * 0.5 if bool(x[0, 0] > 0) else torch.mm(x, x) * 0.25 + 0.5
        return x

    scripted = jit_script(repeat)
    scripted(rand(device, 4, 4), 3)
    with fusing():
        for steps in (0, 1, 5):
            agree(scripted, repeat, lambda steps=steps: (rand(device, 4, 4), steps))


def test_a_write_is_kept_though_no_result_needs_it(device):
    def update(x: Tensor, y: Tensor) -> None:
        x.mul_(0.5).add_(y)

    scripted = jit_script(update)
    with fusing():
        agree(scripted, update, lambda: (rand(device, 9), rand(device, 9, seed=1)), calls=3)


def test_a_check_inside_a_group_raises_as_in_torchscript(device):
    def normalize(x: Tensor) -> Tensor:
        return F.batch_norm(x * 2.0, None, None, training=True)

    scripted = jit_script(normalize)
    with fusing(launches=1):
        agree(scripted, normalize, lambda: (rand(device, 6, 4),), calls=2)
    with pytest.raises(torch.jit.Error, match="ValueError: Expected more than 1 value"):
        scripted(rand(device, 1, 4))


def test_disable_goes_back_to_pytorch(device):
    braze.disable()
    with counting() as counts:
        agree(jit_script(gated), gated, lambda: (rand(device, 4, 8), rand(device, 8)), calls=3)
    assert counts["launches"] == counts["fallbacks"] == 0


def test_cpu_tensors_stay_with_pytorch_unless_emulated():
    braze.enable()
    with counting() as counts:
        agree(jit_script(gated), gated, lambda: (rand("cpu", 4, 8), rand("cpu", 8)), calls=3)
    assert counts["launches"] == 0
