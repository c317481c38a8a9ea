"""An internal failure costs one warning, and never the result."""

import re
import warnings

import pytest
import torch
from torch import Tensor

import braze
from checks import agree, counting, fusing, rand, run_python

ops = torch.ops.braze


@pytest.fixture
def inject():
    yield ops.inject_fault
    ops.inject_fault("none")
    ops.set_strict(True)


def update(x: Tensor, y: Tensor) -> Tensor:
    x.mul_(0.5)
    return (x + y).sum(0)


@pytest.mark.parametrize("stage", ["translate", "schedule", "lower", "compile", "load", "launch"])
def test_a_failure_gives_eagers_result_and_one_warning(stage, inject, device):
    ops.set_strict(False)
    inject(stage)
    fused = braze.script(update)

    def args():
        return rand(device, 4, 8), rand(device, 8)

    with warnings.catch_warnings(record=True) as caught, counting() as counts:
        warnings.simplefilter("always")
        agree(fused, update, args, calls=2)
        inject("none")
        agree(fused, update, args)  # it is not tried again
    assert (counts["launches"], counts["fallbacks"]) == (0, 3)
    [message] = [str(warning.message) for warning in caught]
    assert f"a fault was injected at '{stage}'" in message
    if stage != "translate":
        assert ops.replay(re.search(r"braze replay (\S+)", message)[1])


def test_strict_makes_it_an_error(inject, device):
    inject("lower")
    with pytest.raises(RuntimeError, match="a fault was injected"):
        braze.script(update)(rand(device, 4, 8), rand(device, 8))


@pytest.mark.filterwarnings("ignore:Braze failed")
@pytest.mark.parametrize("stage", ["compile", "launch"])
def test_a_failed_backward_gives_the_gradient_with_the_forwards_mask(stage, inject, device):
    def drop(x: Tensor) -> Tensor:
        return torch.dropout(x, 0.5, True) * 3.0

    x = torch.ones(256, device=device, requires_grad=True)
    with fusing():
        result = braze.script(drop)(x)
    ops.set_strict(False)
    inject(stage)
    with counting() as counts:
        result.sum().backward()
    assert (counts["launches"], counts["fallbacks"]) == (0, 1)
    torch.testing.assert_close(x.grad, result)


def test_out_of_memory_is_pytorchs_error_and_the_next_call_works(device):
    def outer(a: Tensor, b: Tensor) -> Tensor:
        return a[:, None] * b

    fused, long = braze.script(outer), rand(device, 1).expand(2**20)
    with pytest.raises(RuntimeError) as want:
        outer(long, long)
    with pytest.raises(want.type, match="allocate"):
        fused(long, long)
    with fusing():
        agree(fused, outer, lambda: (rand(device, 4), rand(device, 8)))


def test_the_process_may_end_while_the_compiler_starts():
    assert run_python("-c", "import braze; braze.enable()").stderr == ""


@pytest.mark.gpu
def test_the_process_may_end_while_the_tuner_runs(tmp_path):
    source = (
        "import braze, torch; from benchmarks.workloads import scaled_softmax\n"
        "fused, x = braze.script(scaled_softmax), torch.ones(4096, 1024, device='cuda')\n"
        "for _ in range(50_000): fused(x)"
    )
    assert run_python("-c", source, BRAZE_CACHE_DIR=str(tmp_path), BRAZE_TUNE="auto").stderr == ""
