"""One model in one mode under one compiler, in a process of its own."""

import copy
import statistics
import traceback
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.synchronize import Event
from typing import Any

import torch
from torch import Tensor, nn

import braze
from benchmarks import timing
from benchmarks.models.zoo import MODELS, batch_for, trace
from benchmarks.runner import empty_caches

ROUNDS, STEPS_PER_ROUND = 3, 4

COMPILERS: dict[str, Callable[..., Any]] = {
    "inductor": lambda network, batch: torch.compile(network),
    "compile": lambda network, batch: torch.compile(network, backend="braze"),
    "trace": lambda network, batch: braze.script(trace(network, batch)),
}


@dataclass(frozen=True)
class Setting:
    model: str
    train: bool
    batch: int

    def __str__(self) -> str:
        return f"{self.model}_{'train' if self.train else 'infer'}_{self.batch}"


def _step(call: Any, parameters: list[nn.Parameter], batch: tuple[Tensor, ...]) -> list[Tensor]:
    """The logits, or in training the gradients."""
    result = call(*batch)
    if not result.requires_grad:
        return [result]
    return list(torch.autograd.grad(result, parameters, materialize_grads=True))


def _distance(got: list[Tensor], exact: list[Tensor]) -> float:
    distances = [torch.dist(a.float(), b) for a, b in zip(got, exact, strict=True)]
    return float(torch.stack(distances).norm())


def _microseconds(step: Callable[[], object]) -> float:
    def steps() -> None:
        for _ in range(STEPS_PER_ROUND):
            step()

    steps()
    return statistics.median(timing.elapsed(steps) for _ in range(ROUNDS)) / STEPS_PER_ROUND


class Job:
    def __init__(self, setting: Setting, compiler: str) -> None:
        """Gets the first result from empty caches, and checks it."""
        torch.set_grad_enabled(setting.train)
        self.network = MODELS[setting.model].build("cuda", torch.bfloat16, setting.train)
        self.batch = batch_for(self.network, setting.batch)
        self.step = partial(_step, parameters=list(self.network.parameters()), batch=self.batch)
        self.step(self.network)

        def first_result() -> None:
            self.compiled = COMPILERS[compiler](self.network, self.batch)
            self.step(self.compiled)

        self.figures: dict[str, Any] = {"first_us": timing.elapsed(first_result)}
        self.figures["error"] = self._error_over_eagers()
        if braze.stats()["launches"]:
            left = braze.explain(self.compiled, *self.batch, timed=False).unfused
            self.figures["unfused"] = Counter(op.operator.removeprefix("aten::") for op in left)
            self.figures |= braze.stats()
        torch.cuda.empty_cache()

    def measure(self) -> dict[str, Any]:
        return self.figures | {
            "eager_us": _microseconds(lambda: self.step(self.network)),
            "wall_us": _microseconds(lambda: self.step(self.compiled)),
        }

    def _error_over_eagers(self) -> float:
        """Each is the distance from eager's result in float32."""
        wide = copy.deepcopy(self.network).float()
        batch = tuple(x.float() if x.is_floating_point() else x for x in self.batch)
        exact = _step(wide, list(wide.parameters()), batch)
        ours, eagers = (_distance(self.step(f), exact) for f in (self.compiled, self.network))
        return ours / eagers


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
