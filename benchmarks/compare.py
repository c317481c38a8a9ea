"""Times Braze beside eager, NNC and Inductor on the workloads of workloads.py."""

from functools import partial

from benchmarks import runner
from benchmarks.report import MAIN_FAMILIES
from benchmarks.workloads import WORKLOADS, Workload


def workload(position: int) -> Workload:
    return WORKLOADS[position]


def main() -> None:
    makers: list[runner.Maker] = [partial(workload, i) for i in range(len(WORKLOADS))]
    rows, table = runner.run(makers, runner.options(__doc__).parse_args())
    main_set = [row for row in rows if row.family in MAIN_FAMILIES]
    groups = {
        "main set": main_set,
        "inference": [row for row in main_set if row.family != "training"],
        "hard": [row for row in main_set if row.is_hard()],
    }
    for family in ("training", "decode", "matmul"):
        groups[family] = [row for row in rows if row.family == family]
    print(*table.summary(groups), sep="\n")


if __name__ == "__main__":
    main()
