"""Threads, streams, CUDA graphs and forks."""

import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.data import DataLoader

import braze
from benchmarks.workloads import absmax_scale, add_layer_norm, batch_norm_relu, column_dot, mse
from checks import counting, fusing, rand, run_python

THREADS = 8


def on_threads(work):
    start = threading.Barrier(THREADS)

    def run(thread):
        start.wait()
        return work(thread)

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(run, range(THREADS)))


def test_threads_share_one_function_forward_and_backward(device):
    fused = braze.script(column_dot)

    def work(thread):
        for call in range(12):
            x = rand(device, 2 + (thread + call) % 4, 8, grad=True)
            result = fused(x, x)
            torch.testing.assert_close(result, column_dot(x, x))
            torch.testing.assert_close(torch.autograd.grad(result.sum(), x)[0], 2 * x)

    with fusing():
        on_threads(work)


def test_threads_that_miss_together_compile_once(device):
    fused, x = braze.script(column_dot), rand(device, 4, 8)
    with counting() as counts:
        on_threads(lambda thread: fused(x, x))
    assert counts["programs"] == 1


@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
def test_forked_data_loaders(device):
    fused, x = braze.script(column_dot), rand(device, 4, 8)
    want = fused(x, x)
    loader = DataLoader(
        [rand("cpu", 4, 8)] * 4,
        batch_size=None,
        collate_fn=lambda x: fused(x, x),
        num_workers=2,
        multiprocessing_context="fork",
    )
    for got in loader:
        torch.testing.assert_close(got.to(device), want)
        with fusing():
            torch.testing.assert_close(fused(x, x), want)


@pytest.mark.gpu
def test_kernels_run_on_the_current_stream():
    fused, x = braze.script(column_dot), torch.zeros(64, 8, device="cuda")
    fused(x, x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()), fusing():
        torch.cuda._sleep(10**8)
        x.fill_(1.0)
        assert fused(x, x).tolist() == [64.0] * 8


@pytest.mark.gpu
def test_kernels_run_on_a_green_contexts_stream(tmp_path):
    (tmp_path / "green.py").write_text("""
import torch, braze
from benchmarks.workloads import absmax_scale, column_dot

for fn, rows in ((column_dot, 64), (absmax_scale, 8192)):
    fused, x = braze.script(fn), torch.zeros(rows, 1024, device="cuda")
    args = [x] * fn.__code__.co_argcount
    fused(*args)
    torch.cuda.synchronize()
    context = torch.cuda.GreenContext.create(16, 0)
    context.set_context()
    torch.cuda._sleep(10**8)
    x.fill_(1.0)
    before = braze.stats()["launches"]
    torch.testing.assert_close(fused(*args), fn(*args))
    assert braze.stats()["launches"] > before
    context.pop_context()
""")
    run_python(tmp_path / "green.py")


@pytest.mark.gpu
def test_kernels_run_on_their_tensors_device():
    if torch.cuda.device_count() < 2:
        pytest.skip("there is one GPU")
    fused = braze.script(column_dot)
    for device in ("cuda:1", "cuda:0"):
        x = rand(device, 64, 8)
        with fusing():
            torch.testing.assert_close(fused(x, x), column_dot(x, x))
    assert torch.cuda.current_device() == 0


def workloads_of(rows):
    """Persistent, outer, grid and cooperative reductions."""
    x, w = rand("cuda", rows, 512), rand("cuda", 512)
    image = x.view(-1, 8, 8, 8)
    return [
        (add_layer_norm, (x, x, w, w)),
        (column_dot, (x, x)),
        (mse, (x, w)),
        (absmax_scale, (x,)),
        (batch_norm_relu, (image, w[:8], w[8:16])),
    ]


@pytest.mark.gpu
@pytest.mark.parametrize("which", range(5))
def test_a_first_call_may_be_captured(which):
    fn, args = workloads_of(3000)[which]
    fused, graph = braze.script(fn), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph), fusing():
        result = fused(*args)
    del fused  # the graph keeps its kernels
    for _ in range(3):
        args[0].normal_()
        graph.replay()
        torch.testing.assert_close(result, fn(*args), rtol=2e-4, atol=2e-4)


def drop(x: Tensor) -> Tensor:
    return F.dropout(x, 0.5) * 3.0


@pytest.mark.gpu
def test_captured_dropout_differs_between_replays_and_follows_the_seed():
    fused, x, graph = braze.script(drop), torch.ones(4096, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph), fusing():
        result = fused(x)

    def replayed():
        graph.replay()
        return result.clone()

    torch.manual_seed(1)
    first, second = replayed(), replayed()
    assert not torch.equal(first, second)
    torch.manual_seed(1)
    assert torch.equal(fused(x), first)


@pytest.mark.gpu
def test_a_captured_training_step_has_one_mask():
    fused, graph = braze.script(drop), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        x = torch.ones(4096, device="cuda", requires_grad=True)
        result = fused(x)
        (gradient,) = torch.autograd.grad(result.sum(), x)
    for _ in range(2):
        graph.replay()
        torch.testing.assert_close(gradient, result)


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


@pytest.mark.gpu
def test_100000_calls_on_eight_streams_beside_a_long_kernel():
    cases = [case for rows in (1, 7, 64, 1000, 4099) for case in workloads_of(rows)]
    fused = {fn: braze.script(fn) for fn, _ in cases}

    def first_result(result):
        return result[0] if isinstance(result, tuple) else result

    wanted = [first_result(fused[fn](*args)) for fn, args in cases]
    for (fn, args), want in zip(cases, wanted, strict=True):
        torch.testing.assert_close(want, first_result(fn(*args)), rtol=2e-4, atol=2e-4)
    streams = [torch.cuda.Stream() for _ in range(THREADS + 1)]

    def work(thread, calls):
        with torch.cuda.stream(streams[thread]):
            wrong = torch.zeros((), dtype=torch.bool, device="cuda")
            for i in random.Random(thread).choices(range(len(cases)), k=calls):
                fn, args = cases[i]
                wrong |= (first_result(fused[fn](*args)) != wanted[i]).any()
            return bool(wrong)

    def memory_after(calls):
        torch.cuda.synchronize()
        with torch.cuda.stream(streams[THREADS]):
            torch.cuda._sleep(2 * 10**9)
        assert not any(on_threads(lambda thread: work(thread, calls // THREADS)))
        torch.cuda.synchronize()
        return resident_bytes(), torch.cuda.memory_allocated()

    host, gpu = memory_after(8_000)
    with fusing():
        host_after, gpu_after = memory_after(100_000)
    assert gpu_after == gpu
    assert host_after - host < 16 * 2**20
