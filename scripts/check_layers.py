"""Checks that the library's includes point one way: each folder uses only itself and those before it in LAYERS."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = [
    "include",
    "src/base",
    "src/ir",
    "src/eval",
    "src/ops",
    "src/passes",
    "src/plan",
    "src/export",
    "src/formats",
    "src/backends",
    "src/runtime",
    "src/api",
    "src/inspect",
    "src/capi",
]
KERNELS = "src/backends/cpu/kernels"  # They know the names of scalar operations, but no graph.
INCLUDE = re.compile(r'\s*#\s*include\s*["<](.+?)[">]')


def allowed_folders(source: Path) -> list[str]:
    if source.is_relative_to(KERNELS):
        return [KERNELS, "src/base", "src/ir/scalar_op.h"]
    return next((LAYERS[: index + 1] for index, layer in enumerate(LAYERS) if source.is_relative_to(layer)), [])


def resolve(root: Path, source: Path, name: str) -> Path | None:
    """The project's file that `source` includes as `name`, or None for a header from elsewhere."""
    candidates = (Path(os.path.normpath(folder / name)) for folder in (source.parent, Path("src"), Path("include")))
    return next((candidate for candidate in candidates if (root / candidate).is_file()), None)


def faults_in(root: Path, source: Path) -> Iterator[str]:
    allowed = allowed_folders(source)
    if not allowed:
        yield f"{source}: its folder is not among the LAYERS of scripts/check_layers.py"
        return
    for number, line in enumerate((root / source).read_text(encoding="utf-8").splitlines(), 1):
        header = resolve(root, source, match[1]) if (match := INCLUDE.match(line)) else None
        if header and not any(header.is_relative_to(folder) for folder in allowed):
            yield f"{source}:{number}: includes {header}, but may use only {', '.join(allowed)}"


def find_faults(root: Path) -> Iterator[str]:
    for path in sorted([*root.glob("include/**/*"), *root.glob("src/**/*")]):
        if path.suffix in (".h", ".hpp", ".cc", ".inc") and not path.stem.endswith(("_test", "_bench")):
            yield from faults_in(root, path.relative_to(root))


if __name__ == "__main__":
    sys.exit("\n".join(find_faults(Path(__file__).resolve().parent.parent)) or 0)
