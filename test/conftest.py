"""Every test runs strict, on the GPU if there is one and on the emulator otherwise."""

import os

os.environ["BRAZE_STRICT"] = "1"

import pytest
import torch
from torch.jit import _freeze, _script, _serialization, _trace

import braze

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

# PyTorch 2.16 still has these, but no longer lists them in torch.jit.
for module, name in (
    (_script, "script"), (_trace, "trace"), (_freeze, "freeze"),
    (_serialization, "save"), (_serialization, "load"),
):  # fmt: skip
    setattr(torch.jit, name, getattr(module, name))


def pytest_addoption(parser):
    parser.addoption("--exhaustive", action="store_true", help="run all cases, not a seeded slice")


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs what only a GPU has")
    config.addinivalue_line("markers", "exhaustive: runs only with --exhaustive")
    config.addinivalue_line("filterwarnings", "ignore:.*torch.jit.* is deprecated")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--exhaustive"):
        slow = [item for item in items if item.get_closest_marker("exhaustive")]
        config.hook.pytest_deselected(items=slow)
        items[:] = [item for item in items if not item.get_closest_marker("exhaustive")]
    for item in items:
        if item.get_closest_marker("gpu") and DEVICE != "cuda":
            item.add_marker(pytest.mark.skip(reason="the emulator has no streams or CUDA graphs"))


@pytest.fixture
def exhaustive(request):
    return request.config.getoption("--exhaustive")


@pytest.fixture(autouse=True)
def device():
    """Turns Braze on for the test, and gives the device that its tensors belong on."""
    torch.manual_seed(0)
    braze.enable(emulate=DEVICE == "cpu")
    yield DEVICE
    braze.disable()
