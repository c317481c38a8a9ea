"""Makes a wheel require the very PyTorch that it was built against."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any


def dynamic_metadata(settings: Mapping[str, Any], project: Mapping[str, Any]) -> dict[str, Any]:
    return {"dependencies": [f"torch=={version('torch').partition('+')[0]}"]}
