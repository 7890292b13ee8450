"""What the tests of the ONNX reader share: models from text, and ONNX Runtime as the oracle."""

import os
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from onnx import numpy_helper, parser

import weftnn

SHARED = Path(os.environ.get("WEFT_SHARED", Path(__file__).resolve().parents[3] / "shared"))

on_each_backend = pytest.mark.parametrize("backend", ["reference", "cpu"])


def model_of(text, opset=21, **constants):
    """`text` is a graph in ONNX's own syntax, without its name. Python's numbers become int64 or float32 constants."""
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> graph {text}')
    for name, value in constants.items():
        array = np.asarray(value)
        if array.dtype == np.float64 and not isinstance(value, np.ndarray):
            array = array.astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    return model


def save(path, model):
    """On a new inode, since a model that was loaded from the old file may still be alive."""
    path.unlink(missing_ok=True)
    path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    return path


def load(folder, model, backend="reference"):
    return weftnn.load(save(folder / "model.onnx", model), backend=backend, threads=1)


def oracle(model):
    """A function from inputs to outputs, both by name. `model` is a path or a ModelProto."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    source = model if isinstance(model, str | Path) else model.SerializeToString()
    session = onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))


def assert_agree(actual, expected, *, atol, rtol=0):
    assert list(actual) == list(expected)
    for name, array in expected.items():
        np.testing.assert_allclose(actual[name], array, rtol=rtol, atol=atol, strict=True, err_msg=name)
