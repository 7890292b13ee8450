"""The precision option reaches the engine from Python and from the command."""

import platform

import numpy as np
import pytest
from cli_support import output_of, weft
from onnx import numpy_helper
from onnx_support import model_of, save, weights

import weftnn


@pytest.fixture
def convolution(tmp_path):
    model = model_of("(float[1,32,18,18] x) => (float[1,32,16,16] y) { y = Conv(x, w) }")
    model.graph.initializer.append(numpy_helper.from_array(weights(32, 32, 3, 3), "w"))
    save(tmp_path / "conv.onnx", model)
    return tmp_path / "conv.onnx"


def test_the_command_uses_winograd_unless_strict(convolution):
    assert "winograd" in output_of("bench", str(convolution), "--profile").replace(str(convolution), "")
    strict = output_of("bench", str(convolution), "--profile", "--precision", "strict")
    assert "winograd" not in strict.replace(str(convolution), "")


def test_an_unknown_precision_is_refused(convolution):
    with pytest.raises(weftnn.Error, match='precision is "fast", but must be "standard", "strict" or "bf16"'):
        weftnn.load(convolution, precision="fast")
    assert weft("run", str(convolution), "--precision", "fast").returncode == 2


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 is slow on subnormals")
def test_subnormals_are_flushed_only_inside_products_and_not_under_strict(tmp_path):
    text = "(float[4, 16] x) => (float[4, 16] product, float[4, 16] sum) { product = MatMul(x, w) sum = Add(x, x) }"
    path = save(tmp_path / "model.onnx", model_of(text, w=np.eye(16, dtype=np.float32)))
    x = np.full((4, 16), 1e-40, np.float32)
    np.testing.assert_array_equal(weftnn.load(path, precision="strict").run({"x": x})["product"], x)
    outputs = weftnn.load(path).run({"x": x})
    assert not outputs["product"].any()
    assert outputs["sum"].all()
    assert (x + x).all(), "the caller's floating-point mode was changed"


def test_rewrites_and_instruction_sets_are_chosen_by_name(convolution):
    def profile(option):
        return output_of("bench", str(convolution), "--profile", "--backend-option", option).replace(
            str(convolution), ""
        )

    assert "winograd" not in profile("skip_rewrites=fuse_maps,winograd")
    assert "winograd" in profile("instruction_set=portable")
    with pytest.raises(weftnn.Error, match=r'no rewrite "winogard" to skip; there are .*winograd'):
        weftnn.load(convolution, backend_options={"skip_rewrites": "winogard"})
    with pytest.raises(weftnn.Error, match=r'no instruction set "mmx" here; there are .*portable'):
        weftnn.load(convolution, backend_options={"instruction_set": "mmx"})
