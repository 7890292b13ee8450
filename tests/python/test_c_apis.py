"""Runs the programs of tests/capi and the example in C, and checks what the libraries export."""

import ctypes
import os
import re
import subprocess
from pathlib import Path

import pytest
from onnx import TensorProto, helper
from onnx_support import model_of, save, with_custom_operator
from tflite_support import with_signatures

LIBRARY = "src/capi/rustnn/librustnn.so"


def run(*command, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "RUST_LOG"}
    result = subprocess.run(
        command, env=inherited | environment, capture_output=True, text=True, timeout=120, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def symbols(path, *options):
    return {line.split()[-1] for line in run("nm", "--dynamic", *options, path).stdout.splitlines()}


@pytest.mark.parametrize(
    "program", ["rustnn_test", "rustnn_test_sanitized", "rustnn_wrapper_test", "weft_test", "weft_test_sanitized"]
)
def test_program_passes(build_dir, tmp_path, monkeypatch, program):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "custom", with_custom_operator())
    save(tmp_path / "lite", with_signatures())
    # scripts/test_platform.sh names another build, and what runs its programs.
    build, emulator = Path(os.environ.get("WEFT_OTHER_BUILD", build_dir)), os.environ.get("WEFT_EMULATOR", "").split()
    result = run(*emulator, build / "tests/capi" / program, ASAN_OPTIONS="detect_leaks=1")
    assert re.fullmatch(r"[1-9]\d+ checks, 0 failed\n", result.stdout)
    assert not result.stderr


def test_weft_test_calls_every_c_function_of_libweft(build_dir):
    exported = {name for name in symbols(build_dir / "src/libweft.so", "--defined-only") if name.startswith("weft_")}
    assert "weft_graph_run" in exported
    assert exported <= symbols(build_dir / "tests/capi/weft_test", "--undefined-only")


def test_example_runs_an_onnx_model(build_dir, tmp_path):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", 3]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Sigmoid", ["x"], ["y"])], "gate", [x], [y])
    path = tmp_path / "gate.onnx"
    path.write_bytes(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString())
    assert run(build_dir / "examples/run_model", path).stdout.splitlines() == [
        "input x: float32[1,3], starting with 0",
        "output y: float32[1,3], starting with 0.5",
    ]


class Tensor(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("data_type", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("shape", ctypes.c_int64 * 16),
        ("data", ctypes.c_void_p),
        ("byte_length", ctypes.c_size_t),
    )


def test_sizes_that_depend_on_data_are_described_only_with_it(build_dir, tmp_path):
    path = save(tmp_path / "sparse.onnx", model_of("(float[3] x) => (int64[1, n] y) { y = NonZero(x) }"))
    weft = ctypes.CDLL(build_dir / "src/libweft.so")
    weft.weft_last_error.restype = ctypes.c_char_p
    context, model, graph = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    none, one = ctypes.c_size_t(0), ctypes.c_size_t(1)
    assert weft.weft_context_create(None, none, ctypes.byref(context)) == 0
    assert weft.weft_model_load(bytes(path), None, none, ctypes.byref(model)) == 0
    assert weft.weft_graph_compile(context, model, ctypes.byref(graph)) == 0
    values, y = (ctypes.c_float * 3)(1, 0, 1), Tensor()

    def describe(data):
        x = Tensor(b"x", 0, 1, (3,), data, 12)
        return weft.weft_graph_describe_outputs(graph, ctypes.byref(x), one, ctypes.byref(y), one)

    for _ in range(2):  # Before there is a trace, and with one.
        assert describe(None) != 0
        assert b"sizes depend on data" in weft.weft_last_error()
        assert (describe(ctypes.addressof(values)), y.shape[:2]) == (0, [1, 2])
    weft.weft_graph_destroy(graph)
    weft.weft_model_destroy(model)
    weft.weft_context_destroy(context)


def test_rustnn_exports_the_functions_that_its_test_calls_and_nothing_else(build_dir):
    """rustnn_test spells out each name itself, and takes none from the header's lists."""
    imported = symbols(build_dir / "tests/capi/rustnn_test", "--undefined-only")
    called = {name for name in imported if name.startswith("rustnn_")}
    assert len(called) == 172
    assert symbols(build_dir / LIBRARY, "--defined-only") == called


def test_rustnn_exports_the_published_names(build_dir, source_dir):
    published = Path(os.environ.get("WEFT_SHARED", source_dir.parent / "shared"), "specs/rustnn-abi-symbols.txt")
    if not published.exists():
        pytest.skip(f"{published} is absent")
    assert symbols(build_dir / LIBRARY, "--defined-only") == set(published.read_text().split())


def test_rustnn_has_the_same_soname_and_needs_only_the_runtimes(build_dir):
    headers = run("objdump", "--private-headers", build_dir / LIBRARY).stdout
    assert re.findall(r"SONAME\s+(\S+)", headers) == ["librustnn.so"]
    needed = {name for name in re.findall(r"NEEDED\s+(\S+?)\.so", headers) if not name.startswith("ld-")}
    assert needed <= {"libc", "libgcc_s", "libm", "libstdc++"}


@pytest.mark.parametrize(
    ("directives", "levels"),
    [
        ("", []),
        ("info", ["INFO"]),
        ("DEBUG", ["INFO", "DEBUG"]),
        ("rustnn", ["INFO", "DEBUG"]),
        ("rustnn=info, trace", ["INFO"]),
        ("debug,rustnn=off", []),
        ("other=trace", []),
        ("info,rustnn=loud,,", ["INFO"]),
    ],
)
def test_rust_log_chooses_the_levels(build_dir, directives, levels):
    log = run(build_dir / "tests/capi/rustnn_test", "manual", RUST_LOG=directives).stderr
    assert [line.split()[0] for line in log.splitlines()] == levels


def test_nothing_is_logged_until_the_logger_starts(build_dir):
    """The manual's example, which starts the logger, comes last."""
    program = build_dir / "tests/capi/rustnn_test"
    assert run(program, RUST_LOG="trace").stderr == run(program, "manual", RUST_LOG="trace").stderr
