"""What the benchmark's child processes do. Workloads reach them as functions that make one."""

import faulthandler
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from benchmarks import timing
from benchmarks.contenders import WAYS, Call, prepare
from benchmarks.problem import Problem
from benchmarks.workloads import Workload

# TorchScript profiles a forward, and then its backward, before it optimises them.
WARM_UP_CALLS = 6
PATIENCE_SECONDS = 240

Figures = dict[str, Any]

_problems: dict[str, Problem] = {}


def _problem_of(workload: Workload) -> Problem:
    """Only the last is kept, for the contenders that follow."""
    if workload.name not in _problems:
        _problems.clear()
        _problems[workload.name] = Problem(workload)
    return _problems[workload.name]


@contextmanager
def _ended_if_stuck() -> Iterator[None]:
    faulthandler.enable()
    faulthandler.dump_traceback_later(PATIENCE_SECONDS, exit=True)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()


def start_compiling(gpu: Any) -> None:
    """Makes Inductor take the lock `gpu` while it times, so that others do not mislead it."""
    from torch._inductor.runtime.benchmarking import benchmarker

    benchmark = benchmarker.benchmark_gpu

    def benchmark_alone(*args: Any, **kwargs: Any) -> Any:
        with gpu:
            return benchmark(*args, **kwargs)

    benchmarker.benchmark_gpu = benchmark_alone  # type: ignore[method-assign]
    prepare("inductor", _warm_up)(torch.ones(8, device="cuda"))


def _warm_up(x: torch.Tensor) -> torch.Tensor:
    return (x + 1).sum()


def compile_ahead(make: Callable[[], Workload], contender: str) -> float:
    """Fills Inductor's disk cache, and returns the microseconds to its first result."""
    with _ended_if_stuck():
        problem = Problem(make())
        args = problem.arguments(0)
        call = problem.timed_call(prepare(contender, problem.workload.fn))
        microseconds = timing.elapsed(lambda: call(*args))
        torch.cuda.empty_cache()
        return microseconds


def describe(make: Callable[[], Workload]) -> Figures:
    problem = _problem_of(make())
    speed = timing.copy_bytes_per_microsecond()
    return {
        "card": torch.cuda.get_device_name(),
        "copy_bytes_per_us": speed,
        "bytes": problem.floor_bytes,
        "floor_us": problem.floor_bytes / speed,
    }


def _start(problem: Problem, contender: str) -> tuple[Call, Figures]:
    args = problem.sets[0]
    calls: list[Call] = []

    def first_call() -> None:
        calls.append(problem.timed_call(prepare(contender, problem.workload.fn)))
        calls[0](*args)

    figures = {"first_call_us": timing.elapsed(first_call)}
    for _ in range(WARM_UP_CALLS):
        calls[0](*args)
    return calls[0], figures


def _time(problem: Problem, call: Call) -> Figures:
    figures = {
        "peak_bytes": timing.peak_bytes(lambda: call(*problem.sets[0])),
        "wall_us": timing.wall_time_per_call(call, problem.sets),
    }
    replay = timing.Replay(call, problem.sets)
    return figures | {
        "gpu_us": replay.time_per_call(),
        "errors": problem.errors(replay.results[0]),
        "kernels": replay.kernels_per_call(),
    }


def _measure_peer(problem: Problem, peer: str) -> Figures:
    call, figures = _start(problem, peer)
    return figures | _time(problem, call)


def _measure_braze(problem: Problem, way: str) -> Figures:
    import braze

    print(f"# {problem.workload.name} {way}", file=sys.stderr, flush=True)
    # The folder is the benchmark's own. An earlier workload may have left a winner for this one.
    if way == "first":
        torch.ops.braze.clear_cache()
    before = braze.stats()
    try:
        call, figures = _start(problem, way)
        if way != "first":
            figures["tune_us"] = timing.elapsed(
                lambda: figures.update(braze.tune(progress=False)._asdict())
            )
        figures |= _time(problem, call)
    finally:
        braze.disable()
    return figures | {key: braze.stats()[key] - before[key] for key in ("compiles", "fallbacks")}


def measure(make: Callable[[], Workload], contender: str) -> Figures:
    """Raises only if the process is of no more use."""
    with _ended_if_stuck():
        problem = _problem_of(make())
        try:
            return (_measure_braze if contender in WAYS else _measure_peer)(problem, contender)
        except Exception as error:
            traceback.print_exc()
            torch.cuda.synchronize()
            return {"failure": str(error)}
