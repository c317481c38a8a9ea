from itertools import product

import pytest
import torch

import pitfalls
from checks import FRONT_ENDS
from pitfall_kit import CASES, check


def pairs():
    """Dynamo is slow, so on the emulator it gets every third case unless all are asked for."""
    for (i, case), front_end in product(enumerate(CASES), FRONT_ENDS):
        slow = front_end == "compile" and i % 3 and not torch.cuda.is_available()
        marks = pytest.mark.exhaustive if slow else ()
        yield pytest.param(case, front_end, id=f"{case.fn.__name__}-{front_end}", marks=marks)


@pytest.mark.parametrize(("case", "front_end"), list(pairs()))
def test_pitfall(case, front_end, device):
    if case.big and device == "cpu":
        pytest.skip("the emulator does not take gigabytes")
    # Dynamo takes minutes to make thirteen sizes symbolic, before any backend sees the graph.
    dynamic = case.fn is not pitfalls.rank_eight_and_beyond
    with torch._dynamo.config.patch(automatic_dynamic_shapes=dynamic):
        check(case, front_end, device)
