"""The ways in which a model may be stored, and the ways in which its file goes wrong."""

import doctest
import gzip
import random
import re
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx_support import load, model_of, on_each_backend, save

import weftnn

X = np.float32([1, 2, 3])
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"


def shift():
    return model_of("(float[3] x) => (float[3] y) { t = Add(x, w)  y = Relu(t) }", w=[10.0, -20, 30])


def assert_shifts(model):
    assert model.run({"x": X})["y"].tolist() == [11, 0, 33]


def assert_refused(path, message):
    with pytest.raises(weftnn.Error, match=f"^{re.escape(str(path))}: .*{re.escape(message)}"):
        weftnn.load(path, backend="reference")


# Storage


@on_each_backend
@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize(
    "name",
    ["BOOL", "BFLOAT16", "FLOAT16", "FLOAT", "DOUBLE", *(f"{u}INT{n}" for u in ("", "U") for n in (4, 8, 16, 32, 64))],
)
def test_tensors_of_each_type(tmp_path, backend, name, raw):
    values = [1, 0, 1] if name == "BOOL" else [7, 0, 13 if name.startswith("U") else -3]
    code = TensorProto.DataType.Value(name)
    array = np.array(values).astype(helper.tensor_dtype_to_np_dtype(code))
    model = model_of("() => (double[3] y) { y = Cast<to=11>(w) }")
    model.graph.initializer.append(helper.make_tensor("w", code, [3], array, raw=raw))
    assert load(tmp_path, model, backend).run({})["y"].tolist() == values


@pytest.mark.parametrize(
    ("attribute", "value"), [("value_float", 1.5), ("value_floats", [1.5, 2]), ("value_int", 3), ("value_ints", [3, 4])]
)
def test_constant_nodes(tmp_path, attribute, value):
    literal = [float(each) for each in value] if attribute == "value_floats" else value
    model = model_of(f"() => (float[] y) {{ c = Constant<{attribute}={literal}>()  y = Cast<to=1>(c) }}")
    assert load(tmp_path, model).run({})["y"].tolist() == value


@on_each_backend
@pytest.mark.parametrize("offset", range(4))
def test_weights_at_any_alignment(tmp_path, backend, offset):
    weights = np.arange(64 * 64, dtype=np.float32).reshape(64, 64)
    model = model_of("(float[64,64] x) => (float[] y) { t = MatMul(x, w)  y = Add(t, w) }", w=weights)
    model.producer_name = "-" * (1 + offset)
    assert (load(tmp_path, model, backend).run({"x": np.eye(64, dtype=np.float32)})["y"] == 2 * weights).all()


def test_weights_that_are_not_read_take_no_memory(tmp_path):
    megabytes = 64
    model = model_of("(int64[N] i) => (float[N] y) { y = Gather(w, i) }", w=np.ones(megabytes << 18, np.float32))
    script = """if True:
        import re, sys, weftnn
        resident = lambda: int(re.search(r"VmRSS:\\s+(\\d+)", open("/proc/self/status").read())[1]) >> 10
        import numpy
        before = resident()
        model = weftnn.load(sys.argv[1], backend="reference")
        assert model.run({"i": numpy.int64([5])})["y"] == 1
        print(resident() - before)"""
    growth = subprocess.check_output([sys.executable, "-c", script, save(tmp_path / "model.onnx", model)])
    assert int(growth) < megabytes / 4


# What exporters and editors leave behind


def list_the_weights_as_inputs(model):
    model.graph.input.append(helper.make_tensor_value_info("w", TensorProto.FLOAT, [3]))


def reverse_the_nodes(model):
    model.graph.node.reverse()


def add_a_dead_node(model):
    model.graph.node.append(helper.make_node("Add", ["x"], ["unused"]))


def list_the_output_twice(model):
    model.graph.output.append(model.graph.output[0])


def name_the_default_domain(model):
    model.opset_import[0].domain = model.graph.node[0].domain = "ai.onnx"
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 2))


def stamp_a_newer_format(model):
    model.ir_version = 99


def write_minus_one_for_a_free_size(model):
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = -1


def leave_out_the_shapes(model):
    for port in (model.graph.input[0], model.graph.output[0]):
        port.type.tensor_type.ClearField("shape")


@pytest.mark.parametrize(
    "edit",
    [
        list_the_weights_as_inputs,
        reverse_the_nodes,
        add_a_dead_node,
        list_the_output_twice,
        name_the_default_domain,
        stamp_a_newer_format,
        write_minus_one_for_a_free_size,
        leave_out_the_shapes,
    ],
)
def test_an_untidy_model_runs(tmp_path, edit):
    model = shift()
    edit(model)
    assert_shifts(load(tmp_path, model))


def test_the_name_may_have_accents_and_capitals(tmp_path):
    assert_shifts(weftnn.load(save(tmp_path / "modèle (1).ONNX", shift()), backend="reference"))


@on_each_backend
def test_outputs_that_no_node_computes(tmp_path, backend):
    text = "(float[3] x) => (float[3] x, float[3] w, float[3] y, float[3] z) { y = Identity(x)  z = Identity(y) }"
    outputs = load(tmp_path, model_of(text, w=-X), backend).run({"x": X})
    assert [array.tolist() for array in outputs.values()] == [[1, 2, 3], [-1, -2, -3], [1, 2, 3], [1, 2, 3]]


@on_each_backend
def test_a_chain_too_deep_to_recurse(tmp_path, backend):
    depth = 20_000
    chains = "".join(f"x{n + 1} = Neg(x{n})  s{n + 1} = Abs(s{n}) " for n in range(depth))
    model = model_of(f"(float[N] x0) => (float[] y) {{ s0 = Shape(x0) {chains} y = Reshape(x{depth}, s{depth}) }}")
    assert (load(tmp_path, model, backend).run({"x0": X})["y"] == X).all()


# External data


def save_apart(folder, **entries):
    """The weights go into weights.bin, after which the entries that describe them are replaced."""
    path = folder / "model.onnx"
    onnx.save(shift(), path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    model = onnx.load(path, load_external_data=False)
    for entry in model.graph.initializer[0].external_data:
        entry.value = entries.get(entry.key, entry.value)
    return save(path, model)


def test_external_data(tmp_path):
    path = save_apart(tmp_path, offset="3")
    (tmp_path / "weights.bin").write_bytes(b"..." + (tmp_path / "weights.bin").read_bytes())
    assert_shifts(weftnn.load(path, backend="reference"))


@on_each_backend
def test_external_data_past_4_gb(tmp_path, backend):
    """The file is one hole, but for the last row of a table of 2.3 GB, which begins 2 GB in."""
    rows, offset = 9 << 20, 1 << 31
    model = model_of("(int64[N] i) => (float[N,64] y) { y = Gather(table, i) }")
    table = model.graph.initializer.add(name="table", data_type=TensorProto.FLOAT, dims=[rows, 64])
    table.data_location = TensorProto.EXTERNAL
    table.external_data.add(key="location", value="weights.bin")
    table.external_data.add(key="offset", value=str(offset))
    last = np.arange(64, dtype=np.float32)
    with (tmp_path / "weights.bin").open("wb") as file:
        file.seek(offset + (rows - 1) * last.nbytes)
        file.write(last.tobytes())
    y = load(tmp_path, model, backend).run({"i": np.int64([0, rows - 1, -1])})["y"]
    np.testing.assert_array_equal(y, [0 * last, last, last])


def test_external_data_in_a_download_cache(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshot"
    blobs.mkdir()
    snapshot.mkdir()
    save_apart(blobs)
    for name, digest in [("model.onnx", "1a"), ("weights.bin", "2b")]:
        (snapshot / name).symlink_to((blobs / name).rename(blobs / digest))
    assert_shifts(weftnn.load(snapshot / "model.onnx", backend="reference"))


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "absent.bin"}, "absent.bin: cannot open: No such file"),
        ({"location": "pointer.bin"}, "expected weights, but found a Git LFS pointer"),
        ({"location": "page.bin"}, "expected weights, but found an HTML or XML page"),
        ({"location": "../weights.bin"}, "expected a file inside the model's folder"),
        ({"location": "link.bin"}, "expected a file inside the model's folder"),
        ({"offset": "4"}, "the file is cut short: it has 12 bytes, and the tensor takes 12 from offset 4"),
        ({"offset": str(2**64 - 1)}, "the file is cut short"),
        ({"offset": "-1"}, 'the offset of its external data is "-1", not a size'),
        ({"length": "8"}, "the data has 8 bytes, but float32[3] takes 12"),
    ],
)
def test_bad_external_data(tmp_path, entries, message):
    folder = tmp_path / "model"
    folder.mkdir()
    (tmp_path / "weights.bin").write_bytes(bytes(12))
    (folder / "link.bin").symlink_to(tmp_path / "weights.bin")
    (folder / "pointer.bin").write_bytes(LFS_POINTER)
    (folder / "page.bin").write_text("\r\n<HTML><HEAD><TITLE>Forbidden</TITLE></HEAD></HTML>")
    assert_refused(save_apart(folder, **entries), message)


# Refusals


@pytest.mark.parametrize(
    ("content", "found"),
    [
        (b"", "an empty file"),
        (LFS_POINTER, "a Git LFS pointer"),
        (b"\xef\xbb\xbf\r\n<!DOCTYPE html><title>404</title>", "an HTML or XML page"),
        (b"Entry not found", 'text that begins "Entry not found"'),
        (b"PK\3\4" + bytes(30), "a zip archive"),
        (gzip.compress(shift().SerializeToString()), "a gzip archive"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_foreign_file_is_named_for_what_it_is(tmp_path, content, found):
    assert_refused(save(tmp_path / "model.onnx", content), f"expected an ONNX model, but found {found}")


def test_a_path_that_names_no_model(tmp_path):
    assert_refused(tmp_path / "absent.onnx", "cannot open: No such file")
    assert_refused(tmp_path, "is a folder, not a file")
    assert_refused(
        save(tmp_path / "model.pt", shift()),
        'expected a model whose name ends in .onnx, .tflite, .tosa, .mlir, .webnn or .json, but found ".pt"',
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "(float x) => (float y) { a = Optional(x)  b = my.Relu(a)  y = Optional(b) }",
            'found the unsupported operators "Optional" (2 nodes), "my.Relu" (1 node); expected only those listed in',
        ),
        ("(float x) => (float y) { y = Relu(z) }", 'Relu "y": nothing defines "z"'),
        ("(float x) => (float y) { z = Relu(x) }", 'the list of outputs: nothing defines "y"'),
        ("(float x) => (float y) { z = Relu(y)  y = Relu(z) }", 'Relu "z": "y" depends on itself'),
        ("(float x) => (float y) { y = Relu(x)  y = Neg(x) }", '"y" is defined twice'),
        ("(float x) => () { y = Relu(x) }", "the graph has no outputs"),
        ("(float x) => (int32 y) { y = Relu(x) }", 'output "y" is declared as int32[], but the graph gives float32[]'),
        ("(string x) => (string y) { y = Identity(x) }", 'input "x": the type string is not supported'),
        ("(seq(float) x) => (float y) { y = Identity(x) }", 'input "x": sequences, maps, optionals'),
        ("(float[1,1,1,1,1,1,1,1,1] x) => (float y) { y = Relu(x) }", 'input "x": its rank is above the limit of 8'),
        (
            "() => (float y) <float[3] w = {1, 2}> { y = Relu(w) }",
            'tensor "w": it has 2 numbers, but float32[3] takes 3',
        ),
    ],
)
def test_a_bad_graph(tmp_path, text, message):
    assert_refused(save(tmp_path / "model.onnx", model_of(text)), message)


@pytest.mark.parametrize("opset", [6, 30])
def test_an_opset_out_of_range(tmp_path, opset):
    path = save(tmp_path / "model.onnx", model_of("(float x) => (float y) { y = Relu(x) }", opset))
    assert_refused(path, f"opset {opset} is not supported; convert the model to one from 7 to 29")


# Damage


def varied():
    text = """(float[N,2,5,5] x) => (float[] y) {
        c = Conv<pads=[1,1,1,1], strides=[2,1]>(x, w)  p = MaxPool<kernel_shape=[2,2]>(c)
        s = Shape<end=1>(p)  k = Constant<value_ints=[-1,4]>()  t = Concat<axis=0>(s, k)  r = Reshape(p, t)
        g = Gather<axis=1>(r, i)  n = LayerNormalization(g, b)  y = Softmax(n) }"""
    return model_of(text, w=np.ones((2, 2, 2, 2), np.float32), i=[1, 0], b=[1.0, 2, 3, 4]).SerializeToString()


def test_a_file_cut_anywhere_is_said_to_be_cut_short(tmp_path):
    whole = varied()
    for length in range(1, len(whole)):
        assert_refused(save(tmp_path / "model.onnx", whole[:length]), "cut short")


@on_each_backend
def test_a_damaged_file_runs_or_is_refused(tmp_path, backend):
    whole, dice = varied(), random.Random(0)
    inputs = {"x": np.ones((1, 2, 5, 5), np.float32)}
    assert load(tmp_path, whole, backend).run(inputs)["y"].shape == (1, 2, 4)
    refusals = []
    for position in range(len(whole)):
        for value in (0, 0xFF, whole[position] ^ 1, dice.randrange(256)):
            try:
                load(tmp_path, whole[:position] + bytes([value]) + whole[position + 1 :], backend).run(inputs)
            except weftnn.Error as error:
                refusals.append(str(error))
    assert len(refusals) > len(whole)
    assert [message for message in refusals if "internal error" in message or "\n" in message] == []


def test_the_manual(tmp_path, monkeypatch, source_dir):
    save(tmp_path / "rows.onnx", model_of("(float[a] x, float[b] z) => (float[] y) { y = Add(x, z) }"))
    embed = model_of("(int64[n] ids) => (float[] y) { y = Gather(table, ids) }", table=np.zeros((30522, 2), np.float32))
    save(tmp_path / "embed.onnx", embed)
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testfile(str(source_dir / "docs/onnx.md"), module_relative=False)
    assert attempted > 0
    assert failed == 0
