"""What the tests of the ONNX reader share: models from text, and ONNX Runtime as the oracle."""

import itertools
import os
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper, parser

import weftnn

SHARED = Path(os.environ.get("WEFT_SHARED", Path(__file__).resolve().parents[3] / "shared"))

on_each_backend = pytest.mark.parametrize("backend", os.environ.get("WEFT_TEST_BACKEND", "reference cpu").split())


def model_of(text, opset=21, **constants):
    """`text` is a graph in ONNX's own syntax, without its name. Python's numbers become int64 or float32 constants."""
    imports = "".join(f', "{domain}": 1' for domain in ("com.microsoft", "ai.onnx.ml", "local") if f"{domain}." in text)
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}{imports}]> graph {text}')
    for name, value in constants.items():
        array = np.asarray(value)
        if array.dtype == np.float64 and not isinstance(value, np.ndarray):
            array = array.astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    return model


def in_float64(model):
    graph = model.graph
    given = [attribute for node in graph.node for attribute in node.attribute]
    for tensor in [*graph.initializer, *(attribute.t for attribute in given)]:
        if tensor.data_type == TensorProto.FLOAT:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float64), tensor.name))
    for attribute in given:
        if attribute.name == "to" and attribute.i == TensorProto.FLOAT:
            attribute.i = TensorProto.DOUBLE
    for value in [*graph.input, *graph.output, *graph.value_info]:
        if value.type.tensor_type.elem_type == TensorProto.FLOAT:
            value.type.tensor_type.elem_type = TensorProto.DOUBLE
    return model


def weights(*shape):
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype(np.float32)


def attributes(**choices):
    """Every combination, in ONNX's syntax. None leaves an attribute out."""
    for values in itertools.product(*choices.values()):
        given = (f"{name}={value!r}" for name, value in zip(choices, values, strict=True) if value is not None)
        yield ",".join(given).replace("'", '"')


def case(inputs, body, outputs="float[] y", *, opset=21, sizes=range(1, 8), traces=1, **constants):
    """The arguments of `check_at_changing_sizes`. A name in a shape is a dynamic dimension."""
    model = model_of(f"({inputs}) => ({outputs}) {{ {body} }}", opset, **constants)
    return pytest.param(model, sizes, traces, id=f"{opset}: {' '.join(body.split())}"[:160])


def with_custom_operator():
    """It has metadata and an optional input too."""
    return parser.parse_model("""<ir_version: 10, opset_import: ["": 21, "my": 1],
        metadata_props: ["labels": "cat dog"]>
        g (float[N] x, float[M] bias) => (float[N] y, float[N] z) <float[1] bias = {1}> {
            y = my.Scale<factor=3.0>(x)  z = Add(x, bias) }""")


def save(path, model):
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


def random_inputs(model, sizes, random):
    chosen = {}
    return {
        port.name: random.standard_normal(
            [each.dim_value or chosen.setdefault(each.dim_param, random.choice(sizes)) for each in tensor.shape.dim]
        ).astype(helper.tensor_dtype_to_np_dtype(tensor.elem_type))
        for port in model.graph.input
        for tensor in [port.type.tensor_type]
    }


def check_at_changing_sizes(folder, backend, model, sizes, traces):
    """Runs at many sizes from one load, which may take so many traces."""
    compiled, expected, random = load(folder, model, backend), oracle(model), np.random.default_rng(0)
    for _ in range(12):
        inputs = random_inputs(model, sizes, random)
        assert_agree(compiled.run(inputs), expected(inputs), atol=2e-5, rtol=1e-5)
    assert compiled._statistics()["traces"] <= traces
