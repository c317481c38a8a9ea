"""Times each way into Braze: a first call, one from the disk cache, a new shape, steady calls.

The function is a residual layer norm of 4 rows. Each start is a process that has run another
function before, so that loading PyTorch's and NVIDIA's libraries does not count.
"""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import torch
from torch.utils._pytree import tree_leaves

from benchmarks import timing
from benchmarks.contenders import prepare
from benchmarks.runner import empty_caches
from benchmarks.workloads import Make, add_layer_norm, norm_args, row_dot

# TorchScript's own executor fuses only after it has profiled.
CALLS_UNTIL_FUSED = {"enable": 3}
CONTENDERS = {"script": "first", "enable": "enable", "compile": "compile", "inductor": "inductor"}


def start(contender: str) -> tuple[float, float, float, float]:
    make = Make("cuda", train=False)
    args, other_shape = norm_args(make, 4, 4096), norm_args(make, 6, 4096)
    calls = range(CALLS_UNTIL_FUSED.get(contender, 1))
    other_function = prepare(contender, row_dot)
    for _ in calls:
        other_function(*args[:2])
    add_layer_norm(*args)

    fn = prepare(contender, add_layer_norm)
    first = timing.elapsed(lambda: [fn(*args) for _ in calls])
    steady = timing.wall_time_per_call(fn, [args])
    new_shape = timing.elapsed(lambda: [fn(*other_shape) for _ in calls])

    fn = prepare(contender, add_layer_norm)
    leaves = tuple(x.detach().requires_grad_() for x in args)
    gradients = [torch.ones_like(y) for y in tree_leaves(add_layer_norm(*args))]

    def train(*leaves: torch.Tensor) -> object:
        return torch.autograd.grad(fn(*leaves), leaves, gradients)

    for _ in range(4):
        train(*leaves)
    return first, new_shape, steady, timing.wall_time_per_call(train, [leaves])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=[*CONTENDERS])
    chosen = parser.parse_args().only
    columns = "first, ms", "from disk, ms", "new shape, ms", "steady, us", "training, us"
    print(" " * 10 + "".join(f"{column:>14}" for column in columns))
    for name in chosen:
        starts = []
        with empty_caches():
            for _ in range(2):
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                    starts.append(process.submit(start, CONTENDERS[name]).result())
        (first, new_shape, *steady), (from_disk, *_) = starts
        cells = (first / 1e3, from_disk / 1e3, new_shape / 1e3, *steady)
        print(f"{name:10}" + "".join(f"{cell:14.1f}" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
