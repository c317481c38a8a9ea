"""What the front end's tests share: ways to fuse a function, and to compare a call with eager's."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

import braze

ROOT = Path(__file__).parents[2]
TOLERANCE = {torch.float64: 1e-7, torch.float32: 2e-4, torch.float16: 4e-3, torch.bfloat16: 3e-2}


def jit_script(fn):
    """Unlike `torch.jit.script`, it does not give the function that an earlier test warmed up."""
    return torch._C._create_function_from_graph(fn.__name__, torch.jit.script(fn).graph.copy())


def compile_afresh(fn, **options):
    torch.compiler.reset()
    torch._dynamo.config.recompile_limit = 64
    return torch.compile(fn, backend="braze", **options)


FRONT_ENDS = {"script": braze.script, "jit": jit_script, "compile": compile_afresh}


def rand(device, *shape, dtype=torch.float32, seed=0, grad=False):
    """Normal values that depend only on shape and seed, not on the device."""
    generator = torch.Generator().manual_seed(hash((seed, *shape)) % 2**31)
    return torch.randn(shape, generator=generator).to(device, dtype).requires_grad_(grad)


@contextmanager
def counting():
    """Gives a dict that holds, after the block, how much each of `braze.stats()` rose in it."""
    before, counts = braze.stats(), {}
    yield counts
    counts.update({name: value - before[name] for name, value in braze.stats().items()})


@contextmanager
def fusing(launches=None):
    """The block must launch kernels, so many if a number is given, and never fall back."""
    with counting() as counts:
        yield
    assert counts["fallbacks"] == 0
    assert counts["launches"] > 0 if launches is None else counts["launches"] == launches


@contextmanager
def replay(mode):
    """As if BRAZE_REPLAY had this value."""
    torch.ops.braze.set_replay(mode)
    try:
        yield
    finally:
        torch.ops.braze.set_replay(os.environ.get("BRAZE_REPLAY", ""))


def observe(fn, args):
    """Everything that a caller can see of one call."""
    outputs = tree_leaves(fn(*args))
    seen = {f"output {i}": output for i, output in enumerate(outputs)}
    inputs = [a for a in tree_leaves(args) if isinstance(a, Tensor)]
    seen |= {f"input {i}": a for i, a in enumerate(inputs)}
    tensors = [t for t in seen.values() if isinstance(t, Tensor)]
    storages = [t.untyped_storage().data_ptr() for t in tensors if t.numel()]
    seen["aliasing"] = [storages.index(storage) for storage in storages]
    seen["requires grad"] = [t.requires_grad for t in tensors]
    leaves = [a for a in inputs if a.requires_grad]
    roots = [o for o in outputs if isinstance(o, Tensor) and o.requires_grad]
    if roots and leaves:
        weights = [rand(o.device, *o.shape, dtype=o.dtype, seed=9) for o in roots]
        gradients = torch.autograd.grad(roots, leaves, weights, allow_unused=True)
        seen |= {
            f"gradient {i}": g if g is None else g.contiguous() for i, g in enumerate(gradients)
        }
    return seen


def strides_that_matter(t):
    return [s for size, s in zip(t.shape, t.stride(), strict=True) if size > 1 and t.numel()]


def compare(name, got, want):
    if not isinstance(want, Tensor):
        assert got == want, f"{name}: {got}, eager {want}"
        return
    tolerance = TOLERANCE.get(want.dtype, 0)
    if want.numel() > 2**30:
        assert got.dtype == want.dtype and torch.equal(got, want), f"{name}: values differ"
    else:
        torch.testing.assert_close(
            got, want, rtol=tolerance, atol=tolerance, equal_nan=True, msg=lambda m: f"{name}: {m}"
        )
    assert strides_that_matter(got) == strides_that_matter(want), (
        f"{name}: strides {got.stride()}, eager {want.stride()}"
    )


def compare_all(got, want, context=""):
    assert got.keys() == want.keys(), context
    for name in want:
        compare(context + name, got[name], want[name])


def agree(fused, eager, make_args, calls=1):
    """`make_args` builds equal, fresh arguments each time."""
    for call in range(calls):
        compare_all(observe(fused, make_args()), observe(eager, make_args()), f"call {call}, ")


def run_python(*arguments, check=True, cwd=ROOT, **environment):
    """Runs a fresh interpreter that imports this Braze."""
    path = [str(Path(braze.__file__).parents[1]), str(ROOT), os.environ.get("PYTHONPATH", "")]
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(path)} | environment,
        capture_output=True,
        text=True,
        timeout=600,
        cwd=cwd,
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def torchrun(ranks, *arguments, cache):
    launcher = "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"
    local = "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"
    loopback = {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
    run_python(*launcher, *local, *arguments, BRAZE_CACHE_DIR=str(cache), **loopback)
