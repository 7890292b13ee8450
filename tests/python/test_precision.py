"""The precision option reaches the engine from Python and from the command."""

import numpy as np
import pytest
from cli_support import output_of, weft
from onnx import numpy_helper
from onnx_support import model_of, save

import weftnn


@pytest.fixture
def convolution(tmp_path):
    model = model_of("(float[1,32,18,18] x) => (float[1,32,16,16] y) { y = Conv(x, w) }")
    model.graph.initializer.append(numpy_helper.from_array(np.ones((32, 32, 3, 3), np.float32), "w"))
    save(tmp_path / "conv.onnx", model)
    return tmp_path / "conv.onnx"


def test_strict_precision_keeps_an_infinity_to_its_own_windows(convolution):
    x = np.ones((1, 32, 18, 18), np.float32)
    x[0, 0, 5, 5] = np.inf
    expected = np.full((1, 32, 16, 16), 288, np.float32)
    expected[:, :, 3:6, 3:6] = np.inf
    np.testing.assert_array_equal(weftnn.load(convolution, precision="strict").run({"x": x})["y"], expected)


def test_the_command_uses_winograd_unless_strict(convolution):
    assert "winograd" in output_of("bench", str(convolution), "--profile").replace(str(convolution), "")
    strict = output_of("bench", str(convolution), "--profile", "--precision", "strict")
    assert "winograd" not in strict.replace(str(convolution), "")


def test_an_unknown_precision_is_refused(convolution):
    with pytest.raises(weftnn.Error, match='precision is "fast", but must be "standard", "strict" or "bf16"'):
        weftnn.load(convolution, precision="fast")
    assert weft("run", str(convolution), "--precision", "fast").returncode == 2
