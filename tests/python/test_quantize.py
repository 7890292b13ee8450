"""`weft quantize` and `weftnn.quantize`, on small models."""

import os
import pty
import re
import shlex
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from cli_support import output_of, refusal_of, weft
from onnx_support import model_of, save

import weftnn

MODES = [{"dynamic": True}, {"weights": "int8"}, {"weights": "int4"}]


def normal(*shape, spread=1.0, seed=0):
    return np.random.default_rng([seed, *shape]).normal(0, spread, shape).astype(np.float32)


def named(model):
    for node in model.graph.node:
        node.name = node.output[0]
    return model


def convnet():
    """With a batch normalisation, squeeze-and-excitation and a residual sum."""
    text = """(float[n,3,8,8] x) => (float[n,10] y) {
        centred = Sub(x, half)  stem = Conv<pads=[1,1,1,1]>(centred, w1)  normed = BatchNormalization(stem, g, b, b, g)
        r = Relu(normed)  pooled = MaxPool<kernel_shape=[2,2], strides=[2,2]>(r)
        depthwise = Conv<pads=[1,1,1,1], group=16>(pooled, w2, b)  h = HardSwish(depthwise)
        squeezed = GlobalAveragePool(h)  excited = Conv(squeezed, w3, b)  gate = Sigmoid(excited)  gated = Mul(h, gate)
        sum = Add(gated, pooled)  both = Concat<axis=1>(sum, h)  third = Div(both, three)  flat = Flatten(third)
        dense = MatMul(flat, w4)  y = Add(dense, c) }"""
    weights = {"w1": (16, 3, 3, 3), "w2": (16, 1, 3, 3), "w3": (16, 16, 1, 1), "w4": (512, 10), "b": (16,), "c": (10,)}
    constants = {name: normal(*shape, spread=0.2) for name, shape in weights.items()}
    return named(model_of(text, half=0.5, three=3.0, g=1 + normal(16) ** 2, **constants))


def mlp(**changes):
    text = """(float[n,64] x) => (float[n,16] y) {
        first = MatMul(x, w)  sums = Add(first, b)  hidden = Relu(sums)  y = Gemm<transB=1>(hidden, v, c) }"""
    constants = {"w": normal(64, 128), "b": normal(128), "v": normal(16, 128), "c": normal(16)}
    return named(model_of(text, **constants | changes))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(Path("mlp.onnx"), mlp())
    np.savez("samples.npz", x=normal(100, 64))


def operators(path="out.onnx"):
    return Counter(node.op_type for node in onnx.load(path).graph.node)


def error_of(source, inputs, path="out.onnx"):
    """The greater of the errors on weft and on ONNX Runtime."""
    onnx.checker.check_model(path, full_check=True)
    expected = weftnn.load(source).run(inputs)["y"]
    onnxruntime.InferenceSession(path)
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")  # Or its sums saturate without VNNI.
    results = weftnn.load(path).run(inputs)["y"], onnxruntime.InferenceSession(path, options).run(["y"], inputs)[0]
    return max(np.linalg.norm(result - expected) / np.linalg.norm(expected) for result in results)


def test_every_operator_of_a_convnet_is_between_dequantize_and_quantize():
    source = save(Path("convnet.onnx"), convnet())
    report = weftnn.quantize(source, "out.onnx", calibration={"x": normal(64, 3, 8, 8)})
    assert [layer.name for layer in report.layers] == ["stem", "depthwise", "excited", "dense"]
    assert 0.002 < error_of(source, {"x": normal(50, 3, 8, 8)}) < 0.04
    assert report.outputs == {"y": pytest.approx(error_of(source, {"x": normal(64, 3, 8, 8)[::2].copy()}), rel=0.05)}

    graph = onnx.load("out.onnx").graph
    makers = {name: node.op_type for node in graph.node for name in node.output}
    assert "BatchNormalization" not in makers.values()
    for node in graph.node:
        if not node.op_type.endswith(("QuantizeLinear", "DequantizeLinear")):
            readers = {other.op_type for other in graph.node if node.output[0] in other.input}
            assert makers[node.input[0]] == ("Conv" if node.op_type == "Relu" else "DequantizeLinear"), node.name
            assert readers == {"QuantizeLinear"} or (node.op_type, readers) == ("Conv", {"Relu"}), node.name


@pytest.mark.parametrize(("mode", "bound"), list(zip(MODES, [0.03, 0.02, 0.2], strict=True)))
@pytest.mark.parametrize(("model", "shape"), [(mlp, (5, 64)), (convnet, (5, 3, 8, 8))])
def test_without_samples(model, shape, mode, bound):
    source = save(Path("model.onnx"), model())
    report = weftnn.quantize(source, "out.onnx", **mode)
    assert bound / 20 < error_of(source, {"x": normal(*shape)}) < bound
    assert all(0 < layer.error < bound for layer in report.layers)
    assert not report.outputs


@pytest.mark.parametrize(
    ("option", "kernel", "size"),
    [
        ("--calibration samples.npz", "int8", 0.4),
        ("--dynamic", "int8", 0.35),
        ("--weights int8", "weights", 0.35),
        ("--weights int4", "weights", 0.22),
    ],
)
def test_the_file_shrinks_and_runs_on_quantised_kernels(option, kernel, size):
    output_of("quantize", "mlp.onnx", "out.onnx", *option.split())
    assert Path("out.onnx").stat().st_size < size * Path("mlp.onnx").stat().st_size
    steps = [
        line for line in output_of("inspect", "out.onnx", "--shape", "x=4x64", "--plan").splitlines() if " K=" in line
    ]
    assert [kernel in step.split(" -> ")[0] for step in steps] == [True, True], steps


def test_a_dynamic_row_does_not_depend_on_its_neighbours():
    weftnn.quantize("mlp.onnx", "out.onnx", dynamic=True)
    row = normal(1, 64)
    batch = np.concatenate([row, 1000 * normal(2, 64), np.zeros_like(row)])
    model = weftnn.load("out.onnx")
    np.testing.assert_allclose(model.run({"x": batch})["y"][:1], model.run({"x": row})["y"], rtol=1e-5, atol=1e-4)
    assert error_of("mlp.onnx", {"x": batch}) < 0.03


def test_no_pair_of_dynamic_weights_can_saturate_16_bits():
    weftnn.quantize("mlp.onnx", "out.onnx", dynamic=True)
    weights = [each for each in onnx.load("out.onnx").graph.initializer if len(each.dims) == 2]
    matrices = [onnx.numpy_helper.to_array(each).astype(int) for each in weights]
    assert sorted(each.shape for each in matrices) == [(64, 128), (128, 16)]
    assert all(120 < np.abs(each[::2] + each[1::2]).max() <= 128 for each in matrices)


@pytest.mark.parametrize(("asked", "sizes"), [(16, [16, 16]), (24, [32, 32]), (64, [64]), (1000, [])])
def test_a_block_divides_its_axis(asked, sizes):
    weftnn.quantize("mlp.onnx", "out.onnx", weights="int4", block_size=asked)
    graph = onnx.load("out.onnx").graph
    assert [each.i for node in graph.node for each in node.attribute if each.name == "block_size"] == sizes
    assert sum(tensor.data_type == onnx.TensorProto.INT4 for tensor in graph.initializer) == 4
    assert error_of("mlp.onnx", {"x": normal(5, 64)}) < 0.2


@pytest.mark.parametrize("mode", ["static", *MODES])
def test_attention_keeps_its_mask_and_its_dynamic_sizes(mode):
    text = """(int64[n,t] ids, float[n,1,t] mask) => (float[n,t,32] y) {
        x = Gather(table, ids)  q = MatMul(x, w)  k = Transpose<perm=[0,2,1]>(x)  scores = MatMul(q, k)
        masked = Add(scores, mask)  weights = Softmax(masked)  mixed = MatMul(weights, x)
        y = LayerNormalization(mixed, g) }"""
    source = save(
        Path("model.onnx"), model_of(text, table=normal(1000, 32), w=normal(32, 32, spread=0.02), g=normal(32))
    )

    def sample(length):
        ids = np.random.default_rng(length).integers(0, 1000, (2, length))
        return {"ids": ids, "mask": np.tile(np.float32(np.arange(length) > 3) * np.float32(-1e9), (2, 1, 1))}

    options = {"calibration": (sample(length) for length in range(5, 20))} if mode == "static" else mode
    report = weftnn.quantize(source, "out.onnx", **options)
    assert report.layers[0].type == "gather"
    assert 0 < error_of(source, sample(23)) < 0.06


def test_the_worst_layer_is_found_and_left_in_float():
    # One hidden unit is far larger than the rest, and the second layer ignores it.
    bias, weights = normal(128), normal(16, 128)
    bias[0], weights[:, 0] = 3000, 0
    source = save(Path("model.onnx"), mlp(b=bias, v=weights))
    whole = weftnn.quantize(source, "out.onnx", calibration="samples.npz")
    assert whole.layers[0].error < 0.01 < 0.1 < whole.layers[1].error
    for choice in (1, ["y"]):
        report = weftnn.quantize(source, "out.onnx", calibration="samples.npz", float_layers=choice)
        assert [layer.is_float for layer in report.layers] == [False, True]
        assert report.outputs["y"] < 0.03 < 0.1 < whole.outputs["y"]
        assert error_of(source, {"x": normal(9, 64)}) < 0.03
    assert 'y", left in float' in output_of("quantize", "mlp.onnx", "out.onnx", "--dynamic", "--float-layer", "y")
    assert operators()["MatMulInteger"] == 1


def test_a_convolution_in_float_reads_what_was_never_rounded():
    source = save(Path("convnet.onnx"), convnet())
    weftnn.quantize(source, "out.onnx", calibration={"x": normal(64, 3, 8, 8)}, float_layers=["excited", "dense"])
    nodes = onnx.load("out.onnx").graph.node
    makers = {name: node.op_type for node in nodes for name in node.output}
    assert [makers[node.input[0]] == "DequantizeLinear" for node in nodes if node.op_type == "Conv"] == [
        True,
        True,
        False,
    ]
    assert error_of(source, {"x": normal(50, 3, 8, 8)}) < 0.03


def test_a_rare_outlier_is_clipped_but_not_in_an_output():
    source = save(
        Path("model.onnx"),
        model_of("(float[n,t,64] x) => (float[n,t,64] y) { y = MatMul(x, w) }", w=np.eye(64, dtype="f")),
    )
    x = normal(4, 8192, 64)
    x[0, 0, 0] = 100
    weftnn.quantize(source, "out.onnx", calibration={"x": x})
    graph = onnx.load("out.onnx").graph
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    first, *_, last = (255 * constants[node.input[1]] for node in graph.node if node.op_type == "QuantizeLinear")
    assert first < 50
    assert last == pytest.approx(100 - x.min(), rel=1e-4)


def test_biases_take_back_what_rounding_shifts():
    # The small weights all round to 0, and the inputs are far from centred.
    weights = np.full((4, 64, 1, 1), 0.003, np.float32)
    weights[:, 0] = 1
    text = "(float[n,64,8,8] x) => (float[n,4,8,8] y) { y = Conv(x, w) }"
    source = save(Path("model.onnx"), model_of(text, w=weights))
    report = weftnn.quantize(source, "out.onnx", calibration={"x": 5 + normal(16, 64, 8, 8)})
    assert error_of(source, {"x": 5 + normal(2, 64, 8, 8)}) < 0.02 < 0.1 < report.layers[0].error


def test_pooling_and_movement_from_int8_to_float_load_in_onnxruntime():
    text = """(float[n,3,8,8] x) => (float[n,256] y) {
        sums = Conv(x, w)  means = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(sums)  more = Conv(means, v)
        turned = Transpose<perm=[0,2,3,1]>(more)  flat = Flatten(turned)  y = Erf(flat) }"""
    source = save(Path("model.onnx"), model_of(text, w=normal(4, 3, 1, 1, spread=0.3), v=normal(4, 4, 1, 1)))
    weftnn.quantize(source, "out.onnx", calibration={"x": normal(16, 3, 8, 8)})
    assert error_of(source, {"x": normal(2, 3, 8, 8)}) < 0.03


def test_layers_still_share_their_weights():
    text = "(float[n,256] x) => (float[n,256] y) { h = MatMul(x, w)  y = MatMul(h, w) }"
    source = save(Path("model.onnx"), model_of(text, w=normal(256, 256)))
    for mode in [{"calibration": {"x": normal(4, 256)}}, *MODES]:
        weftnn.quantize(source, "out.onnx", **mode)
        assert Path("out.onnx").stat().st_size < 1.5 * 256 * 256


def test_scores_survive_beside_boxes():
    text = """(float[n,3,8,8] x) => (float[n,8,8,8] y) {
        sums = Conv(x, w)  boxes = Mul(sums, pixels)  scores = Sigmoid(sums)  y = Concat<axis=1>(boxes, scores) }"""
    source = save(Path("model.onnx"), model_of(text, w=normal(4, 3, 1, 1), pixels=100.0))
    inputs = {"x": normal(16, 3, 8, 8)}
    weftnn.quantize(source, "out.onnx", calibration=inputs)
    scores, expected = (weftnn.load(path).run(inputs)["y"][:, 4:] for path in ("out.onnx", source))
    np.testing.assert_allclose(scores, expected, atol=0.1)


def test_dead_channels_keep_their_biases():
    weights = normal(16, 128)
    weights[0], weights[1] = 0, 1e-30
    source = save(Path("model.onnx"), mlp(v=weights, c=np.full(16, 300, np.float32)))
    weftnn.quantize(source, "out.onnx", calibration="samples.npz")
    np.testing.assert_allclose(weftnn.load("out.onnx").run({"x": normal(1, 64)})["y"][0, :2], 300, atol=3)


@pytest.mark.parametrize("extension", ["tflite", "tosa", "webnn"])
def test_any_format_is_read(extension):
    source = save(Path("convnet.onnx"), convnet())
    weftnn.convert(source, f"convnet.{extension}", shapes={"x": (2, 3, 8, 8)})
    weftnn.quantize(f"convnet.{extension}", "out.onnx", calibration={"x": normal(64, 3, 8, 8)})
    assert 0.002 < error_of(source, {"x": normal(2, 3, 8, 8)}) < 0.05


def test_each_way_of_giving_samples_gives_one_file():
    x = normal(12, 64)

    def refilled():
        row = np.empty((4, 64), np.float32)
        for row[:] in x.reshape(3, 4, 64):
            yield {"x": row}

    written = set()
    for samples in ({"x": x}, {"x": x.reshape(3, 4, 64)}, [{"x": x[:8]}, {"x": x[8:]}], refilled()):
        weftnn.quantize("mlp.onnx", "out.onnx", calibration=samples, shapes={"x": (4, 64)})
        written.add(Path("out.onnx").read_bytes())
    np.savez("samples.npz", x=x)
    output_of("quantize", "mlp.onnx", "out.onnx", "--calibration", "samples.npz", "--shape", "x=4x64")
    assert written == {Path("out.onnx").read_bytes()}


def test_an_input_with_a_value_needs_no_samples():
    text = "(float[n,64] x, float gain) => (float[n,8] y) { h = MatMul(x, w)  y = Mul(h, gain) }"
    save(Path("model.onnx"), model_of(text, w=normal(64, 8)))
    command = ("quantize", "model.onnx", "out.onnx", "--calibration", "samples.npz")
    assert refusal_of(*command) == 'samples.npz: input "gain" (float32[]) is missing'
    output_of(*command, "--value", "gain=2")
    np.testing.assert_allclose(
        weftnn.load("out.onnx").run({"x": normal(2, 64)})["y"], 2 * normal(2, 64) @ normal(64, 8), atol=1
    )
    np.savez("samples.npz", x=normal(3, 64), gain=normal(2))
    assert refusal_of(*command).endswith('inputs "x" and "gain" have different numbers of samples: 3 and 2')


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"X": normal(2, 64)}, '"X" is not among the inputs, which are "x"'),
        ({"x": normal(2, 63)}, 'input "x" is float32[2,63], but the model expects samples of float32[n,64]'),
        ({"x": normal(64)}, "expects samples of"),
        ({"x": normal(2, 2, 2, 64)}, "expects samples of"),
        ({"x": np.zeros((2, 64))}, 'input "x" is float64[2,64], but the model expects float32[n,64]'),
        ({"x": normal(0, 64)}, 'input "x" is empty'),
        ({"x": np.where(np.arange(64) == 5, np.nan, normal(2, 64))}, 'input "x" has NaN at element 5'),
        ({"x": normal(2, 64) * np.float32(np.inf)}, "an infinity"),
        ({"x": np.full((2, 64), 3e38, np.float32)}, "gives NaN or an infinity on the calibration samples"),
    ],
)
def test_bad_samples_are_refused_before_anything_is_written(arrays, cause):
    np.savez("bad.npz", **arrays)
    assert cause in refusal_of("quantize", "mlp.onnx", "out.onnx", "--calibration", "bad.npz")
    for samples in ("bad.npz", [{"x": normal(1, 64)}, arrays]):
        with pytest.raises(weftnn.Error, match=re.escape(cause)):
            weftnn.quantize("mlp.onnx", "out.onnx", calibration=samples)
    assert sorted(path.name for path in Path().iterdir()) == ["bad.npz", "mlp.onnx", "samples.npz"]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("mlp.onnx out.onnx", 2, "one of --calibration, --dynamic and --weights"),
        ("mlp.onnx out.onnx --dynamic --weights int4", 2, "one of"),
        ("mlp.onnx out.onnx --weights int3", 2, "int4 or int8"),
        ("mlp.onnx out.onnx --dynamic --block-size 8", 2, "--weights"),
        ("mlp.onnx out.onnx --dynamic --worst-in-float -1", 2, "--worst-in-float"),
        ("mlp.onnx out.onnx --dynamic --float-layer z", 1, 'no layer "z"'),
        ("mlp.onnx out.tosa --dynamic", 1, "written as .onnx"),
        ("mlp.onnx ./mlp.onnx --dynamic", 1, "would overwrite the model"),
        ("int8.onnx out.onnx --dynamic", 1, "quantised already"),
        ("relu.onnx out.onnx --dynamic", 1, "nothing to quantise"),
        ("nan.onnx out.onnx --weights int4", 1, 'matmul "first": its weights have NaN'),
    ],
)
def test_refusals(arguments, status, cause):
    weftnn.quantize("mlp.onnx", "int8.onnx", dynamic=True)
    save(Path("relu.onnx"), model_of("(float[3] x) => (float[3] y) { y = Relu(x) }"))
    save(Path("nan.onnx"), mlp(w=normal(64, 128) * np.float32(np.nan)))
    assert cause in refusal_of("quantize", *arguments.split(), status=status)
    assert not list(Path().glob("out.*"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "expected one of"),
        ({"weights": "int3"}, "int3"),
        ({"weights": "int4", "block_size": 0}, "block_size"),
        ({"dynamic": True, "float_layers": -1}, "negative"),
        ({"calibration": []}, "has no samples"),
        ({"calibration": "mlp.onnx"}, "cannot be read as an .npz"),
        ({"dynamic": True, "target": "mlp.onnx"}, "would overwrite the model"),
    ],
)
def test_refusals_in_python(options, cause):
    with pytest.raises(weftnn.Error, match=cause):
        weftnn.quantize("mlp.onnx", **{"target": "out.onnx"} | options)


def test_progress(monkeypatch):
    steps = []
    weftnn.quantize("mlp.onnx", "out.onnx", calibration={"x": normal(2, 64)}, progress=lambda *step: steps.append(step))
    assert steps == [
        (stage, done, 2)
        for stage in ("calibrating", "measuring layers", "correcting biases", "measuring outputs")
        for done in range(3)
    ]
    with pytest.raises(ZeroDivisionError):
        weftnn.quantize("mlp.onnx", "other.onnx", dynamic=True, progress=lambda _, done, total: total / done)
    assert not Path("other.onnx").exists()

    screen, terminal = pty.openpty()
    with (
        os.fdopen(screen, "rb", buffering=0) as shown,
        os.fdopen(terminal, "w") as stream,
        monkeypatch.context() as patch,
    ):
        patch.setattr("sys.stderr", stream)
        weftnn.quantize("mlp.onnx", "out.onnx", dynamic=True)
        stream.write("\n")
        stream.flush()
        assert b"rounding [############            ] 1/2" in shown.readline()


def test_the_manual(source_dir):
    manual = (source_dir / "docs/quantization.md").read_text()
    exec(re.search(r"```python\n(.+?)```", manual, re.S)[1], {})
    examples = re.findall(r"^\$ weft (.+)\n((?:[^$`].*\n)*)", manual, re.M)
    assert examples
    last_digits = r"\d%|(?<=\.\d{3})\d+"  # They depend on the instruction set.
    for command, shown in examples:
        assert re.sub(last_digits, "", weft(*shlex.split(command)).stdout) == re.sub(last_digits, "", shown)
