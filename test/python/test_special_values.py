"""Infinities, NaN, zeros and extremes through every elementwise operator, and float8 storage."""

import itertools
import math

import pytest
import torch
from torch.testing._internal.opinfo.core import BinaryUfuncInfo, UnaryUfuncInfo

import braze
from checks import agree, fusing, rand
from judging import FLOATS, INTEGERS, Case, assert_all_agree, short
from op_samples import OPS, dtypes_of

MAGNITUDES = (0.0, 1e-3, 0.5, 1.0, 2.5, 3.0, 20.0, 100.0, 1e4, math.inf)
REALS = (*MAGNITUDES, *(-x for x in MAGNITUDES), math.nan)
FLOAT8 = (torch.float8_e4m3fn, torch.float8_e5m2)
# For these, eager leaves the result of a zero or negative integer operand to the hardware.
NEED_POSITIVE_INTEGERS = {"div", "floor_divide", "remainder", "fmod", "__rmod__"}
ELEMENTWISE = [
    op for op in OPS if isinstance(op, (UnaryUfuncInfo, BinaryUfuncInfo)) and op.name != "fill"
]


def extremes(dtype):
    if dtype.is_floating_point:
        return torch.tensor(REALS, dtype=dtype)
    limits = torch.iinfo(dtype)
    return torch.tensor([limits.min, limits.min + 1, -3, -1, 0, 1, 2, 7, limits.max]).to(dtype)


def case_of(op, dtype, device):
    values = extremes(dtype).to(device)
    kwargs = op.sample_kwargs(device, dtype, values)[0]
    inputs = (values,)
    if isinstance(op, BinaryUfuncInfo):
        inputs = tuple(torch.cartesian_prod(values, values).t().contiguous())
        if op.name in NEED_POSITIVE_INTEGERS and dtype in INTEGERS:
            inputs = tuple(
                x.clamp(min=1) if i == (op.name != "__rmod__") else x for i, x in enumerate(inputs)
            )
    name = f"{op.full_name} {short(dtype)}"
    declines = name == "nn.functional.hardtanh uint8"  # its lower bound is -1
    return Case(name, lambda *xs: [op.op(*xs, **kwargs)], inputs, may_decline=declines)


@pytest.mark.parametrize("dtype", [*FLOATS, torch.int64, torch.int8, torch.uint8], ids=short)
def test_elementwise_operators(dtype, device):
    ops = [op for op in ELEMENTWISE if dtype in dtypes_of(op, device)]
    assert assert_all_agree([case_of(op, dtype, device) for op in ops], batch=len(ops))


@pytest.mark.parametrize(
    ("storage", "dtype"), list(itertools.product(FLOAT8, FLOATS[1:])), ids=short
)
def test_float8_is_converted_and_moved_as_in_eager(storage, dtype, device):
    def program(stored, wide, storage: torch.dtype):
        return stored.to(wide.dtype), torch.cat([stored.t(), wide.to(storage)[:16]])

    stored = torch.arange(256, dtype=torch.uint8, device=device).view(16, 16).view(storage)
    between = stored.float() * 1.0625  # ties, and values beyond the largest
    arguments = (stored, between.to(dtype), storage)
    with fusing():
        got = braze.script(program)(*arguments)
    for ours, theirs in zip(got, program(*arguments), strict=True):
        assert ours.dtype == theirs.dtype
        torch.testing.assert_close(ours.float(), theirs.float(), rtol=0, atol=0, equal_nan=True)


def quotient(a, b):
    return a / b


def test_a_shared_divisor_gives_eagers_bits(device):
    generator = torch.Generator().manual_seed(0)
    any_bits = torch.randint(-(2**31), 2**31, (256,), generator=generator).int().view(torch.float32)
    limits = torch.finfo(torch.float32)
    edges = torch.tensor([*REALS, limits.max, limits.tiny, limits.tiny / 64, 2 - 2**-23, 127, 448])
    values = torch.cat([any_bits, edges, torch.randn(256, generator=generator)]).to(device)
    with fusing():
        report = braze.explain(quotient, values, values[:, None], timed=False)
        got = braze.script(quotient)(values, values[:, None])
    assert "divideByShared" in report.kernels[0].source
    want = values / values[:, None]
    tiny = want.abs() < 2**-79
    torch.testing.assert_close(got[~tiny], want[~tiny], rtol=0, atol=0, equal_nan=True)
    torch.testing.assert_close(got[tiny], want[tiny], rtol=2**-22, atol=2**-148)
    assert torch.equal(got[tiny].signbit(), want[tiny].signbit())


def logistic_family(x):
    functional = torch.nn.functional
    return x.sigmoid(), functional.softplus(x), functional.logsigmoid(x), functional.mish(x)


def test_the_short_float32_formulas_are_right_to_the_last_few_bits(device):
    x = torch.cat([torch.linspace(-80, 80, 20_001), torch.linspace(-3, 3, 20_001)])
    with fusing():
        results = braze.script(logistic_family)(x.to(device))
    for got, exact in zip(results, logistic_family(x.double()), strict=True):
        torch.testing.assert_close(got.cpu().double(), exact, rtol=6e-7, atol=0)


def log_sum_exp(x):
    return torch.logsumexp(x, 1)


def smoothed(x, target):
    return torch.nn.functional.cross_entropy(x, target, label_smoothing=0.1, reduction="none")


@pytest.mark.parametrize("length", [5, 40_000])
@pytest.mark.parametrize("fn", [log_sum_exp, smoothed])
def test_one_pass_over_rows_that_are_far_out_or_infinite(fn, length, device):
    x = rand(device, 8, length)
    x[1] += 1e6
    x[2] = -math.inf
    x[3, 0], x[4, 1], x[5, 0], x[6, 1], x[7, 2] = -math.inf, -math.inf, math.inf, math.inf, math.nan
    args = (x,) if fn is log_sum_exp else (x, x.new_zeros(8, dtype=torch.long))
    with fusing():
        agree(braze.script(fn), fn, lambda: args)
