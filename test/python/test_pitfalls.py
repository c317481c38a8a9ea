from functools import partial

import pytest
import torch

import faults
import pitfalls
import wide_pitfalls
from checks import FRONT_ENDS, ROOT
from pitfall_kit import CASES, check, check_agreement

# AOTAutograd makes a graph one autograd node, under any backend.
DECIDED_BY_PYTORCH = [
    wide_pitfalls.gradient_with_respect_to_a_returned_value,
    wide_pitfalls.results_differentiated_one_at_a_time,
]
# These need a scatter, which stays with PyTorch, so they only have to agree.
UNFUSED = {
    (wide_pitfalls.boolean_mask_on_leading_axes, "compile"),
    (wide_pitfalls.padding_row_gets_no_gradient, "script"),
}


def front_ends_of(case):
    if case.fn.__module__ == pitfalls.__name__:
        return list(FRONT_ENDS)
    if case.fn.__module__ == faults.__name__ and case.kind == "compile":
        return ["compile"]
    return ["script"] if case.fn in DECIDED_BY_PYTORCH else ["script", "compile"]


def pairs():
    """Dynamo is slow, so on the emulator it gets only every third of the first set by default."""
    for i, case in enumerate(CASES):
        for front_end in front_ends_of(case):
            slow = front_end == "compile" and i % 3 and case.fn.__module__ == pitfalls.__name__
            marks = pytest.mark.exhaustive if slow and not torch.cuda.is_available() else ()
            yield pytest.param(case, front_end, id=f"{case.fn.__name__}-{front_end}", marks=marks)


@pytest.mark.parametrize(("case", "front_end"), list(pairs()))
def test_pitfall(case, front_end, device):
    if case.big and device == "cpu":
        pytest.skip("the emulator does not take gigabytes")
    if (case.fn, front_end) in UNFUSED:
        check_agreement(case, FRONT_ENDS[front_end], device)
        return
    # Dynamo takes minutes to make thirteen sizes symbolic, before any backend sees the graph.
    dynamic = case.fn is not pitfalls.rank_eight_and_beyond
    with torch._dynamo.config.patch(automatic_dynamic_shapes=dynamic):
        check(case, front_end, device)


@pytest.mark.parametrize("scenario", DECIDED_BY_PYTORCH)
def test_what_pytorch_decides_fails_without_braze_too_and_is_in_the_guide(scenario, device):
    torch.compiler.reset()
    with pytest.raises((AssertionError, RuntimeError), match=r"None, eager|a second time"):
        scenario(partial(torch.compile, backend="aot_eager"), device)
    assert scenario.__name__ in (ROOT / "docs/guide.md").read_text()
