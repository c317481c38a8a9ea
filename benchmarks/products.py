"""Times matrix products of real models, with what stands around them there, against eager."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch.nn.functional as F
from torch import Tensor

from benchmarks import runner
from benchmarks.contenders import WAYS
from benchmarks.workloads import Make, Workload, linear_gelu, norm_gated_linear


def plain(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    return F.linear(x, w, b)


def with_gelu(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    return F.gelu(F.linear(x, w, b))


def with_relu(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    return F.relu(F.linear(x, w, b))


def with_gate(x: Tensor, w: Tensor, b: Tensor, other: Tensor) -> Tensor:
    return F.silu(F.linear(x, w, b)) * other


def with_residual(x: Tensor, w: Tensor, b: Tensor, other: Tensor) -> Tensor:
    return F.linear(x, w, b) + other


def with_norm(x: Tensor, w: Tensor, b: Tensor, other: Tensor) -> Tensor:
    return F.layer_norm(F.linear(x, w, b) + other, [w.size(0)])


def scores(q: Tensor, k: Tensor) -> Tensor:
    return (q @ k.transpose(-1, -2) * 0.125).softmax(-1)


# The function, and the rows, the outputs and the inputs of its linear layer.
LAYERS: dict[str, tuple[Callable[..., Tensor], int, int, int]] = {
    "bert_qkv": (plain, 4096, 2304, 768),
    "bert_up": (with_gelu, 4096, 3072, 768),
    "bert_up_one": (with_gelu, 384, 3072, 768),
    "bert_down": (with_norm, 4096, 768, 3072),
    "gpt2_up": (linear_gelu, 8192, 3072, 768),
    "gpt2_xl_up": (linear_gelu, 2048, 6400, 1600),
    "gpt2_head_step": (plain, 1, 50257, 768),
    "gpt2_up_step": (linear_gelu, 1, 3072, 768),
    "t5_up": (with_relu, 8192, 2048, 512),
    "opt_up": (with_relu, 2048, 16384, 4096),
    "vit_up": (with_gelu, 12608, 3072, 768),
    "vit_head": (plain, 64, 1000, 768),
    "swin_up": (with_gelu, 100352, 384, 96),
    "convnext_up": (with_gelu, 25088, 768, 192),
    "convnext_down": (with_residual, 25088, 192, 768),
    "whisper_up": (with_gelu, 1500, 5120, 1280),
    "dlrm_bottom": (with_relu, 16384, 256, 512),
    "dlrm_dense": (with_relu, 16384, 512, 13),
    "nerf_hidden": (with_relu, 262144, 256, 256),
    "qwen_gate": (with_gate, 4096, 4864, 896),
    "llama_gate": (with_gate, 2048, 14336, 4096),
    "llama_qkv_step": (plain, 1, 6144, 4096),
    "llama_out_step": (with_residual, 1, 4096, 4096),
    "llama_down_step": (with_residual, 1, 4096, 14336),
    "llama_down_step4": (with_residual, 4, 4096, 14336),
    "llama_kv_step2": (plain, 2, 1024, 4096),
    "llama_out_step16": (with_residual, 16, 4096, 4096),
    "gate_8192": (with_gate, 8192, 4096, 1024),
}
GATED = {"llama_mlp_step": (1, 14336, 4096), "qwen_mlp_step4": (4, 4864, 896)}
ATTENTION = {"bert_scores": (8, 12, 512, 64)}
NAMES = [*LAYERS, *GATED, *ATTENTION]


def workload(name: str) -> Workload:
    def layer_arguments(m: Make) -> tuple[Any, ...]:
        fn, rows, outputs, inputs = LAYERS[name]
        weight = m.param(outputs, inputs, scale=inputs**-0.5)
        args = m.act(rows, inputs), weight, m.param(outputs), m.act(rows, outputs)
        return args[: fn.__code__.co_argcount]

    def gated_arguments(m: Make) -> tuple[Any, ...]:
        rows, outputs, inputs = GATED[name]
        weights = (m.param(outputs, inputs, scale=inputs**-0.5) for _ in range(2))
        return m.act(rows, inputs), m.param(inputs), *weights

    if name in LAYERS:
        return Workload(name, "layer", LAYERS[name][0], layer_arguments)
    if name in GATED:
        return Workload(name, "gated", norm_gated_linear, gated_arguments)
    shape = ATTENTION[name]
    return Workload(name, "attention", scores, lambda m: (m.act(*shape), m.act(*shape)))


def main() -> None:
    parser = runner.options(__doc__)
    parser.set_defaults(peers=[])
    makers: list[runner.Maker] = [partial(workload, name) for name in NAMES]
    rows, table = runner.run(makers, parser.parse_args())
    print(*table.summary({"all": rows}), sep="\n")
    for way in (way for way in table.contenders if way in WAYS):
        for figure in ("gpu_us", "wall_us"):
            speedup, name = min((row.speedup(way, figure) or 0, row.name) for row in rows)
            print(f"{way}: the least speedup in {figure} is {speedup:.2f}, on {name}")


if __name__ == "__main__":
    main()
