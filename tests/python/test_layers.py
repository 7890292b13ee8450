"""The check that includes point one way."""

import pytest

from scripts.check_layers import find_faults

HEADERS = [
    "include/weft/error.h",
    "src/base/file.h",
    "src/ir/graph.h",
    "src/ops/host/sort.h",
    "src/formats/json.h",
    "src/formats/onnx/writer.h",
    "src/backends/backend.h",
    "src/backends/cpu/backend.h",
    "src/backends/cpu/gemm/gemm.h",
    "src/backends/vendor/handle.h",
    "src/inspect/outline.h",
]


def faults(root, source, include):
    for name in [*HEADERS, source]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"#include {include}\n" if name == source else "")
    return list(find_faults(root))


@pytest.mark.parametrize(
    ("source", "include"),
    [
        ("src/ir/a.cc", '"base/file.h"'),
        ("src/base/a.cc", '"weft/error.h"'),
        ("src/base/a.cc", "<vector>"),
        ("src/base/os/posix/a.cc", "<unistd.h>"),
        ("src/base/a_test.cc", '"ir/graph.h"'),
        ("src/backends/cpu/kernels/a.cc", '"base/file.h"'),
        ("src/backends/cpu/compile/a.cc", '"backends/cpu/gemm/gemm.h"'),
        ("src/backends/cpu/run/a.cc", '"backends/backend.h"'),
        ("src/backends/onnxruntime/a.cc", '"formats/onnx/writer.h"'),
        ("src/backends/litert/a.cc", '"backends/vendor/handle.h"'),
        ("src/formats/tosa/a.cc", '"formats/json.h"'),
        ("src/formats/onnx/importers/a.cc", '"formats/onnx/writer.h"'),
        ("src/runtime/a.cc", '"backends/cpu/backend.h"'),
        ("cli/a.cc", '"inspect/outline.h"'),
    ],
)
def test_includes_of_lower_layers_pass(tmp_path, source, include):
    assert faults(tmp_path, source, include) == []


@pytest.mark.parametrize(
    ("source", "include"),
    [
        ("src/base/a.cc", '"ir/graph.h"'),
        ("src/base/a.h", '"../ir/graph.h"'),
        ("include/weft/a.h", "<base/file.h>"),
        ("src/backends/cpu/kernels/a.cc", '"ir/graph.h"'),
        ("src/ops/a.cc", '"ops/host/sort.h"'),
        ("src/formats/tosa/a.cc", '"formats/onnx/writer.h"'),
        ("src/formats/a.cc", '"formats/onnx/writer.h"'),
        ("src/backends/gpu/a.cc", '"backends/vendor/handle.h"'),
        ("src/backends/litert/a.cc", '"formats/onnx/writer.h"'),
        ("src/backends/cpu/steps/a.cc", '"backends/cpu/gemm/gemm.h"'),
        ("src/backends/cpu/compile/a.cc", '"backends/cpu/backend.h"'),
        ("src/api/a.cc", '"inspect/outline.h"'),
        ("cli/a.cc", '"formats/onnx/writer.h"'),
        ("python/a.cc", '"backends/cpu/backend.h"'),
        ("src/unlisted/a.cc", "<vector>"),
        ("src/base/a.cc", "<sys/mman.h>"),
        ("cli/a.cc", "<vector>\n#ifdef _WIN32"),
    ],
)
def test_other_includes_are_named(tmp_path, source, include):
    [fault] = faults(tmp_path, source, include)
    assert fault.startswith(source)
