"""Seeded random programs over dtypes, shapes, strides and broadcasts.

`python test/python/random_programs.py SEED` prints one.

A comparison, a floor or an integer cast turns the last bit of its operand into a large error. So
they are applied only to values that eager and Braze must compute to the same bits, by the rounding
rule in docs/numerics.md. The same goes for a kink, such as relu's, in a program with gradients.
"""

import math
import random
import sys
from dataclasses import dataclass

import torch

from checks import TOLERANCE
from judging import DTYPES, FLOATS, REJECTIONS, Case, copy_of, short

EXTENTS = (1, 2, 3, 4, 5, 7, 8, 16, 17, 32, 33, 64, 130, 1030)
MOST_ELEMENTS = 4000
LARGEST_VALUE = 40

# "{a}" is an operand, "{b}" and "{c}" broadcast with it, "{d}" is one of its axes, "{D}" several,
# "{n}" is the extent of "{d}", "{k}" a position along it, "{i}" a tensor of such positions in the
# shape of "{a}", "{w}" a vector for its last axis, "{p}" a permutation and "{t}" a dtype.
MOVES = """
    {a}.transpose({d}, -1) | {a}.permute({p}) | {a}.unsqueeze({d}) | {a}.flatten({d}) | {a}[1::3]
    {a}.flip({D}) | {a}.select({d}, {k}) | {a}.narrow({d}, {k}, {n} - {k}) | {a}[..., ::2]
    {a}.chunk(2, {d})[-1] | {a}.roll({k}, {d}) | {a}.reshape(-1, {n}) | {a}.unflatten({d}, (2, -1))
    {a}.unsqueeze(0).expand(3, *{s}) | {a}.contiguous() | {a}.repeat_interleave(2, {d}) | {a}.neg()
    {a}.tril(1) | torch.cat([{a}, -{a}], {d}) | torch.cat([{a}, {b}.expand({s})], {d})
    {a}.gather({d}, {i}) | torch.stack([{a}, {b}.expand({s})], {d}) | F.pad({a}, (2, 1), value=1.0)
    {a}.index_select({d}, {i}.flatten()[:3]) | {a}.masked_fill({m}, 2) | torch.where({m}, {a}, {b})
    {a}[{i}.select({d}, 0)] | {a}[:, {i}.flatten()[:2, None], {i}.flatten()[:3] - 1]
"""
EXACT = """
    {a} + {b} | {a} - {b} | {a} * {b} | {a} * 0.75 | {a} + 3 | 1.5 - {a} | {a} * {a} | {a} / 4
    {a}.to({t}) | {a} & {b} | {a} ^ {b} | ~{a} | {a}.clone().add_({b}) | {a} + torch.ones_like({a})
    written({a}, {d}, {k}, {b}) | {a} * torch.arange({a}.size(-1), device={a}.device).clamp(max=3)
"""
SMOOTH = """
    {a}.tanh() | {a}.sigmoid() | {a}.sin() | {a}.erf() | ({a} * 0.25).exp() | F.silu({a})
    F.gelu({a}) | F.gelu({a}, approximate='tanh') | F.softplus({a}) | ({a} * {a} + 1).rsqrt()
    ({a} * {a} + 1).log() | {b} / ({a} * {a} + 1) | torch.addcmul({a}, {b}, {c}, value=0.5)
    torch.lerp({a}, {b}, 0.25) | {a}.sum({D}) | {a}.sum({D}, keepdim=True) | {a}.mean({D})
    {a} - {a}.mean({D}, keepdim=True) | {a}.mean() | {a}.var({D}, correction=0) | {a}.logsumexp({D})
    {a}.softmax({d}) | {a}.cumsum({d}) | {a}.log_softmax({d}) | F.mse_loss({a}, {a}.flip({d}))
    F.layer_norm({a}, {s}[-1:], {w}, None, 0.5) | F.rms_norm({a}, {s}[-1:], {w}, 0.5)
    F.group_norm({a}, 2, eps=0.5) | F.batch_norm({a}, None, None, training=True, eps=0.5)
    F.cross_entropy({a}.movedim({d}, 1), {i}.select({d}, 0))
"""
KINKED = """
    {a}.relu() | {a}.abs() | {a}.clamp(-0.5, 1) | torch.maximum({a}, {b}) | F.leaky_relu({a}, 0.25)
    {a}.amax({D}) | {a}.amin({D}, keepdim=True)
"""
JUMPING = """
    {a} > {b} | {a} <= 0.5 | {a} == {b} | {a}.floor() | {a}.round() | {a}.sign() | {a}.long()
    {a}.bool() | {a}.argmax({d}) | {a}.min({d})[1] | {a}.max({d})[0] | ({a} > 1).any({d}) | {a} % 4
    torch.div({a}, 2, rounding_mode='floor') | torch.where({a} < {b}, {a}, {c})
"""
WEIGHTS = {MOVES: 4, EXACT: 5, SMOOTH: 6, KINKED: 1.5, JUMPING: 2}


def written(x, axis, start, other):
    copy = x.clone()
    part = (axis, start, x.size(axis) - start)
    copy.narrow(*part).add_(other.expand_as(x).narrow(*part))
    return copy


NAMES = {"torch": torch, "F": torch.nn.functional, "written": written}


@dataclass
class Value:
    name: str
    tensor: torch.Tensor
    exact: bool = True  # eager and Braze agree on its bits, if its roundings are kept
    rounded: bool = False  # Braze may drop a rounding that leads to it
    used: bool = False


class Program:
    def __init__(self, seed):
        self.seed = seed
        self.rng = random.Random(seed)
        self.generator = torch.Generator().manual_seed(seed)
        self.differentiates = seed % 3 == 0
        self.dtypes = [self.rng.choice(FLOATS), *self.rng.sample(DTYPES, self.rng.randrange(3))]
        self.inputs, self.values, self.lines = [], [], []
        self.values.append(self.new_input(self.any_shape(), self.dtypes[0]))
        steps = self.rng.randint(2, 8)
        while len(self.lines) < steps:
            self.try_a_step()
        self.outputs = [v for v in self.values[1:] if not v.used or self.rng.random() < 0.15]

    def returned(self, value):
        """Braze leaves it to PyTorch to return a differentiable view of an expanded input."""
        expanded = [v.tensor for v in self.inputs if 0 in v.tensor.stride()]
        copies = self.differentiates and any(
            torch._C._is_alias_of(value.tensor, x) for x in expanded
        )
        return f"{value.name}.clone()" if copies else value.name

    def any_shape(self):
        while True:
            shape = self.rng.choices(EXTENTS, k=self.rng.randint(1, 4))
            if math.prod(shape) <= MOST_ELEMENTS:
                return shape

    def laid_out(self, x):
        kind = self.rng.choice(["dense", "dense", "permuted", "sliced", "expanded"])
        if kind == "dense" or x.dim() == 0:
            return x
        axis = self.rng.randrange(x.dim())
        if kind == "permuted":
            return x.transpose(axis, -1).contiguous().transpose(axis, -1)
        if kind == "expanded":
            return x.narrow(axis, 0, 1).expand_as(x)
        start, step = self.rng.randrange(3), self.rng.randint(1, 2)
        shape = [n * step + 2 if i == axis else n for i, n in enumerate(x.shape)]
        place = (slice(None),) * axis + (slice(start, start + x.size(axis) * step, step),)
        return x.new_zeros(shape)[place].copy_(x)

    def new_input(self, shape, dtype, high=None):
        if dtype.is_floating_point:
            x = torch.randn(shape, generator=self.generator)
        else:
            low = -4 if dtype.is_signed and high is None else 0
            high = high or (2 if dtype == torch.bool else 5)
            x = torch.randint(low, high, shape, generator=self.generator)
        self.inputs.append(Value(f"x{len(self.inputs)}", self.laid_out(x.to(dtype))))
        return self.inputs[-1]

    def partner(self, a):
        shape = a.tensor.shape
        fitting = [
            v
            for v in self.values
            if v.tensor.dim() <= len(shape)
            and all(n in (1, m) for n, m in zip(v.tensor.shape[::-1], shape[::-1], strict=False))
        ]
        if self.rng.random() < 0.5:
            return self.rng.choice(fitting)
        kept = shape[self.rng.choice([0, 0, 1, len(shape)]) :]
        stretched = [self.rng.choice([n, n, n, 1] if n > 1 else [1, 1, 3]) for n in kept]
        return self.new_input(stretched, self.rng.choice(self.dtypes))

    def fill(self, template):
        """The template's source, and the values that it reads."""
        a = self.values[-1] if self.rng.random() < 0.7 else self.rng.choice(self.values)
        shape = [*a.tensor.shape]
        axes = self.rng.sample(range(len(shape)), len(shape))
        extent = shape[axes[0]] if shape else 1
        makers = {
            "a": lambda: a,
            "b": lambda: self.partner(a),
            "c": lambda: self.partner(a),
            "m": lambda: self.new_input(shape[-2:], torch.bool),
            "i": lambda: self.new_input(shape, torch.int64, extent),
            "w": lambda: self.new_input(shape[-1:], a.tensor.dtype),
        }
        operands = {key: make() for key, make in makers.items() if f"{{{key}}}" in template}
        source = template.format(
            **{key: value.name for key, value in operands.items()},
            d=axes[0] if shape else 0,
            D=axes[: self.rng.randint(1, 2)],
            n=extent,
            k=self.rng.randrange(extent),
            p=axes,
            s=shape,
            t=self.rng.choice([*(t for t in self.dtypes if t in FLOATS), torch.float32]),
        )
        return source, list(operands.values())

    def try_a_step(self):
        [family] = self.rng.choices(list(WEIGHTS), list(WEIGHTS.values()))
        templates = [t for line in family.strip().splitlines() for t in line.strip().split(" | ")]
        inputs = len(self.inputs)
        template = self.rng.choice(templates)
        source, operands = self.fill(template)
        value = self.evaluate(family, source, operands)
        # The gradient of a long gather stays with PyTorch.
        is_long = max(operands[0].tensor.shape, default=1) > 1000
        if value is None or (self.differentiates and "{i}" in template and is_long):
            del self.inputs[inputs:]
            return
        for operand in operands:
            operand.used = True
        self.values.append(value)
        self.lines.append(f"{value.name} = {source}")

    def evaluate(self, family, source, operands):
        """Nothing for a step that eager rejects or that would make the comparison unfair."""
        exact = all(v.exact for v in operands)
        rounded = any(v.rounded for v in operands)
        if family is JUMPING and not exact:
            return None
        if family in (KINKED, JUMPING) and self.differentiates and (rounded or not exact):
            return None
        try:
            result = eval(source, NAMES | {v.name: v.tensor for v in operands})
        except REJECTIONS:
            return None
        if not 0 < result.numel() <= MOST_ELEMENTS:
            return None
        if result.is_floating_point():
            if not result.abs().max() <= LARGEST_VALUE:
                return None
            # The CPU, unlike a GPU, does not round a 0-dim operand to the result's dtype.
            mixes = any(v.tensor.dim() == 0 and v.tensor.dtype != result.dtype for v in operands)
            exact = exact and family is not SMOOTH and not mixes
            rounded = rounded or family is EXACT
        return Value(f"v{len(self.lines)}", result, exact, rounded)

    def source(self):
        inputs = [v.tensor for v in self.inputs]
        # Views alone would need no kernel.
        results = [*map(self.returned, self.outputs), f"{self.outputs[-1].name}.clone()"]
        lines = [
            *(
                f"# x{i}: {short(x.dtype)}{[*x.shape]}, strides {x.stride()}"
                for i, x in enumerate(inputs)
            ),
            *self.lines,
            f"return [{', '.join(results)}]",
        ]
        return "\n    ".join([f"def program({', '.join(v.name for v in self.inputs)}):", *lines])

    def case(self, device):
        scope = dict(NAMES)
        exec(self.source(), scope)
        inputs = tuple(
            copy_of(v.tensor, device=device).requires_grad_(v.tensor.is_floating_point())
            for v in self.inputs
        )
        floats = {v.tensor.dtype for v in self.inputs + self.values} & set(FLOATS)
        return Case(
            f"seed {self.seed}",
            scope["program"],
            inputs,
            self.differentiates,
            precision=max(floats, key=TOLERANCE.get),
        )


if __name__ == "__main__":
    print(Program(int(sys.argv[1])).source())
