"""Small programs on which Braze 0.1 was wrong, failed or hung; pitfall_kit.py runs them.

The cases of the kind "compile" are about torch.compile, and always use it.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.attention.flex_attention import flex_attention
from torch.utils.checkpoint import checkpoint

import braze
from checks import rand
from pitfall_kit import CALLS, case, ints, same, scenario, vals

OWN = "Braze 0.1"


@case(
    OWN,
    "gradient",
    lambda d: [
        (rand(d, 64, 256, grad=True), rand(d, 256, grad=True), rand(d, 256, seed=1, grad=True))
    ],
)
def recomputed_value_meets_its_saved_maximum(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    """Forward used a fused multiply-add and backward did not, so nothing equalled the maximum: NaN."""
    h = x * w + b
    return h / h.abs().amax(-1, keepdim=True)


def check_confident_loss(loss: Any, compile: Any, device: str) -> None:
    target = ints(device, 0, 512, 64)
    x = (rand(device, 64, 512) * 2 + 17 * F.one_hot(target, 512)).bfloat16()

    def gradient(fn: Any, x: Tensor) -> Tensor:
        x = x.detach().requires_grad_()
        return torch.autograd.grad(fn(x, target), x)[0].double()

    fused, exact = compile(loss), gradient(loss, x.double())
    for _ in range(CALLS):
        ours, eagers = ((gradient(fn, x) - exact).norm() / exact.norm() for fn in (fused, loss))
        assert ours <= 1.5 * eagers, f"the gradient is off by {ours:.0%}, eager's by {eagers:.0%}"


@scenario(OWN, "gradient")
def confident_logits_after_a_soft_cap(compile: Any, device: str) -> None:
    """Backward recomputed unrounded logits against a sum that was saved from rounded ones."""

    def loss(x: Tensor, target: Tensor) -> Tensor:
        return F.cross_entropy((30.0 * torch.tanh(x / 30.0)).float(), target, reduction="sum")

    check_confident_loss(loss, compile, device)


@scenario(OWN, "rounding")
def compensated_update_keeps_its_rounding(compile: Any, device: str) -> None:
    """A value that is written to an argument was read again unrounded, which loses every update."""

    def update(p: Tensor, carry: Tensor, step: Tensor) -> None:
        carry.add_(step)
        old = p.clone()
        p.add_(carry)
        carry.add_(old.sub_(p))

    ends = []
    for fn in (compile(update), update):
        p, carry, step = (vals(device, [v], torch.bfloat16) for v in (1.0, 0.0, 1e-3))
        for _ in range(500):
            fn(p, carry, step)
        ends.append(p)
    same("the weight", *ends)


@case(OWN, "nan-inf", lambda d: [(rand(d, 1000), rand(d, 1000))])
def equal_squares_cancel(a: Tensor, b: Tensor) -> Tensor:
    """A fused multiply-add made an exact zero negative, and its root NaN."""
    return torch.sqrt(a * a - b * b)


def check_recomputed_mask(fn: Any, device: str) -> None:
    for _ in range(CALLS):
        x = torch.ones(4, 256, device=device, requires_grad=True)
        y = checkpoint(fn, x, use_reentrant=True)
        y.sum().backward()
        assert torch.equal(y == 0, x.grad == 0), "backward drew another mask"


@scenario(OWN, "random")
def dropout_is_the_same_with_and_without_gradients(compile: Any, device: str) -> None:
    """Who drew a mask, and in which order, depended on the grad mode, which checkpointing switches."""

    def in_place(x: Tensor) -> Tensor:
        return F.dropout(x, 0.5, True, True) * 2.0

    def two(x: Tensor, w: Tensor, v: Tensor) -> Tensor:
        return F.dropout(F.linear(x, w), 0.5, True) + F.linear(F.dropout(x, 0.5, True), v)

    first, second, eye = compile(in_place), compile(two), torch.eye(256, device=device)
    check_recomputed_mask(lambda x: first(x * 3.0), device)
    check_recomputed_mask(lambda x: second(x, eye, eye * 0), device)


@scenario(OWN, "gradient")
def argument_changes_unseen_before_backward(compile: Any, device: str) -> None:
    """An argument was saved where eager saves an intermediate, and a batch norm then changed it."""

    def normed(x: Tensor, mean: Tensor, variance: Tensor, w: Tensor) -> Tensor:
        return (x - mean) * torch.rsqrt(variance + 1e-5) * w

    grads = []
    for fn in (compile(normed), normed):
        norm, x, w = (
            nn.BatchNorm1d(3).to(device),
            rand(device, 8, 3) * 5 + 10,
            rand(device, 3, grad=True),
        )
        y = fn(x, norm.running_mean, norm.running_var, w)
        norm(x)
        y.sum().backward()
        grads.append(w.grad)
    same("gradient", *grads)


@scenario(OWN, "state")
def batch_norm_shared_with_eager(compile: Any, device: str) -> None:
    """The running statistics got a new version, which they do not in eager."""
    norm, x = nn.BatchNorm1d(4).to(device), rand(device, 8, 4, grad=True)
    fused = compile(norm)
    (norm(x) + fused(x)).sum().backward()


@scenario(OWN, "autocast")
def composite_norm_under_autocast(compile: Any, device: str) -> None:
    """On a GPU, autocast runs the parts of these in float32. They stayed in float16, and overflowed."""

    def sizes(x: Tensor) -> tuple[Tensor, Tensor]:
        return torch.linalg.norm(x * 2.0), (x * 2.0).sum_to_size(1, 8)

    fused, x = compile(sizes), torch.full((64, 8), 3000.0, device=device, dtype=torch.half)
    with torch.autocast(device, torch.half):
        for _ in range(CALLS):
            for got, want in zip(fused(x), sizes(x), strict=True):
                same("result", got, want)


def shuffled(x: Tensor) -> Tensor:
    x = x.reshape(6, 35, 4).transpose(0, 1)
    x = x.reshape(14, 60).roll(1, 1) + 1.0
    return x.reshape(5, 8, 21).flip(1).transpose(1, 2)


@case(OWN, "size", lambda d: [(rand(d, 840),)])
def chain_of_reshapes_and_transposes(x: Tensor) -> Tensor:
    """The time to prove an index's range grew exponentially: three rounds took 1 s, four 16 s."""
    return shuffled(shuffled(shuffled(shuffled(shuffled(shuffled(x))))))


@case(OWN, "write", lambda d: [(rand(d, 1024, 1024), rand(d, 1024, 1024, seed=1))])
def row_mean_then_transposed_update(x: Tensor, y: Tensor) -> Tensor:
    """The planner chose a kernel that code generation refused."""
    mean = x.mean(1, keepdim=True)
    x.mul_(y.t())
    return mean


def check_compiled(fn: Any, *args: Any, **settings: Any) -> None:
    """It agrees with eager, and a Braze kernel runs in each call."""
    fused = torch.compile(fn, backend="braze", **settings)
    for _ in range(CALLS):
        before = braze.stats()["launches"]
        same("result", fused(*args), fn(*args))
        assert braze.stats()["launches"] > before, "nothing was fused"


@scenario(OWN, "compile")
def compile_with_a_mode_or_options(_: Any, device: str) -> None:
    for settings in (
        {"mode": "reduce-overhead"},
        {"mode": "max-autotune"},
        {"options": {"triton.cudagraphs": True}},
    ):
        torch._dynamo.reset()
        check_compiled(lambda x: x.sin() + 1, rand(device, 8, 64), **settings)


@scenario(OWN, "compile")
def compile_around_a_mutating_operator(_: Any, device: str) -> None:
    """The whole graph ran unfused, and with autocast left on."""

    @torch.library.custom_op("faults::fill", mutates_args=["out"])
    def fill(x: Tensor, out: Tensor) -> None:
        out.copy_(x)

    def project(x: Tensor, w: Tensor) -> Tensor:
        out = torch.empty_like(x)
        fill(x.abs() + 1000, out)
        with torch.autocast(device, enabled=False):
            return out @ w

    with torch.no_grad(), torch.autocast(device, torch.bfloat16):
        check_compiled(project, rand(device, 4, 8), rand(device, 8, 8))


@scenario(OWN, "compile")
def compile_around_checkpointed_attention(_: Any, device: str) -> None:
    def block(q: Tensor) -> Tensor:
        return F.scaled_dot_product_attention(q * 2, q, q).sin()

    check_compiled(
        lambda q: checkpoint(block, q, use_reentrant=False).tanh(),
        rand(device, 1, 2, 8, 32, grad=True),
    )


@scenario(OWN, "compile")
def compile_around_flex_attention(_: Any, device: str) -> None:
    check_compiled(lambda q: flex_attention(q * 2, q, q).relu(), rand(device, 1, 2, 128, 16))


@scenario(OWN, "compile")
def compile_around_a_condition(_: Any, device: str) -> None:
    check_compiled(
        lambda x: torch.cond(x.sum() > 0, torch.sin, torch.cos, (x * 2,)).softmax(-1),
        rand(device, 8, 64),
    )


@scenario(OWN, "compile")
def compile_with_arithmetic_on_sizes(_: Any, device: str) -> None:
    """A sum of sizes is in every decoding step of a model with grouped heads."""
    args = rand(device, 8, 64), rand(device, 3, 64)
    check_compiled(
        lambda a, b: a.sin() * torch.sym_sum([a.size(0), b.size(0), 1]), *args, dynamic=True
    )


@scenario(OWN, "compile")
def compile_with_integers_past_64_bits(_: Any, device: str) -> None:
    x = ints(device, 0, 9, 5)
    check_compiled(lambda x, n: x * 2 + (n * 2654435761 + 1) % 1000003, x, 10**10, dynamic=True)


@scenario(OWN, "compile")
def compile_a_jagged_tensor(_: Any, device: str) -> None:
    rows = torch.nested.nested_tensor(
        [rand(device, 3, 64), rand(device, 5, 64)], layout=torch.jagged
    )
    w = rand(device, 8, 64)
    check_compiled(lambda rows: F.linear(rows, w).values().sin() + 1, rows)
