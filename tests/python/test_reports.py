"""weftnn.inspect, profile and diff, and what `load` takes beside files."""

import json
import pickle
from pathlib import Path

import numpy as np
import onnx
import pytest
from cli_support import output_of
from onnx_support import model_of, save, weights

import weftnn

LAYERS = """(float[batch,n,32] x, float[batch,n,1] mask) => (float[batch,n,8] y) {
    sums = MatMul(x, w)  hidden = Relu(sums)  kept = Mul(hidden, mask)  y = MatMul(kept, v) }"""


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return save(Path("net.onnx"), model_of(LAYERS, w=weights(32, 64), v=weights(64, 8)))


def test_inspect_gives_what_the_command_does(path):
    report = weftnn.inspect(path, shapes={"n": 5}, threads=1)
    options = path, "--shape", "n=5", "--threads", "1"
    assert report == json.loads(output_of("inspect", *options, "--json"))
    assert f"{report}\n" == output_of("inspect", *options)
    assert report["flops"] == 2 * 5 * (32 * 64 + 64 * 8)
    assert str(pickle.loads(pickle.dumps(report))) == str(report)


@pytest.mark.parametrize("extension", ["onnx", "tflite", "tosa", "webnn"])
def test_a_loaded_model_is_summarised_as_its_file_is(path, extension):
    weftnn.convert(path, file := f"fixed.{extension}", shapes={"x": (1, 5, 32)})
    expected = output_of("inspect", file, "--threads", "1").splitlines()
    for model in weftnn.load(file, threads=1), weftnn.load(file, threads=2):
        assert str(weftnn.inspect(model, threads=1)).splitlines() == [row for row in expected if "side file" not in row]


def test_a_model_that_cannot_run_is_still_described(path):
    save(path, model_of("(float[2] x) => (float[2] y) { y = local.Own(x) }"))
    report = weftnn.inspect(path)
    assert (report["flops"], list(report["inputs"])) == (None, ["x"])
    assert "Own" in report["unknown_because"]


def test_the_page_is_written_but_not_over_the_model(path):
    weftnn.inspect(path, html="net.html")
    assert '"name":"hidden"' in Path("net.html").read_text()
    for model in path, weftnn.load(path):
        with pytest.raises(weftnn.Error, match="the page would overwrite the model"):
            weftnn.inspect(model, html=path)


def test_a_notebook_shows_names_as_text():
    builder = weftnn.GraphBuilder()
    x = builder.input("<b>x", "float32", ["n"])
    # No file could hold this graph, whose size is computed.
    page = builder.build({"y": -builder.expand(1.0, builder.concat([x, x], 0).shape)})._repr_html_()
    assert "&lt;b&gt;x&quot; float32[n]" in page
    assert "1 x neg" in page


def test_a_profile_names_a_fused_step_after_its_matmul(path):
    report = weftnn.profile(weftnn.load(path, threads=1), shapes={"n": 64}, values={"mask": 1})
    assert (report["threads"], report["inputs"]["mask"]["shape"]) == (1, [1, 64, 1])
    fused = next(step for step in report["steps"] if step["gflops"])
    assert fused["node"] == "sums" != fused["label"]
    assert str(report).index("slowest nodes") < str(report).index("roofline")


def test_a_profile_suggests_sizes_that_work(path):
    with pytest.raises(weftnn.Error, match=r'give its sizes, as in shapes=\{"n": 128\}$'):
        weftnn.profile(path)


def test_diff_finds_where_two_models_part(path):
    assert weftnn.diff(path)["agrees"]
    other = onnx.load(path)
    other.graph.initializer[1].CopyFrom(onnx.numpy_helper.from_array(weights(64, 8) * 1.5, "v"))
    report = weftnn.diff(path, other, inputs={"x": weights(1, 3, 32)})
    assert (report["agrees"], report["first_node"]) == (False, {"type": "MatMul", "name": "y"})
    assert report["outputs"]["y"]["error_in_norm"] == pytest.approx(0.5)
    assert weftnn.diff(path, other, tolerance=0.6)["agrees"]


@pytest.mark.parametrize(
    ("mistake", "kind", "message"),
    [
        (lambda path: weftnn.inspect(path, shapes={"m": 1}), weftnn.Error, '"mask", with the dimensions "batch", "n"'),
        (lambda path: weftnn.inspect(path, shapes={"n": (1, 2)}), weftnn.Error, '"n" is a dimension, so it takes one'),
        (lambda path: weftnn.inspect(path, shapes={"n": 2, "x": (1, 3, 32)}), weftnn.Error, 'but "n" is given as 2'),
        (
            lambda path: weftnn.diff(path, shapes={"n": 2}, inputs={"x": weights(1, 3, 32), "mask": weights(1, 3, 1)}),
            weftnn.Error,
            "given as 2",
        ),
        (lambda path: weftnn.inspect(weftnn.load(path), limits={}), weftnn.Error, "has its limits already"),
        (lambda path: weftnn.inspect(path, inputs=[1]), TypeError, "inputs is list, but must be a dict"),
        (lambda path: weftnn.diff(path, tolerance=-1), weftnn.Error, "tolerance is -1"),
        (lambda path: weftnn.diff(weftnn.load(path).select(["y"])), weftnn.Error, "a selection cannot be examined"),
        (lambda _: weftnn.load(None), TypeError, "with dynamo=False, torch.onnx.export returns nothing"),
        (lambda _: weftnn.load("Xenova/MiniLM-v2.1"), weftnn.Error, "such as hf://Xenova/MiniLM-v2.1/onnx/model.onnx"),
        (lambda path: weftnn.load(path.rename("net.PTH")), weftnn.Error, "write it with torch.onnx.export"),
        (lambda path: weftnn.load(path.rename("a.safetensors")), weftnn.Error, "has weights but no graph"),
    ],
)
def test_a_mistake_says_what_to_do(path, mistake, kind, message):
    with pytest.raises(kind, match=message):
        mistake(path)


def test_a_model_proto_is_loaded_and_pickled(path):
    inputs = {"x": weights(2, 3, 32), "mask": weights(2, 3, 1)}
    model = pickle.loads(pickle.dumps(weftnn.load(onnx.load(path))))
    np.testing.assert_array_equal(model.run(inputs)["y"], weftnn.load(path).run(inputs)["y"])


def test_two_models_ports_are_paired_by_name_before_position():
    first = model_of(
        "(float[4] a, float[4] b, float[4] c) => (float[4] y, float[4] z) { z = Sub(a, b)  y = Mul(z, c) }"
    )
    second = model_of("(float[4] b, float[4] a, float[4] d) => (float[4] y) { z = Sub(a, b)  y = Mul(z, d) }")
    report = weftnn.diff(first, second)
    assert report["agrees"]
    assert 'not compared  "z", which only the first gives' in str(report)
    assert 'made-up values for "a"' in str(report)


def test_a_thread_count_overrides_a_models_pool(path):
    model = weftnn.load(path, thread_pool=weftnn.ThreadPool(2))
    assert weftnn.profile(model, shapes={"n": 1}, threads=1)["threads"] == 1
