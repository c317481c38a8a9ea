"""PyTorch's own operator samples, as cases for judging.py.

Run as a program, it prints docs/operators.md.
"""

import random
import textwrap
from functools import cache, partial

import torch
from torch import Tensor
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from judging import DTYPES, TRANSLATED, Case, short

# By OpInfo name, with all its variants but those in OTHER_VARIANTS. "F." is torch.nn.functional.
FAMILIES = {
    "Arithmetic": """add sub rsub mul div true_divide floor_divide remainder fmod pow square neg abs
        reciprocal addcmul addcdiv lerp diff outer float_power __radd__ __rsub__ __rmul__ __rdiv__
        __rmod__""",
    "Functions": """sqrt rsqrt exp exp2 expm1 log log2 log10 log1p logit logaddexp logaddexp2 xlogy
        hypot sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh sinc erf erfc
        special.ndtr deg2rad rad2deg floor ceil trunc round frac sign sgn copysign""",
    "Comparisons and logic": """eq ne lt le gt ge isnan isinf isposinf isneginf isfinite signbit
        logical_and logical_or logical_xor logical_not bitwise_and bitwise_or bitwise_xor
        bitwise_not bitwise_left_shift bitwise_right_shift isclose""",
    "Selections": """where masked_fill clamp clamp_min clamp_max maximum minimum fmax fmin heaviside
        nan_to_num tril triu""",
    "Activations": """sigmoid F.relu F.relu6 F.leaky_relu F.prelu F.elu F.selu F.celu F.gelu F.silu
        F.mish F.glu F.softplus F.softsign F.logsigmoid F.hardtanh F.hardsigmoid F.hardswish
        F.hardshrink F.softshrink F.tanhshrink F.threshold native_dropout_backward""",
    "Conversions and factories": """to bool byte char short int long half bfloat16 float double
        clone contiguous fill zero_ full full_like new_full zeros zeros_like new_zeros ones
        ones_like new_ones scalar_tensor arange""",
    "Reductions and scans": """sum nansum mean prod amax amin aminmax max min argmax argmin any all
        count_nonzero var std var_mean std_mean norm linalg.vector_norm logsumexp sum_to_size
        cumsum cumprod nanmean dot F.cosine_similarity""",
    "Softmax and norms": """softmax log_softmax F.softmin _softmax_backward_data F.normalize
        F.layer_norm native_layer_norm F.rms_norm F.group_norm F.instance_norm F.batch_norm
        native_batch_norm _native_batch_norm_legit""",
    "Losses": """F.cross_entropy F.nll_loss F.mse_loss F.l1_loss F.smooth_l1_loss F.huber_loss
        F.kl_div F.binary_cross_entropy F.binary_cross_entropy_with_logits F.soft_margin_loss
        F.hinge_embedding_loss F.margin_ranking_loss F.poisson_nll_loss""",
    "Views": """view view_as reshape reshape_as flatten unflatten ravel squeeze unsqueeze permute
        transpose t mT movedim expand expand_as broadcast_to broadcast_tensors slice narrow select
        chunk unsafe_chunk split unsafe_split split_with_sizes unbind""",
    "Copies": """cat stack constant_pad_nd F.pad flip roll repeat tile repeat_interleave gather
        index_select F.embedding F.one_hot slice_scatter select_scatter""",
}
TAKE_BOOL_NUMBERS = {
    "add",
    "sub",
    "rsub",
    "masked_fill",
    "fill",
    "full",
    "full_like",
    "new_full",
    "constant_pad_nd",
    "scalar_tensor",
    "arange",
}
# Those whose gradients autograd computes with operators of their own.
HAVE_BACKWARD_OPERATORS = """sigmoid tanh F.relu F.leaky_relu F.elu F.gelu F.silu F.mish F.softplus
    F.logsigmoid F.hardtanh F.hardsigmoid F.hardswish F.hardshrink F.softshrink F.threshold softmax
    log_softmax F.layer_norm F.rms_norm F.group_norm native_batch_norm F.nll_loss F.mse_loss
    F.huber_loss F.smooth_l1_loss slice select"""
OTHER_VARIANTS = {
    "norm.nuc",
    "nn.functional.silu.complex",
    "nn.functional.batch_norm.without_cudnn",
}

# The arguments that Braze leaves to PyTorch: in words, and as a test of a sample.
LEFT_TO_PYTORCH = {
    "diff": ("orders other than 1", lambda s: s.kwargs.get("n", s.args[0] if s.args else 1) != 1),
    "arange": (
        "float bounds with an integer dtype",
        lambda s: (
            not (s.kwargs.get("dtype") or torch.float32).is_floating_point
            and any(isinstance(x, float) for x in (s.input, *s.args, *s.kwargs.values()))
        ),
    ),
    "nn.functional.one_hot": ("no number of classes", lambda s: s.kwargs["num_classes"] < 0),
    "logit": ("an `eps` above 0.5", lambda s: (s.kwargs.get("eps") or max([0, *s.args])) > 0.5),
    "narrow": ("a tensor as the start", lambda s: isinstance(s.args[1], Tensor)),
    "repeat_interleave": (
        "a tensor of counts",
        lambda s: isinstance(s.kwargs["repeats"], Tensor),
    ),
    "nn.functional.embedding": (
        "`max_norm`, `sparse` and `scale_grad_by_freq`",
        lambda s: any(map(s.kwargs.get, ("max_norm", "sparse", "scale_grad_by_freq"))),
    ),
}


@cache
def ops_named(names):
    named = [name.replace("F.", "nn.functional.") for name in names.split()]
    found = [op for name in named for op in op_db if op.name == name]
    assert {op.name for op in found} == set(named)
    return [op for op in found if op.full_name not in OTHER_VARIANTS]


OPS = [op for names in FAMILIES.values() for op in ops_named(names)]


def is_view(op):
    return op.name in FAMILIES["Views"].split()


def binary_cross_entropy(x, target, weight=None, reduction="mean"):
    """The tracer cannot follow how torch.nn.functional's expands the weight."""
    code = ("none", "mean", "sum").index(reduction)
    return torch.ops.aten.binary_cross_entropy(x, target, weight, code)


def dtypes_of(op, device):
    return [dtype for dtype in DTYPES if op.supports_dtype(dtype, device)]


def is_plain(value):
    if isinstance(value, Tensor):
        return value.layout == torch.strided and value.dtype in DTYPES and value.numel() < 20_000
    return value in DTYPES if isinstance(value, torch.dtype) else not isinstance(value, complex)


def reordered(x, rng):
    """The same values, with the axes in another order in memory."""
    order = rng.sample(range(x.dim()), x.dim())
    if x.dim() in (4, 5) and rng.random() < 0.5:
        order = [0, *range(2, x.dim()), 1]
    back = [order.index(axis) for axis in range(x.dim())]
    return x.detach().permute(order).contiguous().permute(back).requires_grad_(x.requires_grad)


def crosses_devices(sample, device):
    """Whether the sample's result is on another device, or comes from one."""
    leaves = tree_leaves((sample.input, sample.args, sample.kwargs))
    tensors = [x.device for x in leaves if isinstance(x, Tensor) and (x.dim() or x is sample.input)]
    named = [
        x
        for x in leaves
        if isinstance(x, (str, torch.device)) and str(x).startswith(("cpu", "cuda"))
    ]
    return any(torch.device(x).type != device for x in tensors + named or ["cpu"])


def case_of(op, device, sample, name, function=None, layout=None, differentiates=False):
    leaves, structure = tree_flatten((sample.input, sample.args, sample.kwargs))
    places = [i for i, leaf in enumerate(leaves) if isinstance(leaf, Tensor)]
    if op.name == "nn.functional.binary_cross_entropy":
        function = binary_cross_entropy

    def fn(*tensors):
        given = dict(zip(places, tensors, strict=True))
        first, args, kwargs = tree_unflatten(
            [given.get(i, leaf) for i, leaf in enumerate(leaves)], structure
        )
        outputs = tree_leaves((function or op.op)(first, *args, **kwargs))
        if differentiates and op.name.startswith(("native_", "_native_")):
            outputs = outputs[:1]
        # A view needs no kernel, so one is made to read it.
        storages = {x.untyped_storage().data_ptr() for x in tensors}
        views = [y for y in outputs if is_view(op) or y.untyped_storage().data_ptr() in storages]
        return outputs + [y.clone() for y in views]

    inputs = tuple(layout(leaves[i]) if layout else leaves[i] for i in places)
    declines = op.name in LEFT_TO_PYTORCH and LEFT_TO_PYTORCH[op.name][1](sample)
    declines = declines or crosses_devices(sample, device)
    # The tracer cannot record a bool where an operator takes a number.
    as_fx = any(isinstance(x, bool) for x in leaves) and op.name in TAKE_BOOL_NUMBERS
    return Case(f"{op.full_name} {name}", fn, inputs, differentiates, declines, as_fx)


def with_backward_operators(case):
    """The case followed by autograd's own backward operators, as torch.compile hands them over."""

    def fn(*tensors):
        marked = [
            x.detach().requires_grad_() if original.requires_grad else x
            for x, original in zip(tensors, case.inputs, strict=True)
        ]
        with torch.enable_grad():
            roots = [y for y in case.fn(*marked) if y.requires_grad]
            leaves = [x for x in marked if x.requires_grad]
            weights = [y.detach() * 0.5 + 1 for y in roots]
            gradients = torch.autograd.grad(roots, leaves, weights, allow_unused=True)
        return [g.contiguous().clone() for g in gradients if g is not None]

    return Case(f"{case.name} by ATen's operators", fn, case.inputs, False, case.may_decline, True)


def samples_of(op, device, dtype, **options):
    torch.manual_seed(0)
    # With no tensor to go by, Braze takes only a factory that names its GPU.
    named = "cuda:0" if device == "cuda" else device
    for index, sample in enumerate(op.sample_inputs(named, dtype, **options)):
        if op.name == "__rmod__" and not dtype.is_floating_point:
            # Unlike `remainder`'s, these samples divide by zero, which eager leaves undefined.
            sample.input.masked_fill_(sample.input == 0, 1)
        if all(map(is_plain, tree_leaves((sample.input, sample.args, sample.kwargs)))):
            yield index, sample


def cases_of(op, device, dtype):
    """Each sample as it is. In float32 also in place and in other layouts, and with gradients."""
    rng = random.Random(0)
    for index, sample in samples_of(op, device, dtype):
        name = f"{short(dtype)} #{index}"
        yield index, case_of(op, device, sample, name)
        if dtype != torch.float32:
            continue
        if any(isinstance(x, Tensor) and x.dim() > 1 for x in tree_leaves(sample.input)):
            yield (
                index,
                case_of(
                    op, device, sample, f"{name} reordered", layout=partial(reordered, rng=rng)
                ),
            )
        if op.inplace_variant and not is_view(op):
            yield index, case_of(op, device, sample, f"{name} in place", op.inplace_variant)
    # The tracer records `fill` as `full_like`, which has no gradient.
    if op.supports_autograd and op.name != "fill" and dtype in (torch.float32, torch.bfloat16):
        for index, sample in samples_of(op, device, dtype, requires_grad=True):
            name = f"{short(dtype)} #{index} gradient"
            case = case_of(op, device, sample, name, differentiates=True)
            yield index, case
            if dtype == torch.float32 and op in ops_named(HAVE_BACKWARD_OPERATORS):
                yield index, with_backward_operators(case)


def all_cases_of(op, device):
    """The dtypes of one sample are neighbours, so that they can share a kernel."""
    cases = [each for dtype in dtypes_of(op, device) for each in cases_of(op, device, dtype)]
    return [case for _, case in sorted(cases, key=lambda each: each[0])]


PREFACE = """# Operators

`PYTHONPATH=python python test/python/op_samples.py` writes this file.

A mark says that PyTorch has samples of the operator in that dtype, which `scripts/test
--exhaustive` runs as Braze kernels. Each in-place form follows from its operator. Both float8
types can be converted, viewed and concatenated. Dropout, `rand`, `randn` and `bernoulli` are
tested by distribution."""
ALSO_LEFT = """\
- Special functions such as `erfinv`, `lgamma` and `digamma`; sorting, `topk` and scatters.
- `hardtanh` of uint8 with a bound that uint8 cannot hold.
- Copies between devices.
- Sparse, complex, quantized and nested tensors, and tensors with more than 64 axes.
- A loss whose input and target differ in dtype, but for class indices and probabilities.
- A gather or an embedding whose gradient needs a scatter with many colliding indices.
- A write to less than half of an argument, if more than 65,536 elements stay as they are.
- A write to an argument that needs a gradient, or through `detach`.
- Whatever eager rejects, so that the error is eager's own.

## The table's ATen operators
"""


def document():
    lines = [PREFACE]
    for family, names in FAMILIES.items():
        lines += ["", f"## {family}", "", f"| | {' | '.join(map(short, DTYPES))} | gradient |"]
        lines.append("|---" + "|:-:" * (len(DTYPES) + 1) + "|")
        for op in ops_named(names):
            marks = [dtype in dtypes_of(op, "cpu") for dtype in DTYPES] + [op.supports_autograd]
            name = op.full_name.replace("nn.functional.", "F.")
            lines.append(f"| `{name}` |{''.join('✓|' if mark else '|' for mark in marks)}")
    lines += ["", "## Left to PyTorch", ""]
    lines += [f"- `{name}`: {words}." for name, (words, _) in LEFT_TO_PYTORCH.items()]
    lines.append(ALSO_LEFT)
    names = sorted({name.removeprefix("aten::").split(".")[0] for name in TRANSLATED})
    return "\n".join(lines + textwrap.wrap(", ".join(f"`{n}`" for n in names) + ".", 100)) + "\n"


if __name__ == "__main__":
    print(document(), end="")
