"""More programs that have broken other fusers: gradients, state across calls, and the operators of the wide set.

pitfall_kit.py runs them.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.utils.checkpoint import checkpoint

from checks import rand
from pitfall_kit import CALLS, INF, NAN, case, ints, same, scenario, vals

Compile = Callable[[Any], Any]
HALVES = (torch.bfloat16, torch.half)


def last(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last)


def holes(x: Tensor, fill: float, every: int) -> Tensor:
    x.view(-1)[::every] = fill
    return x


def bits(x: Tensor, dtype: torch.dtype) -> Tensor:
    if torch.jit.is_scripting():  # TorchScript has no view(dtype)
        return torch.view_copy(x, dtype=dtype)
    else:
        return x.view(dtype)


class Gate(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gain = nn.Parameter(rand("cpu", 6))
        self.norm = nn.LayerNorm(6)
        self.register_buffer("seen", torch.zeros(6))

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(x * self.gain) + self.seen.add_(x.mean(0))


class Total(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("total", torch.zeros(6))

    def forward(self, x: Tensor) -> Tensor:
        self.total.add_(x)
        return x * 2.0 + self.total


class Twice(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.batch = nn.BatchNorm1d(3, momentum=0.3)
        self.instance = nn.InstanceNorm1d(3, momentum=0.4, track_running_stats=True)

    def forward(self, x: Tensor) -> Tensor:
        self.batch(x * 3.0)  # only its statistics matter
        return self.instance(self.batch(x + 1.0).exp()) + self.instance(x)


def drop_transposed(x: Tensor) -> Tensor:
    return F.dropout((x * 2.0).transpose(1, 2).contiguous(), 0.5) * 3.0


def check_masks(run: Callable[[Tensor], Tensor], device: str) -> None:
    masks = []
    for _ in range(CALLS):
        x = torch.ones(2, 16, 64, device=device, requires_grad=True)
        y = run(x)
        y.sum().backward()
        differ = ((x.grad.transpose(1, 2) != 0) != (y != 0)).float().mean().item()
        assert not differ, (
            f"the backward mask differs from the forward mask in {differ:.0%} of places"
        )
        masks.append(y != 0)
    for axis in range(4):  # calls, and each axis of the tensor
        agree = (torch.stack(masks).diff(dim=axis) == 0).float().mean().item()
        assert 0.45 < agree < 0.55, f"neighbours along axis {axis} agree in {agree:.0%} of places"


@case(
    "pytorch/pytorch#186818",
    "gradient",
    lambda d: [
        (vals(d, [0.1, -0.1, 0.3, -0.3, 0.7, -0.7, 0.0, 2.0], t).repeat(4, 1).requires_grad_(),)
        for t in (torch.float32, *HALVES)
    ],
)
def gradient_at_a_rounded_bound(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """A 16-bit input that sat exactly on a kink lost its gradient, as the bound was not rounded."""
    return x.clamp(-0.3, 0.3), F.hardtanh(x, -0.7, 0.7), F.threshold(x, 0.1, 0.1)


@case("pytorch/xla#1718", "gradient", lambda d: [(rand(d, 5, 12, grad=True),)])
def gradient_through_a_zeroed_slice(x: Tensor) -> Tensor:
    """Assigning a number to a slice of an intermediate gave the wrong gradient."""
    y = x * 2.0
    y[:, :7] = 0.0
    return y.exp().sum(1)


@case(
    "pytorch/pytorch#178084",
    "nan-inf",
    lambda d: [
        (vals(d, [[level] * n for level in (1.0, 2.0**60, -(2.0**126))]),) for n in (8, 48, 1000)
    ],
)
def norms_of_huge_constant_rows(x: Tensor) -> tuple[Tensor, Tensor]:
    """A norm of large finite values overflowed on the way and gave NaN where eager is finite."""
    milder = x.clamp(min=-(2.0**62))  # eager's layer norm on a CPU squares the mean
    return F.layer_norm(milder, [x.size(1)]) + 1.0, x.var(1) + 1.0


@case(
    "linkedin/Liger-Kernel#198",
    "gradient",
    lambda d: [
        (rand(d, 6, 9, grad=True), vals(d, target, torch.int64), vals(d, [0.0, 2.0, 0.5] * 3))
        for target in ([1, -1, 8, 0, -1, 4], [-1] * 6, [0, 3, 6, -1, 0, 3])
    ],
)
def smoothed_loss_with_ignored_rows(z: Tensor, target: Tensor, w: Tensor) -> tuple[Tensor, Tensor]:
    """Label smoothing and ignored rows did not work together; here whole batches weigh nothing."""
    weighted = F.cross_entropy(z * 2.0, target, w, ignore_index=-1, label_smoothing=0.2)
    return weighted, F.cross_entropy(z * 2.0, target, ignore_index=-1)


@case(
    "tenstorrent/tt-metal#55585",
    "gradient",
    lambda d: [
        (
            vals(
                d, [[0.0] * 4, [2.0] * 4, [0.0, -3.0, 3.0, 1.0], [0.0, 0.0, 1.5, 2.0]]
            ).requires_grad_(),
        ),
    ],
)
def gradient_of_norms_of_zero_rows(
    x: Tensor,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor]:
    """A fused norm gradient divided by a zero norm, where eager picks the subgradient 0."""
    y = x * 0.5
    return y.norm(2, 1), y.norm(3, 1), y.norm(0.5, 1), y.abs().amax(1), y.std(1), y.prod(1)


@case("pytorch/pytorch#75794", "aliasing", lambda d: [(rand(d, 5, 6), 5), (rand(d, 5, 6), 2)])
def equal_buffers_that_take_turns(x: Tensor, steps: int) -> Tensor:
    """Buffers that start out equal and swap names in a loop were merged into one."""
    a, b, c = torch.zeros_like(x[0]), torch.zeros_like(x[0]), torch.zeros_like(x[0])
    for i in range(steps):
        a, b, c = c, a, b
        a[1:] += x[i, 1:] * 2.0
    return torch.stack([a, b, c])


@case(
    "pytorch/pytorch#191571",
    "scatter",
    lambda d: [
        (rand(d, 13, 6, grad=True), ints(d, 0, groups, 13), groups) for groups in (1, 4, 20)
    ],
)
def read_back_a_scattered_sum(x: Tensor, group: Tensor, groups: int) -> Tensor:
    """With a single group, the gather joined the scatter's kernel and read the sums too early."""
    sums = x.new_zeros([groups, x.size(1)]).scatter_add_(0, group[:, None].expand_as(x), x.exp())
    return x.exp() / sums.index_select(0, group)


@case(
    "torch-spyre/torch-spyre#4351",
    "scatter",
    lambda d: [
        (
            vals(d, [2.0, -1.0, 0.0, 5.0, 3.0]).requires_grad_(),
            vals(d, [0, 0, 1, 1, 1, 4, 4], torch.int64),
            vals(d, [4.0, 4.0, 0.0, -2.0, -6.0, 6.0, 1.0]).requires_grad_(),
            include_self,
        )
        for include_self in (True, False)
    ],
)
def scatter_reduce_with_collisions_and_ties(
    base: Tensor, at: Tensor, x: Tensor, include_self: bool
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Colliding indices overwrote each other; here some slots get ties, a zero, or nothing."""
    y = x * 0.5
    return (
        base.scatter_reduce(0, at, y, "amax", include_self=include_self),
        base.scatter_reduce(0, at, y, "amin", include_self=include_self),
        base.scatter_reduce(0, at, y, "mean", include_self=include_self),
        base.scatter_reduce(0, at, y, "prod", include_self=include_self),
    )


@case(
    "pytorch/pytorch#197582",
    "scatter",
    lambda d: [
        (rand(d, 6, 5), vals(d, [2, -4, 2, -1, 5, 0], torch.int64)),
        (rand(d, 700, 5), ints(d, -3, 3, 900)),
    ],
)
def update_rows_named_twice(x: Tensor, at: Tensor) -> tuple[Tensor, Tensor]:
    """Reading, adding and writing back through repeated indices was applied once per repeat."""
    summed = x.index_put([at], x[at] * 0.5, accumulate=True)
    x[at] = x[at] * 2.0 + 1.0
    return summed, x - 1.0


@case(
    "pytorch/pytorch#198270",
    "aliasing",
    lambda d: [
        (rand(d, 2, 3, n, 8), vals(d, at, torch.int64), rand(d, 2, len(at), 3, 8))
        for n, at in ((12, [0]), (12, [11, 4, 5]), (400, [399]))
    ],
)
def cache_write_between_two_reads(cache: Tensor, at: Tensor, new: Tensor) -> tuple[Tensor, Tensor]:
    """After an indexed write, the copy back into the cache raced with a read of other positions."""
    evicted = cache.index_select(2, at) * 2.0
    cache.index_copy_(2, at, new.transpose(1, 2) * 0.5)
    cache.add_(cache.roll(1, 2))
    return evicted, cache.sum(2)


@case(
    "pytorch/pytorch#97105",
    "scatter",
    lambda d: [
        (rand(d, 5, 5, 5, grad=True), rand(d, *shape) > cut, rand(d, grad=True))
        for shape, cut in (((5,), 0.0), ((5, 5), 0.0), ((5, 5, 5), 0.0), ((5, 5), 9.0))
    ],
)
def boolean_mask_on_leading_axes(x: Tensor, mask: Tensor, fill: Tensor) -> tuple[Tensor, Tensor]:
    """A masked assignment became a select, which lines a short mask up with the last axes."""
    y = x * 2.0
    y[mask] = fill * 3.0
    return y + 1.0, x.index_put([mask], fill, accumulate=True)


@case(
    "pytorch/pytorch#26302",
    "gradient",
    lambda d: [
        (rand(d, 7, 5, grad=True), ints(d, 0, 7, *shape), pad)
        for shape, pad in (((2, 3), 0), ((40, 90), 3), ((2, 9), -1))
    ],
)
def padding_row_gets_no_gradient(table: Tensor, ids: Tensor, pad: int) -> tuple[Tensor, Tensor]:
    """Above a certain number of indices, the embedding's padding row received a gradient."""
    pooled = F.embedding(ids, table, padding_idx=pad).mean(1) * 2.0
    return pooled, F.embedding(ids, table * 0.5, padding_idx=pad, scale_grad_by_freq=True).tanh()


@case(
    "pytorch/pytorch#198119",
    "pooling",
    lambda d: [
        (rand(d, 2, 3, 8, 6, grad=True),),
        (last(rand(d, 2, 3, 5, 9)).requires_grad_(),),
        (rand(d, 3, 4, 3, grad=True),),
    ],
)
def average_of_an_overhanging_window(x: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """With ceil_mode, the gradient of the last window was divided by the whole kernel's area."""
    y = x * 2.0
    return (
        F.avg_pool2d(y, 3, 2, 0, ceil_mode=True),
        F.avg_pool2d(y, 3, 2, 1, ceil_mode=True),
        F.avg_pool2d(y, 2, 3, 1, ceil_mode=True, count_include_pad=False),
        F.avg_pool2d(y, 3, 2, 1, ceil_mode=True, divisor_override=5),
    )


@case(
    "pytorch/pytorch#197596",
    "pooling",
    lambda d: [
        (ints(d, 0, 3, 2, 3, 9, 9, dtype=torch.float32).transpose(2, 3),),
        (last(holes(rand(d, 2, 3, 9, 9), NAN, 4)),),
        (torch.full((2, 3, 9, 9), -INF, device=d),),
    ],
)
def max_pool_positions(x: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """A transposed input gave transposed positions; here windows also tie, or hold several NaN."""
    a, i = F.max_pool2d_with_indices(x * 2.0, [3, 2], [2, 2], [1, 0], [1, 2], ceil_mode=True)
    b, j = F.adaptive_max_pool2d_with_indices(x * 2.0, [3, 4])
    return a, i, b, j


@case(
    "pytorch/pytorch#198201",
    "resize",
    lambda d: [
        (rand(d, 1, 2, h, w), a, b)
        for h, w, a, b in ((4, 5, 1.2, 1.7), (2, 3, 1.4, 1.3), (7, 10, 2.1, 0.7), (14, 6, 3.3, 1.0))
    ],
)
def nearest_with_a_fractional_scale(x: Tensor, a: float, b: float) -> tuple[Tensor, Tensor]:
    """An axis whose size did not change was still resampled with the scale that was passed."""
    y = x * 2.0
    return F.interpolate(y, scale_factor=[a, b]) + 1.0, F.interpolate(
        y, scale_factor=[a, b], mode="nearest-exact"
    )


@case(
    "pytorch/pytorch#91551",
    "layout",
    lambda d: [
        (rand(d, 2, 18, 3, 6, grad=True),),
        (last(rand(d, 2, 18, 3, 6)).requires_grad_(),),
        (rand(d, 9, 3, 3, grad=True),),
    ],
)
def pixel_shuffle_keeps_eager_strides(x: Tensor) -> tuple[Tensor, Tensor]:
    """The strides of a pixel shuffle of a channels-last input were predicted wrongly."""
    return F.pixel_shuffle(x * 2.0, 3).relu(), F.pixel_unshuffle(x + 1.0, 3) * 0.5


@case(
    "pytorch/pytorch#114354",
    "convolution",
    lambda d: [
        (
            x.requires_grad_(),
            rand(d, x.size(1) * m, 1, 3, 2, grad=True),
            rand(d, x.size(1) * m, grad=True),
        )
        for x, m in (
            (rand(d, 2, 4, 7, 6), 1),
            (last(rand(d, 2, 6, 7, 6)), 1),
            (rand(d, 2, 3, 1, 9), 2),
        )
    ],
)
def depthwise_with_groups_from_the_shape(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    """A group count taken from a changing shape broke compilation; here the input is not 0 at 0."""
    return F.silu(F.conv2d(x.sigmoid(), w, b, [2, 1], [2, 1], [2, 3], x.size(1)))


@case(
    "triton-lang/triton#5999",
    "sort",
    lambda d: [
        (vals(d, [[1.0, NAN, INF, -0.0, 0.0, -INF, -NAN, 1.0, -INF, INF, -2.0] * n], t),)
        for n, t in ((1, torch.float32), (30, torch.float32), (3, torch.half))
    ],
)
def stable_sort_of_special_values(x: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """A sorting network put NaN in the wrong place; here ties and infinities meet its padding."""
    y = torch.where(x.isnan(), float("nan"), x * 2.0)
    up, i = torch.sort(y, stable=True, dim=1)
    down, j = torch.sort(y, stable=True, dim=1, descending=True)
    return up, i, down, j


@case(
    "pytorch/pytorch#198242",
    "aliasing",
    lambda d: [(rand(d, n, 9), rand(d, 5), rand(d, 0)) for n in (6, 600)],
)
def foreach_update_that_reads_its_target(a: Tensor, b: Tensor, empty: Tensor) -> Tensor:
    """An in-place foreach wrote straight into a tensor that it also read at other positions."""
    xs = [a, b, empty]  # TorchScript deletes an in-place foreach whose list is not read again
    torch._foreach_add_(xs, [a.flip(0), b.roll(2), empty], alpha=0.5)
    torch._foreach_mul_(xs, -3.0)
    return torch.stack(torch._foreach_norm(xs)) * 0.5


@case(
    "pytorch/pytorch#109517",
    "attention",
    lambda d: [
        (
            rand(d, 2, 6, 5, 8),
            rand(d, 2, groups, 7, 8),
            rand(d, 2, groups, 7, 8, seed=1),
            vals(d, [0, 3], torch.int64),
            fill,
        )
        for groups, fill in ((2, -3.4e38), (2, -INF), (1, -1e9), (6, -1e2))
    ],
)
def grouped_attention_with_fully_masked_rows(
    q: Tensor, k: Tensor, v: Tensor, length: Tensor, fill: float
) -> Tensor:
    """A row masked everywhere by a finite number gave NaN, where eager averages the values."""
    share = q.size(1) // k.size(1)
    hidden = torch.arange(k.size(2), device=q.device) >= length.view(-1, 1, 1, 1)
    scores = q @ k.repeat_interleave(share, 1).transpose(2, 3) * 0.35 + hidden.float().masked_fill(
        hidden, fill
    )
    return scores.softmax(-1) @ v.repeat_interleave(share, 1)


@case(
    "pytorch/pytorch#135160",
    "bits",
    lambda d: [
        (ints(d, -(2**31), 2**31, 6, 3, dtype=torch.int32), rand(d, 6, 1, dtype=t))
        for t in (torch.float32, torch.half)
    ],
)
def unpack_four_bit_weights(packed: Tensor, scale: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """A shift after a bit cast was typed as the float it came from; here nibbles have signs too."""
    shifts = torch.arange(0, 32, 4, dtype=torch.int32, device=packed.device)
    unsigned = ((packed[:, :, None] >> shifts) & 15).flatten(1)
    octets = bits(packed, torch.int8)
    signed = torch.stack([(octets << 4) >> 4, octets >> 4], 2).flatten(1)
    exponent = (bits(scale.float() * 3.0, torch.int32) >> 23) & 255
    return (unsigned - 8) * scale, signed * scale, bits(exponent << 23, torch.float32)


@scenario("pytorch/pytorch#129362", "state")
def weights_replaced_between_calls(compile: Compile, device: str) -> None:
    """A compiled module went on using weights and buffers that had since been replaced."""

    def reload(m: Any) -> None:
        m.load_state_dict(
            {k: rand(device, 6, seed=i) for i, k in enumerate(m.state_dict())}, assign=True
        )

    changes = {
        "nothing": lambda m: None,
        "write through data": lambda m: m.gain.data.mul_(-2.0),
        "strided data": lambda m: setattr(m.gain, "data", rand(device, 12)[::2]),
        "new parameter": lambda m: setattr(m.norm, "bias", nn.Parameter(rand(device, 6, seed=5))),
        "new buffer": lambda m: setattr(m, "seen", rand(device, 6, seed=6)),
        "assigning load": reload,
        "tied weights": lambda m: setattr(m.norm, "weight", m.gain),
        "frozen": lambda m: m.gain.requires_grad_(False),
        "double": lambda m: m.double(),
    }
    plain, source = Gate().to(device), Gate().to(device)
    fused = compile(source)
    for name, change in changes.items():
        plain.seen.copy_(source.seen)  # or float32's last bits would count in float64
        change(plain), change(source)
        for _ in range(CALLS):
            x = rand(device, 4, 6, dtype=plain.gain.dtype)
            got, want = fused(x), plain(x)
            same(f"{name}, output", got, want)
            got.square().sum().backward(), want.square().sum().backward()
            same(f"{name}, buffer", source.seen, plain.seen)
            for (key, p), q in zip(source.named_parameters(), plain.parameters(), strict=True):
                same(f"{name}, gradient of {key}", p.grad, q.grad)
            source.zero_grad(), plain.zero_grad()


@scenario("pytorch/pytorch#115774", "state")
def buffer_updated_read_and_reset(compile: Compile, device: str) -> None:
    """A buffer that forward updates and then reads kept its old contents after it was reset."""
    plain, source = Total().to(device), Total().to(device)
    fused = compile(source)
    for call in range(2 * CALLS):
        if call == CALLS:
            plain.total, source.total = torch.ones(6, device=device), torch.ones(6, device=device)
        x = rand(device, 6, seed=call)
        same(f"call {call}, output", fused(x), plain(x))
        same(f"call {call}, buffer", source.total, plain.total)


@scenario("pytorch/pytorch#88375", "state")
def running_statistics_of_a_norm_used_twice(compile: Compile, device: str) -> None:
    """Updates of running statistics were dropped when the graph was made functional."""
    plain, source = Twice().to(device), Twice().to(device)
    fused = compile(source)
    for step, training in enumerate([True] * CALLS + [False] * CALLS + [True]):
        plain.train(training), fused.train(training)
        x = rand(device, 2, 3, 5, seed=step, grad=step % 2 == 0)
        same(f"step {step}, output", fused(x), plain(x))
        for (key, got), want in zip(source.named_buffers(), plain.buffers(), strict=True):
            same(f"step {step}, {key}", got, want)


@scenario("pytorch/pytorch#198333", "random")
def dropout_mask_under_checkpointing(compile: Compile, device: str) -> None:
    """Dropout of a transposed copy repeated its mask, and recomputation drew another one."""
    fused = compile(drop_transposed)
    check_masks(lambda x: checkpoint(fused, x, use_reentrant=False), device)
    check_masks(lambda x: checkpoint(fused, x, use_reentrant=True), device)
    check_masks(fused, device)


@scenario("pytorch/pytorch#190758", "random")
def dropout_mask_under_a_memory_budget(compile: Compile, device: str) -> None:
    """To save memory, the backward pass drew the dropout mask again from fresh random numbers."""
    with torch._functorch.config.patch(activation_memory_budget=0.0):
        check_masks(compile(drop_transposed), device)


@scenario("pytorch/pytorch#131794", "gradient")
def unused_result_gives_no_gradient(compile: Compile, device: str) -> None:
    """An unused result was differentiated with zeros, which gives 0 for None, or NaN for a number."""

    def pair(x: Tensor, w: Tensor) -> tuple[Tensor, Tensor]:
        return x * x + x, x.sqrt() * w

    fused = compile(pair)
    for _ in range(CALLS):
        grads = []
        for fn in (fused, pair):
            x, w = vals(device, [0.0, 1.0, 4.0]).requires_grad_(), rand(device, 3, grad=True)
            fn(x, w)[0].sum().backward()
            grads.append((x.grad, w.grad))
        same("gradient of x", grads[0][0], grads[1][0])
        same("gradient of w", grads[0][1], grads[1][1])


@scenario("pytorch/pytorch#132929", "gradient")
def gradient_with_respect_to_a_returned_value(compile: Compile, device: str) -> None:
    """One result did not depend on another for autograd, although it was computed from it."""

    def encode(x: Tensor) -> tuple[Tensor, Tensor]:
        hidden = torch.tanh(x * 2.0)
        return hidden, (hidden * hidden).sum()

    fused = compile(encode)
    for _ in range(CALLS):
        grads = []
        for fn in (fused, encode):
            hidden, loss = fn(vals(device, [0.25, -0.5]).requires_grad_())
            hidden.retain_grad()
            loss.backward()
            grads.append(hidden.grad)
        same("gradient of the hidden value", *grads)


@scenario("pytorch/pytorch#118739", "gradient")
def results_differentiated_one_at_a_time(compile: Compile, device: str) -> None:
    """The first result's backward pass freed what the second needed, though eager saves nothing shared."""

    def heads(x: Tensor) -> tuple[Tensor, Tensor]:
        a, b = (x + 1.0).unbind(0)
        return a.sin().sum(), b.cos().sum()

    fused = compile(heads)
    for _ in range(CALLS):
        grads = []
        for fn in (fused, heads):
            x = rand(device, 2, 5, grad=True)
            for loss in fn(x):
                loss.backward()
            grads.append(x.grad)
        same("gradient", *grads)


@scenario("pytorch/pytorch#187284", "gradient")
def forward_mode_tangent_survives(compile: Compile, device: str) -> None:
    """A compiled function returned no tangent for a dual input, and raised no error either."""

    def energy(x: Tensor) -> Tensor:
        return (x * x).sum() * 0.5

    fused, x = compile(energy), vals(device, [1.0, 2.0])
    for _ in range(CALLS):
        fused(x)
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x, torch.ones_like(x))
        same(
            "tangent",
            forward_ad.unpack_dual(fused(dual)).tangent,
            forward_ad.unpack_dual(energy(dual)).tangent,
        )
