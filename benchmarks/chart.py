"""Draws the main set of `benchmarks.compare --json FILE` as an SVG chart."""

import argparse
import json
from pathlib import Path

import matplotlib.pyplot as plt

from benchmarks.report import MAIN_FAMILIES, Row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", type=Path)
    parser.add_argument("chart", type=Path)
    paths = parser.parse_args()
    rows = [Row(**row) for row in json.loads(paths.figures.read_text())]
    rows = [row for row in rows if row.family in MAIN_FAMILIES]
    names = [row.name for row in rows]
    peers = [(row.best_peer("gpu_us") or 0) / row.problem["floor_us"] for row in rows]
    ours = [row.over_floor("tuned") or 0 for row in rows]

    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(7, 8), layout="constrained")
    axes.barh(names, ours, height=-0.4, align="edge", color="#b5651d", label="Braze")
    axes.barh(names, peers, height=0.4, align="edge", color="#a8b0b8", label="Best peer")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xlabel="GPU time over the memory floor", ylim=(len(rows), -1))
    axes.legend(loc="upper right")
    figure.savefig(paths.chart, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
