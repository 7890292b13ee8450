"""A model that was read from ONNX, written as ONNX."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from cli_support import output_of, refusal_of
from onnx import TensorProto
from onnx_support import SHARED, assert_agree, model_of, oracle, save, weights

import weftnn

# A branch on a value, a loop, a size that depends on data, and tensors in a graph, a subgraph and a function.
WINDING = """(float[n, 300] x, bool up, int64 steps) => (float[n, 300] y, int64[2, ?] found) {
    b = If<then_branch = t () => (float[n, 300] p) { p = Add(x, w) },
           else_branch = e () => (float[n, 300] q) { k = Constant<value = float[1] {0}>()  q = Mul(x, k) }>(up)
    y = Loop<body = l (int64 i, bool c, float[n, 300] s) => (bool d, float[n, 300] u) {
        d = Identity(c)  u = local.Shift(s) }>(steps, "", b)
    r = Relu(y)  found = NonZero(r) }
    <domain: "local", opset_import: ["": 21]>
    Shift (a) => (z) { k = Constant<value = float[1] {0}>()  z = Sub(a, k) }"""


@pytest.fixture(autouse=True)
def in_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def winding():
    model = model_of(WINDING, w=weights(300))
    for constant in (model.graph.node[0].attribute[1].g.node[0], model.functions[0].node[0]):
        constant.attribute[0].t.CopyFrom(onnx.numpy_helper.from_array(weights(1, 300)))
    return model


def save_apart(model, path):
    path.parent.mkdir(exist_ok=True)
    onnx.save(model, path, save_as_external_data=True, location=f"{path.name}.data", convert_attribute=True)
    return path


def assert_runs_as_winding(path, **fixed):
    onnx.checker.check_model(path, full_check=True)
    for up in (False, True):
        given = {"x": weights(2, 300), "up": np.array(up), "steps": np.array(3)}
        inputs = {name: array for name, array in given.items() if name not in fixed}
        for run in (weftnn.load(path).run, oracle(path)):
            assert_agree(run(inputs), oracle(winding())(given | fixed), atol=1e-6)


@pytest.mark.parametrize("path", sorted(SHARED.glob("models/*/model.onnx")), ids=lambda path: path.parent.name)
def test_a_published_model_is_unchanged(path):
    output_of("convert", path, "copy.onnx")
    assert Path("copy.onnx").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("path", sorted(SHARED.glob("models/*/model.onnx")), ids=lambda path: path.parent.name)
def test_a_published_model_at_fixed_sizes(path):
    given = dict(np.load(path.with_name("inputs.npz")))
    inputs = {name: array for name, array in given.items() if array.ndim > 0}
    shapes = {name: array.shape for name, array in inputs.items()}
    weftnn.convert(
        path, "fixed.onnx", shapes=shapes, values={name: given[name].item() for name in given - inputs.keys()}
    )
    onnx.checker.check_model("fixed.onnx")
    model = weftnn.load("fixed.onnx")
    assert {name: port.shape for name, port in model.inputs.items()} == shapes
    for run, original in [(model.run, weftnn.load(path).run), (oracle("fixed.onnx"), oracle(path))]:
        assert_agree(run(inputs), original(given), atol=1e-4, rtol=1e-4)


def test_shapes_and_values_are_fixed():
    source = save(Path("net.onnx"), winding())
    output_of("convert", source, "fixed.onnx", "--shape", "x=2x300", "--value", "steps=2")
    assert {name: port.shape for name, port in weftnn.load("fixed.onnx").inputs.items()} == {"x": (2, 300), "up": ()}
    assert_runs_as_winding("fixed.onnx", steps=np.array(2))


def test_a_value_is_listed_as_an_input_under_ir_version_3():
    model = model_of("(float[2] x, float[2] z) => (float[2] y) { y = Add(x, z) }", opset=8)
    model.ir_version = 3
    weftnn.convert(save(Path("net.onnx"), model), "fixed.onnx", values={"z": 5})
    onnx.checker.check_model("fixed.onnx", full_check=True)
    assert weftnn.load("fixed.onnx").run({"x": np.float32([1, 2])})["y"].tolist() == [6, 7]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [("--shape z=1", 'no input "z"'), ("--shape x=2x3", "does not allow [2,3]"), ("--value up=2", "cannot hold 2")],
)
def test_what_cannot_be_fixed_is_refused(arguments, cause):
    assert cause in refusal_of("convert", save(Path("net.onnx"), winding()), "fixed.onnx", *arguments.split())
    assert list(Path().iterdir()) == [Path("net.onnx")]


@pytest.mark.parametrize("target", ["net.onnx", "apart/net.onnx"])
def test_external_data_is_taken_in(target):
    source = save_apart(winding(), Path("apart/net.onnx"))
    assert source.stat().st_size < 1200
    output_of("convert", source, target)
    Path("apart/net.onnx.data").unlink()
    assert_runs_as_winding(target)


def test_large_external_data_is_gathered_onto_itself():
    """The file is one hole, but for the last row of a table of just over 1 GiB, which begins at an odd offset."""
    rows, last = (4 << 20) + 1, weights(64)
    model = model_of("(int64[N] i) => (float[N,64] y) { y = Gather(table, i) }")
    table = model.graph.initializer.add(name="table", data_type=TensorProto.FLOAT, dims=[rows, 64])
    table.data_location = TensorProto.EXTERNAL
    table.external_data.add(key="location", value="net.onnx.data")
    table.external_data.add(key="offset", value="12")
    data = Path("net.onnx.data")
    with data.open("wb") as file:
        file.seek(12 + (rows - 1) * last.nbytes)
        file.write(last.tobytes())
    assert "net.onnx.data holds other weights" in refusal_of("convert", save(Path("renamed.onnx"), model), "net.onnx")
    output_of("convert", save(Path("net.onnx"), model), "net.onnx")
    assert data.stat().st_size == 4096 + rows * last.nbytes
    ends = {"i": np.int64([0, -1])}
    np.testing.assert_array_equal(weftnn.load("net.onnx").run(ends)["y"], [0 * last, last])
    np.testing.assert_array_equal(oracle(Path("net.onnx"))(ends)["y"], [0 * last, last])
    onnx.checker.check_model("net.onnx")
    assert "it was not saved with this model" in refusal_of("run", "renamed.onnx")
    data.unlink()


def test_a_function_that_nothing_calls_may_not_nest_without_end():
    model = winding()
    inner = model.functions.add(name="Unused", domain="local").node.add()
    for _ in range(65):
        inner = inner.attribute.add(name="body").g.node.add()
    assert 'the limit "nesting" is 64' in refusal_of("convert", save(Path("net.onnx"), model), "copy.onnx")
