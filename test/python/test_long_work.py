"""Long programs compile in bounded time and stack, and neither Ctrl-C nor a fork has to wait."""

import os
import signal
import threading
import time

import pytest
import torch

import braze
from checks import fusing, rand, run_python

STEPS = {
    "pointwise": lambda x, i: x * 0.999 + 0.001,
    "views": lambda x, i: x.t() if i % 2 else x[None][0],
    "shuffles": lambda x, i: x.reshape(2 + i % 2, -1, 2).transpose(0, 1).reshape(6, 4),
    "writes": lambda x, i: (x.t().add_(0.001), x)[1],
}


def chain_of(step, length, x):
    def chain(x):
        x = x + 1.0
        for i in range(length):
            x = step(x, i)
        return x * 2.0

    return chain, braze.script(torch.jit.trace(chain, x, check_trace=False))


@pytest.mark.parametrize(
    ("kind", "length"), [("pointwise", 2500), ("views", 5000), ("shuffles", 300), ("writes", 1000)]
)
def test_a_long_chain_fits_a_small_stack(kind, length, device):
    x, seen = rand(device, 6, 4, grad=True), []
    chain, fused = chain_of(STEPS[kind], length, x)

    def run():
        with torch.autograd.set_multithreading_enabled(False):
            result = fused(x)
            seen.extend([result, *torch.autograd.grad(result.sum(), x)])

    before = threading.stack_size(2**20)
    thread = threading.Thread(target=run)
    with fusing():
        thread.start()
        thread.join()
    threading.stack_size(before)
    want = chain(x)
    torch.testing.assert_close(
        seen, [want, *torch.autograd.grad(want.sum(), x)], rtol=1e-3, atol=1e-3
    )


def interrupt(work):
    """Fails unless Ctrl-C ends the work, which would otherwise go on for much longer."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        work()
        time.sleep(5)


def test_ctrl_c_ends_a_compile(device):
    x = rand(device, 6, 4)
    salt = time.time() % 1  # so that no cache has the kernels
    _, fused = chain_of(lambda x, i: (x - x.mean(i % 2, True)).sin() + (salt + i), 400, x)
    before = braze.stats()
    interrupt(lambda: fused(x))
    assert braze.stats()["launches"] == before["launches"]
    _, short = chain_of(STEPS["pointwise"], 2, x)
    with fusing():
        short(x)


@pytest.mark.gpu
def test_ctrl_c_ends_tuning():
    x = rand("cuda", 3001, 777)
    _, fused = chain_of(lambda x, i: x.softmax(i % 2) * (time.time() % 1), 6, x)
    want, before = fused(x), braze.stats()["tuned"]
    interrupt(lambda: braze.tune(progress=False))
    assert braze.stats()["tuned"] == before
    with fusing():
        torch.testing.assert_close(fused(x), want)


def test_a_child_that_is_forked_during_the_warm_up_can_compile(tmp_path):
    (tmp_path / "fork.py").write_text("""
import os, signal, torch, braze

def double(x):
    return x * 2.0

fused = braze.script(double)
if os.fork() == 0:
    signal.alarm(60)
    braze.enable(emulate=True)
    os._exit(0 if braze.explain(fused, torch.ones(4)).kernels[0].ptx else 1)
assert os.wait()[1] == 0
""")
    run_python(tmp_path / "fork.py")
