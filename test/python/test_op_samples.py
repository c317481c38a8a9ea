"""Every operator against PyTorch's own samples. `--exhaustive` runs all of them as kernels."""

import random

import pytest
import torch
import torch.nn.functional as F
from torch._subclasses.fake_tensor import FakeTensorMode

import braze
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
    rng, dtypes = random.Random(op.full_name), dtypes_of(op, "cpu")
    if not exhaustive:
        dtypes = [torch.float32 if torch.float32 in dtypes else dtypes[0], rng.choice(dtypes)]
    cases = [case for dtype in dtypes for _, case in cases_of(op, "cpu", dtype)]
    if not exhaustive:
        cases = rng.sample(cases, min(len(cases), 24))
    with reference_engine():
        assert assert_all_agree(cases, batch=8)


REQUIREMENTS = (ROOT / "requirements-dev.txt").read_text()


def test_the_table_in_the_docs_is_current():
    written, current = (ROOT / "docs/operators.md").read_text(), document()
    if f"torch=={torch.__version__.partition('+')[0]}\n" not in REQUIREMENTS:
        # Which dtypes have samples depends on the version.
        written, current = (text.replace("✓", "") for text in (written, current))
    assert written == current


def channels_last_results(x, weight):
    return (
        F.group_norm(x, 2, weight),
        F.layer_norm(x, [5]),
        F.batch_norm(x, None, None, weight, training=True),
        F.pad(x, [1, 1, 1, 1], mode="reflect"),
        F.pad(x, [1, 1]),
        F.logsigmoid(x),
        torch.softmax(x, 1),
        torch.cat([x, x], 1),
        x / 3,
    )


def test_cudas_strides_are_known_without_a_gpu():
    def inputs(device):
        x = torch.ones(2, 3, 5, 4, device=device).permute(0, 3, 1, 2)
        return x, torch.ones(4, device=device)

    with FakeTensorMode():
        wanted = channels_last_results(*inputs("cuda"))
    before = torch.ops.braze.reference_runs()
    with reference_engine(as_cuda=True):
        got = braze.script(channels_last_results)(*inputs("cpu"))
    assert torch.ops.braze.reference_runs() == before + 1
    assert [y.stride() for y in got] == [y.stride() for y in wanted]


def test_cudas_dropout_gradient_is_row_major_unless_it_is_channels_last():
    def gradient(incoming, mask):
        return torch.ops.aten.native_dropout_backward(incoming, mask, 2.0)

    transposed = torch.ones(3, 2).t()
    with reference_engine(as_cuda=True):
        result = braze.script(gradient)(transposed, transposed > 0)
    assert result.is_contiguous() and torch.equal(result, transposed * 2)
