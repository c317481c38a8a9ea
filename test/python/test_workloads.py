"""The benchmark's workloads, shrunk, are wholly fused and as accurate as eager."""

import pytest
import torch

import braze
from benchmarks.problem import widened
from benchmarks.workloads import WORKLOADS, Make
from checks import counting, fusing, jit_script, observe, strides_that_matter

SMALLER = {320: 64, 256: 12, 197: 37, 128: 16, 96: 12, 64: 4, 56: 6, 32: 3, 28: 6, 12: 2}


def shrink(size):
    if size > 200_000:
        return size // 2000
    return size // 64 | size % 2 if size >= 512 else SMALLER.get(size, size)


class MakeSmall(Make):
    def const(self, *shape, **options):
        return super().const(*map(shrink, shape), **options)

    def index(self, high, *shape):
        return super().index(shrink(high), *map(shrink, shape))


def error(got, exact):
    return float((got.detach().double() - exact.detach()).norm() / exact.detach().norm())


@pytest.mark.parametrize("workload", WORKLOADS, ids=lambda workload: workload.name)
def test_workload(workload, device):
    args = workload.args(MakeSmall(device, workload.train))
    fused = braze.script(workload.fn)
    with fusing():
        got = observe(fused, args)
    left = {op.operator for op in braze.explain(fused, *args, timed=False).unfused}
    assert left <= ({"aten::linear"} if workload.family == "matmul" else set())

    eager, exact = observe(workload.fn, args), observe(workload.fn, tuple(map(widened, args)))
    assert got["aliasing"] == eager["aliasing"]
    for name in (name for name in eager if name.startswith(("output", "gradient"))):
        assert got[name].dtype == eager[name].dtype
        assert strides_that_matter(got[name]) == strides_that_matter(eager[name])
        # With few elements, eager's own error may be small by luck.
        allowed = max(1.5 * error(eager[name], exact[name]), torch.finfo(got[name].dtype).eps, 1e-6)
        assert error(got[name], exact[name]) <= allowed, name


@pytest.mark.parametrize(
    "workload",
    [w for w in WORKLOADS if not w.train and w.family != "matmul"],
    ids=lambda workload: workload.name,
)
def test_torchscripts_executor_runs_the_same_kernels(workload, device):
    args = workload.args(MakeSmall(device, train=False))
    with counting() as counts:
        want = braze.script(workload.fn)(*args)
    scripted = jit_script(workload.fn)
    scripted(*args)
    with fusing(counts["launches"]):
        got = scripted(*args)
    torch.testing.assert_close(got, want, rtol=0, atol=0)
