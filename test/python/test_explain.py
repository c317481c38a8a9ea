from html.parser import HTMLParser

import pytest
import torch
from torch import Tensor

import braze
from checks import rand


def layer(x: Tensor, w: Tensor) -> Tensor:
    return torch.softmax(torch.mm(x * 2.0, w) + 1.0, -1)


def test_says_which_operators_went_into_which_kernel(device):
    report = braze.explain(layer, rand(device, 4, 8), rand(device, 8, 8), timed=False)
    before, after = report.kernels
    assert (before.operators, after.operators) == (("aten::mul",), ("aten::add", "aten::softmax"))
    assert before.bytes_moved == after.bytes_moved == 2 * 4 * 8 * 4
    assert after.name in after.source and after.name in after.ptx
    assert after.registers > 0 and after.strategy in after.schedule
    assert [op.operator for op in report.unfused] == ["aten::mm"]
    assert str(report).startswith("3 operators in 2 kernels, 1 left to PyTorch\ngroup 0: mul\n")


def test_reports_the_backward_pass_and_leaves_gradients_alone(device):
    x, w = rand(device, 4, 8), rand(device, 8, 8, grad=True)
    report = braze.explain(layer, x, w, timed=False, backward=True)
    assert [kernel.operators[0] for kernel in report.kernels] == [
        "aten::mul",
        "aten::add",
        "backward",
    ]
    assert w.grad is None
    with pytest.raises(ValueError, match="no result of the call has a gradient"):
        braze.explain(layer, x, w.detach(), backward=True)


def test_says_why_an_operator_was_left(device):
    def double(x: Tensor) -> Tensor:
        return x * 2.0

    [left] = braze.explain(double, rand(device, 4).to(torch.complex64)).unfused
    assert left.operator == "aten::mul" and ("dtype" in left.reason or "GPU" in left.reason)


def test_an_exception_ends_the_log(device):
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        braze.explain(layer, rand(device, 4, 8), rand(device, 4, 8))
    assert braze.explain(layer, rand(device, 4, 8), rand(device, 8, 8), timed=False).kernels


def test_text_stays_text_in_the_page(tmp_path):
    hostile = "<script>alert('é')</script> &amp;"
    braze.Report((), (braze.Unfused(hostile, hostile),)).save(tmp_path / "report.html")
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append(tag)
    parser.handle_data = texts.append
    parser.feed((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert "script" not in tags and hostile in texts


def test_names_from_the_graph_stay_out_of_the_source(device):
    unit = torch.jit.CompilationUnit("def secret_model(secret_input): return secret_input * 2.0\n")
    [kernel] = braze.explain(unit.secret_model, rand(device, 4), timed=False).kernels
    assert "secret" not in kernel.source


@pytest.mark.gpu
def test_kernels_are_timed_and_named_in_the_profiler():
    args = rand("cuda", 1024, 1024), rand("cuda", 1024, 1024)
    fused = braze.script(layer)
    kernels = braze.explain(fused, *args).kernels
    assert all(kernel.microseconds > 0 and kernel.floor_microseconds > 0 for kernel in kernels)
    with torch.profiler.profile() as profile:
        fused(*args)
        torch.cuda.synchronize()
    assert {kernel.name for kernel in kernels} <= {event.name for event in profile.events()}
