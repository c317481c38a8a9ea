"""Times whole models in bfloat16 under Braze, beside eager and Inductor.

Jobs compile side by side, and are then timed one at a time. "compile" is Braze as the backend of
torch.compile, and "trace" is braze.script of the traced model.
"""

import argparse
import json
import multiprocessing
import os
import re
import statistics
from collections import Counter
from collections.abc import Iterator
from itertools import product
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from benchmarks.models.job import COMPILERS, Setting, serve
from benchmarks.models.zoo import MODELS

Figures = dict[str, Any]
Results = dict[str, dict[str, Figures]]


def _answer(child: Connection) -> Any:
    try:
        return child.recv()
    except EOFError:
        return {"failure": "the process died"}


def _run_together(settings: list[Setting], compiler: str) -> Iterator[Figures]:
    fork = multiprocessing.get_context("fork")
    children, done = [], fork.Event()
    for setting in settings:
        ours, theirs = fork.Pipe()
        process = fork.Process(target=serve, args=(setting, compiler, theirs, done))
        process.start()
        theirs.close()
        children.append((process, ours))
    failures = [_answer(child) for _, child in children]
    for (_, child), failure in zip(children, failures, strict=True):
        if not failure:
            child.send("measure")
        yield failure or _answer(child)
    done.set()
    for process, _ in children:
        process.join()


def _line(figures: Figures) -> str:
    if "failure" in figures:
        return f"failed: {figures['failure']!r:.100}"
    return (
        f"{figures['wall_us'] / 1e3:7.2f} ms, eager {figures['eager_us'] / 1e3:7.2f} ms, "
        f"first result {figures['first_us'] / 1e6:5.1f} s, error {figures['error']:.2f}x eager's"
    )


def _summary(results: Results, compiler: str) -> Iterator[str]:
    ours = {name: x for name, x in results[compiler].items() if "failure" not in x}
    if ours:
        speedups = [x["eager_us"] / x["wall_us"] for x in ours.values()]
        mean = statistics.geometric_mean(speedups)
        yield f"{compiler}: {mean:.2f}x eager's speed over {len(ours)}, least {min(speedups):.2f}x"
    peers = results.get("inductor", {}) if compiler != "inductor" else {}
    pairs = [(x, peers[name]) for name, x in ours.items() if "wall_us" in peers.get(name, {})]
    for key, what in (("wall_us", "steady"), ("first_us", "to the first result")) if pairs else ():
        mean = statistics.geometric_mean(peer[key] / x[key] for x, peer in pairs)
        yield f"  {what}: {mean:.2f}x Inductor's speed"
    if left := sum((x.get("unfused", Counter()) for x in ours.values()), Counter()):
        yield f"  left to PyTorch in forward passes: {', '.join(sorted(left))}"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.models", description=__doc__)
    add = parser.add_argument
    add("--only", default="", metavar="REGEX", help="on names such as bert_train_1")
    add("--compilers", nargs="*", choices=COMPILERS, default=[*COMPILERS])
    add("--json", type=Path, metavar="FILE", help="rewritten after each job")
    add("--jobs", type=int, default=12, help="1 makes the times to a first result exact")
    chosen = parser.parse_args()
    if chosen.jobs > 1:
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"

    settings = [
        Setting(name, train, batch)
        for train, (name, model) in product((False, True), MODELS.items())
        for batch in (1, model.full_batch)
    ]
    settings = [setting for setting in settings if re.search(chosen.only, str(setting))]
    results: Results = {compiler: {} for compiler in chosen.compilers}
    for compiler, start in product(results, range(0, len(settings), chosen.jobs)):
        wave = settings[start : start + chosen.jobs]
        for setting, figures in zip(wave, _run_together(wave, compiler), strict=True):
            results[compiler][str(setting)] = figures
            print(f"{setting!s:16} {compiler:8} {_line(figures)}", flush=True)
            if chosen.json:
                chosen.json.write_text(json.dumps(results, indent=1))
    for compiler in results:
        print(*_summary(results, compiler), sep="\n")


if __name__ == "__main__":
    main()
