"""A Report as text and as HTML."""

from collections import Counter
from collections.abc import Iterable
from html import escape
from importlib import resources
from itertools import groupby
from typing import TYPE_CHECKING

from tqdm import tqdm

if TYPE_CHECKING:
    from braze._explain import Kernel, Report


def _plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _counted(name: str, count: int) -> str:
    return name.removeprefix("aten::") + (f" ({count}x)" if count > 1 else "")


def _operators(names: Iterable[str]) -> list[str]:
    return [_counted(name, count) for name, count in Counter(names).items()]


def _groups(report: "Report") -> list[list["Kernel"]]:
    return [list(kernels) for _, kernels in groupby(report.kernels, lambda kernel: kernel.group)]


def _unfused(report: "Report") -> list[tuple[str, str]]:
    return [(_counted(op.operator, n), op.reason) for op, n in Counter(report.unfused).items()]


def _summary(report: "Report") -> str:
    fused = sum(len(kernels[0].operators) for kernels in _groups(report))
    return (
        f"{_plural(fused, 'operator')} in {_plural(len(report.kernels), 'kernel')}, "
        f"{len(report.unfused)} left to PyTorch"
    )


def _bytes(count: int) -> str:
    return f"{count} B" if count < 1000 else str(tqdm.format_sizeof(count, "B"))


def _facts(kernel: "Kernel") -> list[str]:
    facts = [f"{_plural(kernel.blocks, 'block')} of {_plural(kernel.threads, 'thread')}"]
    if kernel.cluster_blocks > 1:
        facts.append(f"clusters of {kernel.cluster_blocks}")
    facts.append(f"{kernel.registers} registers")
    if kernel.spilled_bytes:
        facts.append(f"{_bytes(kernel.spilled_bytes)} spilled")
    if kernel.shared_bytes:
        facts.append(f"{_bytes(kernel.shared_bytes)} shared")
    facts.append(f"moves {_bytes(kernel.bytes_moved)}")
    if kernel.microseconds and kernel.floor_microseconds:
        facts.append(f"{kernel.microseconds:.1f} us, floor {kernel.floor_microseconds:.1f} us")
    return facts


def text(report: "Report") -> str:
    lines = [_summary(report)]
    for number, kernels in enumerate(_groups(report)):
        lines.append(f"group {number}: {', '.join(_operators(kernels[0].operators))}")
        for kernel in kernels:
            lines.append(f"  {kernel.name} ({kernel.strategy})")
            lines.append(f"    {', '.join(_facts(kernel))}")
    lines += [f"left to PyTorch: {name}: {reason}" for name, reason in _unfused(report)]
    return "\n".join(lines)


def _element(tag: str, kind: str, *children: str) -> str:
    """`children` are HTML already."""
    return f'<{tag} class="{kind}">{"".join(children)}</{tag}>'


def _chips(names: Iterable[str]) -> str:
    return _element("div", "operators", *(_element("span", "chip", escape(n)) for n in names))


def _bar(kernel: "Kernel", most_bytes: int) -> str:
    if kernel.microseconds and kernel.floor_microseconds:
        share = min(1.0, kernel.floor_microseconds / kernel.microseconds)
        label = f"{share:.0%} of the speed of memory"
    else:
        share = kernel.bytes_moved / max(1, most_bytes)
        label = "bytes moved, against the largest kernel"
    bar = _element("div", "bar", f'<div style="width:{share:.1%}"></div>')
    return bar + _element("div", "note", label)


def _card(kernel: "Kernel", most_bytes: int) -> str:
    listings = (
        f"<details><summary>{title}</summary><pre>{escape(listing)}</pre></details>"
        for title, listing in (("Schedule", kernel.schedule), ("CUDA", kernel.source))
    )
    return _element(
        "div",
        "kernel",
        _element("div", "name", escape(f"{kernel.name} ({kernel.strategy})")),
        _element("div", "note", escape(", ".join(_facts(kernel)))),
        _bar(kernel, most_bytes),
        *listings,
    )


def fragment(report: "Report") -> str:
    most_bytes = max((kernel.bytes_moved for kernel in report.kernels), default=0)
    arrow = _element("div", "arrow", "&rarr;")
    rows = [
        _element(
            "div",
            "row",
            _chips(_operators(kernels[0].operators)),
            arrow,
            _element("div", "targets", *(_card(kernel, most_bytes) for kernel in kernels)),
        )
        for kernels in _groups(report)
    ]
    rows += [
        _element(
            "div",
            "row unfused",
            _chips([name]),
            arrow,
            _element("div", "targets", _element("div", "kernel", escape(f"PyTorch: {reason}"))),
        )
        for name, reason in _unfused(report)
    ]
    style = resources.files("braze").joinpath("report.css").read_text()
    heading = _element("h3", "summary", _summary(report))
    return f"<style>{style}</style>" + _element("div", "braze-report", heading, *rows)


def page(report: "Report") -> str:
    return f'<!doctype html><meta charset="utf-8"><title>Braze</title>{fragment(report)}'
