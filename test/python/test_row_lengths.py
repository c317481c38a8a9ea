"""Softmax, sum, amax and argmax in each of their dtypes, over short, odd and long rows."""

import math

import pytest
import torch

from checks import rand
from judging import DTYPES, FLOATS, Case, assert_all_agree, short

SHAPES = [(37, 1), (37, 3), (9, 8), (9, 197), (5, 1024), (3, 4099), (2, 70_001)]


def check(function, dtype, device):
    def case(shape):
        x = rand(device, *shape) * 3
        x = x > 2 if dtype == torch.bool else x.abs() if dtype == torch.uint8 else x
        return Case(f"{shape}", lambda rows: [function(rows)], (x.to(dtype),))

    assert assert_all_agree(map(case, SHAPES), batch=len(SHAPES)) == len(SHAPES)


@pytest.mark.parametrize("dtype", FLOATS, ids=short)
def test_softmax(dtype, device):
    # Scaled so that an error is not lost in the absolute tolerance.
    check(lambda x: torch.softmax(x, -1) * 4096, dtype, device)


@pytest.mark.parametrize("dtype", DTYPES, ids=short)
def test_sum(dtype, device):
    check(lambda x: x.sum(-1), dtype, device)


@pytest.mark.parametrize("dtype", DTYPES, ids=short)
def test_amax(dtype, device):
    check(lambda x: x.amax(-1), dtype, device)


@pytest.mark.parametrize("dtype", [d for d in DTYPES if d != torch.bool], ids=short)
@pytest.mark.parametrize("find", [torch.argmax, torch.argmin])
def test_the_first_extreme_wins(find, dtype, device):
    def among_ties(x):
        rows = x.clamp(max=2).abs()
        if not dtype.is_floating_point:
            return [find(rows, -1)]
        special = (math.nan, math.inf, -math.inf)
        marked = [rows.masked_fill(x > 6, value) for value in special]
        return [find(each, -1) for each in (rows, *marked, rows - math.inf)]

    check(lambda x: torch.stack(among_ties(x.round())), dtype, device)
