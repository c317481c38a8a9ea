"""Runs a list of workloads: Inductor compiles in parallel, then one process times everything."""

import argparse
import json
import multiprocessing
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from benchmarks import measure
from benchmarks.contenders import INDUCTORS, PEERS, WAYS
from benchmarks.report import Row, Table
from benchmarks.workloads import Workload

Maker = Callable[[], Workload]

_processes = multiprocessing.get_context("forkserver")


def options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("--only", default="", metavar="REGEX", help="the names or families to run")
    add("--peers", nargs="*", choices=PEERS, default=[*PEERS], help="eager always runs")
    add("--ways", nargs="*", choices=WAYS, default=["first", "tuned"], help="to run Braze")
    add("--json", type=Path, metavar="FILE", help="rewritten after each workload")
    add("--jobs", type=int, default=os.cpu_count(), help="1 makes Inductor's compile times exact")
    return parser


@contextmanager
def empty_caches() -> Iterator[None]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for variable in ("BRAZE_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"):
            os.environ[variable] = f"{folder}/{variable}"
        os.environ["BRAZE_STRICT"] = "1"
        yield


def _compile_ahead(makers: list[Maker], peers: list[str], jobs: int) -> dict[Any, float]:
    """The time to the first result, by the workload's name and the peer. Failures show later."""
    tasks = [(make, peer) for peer in reversed(INDUCTORS) if peer in peers for make in makers[::-1]]
    if not tasks:
        return {}
    gpu = _processes.RLock()
    with ProcessPoolExecutor(jobs, _processes, measure.start_compiling, (gpu,)) as pool:
        times = {(make().name, p): pool.submit(measure.compile_ahead, make, p) for make, p in tasks}
    return {key: time.result() for key, time in times.items() if not time.exception()}


class _Timer:
    """One child process at a time, replaced when it dies or loses its CUDA context."""

    def __init__(self) -> None:
        self._pool = ProcessPoolExecutor(1, _processes)

    def run(self, task: Callable[..., measure.Figures], *args: Any) -> measure.Figures:
        try:
            return self._pool.submit(task, *args).result()
        except Exception as error:
            self.close()
            self._pool = ProcessPoolExecutor(1, _processes)
            return {"failure": str(error)}

    def close(self) -> None:
        self._pool.shutdown()


def run(makers: list[Maker], chosen: argparse.Namespace) -> tuple[list[Row], Table]:
    """Prints a line for each workload. Compilers' messages go to standard error."""
    makers = [m for m in makers if any(re.search(chosen.only, x) for x in (m().name, m().family))]
    contenders = [c for c in PEERS | WAYS if c in ("eager", *chosen.peers, *chosen.ways)]
    table, rows = Table(contenders, [make().name for make in makers]), []
    if chosen.jobs > 1:
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    _processes.set_forkserver_preload(["benchmarks.measure"])
    with empty_caches():
        first_calls = _compile_ahead(makers, contenders, chosen.jobs)
        timer = _Timer()
        print(table.heading(), flush=True)
        for make in makers:
            row = Row(make().name, make().family, timer.run(measure.describe, make))
            for contender in contenders:
                figures = row.contenders[contender] = timer.run(measure.measure, make, contender)
                if contender in INDUCTORS:
                    figures["first_call_us"] = first_calls.get((row.name, contender))
            rows.append(row)
            print(table.line(row), flush=True)
            if chosen.json:
                chosen.json.write_text(json.dumps([*map(asdict, rows)], indent=1))
        timer.close()
    for card in {row.problem["card"] for row in rows if "card" in row.problem}:
        print(f"\n{card}. Speedups are over the best peer.")
    return rows, table
