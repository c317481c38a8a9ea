"""New sizes and new numbers reuse kernels. `compiles` plus `disk_hits` counts the new ones."""

import random

import torch
from torch import Tensor

import braze
from benchmarks.workloads import add_layer_norm, masked_softmax
from checks import counting, fusing, rand
from judging import reference_engine


# No other test has this factor, so none has left these kernels in memory.
def layer_norm(x: Tensor, r: Tensor, w: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    normalized, h = add_layer_norm(x, r, w, b)
    return normalized * 1.03125, h


def softmax(x: Tensor, mask: Tensor) -> Tensor:
    return masked_softmax(x, mask) * 1.03125


def new_kernels(fn, calls):
    fused = braze.script(fn)
    with counting() as counts, fusing():
        for args in calls:
            torch.testing.assert_close(fused(*args), fn(*args), rtol=2e-4, atol=2e-4)
    return counts["compiles"] + counts["disk_hits"]


def sample(sizes, exhaustive, device):
    """All on a GPU. For the emulator, the first few and a seeded slice."""
    if exhaustive or device == "cuda":
        return sizes
    return [*sizes[:8], *random.Random(0).sample(sizes, 56)]


def test_a_thousand_row_counts_take_six_kernels(device, exhaustive):
    columns = 1024 if device == "cuda" else 64
    x, weight = rand(device, 1000, columns), rand(device, columns)
    counts = sample(range(1, 1001), exhaustive, device)
    assert 0 < new_kernels(layer_norm, ((x[:n], x[-n:], weight, weight) for n in counts)) <= 6


def test_all_lengths_to_2048_take_24_kernels(device, exhaustive):
    lengths = sample(range(1, 2049), exhaustive, device)
    calls = ((rand(device, 2, 3, 2, n), rand(device, 2, 1, 1, n)) for n in lengths)
    assert 0 < new_kernels(softmax, calls) <= 24


def test_numbers_that_change_need_no_new_program(device):
    def step(x: Tensor, gradient: Tensor, rate: float, count: int) -> Tensor:
        return x - gradient * (rate / (1.0 - 0.9**count)) + count

    fused, x = braze.script(step), rand(device, 16)
    with counting() as counts, fusing():
        for count in range(1, 20):
            torch.testing.assert_close(fused(x, x, 1 / count, count), step(x, x, 1 / count, count))
    assert counts["programs"] == 1


def test_an_int_that_shapes_the_result_is_part_of_the_key(device):
    def fold(x: Tensor, rows: int, axis: int) -> Tensor:
        return (x * 2.0).view(rows, -1).sum(axis)

    fused, x = braze.script(fold), rand(device, 24)
    with fusing():
        for rows, axis in ((2, 0), (2, 1), (4, 1), (2, 0)):
            torch.testing.assert_close(fused(x, rows, axis), fold(x, rows, axis))


def tempered(x: Tensor, logarithm: Tensor) -> tuple[Tensor, Tensor]:
    temperature = torch.pow(2.0, logarithm).sqrt()
    return torch.softmax(x / temperature, -1), temperature


def test_a_tensor_computed_on_the_host_stays_there_and_is_no_fallback(device):
    fused, x = braze.script(tempered), rand(device, 4, 8)
    before = torch.ops.braze.reference_runs()
    with reference_engine(as_cuda=True), counting() as counts:
        for logarithm in torch.tensor([0.5, 3.0]):
            torch.testing.assert_close(fused(x, logarithm), tempered(x, logarithm))
    assert counts["fallbacks"] == 0
    assert counts["launches"] + torch.ops.braze.reference_runs() - before == 2
