"""One model in one mode under one compiler, in a process of its own."""

import copy
import statistics
import traceback
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.synchronize import Event
from typing import Any

import torch
from torch import Tensor

import braze
from benchmarks import timing
from benchmarks.models.networks import Batch, Network
from benchmarks.models.zoo import MODELS, trace
from benchmarks.runner import empty_caches

WARM_UP_STEPS, ROUNDS, STEPS_PER_ROUND = 4, 5, 8
# A copy of a larger model in float32 would crowd out the other jobs.
MOST_PARAMETERS_CHECKED = 2e9
# Parts of the names of cuBLAS's, cuDNN's and attention's kernels.
LIBRARIES = "nvjet", "gemm", "gemv", "cublas", "cutlass", "cudnn", "xmma", "flash", "fmha", "conv"


def _compiled(**options: str) -> Callable[[Network, Batch], Any]:
    return lambda network, _: torch.compile(network, **options)  # type: ignore[call-overload]


PEERS = {
    "inductor": _compiled(),
    "reduce-overhead": _compiled(mode="reduce-overhead"),
    "max-autotune": _compiled(mode="max-autotune"),
}
WAYS = {
    "compile": _compiled(backend="braze"),
    "trace": lambda network, batch: braze.script(trace(network, batch)),
}


@dataclass(frozen=True)
class Setting:
    model: str
    mode: str
    batch: int

    def __str__(self) -> str:
        return f"{self.model}_{self.mode}_{self.batch}"


def _step(call: Any, network: Network, batch: Batch, autocast: bool) -> list[Tensor]:
    """The logits, or in training the gradients."""
    if not autocast:
        result = call(*batch)
    else:
        with torch.autocast("cuda", torch.bfloat16):
            result = call(*batch)
    if not result.requires_grad:
        return [result]
    result.backward()
    gradients = [x.grad for x in network.trained if x.grad is not None]
    for parameter in network.trained:
        parameter.grad = None
    return gradients


def _distance(got: list[Tensor], exact: list[Tensor]) -> float:
    distances = [torch.dist(a.float(), b) for a, b in zip(got, exact, strict=True)]
    return float(torch.stack(distances).norm())


def _microseconds(step: Callable[[], object]) -> float:
    def steps() -> None:
        for _ in range(STEPS_PER_ROUND):
            step()

    step()
    return statistics.median(timing.elapsed(steps) for _ in range(ROUNDS)) / STEPS_PER_ROUND


def _profile(step: Callable[[], object]) -> dict[str, Any]:
    """A kernel may start before the one in front has ended. It counts from that end."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        timing.elapsed(step)
    kernels = [x for x in profile.events() or () if x.device_type.name == "CUDA"]
    times: dict[str, float] = Counter()  # type: ignore[assignment]
    busy_until = 0.0
    for kernel in sorted(kernels, key=lambda x: x.time_range.start):
        start, end = kernel.time_range.start, kernel.time_range.end
        times[kernel.name[:100]] += max(end - max(start, busy_until), 0)
        busy_until = max(busy_until, end)
    aten = [
        t for name, t in times.items() if "at::" in name and not any(x in name for x in LIBRARIES)
    ]
    total = sum(times.values())
    return {
        "gpu_us": total,
        "aten_share": sum(aten) / total,
        "kernels": len(kernels),
        "kernel_us": times,
    }


class Job:
    def __init__(self, setting: Setting, compiler: str) -> None:
        """Gets the first result from empty caches, and checks a later one."""
        self.trains = setting.mode == "train"
        torch.set_grad_enabled(self.trains)
        dtype = torch.float32 if self.trains else torch.bfloat16
        self.network = MODELS[setting.model].build("cuda", dtype, self.trains)
        self.batch = self.network.batch(setting.batch)
        self.step(self.network)

        def first_result() -> None:
            with torch.autocast("cuda", torch.bfloat16, self.trains, cache_enabled=False):
                self.compiled = (PEERS | WAYS)[compiler](self.network, self.batch)
            self.step(self.compiled)

        self.figures: dict[str, Any] = {"first_us": timing.elapsed(first_result)}
        for _ in range(WARM_UP_STEPS):
            self.step(self.compiled)
        if sum(x.numel() for x in self.network.parameters()) <= MOST_PARAMETERS_CHECKED:
            self.figures["error"] = self._error_over_eagers()
        torch.cuda.empty_cache()

    def step(self, call: Any) -> list[Tensor]:
        return _step(call, self.network, self.batch, self.trains)

    def measure(self) -> dict[str, Any]:
        def step() -> None:
            self.step(self.compiled)

        self.figures["eager_us"] = _microseconds(lambda: self.step(self.network))
        self.figures["wall_us"] = _microseconds(step)
        before = braze.stats()
        self.figures["peak_bytes"] = torch.cuda.memory_allocated() + timing.peak_bytes(step)
        counts = {name: value - before[name] for name, value in braze.stats().items()}
        return self.figures | counts | _profile(step)

    def _error_over_eagers(self) -> float:
        """Each is the distance from eager's result in float32."""

        def results(call: Any) -> list[Tensor]:
            self.network.rewind()
            return [x.clone() for x in self.step(call)]

        self.network.rewind()
        wide = copy.deepcopy(self.network).widened()
        x, target = self.batch
        exact = _step(wide, wide, (x.float() if x.is_floating_point() else x, target), False)
        return _distance(results(self.compiled), exact) / _distance(results(self.network), exact)


def serve(setting: Setting, compiler: str, parent: Connection, done: Event) -> None:
    """Compiles, says so, waits until it has the machine to itself, and sends its figures.

    It ends only when all are `done`, since the end of a CUDA context would disturb the next.
    """
    with empty_caches():
        try:
            job = Job(setting, compiler)
            parent.send(None)
            parent.recv()
            figures = job.measure()
            torch.cuda.empty_cache()
            parent.send(figures)
        except Exception as error:
            traceback.print_exc(limit=-3)
            parent.send({"failure": str(error)})
        done.wait()
