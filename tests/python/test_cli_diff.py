"""`weft diff` on a sound engine. tools/diff_test.cc plants the faults."""

import re
from pathlib import Path

import numpy as np
import pytest
from cli_support import output_of, weft
from onnx_support import SHARED, model_of, save, weights


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def diff(*arguments):
    result = weft("diff", *arguments, "--threads", "1")
    assert re.fullmatch("(weft: note: .*\n)?", result.stderr)
    rows = dict(re.findall(r"^(.{13}) (.*)", result.stdout, re.M))
    return result.returncode, {key.strip(): value for key, value in rows.items()}


@pytest.mark.skipif(not (SHARED / "models").is_dir(), reason="needs ../shared/models")
@pytest.mark.parametrize("name", ["gtcrn", "mnist", "silero_vad", "swift_f0", "yunet"])
def test_published_models_agree_throughout(name):
    status, rows = diff(SHARED / "models" / name / "model.onnx", "--inputs", SHARED / "models" / name / "inputs.npz")
    assert (status, rows["verdict"]) == (0, "the outputs agree")
    assert " agrees to " in rows["inside"]


def test_equal_nans_and_infinities_agree():
    save(Path("log.onnx"), model_of("(float[3] x) => (float[3] y, float[3] x) { y = Log(x) }"))
    np.save("x.npy", np.float32([-1, 0, np.inf]))
    status, rows = diff("log.onnx", "-i", "x=x.npy")
    assert (status, rows["inside"]) == (0, "every tensor is the same")


@pytest.fixture
def cancelling():
    """In float32, unlike in the reference's doubles, the small terms of this sum are lost."""
    x = np.ones((1, 64), np.float32)
    x[0, :16], x[0, -16:] = 2.0**40, -(2.0**40)
    np.save("x.npy", x)

    def write(outputs, rest):
        text = f"(float[1,64] x) => ({outputs}) {{ same = Identity(x)  sum = MatMul(same, w)  {rest} }}"
        return save(Path("sum.onnx"), model_of(text, w=np.ones((64, 32), np.float32), half=16.0)), "-i", "x=x.npy"

    return write


def test_the_first_node_to_depart_is_named(cancelling):
    status, rows = diff(*cancelling("float[1,32] y", "a = Neg(sum)  y = Exp(a)"))
    assert (status, rows["first node"], rows["before it"]) == (1, 'MatMul "sum"', "all is the same")
    assert (
        rows["tensor"] == '"sum" float32[1,32] departs by 1 in 32 of 32 elements; at [0,0] cpu gives 0 and reference 32'
    )
    assert rows["rewrite"].startswith("none is to blame")
    assert diff(*cancelling("float[1,32] y", "y = Neg(sum)"), "--tolerance", "1")[0] == 0


def test_a_departure_that_the_outputs_hide_is_named_and_passes(cancelling):
    status, rows = diff(*cancelling("bool[1,32] y", "y = IsNaN(sum)"))
    assert (status, rows["first node"], rows["verdict"]) == (0, 'MatMul "sum"', "the outputs agree")


def test_backends_that_take_different_branches(cancelling):
    branch = """top = ReduceMax<keepdims=0>(sum)  c = Greater(top, half)
        y = If(c) <then_branch = g1() => (float[] a) { n = Neg(x)  m = Abs(n)  a = Relu(m) },
                   else_branch = g2() => (float[] b) { b = Neg(sum) }>"""
    status, rows = diff(*cancelling("float[] y", branch))
    assert (status, rows["first node"]) == (1, 'MatMul "sum"')
    assert rows["output"] == '"y" is float32[1,32] on cpu and float32[1,64] on reference'


def test_an_error_is_not_hidden_by_large_values_elsewhere():
    x = np.ones((32, 64), np.float32)
    x[3, :16], x[3, -16:], x[20:] = 2.0**30, -(2.0**30), -(2.0**30)
    np.save("x.npy", x)
    model = model_of("(float[32,64] x) => (float[] y) { y = MatMul(x, w) }", w=np.ones((64, 32), np.float32))
    status, rows = diff(save(Path("sum.onnx"), model), "-i", "x=x.npy")
    assert (status, rows["first node"]) == (1, 'MatMul "y"')
    assert rows["output"].endswith("departs locally by 1 in 32 of 1024 elements; at [3,0] cpu gives 0 and reference 32")


def test_the_tolerance_follows_the_narrowest_float():
    save(Path("half.onnx"), model_of("(float[8] x) => (float[8] y) { h = Cast<to=10>(x)  y = Cast<to=1>(h) }"))
    assert diff("half.onnx")[1]["tolerance"].startswith("0.02 ")


def test_random_nodes_draw_alike_on_both_backends():
    save(Path("noise.onnx"), model_of("(float[64] x) => (float[64] y) { r = RandomNormalLike(x)  y = Add(x, r) }"))
    assert diff("noise.onnx")[1]["verdict"] == "the outputs agree"


@pytest.fixture
def network():
    text = """(float[1,4,8,8] x) => (float[1,8,8,8] y) {
        sums = Conv<pads=[1,1,1,1]>(x, w)  normal = BatchNormalization(sums, scale, shift, shift, scale)
        hidden = Relu(normal)  more = Conv(hidden, v)  y = Add(more, hidden) }"""
    parameters = {"w": weights(8, 4, 3, 3), "v": weights(8, 8, 1, 1), "scale": weights(8) + 5, "shift": weights(8)}
    np.savez("samples.npz", x=weights(32, 4, 8, 8))
    save(Path("other.onnx"), model_of(text, **parameters | {"v": -parameters["v"]}))
    return save(Path("float.onnx"), model_of(text, **parameters))


@pytest.mark.parametrize("extension", ["onnx", "tflite"])
def test_a_model_agrees_with_its_quantised_form(network, extension):
    output_of("quantize", network, "int8.onnx", "--calibration", "samples.npz")
    output_of("convert", "int8.onnx", "int8.tflite", "--integer-io")
    status, rows = diff(network, f"int8.{extension}")
    assert (status, rows["models"]) == (0, f"int8.{extension} against float.onnx")
    assert "first node" not in rows
    assert 0.1 < float(re.search(r"([\d.]+)% in norm", rows["output"])[1]) < 5
    assert diff(network, f"int8.{extension}", "--tolerance", "0.001")[0] == 1


def test_the_layer_that_a_quantised_model_has_wrong_is_named(network):
    output_of("quantize", "other.onnx", "int8.onnx", "--calibration", "samples.npz")
    status, rows = diff(network, "int8.onnx")
    assert status == 1
    assert rows["first node"].startswith('Conv "more')


def test_what_follows_a_step_that_rounds_the_other_way_has_a_wider_tolerance():
    # float32 loses the two small terms, which decide how each sum of a half is rounded.
    x = np.float32([[1, 2**-19, 2**-19, 2**-19]])
    w = np.ones((4, 32), np.float32)
    w[0] = np.arange(32) * 2 + 64.5
    np.save("x.npy", x)
    text = """(float[1,4] x) => (float[1,32] y) {
        sums = MatMul(x, w)  steps = QuantizeLinear(sums, one)  real = DequantizeLinear(steps, one)  y = Sqrt(real) }"""
    arguments = save(Path("halves.onnx"), model_of(text, w=w, one=1.0)), "-i", "x=x.npy", "--precision", "strict"
    status, rows = diff(*arguments)
    assert (status, rows["one step"]) == (0, '"steps" rounds the other way, so from there on the tolerance is 0.1')
    assert diff(*arguments, "--tolerance", "0.001")[1]["first node"] == 'QuantizeLinear "steps"'


def test_integers_with_no_scale_are_compared_only_with_integers(network):
    output_of("quantize", network, "int8.onnx", "--calibration", "samples.npz")
    for extension in "tosa", "tflite":
        output_of("convert", "int8.onnx", f"int8.{extension}", "--integer-io")
    assert diff("int8.tflite", "int8.tosa")[0] == 0
    assert (
        '"x" is float32 in one model and int8 in the other, which stores no'
        in weft("diff", network, "int8.tosa").stderr
    )


def test_made_up_inputs_are_suspected_when_a_calibrated_model_departs(network):
    np.savez("samples.npz", x=abs(weights(32, 4, 8, 8)))
    output_of("quantize", network, "int8.onnx", "--calibration", "samples.npz")
    assert "clips inputs" in diff(network, "int8.onnx")[1]["caution"]


def test_a_quantised_model_must_still_give_the_same_index():
    text = "(float[1,1000] x) => (int64[1,1] y) { %s  y = ArgMax<axis=1>(r) }"
    save(Path("float.onnx"), model_of(text % "r = Relu(x)"))
    save(Path("int8.onnx"), model_of(text % "q = QuantizeLinear(x, one)  r = DequantizeLinear(q, one)", one=1.0))
    x = np.zeros((1, 1000), np.float32)
    x[0, [900, 950]] = 5.1, 5.2
    np.save("x.npy", x)
    status, rows = diff("float.onnx", "int8.onnx", "-i", "x=x.npy")
    assert (status, rows["verdict"]) == (1, "the outputs depart")
    assert "int8.onnx gives 900 and float.onnx 950" in rows["output"]
