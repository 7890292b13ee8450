"""The .tflite reader, judged by LiteRT's reference kernels."""

import doctest
import pickle
import struct

import numpy as np
import pytest
from cli_support import output_of, weft
from onnx_support import SHARED
from tflite_cases import CASES, WITHIN_A_STEP, draw, ints
from tflite_support import Graph, assert_alike, packed, run, table, unpacked, with_signatures

import weftnn
from bench.tflite.peer import OPTIMISED, REFERENCE, XNNPACK, LiteRt
from bench.tflite.published import checked_errors


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("name", CASES)
def test_operator(name, backend):
    content = CASES[name]()
    # The reference kernel of that normalisation leaves out a window's last element, unlike TensorFlow's.
    kernels = OPTIMISED if name.startswith("LOCAL_RESPONSE") else REFERENCE
    peer, model, random = LiteRt(content, kernels), weftnn.load(content, backend), np.random.default_rng(0)
    for _ in range(4):  # Some keep a state.
        inputs = peer.random_inputs(random)
        assert_alike(run(model, inputs), peer.run(inputs), steps=int(name.startswith(WITHIN_A_STEP) and "int" in name))


@pytest.mark.parametrize("path", sorted(SHARED.glob("models/tflite/*.tflite")), ids=lambda path: path.stem)
def test_published_model(path):
    assert checked_errors(path)[1] == 0


@pytest.mark.parametrize("padding", [1, 2])
def test_mediapipes_transposed_convolution(padding):
    graph = Graph()
    inputs = [graph.input([1, 4, 6, 3]), draw([5, 2, 2, 3]), draw([5])]
    content = graph.finish(
        graph.op(
            "Convolution2DTransposeBias", inputs, graph.tensor([1, 8, 12, 5]), custom=struct.pack("3i", padding, 2, 2)
        )
    )
    peer = LiteRt(content, XNNPACK)  # Only XNNPACK has it.
    inputs = peer.random_inputs(np.random.default_rng(0))
    assert_alike(run(weftnn.load(content), inputs), peer.run(inputs))


def test_a_batch_of_minus_one_takes_any_size():
    model = weftnn.load(CASES["dynamic_batch"]())
    for batch in (1, 5, 2):
        x = draw([batch, 3, 4])
        assert_alike(run(model, [x]), [x.reshape(batch, 12)])


def test_the_manual(source_dir, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.tflite").write_bytes(with_signatures())
    failed, attempted = doctest.testfile(str(source_dir / "docs/tflite.md"), module_relative=False)
    assert attempted > failed == 0


def test_signatures_name_the_ports_and_survive_pickling(tmp_path):
    path = tmp_path / "Modèle.TFLITE"
    path.write_bytes(with_signatures())
    model = weftnn.load(path)
    assert model.quantization == {"input": weftnn.Quantization([0.5], [-3], 0)}
    assert model.run({"input": np.int8([-3, 1, 7])})["output"].tolist() == [0, 2, 5]
    other = pickle.loads(pickle.dumps(weftnn.load(path, signature="negate")))
    assert other.run({"input": np.float32([1, 2, 3])})["output"].tolist() == [-1, -2, -3]
    with pytest.raises(weftnn.Error, match='no signature "x"; it has "serving_default", "negate"'):
        weftnn.load(path, signature="x")
    described = output_of("inspect", path)
    assert "serving_default, negate" in described
    assert "scale 0.5, zero point -3" in described
    model.save(tmp_path / "copy.tflite")
    assert (tmp_path / "copy.tflite").read_bytes() == path.read_bytes()


def test_the_chosen_signature_is_what_is_described_and_saved(tmp_path):
    path = tmp_path / "model.tflite"
    path.write_bytes(with_signatures())
    assert "zero point" not in output_of("inspect", path, "--signature", "negate")
    output_of("convert", path, tmp_path / "negate.tflite", "--signature", "negate")
    saved = weftnn.load(tmp_path / "negate.tflite")
    assert saved.run({"input": np.float32([1, 2, 3])})["output"].tolist() == [-1, -2, -3]
    assert 'no signature "x"' in weft("run", path, "--signature", "x").stderr


def test_a_buffer_may_lie_beyond_the_flatbuffer():
    graph = Graph()
    graph.finish(graph.op("ADD", [graph.input([4]), draw([4])], graph.tensor([4])))
    graph.model.buffers[1] = table("Buffer", offset=4096, size=16)
    content = packed(graph.model).ljust(4096, b"\0") + np.float32([1, 2, 3, 4]).tobytes()
    assert run(weftnn.load(content), [np.ones(4, "float32")])[0].tolist() == [2, 3, 4, 5]
    with pytest.raises(weftnn.Error, match="beyond the end of the file"):
        weftnn.load(content[:-1])


def test_check_lists_all_that_is_lacking(tmp_path):
    graph = Graph()
    x = graph.input([4], "string")
    for name in ("Landmarks2TransformMatrix", "SKIP_GRAM", "NEG"):
        x = graph.op(name, [x], graph.tensor([4]))
    graph.model.operatorCodes[-1].builtinCode = 900
    path = tmp_path / "model.tflite"
    path.write_bytes(graph.finish(x))
    lacks = [
        'custom operator "Landmarks2TransformMatrix"',
        "operator SKIP_GRAM",
        "number 900 is newer",
        "tensors of text",
    ]
    listed = weft("check", path).stdout.splitlines()
    assert [sum(lack in line for line in listed) for lack in lacks] == [1] * 4
    with pytest.raises(weftnn.Error, match="SKIP_GRAM"):
        weftnn.load(path)


def set_to(path, value):
    def damage(model):
        *owners, field = path
        for owner in owners:
            model = model[owner] if isinstance(owner, int) else getattr(model, owner)
        setattr(model, field, value)

    return damage


FIRST = ("subgraphs", 0)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (set_to(["version"], 4), "the version 4; expected 3"),
        (set_to([*FIRST, "operators", 0, "inputs"], [0, 77]), "operator 0: there is no tensor 77"),
        (set_to([*FIRST, "operators", 0, "inputs"], [0]), 'GATHER "t1": input 1 is missing'),
        (set_to([*FIRST, "operators", 0, "inputs"], [1, 2]), "nothing before it computes tensor 1"),
        (set_to([*FIRST, "operators", 0, "opcodeIndex"], 5), "no operator code 5"),
        (set_to([*FIRST, "tensors", 2, "shape"], [3]), r"int32\[3\], but its buffer has 4 bytes"),
        (set_to([*FIRST, "tensors", 1, "type"], 2), "declared as int32, but would be float32"),
        (set_to([*FIRST, "tensors", 0, "shape"], [2]), "index 3 is out of the range"),
    ],
)
def test_damage_is_named(damage, message):
    graph = Graph()
    x = graph.input([4])
    graph.finish(graph.op("GATHER", [x, ints(3)], graph.tensor([1])))
    damage(graph.model)
    with pytest.raises(weftnn.Error, match=message):
        run(weftnn.load(packed(graph.model)), [np.zeros(graph.graph.tensors[0].shape, "float32")])


@pytest.mark.parametrize("name", ["UNIQUE-int32", "lstm-float32", "lstm-projection-int8", "lstm-norms", "SVDF-int8"])
def test_any_input_may_be_missing_or_a_scalar(name):
    refusals = []
    for position in range(len(unpacked(CASES[name]()).subgraphs[0].operators[0].inputs)):
        for is_missing in (False, True):
            model = unpacked(CASES[name]())
            graph = model.subgraphs[0]
            graph.tensors.append(table("Tensor", name="scalar", shape=[]))
            graph.inputs = [*graph.inputs, len(graph.tensors) - 1]
            graph.operators[0].inputs = list(graph.operators[0].inputs)
            graph.operators[0].inputs[position] = -1 if is_missing else graph.inputs[-1]
            try:
                weftnn.load(packed(model))
            except weftnn.Error as error:
                refusals.append(str(error))
    assert refusals
    assert not [each for each in refusals if "internal error" in each]


def test_a_quantised_operator_may_give_float16():
    graph = Graph()
    content = graph.finish(graph.op("RELU", [graph.input([2], "int8", 0.5)], graph.tensor([2], "float16")))
    assert_alike(run(weftnn.load(content), [np.int8([-3, 3])]), [np.float16([0, 1.5])])


def test_a_subgraph_that_calls_itself_is_refused():
    graph = Graph()
    content = graph.finish(graph.op("IF", [graph.input([1], "bool")], graph.tensor([1]), "If"))
    with pytest.raises(weftnn.Error, match="nesting"):
        weftnn.load(content)


def test_a_file_that_is_cut_short_or_foreign_is_refused(tmp_path):
    path = tmp_path / "model.tflite"
    for content, message in (
        (CASES["branch"]()[:200], "damaged or cut short"),
        (b"<!DOCTYPE html><html>", "an HTML or XML page"),
    ):
        path.write_bytes(content)
        with pytest.raises(weftnn.Error, match=f"model.tflite: .*{message}"):
            weftnn.load(path)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("extension", [".onnx", ".webnn"])
@pytest.mark.parametrize(
    "name", ["CONV_2D-same-uint8", "FULLY_CONNECTED-kept-int8", "RESIZE_BILINEAR-corners-float32", "ADD-int8"]
)
def test_other_formats_get_the_quantisation_spelt_out(name, extension, tmp_path):
    content = CASES[name]()
    weftnn.convert(content, tmp_path / f"model{extension}")
    peer = LiteRt(content)
    inputs = peer.random_inputs(np.random.default_rng(0))
    assert_alike(run(weftnn.load(tmp_path / f"model{extension}"), inputs), peer.run(inputs), steps=1)
