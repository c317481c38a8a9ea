"""Infinities, NaN, zeros and extremes through every elementwise operator, and float8 storage."""

import itertools
import math

import pytest
import torch
from torch.testing._internal.opinfo.core import BinaryUfuncInfo, UnaryUfuncInfo

import braze
from checks import fusing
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
    return Case(f"{op.full_name} {short(dtype)}", lambda *xs: [op.op(*xs, **kwargs)], inputs)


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
