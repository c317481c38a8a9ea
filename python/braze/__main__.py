"""The command line."""

import argparse
import sys

import torch
from tqdm import tqdm

from braze._demo import demo
from braze._library import ops


def info() -> None:
    parts = [
        ("PyTorch", torch.__version__, True),
        *ops.installation(),
        ("Operators", f"{len(ops.translated_operators())} ATen overloads are translated", True),
    ]
    width = max(len(name) for name, _, _ in parts)
    for name, detail, works in parts:
        print(f"{name:{width}}  {'ok     ' if works else 'PROBLEM'}  {detail}")


def cache(clear: bool) -> None:
    if clear:
        ops.clear_cache()
    folder, entries, used, limit = ops.cache_usage()
    used, limit = (tqdm.format_sizeof(size, "B", 1024) for size in (used, limit))
    print(f"{folder}: {entries} entries, {used} of {limit}")


def replay(file: str) -> None:
    print(ops.replay(file))


def main(command_line: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m braze", description="A fusion compiler for PyTorch")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    parsers = {}
    for command, summary in (
        (demo, "fuse a residual layer norm, show its kernel and check it against eager"),
        (info, "say what is installed, what is supported and what is wrong"),
        (cache, "show the kernel cache"),
        (replay, "compile and run a file that Braze saved when it failed"),
    ):
        parsers[command.__name__] = commands.add_parser(command.__name__, help=summary)
        parsers[command.__name__].set_defaults(command=command)
    parsers["cache"].add_argument("--clear", action="store_true", help="empty it first")
    parsers["replay"].add_argument("file")

    arguments = vars(parser.parse_args(command_line))
    try:
        arguments.pop("command")(**arguments)
    except RuntimeError as error:
        sys.exit(f"braze: {error}")


if __name__ == "__main__":
    main()
