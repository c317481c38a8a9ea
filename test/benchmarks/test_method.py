"""The benchmark's floor and error rule."""

import pytest
import torch

from benchmarks.problem import Problem, distinct_bytes
from benchmarks.report import Row, Table
from benchmarks.workloads import WORKLOADS, Workload, add_layer_norm, norm_args


@pytest.mark.parametrize(
    ("view", "expected"),
    [
        (lambda x: x, 64 * 64 * 4),
        (lambda x: x.t(), 64 * 64 * 4),
        (lambda x: x[0].expand(9, 64), 64 * 4),
        (lambda x: x[:, 0], 64 * 32),
        (lambda x: x[:, 7:9], 64 * 64),
        (lambda x: x[:, ::2], 64 * 64 * 4),
        (lambda x: x[::2], 32 * 64 * 4),
    ],
)
def test_counts_each_sector_once(view, expected):
    assert distinct_bytes(view(torch.empty(64, 64))) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("bias_gelu", 2 * (2 * 8192 * 4096 + 4096)),
        ("train_bias_gelu", 2 * (5 * 8192 * 4096 + 2 * 4096)),
        ("train_add_layer_norm", 2 * (9 * 16384 * 1024 + 4 * 1024)),
    ],
)
def test_floor(name, expected):
    (workload,) = (workload for workload in WORKLOADS if workload.name == name)
    assert Problem(workload, "meta").floor_bytes == expected


def test_errors_cover_results_and_gradients():
    problem = Problem(Workload("", "", add_layer_norm, lambda m: norm_args(m, 4, 8), True), "cpu")
    results = problem.timed_call(add_layer_norm)(*problem.sets[0])
    results[-1] = 2 * results[-1]
    *right, wrong = problem.errors(results)
    assert len(right) == 5 and all(0 < error < 0.02 for error in right)
    assert wrong == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(
    ("errors", "meets"),
    [([2.9e-3, 9e-7], True), ([3.1e-3, 0], False), ([0, 2e-6], False), ([float("nan"), 0], False)],
)
def test_error_rule(errors, meets):
    contenders = {
        "eager": {"errors": [1e-3, 0]},
        "inductor": {"errors": [2e-3, 0]},
        "tuned": {"errors": errors, "kernels": ["braze_rows"]},
    }
    line = Table(list(contenders)).line(Row("name", "family", {}, contenders))
    assert ("WRONG" not in line) == meets


def test_a_mean_that_lacks_a_workload_is_marked():
    timed = Row("a", "", {"floor_us": 2}, {"eager": {"gpu_us": 8}, "tuned": {"gpu_us": 3}})
    failed = Row("b", "", {"floor_us": 2}, {"eager": {"gpu_us": 2}, "tuned": {"failure": ""}})
    lines = list(Table(["eager", "tuned"]).summary({"all": [timed, failed]}))
    assert lines[0].split()[-2:] == ["2.00", "*1.50"]
