"""braze.tune: the tuning loop with a progress bar."""

from typing import Any, NamedTuple

import torch
from tqdm.auto import tqdm

from braze._library import ops


class TuningSummary(NamedTuple):
    programs: int
    improved: int
    """Programs for which something beat the first choice."""
    candidates: int
    failed: int
    """Candidates that were skipped for a fault."""


_bars: list[Any] = []


def _report_progress(done: int, total: int) -> None:
    _bars[-1].total = total
    _bars[-1].update(done - _bars[-1].n)


# The library does not link against Python, so it reports through an operator.
_library = torch.library.Library("braze", "FRAGMENT")
_library.define("report_progress(int done, int total) -> ()")
_library.impl("report_progress", _report_progress, "CompositeExplicitAutograd")


def tune(progress: bool = True) -> TuningSummary:
    """Tunes every kernel seen so far on a GPU, now, and remembers the winners on disk."""
    with tqdm(desc="Tuning", unit="program", disable=not progress) as bar:
        _bars.append(bar)
        try:
            return TuningSummary(*ops.tune())
        finally:
            _bars.pop()
