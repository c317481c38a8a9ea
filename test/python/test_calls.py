"""The quick way from Python into a fused function behaves as TorchScript's own binding does."""

import gc
import sys
import threading
import warnings
import weakref

import pytest
import torch
from torch import Tensor, nn

import braze
from braze._script import _fuse
from checks import compile_afresh, fusing, rand


def echo(
    x: Tensor,
    count: int,
    scale: float,
    flag: bool,
    pair: tuple[Tensor, int],
    sizes: list[int],
    maybe: Tensor | None = None,
    shift: float = 0.5,
) -> tuple[Tensor, int, float, bool, list[int], tuple[Tensor | None, int]]:
    return x * scale + shift + pair[0], count + 1, scale, not flag, sizes, (maybe, pair[1])


class Marked(Tensor):
    pass


def plain_arguments(x):
    return [x, 2**62, 1.5, True, (x, 3), [4, 5]]


@pytest.mark.parametrize("more", [0, 1, 2])
def test_plain_arguments_take_the_quick_way(more, device):
    call_plainly, _ = _fuse(torch.jit.script(echo))
    x = nn.Parameter(rand(device, 4))
    args = (*plain_arguments(x), *(x, 2.0)[:more])
    with fusing(launches=1):
        got = call_plainly(args)
    want = echo(*args)
    torch.testing.assert_close(got, want)
    assert list(map(type, got)) == list(map(type, want))
    assert got[5][0] is want[5][0] and got[0].requires_grad


@pytest.mark.parametrize(
    ("position", "other"),
    [(0, 1.0), (0, torch.ones(4).as_subclass(Marked)), (1, 2**63), (1, True), (1, 2.0), (2, 1),
     (3, 1), (4, (None, 3)), (4, ()), (5, [4, 5.0]), (5, range(2)), (5, None)],
)  # fmt: skip
def test_what_is_not_exactly_its_type_is_left_to_torchscript(position, other, device):
    call_plainly, _ = _fuse(torch.jit.script(echo))
    args = plain_arguments(rand(device, 4))
    args[position] = other
    assert call_plainly(tuple(args)) is NotImplemented


def test_torchscript_coerces_and_rejects_as_ever(device):
    fused, x = braze.script(echo), rand(device, 4)
    with fusing():
        assert fused(x, 1, 2, True, (x, 3), range(2))[2] == 2.0
    with pytest.raises(RuntimeError, match="missing value for argument 'count'"):
        fused(x)
    with pytest.raises(RuntimeError, match="expected at most 8"):
        fused(*plain_arguments(x), x, 1.0, 1.0)
    with pytest.raises(RuntimeError, match="Expected a value of type 'int'"):
        fused(x, "one", *plain_arguments(x)[2:])


def test_an_exception_of_the_script_keeps_its_text(device):
    def picky(x: Tensor) -> Tensor:
        assert x.dim() == 2, "not a matrix"
        return x * 2.0

    with pytest.raises(torch.jit.Error, match="not a matrix"):
        braze.script(picky)(rand(device, 4))


def test_a_warning_of_pytorchs_reaches_pythons_filters(device):
    def into(x: Tensor) -> Tensor:
        return torch.add(x, x, out=x.new_empty(2))

    fused, x = braze.script(into), rand(device, 4)
    with pytest.warns(UserWarning, match="was resized"):
        fused(x)
    with warnings.catch_warnings(), pytest.raises(UserWarning, match="was resized"):
        warnings.simplefilter("error")
        fused(x)


@pytest.mark.parametrize("fuse", [braze.script, compile_afresh])
def test_a_call_keeps_no_reference(fuse, device):
    fused, x = fuse(echo), rand(device, 4)
    fused(*plain_arguments(x))
    gc.collect()
    before = sys.getrefcount(x), x._use_count()
    with fusing(launches=100):
        results = [weakref.ref(fused(*plain_arguments(x), x)[0]) for _ in range(100)]
    gc.collect()
    assert (sys.getrefcount(x), x._use_count()) == before
    assert not any(result() is not None for result in results)


meeting = threading.Barrier(2, timeout=60)


@torch.jit.ignore
def meet(x: Tensor) -> Tensor:
    meeting.wait()
    return x


def test_two_threads_can_be_inside_one_function(device):
    def twice(x: Tensor) -> Tensor:
        return meet(x * 2.0) + 1.0

    fused, x = braze.script(twice), rand(device, 4)
    other = threading.Thread(target=fused, args=(x,))
    with fusing(launches=4):
        other.start()
        torch.testing.assert_close(fused(x), x * 2 + 1)
        other.join()
