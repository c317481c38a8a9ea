"""Every operator against PyTorch's own samples. `--exhaustive` runs all of them as kernels."""

import random

import pytest

from checks import ROOT
from judging import assert_all_agree, reference_engine
from op_samples import FAMILIES, OPS, all_cases_of, cases_of, document, dtypes_of, ops_named

each_op = pytest.mark.parametrize("op", OPS, ids=lambda op: op.full_name)


@pytest.mark.exhaustive
@each_op
def test_kernels_agree_on_all_samples(op, device):
    assert assert_all_agree(all_cases_of(op, device), batch=16)


@pytest.mark.parametrize("family", FAMILIES)
def test_kernels_agree_on_a_sample_of_each_op(family, device):
    def pick(op):
        rng = random.Random(op.full_name)
        return rng.choice(list(cases_of(op, device, rng.choice(dtypes_of(op, device)))))[1]

    assert assert_all_agree(map(pick, ops_named(FAMILIES[family])), batch=64)


@each_op
def test_translation_agrees_on_the_reference_evaluator(op, exhaustive):
    cases = all_cases_of(op, "cpu")
    if not exhaustive:
        cases = random.Random(0).sample(cases, min(len(cases), 24))
    with reference_engine():
        assert assert_all_agree(cases, batch=8)


def test_the_table_in_the_docs_is_current():
    assert (ROOT / "docs/operators.md").read_text() == document()
