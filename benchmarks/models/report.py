"""What `python -m benchmarks.models` prints."""

import statistics
from collections.abc import Iterator
from typing import Any

from benchmarks.models.job import PEERS, WAYS

Figures = dict[str, Any]
Results = dict[str, dict[str, Figures]]
"""By setting, and then by compiler."""


def line(figures: Figures) -> str:
    if "failure" in figures:
        return f"failed: {figures['failure']!r:.200}"
    error = f", error {figures['error']:.2f}x eager's" if "error" in figures else ""
    return (
        f"{figures['wall_us'] / 1e3:6.2f} ms, GPU {figures['gpu_us'] / 1e3:6.2f} "
        f"({figures['aten_share']:3.0%} ATen), eager {figures['eager_us'] / 1e3:6.2f}; "
        f"{figures['peak_bytes'] >> 20:5} MB, {figures['replays']:2} graphs, "
        f"first {figures['first_us'] / 1e6:3.0f} s{error}"
    )


def _ratios(results: Results, way: str, key: str, peers: list[str]) -> dict[str, float]:
    """The best peer's figure over Braze's."""
    ratios = {}
    for setting, by_compiler in results.items():
        theirs = [by_compiler[p][key] for p in peers if key in by_compiler.get(p, {})]
        if theirs and key in by_compiler.get(way, {}):
            ratios[setting] = min(theirs) / by_compiler[way][key]
    return ratios


def summary(results: Results) -> Iterator[str]:
    for way in WAYS:
        speeds = _ratios(results, way, "wall_us", [*PEERS])
        small = {name: x for name, x in speeds.items() if name.endswith("_infer_1")}
        for what, ratios in {
            "speed at small batch": small,
            "speed at large batch and in training": {
                k: x for k, x in speeds.items() if k not in small
            },
            # The pools of Inductor's CUDA graphs do not show in the allocator's peak.
            "thrift with memory": _ratios(results, way, "peak_bytes", ["inductor"]),
            "speed to the first result": _ratios(results, way, "first_us", ["inductor"]),
        }.items():
            if ratios:
                mean, worst = (
                    statistics.geometric_mean(ratios.values()),
                    min(ratios, key=ratios.__getitem__),
                )
                yield (
                    f"{way}: {mean:.2f}x the best peer's {what} over {len(ratios)}, "
                    f"least {ratios[worst]:.2f}x in {worst}"
                )
