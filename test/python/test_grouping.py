"""Which operators share a group, around those that only PyTorch runs."""

import torch
from torch import Tensor

import braze
from checks import agree, fusing, rand


def groups_of(fn, device):
    def args():
        return rand(device, 8, 8), rand(device, 8, 8, seed=1)

    fused = braze.script(fn)
    with fusing():
        agree(fused, fn, args)
    kernels = braze.explain(fused, *args(), timed=False).kernels
    groups = {kernel.group: " ".join(kernel.operators).replace("aten::", "") for kernel in kernels}
    return list(groups.values())


def test_an_unrelated_operator_does_not_cut_a_group(device):
    def fn(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        h = x.sin()
        other = y.sort()[0]
        return h.cos(), other

    assert groups_of(fn, device) == ["sin cos"]


def test_work_moves_to_where_it_is_first_used(device):
    def fn(x: Tensor, y: Tensor) -> Tensor:
        shared = x.abs()
        late = shared.sqrt() + y
        return shared.sin().sort()[0] * late

    assert groups_of(fn, device) == ["abs sin", "sqrt add mul"]


def test_reductions_and_results_stay_with_their_operands(device):
    def fn(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        h = x + y
        return h.sin().sort()[0] * h.sum(0), h.cos()

    assert groups_of(fn, device) == ["add sin sum cos", "mul"]


def test_ten_thousand_operators_are_grouped(device):
    lines = "".join(f"    x = torch.kron(x * 0.5 + {i % 3}.0, w).tanh()\n" for i in range(2500))
    unit = torch.jit.CompilationUnit(f"def chain(x, w):\n{lines}    return x\n")
    args = rand(device, 2, 2), rand(device, 1, 1) * 0.1
    with fusing(launches=2501):
        got = braze.script(unit.chain)(*args)
    with torch.jit.optimized_execution(False):
        torch.testing.assert_close(got, unit.chain(*args))
