"""Reading .webnn text and JSON: published samples, other writers' habits, and bad input."""

import json
import re
import shutil

import numpy as np
import pytest
from onnx_support import SHARED
from webnn_support import graph, load, random_inputs, refusal, write_safetensors

import weftnn

SAMPLES = SHARED / "samples/webnn"
needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason=f"the published samples are not in {SAMPLES}")

X = np.array([[1, -2, 3], [4, 5, -6]], np.float32)
ADD_WEIGHTS = graph("y = add(x, w);", 'w: f32[3] @weights("enc_0__w");')
JSON = {
    "format": "webnn-graph-json",
    "version": 2,
    "inputs": {"x": {"dataType": "float32", "shape": [{"name": "rows", "maxSize": 4}, 3]}},
    "consts": {"half": {"dataType": "float32", "shape": [], "init": {"kind": "scalar", "value": 0.5}}},
    "nodes": [{"id": "t", "op": "mul", "inputs": ["x", "half"]}],
    "outputs": {"y": "t"},
}


@needs_samples
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("sample_graph.webnn", lambda lhs: lhs + 1),
        ("sample_graph.json", lambda lhs: lhs + np.array([[1, 2], [3, 4]])),
        ("toy_transformer.webnn", lambda input: input @ np.full((4, 3), 0.5)),
        ("toy_transformer.json", lambda input: input @ (np.arange(1, 13).reshape(4, 3) / 10)),
    ],
)
def test_samples_with_weights(name, expected):
    model = weftnn.load(SAMPLES / "rustnn" / name)
    inputs = random_inputs(model)
    (output,) = model.run(inputs).values()
    np.testing.assert_allclose(output, expected(**inputs), rtol=1e-6)


@needs_samples
@pytest.mark.parametrize(("manifest", "header"), [("resnet_head", b"WGWT\1\0\0\0"), ("weights", b"")])
def test_the_sample_with_a_manifest(tmp_path, manifest, header):
    random = np.random.default_rng(0)
    w, b = random.standard_normal((2048, 1000), np.float32) / 32, random.standard_normal(1000, np.float32)
    shutil.copy(SAMPLES / f"webnn-graph/{manifest}.manifest.json", tmp_path / "manifest.json")
    (tmp_path / "model.weights").write_bytes(header + w.tobytes() + b.tobytes())
    model = load(tmp_path, (SAMPLES / "webnn-graph/resnet_head.webnn").read_bytes())
    inputs = random_inputs(model)
    powers = np.exp(inputs["x"] @ w + b)
    np.testing.assert_allclose(model.run(inputs)["probs"], powers / powers.sum(), rtol=1e-4)


@needs_samples
def test_the_resnet_sample(tmp_path):
    """Its weights are not published, so they are zeros, and the answer is the last bias."""
    text = (SAMPLES / "rustnn/resnet50_Opset16.webnn").read_text()
    assert "there is no file of weights; looked for net.safetensors, net.weights" in refusal(tmp_path, text)
    shapes = {key: json.loads(shape) for shape, key in re.findall(r'f32(\[.*?\]) @weights\("(.+?)"\)', text)}
    tensors = {key: ("F32", np.zeros(shape, np.float32)) for key, shape in shapes.items()}
    tensors["fc_bias"][1][:] = np.arange(1000)
    write_safetensors(tmp_path / "net.safetensors", tensors)
    model = load(tmp_path, text)
    np.testing.assert_array_equal(model.run(random_inputs(model))["_495"], [np.arange(1000)])


@needs_samples
def test_the_mobilenet_manifest(tmp_path):
    tensors = json.loads((SAMPLES / "rustnn/mobilenetv2_manifest.json").read_text())["tensors"]
    shutil.copy(SAMPLES / "rustnn/mobilenetv2_manifest.json", tmp_path / "net.manifest.json")
    words = np.arange(max(entry["byteOffset"] + entry["byteLength"] for entry in tensors.values()) // 4, dtype="f4")
    (tmp_path / "net.weights").write_bytes(words.tobytes())
    consts = "".join(f'c{n}: f32{entry["shape"]} @weights("{key}");' for n, (key, entry) in enumerate(tensors.items()))
    nodes = "".join(f"y{n} = reduceMin(c{n});" for n in range(len(tensors)))
    outputs = load(tmp_path, graph(nodes, consts, "", " ".join(f"y{n};" for n in range(len(tensors))))).run({})
    assert list(outputs.values()) == [entry["byteOffset"] // 4 for entry in tensors.values()]


@pytest.mark.parametrize(
    ("nodes", "consts", "expected"),
    [
        ('[y] = concat([x, "x"], axis=0);  // A remark.', "", np.concatenate([X, X])),
        ("[a, y] = split(x, splits=[1, 2], axis=1);", "", X[:, 1:]),
        ('y = cast(x, to="Int64");', "", X.astype(np.int64)),
        ("y = cast(x, type=int8, label=null);", "", X.astype(np.int8)),
        ("y = reshape(x, new_shape=[6]);", "", X.reshape(6)),
        ("y = transpose(x, permutation=[]);", "", X.T),
        ("y = reduceSum(x, axes=[]);", "", X),
        ("y = reduceSum(x, axes=null);", "", X.sum()),
        ("a = unsqueeze(x, axes=[0]); y = squeeze(a, axes=[]);", "", X),
        ("y = slice(x, starts=[-3], ends=[9223372036854775807], axes=[-1], steps=[2]);", "", X[:, ::2]),
        ('y = pad(x, beginning_padding=[1, 0], ending_padding=[0, 0], mode="");', "", np.pad(X, [(1, 0), (0, 0)])),
        ('y = clamp(x, minValue="-Infinity", maxValue=1.5e0);', "", X.clip(max=1.5)),
        ('k = constant(data="AAAAQA==", dataType="float32", shape=[]); y = mul(x, k);', "", X * 2),
        ("a = reshape(x, newShape=[1, 1, 2, 3]); y = globalMaxPool(a);", "", np.float32([[[[5]]]])),
        ("y = gemm(x, x, c=k, bTranspose=true);", "k: f32[2] @scalar(7);", X @ X.T + 7),
        ("y = gemm(x, x, k, bTranspose=true);", "k: f32[2] @scalar(7);", X @ X.T + 7),
        ("y = gemm(x, x, x, c=1, bTranspose=true);", "operand_1: f32[] @scalar(7);", X @ X.T + 7),
        ("y = layerNormalization(x, k, axes=[], hasScale=false, hasBias=true);", "k: f32[] @scalar(7);", X * 0 + 7),
        ("y = quantizeLinear(x, k);", "k: f32[1, 1] @scalar(0.5);", (X * 2).clip(0).astype(np.uint8)),
        ("y = identity(k);", "k: i64[] @scalar(9007199254740993);", np.int64(2**53 + 1)),
        ("y = identity(k);", "k: u8[1] @scalar(300);", np.uint8([255])),
        ("y = cast(k, to=int8);", "k: i4[3] @bytes([242, 7]);", np.int8([2, -1, 7])),
    ],
)
def test_spellings(tmp_path, nodes, consts, expected):
    np.testing.assert_array_equal(load(tmp_path, graph(nodes, consts)).run({"x": X})["y"], expected, strict=True)


def test_reset_after_is_false_unless_given(tmp_path):
    def run(option):
        consts = "w: f32[3, 3] @scalar(0.1); r: f32[3, 1] @scalar(0.2); h: f32[2, 1] @scalar(1); b: f32[3] @scalar(1);"
        text = graph(f"y = gruCell(x, w, r, h, b, b, hidden_size=1{option});", consts)
        return load(tmp_path, text).run({"x": X})["y"].tolist()

    assert run("") == run(", resetAfter=false") != run(", resetAfter=true")


@pytest.mark.parametrize("text", [graph("y = mul(x, k);  # é", "k: f32[] @scalar(0.5);"), json.dumps(JSON, indent=2)])
@pytest.mark.parametrize(
    "edit",
    [
        lambda text: "\ufeff\n" + text.replace("\n", "\r\n"),
        lambda text: text.replace("  ", "\t").rstrip(),
        lambda text: text.replace("\n", "\r\r"),
    ],
)
def test_text_as_editors_save_it(tmp_path, text, edit):
    np.testing.assert_array_equal(load(tmp_path, edit(text), "Réseau.WEBNN").run({"x": X})["y"], X / 2)


def test_free_sizes(tmp_path):
    text = graph('y = reshape(x, newShape=[3, {name: n, "maxSize": 4}]);', inputs='x: f32[dyn("n", 4), 3];')
    model = load(tmp_path, text)
    assert model.outputs["y"].shape == (3, "n")
    assert [model.run({"x": X[:rows]})["y"].shape for rows in range(3)] == [(3, 0), (3, 1), (3, 2)]
    with pytest.raises(weftnn.Error, match="4"):
        model.run({"x": np.zeros((5, 3), np.float32)})


def test_a_syntax_error_shows_its_line(tmp_path):
    assert refusal(tmp_path, graph('y = relu(x, label="é" x);')).splitlines() == [
        "net.webnn:5:27: expected ',' or ')', but found \"x\"",
        '    y = relu(x, label="é" x);',
        "                          ^",
    ]
    assert refusal(tmp_path, '{\n "a": [1,]\n}').startswith("net.webnn:2:10: unexpected ']'")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (graph("y = Relu(x);"), 'net.webnn:5: there is no operator "Relu"'),
        (graph("y = relu(z); z = relu(x);"), 'net.webnn:5: no input, constant or earlier node is called "z"'),
        (graph("x = relu(x);"), 'the name "x" is already taken'),
        (graph("y = relu(x, x);"), 'relu "y": there are 2 operands, but it takes at most 1'),
        (graph("y = elu(x, alpah=null);"), 'elu "y": there is no option "alpah"; it has alpha'),
        (graph('y = elu(x, alpha="1");'), "alpha takes numbers"),
        (graph("y = elu(x, alpha=1, alpha=2);"), '"alpha" is given twice'),
        (graph("y = elu(x, alpha=1e999);"), "expected a number that a double can hold"),
        (graph("y = softmax(x, 1);"), "net.webnn:5:20: expected an operand's name, or an option as name=value"),
        (graph("y = softmax(x);"), "axis is missing"),
        (graph("y = softmax(x, axis=-1);"), "has no axis -1"),
        (graph("y = cast(x, to=float);"), "dataType takes the name of a data type"),
        (graph("y = split(x, splits=2);"), "expected 2 names for its results, but found 1"),
        (graph("[] = relu(x);"), "names no result"),
        (graph("y = concat(axis=0);"), "inputs is missing"),
        (graph("y = relu(x, a=" + "[" * 10**5 + ");"), "nested more than 64 deep"),
        (graph('y = relu(x, label="a);'), "net.webnn:5:23: this string never ends"),
        (graph("", "k: u8[1] @bytes([256]);"), 'expected a byte from 0 to 255, but found "256"'),
        (graph("", "k: f32[1] @bytes([1]);"), 'constant "k": the data has 1 bytes, but float32[1] takes 4'),
        (graph("", "k: float32[1];"), "expected a type (f32, f16,"),
        (graph("", "k: f32[4294967295, 4294967295] @scalar(1);"), 'constant "k"'),
        (graph("", outputs="x"), 'output "x" is an input or a constant'),
        (graph("y = relu(x);").replace("v2", "v3"), "expected the version, v1 or v2"),
        (graph("y = relu(x);").encode("utf-16"), "the text is UTF-16; save it as UTF-8"),
        ("version https://git-lfs.github.com/spec/v1", "but found a Git LFS pointer"),
        ("", "but found an empty file"),
        ('{"a":' * 10**5, "nested more than 64 deep"),
        ('{"a": 1, "a": 2}', 'the key "a" is given twice'),
        ('{"format": "wg-weights-manifest"}', 'found JSON with the format "wg-weights-manifest"'),
        (json.dumps(JSON | {"nodes": [{"id": "t", "op": 1}]}), 'net.webnn: nodes[0]: "op" must be a string'),
        (json.dumps(JSON | {"inputs": {"x": {"dataType": "bool"}}}), 'inputs["x"]: "dataType" is "bool"'),
    ],
    ids=lambda value: repr(value[-40:]),
)
def test_bad_graphs(tmp_path, text, cause):
    assert cause in refusal(tmp_path, text)


@pytest.mark.parametrize("text", [graph('y = elu(x, alpha=1.5, label="a");', "k: u8[] @bytes([1]);"), json.dumps(JSON)])
def test_a_file_cut_anywhere_is_refused(tmp_path, text):
    for length in range(len(text.rstrip())):
        assert refusal(tmp_path, text[:length]).startswith("net.webnn:")


def test_safetensors(tmp_path):
    def store(**tensors):
        write_safetensors(tmp_path / "model.safetensors", tensors)

    store(**{"enc.0::w": ("BF16", np.uint16([0x3F80, 0x4000, 0xC040]))})
    np.testing.assert_array_equal(load(tmp_path, ADD_WEIGHTS).run({"x": X})["y"], X + np.array([1, 2, -3]))
    store(other=("F32", X[0]))
    assert refusal(tmp_path, ADD_WEIGHTS) == 'net.webnn:3: weights "enc_0__w": model.safetensors: there is no such key'
    store(enc_0__w=("F32", X))
    assert "it holds float32[2,3], but the graph needs float32[3]" in refusal(tmp_path, ADD_WEIGHTS)
    store(**{"enc.0::w": ("F32", X[0]), "enc_0::w": ("F32", X[0])})
    assert 'the key may mean "enc.0::w" or "enc_0::w"' in refusal(tmp_path, ADD_WEIGHTS)


@pytest.mark.parametrize("linked", ["net.weights", "net.manifest.json"])
def test_a_link_may_not_lead_out_of_the_folder(tmp_path, linked):
    folder = tmp_path / "model"
    folder.mkdir()
    (folder / "net.weights").write_bytes(X[0].tobytes())
    (folder / "net.manifest.json").write_text('{"tensors": {"enc.0::w": {"byteOffset": 0, "byteLength": 12}}}')
    (folder / linked).symlink_to((folder / linked).rename(folder / "moved"))
    np.testing.assert_array_equal(load(folder, ADD_WEIGHTS).run({"x": X})["y"], X + X[0])
    (folder / "moved").symlink_to((folder / "moved").rename(tmp_path / "outside"))
    assert f"{linked}: expected a file inside the model's folder" in refusal(folder, ADD_WEIGHTS)


def test_manifests(tmp_path):
    def describe(**entry):
        tensors = {"enc.0::w": {"byteOffset": 1, "byteLength": 12} | entry}
        (tmp_path / "net.manifest.json").write_text(json.dumps({"tensors": tensors}))

    (tmp_path / "net.weights").write_bytes(b"!" + X[0].tobytes())
    assert "there is no manifest; looked for net.manifest.json, manifest.json" in refusal(tmp_path, ADD_WEIGHTS)
    describe()
    np.testing.assert_array_equal(load(tmp_path, ADD_WEIGHTS).run({"x": X})["y"], X + X[0])
    for entry, cause in [
        ({"byteOffset": 2**63 - 1}, "the file has 13 bytes, but the manifest asks for 12 from offset"),
        ({"byteOffset": -1}, 'the manifest\'s "byteOffset" must be an integer from 0'),
        ({"byteLength": 8}, "the data has 8 bytes, but float32[3] takes 12"),
        ({"dataType": "int32"}, "it holds int32, but the graph needs float32"),
    ]:
        describe(**entry)
        assert f'weights "enc_0__w": net.weights: {cause}' in refusal(tmp_path, ADD_WEIGHTS)
