"""Quantised models written as integer TOSA and int8 TensorFlow Lite."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from cli_support import output_of, refusal_of
from onnx_support import SHARED, model_of, oracle, save, weights
from onnxruntime import quantization
from test_tosa_writer import PYTHON, needs_reference_model, run_on_reference_model
from tflite_cases import CASES
from tflite_support import assert_alike, run

import weftnn
from bench.networks import cached_network
from bench.tflite.peer import LiteRt

pytestmark = pytest.mark.filterwarnings("error:.*float:RuntimeWarning", "ignore:.* in the file, not :RuntimeWarning")
in_each_format = pytest.mark.parametrize("extension", [".tosa", ".tflite"])

IMAGE = "float[1,4,8,8] x"
NETWORKS = {
    "residual": model_of(
        f"""({IMAGE}) => (float[1,5] y) {{
            a = Conv<pads=[1,1,1,1]>(x, w, b)  r = Relu(a)  d = Conv<group=4, pads=[1,1,1,1]>(r, depthwise)
            s = Add(d, x)
            m = MaxPool<kernel_shape=[2,2], strides=[2,2]>(s)  f = Flatten(m)
            g = Gemm<transB=1>(f, dense)  y = Softmax(g) }}""",
        w=weights(4, 4, 3, 3), b=weights(4), depthwise=weights(4, 1, 3, 3), dense=weights(5, 64) / 16,
    ),
    "excitation": model_of(
        f"""({IMAGE}) => (float[1,6,8,8] y) {{
            a = Conv(x, w)  h = HardSwish(a)  p = GlobalAveragePool(h)  c = Conv(p, gate)  s = Sigmoid(c)
            t = HardSigmoid(c)
            u = Mul(h, s)  y = Mul(u, t) }}""",
        w=weights(6, 4, 1, 1), gate=weights(6, 6, 1, 1),
    ),
    "decoder": model_of(
        f"""({IMAGE}) => (float[1,7,8,8] y) {{
            a = Conv<strides=[2,2]>(x, w)  l = LeakyRelu(a)  u = ConvTranspose<strides=[2,2]>(l, up)
            c = Concat<axis=1>(u, x)
            y = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(c) }}""",
        w=weights(6, 4, 2, 2), up=weights(6, 3, 2, 2),
    ),
    "dense": model_of(
        "(float[2,3,8] x) => (float[2,3,4] y) { a = MatMul(x, w)  s = Add(a, b)  t = Tanh(s)  y = MatMul(t, v) }",
        w=weights(8, 16) / 2, b=weights(16), v=weights(16, 4),
    ),
}  # fmt: skip


def samples_for(path, count=8):
    random, ports = np.random.default_rng(0), weftnn.load(path, "reference").inputs
    shapes = {name: [size if isinstance(size, int) else 1 for size in port.shape] for name, port in ports.items()}
    return [{name: random.standard_normal(shape, "float32") for name, shape in shapes.items()} for _ in range(count)]


def quantised(source, folder):
    weftnn.quantize(source, folder / "int8.onnx", calibration=samples_for(source))
    return folder / "int8.onnx"


def network(name, folder):
    return quantised(save(folder / "float.onnx", NETWORKS[name]), folder)


def tensor_types(path):
    if path.suffix == ".tflite":
        return {np.dtype(each["dtype"]).name for each in LiteRt(path.read_bytes()).interpreter.get_tensor_details()}
    weftnn.convert(path, path.with_suffix(".tosa.mlir"))
    names = re.findall(r"[x<]([if]\d+)>", path.with_suffix(".tosa.mlir").read_text())
    return {name.replace("i", "int").replace("f", "float") for name in names}


def assert_near_in_integers(source, target):
    """Integer kernels round otherwise than floats do, so each layer may be a step off."""
    printed = output_of("convert", source, target, "--integer-io")
    (x_scale, x_zero), (y_scale, y_zero) = (
        map(float, each) for each in re.findall(r"scale (\S+) and the zero point (\S+)", printed)
    )
    assert "float32" not in tensor_types(target)
    model = weftnn.load(target)
    (port,) = model.inputs.values()
    x = np.clip(np.round(samples_for(source)[0]["x"] / x_scale + x_zero), -128, 127).astype(port.dtype)
    (y,) = run(model, [x])
    expected = oracle(source)({"x": np.float32((x - x_zero) * x_scale)})["y"] / y_scale + y_zero
    assert np.abs(y - expected).max() < 4
    assert np.abs(y - expected).mean() < 1
    if target.suffix == ".tflite":
        assert_alike([y], LiteRt(target.read_bytes()).run([x]), steps=1)


@in_each_format
@pytest.mark.parametrize("name", NETWORKS)
def test_qdq(name, extension, tmp_path):
    assert_near_in_integers(network(name, tmp_path), tmp_path / f"model{extension}")


@in_each_format
@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_what_onnx_runtime_quantised(form, extension, tmp_path):
    source = save(tmp_path / "float.onnx", NETWORKS["residual"])
    samples = iter(samples_for(source))
    reader = type("Reader", (quantization.CalibrationDataReader,), {"get_next": lambda _: next(samples, None)})
    quantization.quantize_static(
        source, tmp_path / "int8.onnx", reader(), quantization.QuantFormat[form], per_channel=True
    )
    assert_near_in_integers(tmp_path / "int8.onnx", tmp_path / f"model{extension}")


@pytest.mark.parametrize(
    ("first", "second"), [(".tosa", ".tflite"), (".tflite", ".tosa"), (".webnn", ".tosa"), (".json", ".tflite")]
)
@pytest.mark.parametrize("name", NETWORKS)
def test_from_the_other_formats(name, first, second, tmp_path):
    one, other = tmp_path / f"one{first}", tmp_path / f"other{second}"
    source = network(name, tmp_path)
    weftnn.convert(source, one, integer_io=first == ".tosa")
    if (name, first) == ("residual", ".tosa"):  # TOSA has no softmax, and its parts are not put together again.
        with pytest.warns(RuntimeWarning, match="had to stay float"):
            weftnn.convert(one, other)
    else:
        weftnn.convert(one, other)
    (x,) = samples_for(source)[0].values()
    inputs = [np.int8(x * 30) if first == ".tosa" else x]
    assert_alike(run(weftnn.load(other), inputs), run(weftnn.load(one), inputs), steps=4, share=4 / 128)


# TOSA has no unsigned tensors, so at a file's edge the same bytes are int8.
@pytest.mark.filterwarnings("ignore:.*float:RuntimeWarning")
@pytest.mark.parametrize(
    "name", [name for name in CASES if re.search(r"^[A-Z].*-u?int8$", name) and "SVDF" not in name]
)
def test_each_tflite_operator_as_tosa(name, tmp_path):
    content = CASES[name]()
    weftnn.convert(content, tmp_path / "model.tosa")
    peer, model = LiteRt(content), weftnn.load(tmp_path / "model.tosa")
    inputs = peer.random_inputs(np.random.default_rng(0))
    expected = peer.run(inputs)
    outputs = run(model, [x.view(port.dtype) for x, port in zip(inputs, model.inputs.values(), strict=True)])
    assert_alike([y.astype(like.dtype) for y, like in zip(outputs, expected, strict=True)], expected, steps=1)


@in_each_format
def test_nodes_that_stay_float_are_named(extension, tmp_path):
    text = (
        "(float[3,8] x) => (float[3,8] y) { a = MatMul(x, w)  [norm] n = LayerNormalization(a, g)  y = MatMul(n, w) }"
    )
    source = quantised(save(tmp_path / "float.onnx", model_of(text, w=weights(8, 8), g=weights(8))), tmp_path)
    with pytest.warns(RuntimeWarning, match='float.*"norm"'):
        weftnn.convert(source, tmp_path / f"model{extension}")


def test_integer_ports_need_a_quantised_model_and_an_integer_format(tmp_path):
    source = network("dense", tmp_path)
    assert "weft quantize" in refusal_of("convert", tmp_path / "float.onnx", tmp_path / "model.tosa", "--integer-io")
    assert ".tflite" in refusal_of("convert", source, tmp_path / "model.onnx", "--integer-io")


def test_a_computed_scale_keeps_the_convolution_in_integers(tmp_path):
    source = save(
        tmp_path / "float.onnx",
        model_of(f"({IMAGE}) => (float[1,6,6,6] y) {{ y = Conv(x, w) }}", w=weights(6, 4, 3, 3)),
    )
    weftnn.quantize(source, tmp_path / "int8.onnx", dynamic=True)
    output_of("convert", tmp_path / "int8.onnx", tmp_path / "model.tosa")
    assert "int8 gemm" in output_of("inspect", tmp_path / "model.tosa", "--plan")
    inputs = samples_for(source)[0]
    expected = oracle(tmp_path / "int8.onnx")(inputs)
    assert_alike(run(weftnn.load(tmp_path / "model.tosa"), inputs.values()), expected.values(), share=2e-3)


def published(name, build_dir):
    if name == "mnist":
        if not SHARED.exists():
            pytest.skip("needs the shared models")
        return SHARED / "models/mnist/model.onnx"
    return cached_network(name, build_dir / "networks")[0]


@needs_reference_model
@in_each_format
@pytest.mark.parametrize("name", ["mnist", "resnet_18", "mobilenet_v2", *NETWORKS])
def test_all_of_a_network_goes_onto_the_npu(name, extension, tmp_path, build_dir):
    source = network(name, tmp_path) if name in NETWORKS else quantised(published(name, build_dir), tmp_path)
    path = tmp_path / f"model{extension}"
    weftnn.convert(source, path, integer_io=True)
    command = [Path(PYTHON).with_name("vela"), path, "--accelerator-config", "ethos-u85-256", "--output-dir", tmp_path]
    assert "CPU operators = 0 " in subprocess.run(command, capture_output=True, text=True, check=True).stdout
    model = weftnn.load(path)
    inputs = [np.random.default_rng(0).integers(-128, 128, port.shape, "int8") for port in model.inputs.values()]
    outputs = run(model, inputs)
    if extension == ".tosa":
        assert_alike(outputs, run_on_reference_model([(path, inputs, outputs)])[0])
    else:
        assert_alike(outputs, LiteRt(path.read_bytes()).run(inputs), steps=int(name == "residual"))  # Its softmax.
