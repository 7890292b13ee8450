"""weft convert."""

import functools
import itertools
import json
import re
from pathlib import Path

import numpy as np
import pytest
from cli_support import output_of, refusal_of, weft
from onnx_support import assert_agree, model_of, oracle, save
from webnn_support import random_inputs

import weftnn
from bench.networks import cached_network

WEIGHTS = np.arange(48, dtype=np.float32).reshape(4, 3, 2, 2)


@pytest.fixture(autouse=True)
def in_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def onnx_file(text, **constants):
    return str(save(Path("net.onnx"), model_of(text, **constants)))


def convolution(weights=WEIGHTS):
    return onnx_file("(float[n, 3, h, 4] x) => (float[n, ?] y) { c = Conv(x, w) y = Flatten(c) }", w=weights)


@pytest.mark.parametrize("targets", ["net.webnn", "net.json", "copy.onnx", "net.webnn restated.onnx"])
def test_free_sizes_stay_free(targets):
    for source, target in itertools.pairwise([convolution(), *targets.split()]):
        assert not output_of("convert", source, target)
    model = weftnn.load(target)
    assert model.inputs["x"].shape == ("n", 3, "h", 4)
    for size in (2, 5):
        inputs = random_inputs(model, size)
        assert_agree(model.run(inputs), oracle("net.onnx")(inputs), atol=1e-4)


@pytest.mark.parametrize(
    "attributes", ["", "<pads=[2, 0, 1, 1, 1, 0], strides=[2, 1, 3], dilations=[2, 1, 1]>", "<auto_pad='SAME_UPPER'>"]
)
def test_a_convolution_over_three_axes_is_written_plane_by_plane(attributes):
    weights = np.random.default_rng(1).normal(size=(4, 2, 3, 2, 1)).astype(np.float32)
    text = f"(float[n, 2, 7, 4, 5] x) => (float[] y) {{ y = Conv{attributes}(x, w, b) }}".replace("'", '"')
    output_of("convert", onnx_file(text, w=weights, b=np.float32([1, 2, 3, 4])), "net.webnn")
    model = weftnn.load("net.webnn")
    inputs = random_inputs(model, 3)
    assert_agree(model.run(inputs), oracle("net.onnx")(inputs), atol=1e-5)


@pytest.mark.parametrize("target", ["net.webnn", "net.json"])
@pytest.mark.parametrize("batch", ["2", "n"])
@pytest.mark.parametrize(
    "node",
    [
        'Einsum<equation="bij,jk->bki">(x, w)',
        'Einsum<equation="bij,bkj->bik">(x, x)',
        "LogSoftmax<axis=1>(x)",
        "Celu<alpha=2.0>(x)",
        "DFT<onesided=1>(column)",
    ],
)
def test_what_webnn_lacks_is_spelled_out(target, batch, node):
    text = f"(float[{batch}, 3, 4] x) => (float[] y) {{ column = Unsqueeze(x, last)  y = {node} }}"
    source = onnx_file(text, w=np.linspace(-1, 1, 20, dtype=np.float32).reshape(4, 5), last=[3])
    output_of("convert", source, target)
    model = weftnn.load(target)
    for size in (2, 5):
        inputs = random_inputs(model, size)
        assert_agree(model.run(inputs), oracle(source)(inputs), atol=1e-5)


def test_a_constant_of_a_type_that_webnn_lacks_is_computed():
    text = "(float[40000] x) => (float[40000] y) { c = Cast<to=1>(w)  y = Add(x, c) }"
    w = np.arange(-20000, 20000, dtype=np.int16)
    output_of("convert", onnx_file(text, w=w), "net.webnn")
    np.testing.assert_array_equal(weftnn.load("net.webnn").run({"x": np.ones(40000, np.float32)})["y"], w + 1)


@pytest.mark.parametrize("name", ["resnet_50", "mobilenet_v2", "minilm_l6"])
def test_a_network_keeps_its_answers_and_its_steps(name):
    source, _ = cached_network(name, Path())
    output_of("convert", str(source), "net.webnn")
    inputs = dict(np.load(f"{name}.npz"))
    assert_agree(weftnn.load("net.webnn").run(inputs), weftnn.load(source).run(inputs), atol=0)

    def steps(path):
        report = json.loads(output_of("bench", path, "--inputs", f"{name}.npz", "--profile", "--json"))
        return [(step["kernel"], step["label"]) for step in report["steps"]]

    # An ONNX model ends by finding the extremes of its indices, which WebNN clamps instead.
    kept, original = steps("net.webnn"), steps(str(source))
    assert kept == original[: len(kept)]
    assert all(label.startswith("/Gather") for _, label in original[len(kept) :])


def test_a_decision_on_a_free_size_is_never_baked_in():
    source = onnx_file("(float[n, 3] x) => (float[] y) { y = Squeeze(x) }")
    assert 'decides on a dynamic dimension, which a .webnn file cannot; fix the shape of "x"' in refusal_of(
        "convert", source, "net.webnn"
    )
    output_of("convert", source, "net.webnn", "--shape", "x=1x3")
    assert weftnn.load("net.webnn").outputs["y"].shape == (3,)


def test_an_integer_mean_is_written_without_a_remainder():
    output_of("convert", onnx_file("(int32[3] x) => (int32[] y) { y = ReduceMean(x) }"), "net.webnn")
    assert weftnn.load("net.webnn").run({"x": np.int32([2e9, 2e9, -1])})["y"].tolist() == [1333333333]


def test_a_value_becomes_a_constant():
    source = onnx_file("(float[2] x, float rate) => (float[2] y) { y = Mul(x, rate) }")
    output_of("convert", source, "net.webnn", "--value", "rate=2.5")
    assert weftnn.load("net.webnn").run({"x": np.float32([2, 4])})["y"].tolist() == [5, 10]


def test_a_value_settles_a_branch():
    source = onnx_file("""(float[1] x, bool up) => (float[1] y) {
        y = If<then_branch = t () => (float[1] a) { a = Ceil(x) },
               else_branch = e () => (float[1] b) { b = Floor(x) }>(up)
    }""")
    assert 'a size or a branch is computed from the values of "up"' in refusal_of("convert", source, "net.tosa")
    for up in (0, 1):
        output_of("convert", source, "net.tosa", "--value", f"up={up}")
        assert weftnn.load("net.tosa").run({"x": np.float32([0.5])})["y"].tolist() == [up]


def test_python_fixes_shapes_and_values_too():
    source = onnx_file("(float[n] x, float rate) => (float[n] y) { y = Mul(x, rate) }")
    weftnn.convert(source, Path("net.TOSA"), shapes={"x": [2]}, values={"rate": 2.5})
    assert weftnn.load("net.TOSA").run({"x": np.float32([2, 4])})["y"].tolist() == [5, 10]
    with pytest.raises(weftnn.Error, match=r'net.onnx: input "x": \[-2\] has a negative size'):
        weftnn.convert(source, source, shapes={"x": [-2]})


def test_a_value_must_fit_its_type():
    source = onnx_file("(uint8 x) => (uint8 y) { y = Abs(x) }")
    assert "it is uint8[], which cannot hold 256" in refusal_of("convert", source, "net.webnn", "--value", "x=256")


def test_a_broadcast_constant_stays_small():
    source = onnx_file("(float[999] x) => (float[999] y) { c = ConstantOfShape(n) y = Add(x, c) }", n=[999])
    output_of("convert", source, "net.webnn")
    assert not Path("net.safetensors").exists()
    assert weftnn.load("net.webnn").run({"x": np.ones(999, np.float32)})["y"].tolist() == [1] * 999


def test_every_node_that_webnn_lacks_is_listed():
    model = model_of("(int32[2] x) => (int32[2] y) { a = BitwiseOr(x, x) b = Abs(a) y = BitwiseXor(x, b) }")
    result = weft("convert", str(save(Path("net.onnx"), model)), "net.webnn")
    assert result.returncode == 1
    assert result.stderr.splitlines() == [
        "weft: net.webnn: a .webnn file cannot express 2 nodes:",
        '  "a": WebNN has no or of int32',
        '  "y": WebNN has no xor of int32',
    ]
    assert [path.name for path in Path().iterdir()] == ["net.onnx"]


@pytest.mark.parametrize("target", ["net.tosa", "net.tflite"])
def test_every_node_that_another_format_lacks_is_listed(target):
    source = onnx_file("(float[2] x) => (float[2] y) { a = Cast<to=11>(x) b = Exp(a) c = Cast<to=1>(b) y = Abs(c) }")
    result = weft("convert", source, target)
    assert result.returncode == 1
    assert re.findall(r'^  "(\w)": .*float64', result.stderr, re.M)[:2] == ["a", "b"]
    assert [path.name for path in Path().iterdir()] == ["net.onnx"]


PORTS = "(int64[2] ids, uint8[2] mask, int64 k) => (uint8[2] y) { i = Min(ids, k)  y = Gather(mask, i) }"
CHANGES = [
    '"ids" is int32 in the file, not int64',
    '"mask" is int8 in the file, not uint8, with the same bits',
    '"y" is int8 in the file, not uint8, with the same bits',
]


def test_the_command_says_which_ports_change_their_type():
    result = weft("convert", onnx_file(PORTS), "net.tosa", "--value", "k=1")
    assert (result.returncode, result.stderr.splitlines()) == (0, [f"weft: note: {change}" for change in CHANGES])
    written = weftnn.load("net.tosa")
    assert [port.dtype for port in [*written.inputs.values(), *written.outputs.values()]] == ["int32", "int8", "int8"]
    output_of("convert", "net.tosa", "again.tosa")
    output_of("convert", "net.onnx", "net.tflite")


def test_python_warns_of_ports_that_change_their_type():
    source = onnx_file(PORTS)
    for write in (functools.partial(weftnn.convert, source), weftnn.load(source).save):
        with pytest.warns(RuntimeWarning) as caught:
            write("net.tosa", values={"k": 1})
        assert [(str(each.message), each.filename) for each in caught] == [
            (f"net.tosa: {change}", __file__) for change in CHANGES
        ]


def test_litert_gives_four_bits_a_byte():
    result = weft("convert", onnx_file("(uint4[2] x) => (float[2] y) { y = Cast<to=1>(x) }"), "net.tflite")
    assert (result.returncode, result.stderr) == (0, 'weft: note: "x" is uint8 in the file, not uint4\n')


def test_other_weights_are_not_overwritten():
    output_of("convert", convolution(), "net.webnn")
    output_of("convert", convolution(-WEIGHTS), "net.webnn")
    output_of("convert", "net.webnn", "net.json")
    before = Path("net.safetensors").read_bytes()
    assert "net.safetensors holds other weights" in refusal_of("convert", convolution(), "net.webnn")
    Path("net.webnn").unlink()
    assert "net.safetensors holds other weights" in refusal_of("convert", convolution(), "net.webnn")
    assert Path("net.safetensors").read_bytes() == before
    assert sorted(path.name for path in Path().iterdir()) == ["net.json", "net.onnx", "net.safetensors"]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("net.pb", 1, "net.pb: expected a model whose name ends in .webnn, .json, .onnx, "),
        ("none/net.webnn", 1, "none/net.webnn: cannot write"),
        ("net.webnn --shape z=1", 1, 'the model has no input "z"'),
        ("net.webnn --shape x=1x2x4x4", 1, 'input "x": it is float32[n,3,h,4], which does not allow [1,2,4,4]'),
        ("net.webnn --value x=1", 1, "its shape must be fixed as well as its value"),
        ("net.webnn --value x=one", 2, "expected NAME=NUMBER"),
        ("", 2, "OUT is required"),
    ],
)
def test_refusals(arguments, status, cause):
    assert cause in refusal_of("convert", convolution(), *arguments.split(), status=status)


def test_the_manual(source_dir):
    manual = (source_dir / "docs/formats.md").read_text()
    for language in ("webnn", "json"):
        (text,) = re.findall(rf"```{language}\n(.+?)```", manual, re.S)
        Path(f"example.{language}").write_text(text)
        x = np.float32([[1, -2], [3, 4], [5, 6]])
        assert_agree(weftnn.load(f"example.{language}").run({"x": x}), {"y": (x / 2).clip(0).T}, atol=0)
    for command in re.findall(r"^\$ weft (.+)", manual, re.M):
        output_of(*command.split())
    assert weftnn.load("example.tflite").inputs["x"].shape == (3, 2)
    output_of("convert", "example.json", "written.json")
    assert json.loads(Path("written.json").read_text())["outputs"] == {"y": "y"}
    Path("example.webnn").write_text(Path("example.webnn").read_text().replace("relu(scaled)", "relu(scaled, 6)"))
    (shown,) = re.findall(r"```text\n(.+?)```", manual, re.S)
    assert weft("run", "example.webnn").stderr == "weft: " + shown


@pytest.mark.parametrize(
    ("options", "shapes"),
    [
        (["ids=2,5"], [(2, 5), (2, 5)]),
        (["ids=[2, 5]", "mask=2x7"], [(2, 5), (2, 7)]),
        (["length=5"], [("batch", 5), ("batch", 5)]),
    ],
)
def test_inputs_share_the_sizes_of_their_dimensions(tmp_path, options, shapes):
    text = "(float[batch,length] ids, float[batch,length] mask) => (float[] y) { y = Concat<axis=1>(ids, mask) }"
    source = save(tmp_path / "pair.onnx", model_of(text))
    output_of("convert", source, tmp_path / "fixed.onnx", *(f"--shape={option}" for option in options))
    assert [port.shape for port in weftnn.load(tmp_path / "fixed.onnx").inputs.values()] == shapes


def test_dimensions_that_are_all_called_a_question_mark_stay_apart(tmp_path):
    model = model_of("(float[n] a, float[n] b) => (float[] y) { y = Concat<axis=0>(a, b) }")
    for port in model.graph.input:
        port.type.tensor_type.shape.dim[0].dim_param = "?"
    weftnn.convert(model, tmp_path / "fixed.onnx", shapes={"a": (2,)})
    assert [port.shape for port in weftnn.load(tmp_path / "fixed.onnx").inputs.values()] == [(2,), ("?",)]
