"""Verdicts and tables from the figures of a run."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from benchmarks.contenders import PEERS, WAYS

MAIN_FAMILIES = ("pointwise", "reduction", "normalization", "training")
ERROR_FACTOR = 1.5
LEAST_ERROR_LIMIT = 1e-6
LEAST_NAME_WIDTH = 20


@dataclass
class Row:
    name: str
    family: str
    problem: dict[str, Any] = field(default_factory=dict)
    contenders: dict[str, dict[str, Any]] = field(default_factory=dict)

    def get(self, contender: str, figure: str) -> Any:
        return self.contenders.get(contender, {}).get(figure)

    def best_peer(self, figure: str) -> float | None:
        return min(filter(None, (self.get(peer, figure) for peer in PEERS)), default=None)

    def over_floor(self, contender: str) -> float | None:
        return _ratio(self.get(contender, "gpu_us"), self.problem.get("floor_us"))

    def speedup(self, way: str, figure: str) -> float | None:
        return _ratio(self.best_peer(figure), self.get(way, figure))

    def is_hard(self) -> bool:
        return (_ratio(self.best_peer("gpu_us"), self.problem.get("floor_us")) or 0) >= 2

    def meets_error_rule(self, way: str) -> bool:
        peers = filter(None, (self.get(peer, "errors") for peer in ("eager", "inductor")))
        return all(
            error <= max([LEAST_ERROR_LIMIT, *(ERROR_FACTOR * other for other in others)])
            for error, *others in zip(self.get(way, "errors"), *peers, strict=True)
        )

    def faults(self) -> Iterator[str]:
        for name, figures in self.contenders.items():
            if "failure" in figures:
                yield f"{name} FAILED: {' '.join(figures['failure'].split())[:160]}"
            elif name in WAYS:
                if not self.meets_error_rule(name):
                    yield f"{name} WRONG: {max(figures['errors']):.1e}"
                if others := sum(not kernel.startswith("braze_") for kernel in figures["kernels"]):
                    yield f"{name} leaves {others} to ATen"
                if figures.get("failed"):
                    yield f"{name} had {figures['failed']} bad candidates"


def _ratio(a: float | None, b: float | None) -> float | None:
    return a / b if a and b else None


def _cell(value: float | None, digits: int = 1) -> str:
    return f"{'-':>9}" if value is None else f"{value:9.{digits}f}"


class Table:
    """The columns after the GPU times are those of the last contender."""

    def __init__(self, contenders: Sequence[str], names: Sequence[str] = ()) -> None:
        self.contenders, self._last = contenders, contenders[-1]
        self._width = max([LEAST_NAME_WIDTH, *map(len, names)])

    def heading(self) -> str:
        titles = ["floor", *self.contenders, "/floor", "speedup", "wall", "peer", "kernels"]
        return f"{'GPU time in us':{self._width}}" + "".join(f"{title:>9}" for title in titles)

    def line(self, row: Row) -> str:
        cells = [
            _cell(row.problem.get("floor_us")),
            *(_cell(row.get(contender, "gpu_us")) for contender in self.contenders),
            _cell(row.over_floor(self._last), 2),
            _cell(row.speedup(self._last, "gpu_us"), 2),
            _cell(row.get(self._last, "wall_us")),
            _cell(row.best_peer("wall_us")),
            _cell(len(row.get(self._last, "kernels") or ()), 0),
        ]
        return f"{row.name:{self._width}}{''.join(cells)}  {'; '.join(row.faults())}".rstrip()

    def summary(self, groups: dict[str, list[Row]]) -> Iterator[str]:
        """Geometric means over each group of rows, and median times over all."""
        mean, median = statistics.geometric_mean, statistics.median
        for title, rows in groups.items():
            yield from self._line(f"{title}: GPU time / floor", rows, mean, Row.over_floor)
            yield from self._line("  GPU speedup", rows, mean, lambda r, c: r.speedup(c, "gpu_us"))
            yield from self._line(
                "  wall speedup", rows, mean, lambda r, c: r.speedup(c, "wall_us")
            )
        rows = list({row.name: row for rows in groups.values() for row in rows}.values())
        for title, figure in (("first call", "first_call_us"), ("tuning", "tune_us")):
            seconds = lambda r, c, figure=figure: _ratio(r.get(c, figure), 1e6)  # noqa: E731
            yield from self._line(f"median {title}, s", rows, median, seconds)

    def _line(
        self,
        title: str,
        rows: list[Row],
        average: Callable[[list[float]], float],
        figure: Callable[[Row, str], float | None],
    ) -> Iterator[str]:
        """An average that lacks a row would flatter, so it is marked with a star."""
        cells = []
        for contender in self.contenders:
            values = [value for row in rows if (value := figure(row, contender))]
            star = "*" if 0 < len(values) < len(rows) else ""
            cells.append(f"{star}{average(values):.2f}" if values else "-")
        if rows:
            yield f"{title:{self._width + 9}}" + "".join(f"{cell:>9}" for cell in cells)
