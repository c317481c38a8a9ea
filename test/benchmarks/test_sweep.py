"""The sweep's cases are fused and right."""

import math

import pytest
import torch

import braze
from benchmarks.contenders import prepare
from benchmarks.problem import Problem, tensors_in
from benchmarks.sweep.cases import draw
from benchmarks.sweep.functions import FUNCTIONS
from benchmarks.workloads import Make
from checks import fusing


@pytest.mark.parametrize("position", range(len(FUNCTIONS)), ids=lambda i: FUNCTIONS[i].fn.__name__)
def test_is_wholly_fused_and_as_exact_as_eager(position, device):
    problem = Problem(draw(0, position, 4e3, 2e4), device)
    fn, args = problem.workload.fn, problem.arguments(0)
    fused = prepare("first", fn)
    with fusing():
        results = problem.timed_call(fused)(*args)
    assert braze.explain(fused, *args[problem.workload.train :], timed=False).unfused == ()

    # The error of a result with few elements may be small by chance.
    rounding = 4 * max(torch.finfo(x.dtype).eps for x in tensors_in(args) if x.is_floating_point())
    eager = problem.errors(problem.timed_call(fn)(*args))
    for error, allowed in zip(problem.errors(results), eager, strict=True):
        assert error <= max(1.5 * allowed, rounding), problem.workload.name


def test_sizes_span_the_range():
    workloads = [draw(0, position, 1e3, 2e9) for position in range(4 * len(FUNCTIONS))]
    with torch.no_grad():
        inputs = [tensors_in(workload.args(Make("meta", False))) for workload in workloads]
    sizes = [sum(x.nbytes for x in tensors) for tensors in inputs]
    assert {int(math.log10(size)) for size in sizes} >= set(range(3, 10))
    assert max(sizes) < 4e9
