"""python -m braze demo: fuses a residual layer norm, shows the kernel and checks it."""

import time
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

import braze

CALLS = 200


def add_layer_norm(x: Tensor, residual: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    h = x + residual
    return F.layer_norm(h, [h.size(-1)], weight, bias)


def _microseconds_per_call(function: Callable[..., Any], arguments: list[Tensor]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(CALLS):
        function(*arguments)
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / CALLS * 1e6


def demo() -> None:
    on_gpu = torch.cuda.is_available()
    device, rows, columns = ("cuda", 16384, 1024) if on_gpu else ("cpu", 64, 1024)
    braze.enable(emulate=not on_gpu)
    shapes = [(rows, columns), (rows, columns), (columns,), (columns,)]
    arguments = [torch.randn(shape, device=device, dtype=torch.float16) for shape in shapes]

    fused = braze.script(add_layer_norm)
    report = braze.explain(fused, *arguments, timed=False)
    if not report.kernels or report.unfused:
        raise SystemExit(f"The demo was not fused:\n{report}")
    print(*(kernel.source for kernel in report.kernels), report, sep="\n")

    got, want = fused(*arguments), add_layer_norm(*arguments)
    torch.testing.assert_close(got, want, rtol=1e-2, atol=1e-2)
    print(f"\nlayer_norm(x + residual) on {rows} x {columns} float16 values agrees with eager.")
    if on_gpu:
        ours = _microseconds_per_call(fused, arguments)
        eager = _microseconds_per_call(add_layer_norm, arguments)
        print(f"{torch.cuda.get_device_name()}: Braze {ours:.1f} us, eager {eager:.1f} us a call.")
    else:
        print("There is no GPU, so the kernel ran on the emulator and was not timed.")
