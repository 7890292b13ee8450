"""TOSA as the text of MLIR, and the names of ports in the text of WebNN."""

import pickle
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

import weftnn
from weftnn import tosa

BATCHED = """// Rows of é
!row = tensor<?x2x!quant.uniform<u8:f32, 0.5:3>>
module {
  func.func @main(%x: !row loc(unknown)) -> tensor<?xui8>
      attributes {tf.entry_function = {inputs = "x", outputs = "y:0"}} {
    %0 = tosa.const_shape {values = dense<-1> : tensor<1xindex>} : () -> !tosa.shape<1>
    %1 = tosa.reshape %x, %0 : (!row, !tosa.shape<1>) -> tensor<?xui8> loc(#loc)
    %2 = tosa.reverse %1 axis(0) : (tensor<?xui8>) -> tensor<?xui8>
    return %2 : tensor<?xui8>
  }
}
#loc = loc("a":1:2)
"""

LOOP = """module {
  tosa.variable @total = dense<"0x00002041"> : tensor<1xf32>
  func.func @main(%step: tensor<1xf32> {tosa.tensor_name = "step"}) -> (tensor<1xf32> {tosa.tensor_name = "y"}) {
    %limit = "tosa.const"() <{values = dense_resource<limit> : tensor<1xf32>}> : () -> tensor<1xf32>
    %0 = tosa.variable_read @total : tensor<1xf32>
    %1 = tosa.while_loop (%a = %0) : (tensor<1xf32>) -> tensor<1xf32> {
      %c = tosa.greater %limit, %a : (tensor<1xf32>, tensor<1xf32>) -> tensor<1xi1>
      tosa.yield %c : tensor<1xi1>
    } do {
    ^bb0(%a: tensor<1xf32>):
      %b = tosa.add %a, %step : (tensor<1xf32>, tensor<1xf32>) -> tensor<1xf32>
      tosa.yield %b : tensor<1xf32>
    }
    %2 = tosa.greater %1, %0 : (tensor<1xf32>, tensor<1xf32>) -> tensor<1xi1>
    %3 = tosa.cond_if %2 : tensor<1xi1> -> tensor<1xf32> {
      tosa.yield %1 : tensor<1xf32>
    } else {
      tosa.yield %step : tensor<1xf32>
    }
    tosa.variable_write @total, %3 : tensor<1xf32>
    return %3 : tensor<1xf32>
  }
}
{-# dialect_resources: { builtin: { limit: "0x040000000000A041" } } #-}
"""


def written(path: Path, text: str) -> Path:
    path.write_bytes(text.encode())
    return path


@pytest.mark.parametrize("text", [BATCHED, "\ufeff" + BATCHED.replace("\n", "\r\n")], ids=["clean", "windows"])
def test_a_batch_is_free(tmp_path: Path, text: str) -> None:
    model = weftnn.load(written(tmp_path / "net.MLIR", text))
    for each in model, pickle.loads(pickle.dumps(model)), weftnn.load(text.encode()):
        for batch in 3, 1, 2:
            x = np.arange(200, 200 + 2 * batch, dtype=np.uint8).reshape(batch, 2)
            np.testing.assert_array_equal(each.run({"x": x})["y:0"], x.ravel()[::-1], strict=True)


@pytest.mark.filterwarnings("ignore:.*with the same bits")
def test_a_shape_fixes_the_batch_and_keeps_the_operators(tmp_path: Path) -> None:
    weftnn.convert(written(tmp_path / "net.mlir", BATCHED), tmp_path / "net.tosa", shapes={"x": [4, 2]})
    block = tosa.parse(tmp_path / "net.tosa").regions[0].blocks[0]
    assert [each.op for each in block.operators] == ["CONST_SHAPE", "RESHAPE", "REVERSE"]
    assert list(block.shapes.values()) == [(8,)]


def test_control_flow_and_variables_are_read_and_written(tmp_path: Path) -> None:
    weftnn.convert(source := written(tmp_path / "net.mlir", LOOP), copy := tmp_path / "copy.tosa.mlir")
    for path in source, copy:
        model = weftnn.load(path)
        assert [model.run({"step": np.array([4], np.float32)})["y"][0] for _ in range(3)] == [22, 4, 20]


@pytest.mark.skipif(not shutil.which("mlir-opt-22"), reason="needs mlir-opt-22")
@pytest.mark.parametrize("form", ["--mlir-print-debuginfo", "--mlir-print-op-generic"])
def test_mlir_validates_what_is_written(tmp_path: Path, form: str) -> None:
    weftnn.convert(written(tmp_path / "net.mlir", LOOP), copy := tmp_path / "copy.tosa.mlir")
    text = subprocess.run(["mlir-opt-22", "--tosa-validate", form, copy], check=True, stdout=subprocess.PIPE).stdout
    assert weftnn.load(text).run({"step": np.array([4], np.float32)})["y"][0] == 22


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("tosa.add", "linalg.add", r'net.mlir:11:12: "linalg.add" is of the dialect "linalg"'),
        ("%a, %step", "%a, %lost", "net.mlir:11:25: %lost is not defined"),
        ("tosa.add", "tosa.intdiv", r"\(INTDIV\): .*\(line 11, column 12\)"),
        ("0x00002041", "0x0A00", "the data have 2 bytes"),
        ("{ limit:", "{ other:", 'lacks the resource "limit"'),
        ('"0x00002041"> : tensor<1x', "1> : tensor<99999x99999x", "folded_bytes"),
        ("module {", "module {" * 1000, "nesting"),
    ],
    ids=["dialect", "value", "rule", "data", "resource", "splat", "nesting"],
)
def test_a_fault_is_placed(tmp_path: Path, old: str, new: str, message: str) -> None:
    with pytest.raises(weftnn.Error, match=message):
        weftnn.load(written(tmp_path / "net.mlir", LOOP.replace(old, new)))


def test_bytecode_is_named() -> None:
    with pytest.raises(weftnn.Error, match="MLIR bytecode; turn it into text with `tosa-opt"):
        weftnn.load(b"ML\xefR\rMLIR22.1.8\0")


@pytest.mark.parametrize("name", ["387", "Identity:0", "a.b", "nullable", 'é "\n'])
def test_webnn_text_keeps_any_name(tmp_path: Path, name: str) -> None:
    ports = [[onnx.helper.make_tensor_value_info(each, onnx.TensorProto.FLOAT, [1])] for each in (name, name + "1")]
    graph = onnx.helper.make_graph([onnx.helper.make_node("Neg", [name], [name + "1"])], "net", *ports)
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 21)]), tmp_path / "net.onnx")
    weftnn.convert(tmp_path / "net.onnx", path := tmp_path / "net.webnn")
    assert weftnn.load(path).run({name: np.array([2], np.float32)})[name + "1"] == [-2]
    # Any other reader skips the notes.
    bare = "".join(line for line in path.read_text().splitlines(keepends=True) if "# weft:" not in line)
    assert "outputs { " + name not in bare
    weftnn.load(bare.encode())


@pytest.mark.skipif(not shutil.which("mlir-opt-22"), reason="needs mlir-opt-22")
def test_mlir_validates_a_file_without_extensions(tmp_path: Path) -> None:
    builder = tosa.Builder()
    builder.add("CLAMP", [builder.input("x", "fp32", [2])], [("y", "fp32", [2])], min_val=-np.inf, max_val=0.1)
    builder.output("y")
    (source := tmp_path / "net.tosa").write_bytes(builder.build())
    weftnn.convert(source, copy := tmp_path / "net.tosa.mlir")
    text = subprocess.run(["mlir-opt-22", "--tosa-validate", copy], check=True, stdout=subprocess.PIPE).stdout
    clamp = tosa.parse(text).regions[0].blocks[0].operators[0]
    assert clamp.attributes == tosa.parse(source).regions[0].blocks[0].operators[0].attributes
