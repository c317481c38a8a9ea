"""Times fresh cases, and ranks them by their distance from the floor and from the best peer."""

from collections.abc import Callable
from functools import partial

from benchmarks import runner
from benchmarks.report import Row
from benchmarks.sweep.cases import draw
from benchmarks.sweep.functions import FUNCTIONS

LARGE_BYTES = 30e6
WORST = 10


def main() -> None:
    parser = runner.options(__doc__)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--cases", type=int, default=len(FUNCTIONS))
    parser.add_argument(
        "--bytes", type=float, nargs=2, default=(1e3, 2e9), metavar=("LEAST", "MOST")
    )
    parser.set_defaults(peers=["inductor"])
    chosen = parser.parse_args()

    makers: list[runner.Maker] = [
        partial(draw, chosen.seed, i, *chosen.bytes) for i in range(chosen.cases)
    ]
    rows, table = runner.run(makers, chosen)
    large = [row for row in rows if row.problem.get("bytes", 0) > LARGE_BYTES]
    print(*table.summary({"over 30 MB": large, "all": rows}), sep="\n")

    def rank(title: str, among: list[Row], merit: Callable[[Row], float | None]) -> None:
        worst = sorted(among, key=lambda row: merit(row) or 0)[:WORST]
        print(f"\n{title}:", *map(table.line, worst), sep="\n")

    last = table.contenders[-1]
    rank("Furthest from the floor", large, lambda row: 1 / (row.over_floor(last) or float("inf")))
    rank("Worst against the best peer in GPU time", rows, lambda row: row.speedup(last, "gpu_us"))
    rank("Worst against the best peer in wall time", rows, lambda row: row.speedup(last, "wall_us"))


if __name__ == "__main__":
    main()
