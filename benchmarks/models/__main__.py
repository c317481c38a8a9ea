"""Times whole models under Braze, beside eager and Inductor's modes.

Inference is in bfloat16, and training under autocast with float32 weights. Jobs compile side by
side, and are then timed one at a time. "compile" is Braze as the backend of torch.compile, and
"trace" is braze.script of the traced model.
"""

import argparse
import json
import multiprocessing
import os
import re
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from benchmarks.models import report
from benchmarks.models.job import PEERS, WAYS, Setting, serve
from benchmarks.models.zoo import MODELS


def _answer(child: Connection) -> Any:
    try:
        return child.recv()
    except EOFError:
        return {"failure": "the process died"}


def _run_together(jobs: list[tuple[Setting, str]]) -> Iterator[report.Figures]:
    fork = multiprocessing.get_context("fork")
    children, done = [], fork.Event()
    for setting, compiler in jobs:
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


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.models", description=__doc__)
    add = parser.add_argument
    add("--only", default="", metavar="REGEX", help="on names such as 'bert_train_1 compile'")
    add(
        "--json",
        type=Path,
        metavar="FILE",
        help="keeps its other results; rewritten after each job",
    )
    add("--jobs", type=int, default=12, help="1 makes the times to a first result exact")
    chosen = parser.parse_args()
    if chosen.jobs > 1:
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"

    jobs = [
        (setting, compiler)
        for compiler in PEERS | WAYS
        for name, model in MODELS.items()
        for mode in model.modes
        for setting in (Setting(name, mode, 1), Setting(name, mode, model.full_batch))
        if re.search(chosen.only, f"{setting} {compiler}")
    ]
    results: report.Results = {}
    if chosen.json and chosen.json.exists():
        results = json.loads(chosen.json.read_text())
    for start in range(0, len(jobs), chosen.jobs):
        wave = jobs[start : start + chosen.jobs]
        for (setting, compiler), figures in zip(wave, _run_together(wave), strict=True):
            results.setdefault(str(setting), {})[compiler] = figures
            print(f"{setting!s:22} {compiler:15} {report.line(figures)}", flush=True)
            if chosen.json:
                chosen.json.write_text(json.dumps(results, indent=1))
    print(*report.summary(results), sep="\n")


if __name__ == "__main__":
    main()
