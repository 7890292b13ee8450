"""ONNX's own node tests. Each passes at its own tolerance, or is refused for a reason that docs/onnx.md gives."""

import copy
import re
import warnings

import numpy as np
import onnx
import pytest
from cli_support import weft
from onnx import TensorProto, helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx_support import load, on_each_backend

import weftnn

PASSING = 1390  # Of 2,228. A refusal that grows too wide shows here.
PASSING_AS_WEBNN = {"fixed": 974, "free": 680}
BFLOAT16_RTOL = 2**-6  # As in ONNX's own runner.

REFUSALS = [
    "found the unsupported operator",
    r"the type \w+ is not supported",
    "sequences, maps, optionals and sparse tensors are not supported",
    "opset [1-6] is not supported",
    "training is not supported",
    "LSTM .*: peepholes",
    "MaxPool .*: output 1 .* is not supported",
    "Resize .*: (antialias is 1|coordinate_transformation_mode .tf_crop_and_resize.)",
    'Scatter.*: reduction "mean" is not supported',
]
WEBNN_REFUSALS = [
    "a .webnn file cannot",
    r"(in|out)put .*: (WebNN has no type|\S+ has a size below 1)",
    "decides a rank, so cannot be free",
]

# Cases whose expectation does not follow from their graph.
DISPUTED = [
    # Log(Sum(Exp(x))) rounds to 0 in the graph's own type. The cases with the operator itself pass.
    r"test_logsoftmax_small_log_probability_\w+_axis_-?\d_expanded.*",
    # Cells beyond the padding are counted. ONNX Runtime gives weft's answer; test_onnx_operators.py checks that.
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
    # The tolerance is one float16 step, and the expectation comes from a softmax that rounds after each operation.
    "test_attention_4d_causal_fp16_expanded",
    # ONNX leaves a float beyond the integer's range undefined. weft saturates.
    r"test_cast(like)?_FLOAT(16)?_to_INT4(_expanded)?",
]

NOT_IN_NUMPY = {TensorProto.BFLOAT16, TensorProto.INT4, TensorProto.UINT4}


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Some cases overflow on purpose.
        return collect_testcases()


@pytest.fixture(scope="module")
def documented(source_dir):
    table = (source_dir / "docs/onnx.md").read_text().partition("\n## Operators")[2].partition("\n## ")[0]
    return {name for names in re.findall(r"^\| [^|]+ \| (`.+`) \|$", table, re.M) for name in re.findall(r"\w+", names)}


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def make_readable(model, expected):
    """Casts the outputs whose types NumPy lacks to float32, which holds all their values."""
    for position, output in enumerate(model.graph.output):
        if output.type.tensor_type.elem_type in NOT_IN_NUMPY:
            model.graph.node.append(helper.make_node("Cast", [output.name], [f"{output.name}/"], to=TensorProto.FLOAT))
            output.name += "/"
            output.type.tensor_type.elem_type = TensorProto.FLOAT
            expected[position] = as_array(expected[position]).astype(np.float32)


def run(load_model, model, values, form):
    """In the form "fixed" or "free" the inputs come at run time, unless a shape depends on their values."""
    inputs = {}
    for port, value in zip(model.graph.input, values, strict=True):
        if not port.type.HasField("tensor_type"):
            continue
        if form == "constant" or port.type.tensor_type.elem_type in NOT_IN_NUMPY:
            model.graph.initializer.append(numpy_helper.from_array(as_array(value), port.name))
            continue
        inputs[port.name] = as_array(value)
        for dimension in port.type.tensor_type.shape.dim if form == "free" else []:
            dimension.Clear()
    while True:
        try:
            return list(load_model(model).run(inputs).values())
        except weftnn.Error as error:
            wanted = re.search(r'input \d+ \("(.+?)", \S+\) is computed from data', str(error))
            if not wanted or not inputs:
                raise
            for name in [wanted[1]] if wanted[1] in inputs else list(inputs):
                model.graph.initializer.append(numpy_helper.from_array(inputs.pop(name), name))


def check(load_model, case, form):
    model = copy.deepcopy(case.model)
    values, expected = map(list, case.data_sets[0])
    make_readable(model, expected)
    outputs = run(load_model, model, values, form)
    for port, actual, wanted in zip(case.model.graph.output, outputs, expected, strict=True):
        rtol = max(case.rtol, BFLOAT16_RTOL) if port.type.tensor_type.elem_type == TensorProto.BFLOAT16 else case.rtol
        np.testing.assert_allclose(actual, as_array(wanted), rtol=rtol, atol=case.atol, strict=True)


def passing(load_model, cases, form, refusals):
    passed, faults = [], []
    for case in cases:
        try:
            check(load_model, case, form)
            passed.append(case)
        except weftnn.Error as error:
            if not re.search("|".join(refusals), str(error)):
                faults.append(f"{case.name}: {error}")
        except AssertionError as error:
            if not re.fullmatch("|".join(DISPUTED), case.name):
                faults.append(f"{case.name}: {error}")
    assert not faults, "\n".join(faults)
    return passed


@on_each_backend
@pytest.mark.parametrize("form", ["fixed", "free", "constant"])
def test_node_cases(tmp_path, cases, documented, backend, form):
    passed = passing(lambda model: load(tmp_path, model, backend), cases, form, REFUSALS)
    assert len(passed) >= PASSING
    # The suite lacks GlobalLpPool, which test_onnx_operators.py covers.
    assert documented - {node.op_type for case in passed for node in case.model.graph.node} <= {"GlobalLpPool"}


@pytest.mark.parametrize(("form", "least"), PASSING_AS_WEBNN.items())
def test_node_cases_converted_to_webnn(tmp_path, cases, form, least):
    def convert(model):
        load(tmp_path, model)  # Most refusals are found without starting the command.
        for path in tmp_path.glob("net.*"):
            path.unlink()
        if (result := weft("convert", tmp_path / "model.onnx", tmp_path / "net.json")).returncode:
            raise weftnn.Error(result.stderr)
        return weftnn.load(tmp_path / "net.json", backend="reference", threads=1)

    assert len(passing(convert, cases, form, REFUSALS + WEBNN_REFUSALS)) >= least


def test_the_manual_lists_exactly_the_supported_operators(tmp_path, documented):
    names = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    graph = helper.make_graph([helper.make_node(name, [], []) for name in names], "all", [], [])
    with pytest.raises(weftnn.Error, match="unsupported operators") as refusal:
        load(tmp_path, helper.make_model(graph))
    assert documented == names - set(re.findall(r'"(\w+)"', str(refusal.value)))
