"""What eager rejects, Braze rejects; and what it accepts in odd mixtures, Braze computes alike."""

import itertools
import random

import pytest
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils._pytree import tree_leaves

import braze
from checks import counting
from judging import (
    DTYPES,
    REJECTIONS,
    Case,
    assert_all_agree,
    copy_of,
    reference_engine,
    report,
    short,
)
from op_samples import OPS, case_of, dtypes_of, is_plain, samples_of

each_op = pytest.mark.parametrize("op", OPS, ids=lambda op: op.full_name)
pytestmark = pytest.mark.filterwarnings("ignore")


def rejection(fn, inputs):
    try:
        fn(*map(copy_of, inputs))
    except REJECTIONS as error:
        return " ".join(str(error).split("Error:")[-1].split())[:120]
    return None


def unfused(function):
    def run(*inputs):
        with torch.jit.optimized_execution(False):
            return tree_leaves(function(*inputs))

    return run


def traced_samples(op, device):
    """Graphs hold no dtypes or shapes, so they can be called with other tensors."""
    dtype = torch.float32 if torch.float32 in dtypes_of(op, device) else torch.int64
    for index, sample in samples_of(op, device, dtype):
        for variant in (None, op.inplace_variant) if op.inplace_variant else (None,):
            case = case_of(op, device, sample, f"#{index}{' in place' if variant else ''}", variant)
            if case.inputs and not case.as_fx and not rejection(case.fn, case.inputs):
                examples = tuple(map(copy_of, case.inputs))
                yield case, torch.jit.trace(case.fn, examples, check_trace=False)


def describe(inputs):
    return " ".join(f"{short(x.dtype)}{[*x.shape]}" for x in inputs)


def check_rejections(trials):
    """Returns the trials that eager accepts, as cases."""
    accepted, failures = [], []
    for name, function, inputs in trials:
        name = f"{name} {describe(inputs)}"
        reason = rejection(unfused(function), inputs)
        if reason is None:
            accepted.append(Case(name, unfused(function), inputs, may_decline=True))
        elif rejection(braze.script(function), inputs) is None:
            failures.append(f"{name}: computed, but eager says {reason}")
    report(failures, len(trials))
    return accepted


def in_dtype(x, dtype):
    small = x if dtype.is_floating_point else x.clamp(-9, 9).abs() + 1
    return small.to(dtype) if x.dtype != torch.bool else x.to(dtype)


def mutated(inputs, rng, reshapes):
    inputs = list(inputs)
    at = rng.randrange(len(inputs))
    x = inputs[at]
    if not reshapes or rng.random() < 0.7 or x.dim() == 0 or x.numel() == 0:
        inputs[at] = in_dtype(x, rng.choice(DTYPES))
    else:
        axis = rng.randrange(x.dim())
        inputs[at] = rng.choice(
            [x.narrow(axis, 0, rng.randrange(x.size(axis))), x.select(axis, 0), x[None]]
        )
    return tuple(inputs)


@each_op
def test_other_dtypes_and_shapes_on_the_reference_evaluator(op, exhaustive):
    rng = random.Random(0)
    graphs = list(itertools.islice(traced_samples(op, "cpu"), None if exhaustive else 8))
    picks = rng.choices(graphs, k=150 if exhaustive else 6) if graphs else []
    # These trust their callers, and read out of bounds in eager.
    reshapes = not op.name.startswith(("_softmax", "_native", "native"))
    trials = [(case.name, graph, mutated(case.inputs, rng, reshapes)) for case, graph in picks]
    with reference_engine():
        assert_all_agree(check_rejections(trials))


@pytest.mark.exhaustive
@each_op
def test_unsupported_dtypes_are_rejected(op, device):
    graphs = list(itertools.islice(traced_samples(op, device), 4))
    check_rejections(
        [
            (
                case.name,
                graph,
                tuple(
                    in_dtype(x, dtype) if x.dtype == case.inputs[0].dtype else x
                    for x in case.inputs
                ),
            )
            for dtype in set(DTYPES) - set(dtypes_of(op, device))
            for case, graph in graphs
        ]
    )


def scripted(op, sample):
    """The call as TorchScript source, since the tracer cannot record one that raises."""
    tensors = []

    def spell(value):
        if isinstance(value, Tensor):
            tensors.append(value)
            return f"t{len(tensors) - 1}"
        if isinstance(value, (list, tuple)):
            return f"[{', '.join(map(spell, value))}]"
        return f"float('{value}')" if isinstance(value, float) else repr(value)

    arguments = [spell(value) for value in (sample.input, *sample.args)]
    arguments += [f"{name}={spell(value)}" for name, value in sample.kwargs.items()]
    callee = (
        f"torch.{op.name}" if op.name.split(".")[0] in dir(torch) else f"torch.ops.aten.{op.name}"
    )
    parameters = ", ".join(f"t{i}" for i in range(len(tensors)))
    source = f"def call({parameters}):\n    return {callee}({', '.join(arguments)})\n"
    return torch.jit.CompilationUnit(source).call, tuple(tensors)


@pytest.mark.parametrize(
    "op", [op for op in OPS if op.error_inputs_func], ids=lambda op: op.full_name
)
def test_pytorchs_bad_inputs_are_rejected(op):
    trials = []
    for index, bad in enumerate(op.error_inputs("cpu")):
        sample = bad.sample_input
        if all(map(is_plain, tree_leaves((sample.input, sample.args, sample.kwargs)))):
            try:
                trials.append((f"{op.full_name} #{index}", *scripted(op, sample)))
            except RuntimeError:
                continue  # TorchScript's compiler has rejected it
    with reference_engine():
        check_rejections(trials)


def bad_probability(x, index):
    return F.binary_cross_entropy(x * 2, x)


def bad_class(x, index):
    return F.cross_entropy(x, index + 1)


def bad_one_hot(x, index):
    return F.one_hot(index, 2) * 2


def bad_column(x, index):
    return x[index * 0, index + 1]


@pytest.mark.parametrize("fn", [bad_probability, bad_class, bad_one_hot, bad_column])
def test_bad_values_are_found_by_the_kernel(fn):
    """On the emulator, since a GPU's assertion ends its context."""
    braze.enable(emulate=True)
    with counting() as counts, pytest.raises(REJECTIONS, match="out of bounds"):
        braze.script(fn)(torch.full((2, 3), 0.75), torch.tensor([0, 2]))
    assert counts["fallbacks"] == 0
