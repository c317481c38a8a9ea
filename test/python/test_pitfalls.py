import pytest
import torch

import pitfalls
from checks import FRONT_ENDS
from pitfall_kit import CASES, check


@pytest.mark.parametrize("front_end", FRONT_ENDS)
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.fn.__name__)
def test_pitfall(case, front_end, device):
    if case.big and device == "cpu":
        pytest.skip("the emulator does not take gigabytes")
    # Dynamo takes minutes to make thirteen sizes symbolic, before any backend sees the graph.
    dynamic = case.fn is not pitfalls.rank_eight_and_beyond
    with torch._dynamo.config.patch(automatic_dynamic_shapes=dynamic):
        check(case, front_end, device)
