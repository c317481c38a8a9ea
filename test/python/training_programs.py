"""Seeded random programs that torch.compile differentiates.

`python test/python/training_programs.py SEED` prints one.

Each is some pointwise work, at times a long chain of views, and an ending that is sensitive to the
last bit of that work: it goes wrong if two uses of one value see it rounded differently.
"""

import math
import random
import sys
from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint

from checks import TOLERANCE, compile_afresh, rand

ROWS, COLUMNS = 12, 70
POINTWISE = [
    "h * w + b",
    "h * 1.1 - b",
    "9.0 * torch.tanh(h / 9.0)",
    "h + F.silu(h) * 0.3",
    "h * w * 0.9",
    "h + torch.sigmoid(h) * w",
    "F.gelu(h) + h * 0.7",
    "h / (w * w + 0.2) + b",
]


def distance(got, exact):
    return float((got.double() - exact).norm() / exact.norm())


def as_close_as_eager(program, run):
    """The error against float64 is small, or not much more than eager's."""
    got, eager, exact = run(program.compiled), run(program.fn), run(program.fn, torch.float64)
    for name in exact:
        ours, eagers = distance(got[name], exact[name]), distance(eager[name], exact[name])
        assert ours <= max(2 * eagers, TOLERANCE[program.dtype]), f"{name}: {ours}, eager {eagers}"


def finite_like_eager(program, run):
    """In a half type, which element is the largest may depend on a dropped rounding."""
    if program.dtype == torch.float32:
        return as_close_as_eager(program, run)
    got, eager = run(program.compiled), run(program.fn)
    for name in eager:
        assert got[name].isfinite().all() or not eager[name].isfinite().all(), name


def residue_is_exact(program, run):
    seen = run(program.compiled)
    assert seen["result"].eq(0).all(), "a value was used with other bits than it was written with"


def change_is_exact(program, run):
    seen = run(program.compiled)
    assert torch.equal(seen["result"], seen["change"]), "a written value was read with other bits"


def equal_terms_cancel(program, run):
    assert run(program.compiled)["result"].eq(1).all()


def same_with_checkpointing(program, run):
    """Only dropout makes zeros in these programs."""
    want = run(program.compiled)
    for wrapped in (
        lambda *args: checkpoint(program.compiled, *args, use_reentrant=True),
        lambda *args: checkpoint(program.compiled, *args, use_reentrant=False),
        compile_afresh(lambda *args: checkpoint(program.fn, *args, use_reentrant=False)),
    ):
        got = run(wrapped)
        assert torch.equal(got["result"] == 0, want["result"] == 0), "another mask"
        for name in want:
            assert distance(got[name], want[name].double()) < TOLERANCE[program.dtype], name


@dataclass(frozen=True)
class Ending:
    lines: tuple[str, ...]
    judge: Callable[..., None]
    inputs: str = "normal"


ENDINGS = [
    Ending(("return h / h.abs().amax(-1, True)",), finite_like_eager),
    Ending(("return (h - h.max()).exp()",), finite_like_eager),
    Ending(("return h.amin(-1) * h.amax()",), finite_like_eager, "tied"),
    Ending(
        ("return F.cross_entropy((h * 2.0).float(), target, reduction='none') * 100.0",),
        as_close_as_eager,
        "confident",
    ),
    Ending(
        ("t = h.detach() * 1.3", "out.copy_(t)", "return (t - out.clone()) * 64.0 + 0.0 * h"),
        residue_is_exact,
    ),
    Ending(
        ("old = out.clone()", "out.add_(h.detach() * 0.01)", "return (out - old) + 0.0 * h"),
        change_is_exact,
    ),
    Ending(
        ("g = other(h)", "return (h * h - g * g).detach().sqrt() + 1.0 + 0.0 * h"),
        equal_terms_cancel,
    ),
    Ending(
        ("return F.dropout(h * h + 0.1, 0.3) * F.dropout(h.sigmoid() + 1.0, 0.5, True, True)",),
        same_with_checkpointing,
    ),
    Ending(
        ("h = h * h + 0.1", "return F.dropout(h @ eye, 0.5) * F.dropout(h, 0.2)"),
        same_with_checkpointing,
    ),
]


@torch.library.custom_op("braze_test::other", mutates_args=())
def other(x: torch.Tensor) -> torch.Tensor:
    """The stored bits of `x`, which no compiler can tell from any other tensor."""
    return x.clone()


other.register_fake(torch.empty_like)
other.register_autograd(lambda _, gradient: gradient)


class TrainingProgram:
    def __init__(self, seed):
        self.seed = seed
        self.rng = random.Random(seed)
        self.ending = ENDINGS[seed % len(ENDINGS)]
        self.dtype = self.rng.choice([torch.float32, torch.float32, torch.bfloat16, torch.half])
        self.lines = [
            f"h = {step}" for step in self.rng.choices(POINTWISE, k=self.rng.randint(1, 3))
        ]
        if self.ending.inputs == "normal" and self.rng.random() < 0.3:
            self.lines += [self.shuffle() for _ in range(self.rng.randint(8, 14))]
            self.lines.append(f"h = h.reshape({ROWS}, {COLUMNS})")
        scope = {"torch": torch, "F": F, "other": other}
        exec(self.source(), scope)
        self.fn = scope["program"]

    def shuffle(self):
        factors = [2, 2, 2, 3, 5, 7]
        self.rng.shuffle(factors)
        shape = [math.prod(factors[i : i + 2]) for i in (0, 2, 4)]
        return (
            f"h = h.reshape({shape}).permute({self.rng.choice([(1, 0, 2), (2, 1, 0), (0, 2, 1)])})"
        )

    def source(self):
        lines = [f"# {self.dtype}", *self.lines, *self.ending.lines]
        return "\n    ".join(["def program(h, w, b, out, target, eye):", *lines])

    def arguments(self, device, dtype):
        h, out = (rand(device, ROWS, COLUMNS, seed=self.seed + i) for i in (0, 1))
        w, b = (rand(device, COLUMNS, seed=self.seed + i) * 0.1 + 1 - i for i in (0, 1))
        target = torch.arange(ROWS, device=device)
        if self.ending.inputs == "tied":
            h, w, b = (x[..., :10].tile(COLUMNS // 10) for x in (h, w, b))
        elif self.ending.inputs == "confident":
            h = h * 0.5 + 4 * F.one_hot(target, COLUMNS)
        h, w, b, out = (x.to(self.dtype).to(dtype) for x in (h, w, b, out))
        eye = torch.eye(COLUMNS, device=device, dtype=dtype)
        return h.requires_grad_(), w.requires_grad_(), b.requires_grad_(), out, target, eye

    def check(self, device):
        def run(fn, dtype=self.dtype):
            arguments = self.arguments(device, dtype)
            torch.manual_seed(self.seed)
            before = arguments[3].clone()
            result = fn(*arguments)
            result.backward(rand(device, *result.shape, dtype=torch.bfloat16).to(result.dtype))
            seen = {"result": result.detach(), "gradient": arguments[0].grad}
            change = arguments[3] - before
            return seen | ({"change": change} if change.any() else {})

        self.compiled = compile_afresh(self.fn)
        self.ending.judge(self, run)


if __name__ == "__main__":
    print(TrainingProgram(int(sys.argv[1])).source())
