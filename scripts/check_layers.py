"""Checks that includes point one way: down the layers, and never sideways from one format or backend to another.

Only src/base/os may include the system's headers, or ask which system it is on.
"""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

# Each folder uses only itself and those before it. A file belongs to the innermost that holds it.
LAYERS = [
    "include",
    "src/base",
    "src/ir",
    "src/eval",
    "src/ops",
    "src/ops/host",
    "src/passes",
    "src/plan",
    "src/export",
    "src/formats",
    "src/backends",
    "src/backends/cpu/kernels",
    "src/backends/cpu/steps",
    "src/backends/cpu/gemm",
    "src/backends/cpu/run",
    "src/backends/cpu/compile",
    "src/backends/cpu",
    "src/runtime",
    "src/api",
    "src/quantize",
    "src/inspect",
    "src/capi",
    "tools",
    "cli",
    "python",
]

# What lies in a subfolder of src/formats or src/backends is for that subfolder, and for the users that are listed here.
PRIVATE = ["src/formats", "src/backends"]
USERS = {
    "src/formats": ["src/api", "src/inspect", "python"],
    "src/formats/mlir": ["src/capi"],  # The C API parses and prints indexing maps.
    # A vendor's backend is a writer and that vendor's runtime. ONNX Runtime's ABI numbers its types as the format does.
    "src/formats/onnx": ["src/backends/onnxruntime", "src/capi/onnxruntime", "src/quantize"],
    "src/formats/tflite": ["src/backends/litert"],
    "src/backends": ["src/runtime"],
    "src/backends/vendor": ["src/backends/litert", "src/backends/onnxruntime"],
}

KERNELS = "src/backends/cpu/kernels"
# Kernels know the names of scalar operations and of precisions, but no graph.
KERNELS_USE = [KERNELS, "src/base", "src/ir/scalar_op.h", "include/weft/precision.h"]

INCLUDE = re.compile(r'\s*#\s*include\s*["<](.+?)[">]')

SYSTEMS = "src/base/os"
OF_A_SYSTEM = re.compile(
    r"\s*#\s*(include\s*<(sys/.+|dlfcn|fcntl|glob|pthread|sched|strings|unistd|windows)\.h>"
    r"|(el)?if.*\b(__linux__|__APPLE__|_WIN32)\b)"
)


def is_in(path: Path, folders: Iterable[str]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def layer_of(path: Path) -> str | None:
    return max((layer for layer in LAYERS if path.is_relative_to(layer)), key=len, default=None)


def objection(source: Path, header: Path) -> str | None:
    """Why `source` may not include `header`, if it may not."""
    own, other = layer_of(source), layer_of(header)
    if own is None or other is None or LAYERS.index(other) > LAYERS.index(own):
        return f"{other} is not below {own}"
    if own == KERNELS and not is_in(header, KERNELS_USE):
        return f"kernels may use only {', '.join(KERNELS_USE)}"
    family, owner = "/".join(header.parts[:2]), "/".join(header.parts[:3])
    users = [owner, *USERS.get(owner, []), *USERS.get(family, [])]
    if family in PRIVATE and len(header.parts) > 3 and not is_in(source, users):
        return f"that is only for {', '.join(users)}"
    return None


def resolve(root: Path, source: Path, name: str) -> Path | None:
    """The project's file that `source` includes as `name`, or None for a header from elsewhere."""
    candidates = (
        Path(os.path.normpath(folder / name)) for folder in (source.parent, Path("src"), Path("include"), Path())
    )
    return next((candidate for candidate in candidates if (root / candidate).is_file()), None)


def faults_in(root: Path, source: Path) -> Iterator[str]:
    if layer_of(source) is None:
        yield f"{source}: its folder is not among the LAYERS of scripts/check_layers.py"
        return
    for number, line in enumerate((root / source).read_text(encoding="utf-8").splitlines(), 1):
        if OF_A_SYSTEM.match(line) and not is_in(source, [SYSTEMS]):
            yield f"{source}:{number}: what depends on the system belongs in {SYSTEMS}"
        header = resolve(root, source, match[1]) if (match := INCLUDE.match(line)) else None
        if header and (reason := objection(source, header)):
            yield f"{source}:{number}: includes {header}, but {reason}"


def find_faults(root: Path) -> Iterator[str]:
    for path in sorted(
        path for top in ("include", "src", "tools", "cli", "python") for path in root.glob(f"{top}/**/*")
    ):
        if path.suffix in (".h", ".hpp", ".cc", ".inc") and not path.stem.endswith(("_test", "_bench")):
            yield from faults_in(root, path.relative_to(root))


if __name__ == "__main__":
    sys.exit("\n".join(find_faults(Path(__file__).resolve().parent.parent)) or 0)
