"""Clocks for calls that run on a GPU. All times are in microseconds."""

import itertools
import statistics
import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch
from cuda.bindings import driver

# A replay has at least this many calls, so that its own start hardly counts.
LEAST_CALLS_PER_REPLAY = 8
REPLAYS = 11
WALL_CALLS = 200
# A round runs unless the earlier ones took this long. Three outvote one stall of the host.
WALL_PATIENCE = (1e6,) * 3 + (1e5,) * 6

Sets = Sequence[tuple[Any, ...]]


def elapsed(work: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    work()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1e6


class Replay:
    """A CUDA graph of calls on each of the sets in turn, whose results all stay alive."""

    def __init__(self, call: Callable[..., Any], sets: Sets) -> None:
        self._graph = torch.cuda.CUDAGraph(keep_graph=True)
        rounds = -(-LEAST_CALLS_PER_REPLAY // len(sets))
        with torch.cuda.graph(self._graph):
            self.results = [call(*args) for _ in range(rounds) for args in sets]

    def time_per_call(self) -> float:
        ends = [torch.cuda.Event(enable_timing=True) for _ in range(REPLAYS + 1)]
        for end in ends:
            self._graph.replay()
            end.record()
        torch.cuda.synchronize()
        milliseconds = statistics.median(a.elapsed_time(b) for a, b in itertools.pairwise(ends))
        return milliseconds * 1e3 / len(self.results)

    def kernels_per_call(self) -> list[str]:
        """Read from the graph, since a profiler would slow every later launch of the process."""
        graph = self._graph.raw_cuda_graph()
        _, _, count = driver.cuGraphGetNodes(graph)
        _, nodes, _ = driver.cuGraphGetNodes(graph, count)
        return [_name_of(node) for node in nodes[: count // len(self.results)]]


def _name_of(node: Any) -> str:
    _, kind = driver.cuGraphNodeGetType(node)
    if kind != driver.CUgraphNodeType.CU_GRAPH_NODE_TYPE_KERNEL:
        return str(kind.name).removeprefix("CU_GRAPH_NODE_TYPE_").lower()
    _, launch = driver.cuGraphKernelNodeGetParams(node)
    name = launch and driver.cuFuncGetName(launch.func)[1]
    return name.decode() if name else "unnamed"


def wall_time_per_call(call: Callable[..., Any], sets: Sets) -> float:
    calls = list(itertools.islice(itertools.cycle(sets), WALL_CALLS))

    def back_to_back() -> None:
        for args in calls:
            call(*args)

    rounds: list[float] = []
    for patience in WALL_PATIENCE:
        if sum(rounds) < patience:
            rounds.append(elapsed(back_to_back))
    return statistics.median(rounds) / WALL_CALLS


def peak_bytes(work: Callable[[], object]) -> int:
    """The most that it holds at once, beyond what was allocated before."""
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    work()
    return torch.cuda.max_memory_allocated() - before


@cache
def copy_bytes_per_microsecond() -> float:
    """Read and written by a large copy."""
    source, target = torch.empty(2, 1 << 29, dtype=torch.int16, device="cuda").random_()

    def copies(count: int) -> float:
        return elapsed(lambda: [target.copy_(source) for _ in range(count)]) / count

    copies(20)
    return 2 * source.nbytes / copies(40)
