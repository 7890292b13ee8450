"""Lists what programs may rely on, a fact to a line, so that a change to it shows as a line that is gone."""

from collections.abc import Callable, Iterable
from pathlib import Path

from scripts.surface import binaries, headers, package

ROOT = Path(__file__).resolve().parents[2]

# Each is given the build folder.
PARTS: dict[str, Callable[[Path], Iterable[str]]] = {
    "c": lambda _: headers.declarations(ROOT / "include", "c11", ["weft/weft.h"]),
    "cpp": lambda _: headers.declarations(ROOT / "include", "c++20", ["weft/weft.hpp", "weft/tosa.hpp"]),
    "rustnn": lambda _: headers.declarations(ROOT / "include", "c++17", ["rustnn/rustnn.hpp"]),
    "libweft": lambda build: binaries.exports(build / "src/libweft.so"),
    "librustnn": lambda build: binaries.exports(build / "src/capi/rustnn/librustnn.so"),
    "python": lambda _: package.names("weftnn"),
    "command": lambda build: binaries.options(build / "bin/weft"),
}


def record_of(part: str) -> Path:
    return ROOT / "tests/surface" / f"{part}.txt"


def compare(part: str, build: Path) -> tuple[list[str], list[str]]:
    """The lines that are gone since they were recorded, and those that are new."""
    recorded, present = set(record_of(part).read_text().splitlines()), set(PARTS[part](build))
    return sorted(recorded - present), sorted(present - recorded)
