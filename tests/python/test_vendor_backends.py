"""The vendors' backends on the real libraries: their results, and what they say when they cannot run."""

import doctest
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ai_edge_litert
import numpy as np
import pytest
from cli_support import output_of, refusal_of, weft
from onnx_support import SHARED, assert_agree, load, model_of, oracle, save
from stand_in import REAL_LIBRARY

import weftnn
from bench.networks import cached_network

on_each_vendor = pytest.mark.parametrize("backend", ["onnxruntime", "litert"])
on_each_published_model = pytest.mark.parametrize(
    "folder", sorted(path.parent for path in SHARED.glob("models/*/model.onnx")), ids=lambda p: p.name
)
SWIFTSHADER = Path("/usr/lib/chromium/vk_swiftshader_icd.json")  # Vulkan on the CPU.
LIBRARIES = {"onnxruntime": REAL_LIBRARY, "litert": next(Path(ai_edge_litert.__file__).parent.glob("libLiteRt.*"))}
DOUBLE = "(float[n, 3] x) => (float[n, 3] y) { y = Add(x, x) }"


@pytest.fixture
def double(tmp_path):
    return save(tmp_path / "double.onnx", model_of(DOUBLE))


def test_the_manual(double, source_dir, monkeypatch):
    monkeypatch.chdir(double.rename(double.with_name("scale.onnx")).parent)
    failed, attempted = doctest.testfile(str(source_dir / "docs/backends.md"), module_relative=False)
    assert attempted > 0
    assert failed == 0


@on_each_vendor
@pytest.mark.parametrize("name", ["resnet_50", "minilm_l6"])
def test_a_network(backend, name, build_dir):
    path, _ = cached_network(name, build_dir / "networks")
    inputs = dict(np.load(path.with_suffix(".npz")))
    model = weftnn.load(path, backend, threads=2, backend_options={"strict": True})
    assert (model.backend, model.device, model.nodes_on_cpu) == (backend, "cpu", [])
    expected = oracle(path)(inputs)
    assert_agree(model.run(inputs), expected, atol=1e-4 * max(np.abs(array).max() for array in expected.values()))


def assert_as_published(outputs, folder):
    for name, expected in np.load(folder / "expected.npz").items():
        np.testing.assert_allclose(outputs[name], expected, rtol=0, atol=1e-3 * max(np.abs(expected).max(), 1))


@on_each_vendor
@on_each_published_model
def test_a_published_model(backend, folder):
    model = weftnn.load(folder / "model.onnx", backend, threads=1)
    assert_as_published(model.run(dict(np.load(folder / "inputs.npz"))), folder)


@pytest.mark.skipif(not SWIFTSHADER.exists(), reason=f"there is no {SWIFTSHADER}")
@on_each_published_model
def test_a_published_model_on_literts_gpu_path(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("VK_ICD_FILENAMES", str(SWIFTSHADER))
    files = ["--inputs", folder / "inputs.npz", "-o", tmp_path / "outputs.npz"]
    result = weft("run", folder / "model.onnx", "--backend=litert", "--device=gpu", *files)
    assert result.returncode == 0, result.stderr
    assert_as_published(np.load(tmp_path / "outputs.npz"), folder)


@pytest.mark.parametrize(("backend", "traces"), [("onnxruntime", 1), ("litert", 3)])
def test_free_sizes(backend, traces, tmp_path):
    text = """(float[n, m] x) => (float[k] y, int64[2] s) {
        s = Shape(x) t = Transpose(x) u = Concat<axis = 0>(t, t) y = Reshape(u, flat) }"""
    source = model_of(text, flat=[-1])
    model = load(tmp_path, source, backend)
    for shape in [(2, 3), (5, 4), (2, 3), (0, 4)]:
        x = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
        assert_agree(model.run({"x": x}), oracle(source)({"x": x}), atol=0)
    assert model._statistics()["traces"] == traces


@on_each_vendor
def test_outputs_that_are_inputs_constants_or_repeated(backend, tmp_path):
    text = """(float[2] x, float[2] unread) => (float[2] same, float[2] a, float[2] b, float[2] fixed) {
        same = Identity(x) a = Neg(x) b = Identity(a) fixed = Add(k, k) }"""
    source = model_of(text, k=[1.0, 2.0])
    inputs = {"x": np.float32([3, 4]), "unread": np.float32([0, 0])}
    assert_agree(load(tmp_path, source, backend).run(inputs), oracle(source)(inputs), atol=0)


@on_each_vendor
def test_a_reshaped_tensor_is_not_overwritten(backend, tmp_path):
    """LiteRT would compute `c` in the memory of `b`, which is that of `a`."""
    text = """(int64[2, 3] x) => (int64[6] c, int64[2, 3] d) {
        n = Neg(x) a = Add(n, x) b = Reshape(a, flat) c = Add(b, one) e = Reshape(c, shape) d = Min(a, e) }"""
    source = model_of(text, flat=[6], shape=[2, 3], one=1)
    inputs = {"x": np.arange(6).reshape(2, 3)}
    assert_agree(load(tmp_path, source, backend).run(inputs), oracle(source)(inputs), atol=0)


@on_each_vendor
@pytest.mark.parametrize(
    "nodes",
    [
        "y = Transpose(x)",
        "y = Concat<axis = 3>(x, x)",
        "y = Softmax(x)",
        "y = ReduceSum(x, axes)",
        "y = ReduceMax(x, axes)",
        "y = ReduceMean(x, axes)",
        "y = Tanh(x)",
        "t = Transpose(x) y = Mul(x, t)",
        "y = MatMul(x, x)",
        "y = CumSum(x, axis)",
        "t = ArgMax<axis = 2>(x) y = Cast<to = 1>(t)",
        "y = Gather<axis = 1>(x, axis)",
        "y = Tile(x, repeats)",
    ],
)
def test_the_highest_rank(backend, nodes, tmp_path):
    rank = 6 if backend == "litert" else 8
    source = model_of(f"(float{[2] * rank} x) => (y) {{ {nodes} }}", axes=[1, 3], axis=1, repeats=[2] * rank)
    inputs = {"x": np.random.default_rng(0).standard_normal([2] * rank, np.float32)}
    assert_agree(load(tmp_path, source, backend).run(inputs), load(tmp_path, source).run(inputs), atol=1e-5)


@on_each_vendor
def test_a_cache_that_starts_empty(backend, tmp_path):
    text = "(float[n, 2] past, float[1, 2] x) => (y) { y = Concat<axis = 0>(past, x) }"
    inputs = {"past": np.zeros([0, 2], np.float32), "x": np.float32([[1, 2]])}
    expected = {"y": inputs["x"]}
    assert_agree(load(tmp_path, model_of(text), backend).run(inputs), expected, atol=0)


@on_each_vendor
def test_integer_division_never_traps(backend, tmp_path):
    model = load(tmp_path, model_of("(int32[4] a, int32[4] b) => (int32[4] y) { y = Div(a, b) }"), backend)
    inputs = {"a": np.int32([-(2**31), 7, 7, -7]), "b": np.int32([-1, -1, 0, 2])}
    with pytest.raises(weftnn.Error, match="an integer is divided by 0"):
        model.run(inputs)
    builder = weftnn.GraphBuilder()
    webnn = builder.build({"y": builder.input("a", "int32", [4]) / builder.input("b", "int32", [4])}, backend=backend)
    assert_agree(webnn.run(inputs), {"y": np.int32([-(2**31), -7, 0, -3])}, atol=0)


@on_each_vendor
@pytest.mark.parametrize("operator", ["Exp", "Expm1", "Log1p", "Softplus"])
def test_small_results_keep_their_digits_and_nan_stays(backend, operator, tmp_path):
    near_zero = np.geomspace(1e-9, 0.99, 60)
    x = np.float32([*near_zero, *-near_zero, 0, 9, np.nan, np.inf])
    source = model_of(f"(float[{x.size}] x) => (y) {{ y = {operator}(x) }}", opset=29)
    expected = load(tmp_path, source).run({"x": x})
    assert_agree(load(tmp_path, source, backend).run({"x": x}), expected, atol=0, rtol=1e-6)


@on_each_vendor
def test_many_inputs_and_outputs_keep_their_order(backend, tmp_path):
    inputs = {f"x{number}": np.full(number + 1, number, np.float32) for number in range(12)}
    ports = [", ".join(f"float[{number + 1}] {side}{number}" for number in range(12)) for side in "xy"]
    nodes = " ".join(f"y{number} = Neg(x{number})" for number in range(12))
    outputs = load(tmp_path, model_of(f"({ports[0]}) => ({ports[1]}) {{ {nodes} }}"), backend).run(inputs)
    assert_agree(outputs, {"y" + name[1:]: -array for name, array in inputs.items()}, atol=0)


@on_each_vendor
def test_threads_share_a_model(backend, double):
    model = weftnn.load(double, backend, threads=2)

    def is_right(number):
        x = np.full((1000 + number % 2, 3), number, np.float32)
        return (model.run({"x": x})["y"] == 2 * x).all()

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_right, range(400)))


@pytest.mark.parametrize(("hint", "backend"), [(1, "onnxruntime"), (4, "litert")])
def test_rustnns_c_test_passes_with_the_hint(build_dir, monkeypatch, hint, backend):
    monkeypatch.setenv("RUST_LOG", "info")
    result = subprocess.run(
        [build_dir / "tests/capi/rustnn_test", str(hint)], capture_output=True, text=True, check=False
    )
    assert re.fullmatch(r"[1-9]\d+ checks, 0 failed\n", result.stdout), result.stdout + result.stderr
    assert f"using weft's {backend} backend" in result.stderr


@on_each_vendor
def test_a_library_is_taken_from_a_path(backend, double, monkeypatch):
    monkeypatch.delenv("VIRTUAL_ENV")
    assert output_of("check", double, "--backend", backend, "--backend-option", f"library={LIBRARIES[backend]}")
    monkeypatch.setenv("ORT_DYLIB_PATH" if backend == "onnxruntime" else "WEFT_LITERT_LIBRARY", str(LIBRARIES[backend]))
    assert output_of("check", double, "--backend", backend)


@pytest.mark.parametrize("backend", ["onnxruntime", "litert", "tensorrt", "coreml", "cann"])
def test_a_missing_or_wrong_library_is_refused(backend, double):
    other = LIBRARIES["onnxruntime" if backend == "litert" else "litert"]
    for library, reason in [
        ("/absent/lib.so", "cannot be loaded: /absent/lib.so: .*No such file"),
        (double, "cannot be loaded: .*double.onnx"),
        (other, r"has no \w+: it is too old, or another library"),
    ]:
        with pytest.raises(weftnn.Error, match=f'^backend "{backend}": .*{reason}'):
            weftnn.load(double, backend, backend_options={"library": library})


@pytest.mark.skipif(sys.platform != "linux", reason="the package for Linux has none of these providers")
@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("coreml", r"cannot use Core ML: .*not supported in this build.*has it on macOS"),
        ("cann", r"cannot use CANN: .*not enabled in this build.*onnxruntime-cann"),
        (
            "tensorrt --backend-option plugin=/absent/plugin.so",
            r"cannot load the TensorRT-RTX plugin.*/absent/plugin.so",
        ),
        ("onnxruntime --device gpu", r"has no gpu 0, with .*CPUExecutionProvider; install"),
        ("onnxruntime --device npu", r"has no npu 0"),
        ("litert --device npu", r"there is no npu that it can use: LiteRT cannot"),
    ],
)
def test_absent_hardware_is_refused(double, options, reason):
    backend, *rest = options.split()
    assert re.match(f'backend "{backend}": .*{reason}', refusal_of("check", double, "--backend", backend, *rest))


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (
            {"backend": "litert", "backend_options": {"cuda_graphs": True}},
            'no option "cuda_graphs"; it has strict, lib',
        ),
        ({"backend_options": {"stirct": True}}, 'no backend has an option "stirct"'),
        ({"backend": "litert", "device_index": 1}, "there is no cpu 1, only 0"),
        ({"backend": "cann", "accelerated": False}, "it runs only on npu, but the device asked for is cpu"),
        ({"power_preference": "low"}, 'must be "default", "high-performance" or "low-power"'),
    ],
)
def test_wrong_options_are_refused(double, options, reason):
    with pytest.raises(weftnn.Error, match=reason):
        weftnn.load(double, **options)


def test_what_litert_lacks_is_refused_by_name(tmp_path):
    source = model_of("(double[2] x) => (double[2] y) { [flip] y = Neg(x) }")
    with pytest.raises(weftnn.Error, match=r'(?s)backend "litert": .*"flip".*float64'):
        load(tmp_path, source, "litert")


def test_what_litert_itself_refuses_has_its_words(tmp_path):
    source = model_of(f"(float{[2] * 7} x) => (y) {{ y = Softmax(x) }}")
    with pytest.raises(weftnn.Error, match=r'onnx: backend "litert": LiteRT cannot .*failed to delegate SOFTMAX'):
        load(tmp_path, source, "litert")


def test_the_list_of_backends(monkeypatch):
    lines = dict(line.split(maxsplit=1) for line in output_of("backends").splitlines())
    assert sorted(lines) == [
        "cann",
        "coreml",
        "cpu",
        "cuda",
        "litert",
        "onnxruntime",
        "opencl",
        "reference",
        "tensorrt",
    ]
    assert lines["cpu"] == lines["onnxruntime"] == "available: cpu"
    assert lines["litert"].startswith("available: cpu")
    assert re.fullmatch(
        r"unavailable: .*install the Python package onnxruntime-ep-nv-tensorrt-rtx.*", lines["tensorrt"]
    )
    monkeypatch.setenv("ORT_DYLIB_PATH", "absent.so")
    assert "onnxruntime  unavailable: ONNX Runtime cannot be loaded from ORT_DYLIB_PATH: absent.so" in output_of(
        "backends"
    )
