"""What the benchmarks share at their edges: their options, the machine's description, and Markdown tables."""

import argparse
import os
import platform
import re
from collections.abc import Iterable, Sequence
from importlib import metadata
from pathlib import Path

from bench.engines import WEFT, Rival


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def option_parser(description: str | None, rounds: int = 30) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--rounds", type=positive, default=rounds, metavar="N", help=f"default: {rounds}")
    parser.add_argument(
        "--threads",
        type=positive,
        nargs="+",
        default=sorted({1, len(os.sched_getaffinity(0))}),
        metavar="N",
        help="default: one, and one for each processor",
    )
    return parser


def _find(pattern: str, path: str) -> str | None:
    match = re.search(pattern, Path(path).read_text()) if Path(path).exists() else None
    return match[1] if match else None


def _version(package: str) -> str:
    return metadata.version(metadata.packages_distributions()[package.partition(".")[0]][0])


def print_conditions(engines: Sequence[Rival], rounds: int) -> None:
    processor = _find(r"model name\s*: (.*)", "/proc/cpuinfo") or platform.machine()
    huge_pages = _find(r"\[(\w+)\]", "/sys/kernel/mm/transparent_hugepage/enabled") or "absent"
    peers = [f"{engine.name} {_version(engine.package)}" for engine in engines if engine.package != WEFT.package]
    print(f"- Processor: {processor}, {len(os.sched_getaffinity(0))} logical processors")
    print(f"- Load average at the start: {os.getloadavg()[0]:.2f}")
    print(f"- Transparent huge pages: {huge_pages}")
    print(f"- Peers: {', '.join(peers)}; all engines are called from Python {platform.python_version()}")
    print(f"- Medians of {rounds} interleaved rounds. Speed is the faster peer's time over weft's: above 1, weft wins")


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """The first column is text, and the others are figures."""
    lines = [header, *rows]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    print(f"\n### {title}\n")
    for label, *figures in lines:
        print("|", " | ".join([label.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]), "|", flush=True)


def duration(seconds: float) -> str:
    value, unit = (seconds * 1e3, "ms") if seconds >= 1e-3 else (seconds * 1e6, "us")
    return f"{value:.{2 if value < 10 else 1}f} {unit}"


def thread_count(threads: int) -> str:
    return "1 thread" if threads == 1 else f"{threads} threads"
