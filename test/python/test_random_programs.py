"""Random programs agree with eager, gradients too. `--exhaustive` runs 2,000 as kernels."""

import pytest

from checks import counting
from judging import assert_all_agree, reference_engine
from random_programs import Program
from training_programs import TrainingProgram

PER_TEST = 25


def check(first, count, device):
    cases = [Program(seed).case(device) for seed in range(first, first + count)]
    assert assert_all_agree(cases) == count


@pytest.mark.exhaustive
@pytest.mark.parametrize("first", range(0, 2000, PER_TEST))
def test_kernels_agree_on_2000_programs(first, device):
    check(first, PER_TEST, device)


def test_kernels_agree_on_a_few_programs(device):
    check(0, 40, device)


@pytest.mark.parametrize("first", range(0, 500, 100))
def test_translation_agrees_on_the_reference_evaluator(first, exhaustive):
    scale = 4 if exhaustive else 1
    with reference_engine():
        check(first * scale, 100 * scale, "cpu")


def training_seeds():
    for seed in range(360):
        yield pytest.param(seed, marks=pytest.mark.exhaustive if seed >= 36 else ())


@pytest.mark.parametrize("seed", list(training_seeds()))
def test_gradients_agree_through_torch_compile(seed, device):
    with counting() as counts:
        TrainingProgram(seed).check(device)
    assert counts["launches"] > 0 and counts["fallbacks"] == 0
