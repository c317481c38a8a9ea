"""Nobody can tell a replay from plain launches. The emulator runs its steps in planned memory."""

import gc
import random
import threading
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch import Tensor, nn

import braze
from checks import FRONT_ENDS, agree, counting, rand, replay

WAYS = "script", "compile"


@pytest.fixture(autouse=True)
def replay_at_once():
    with replay("always"), torch.backends.cudnn.flags(enabled=True, deterministic=True):
        yield


def layers(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    for _ in range(3):
        x = F.layer_norm(x + F.gelu(F.linear(x, w, b)), [x.size(-1)]).sort(-1)[0]
    return x


def views_and_repeats(x: Tensor, w: Tensor, b: Tensor):
    y = layers(x, w, b)
    return y, y, y[1:].t(), x, x[:, 2], [y.sum(), w.t()], y[:0] * 2, y.size(0)


def updates(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    y = layers(x, w, b)
    b.add_(y.mean(0))
    x[0] = y[1]
    return layers(x, w, b)


def sizes_from_data(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    y = layers(x, w, b)
    return layers(y[x[:, 0] > 0], w, b)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("fn", [layers, views_and_repeats, updates, sizes_from_data])
def test_it_agrees_with_eager_on_fresh_arguments(fn, way, device):
    fused = FRONT_ENDS[way](fn)
    with counting() as counts:
        for seed in range(5):
            shapes = (8, 16), (16, 16), (16,)
            agree(fused, fn, lambda s=seed: [rand(device, *shape, seed=s) for shape in shapes])  # noqa: B023
    assert counts["replays"] > 0 and counts["launches"] > 0


def arguments(device, dtype=torch.float32):
    return [rand(device, *shape, dtype=dtype) for shape in ((8, 16), (16, 16), (16,))]


@pytest.mark.parametrize("way", WAYS)
def test_it_counts_and_bumps_versions_as_plain_launches_do(way, device):
    fused, seen = FRONT_ENDS[way](updates), {}
    for mode in ("always", "always", "always", "off"):
        args = arguments(device)
        with replay(mode), counting() as counts:
            fused(*args)
        seen[mode] = counts, [x._version for x in args]
    assert seen["always"][0].pop("replays") > 0 and seen["off"][0].pop("replays") == 0
    assert seen["always"] == seen["off"]


def test_arguments_that_were_one_tensor_may_part_and_others_may_meet(device):
    def shift(x: Tensor, y: Tensor, z: Tensor) -> Tensor:
        z.add_(x.sort()[0] * y)
        return x + z

    fused = braze.script(shift)
    for offsets in (
        [(0, 0, 16)] * 2 + [(0, 8, 16)] * 3 + [(0, 8, 0), (0, 4, 16), (0, 4, 16), (4, 0, 16)]
    ):
        agree(
            fused,
            shift,
            lambda o=offsets: list(map(rand(device, 24).unfold(0, 8, 1).__getitem__, o)),
        )


@pytest.mark.gpu
@pytest.mark.parametrize("way", WAYS)
def test_a_number_in_a_host_tensor_may_change(way):
    def scaled(x: Tensor, w: Tensor, b: Tensor, rate: Tensor) -> Tensor:
        return layers(x * rate, w, b) * rate

    fused = FRONT_ENDS[way](scaled)
    with counting() as counts:
        for rate in range(1, 6):
            agree(fused, scaled, lambda r=rate: [*arguments("cuda"), torch.tensor(r / 3)])
    assert counts["replays"] >= 3


class Block(nn.Module):
    """Has steps of cuBLAS, cuDNN, attention and ATen, random numbers, and a state."""

    def __init__(self, width):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(width, width, 3, padding=1), nn.BatchNorm2d(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)

    def forward(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        h = F.max_pool2d(self.norm(self.conv(x)).relu() + y, 2).flatten(2).mT
        q, k, v = self.qkv(h).unflatten(-1, (3, 2, -1)).permute(2, 0, 3, 1, 4).unbind()
        mixed = F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
        h = h + F.dropout(self.out(mixed), 0.1)
        return h, h.float().softmax(-1).amax(1)


class Caller:
    """Makes random calls. With one seed, two make the same."""

    def __init__(self, way, device):
        torch.manual_seed(0)
        self.rng, self.device, self.kept = random.Random(0), device, []
        self.width, dtype = (8, torch.float32) if device == "cpu" else (128, torch.bfloat16)
        self.block = Block(self.width).to(device, dtype)
        self.fused = FRONT_ENDS[way](self.block)
        self.streams = [None] if device == "cpu" else [None, None, torch.cuda.Stream()]

    def image(self, batch):
        shape = torch.Size((batch, self.width, 4, 8))
        offset = self.rng.choice([0] * 6 + [1, 8])
        memory = self.block.out.weight.new_empty(offset + shape.numel()).normal_()
        return memory[offset:].view(shape)

    def disturb(self):
        if self.rng.random() < 0.5:
            self.kept.append(
                [torch.full((self.rng.randrange(1, 20_000),), 7.0, device=self.device)]
            )
        if self.rng.random() < 0.1:
            weight = self.rng.choice(list(self.block.parameters()))
            weight.data = weight.data * 0.99
        if self.rng.random() < 0.02:
            torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = (
                self.rng.random() < 0.7
            )
            torch.cuda.empty_cache()

    def call(self):
        self.disturb()
        x = self.image(self.rng.choice([2, 2, 3]))
        y = x if self.rng.random() < 0.05 else self.image(len(x))
        with torch.set_grad_enabled(self.rng.random() < 0.5):
            results = [*self.fused(x, y)]
            if self.rng.random() < 0.3:
                results += self.fused(y, x)
            if results[0].requires_grad:
                loss = sum(result.float().square().mean() for result in results)
                results += torch.autograd.grad(loss, list(self.block.parameters()))
        self.kept.append([result.detach() for result in results])

    def calls(self, count):
        """Each result is looked at some calls later, and then dropped."""
        for _ in range(count):
            with torch.cuda.stream(self.rng.choice(self.streams)):
                self.call()
                while len(self.kept) > self.rng.randrange(12):
                    yield [x.cpu() for x in self.kept.pop(self.rng.randrange(len(self.kept)))]
                if self.device == "cuda":
                    torch.cuda.synchronize()
        yield [x.cpu() for x in self.block.buffers()]


@pytest.mark.parametrize("way", WAYS)
def test_random_calls_give_the_bits_of_plain_launches(way, device):
    calls, seen = 40 if device == "cpu" else 1500, {}
    matmul = torch.backends.cuda.matmul
    for mode in ("off", "always"):
        with replay(mode), counting() as counts:
            seen[mode] = list(Caller(way, device).calls(calls))
        matmul.allow_bf16_reduced_precision_reduction = True
    torch.testing.assert_close(seen["always"], seen["off"], rtol=0, atol=0)
    assert counts["replays"] > calls / 5


def hot(device, rows=8):
    fused, args = braze.script(layers), [rand(device, rows, 16), *arguments(device)[1:]]
    want = fused(*args)
    with counting() as counts:
        assert torch.equal(fused(*args), want)
    assert counts["replays"] > 0
    return fused, args, want


def test_threads_share_a_replay(device):
    fused, (x, *weights), _ = hot(device)
    with replay("off"):
        wants = [fused(x + i, *weights) for i in range(4)]
    wrong = []

    def work(i):
        wrong.extend(i for _ in range(50) if not torch.equal(fused(x + i, *weights), wants[i]))

    threads = [threading.Thread(target=work, args=(i,)) for i in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert not wrong


@pytest.mark.gpu
def test_another_thread_may_synchronize_during_a_capture():
    done, failures = threading.Event(), []

    def synchronize():
        try:
            while not done.is_set():
                torch.cuda.synchronize()
        except RuntimeError as error:
            failures.append(error)

    thread = threading.Thread(target=synchronize)
    thread.start()
    try:
        for rows in range(8, 16):
            hot("cuda", rows)
    finally:
        done.set()
        thread.join()
    assert not failures


@pytest.mark.gpu
def test_inside_a_users_capture_it_launches_plainly():
    fused, args, _ = hot("cuda")
    graph = torch.cuda.CUDAGraph()
    with counting() as counts, torch.cuda.graph(graph):
        result = fused(*args)
    args[0].mul_(2)
    graph.replay()
    assert counts["replays"] == 0 and torch.equal(result, fused(*args))


@pytest.mark.gpu
def test_it_recovers_from_a_lack_of_memory():
    fused, args, want = hot("cuda", 2**20)
    gc.collect()
    torch.cuda.empty_cache()
    total = torch.cuda.get_device_properties().total_memory
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 2**20) / total)
    try:
        with pytest.raises(torch.OutOfMemoryError):
            fused(*args)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.equal(fused(*args), want)


def test_a_routine_keeps_the_graphs_of_few_signatures(device):
    fused, (_, *weights), _ = hot(device)

    def replays(rows):
        with counting() as counts:
            fused(torch.zeros(rows, 16, device=device), *weights)
        return counts["replays"]

    assert [replays(rows) for rows in range(9, 80)] == [0] * 71
    assert replays(79) > 0 and replays(8) == 0


@pytest.mark.gpu
@pytest.mark.parametrize("first", [-1.0, 1.0])
def test_an_operator_that_reads_data_on_the_host_unannounced_ends_a_graph(first):
    """In the call that is recorded, `where` may give no elements, and `narrow` only a view."""

    def selected(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
        y = layers(x, w, b)
        rows = torch.where(x[:, 0] > 0)[0]
        return layers(y.narrow(0, (x[1] > 0).sum() % 4, 4), w, b) + rows.sum()

    def changing(seed):
        x = rand("cuda", 8, 16, seed=seed)
        return x if seed else x.abs() * first, *arguments("cuda")[1:]

    fused = braze.script(selected)
    with counting() as counts:
        for seed in range(6):
            agree(fused, selected, partial(changing, seed))
    assert counts["replays"] > 0


@pytest.mark.gpu
def test_a_graph_outlives_the_thread_that_captured_it():
    fused = braze.script(Block(128).to("cuda", torch.bfloat16).eval())
    x, seen = rand("cuda", 5, 128, 16, 16, dtype=torch.bfloat16), []

    @torch.no_grad()
    def call():
        torch.manual_seed(0)
        seen.append(fused(x, x))

    thread = threading.Thread(target=call)
    thread.start()
    thread.join()
    torch.cuda.synchronize()
    with counting() as counts:
        for _ in range(3):
            call()
    torch.testing.assert_close(seen[1:], seen[:1] * 3, rtol=0, atol=0)
    assert counts["replays"] >= 3
