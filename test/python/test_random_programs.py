"""Random programs agree with eager, gradients too. `--exhaustive` runs 2,000 as kernels."""

import pytest
from judging import assert_all_agree, reference_engine
from random_programs import Program

PER_TEST = 25


def check(first, count, device, batch=1):
    cases = [Program(seed).case(device) for seed in range(first, first + count)]
    assert assert_all_agree(cases, batch) == count


@pytest.mark.exhaustive
@pytest.mark.parametrize("first", range(0, 2000, PER_TEST))
def test_kernels_agree_on_2000_programs(first, device):
    # A batch saves the emulator's compiler its start, but also changes what shares a kernel.
    check(first, PER_TEST, device, batch=PER_TEST if device == "cpu" else 1)


def test_kernels_agree_on_a_few_programs(device):
    check(0, 40, device, batch=40)


@pytest.mark.parametrize("first", range(0, 500, 100))
def test_translation_agrees_on_the_reference_evaluator(first, exhaustive):
    scale = 4 if exhaustive else 1
    with reference_engine():
        check(first * scale, 100 * scale, "cpu")
