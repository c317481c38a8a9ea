"""The cheaper formulas, on every number that a half type holds."""

import pytest
import torch
import torch.nn.functional as F

import braze
from checks import fusing
from judging import short


def functions(x):
    return {
        "exp": x.exp(),
        "exp2": x.exp2(),
        "expm1": x.expm1(),
        "log": x.log(),
        "log1p": x.log1p(),
        "log2": x.log2(),
        "log10": x.log10(),
        "sin": x.sin(),
        "cos": x.cos(),
        "root": x.pow(0.375),
        "odd power": x.pow(5.0),
        "even power": x.pow(-4.0),
        "power": x.pow(x.flip(0).roll(12345)),
        "sqrt": x.sqrt(),
        "reciprocal": x.reciprocal(),
        "quotient": x / x.flip(0),
        "sigmoid": x.sigmoid(),
        "tanh": x.tanh(),
        "erf": x.erf(),
        "silu": F.silu(x),
        "softplus": F.softplus(x),
        "logsigmoid": F.logsigmoid(x),
        "mish": F.mish(x),
    }


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=short)
def test_the_error_is_little_more_than_the_rounding(dtype, device):
    x = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(dtype)
    with fusing():
        results = braze.script(functions)(x.to(device))
    limits = torch.finfo(dtype)
    for name, exact in functions(x.double()).items():
        got = results[name].cpu()
        # Results below float32's normal range may be flushed to zero.
        smallest = max(limits.tiny * limits.eps * 0.6, 128 * torch.finfo(torch.float32).tiny)
        close = torch.isclose(got.double(), exact, limits.eps / 2 + 3e-5, smallest, equal_nan=True)
        wrong = ~close & (got != exact.to(dtype))
        wrong |= (exact == 0) & (got.signbit() != exact.signbit())
        assert not wrong.any(), (
            f"{name} of {x[wrong][:4]}: {got[wrong][:4]}, not {exact[wrong][:4]}"
        )
