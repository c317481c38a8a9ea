"""Times what a sequence length that is new to the process costs a model of 12 layers.

Each figure is the first call at a length minus the second, as the median over some lengths. The
kernels are on disk, since another process has run the same lengths before.
"""

import multiprocessing
import statistics
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import torch
import transformers

from benchmarks import timing
from benchmarks.runner import empty_caches

SIZES: dict[str, Any] = {"hidden_size": 768, "num_hidden_layers": 12, "num_attention_heads": 12}
MODELS = {
    "bert": lambda: transformers.BertModel(transformers.BertConfig(**SIZES)),
    "llama": lambda: transformers.LlamaModel(
        transformers.LlamaConfig(
            **SIZES, intermediate_size=2048, num_key_value_heads=4, use_cache=False
        )
    ),
}
# Dynamo makes the length symbolic at the second.
FIRST_LENGTHS = 16, 24, 30
LENGTHS = 33, 37, 50, 77, 101, 130, 131, 200, 257, 300, 411


@torch.no_grad()
def stall(name: str, compiled: bool) -> float:
    with torch.device("cuda"):
        model = MODELS[name]().bfloat16().eval()
    call = torch.compile(model, backend="braze") if compiled else model

    def extra(length: int) -> float:
        step = partial(call, torch.zeros(2, length, dtype=torch.long, device="cuda"))
        return timing.elapsed(step) - min(timing.elapsed(step), timing.elapsed(step))

    return statistics.median([*map(extra, FIRST_LENGTHS + LENGTHS)][len(FIRST_LENGTHS) :])


def main() -> None:
    jobs = [(name, compiled) for name in MODELS for compiled in (False, True)]
    with empty_caches():
        for _ in range(2):
            with ProcessPoolExecutor(len(jobs), multiprocessing.get_context("fork")) as pool:
                stalls = [future.result() for future in [pool.submit(stall, *job) for job in jobs]]
    for (name, compiled), microseconds in zip(jobs, stalls, strict=True):
        print(f"{name:6} {'braze' if compiled else 'eager':6} {microseconds / 1e3:6.1f} ms")


if __name__ == "__main__":
    main()
