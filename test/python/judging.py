"""Runs many small programs through Braze, several to a function, and lists all that go wrong."""

import itertools
import os
import warnings
from collections import defaultdict
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass

import pytest
import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx

import braze
from braze._compile.graphs import compile_graph
from checks import TOLERANCE, counting, rand, strides_that_matter

FLOATS = (torch.float64, torch.float32, torch.float16, torch.bfloat16)
INTEGERS = (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8)
DTYPES = (*FLOATS, *INTEGERS, torch.bool)
REJECTIONS = (RuntimeError, IndexError, ValueError, TypeError, torch.jit.Error)
TRANSLATED = frozenset(torch.ops.braze.translated_operators())


@dataclass(frozen=True)
class Case:
    name: str
    fn: Callable[..., list[Tensor]]
    inputs: tuple[Tensor, ...]
    differentiates: bool = False
    may_decline: bool = False  # Braze may leave it to PyTorch, and must still agree
    as_fx: bool = False  # it reaches Braze as torch.compile's graphs do, and not as TorchScript
    precision: torch.dtype = torch.float64  # the coarsest dtype that it computes in


class Disagreement(Exception):
    pass


class FellBack(Disagreement):
    """Writes can make this happen to cases together, though each is fused on its own."""


def short(dtype):
    return str(dtype).removeprefix("torch.")


@contextmanager
def reference_engine(as_cuda=False):
    """In the block, CPU tensors go to the reference evaluator, so that nothing is compiled."""
    torch.ops.braze.use_reference(as_cuda)
    yield
    braze.enable(emulate=not torch.cuda.is_available())


def copy_of(x, dtype=None, device=None):
    """A tensor with the same strides and offset, in memory of its own."""
    dtype, device = dtype or x.dtype, device or x.device
    if x.numel() == 0:
        return torch.empty_strided(x.shape, x.stride(), dtype=dtype, device=device)
    length = x.untyped_storage().nbytes() // x.element_size()
    memory = x.detach().as_strided([length], [1], 0).to(device, dtype, copy=True)
    return memory.as_strided(x.shape, x.stride(), x.storage_offset()).detach()


def fresh_inputs(case, exact=False):
    copies = [
        copy_of(x, torch.float64 if exact and x.is_floating_point() else None) for x in case.inputs
    ]
    for copy, x in zip(copies, case.inputs, strict=True):
        copy.requires_grad_(case.differentiates and x.requires_grad)
    return copies


def observe(cases, run, exact=False):
    """For each case, all that a caller sees. `run` gives a list of outputs for each."""
    inputs = [fresh_inputs(case, exact) for case in cases]
    outputs = run(inputs)
    roots = [y for ys in outputs for y in ys if y.requires_grad]
    leaves = [x for xs in inputs for x in xs if x.requires_grad]
    # Every floating dtype holds these weights exactly.
    weights = [rand(y.device, *y.shape, dtype=torch.bfloat16).to(y.dtype) for y in roots]
    found = torch.autograd.grad(roots, leaves, weights, allow_unused=True) if roots else []
    gradients = {id(x): g for x, g in zip(leaves, found, strict=False) if g is not None}

    def describe(xs, ys):
        seen = {f"output {i}": y for i, y in enumerate(ys)}
        seen |= {f"input {i}": x for i, x in enumerate(xs)}
        storages = [t.untyped_storage().data_ptr() for t in seen.values() if t.numel()]
        seen["aliasing"] = [storages.index(storage) for storage in storages]
        seen["requires_grad"] = [y.requires_grad for y in ys]
        for i, x in enumerate(xs):
            if x.requires_grad:
                seen[f"gradient {i}"] = gradients.get(id(x), torch.zeros_like(x)).contiguous()
        return seen

    return list(map(describe, inputs, outputs))


def observe_eagerly(case, exact=False):
    return observe([case], lambda inputs: [case.fn(*inputs[0])], exact)[0]


def agreeing(got, want, precision):
    if not got.is_floating_point():
        return got == want
    tolerance = max(TOLERANCE[got.dtype], TOLERANCE[precision])
    return torch.isclose(got.double(), want.double(), tolerance, tolerance, equal_nan=True)


def exact_value(case, name):
    """Eager's result in float64, if it has one."""
    try:
        return observe_eagerly(case, exact=True)[name].cpu()
    except RuntimeError:
        return None


def judge(case, got, want):
    """Braze rounds less often than eager, so each element may agree with float64 instead.

    A gradient also passes if its error against float64 is at most 1.5 times eager's.
    """
    if got.keys() != want.keys():
        raise Disagreement(f"{list(got)}, eager {list(want)}")
    for name, expected in want.items():
        value = got[name]
        if not isinstance(expected, Tensor):
            if value != expected:
                raise Disagreement(f"{name} {value}, eager {expected}")
            continue
        forms = [
            (t.dtype, t.device.type, [*t.shape], strides_that_matter(t)) for t in (value, expected)
        ]
        if forms[0] != forms[1]:
            raise Disagreement(f"{name} is {forms[0]}, eager {forms[1]}".replace("torch.", ""))
        value, expected = value.cpu(), expected.cpu()
        right = agreeing(value, expected, case.precision)
        if not right.all() and value.is_floating_point():
            exact = exact_value(case, name)
            if exact is not None:
                right |= agreeing(value, exact.to(value.dtype), case.precision)
                # Gradients are sums of rounded terms, which may cancel.
                errors = [(t.double() - exact).norm() for t in (value, expected)]
                right |= name.startswith("gradient") and bool(errors[0] <= 1.5 * errors[1])
        if not right.all():
            wrong, wanted = value[~right], expected[~right]
            raise Disagreement(
                f"{name}: {len(wrong)} of {value.numel()} differ, "
                f"as {wrong[0].item():.6g} for {wanted[0].item():.6g}"
            )


def is_translated(schema):
    """Whether the operator computes no tensor, or is in the table."""
    if not schema.startswith("aten::") or "Tensor" not in schema.split("->")[-1]:
        return True
    name, dot, overload = schema.split("(")[0].partition(".")
    functional = name.replace("__i", "__") if "__" in name else name.removesuffix("_")
    return bool({name + dot + overload, functional + dot + overload} & TRANSLATED)


def run_fused(cases, inputs):
    """Runs all the cases as one traced function."""
    counts = []

    def together(*flat):
        remaining = iter(flat)
        outputs = [case.fn(*itertools.islice(remaining, len(case.inputs))) for case in cases]
        counts[:] = map(len, outputs)
        flat = tuple(itertools.chain(*outputs))
        # An empty result that reads all the others makes them one group, which shares kernels.
        joins = len(cases) > 1 and not cases[0].may_decline
        links = [y.new_zeros(0, dtype=torch.bool) for y in flat if joins]
        return (*flat, torch.cat(links)) if links else flat

    examples = tuple(x for case in cases for x in fresh_inputs(case))
    arguments = list(itertools.chain(*inputs))
    if cases[0].as_fx:
        graph = make_fx(together)(*examples)
        schemas = [str(n.target._schema) for n in graph.graph.nodes if hasattr(n.target, "_schema")]
        flat = iter(compile_graph(graph)(arguments))
    else:
        traced = torch.jit.trace(together, examples, check_trace=False)
        schemas = [node.schema() for node in traced.graph.nodes()]
        flat = iter(braze.script(traced)(*arguments))
    left = {schema.split("(")[0] for schema in schemas if not is_translated(schema)}
    if left and not cases[0].may_decline:
        raise Disagreement(f"left to ATen: {sorted(left)}")
    return [list(itertools.islice(flat, n)) for n in counts]


def check_together(cases, wanted):
    before = torch.ops.braze.reference_runs()
    with counting() as counts:
        seen = observe(cases, lambda inputs: run_fused(cases, inputs))
    for case, got, want in zip(cases, seen, wanted, strict=True):
        judge(case, got, want)
    if cases[0].may_decline:
        return
    if counts["fallbacks"]:
        torch.ops.braze.start_log()
        run_fused(cases, list(map(fresh_inputs, cases)))
        raise FellBack(f"fell back: {torch.ops.braze.finish_log(False)[1][:1]}")
    computes = any(y.numel() for want in wanted for n, y in want.items() if "output" in n)
    if computes and not counts["launches"] and torch.ops.braze.reference_runs() == before:
        raise Disagreement("no kernel ran")


def leave_if_gpu_is_lost(failure):
    """A bad access ruins the process's CUDA context. pytest-xdist replaces a worker that ends."""
    try:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
    except RuntimeError:
        os.write(2, f"\nThe GPU context was lost in {failure}\n".encode())
        os._exit(1)


def failures_among(cases, wanted):
    try:
        check_together(cases, wanted)
    except Exception as error:
        message = " ".join(str(error).split("RuntimeError:")[-1].split())[:200]
        failure = f"{cases[0].name}: {message}"
        leave_if_gpu_is_lost(f"{len(cases)} cases from {failure}")
        if len(cases) == 1:
            return [failure]
        half = len(cases) // 2
        parts = [slice(half), slice(half, None)]
        apart = [each for part in parts for each in failures_among(cases[part], wanted[part])]
        if apart or isinstance(error, FellBack):
            return apart
        return [f"only together, {len(cases)} cases from {failure}"]
    return []


def assert_all_agree(cases, batch=1):
    """Skips the cases that eager rejects. Returns how many were checked."""
    accepted = defaultdict(list)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for case in cases:
            try:
                seen = observe_eagerly(case)
            except REJECTIONS:
                leave_if_gpu_is_lost(f"eager's {case.name}")
            else:
                accepted[case.may_decline, case.as_fx].append((case, seen))
        failures = [
            failure
            for group in accepted.values()
            for start in range(0, len(group), batch)
            for failure in failures_among(*zip(*group[start : start + batch], strict=True))
        ]
    total = sum(map(len, accepted.values()))
    report(failures, total)
    return total


def report(failures, total):
    """Fails the test with one line for each kind of failure."""
    kinds = {}
    for failure in failures:
        reason = failure.partition(": ")[2]
        kinds.setdefault("".join(filter(str.isalpha, reason))[:40], failure)
    if failures:
        lines = [f"{len(failures)} of {total} fail", *list(kinds.values())[:4]]
        pytest.fail("\n  ".join(lines), pytrace=False)
