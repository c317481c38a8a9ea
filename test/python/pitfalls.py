"""Programs modelled on public bug reports against other fusers; pitfall_kit.py runs them.

Each stands for a whole kind of fault. The docstring says what went wrong in the other fuser.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from checks import rand
from pitfall_kit import INF, NAN, case, ints, vals

# fmt: off

@case("csarofeen/pytorch#1713", "broadcast", lambda d: [
    (rand(d, 19), rand(d, 19, 40), rand(d, 19, 40, seed=1)),
    (rand(d, 19), rand(d, 19, 40), rand(d, 19, 7)),
    (rand(d, 19), rand(d, 19, 1), rand(d, 19, 130)),
])
def one_broadcast_two_extents(gain: Tensor, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """A new size-1 axis met two tensors whose widths are unrelated, and codegen gave up."""
    col = torch.tanh(gain).unsqueeze(1)
    return a * col, (b - col).sum(0)


@case("NVIDIA/Fuser#1678", "broadcast", lambda d: [
    (rand(d, 1, 1).expand(6, 11),),
    (rand(d, 1, 11).expand(6, 11),),
    (rand(d, 6, 1).expand(6, 11),),
    (rand(d, 6, 11),),
])
def reduce_over_expanded_axis(x: Tensor) -> tuple[Tensor, Tensor]:
    """Reducing a stride-0 input lost the expanded extent from the result's shape."""
    y = x * 0.5 + 1.0
    return y.sum(0), y.mean(1, keepdim=True)


@case("NVIDIA/Fuser#806", "broadcast", lambda d: [
    (rand(d, 8, 16), rand(d, 8, 16, seed=1)),
    (rand(d).expand(8, 16), rand(d, 8, 16, seed=1)),
    (rand(d, 16).expand(8, 16), rand(d, 8, 1).expand(8, 16)),
    (rand(d, 8, 16, seed=2), rand(d, 8, 16, seed=3)),
])
def dense_then_stride_zero(x: Tensor, y: Tensor) -> Tensor:
    """A kernel built for dense inputs silently ran on expanded ones of the same shape."""
    return torch.cos(x) * y + x


@case("csarofeen/pytorch#1788", "broadcast", lambda d: [
    (rand(d, 5, 5), rand(d, 5)),
    (rand(d, 5, 1), rand(d, 5)),
    (rand(d, 1, 5), rand(d, 5)),
    (rand(d, 5, 1), rand(d, 1)),
    (rand(d, 5, 5, seed=1), rand(d, 1)),
])
def size_one_comes_and_goes(x: Tensor, y: Tensor) -> Tensor:
    """An axis assumed to be full-sized arrived with size 1, and binding the extents failed."""
    return torch.relu(x - y) * 2.0


@case("csarofeen/pytorch#1437", "promotion", lambda d: [
    (rand(d, 9, dtype=torch.half), vals(d, 1.5, torch.half), vals(d, 0.25)),
    (rand(d, 9, dtype=torch.half), vals(d, 1.5, torch.half), vals(d, [0.25])),
    (rand(d, 9), vals(d, 1.5, torch.double), vals(d, 3, torch.int64)),
    (ints(d, -9, 9, 9, dtype=torch.int32), vals(d, 2, torch.int64), vals(d, 3, torch.int64)),
    (ints(d, -9, 9, 9, dtype=torch.int32), vals(d, 1.5, torch.double), vals(d, 0.25)),
])
def zero_dim_operands_promote_weakly(x: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """A wider 0-dim intermediate widened the output dtype once the fused kernel took over."""
    return x * (a + b)


@case("csarofeen/pytorch#1311", "promotion", lambda d: [
    (rand(d, 7, 9), vals("cpu", 0.5), vals("cpu", 2.0)),
    (rand(d, 7, 9), vals("cpu", -3.0), vals("cpu", 0.125)),
    (rand(d, 7, 9), vals(d, 0.75), vals("cpu", 4, torch.int64)),
    (rand(d, 7, 9, dtype=torch.half), vals("cpu", 0.5, torch.double), vals("cpu", 0.25)),
])
def host_scalar_tensor_with_device_tensor(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    """A 0-dim CPU tensor mixed with CUDA tensors, legal in eager, made the fuser throw."""
    return x * scale + shift


@case("pytorch/pytorch#64002", "promotion", lambda d: [
    (ints(d, -20, 20, 33, dtype=t),)
    for t in (torch.half, torch.int32, torch.bfloat16, torch.int8, torch.double)
] + [(rand(d, 33) > 0,)])
def python_scalars_change_category_only(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Python scalars widened a tensor's dtype, or failed to turn an integer tensor into float."""
    y = x * 3 + 1
    return y, y * 0.5, torch.clamp_min(y, 2.5)


@case("pytorch/pytorch#194976", "promotion", lambda d: [
    (rand(d, 5, 24), cap, steps)
    for cap, steps in ((0.25, 2), (0.75, 2), (1.0, 1), (0.0, 0), (1.5, -3), (0.25, 2**33))
])
def scalar_arguments_change_between_calls(x: Tensor, cap: float, steps: int) -> Tensor:
    """A scalar argument from an earlier call stayed baked into the cached kernel."""
    return torch.clamp(x * 2.0, -cap, cap) * steps


@case("pytorch/pytorch#101684", "promotion", lambda d: [(rand(d, 21, dtype=torch.double),)])
def double_constants_keep_range_and_digits(x: Tensor) -> tuple[Tensor, Tensor]:
    """Literals in a float64 kernel were emitted as float32 and overflowed or lost digits."""
    return (x * 3e120) * 1e-119, (x * 1.00000001 - x) * 1e6


@case("pytorch/pytorch#75088", "nan-inf", lambda d: [
    (vals(d, [INF, -INF, NAN, -7.0, 0.0, 3.0, 60000.0], t),)
    for t in (torch.float32, torch.half, torch.double)
])
def one_sided_clamp_keeps_inf_and_nan(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The missing bound of a clamp was filled in with the largest finite float."""
    y = x * 0.5
    return y.clamp(min=-2.0), y.clamp(max=2.0), y.clamp(-2.0, 2.0)


@case("pytorch/pytorch#43609", "nan-inf", lambda d: [
    (vals(d, [NAN, 1.0, NAN, -INF, INF, -2.0], t), vals(d, [4.0, NAN, NAN, NAN, -INF, 5.0], t))
    for t in (torch.float32, torch.bfloat16, torch.double)
])
def max_min_relu_propagate_nan(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """max and min followed C's fmax and fmin and dropped a NaN operand."""
    c = -a
    return torch.maximum(c, b), torch.minimum(c, b), torch.relu(c), torch.where(c <= b, c, b)


@case("pytorch/pytorch#161150", "nan-inf", lambda d: [
    (rand(d, 5, n), vals(d, [[-INF] * n, [-INF] * (n - 1) + [0.0], [0.0] + [-INF] * (n - 1),
                             [INF] + [0.0] * (n - 1), [0.0] * n]))
    for n in (7, 2100)
])
def softmax_of_infinite_rows(x: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    """A rewritten softmax returned finite numbers for rows where eager gives NaN."""
    scores = x * 0.25 + bias
    return torch.softmax(scores, -1), torch.log_softmax(scores, -1)


@case("pytorch/pytorch#189799", "nan-inf", lambda d: [
    (vals(d, [0.0, -0.0, -0.25, 0.25, -3.5], t),) for t in (torch.float32, torch.double)
])
def sign_of_zero_survives(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Algebraic shortcuts changed the sign of a zero, which flips the sign of its reciprocal."""
    t = torch.trunc(x)
    return torch.reciprocal(-t), torch.reciprocal(t + torch.zeros_like(t)), torch.reciprocal(t * 0.0)


@case("pytorch/pytorch#107503", "nan-inf", lambda d: [(rand(d, 4, 17), rand(d, 17) > 0)])
def extreme_literals_in_kernel_source(x: Tensor, hide: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Extreme float constants were printed as text that the CUDA compiler rejects."""
    y = x * 1e20
    return (y.masked_fill(hide, -3.4028234663852886e38), y.masked_fill(hide, float("-inf")),
            y.masked_fill(hide, float("nan")))


@case("csarofeen/pytorch#1675", "layout", lambda d: [
    (rand(d, 2, 5, 7, 6).permute(0, 3, 1, 2), rand(d, 6, 1, 1)),
    (rand(d, 2, 6, 5, 7), rand(d, 6, 1, 1)),
    (rand(d, 2, 6, 6, 6).permute(0, 3, 1, 2), rand(d, 2, 6, 6, 6, seed=1)),
    (rand(d, 2, 3, 4, 5, 6).permute(0, 4, 1, 2, 3), rand(d, 6, 1, 1, 1)),
])
def channels_last_through_activations(x: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    """Some activations forgot that their input was channels-last and returned permuted shapes."""
    y = F.softplus(x + bias).clamp(0.2, 1.5)
    return y, y.mean(1)


@case("csarofeen/pytorch#1254", "layout", lambda d: [
    (rand(d, 4, 4, 4).permute(p), rand(d, 4, 4, 4, seed=1).permute(q))
    for p, q in (((0, 1, 2), (0, 1, 2)), ((2, 0, 1), (2, 0, 1)), ((1, 2, 0), (1, 2, 0)),
                 ((2, 1, 0), (0, 2, 1)))
])
def output_strides_follow_inputs(x: Tensor, y: Tensor) -> tuple[Tensor, int, int, int]:
    """Only channels-last was recognised; other stride orders were not kept the way eager does."""
    out = torch.tanh(x) + y * 2.0
    return out, out.stride(0), out.stride(1), out.stride(2)


@case("pytorch/pytorch#141891", "layout", lambda d: [
    (rand(d, 4104, dtype=t)[i:i + 4096], rand(d, 4104, dtype=t, seed=1)[j:j + 4096])
    for t in (torch.float32, torch.half) for i, j in ((0, 0), (1, 0), (0, 2), (4, 3))
])
def aligned_then_misaligned_offset(x: Tensor, y: Tensor) -> Tensor:
    """A kernel with wide loads was reused for a same-shaped view that starts off alignment."""
    return torch.relu(x) - y * 0.5


@case("NVIDIA/Fuser#4957", "layout", lambda d: [
    (rand(d, 1, r, c), rand(d, 1, c, r, dtype=torch.bfloat16, seed=1))
    for r, c in ((32, 256), (33, 70), (2, 129))
])
def transpose_with_mixed_element_widths(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """A tiled transpose from 4-byte to 2-byte elements made a misaligned shared-memory read."""
    t = x.transpose(1, 2) * 2.0
    return t.to(torch.bfloat16).contiguous(), y.float() + t


@case("NVIDIA/Fuser#264", "size", lambda d: [
    (rand(d, *shape),) for shape in ((5, 3, 4), (5, 3, 0), (5, 0, 4), (0, 3, 4), (5, 3, 4))
])
def empty_tensors_through_reductions(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Scheduling a reduction of a tensor with no elements divided by zero on the host."""
    y = torch.exp(x) - 1.0
    return y, y.sum(1) + 2.0, y.mean(2)


@case("csarofeen/pytorch#2424", "size", lambda d: [
    (rand(d, *[2] * n).permute(*reversed(range(n))), rand(d, *([2, 1] * n)[:n])) for n in (8, 9, 13)
])
def rank_eight_and_beyond(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Tensors with more than eight dimensions exceeded a fixed limit in the fuser."""
    z = torch.sigmoid(x) * y
    return z, z.sum([1, 6])


@case("pytorch/pytorch#121554", "size", lambda d: [
    (rand(d, 9, 2), rand(d, 9, 1)),
    (rand(d, 65539, 2), rand(d, 65539, 1)),
    (rand(d, 2, 65539), rand(d, 2, 1)),
])
def one_axis_longer_than_grid_y(x: Tensor, row: Tensor) -> tuple[Tensor, Tensor]:
    """An axis mapped to the grid's y dimension needed more than 65535 blocks."""
    y = torch.abs(x * row)
    return y, y.amax(1)


@case("pytorch/pytorch#127448", "size", lambda d: [
    (rand(d, 3, 65601 * 128).t(), rand(d, 65601 * 128, 3)),
    (rand(d, 65601, 17, 33).transpose(1, 2), rand(d, 65601, 33, 17)),
], big=True)
def transpose_with_more_tiles_than_grid_y(x: Tensor, y: Tensor) -> Tensor:
    """Tiles that spilled from grid y into grid z were given the wrong offsets."""
    return torch.relu(y - x) + 1.0


@case("pytorch/torchdynamo#1821", "size", lambda d: [
    (ints(d, -50, 50, 64, 1, dtype=torch.int8), ints(d, -50, 50, 48, dtype=torch.int8)),
    (ints(d, -50, 50, 46400, 1, dtype=torch.int8), ints(d, -50, 50, 46403, dtype=torch.int8)),
], big=True)
def output_beyond_int32_elements(col: Tensor, row: Tensor) -> Tensor:
    """Indexing stayed 32-bit although the kernel covered more than 2^31 elements."""
    return torch.abs(col - row) + 1


@case("csarofeen/pytorch#1993", "size", lambda d: [(rand(d, 144, 2, 3, 2, 5).transpose(1, 4),)])
def more_inputs_than_parameter_space(stack: Tensor) -> Tensor:
    """So many tensors entered one kernel that its parameters exceeded 4096 bytes."""
    parts = stack.unbind(0)
    total = parts[0] * 0.5
    for i in (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11):  # unrolls when scripted
        for j in (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11):
            total = total + parts[12 * i + j]
    return total


@case("pytorch/pytorch#37103", "division", lambda d: [
    (ints(d, -40, 40, 30, 1, dtype=t), vals(d, [-7, -4, -1, 1, 3, 8], t))
    for t in (torch.float32, torch.int32, torch.int64)
] + [(vals(d, [3e9, -3e9, 7e15, -0.375]), vals(d, [7.0, 7.0, -3e-5, 1.25]))])
def remainder_and_fmod_signs(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """remainder was lowered to a C function with another sign rule."""
    n = -a
    return torch.remainder(n, b) * 2, torch.fmod(n, b) * 2


@case("pytorch/pytorch#186242", "division", lambda d: [
    (ints(d, -60, 60, 25, 1), vals(d, [-9, -2, -1, 2, 5], torch.int64)),
    (ints(d, -60, 60, 25, 1), vals(d, 7, torch.int64)),
    (ints(d, -60, 60, 25, 1, dtype=torch.int16), vals(d, [-4, 4], torch.int16)),
    (ints(d, -2**60, 2**60, 25, 1), vals(d, [-3, 11], torch.int64)),
])
def integer_floor_and_trunc_division(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Integer floor division went through floats and rounded negative quotients toward zero."""
    n = a - 1
    return (torch.div(n, b, rounding_mode="floor"), torch.div(n, b, rounding_mode="trunc"),
            torch.div(n, 8, rounding_mode="floor"))


@case("pytorch/pytorch#197895", "division", lambda d: [
    (vals(d, [2.0, 4.0, -2.0, 3.0, 9.0, INF, -5.0, 5.0], t),
     vals(d, [0.2, 0.1, 0.2, 0.6, 0.9, 2.0, INF, 0.0], t))
    for t in (torch.float32, torch.double)
])
def float_floor_division_near_integers(a: Tensor, b: Tensor) -> Tensor:
    """floor(a / b) stood in for floor division and was one too high when the quotient rounded up."""
    return torch.div(a, b, rounding_mode="floor") + 0.5


@case("NVIDIA/Fuser#2664", "aliasing", lambda d: [
    (vals(d, [3.0]), rand(d, 70000)),
    (rand(d, 40, 1), rand(d, 40, 1500)),
])
def in_place_update_of_broadcast_input(state: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    """One thread overwrote a broadcast input while other blocks were still reading it."""
    before = x * state
    state.mul_(0.5).add_(1.0)
    return before, x - state


@case("pytorch/pytorch#198280", "aliasing", lambda d: [(rand(d, 3, 150, 150),), (rand(d, 2000, 6, 6),)])
def write_back_own_transpose(x: Tensor) -> Tensor:
    """A write into the input was fused with a read of the same input at other positions."""
    x.copy_(x.transpose(1, 2) * 0.5 + 1.0)
    return x


@case("Lightning-AI/lightning-thunder#1780", "aliasing", lambda d: [
    (rand(d, 12, 12), rand(d, 12, 12, seed=1)),
    (rand(d, 12, 12),) * 2,
    *[(t, t.t()) for t in [rand(d, 12, 12)]],
    *[(t[:, :12], t[:, 5:]) for t in [rand(d, 12, 17)]],
])
def arguments_share_memory(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """A read of one argument was moved across a write to another that shares its memory."""
    before = torch.sin(b) + a
    a.mul_(0.5).sub_(1.0)
    return before, torch.sin(b) + a


@case("csarofeen/pytorch#1958", "aliasing", lambda d: [(rand(d, 5, 8),)])
def outputs_alias_each_other(x: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Returning one value several times crashed; here a view must also see a later write."""
    y = torch.tanh(x) * 3.0
    view = y.t()
    y.add_(1.0)
    return y, y, view, x


@case("pytorch/pytorch#176565", "rounding", lambda d: [
    (rand(d, 200) * 50.0,),
    (vals(d, [2049.0, 2051.0, 257.0, 259.0, 70000.0, -70000.0, 3e-8]),),
])
def explicit_low_precision_casts_round(x: Tensor) -> tuple[Tensor, Tensor]:
    """A cast down to 16 bits and back up was dropped, and its rounding with it."""
    return (x - x.to(torch.float16).float()) * 1000.0, (x - x.to(torch.bfloat16).float()) * 1000.0


@case("pytorch/pytorch#93708", "rounding", lambda d: [
    (ints(d, 1, 8, 3, 9000, dtype=torch.half),),
    (ints(d, 1, 8, 3, 9000, dtype=torch.bfloat16),),
    (ints(d, 1, 8, 9000, 3, dtype=torch.half).t(),),
])
def half_reductions_accumulate_in_float(x: Tensor) -> tuple[Tensor, Tensor]:
    """A half-precision sum used a half accumulator, which stops growing or overflows."""
    return (x * 0.25).sum(1), (x * 64.0).mean(1)


@case("pytorch/pytorch#197089", "rounding", lambda d: [
    (rand(d, 4, 96) + 300.0,),
    (rand(d, 4, 5000) + 300.0,),
    ((rand(d, 5000, 4) + 300.0).t(),),
])
def variance_with_large_mean(x: Tensor) -> tuple[Tensor, Tensor]:
    """The variance lost most of its digits when the mean was far larger than the spread."""
    y = x * 0.5
    return y.var(1), y.std(1, unbiased=False)


@case("pytorch/pytorch#11736", "gradient", lambda d: [
    (rand(d, 7, 1, 6, grad=True), rand(d, 1, 9, 6, grad=True)),
    (rand(d, 7, 9, 6, grad=True), rand(d, 7, 9, 6, seed=1, grad=True)),
    (rand(d, 7, 9, 1, grad=True), rand(d, 6, grad=True)),
    (rand(d, 7, 9, 6), rand(d, 9, 1, grad=True)),
])
def gradient_follows_changing_broadcast(a: Tensor, b: Tensor) -> Tensor:
    """The backward pass did not sum gradients over the axes the forward pass had broadcast."""
    return torch.sigmoid(a * b) - b


@case("pytorch/pytorch#108670", "gradient", lambda d: [
    (rand(d, 3, 20, 11, grad=True), rand(d, 20, 1, grad=True)),
    (rand(d, 3, 11, 11, grad=True), rand(d, 11, 1, grad=True)),
])
def gradient_of_handwritten_channel_norm(x: Tensor, weight: Tensor) -> Tensor:
    """A normalisation over the middle axis got wrong gradients after the warm-up calls."""
    centred = x - torch.mean(x, [1], True)
    spread = torch.var(x, [1], False, True)
    return torch.tanh(centred * torch.rsqrt(spread + 1e-3)) * weight


@case("csarofeen/pytorch#1318", "compile-time", lambda d: [(rand(d, 257),)])
def long_chain_reusing_each_value(x: Tensor) -> Tensor:
    """Compile time doubled with every step of a chain that uses each value twice."""
    y = torch.tanh(x)
    for _ in (0, 1, 2, 3, 4, 5, 6, 7, 8, 9):  # unrolls when scripted
        for _ in (0, 1, 2, 3, 4, 5, 6, 7, 8, 9):
            y = y * y * 0.125 + torch.tanh(x)
    return y


@case("pytorch/pytorch#132081", "compile-time", lambda d: [(rand(d, 3, 5), rand(d, 5))])
def cat_of_many_computed_pieces(x: Tensor, y: Tensor) -> Tensor:
    """A cat with a very long input list made compilation slow; here the 140 pieces all differ."""
    pieces = [x]
    for i in (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13):  # unrolls when scripted
        for j in (0, 1, 2, 3, 4, 5, 6, 7, 8, 9):
            pieces.append(x * (0.01 * (10 * i + j + 1)) + y)
    return torch.relu(torch.cat(pieces, 1))
