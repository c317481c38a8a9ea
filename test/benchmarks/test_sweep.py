"""The sweep's cases can be drawn, scripted and judged."""

import math

import pytest
import torch

from benchmarks.contenders import prepare
from benchmarks.problem import Problem, tensors_in
from benchmarks.sweep.cases import draw
from benchmarks.sweep.functions import FUNCTIONS
from benchmarks.workloads import Make


@pytest.mark.parametrize("position", range(len(FUNCTIONS)), ids=lambda i: FUNCTIONS[i].fn.__name__)
def test_eager_is_near_its_float64_self(position):
    prepare("nnc", FUNCTIONS[position].fn)
    for seed in range(2):
        problem = Problem(draw(seed, position, 1e3, 1e5), "cpu")
        results = problem.timed_call(problem.workload.fn)(*problem.arguments(0))
        assert max(problem.errors(results)) < 0.2, problem.workload.name


def test_sizes_span_the_range():
    workloads = [draw(0, position, 1e3, 2e9) for position in range(4 * len(FUNCTIONS))]
    with torch.no_grad():
        inputs = [tensors_in(workload.args(Make("meta", False))) for workload in workloads]
    sizes = [sum(x.nbytes for x in tensors) for tensors in inputs]
    assert {int(math.log10(size)) for size in sizes} >= set(range(3, 10))
    assert max(sizes) < 4e9
