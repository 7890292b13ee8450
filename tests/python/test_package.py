"""The Python package's own work: arrays in and out, errors, threads and its manual."""

import ast
import doctest
import gc
import graphlib
import subprocess
import sys
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_array_equal
from onnx import helper, parser

import weftnn

TYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64".split()  # noqa: SIM905
SCALE = "scale (float[batch,3] x) => (float[batch,3] y) { y = Add(x, x) }"
X = np.array([[1, 2, 3], [4, 5, 6]], np.float32)


def save(path, text):
    onnx.save(parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> {text}'), path)
    return path


def identity(folder, element_type, shape, name="x"):
    ports = [[helper.make_tensor_value_info(port, element_type, shape)] for port in (name, "y")]
    graph = helper.make_graph([helper.make_node("Identity", [name], ["y"])], "identity", *ports)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), folder / "identity.onnx")
    return weftnn.load(folder / "identity.onnx")


@pytest.fixture(scope="module")
def scale(tmp_path_factory):
    return weftnn.load(save(tmp_path_factory.mktemp("scale") / "scale.onnx", SCALE))


@pytest.mark.parametrize("page", ["python.md", "onnxruntime.md"])
def test_the_manual(tmp_path, monkeypatch, source_dir, page):
    save(tmp_path / "scale.onnx", SCALE)
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testfile(str(source_dir / "docs" / page), module_relative=False)
    assert attempted > 0
    assert failed == 0


def test_the_readme(tmp_path, monkeypatch, source_dir):
    save(tmp_path / "model.onnx", "g (float[1,3,224,224] input) => (float[1,3,224,224] y) { y = Exp(input) }")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec((source_dir / "README.md").read_text().split("```python")[1].split("```")[0], names)
    assert_array_equal(names["outputs"]["y"], 1)


def test_ports_and_results_keep_the_order_of_the_file(tmp_path):
    text = "g (float[n,?] z, int64 a) => (int64 y, float[n,?] b) { b = Neg(z) y = Neg(a) }"
    model = weftnn.load(save(tmp_path / "order.onnx", text))
    assert [(name, port.dtype, port.shape) for name, port in model.inputs.items()] == [
        ("z", np.float32, ("n", None)),
        ("a", np.int64, ()),
    ]
    outputs = model.run({"a": 7, "z": X})
    assert list(outputs) == list(model.outputs) == ["y", "b"]
    assert_array_equal(outputs["y"], np.array(-7), strict=True)
    assert_array_equal(outputs["b"], -X, strict=True)


@pytest.mark.parametrize("dtype", TYPES)
def test_every_type_and_shape_passes_through(tmp_path, dtype):
    model = identity(tmp_path, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape=None)
    assert model.inputs["x"].shape is None

    @settings(max_examples=20, derandomize=True, deadline=None, database=None)
    @given(hnp.arrays(dtype, hnp.array_shapes(min_dims=0, max_dims=4, min_side=0)), st.booleans())
    def check(x, transposed):
        x = x.T if transposed else x
        assert_array_equal(model.run({"x": x})["y"], x, strict=True)

    check()


def test_long_long_is_int64(tmp_path):
    model = identity(tmp_path, onnx.TensorProto.INT64, [1])
    assert model.run({"x": np.array([2**40], np.longlong)})["y"] == 2**40


@pytest.mark.parametrize("name", ["BFLOAT16", "FLOAT8E4M3FN", "FLOAT8E5M2", "INT4", "UINT4"])
def test_types_that_numpy_lacks_are_those_of_ml_dtypes(tmp_path, name):
    code = onnx.TensorProto.DataType.Value(name)
    x = np.array([1, 7, 0, 2, 5 if name == "UINT4" else -3]).astype(onnx.helper.tensor_dtype_to_np_dtype(code))
    model = identity(tmp_path, code, [5])
    assert model.inputs["x"].dtype == x.dtype
    np.testing.assert_array_equal(model.run({"x": x})["y"], x, strict=True)


def test_they_are_refused_without_that_package(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    with pytest.raises(
        weftnn.Error, match=r'identity.onnx: input "x" is bfloat16\[1\], .* install the package ml_dtypes'
    ):
        identity(tmp_path, onnx.TensorProto.BFLOAT16, [1])


@pytest.mark.parametrize(
    "x",
    [
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
        X.astype(">f4"),
        np.frombuffer(X.tobytes(), np.float32).reshape(2, 3),
        np.frombuffer(b"\0" + X.tobytes(), np.float32, offset=1).reshape(2, 3),
        memoryview(X),
        list(X),
    ],
    ids=["column-major", "strided", "big-endian", "read-only", "unaligned", "buffer", "list"],
)
def test_any_layout_gives_the_same_result(scale, x):
    assert_array_equal(scale.run({"x": x})["y"], 2 * X, strict=True)


def test_any_mapping_will_do(scale):
    assert_array_equal(scale.run(types.MappingProxyType({"x": X}))["y"], 2 * X)


def test_names_and_paths_may_have_accents(tmp_path):
    (folder := tmp_path / "modèles").mkdir()
    assert_array_equal(identity(folder, onnx.TensorProto.FLOAT, [2, 3], "entrée").run({"entrée": X})["y"], X)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({}, r'"x"'),
        ({"X": X}, r'the model has no input "X"; it has "x"'),
        ({0: X}, r'the model has no input 0; it has "x"'),
        ({"x": X.T}, r'"x".*float32\[3,2\].*float32\[batch,3\]'),
        ({"x": X.astype(np.int32)}, r'input "x" is int32\[2,3\], but the model expects float32\[batch,3\]'),
        ({"x": [[1.0, 2.0, 3.0]]}, r'cast it with numpy.asarray\(value, "float32"\)'),
        ({"x": None}, r'input "x" is NoneType'),
        ({"x": [[1], [2, 3]]}, r'input "x" is not an array'),
        (X, r"inputs is ndarray, but must be a dict"),
        (None, r"inputs is NoneType, but must be a dict"),
    ],
)
def test_bad_inputs_are_named(scale, inputs, message):
    with pytest.raises(weftnn.Error, match=message):
        scale.run(inputs)
    assert_array_equal(scale.run({"x": X})["y"], 2 * X)


@pytest.mark.parametrize(
    ("out", "message"),
    [
        ({}, r'"y"'),
        ({"z": X.copy()}, r'the model has no output "z"; it has "y"'),
        ({"y": X.tolist()}, r'output "y" is list, not a writable array'),
        ({"y": np.empty((2, 3))}, r'output "y" is float64\[2,3\], but the model gives float32'),
        ({"y": X.astype(">f4")}, r'output "y" is >f4'),
        ({"y": X[:1].copy()}, r'"y".*float32\[1,3\].*float32\[2,3\]'),
        ({"y": np.broadcast_to(X.copy(), X.shape)}, r'output "y" is read-only'),
        ({"y": np.asfortranarray(X)}, r'output "y" must be C-contiguous'),
        ({"y": X}, r'"x" and "y" are given the same memory'),
    ],
)
def test_bad_outputs_are_named(scale, out, message):
    with pytest.raises(weftnn.Error, match=message):
        scale.run({"x": X}, out=out)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("absent.onnx", {}, r"absent.onnx.*No such file"),
        ("scale.onnx", {"backend": "abacus"}, r'no backend "abacus"'),
        ("scale.onnx", {"threads": -1}, r"threads is -1"),
    ],
)
def test_bad_arguments_of_load_are_named(tmp_path, name, options, message):
    save(tmp_path / "scale.onnx", SCALE)
    with pytest.raises(weftnn.Error, match=message):
        weftnn.load(tmp_path / name, **options)


def test_a_mistyped_option_is_named():
    with pytest.raises(TypeError, match='there is no option "thread"; there are backend, threads, precision'):
        weftnn.load("scale.onnx", thread=2)


def test_results_outlive_later_runs_and_the_model(tmp_path):
    model = weftnn.load(save(tmp_path / "scale.onnx", SCALE))
    first, port = model.run({"x": X})["y"], model.inputs["x"]
    model.run({"x": -X})
    del model
    gc.collect()
    assert_array_equal(first, 2 * X)
    assert port.shape == ("batch", 3)


def test_a_run_keeps_no_reference(scale):
    x, y = X.copy(), X.copy()
    before = sys.getrefcount(x), sys.getrefcount(y)
    scale.run({"x": x}, out={"y": y})
    with pytest.raises(weftnn.Error):
        scale.run({"x": x, "other": y})
    assert (sys.getrefcount(x), sys.getrefcount(y)) == before


def test_threads_share_a_model(scale):
    inputs = [np.full((1 + 997 * index, 3), index, np.float32) for index in range(64)]
    with ThreadPoolExecutor(4) as pool:
        for x, outputs in zip(inputs, pool.map(lambda x: scale.run({"x": x}), inputs), strict=True):
            assert_array_equal(outputs["y"], 2 * x)


def test_a_forked_process_runs_and_frees_its_parents_model(tmp_path):
    script = """
import os, sys, numpy as np, weftnn
x = np.ones((1 << 20, 3), np.float32)
model = weftnn.load(sys.argv[1], threads=3)
model.run({"x": x})
if os.fork() == 0:
    assert (model.run({"x": x})["y"] == 2).all()
    model = weftnn.load(sys.argv[1], threads=3)
    assert (model.run({"x": x})["y"] == 2).all()
else:
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    subprocess.run([sys.executable, "-c", script, save(tmp_path / "scale.onnx", SCALE)], check=True, timeout=60)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda path: weftnn.load(onnx.load(path).graph), "the model is GraphProto, but must be a path, a file's"),
        (lambda path: weftnn.load(path, threads=None), "threads is NoneType, but must be an integer"),
        (lambda path: weftnn.load(path, 2), "backend is int, but must be a string"),
        (lambda path: weftnn.load(path, backend_options=["strict"]), "backend_options is list, but must be a dict"),
        (lambda path: weftnn.convert(path, path, shapes={"x": (None, 3)}), r'shape of "x" is \(None, 3\), but must'),
        (lambda path: weftnn.convert(path, path, shapes={"x": "1x3"}), "must be a list of integers"),
        (lambda path: weftnn.load(path).save(path, values={"x": X}), 'value of "x" is ndarray, but must be one number'),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(tmp_path, mistake, message):
    with pytest.raises(TypeError, match=message):
        mistake(save(tmp_path / "scale.onnx", SCALE))


def test_bytes_are_converted(tmp_path):
    weftnn.convert(save(tmp_path / "scale.onnx", SCALE).read_bytes(), tmp_path / "scale.tosa", shapes={"x": X.shape})
    assert_array_equal(weftnn.load(tmp_path / "scale.tosa").run({"x": X})["y"], 2 * X)


def test_ports_compare_by_type_and_shape(scale, tmp_path):
    assert {scale.inputs["x"]} == {scale.outputs["y"]}
    assert scale.inputs["x"] not in (identity(tmp_path, onnx.TensorProto.FLOAT, ["n", 3]).inputs["x"], None)


def test_no_module_imports_one_that_imports_it(source_dir):
    package = source_dir / "python/weftnn"
    paths = {
        ".".join(("weftnn", *path.relative_to(package).with_suffix("").parts)): path
        for path in package.rglob("*.py*")
        if path.suffix in (".py", ".pyi")
    }
    imports = {}
    for module, path in paths.items():
        statements = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)]
        names = {
            name for node in statements for alias in node.names for name in (node.module, f"{node.module}.{alias.name}")
        }
        imports[module] = names & paths.keys()
    assert "weftnn._operand" in imports["weftnn._builder"]
    graphlib.TopologicalSorter(imports).prepare()
