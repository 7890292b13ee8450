"""The .tflite writer, judged by LiteRT."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from cli_support import output_of, weft
from onnx_support import model_of, oracle, save
from webnn_cases import cases_in, for_each_file

from bench.networks import cached_network

LACKING = ("uint64", "float64")


def run(path, inputs):
    return Interpreter(str(path), num_threads=1).get_signature_runner()(**inputs)


@for_each_file
def test_conformance_graphs(file, tmp_path):
    faults = []
    for case in cases_in(file, tmp_path):
        path, refusal = case.convert(".tflite")
        if refusal:
            if not any(f"LiteRT does not compute in {name}" in refusal for name in LACKING):
                faults.append(f"{case.name}: {refusal}")
            continue
        try:
            outputs = run(path, case.inputs)
            faults.append(case.fault([outputs[name] for name in case.outputs]))
        except (RuntimeError, ValueError) as error:
            faults.append(f"{case.name}: {error}")
    assert not any(faults), "\n".join(filter(None, faults))


@pytest.mark.parametrize(
    ("nodes", "is_gelu"),
    [
        ("s = Div(x, root) e = Erf(s) g = Add(e, one) p = Mul(x, g) y = Mul(p, half)", True),
        ("s = Mul(inverse, x) e = Erf(s) g = Add(one, e) h = Mul(half, x) y = Mul(g, h)", True),
        ("s = Div(x, root) e = Erf(s) g = Add(e, one) h = Mul(g, half) y = Mul(x, h)", True),
        ("s = Mul(x, half) e = Erf(s) g = Add(e, one) p = Mul(x, g) y = Mul(p, half)", False),
        ("s = Div(x, root) e = Erf(s) g = Add(e, one) p = Mul(s, g) y = Mul(p, half)", False),
    ],
)
def test_gelu_is_found_where_it_is_spelt_out(nodes, is_gelu, tmp_path):
    model = model_of(f"(float[9] x) => (float[9] y) {{ {nodes} }}", root=2**0.5, inverse=0.5**0.5, one=1.0, half=0.5)
    output_of("convert", save(tmp_path / "net.onnx", model), tmp_path / "net.tflite")
    operators = [step["op_name"] for step in Interpreter(str(tmp_path / "net.tflite"))._get_ops_details()]
    assert ("GELU" in operators) == is_gelu
    inputs = {"x": np.linspace(-3, 3, 9, dtype=np.float32)}
    np.testing.assert_allclose(run(tmp_path / "net.tflite", inputs)["y"], oracle(model)(inputs)["y"], atol=1e-5)


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        ("Expand(x, wide)", "a tensor of 2147483648 elements"),
        ("Conv<strides=[1,65537]>(x, one)", "is 65537, but the format has 32767 at most"),
    ],
)
def test_numbers_that_litert_would_truncate_are_refused(node, cause, tmp_path):
    constants = {"wide": [1, 1, 2**14, 2**17], "one": [[[[2.0]]]]}
    model = model_of(f"(float[1,1,1,131072] x) => (float[?,?,?,?] y) {{ y = {node} }}", **constants)
    result = weft("convert", save(tmp_path / "net.onnx", model), tmp_path / "net.tflite")
    assert result.returncode == 1
    assert cause in result.stderr


@pytest.mark.parametrize("name", ["resnet_50", "minilm_l6"])
def test_a_network(name, tmp_path):
    source, _ = cached_network(name, tmp_path)
    inputs = dict(np.load(source.with_suffix(".npz")))
    shapes = [f"--shape={name}={'x'.join(map(str, array.shape))}" for name, array in inputs.items()]
    output_of("convert", source, tmp_path / "net.tflite", *shapes)
    outputs = run(tmp_path / "net.tflite", inputs)
    for key, wanted in oracle(source)(inputs).items():
        np.testing.assert_allclose(outputs[key], wanted, rtol=0, atol=1e-4 * np.abs(wanted).max())
